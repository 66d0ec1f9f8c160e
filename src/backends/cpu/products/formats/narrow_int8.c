/* 8-bit inputs and results, by 2- or 4-bit weights that stay narrow. The kernel adds up a * (w - zw) for stored inputs
 * a, and the bias makes up for their zero point. */
#include "backends/cpu/products/formats/byte_panels.h"
#include "backends/cpu/products/formats/narrow_panels.h"

static void pack_columns(const ln_packer *p, const ln_tensor *bias, const char *matrix, char *columns) {
    uint32_t input_zero = (uint32_t)ln_native_zero(p->product.input), *biases = ln_column_biases(&p->packed, columns);
    for (size_t c = 0; c < p->filter.columns; c++) {
        ln_column_scales(columns)[c] = ln_column_multiplier(p, c);
        biases[c] =
            (uint32_t)ln_integer_bias(p, bias, c) - input_zero * (uint32_t)ln_narrow_sums(&p->packed, matrix)[c].plain;
    }
}

static const ln_packing packing = {"narrow int8", ln_pack_narrow_panel, pack_columns, sizeof(int32_t),
                                   .columns_need_panels = true};

static linnet_status read_input(ln_lowering *l, ln_product_job *job) {
    (void)l;
    job->input = (ln_input_layout){1, .padding = ln_native_zero(job->product.input)};
    return LINNET_OK;
}

static ln_kernel_list kernels_for(const ln_kernels *kernels, const ln_product_job *job) {
    return (void)job, (ln_kernel_list){&kernels->gemm_narrow, 1};
}

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    step->gemm.result = LN_STORE_QUANTIZED;
    step->gemm.rounding = ln_native_rounding(job->output, job->product.activation);
    return ln_pack_narrow(l, packer, &packing, step);
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    gemm->bias = (const int32_t *)ln_column_biases(&step->packed, block->column_data) + column;
    gemm->scales = ln_column_scales(block->column_data) + column;
    step->packed.kernel->run(gemm);
}

const ln_format ln_narrow_int8_format = {.name = "q8",
                                         .read_input = read_input,
                                         .kernels = kernels_for,
                                         .prepare = prepare,
                                         .multiply_panel = multiply_panel};
