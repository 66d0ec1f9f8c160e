/* An internal operator for a chain of nodes that move one tensor's elements, with at most one function of one value
 * among them. That is applied to each element of the input, and the attributes are the ln_view of the results that is
 * the output. */
#ifndef LN_OPS_FUSED_VIEW_H
#define LN_OPS_FUSED_VIEW_H

#include "ops/movement.h"

extern const ln_op ln_op_fused_view;

static inline bool ln_is_function_among_views(const ln_node *node) {
    return node->op->traits & LN_ELEMENTWISE && node->in_count == 1 && !ln_keeps_bytes(node);
}

/* NULL if the node has none. */
const ln_node *ln_function_of_view(const ln_node *node);

#endif
