/* Operators that move or pick elements, between tensors of unequal scales or zero points.
 *
 * Their own code knows only stored values. Where those must be converted, this file does it around that code, and a
 * backend that has no kernel for the conversion declines the node. */
#ifndef LN_OPS_RESCALE_H
#define LN_OPS_RESCALE_H

#include "ops/op.h"

/* Whether two tensors of one type each have one scale, and differ in it or in the zero point. `x` may be NULL. */
bool ln_scales_differ(const ln_tensor *x, const ln_tensor *y);
/* Whether the node converts values. If so, it does wherever an input's and an output's scales differ. */
bool ln_rescales(const ln_node *node);

/* The parts of ln_check_node, ln_infer_node and ln_run_reference for a node that rescales. */
linnet_status ln_check_rescaling(const ln_node *node, linnet_error *err);
void ln_reserve_rescaling(ln_node *node);
linnet_status ln_run_rescaled(const ln_node *node, linnet_error *err);

#endif
