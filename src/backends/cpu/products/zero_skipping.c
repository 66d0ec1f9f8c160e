#include "backends/cpu/products/zero_skipping.h"

#include "backends/cpu/products/formats/float32.h"

/* With fewer rows the weights arrive too slowly, and with shorter strips the sums are mostly loaded and stored. */
enum { FEWEST_ROWS = 24, FEWEST_STRIP_TERMS = 32, SAMPLED_ROWS = 4 };
/* The share of zeros from which the sparse kernel is clearly the faster, with all its columns and with half of them. */
static const double least_zeros = 0.38, least_zeros_if_narrow = 0.6;

/* Behind the panels, one for each. */
static bool *finite_panels(const ln_packed *packed, const char *weights) {
    return (bool *)ln_behind_panels(packed, weights);
}

static void pack_and_check_panel(const ln_packer *p, const ln_panel *panel) {
    ln_float32_packing.pack_panel(p, panel);
    ln_range range =
        p->kernels->extremes((const float *)panel->data, panel->width * p->packed.column_bytes / sizeof(float));
    finite_panels(&p->packed, panel->matrix)[panel->first_column / p->packed.kernel->panel] = !isnan(range.low);
}

static const ln_packing checked_packing = {"float32, checked", pack_and_check_panel, ln_pack_float_biases,
                                           sizeof(float), .wants_floats = true};

static size_t chunks_in_strip(const ln_kernels *kernels, const ln_packed *packed) {
    return ln_div_up(packed->groups, kernels->sparse_f32.chunk_terms);
}

/* The weights are checked whatever the number of rows, so that all shapes share them. */
void ln_plan_zero_skipping(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    const ln_sparse_kernel *kernel = &l->kernels->sparse_f32;
    const ln_packed *packed = &packer->packed;
    if (!l->cpu->host->tuning->skip_zeros || !kernel->multiply || !job->product.weights->constant ||
        packed->kernel != &l->kernels->gemm_f32[LN_GEMM_PLAIN] || step->columns < kernel->columns / 2 ||
        packed->groups < FEWEST_STRIP_TERMS)
        return;
    packer->packing = &checked_packing;
    packer->bytes_behind_panels = ln_round_up(ln_panel_count(packed), LN_ALIGNMENT);
    if (step->most_rows < FEWEST_ROWS)
        return;
    size_t chunks = step->rows.strips * chunks_in_strip(l->kernels, packed);
    step->skipping = (ln_zero_skipping){
        .columns = kernel->columns,
        .nonzero_at = ln_reserve_scratch(step, ln_size_mul(chunks, step->most_rows), sizeof(uint64_t)),
        .sums_at = ln_reserve_scratch(step, step->most_rows, kernel->columns * sizeof(float))};
}

/* How a strip is cut into chunks. The last may be shorter. */
typedef struct chunking {
    size_t count, length;
} chunking;

static chunking chunks_of(const ln_product_step *step) {
    size_t length = ln_div_up(step->packed.groups, chunks_in_strip(step->step.kernels, &step->packed));
    return (chunking){ln_div_up(step->packed.groups, length), length};
}

/* `nonzero` has the words of all the block's rows, for one chunk after another. */
static void mark_rows(const ln_product_step *step, const ln_gemm *gemm, chunking chunks, ln_span rows,
                      uint64_t *nonzero) {
    for (size_t strip = 0; strip < gemm->strips; strip++)
        for (size_t first = 0; first < gemm->groups; first += chunks.length, nonzero += gemm->m)
            step->step.kernels->sparse_f32.mark(nonzero + rows.first,
                                                gemm->rows + strip * gemm->table_pitch + rows.first, ln_length(rows),
                                                first, ln_min(chunks.length, gemm->groups - first));
}

/* The share of zeros in a few rows. */
static double sample_zeros(const ln_product_step *step, const ln_gemm *gemm, chunking chunks, uint64_t *nonzero) {
    size_t count = 0;
    for (size_t sample = 0; sample < SAMPLED_ROWS; sample++) {
        size_t row = (2 * sample + 1) * gemm->m / (2 * (size_t)SAMPLED_ROWS);
        mark_rows(step, gemm, chunks, (ln_span){row, row + 1}, nonzero);
        for (size_t chunk = 0; chunk < gemm->strips * chunks.count; chunk++)
            count += (size_t)__builtin_popcountll(nonzero[chunk * gemm->m + row]);
    }
    return 1 - (double)count / (double)(SAMPLED_ROWS * gemm->strips * gemm->groups);
}

static void multiply_columns(const ln_product_step *step, const ln_product_block *block, const ln_gemm *whole,
                             chunking chunks, size_t column, size_t width) {
    const ln_packed *packed = &step->packed;
    const size_t term_bytes = packed->kernel->panel * sizeof(float);
    const char *weights = block->weights + column * packed->column_bytes;
    ln_gemm gemm = *whole;
    gemm.n = width;
    gemm.bias = (const float *)ln_column_biases(packed, block->column_data) + column;
    gemm.out = (ln_target){block->out.data + (column - block->columns.first) * sizeof(float), block->out.pitch};
    gemm.epilogue = ln_epilogue_at(step, block, column);
    ln_sparse_gemm sparse = {.panel_pitch = packed->kernel->panel * packed->column_bytes,
                             .nonzero = (const uint64_t *)(block->scratch + step->skipping.nonzero_at),
                             .sums = (float *)(block->scratch + step->skipping.sums_at)};
    for (size_t strip = 0; strip < whole->strips; strip++)
        for (size_t first = 0; first < whole->groups; first += gemm.groups, sparse.nonzero += gemm.m) {
            gemm.rows = whole->rows + strip * whole->table_pitch;
            gemm.skip = first * sizeof(float);
            gemm.groups = ln_min(chunks.length, whole->groups - first);
            gemm.panel = weights + (strip * whole->groups + first) * term_bytes;
            gemm.start = strip || first ? LN_START_FROM_OUTPUT : LN_START_FROM_BIAS;
            sparse.is_last = strip + 1 == whole->strips && first + gemm.groups == whole->groups;
            sparse.next_chunk = sparse.is_last ? weights + width * packed->column_bytes
                                               : (const char *)gemm.panel + gemm.groups * term_bytes;
            step->step.kernels->sparse_f32.multiply(&gemm, &sparse);
        }
}

size_t ln_multiply_skipping_zeros(const ln_product_step *step, const ln_product_block *block, const ln_gemm *gemm) {
    const size_t wide = step->skipping.columns, narrow = wide / 2, panel = step->packed.kernel->panel;
    size_t column = block->columns.first;
    if (!wide || gemm->m < FEWEST_ROWS || ln_length(block->columns) < narrow)
        return column;
    const chunking chunks = chunks_of(step);
    uint64_t *nonzero = (uint64_t *)(block->scratch + step->skipping.nonzero_at);
    const double zeros = sample_zeros(step, gemm, chunks, nonzero);
    const size_t least_width = zeros >= least_zeros_if_narrow ? narrow : zeros >= least_zeros ? wide : SIZE_MAX;
    if (ln_length(block->columns) < least_width)
        return column;
    mark_rows(step, gemm, chunks, (ln_span){0, gemm->m}, nonzero);
    for (size_t width; block->columns.end - column >= least_width; column += width) {
        width = block->columns.end - column >= wide ? wide : narrow;
        if (memchr(finite_panels(&step->packed, block->weights) + column / panel, false, width / panel))
            break;
        multiply_columns(step, block, gemm, chunks, column, width);
    }
    return column;
}
