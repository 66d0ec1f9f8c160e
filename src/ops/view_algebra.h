/* Arithmetic on views, which lets an operator read a tensor through the reshapes and transposes in front of it. */
#ifndef LN_OPS_VIEW_ALGEBRA_H
#define LN_OPS_VIEW_ALGEBRA_H

#include "ops/movement.h"

/* The same walk, without dims of 1, and with neighbours joined where they continue each other. */
ln_view ln_simplified_view(const ln_view *view);
/* A row-major tensor of shape `from`, repeated to the shape `to`. */
ln_view ln_broadcast_view(const ln_shape *from, const ln_shape *to);
/* Whether a view walks through memory in order from its start, with no gaps. */
bool ln_view_is_dense(const ln_view *view);
/* Where the walk's element number `index` lies. */
size_t ln_view_offset(const ln_view *view, size_t index);

/* `outer` is a view of what `inner` walks over. This makes it a view of the source of `inner`. False, with `outer` as
 * it was, if strides cannot say that, or would be negative. Neither may be empty. */
bool ln_compose_views(ln_view *outer, const ln_view *inner);
/* For a view that visits each element of its source once: the view of the walk that gives back the source. */
ln_view ln_inverse_view(const ln_view *view);

/* How many elements at a time a simplified view walks at one stride. */
static inline size_t ln_inner_extent(const ln_view *view) { return view->rank ? view->dims[view->rank - 1] : 1; }
/* Cuts the walk into runs of `extent` elements, and leaves the view of each run's first. False if the runs have no
 * single stride. Runs of one element are given a stride of 1. */
bool ln_take_axis(ln_view *view, size_t extent, size_t *stride);

#endif
