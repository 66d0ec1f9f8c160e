/* No call gives a host's version, but its structs have grown over time, and one of them can be measured. */
#ifndef LINNET_DELEGATE_HOST_VERSION_H
#define LINNET_DELEGATE_HOST_VERSION_H

#include "host_graph.h"

/* The subgraph must have two nodes, counting kernels and those that they replace. */
void measure_host(plugin *self, tfl_context *context);
/* Whether it is known to have the layouts of TFLite 2.14. */
bool is_current_host(const plugin *self, const tfl_context *context);

/* The host's `replace_nodes`, with Linnet's kernel. */
bool can_call_replace(const plugin *self, const host_graph *graph);
tfl_status call_replace(plugin *self, tfl_context *context, const tfl_ints *nodes);

#endif
