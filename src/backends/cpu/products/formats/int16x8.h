/* The sums of products with int16 inputs, which the formats for int8 and for int16 weights share. The kernel sums a
 * chunk in 32 bits, and chunks are carried into totals of 64. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_FORMATS_INT16X8_H
#define LN_BACKENDS_CPU_PRODUCTS_FORMATS_INT16X8_H

#include "backends/cpu/products/format.h"

/* The `details` of such a step. */
typedef struct ln_wide_sums {
    size_t chunk_at, totals_at; /* Both have LN_MAX_PANEL columns. */
    size_t row_terms_at;        /* For int16 weights. */
    bool fit_32_bits;           /* With the bias. */
} ln_wide_sums;

/* Does all of `prepare` but the packing. NULL if out of memory. */
ln_wide_sums *ln_prepare_wide_sums(ln_lowering *l, const ln_product_job *job, ln_product_step *step);
void ln_pack_wide_columns(const ln_packer *packer, const ln_tensor *bias, const char *matrix, char *columns);
ln_kernel_list ln_int16_kernels(const ln_kernels *kernels, const ln_product_job *job);

/* A panel's totals, which so far are its bias. */
ln_carry ln_start_totals(const ln_product_step *step, const ln_product_block *block, size_t column,
                         const ln_gemm *gemm);
/* Adds the chunk's sums to them, and with that the rows' terms. */
void ln_carry_chunk(const ln_product_step *step, ln_carry *totals);
/* Adds the products with the gemm's panel to them, and stores the results. */
void ln_finish_totals(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm,
                      ln_carry totals);

#endif
