/* What Winograd's algorithm and the other float formats take from the float32 one. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_FORMATS_FLOAT32_H
#define LN_BACKENDS_CPU_PRODUCTS_FORMATS_FLOAT32_H

#include "backends/cpu/products/format.h"

extern const ln_packing ln_float32_packing;

/* Reads float32 or float16 weights as float32. */
ln_read_weights_fn ln_read_float_weights;
/* A `pack_columns` that gives float32 biases and no scales. */
void ln_pack_float_biases(const ln_packer *packer, const ln_tensor *bias, const char *matrix, char *columns);
/* The most terms of a panel that stay in cache while the rows of a block pass by. */
size_t ln_float_chunk_terms(const ln_lowering *l, const ln_gemm_kernel *kernel);

#endif
