/* LiteRT works out the output types of many operators, so hand-written files leave them out, which reads as float32. */
#ifndef LN_OPS_OUTPUT_TYPES_H
#define LN_OPS_OUTPUT_TYPES_H

#include "graph/graph.h"

/* Where a node's check refuses its float32 outputs, gives them the first type that it accepts: that of its main input,
 * or bool. Any other node is left as it is. The graph must have passed ln_check_graph. */
void ln_settle_output_types(ln_graph *graph);

#endif
