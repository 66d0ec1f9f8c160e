/* Float16 inputs, weights and sums, for `precision=fp16`. */
#include "backends/cpu/products/formats/float32.h"

/* Longer sums are made in parts, or their late terms would be rounded away. */
enum { MOST_TERMS = 256 };

static void read_weights(const ln_packer *p, const ln_panel *panel, size_t strip, size_t index, size_t count,
                         void *to) {
    float floats[LN_STRETCH_BYTES / sizeof(uint16_t)];
    ln_read_float_weights(p, panel, strip, index, count, floats);
    ln_narrow_floats(p->kernels, to, floats, count);
}

static void pack_panel(const ln_packer *p, const ln_panel *panel) {
    ln_interleave_panel(p, panel, read_weights, NULL, NULL);
}

static void pack_columns(const ln_packer *p, const ln_tensor *bias, const char *matrix, char *columns) {
    void *biases = ln_column_biases(&p->packed, columns);
    ln_pack_float_biases(p, bias, matrix, columns);
    ln_narrow_floats(p->kernels, biases, biases, p->packed.padded_columns);
}

static const ln_packing packing = {.name = "float16", pack_panel, pack_columns, sizeof(float)};

static ln_kernel_list kernels_for(const ln_kernels *kernels, const ln_product_job *job) {
    return (void)job, (ln_kernel_list){&kernels->gemm_f32[LN_GEMM_PLAIN], 1};
}

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    ln_limit_chunks(step, MOST_TERMS);
    LN_TRY(ln_guard_against_nan(l, job, step));
    packer->packing = &packing;
    return ln_pack(l, packer, &step->packed);
}

/* Each chunk has a sum of its own. The first adds the bias and the residual, and the others the results so far. */
static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    const char *panel = gemm->panel;
    const void *bias = (const uint16_t *)ln_column_biases(&step->packed, block->column_data) + column;
    const ln_gemm_epilogue epilogue = ln_epilogue_at(step, block, column);
    for (ln_chunk chunk = {0}; ln_next_chunk(step, block, &chunk, gemm);) {
        gemm->panel = panel + chunk.first * gemm->group_pitch;
        gemm->bias = chunk.is_first ? bias : ln_zero_bias;
        gemm->epilogue.residual = chunk.is_first ? epilogue.residual : (ln_source){gemm->out.data, gemm->out.pitch};
        gemm->epilogue.range = chunk.is_last ? epilogue.range : LN_NO_EPILOGUE.range;
        step->packed.kernel->run(gemm);
    }
}

const ln_format ln_float16_format = {.name = "f16",
                                     .read_input = ln_take_input_as_it_is,
                                     .kernels = kernels_for,
                                     .packs_copies = ln_always_packs_copies,
                                     .inputs_may_be_nan = true,
                                     .prepare = prepare,
                                     .multiply_panel = multiply_panel};
