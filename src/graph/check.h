/* What every graph goes through, whether read or built, before anything relies on it. */
#ifndef LN_GRAPH_CHECK_H
#define LN_GRAPH_CHECK_H

#include "graph/graph.h"

/* The longest chain of subgraphs that run one another. It bounds the stack that a run needs. */
enum { LN_MAX_NESTING = 32, LN_MAX_NODES = 1 << 20, LN_MAX_TENSORS = 1 << 22 };

/* One of the subgraphs that a node runs; NULL behind the last. */
typedef const int32_t *ln_callee_fn(const ln_node *node, size_t index);

/* On entry a constant's `bytes` is what its `data` holds. Afterwards:
 *  - Every index is in range. No output is omitted, and no subgraph lists an input twice.
 *  - A tensor that is read is exactly one of: an input or a variable or both, a constant, an earlier node's output.
 *    An empty tensor that is none of them has become a constant.
 *  - Every tensor has a valid shape and its `bytes`. Constants have that many, and their strings are well formed.
 *  - There are as many scales as the shape calls for.
 *  - No subgraph runs itself, or nests deeper than LN_MAX_NESTING. */
linnet_status ln_check_graph(ln_graph *graph, ln_callee_fn *callee, ln_arena *scratch, linnet_error *err);

/* Demands that a signature names only inputs and outputs of its subgraph, and no input twice. For a checked graph. */
linnet_status ln_check_signature(const ln_graph *graph, const linnet_signature *signature, ln_arena *scratch,
                                 linnet_error *err);

#endif
