/* RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR. Unless ln_rescales, they work on stored values: the input's zero point
 * serves on both sides, and the output's own quantization is not read. */
#ifndef LN_OPS_RESIZE_H
#define LN_OPS_RESIZE_H

#include "ops/op.h"

typedef struct ln_resize_attrs {
    bool align_corners, half_pixel_centers;
} ln_resize_attrs;

/* An output lies `fraction` of the way from input `low` to input `high`. The nearest neighbour is `low`. */
typedef struct ln_resize_tap {
    int32_t low, high;
    float fraction;
} ln_resize_tap;

/* For a node whose shapes have been inferred. `axis` is 1 or 2. */
ln_resize_tap ln_resize_tap_of(const ln_node *node, int axis, int32_t output_index);

#endif
