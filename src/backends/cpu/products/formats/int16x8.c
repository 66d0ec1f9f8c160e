/* int16 inputs and results, by int8 weights. */
#include "backends/cpu/products/formats/int16x8.h"

#include "backends/cpu/products/formats/byte_panels.h"

/* So many products of int16 by int8 cannot overflow 32 bits. */
enum { MOST_TERMS = 504 };

void ln_pack_wide_columns(const ln_packer *p, const ln_tensor *bias, const char *matrix, char *columns) {
    (void)matrix;
    for (size_t c = 0; c < ln_filter_columns(&p->filter); c++) {
        ln_column_scales(columns)[c] = ln_column_multiplier(p, c);
        ((int64_t *)ln_column_biases(&p->packed, columns))[c] = ln_integer_bias(p, bias, c);
    }
}

static const ln_packing packing = {.name = "16x8", ln_pack_byte_panel, ln_pack_wide_columns, sizeof(int64_t)};

ln_kernel_list ln_int16_kernels(const ln_kernels *kernels, const ln_product_job *job) {
    return (void)job, (ln_kernel_list){&kernels->gemm_i16, 1};
}

ln_wide_sums *ln_prepare_wide_sums(ln_lowering *l, const ln_product_job *job, ln_product_step *step) {
    ln_wide_sums *own = ln_arena_alloc(l->arena, 1, sizeof *own, l->err);
    if (!own)
        return NULL;
    own->chunk_at = ln_reserve_scratch(step, step->most_rows, LN_MAX_PANEL * sizeof(int32_t));
    own->totals_at = ln_reserve_scratch(step, step->most_rows, LN_MAX_PANEL * sizeof(int64_t));
    step->details = own;
    step->gemm.bias = ln_zero_bias;
    step->gemm.result = LN_STORE_SUMS;
    step->gemm.rounding = ln_native_rounding(job->output, job->product.activation);
    ln_limit_chunks(step, MOST_TERMS / step->packed.kernel->group);
    return own;
}

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    ln_wide_sums *own = ln_prepare_wide_sums(l, job, step);
    if (!own)
        return LINNET_OUT_OF_MEMORY;
    own->fit_32_bits = ln_sums_fit_32_bits(&job->product, ln_filter_terms(&job->filter));
    return ln_pack_bytes(l, packer, &packing, &step->packed);
}

ln_carry ln_start_totals(const ln_product_step *step, const ln_product_block *block, size_t column,
                         const ln_gemm *gemm) {
    const ln_wide_sums *own = step->details;
    const int64_t *bias = (const int64_t *)ln_column_biases(&step->packed, block->column_data) + column;
    return (ln_carry){.sums = {block->scratch + own->chunk_at, LN_MAX_PANEL * sizeof(int32_t)},
                      .earlier = {(const char *)bias, 0},
                      .totals = {block->scratch + own->totals_at, LN_MAX_PANEL * sizeof(int64_t)},
                      .rows = gemm->m,
                      .columns = gemm->n};
}

void ln_carry_chunk(const ln_product_step *step, ln_carry *totals) {
    step->step.kernels->carry_q16(totals);
    totals->earlier = (ln_source){totals->totals.data, totals->totals.pitch};
    totals->row_terms = NULL;
}

void ln_finish_totals(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm,
                      ln_carry totals) {
    const ln_wide_sums *own = step->details;
    const char *panel = gemm->panel;
    const ln_target out = gemm->out;
    gemm->out = (ln_target){block->scratch + own->chunk_at, totals.sums.pitch};
    for (ln_chunk chunk = {0}; ln_next_chunk(step, block, &chunk, gemm);) {
        gemm->panel = panel + chunk.first * gemm->group_pitch;
        step->packed.kernel->run(gemm);
        if (!chunk.is_last)
            ln_carry_chunk(step, &totals);
    }
    bool carried = totals.earlier.data == totals.totals.data;
    step->step.kernels->finish_q16(&(ln_finish){.sums = totals.sums,
                                                .out = out,
                                                .rows = gemm->m,
                                                .columns = gemm->n,
                                                .scales = ln_column_scales(block->column_data) + column,
                                                .earlier = totals.earlier,
                                                .fits_32_bits = own->fit_32_bits && !carried,
                                                .rounding = gemm->rounding});
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    ln_finish_totals(step, block, column, gemm, ln_start_totals(step, block, column, gemm));
}

const ln_format ln_int16x8_format = {.name = "q16",
                                     .read_input = ln_take_input_as_it_is,
                                     .kernels = ln_int16_kernels,
                                     .packs_copies = ln_always_packs_copies,
                                     .prepare = prepare,
                                     .multiply_panel = multiply_panel};
