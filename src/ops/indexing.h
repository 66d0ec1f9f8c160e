/* Indices that are data, and so are vetted on every run. */
#ifndef LN_OPS_INDEXING_H
#define LN_OPS_INDEXING_H

#include "ops/op.h"

/* Reads `depth` indices from `indices[first]` on, one for each axis of `shape` from `axis` on, and gives their
 * row-major position among those axes alone. */
linnet_status ln_locate(const ln_tensor *indices, size_t first, const ln_shape *shape, int axis, int depth,
                        size_t *position, linnet_error *err);

/* Of GATHER. The first `batch_rank` axes are common to the input and the indices. */
linnet_status ln_gather_axes(const ln_node *node, int *axis, int *batch_rank, linnet_error *err);

#endif
