/* Float inputs, quantized to 8 bits on each run, by weights that stay narrow: 2 or 4 bits, or 8 if they have blocks or
 * zero points. The results are floats. */
#include "backends/cpu/products/dynamic_quantize.h"
#include "backends/cpu/products/formats/float32.h"
#include "backends/cpu/products/formats/narrow_panels.h"

static const ln_packing packing = {.name = "narrow hybrid", ln_pack_narrow_panel, ln_pack_float_biases, sizeof(float)};

static linnet_status read_input(ln_lowering *l, ln_product_job *job) { return ln_quantize_product_input(l, job, 1); }

static ln_kernel_list kernels_for(const ln_kernels *kernels, const ln_product_job *job) {
    return (void)job, (ln_kernel_list){&kernels->gemm_narrow, 1};
}

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    (void)job;
    step->gemm.result = LN_STORE_FLOATS;
    return ln_pack_narrow(l, packer, &packing, step);
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    gemm->row_scales = block->row_scales;
    gemm->weight_sums = ln_narrow_sums(&step->packed, block->weights) + column;
    gemm->float_bias = (const float *)ln_column_biases(&step->packed, block->column_data) + column;
    gemm->epilogue = ln_epilogue_at(step, block, column);
    step->packed.kernel->run(gemm);
}

const ln_format ln_narrow_hybrid_format = {.name = "hybrid",
                                           .read_input = read_input,
                                           .kernels = kernels_for,
                                           .prepare = prepare,
                                           .describe_block = ln_find_row_scales,
                                           .multiply_panel = multiply_panel};
