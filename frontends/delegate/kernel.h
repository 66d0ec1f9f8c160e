/* The kernel that runs one partition of the host's graph. */
#ifndef LINNET_DELEGATE_KERNEL_H
#define LINNET_DELEGATE_KERNEL_H

#include "host_graph.h"

extern const tfl_registration partition_kernel;

/* Whether the node is such a kernel, and runs that subgraph as its own initializer. */
bool runs_initializer(host_node node, const tfl_context *subgraph);

#endif
