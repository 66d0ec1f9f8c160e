/* Behind a ReLU about half of a float product's inputs are zero. Their products with finite weights change no sum, so a
 * block of rows with enough of them goes to a kernel that leaves them out. That reads the plain kernel's panels. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_ZERO_SKIPPING_H
#define LN_BACKENDS_CPU_PRODUCTS_ZERO_SKIPPING_H

#include "backends/cpu/products/product_step.h"

/* If the layer's shape allows it, this prepares the step, and has the packer note which panels are finite. */
void ln_plan_zero_skipping(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step);
/* A format's `multiply_ahead`. */
size_t ln_multiply_skipping_zeros(const ln_product_step *step, const ln_product_block *block, const ln_gemm *gemm);

#endif
