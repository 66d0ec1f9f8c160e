/* What other code takes from QUANTIZE and DEQUANTIZE. */
#ifndef LN_OPS_QUANTIZE_H
#define LN_OPS_QUANTIZE_H

#include "ops/quant.h"

/* A quantized tensor seen as [outer, count, inner], with a scale for each index of the middle dim. */
typedef struct ln_scale_groups {
    size_t outer, count, inner;
} ln_scale_groups;

ln_scale_groups ln_scale_groups_of(const ln_tensor *tensor);

/* Gives `count` elements from `first` on, which share a scale and a zero point. */
void ln_dequantize_run(float *y, const ln_tensor *x, size_t first, size_t count, float scale, int32_t zero);
/* For an integer tensor with any layout of scales. */
void ln_dequantize(float *y, const ln_tensor *x);

/* The values to which a FAKE_QUANT rounds: `scale` apart, from one end of the range to the other. */
typedef struct ln_fake_grid {
    ln_range range;
    float scale;
} ln_fake_grid;

ln_fake_grid ln_fake_grid_of(const ln_node *node);

#endif
