/* The shapes of tile for which the float and the 8-bit transforms are unrolled. */
#ifndef LN_BACKENDS_CPU_KERNELS_WINOGRAD_H
#define LN_BACKENDS_CPU_KERNELS_WINOGRAD_H

#include "backends/cpu/simd/simd.h"

typedef void ln_input_tile_fn(const ln_winograd_tile *tile, int height, int width);
typedef void ln_output_tile_fn(const ln_winograd_tile *tile, int height, int width, int out_width);

LN_INLINE void ln_winograd_inputs(const ln_winograd_tile *t, ln_input_tile_fn *transform) {
    if (t->height == 6)
        transform(t, 6, 6);
    else if (t->height == 4)
        transform(t, 4, 4);
    else if (t->width == 8)
        transform(t, 1, 8);
    else if (t->width == 6)
        transform(t, 1, 6);
    else
        transform(t, 1, 4);
}

/* Filters of 3, 5 and 7 taps leave 2, 4 or 6 outputs. The points of 5 by 5 integer weights do not fit 16 bits. */
LN_INLINE void ln_winograd_outputs(const ln_winograd_tile *t, ln_output_tile_fn *transform, bool floats) {
#define SHAPE(points_y, points_x, outputs_x)                                                                           \
    if (t->height == (points_y) && t->width == (points_x) && t->out_width == (outputs_x))                              \
    transform(t, points_y, points_x, outputs_x)
    SHAPE(6, 6, 4);
    if (floats)
        SHAPE(6, 6, 2);
    SHAPE(4, 4, 2);
    SHAPE(1, 8, 6);
    SHAPE(1, 8, 4);
    SHAPE(1, 8, 2);
    SHAPE(1, 6, 4);
    SHAPE(1, 6, 2);
    SHAPE(1, 4, 2);
#undef SHAPE
}

#endif
