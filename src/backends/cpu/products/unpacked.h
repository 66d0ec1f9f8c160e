/* Weights that vary must be packed on every run, which takes longer than multiplying a few rows by them. Such a product
 * reads its weights where they lie. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_UNPACKED_H
#define LN_BACKENDS_CPU_PRODUCTS_UNPACKED_H

#include "backends/cpu/products/product.h"

/* For a job that multiplies matrices. */
bool ln_is_better_unpacked(const ln_product_job *job);
/* In place of ln_read_product_input and ln_add_product. */
linnet_status ln_add_unpacked_product(ln_lowering *l, const ln_product_job *job);

#endif
