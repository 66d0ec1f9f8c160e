/* Quantizes the float input of a hybrid product on each run: each row of a matrix, or each image, by its own range. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_DYNAMIC_QUANTIZE_H
#define LN_BACKENDS_CPU_PRODUCTS_DYNAMIC_QUANTIZE_H

#include "backends/cpu/products/product_step.h"

/* A format's `read_input`, for kernels whose inputs have that size. Each row of the result ends in its ln_row_scale. */
linnet_status ln_quantize_product_input(ln_lowering *l, ln_product_job *job, size_t element_size);
/* The `describe_block` that goes with it. */
void ln_find_row_scales(const ln_product_step *step, const ln_tile *tile, size_t pixel, ln_product_block *block);

/* Replaces a value by the dense floats that its quantized values stand for. */
linnet_status ln_round_to_quantized(ln_lowering *l, const ln_product *product, ln_value *value);

#endif
