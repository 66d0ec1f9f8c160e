/* The subgraph that a composite calls, with its arguments and results in order. */
#ifndef LINNET_DELEGATE_DECOMPOSITION_H
#define LINNET_DELEGATE_DECOMPOSITION_H

#include "host_graph.h"

/* A STABLEHLO_COMPOSITE. */
typedef struct composite {
    const tfl_context *context; /* Of the subgraph that has the node. */
    const tfl_node *node;
} composite;

typedef struct decomposition {
    host_graph graph;
    tfl_ints *inputs, *outputs;
    int32_t index; /* Among the host's subgraphs, while it is acquired; else -1. */
} decomposition;

/* -1 if the host does not say. */
int32_t decomposition_index(composite call);

/* `claimed` is the graph that the host is offering. Close the result even after a failure. */
linnet_status open_decomposition(const host_graph *claimed, composite call, decomposition *body, linnet_error *error);
void close_decomposition(const host_graph *claimed, decomposition *body);

#endif
