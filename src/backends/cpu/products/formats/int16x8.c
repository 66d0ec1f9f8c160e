/* int16 inputs and results, by int8 weights. The kernel sums a chunk in 32 bits, and chunks are added up in 64. */
#include "backends/cpu/products/format.h"
#include "backends/cpu/products/formats/byte_panels.h"

/* So many products of int16 by int8 cannot overflow 32 bits. */
enum { MOST_TERMS = 504 };

typedef struct sums {
    size_t chunk_at, totals_at; /* Both have LN_MAX_PANEL columns. */
    bool fit_32_bits;           /* With the bias. */
} sums;

static void pack_columns(const ln_packer *p, const ln_tensor *bias, const char *matrix, char *columns) {
    (void)matrix;
    for (size_t c = 0; c < ln_filter_columns(&p->filter); c++) {
        ln_column_scales(columns)[c] = ln_column_multiplier(p, c);
        ((int64_t *)ln_column_biases(&p->packed, columns))[c] = ln_integer_bias(p, bias, c);
    }
}

static const ln_packing packing = {.name = "16x8", ln_pack_byte_panel, pack_columns, sizeof(int64_t)};

static ln_kernel_list kernels_for(const ln_kernels *kernels, const ln_product_job *job) {
    return (void)job, (ln_kernel_list){&kernels->gemm_i16, 1};
}

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    sums *own;
    LN_NEW(own, l->arena, 1, l->err);
    own->chunk_at = ln_reserve_scratch(step, step->most_rows, LN_MAX_PANEL * sizeof(int32_t));
    own->totals_at = ln_reserve_scratch(step, step->most_rows, LN_MAX_PANEL * sizeof(int64_t));
    own->fit_32_bits = ln_sums_fit_32_bits(&job->product, ln_filter_terms(&job->filter));
    step->details = own;
    step->gemm.bias = ln_zero_bias;
    step->gemm.result = LN_STORE_SUMS;
    step->gemm.rounding = ln_native_rounding(job->output, job->product.activation);
    ln_limit_chunks(step, MOST_TERMS / packer->packed.kernel->group);
    return ln_pack_bytes(l, packer, &packing, &step->packed);
}

/* `earlier` has a pitch of 0 while it is the bias. */
static void add_chunk(int64_t *totals, ln_source earlier, const ln_gemm *gemm) {
    for (size_t i = 0; i < gemm->m; i++, totals += LN_MAX_PANEL) {
        const int64_t *before = (const int64_t *)ln_source_at(earlier, i);
        const int32_t *chunk = (const int32_t *)ln_target_from(gemm->out, i).data;
        for (size_t j = 0; j < gemm->n; j++)
            totals[j] = (int64_t)((uint64_t)before[j] + (uint64_t)chunk[j]);
    }
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    const sums *own = step->details;
    const char *panel = gemm->panel;
    const int64_t *bias = (const int64_t *)ln_column_biases(&step->packed, block->column_data) + column;
    int64_t *totals = (int64_t *)(block->scratch + own->totals_at);
    ln_finish finish = {.sums = {block->scratch + own->chunk_at, LN_MAX_PANEL * sizeof(int32_t)},
                        .out = gemm->out,
                        .rows = gemm->m,
                        .columns = gemm->n,
                        .scales = ln_column_scales(block->column_data) + column,
                        .earlier = {(const char *)bias, 0},
                        .fits_32_bits = own->fit_32_bits,
                        .rounding = gemm->rounding};
    gemm->out = (ln_target){block->scratch + own->chunk_at, finish.sums.pitch};
    for (ln_chunk chunk = {0}; ln_next_chunk(step, block, &chunk, gemm);) {
        gemm->panel = panel + chunk.first * gemm->group_pitch;
        step->packed.kernel->run(gemm);
        if (!chunk.is_last) {
            add_chunk(totals, finish.earlier, gemm);
            finish.earlier = (ln_source){(const char *)totals, LN_MAX_PANEL * sizeof *totals};
            finish.fits_32_bits = false;
        }
    }
    step->step.kernels->finish_q16(&finish);
}

const ln_format ln_int16x8_format = {.name = "q16",
                                     .read_input = ln_take_input_as_it_is,
                                     .kernels = kernels_for,
                                     .packs_copies = ln_always_packs_copies,
                                     .prepare = prepare,
                                     .multiply_panel = multiply_panel};
