/* Float32 inputs by 2-, 4- or 8-bit weights that stand for floats, as a DEQUANTIZE in front of a product says. The
 * inputs are not quantized. A few rows meet the weights in registers. For more, each chunk of a panel is widened once,
 * and the float32 kernel takes it. */
#include "backends/cpu/products/formats/float32.h"
#include "backends/cpu/products/formats/narrow_panels.h"

enum { MOST_FEW_ROWS = 2 };

typedef struct widening {
    size_t floats_at;
} widening;

static const ln_packing packing = {.name = "weight-only", ln_pack_narrow_panel, ln_pack_float_biases, sizeof(float)};

static ln_kernel_list kernels_for(const ln_kernels *kernels, const ln_product_job *job) {
    return (void)job, (ln_kernel_list){&kernels->weight_only.few_rows, 1};
}

/* The two ways round differently, so the choice is for the whole step and not for each tile. */
static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    (void)job;
    if (step->boundary_pixels > MOST_FEW_ROWS || step->rows.strips > 1) {
        const ln_gemm_kernel *plain = &l->kernels->gemm_f32[LN_GEMM_PLAIN];
        /* The chunk is written as well as read, so it should stay in the nearest cache. */
        size_t terms = ln_float_chunk_terms(l, plain) / 4;
        widening *own;
        LN_NEW(own, l->arena, 1, l->err);
        ln_limit_chunks(step, terms);
        own->floats_at = ln_reserve_scratch(step, terms, plain->panel * sizeof(float));
        step->details = own;
    }
    return ln_pack_narrow(l, packer, &packing, step);
}

/* Takes the columns of a narrow panel from `first` on, as many as the float kernel's panel has. */
static void widen_and_multiply(const ln_product_step *step, const ln_product_block *block, size_t column, size_t first,
                               ln_gemm gemm) {
    const ln_kernels *kernels = step->step.kernels;
    const ln_gemm_kernel *plain = &kernels->gemm_f32[LN_GEMM_PLAIN];
    const void *panel = gemm.panel;
    float *floats = (float *)(block->scratch + ((const widening *)step->details)->floats_at);
    gemm.n = ln_min(plain->panel, gemm.n - first);
    gemm.bias = (const float *)gemm.bias + first;
    gemm.out.data += first * sizeof(float);
    size_t width = ln_round_up(gemm.n, plain->column_granule);
    gemm.panel = floats;
    gemm.group_pitch = width * sizeof(float);
    for (ln_chunk chunk = {0}; ln_next_chunk(step, block, &chunk, &gemm);) {
        kernels->weight_only.widen(gemm.narrow, panel, first, width, chunk.first, chunk.end - chunk.first, floats);
        gemm.start = chunk.is_first ? LN_START_FROM_BIAS : LN_START_FROM_OUTPUT;
        gemm.epilogue = chunk.is_last ? ln_epilogue_at(step, block, column + first) : LN_NO_EPILOGUE;
        plain->run(&gemm);
    }
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    gemm->bias = (const float *)ln_column_biases(&step->packed, block->column_data) + column;
    if (!step->details) {
        gemm->epilogue = ln_epilogue_at(step, block, column);
        step->packed.kernel->run(gemm);
        return;
    }
    for (size_t first = 0; first < gemm->n; first += step->step.kernels->gemm_f32[LN_GEMM_PLAIN].panel)
        widen_and_multiply(step, block, column, first, *gemm);
}

const ln_format ln_weight_only_format = {.name = "f32",
                                         .read_input = ln_take_input_as_it_is,
                                         .kernels = kernels_for,
                                         .prepare = prepare,
                                         .multiply_panel = multiply_panel};
