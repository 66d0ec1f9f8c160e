/* What other code takes from QUANTIZE and DEQUANTIZE. */
#ifndef LN_OPS_QUANTIZE_H
#define LN_OPS_QUANTIZE_H

#include "graph/tensor.h"

/* For an integer tensor with any layout of scales. */
void ln_dequantize(float *y, const ln_tensor *x);

#endif
