/* Block scales that stay in the model's file. They can be an eighth of the weights' size, and twice that as floats,
 * while packing needs them just once. So a tensor's `quant` arrays are only reserved, and are filled when its values
 * are first kept or borrowed. Such a tensor's scales are finite, and its zero points are all 0. */
#ifndef LN_GRAPH_LATE_SCALES_H
#define LN_GRAPH_LATE_SCALES_H

#include "graph/tensor.h"

typedef struct ln_late_scales {
    ln_tensor stored; /* Of any float type. */
    float *scales;
    int32_t *zero_points;
    atomic_flag busy;
    atomic_bool filled;
} ln_late_scales;

/* Reserves the arrays for scales that are `stored`. */
linnet_status ln_defer_scales(const ln_tensor *stored, ln_arena *arena, ln_late_scales **out, linnet_error *err);
/* For a tensor that has as many blocks as there are scales. Tensors may share them. */
void ln_use_late_scales(ln_tensor *tensor, ln_late_scales *late);
/* Makes a tensor's `quant` arrays readable for good. Any thread may call it, for any tensor. */
linnet_status ln_fill_scales(const ln_tensor *tensor, linnet_error *err);

/* What to borrow before ln_scale_at; NULL if nothing is needed. */
static inline const ln_tensor *ln_stored_scales(const ln_tensor *t) {
    return t->late_scales ? &t->late_scales->stored : NULL;
}

static inline float ln_scale_at(const ln_tensor *t, size_t index) {
    return t->late_scales ? (float)ln_get_real(ln_stored_scales(t), index) : t->quant.scales[index];
}

#endif
