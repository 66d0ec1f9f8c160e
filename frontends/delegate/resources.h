/* Resource variables and hash tables live in the host, where a delegate cannot reach them. So either every node that
 * uses them runs in one partition, which then has its own, or all those nodes stay with the host. */
#ifndef LINNET_DELEGATE_RESOURCES_H
#define LINNET_DELEGATE_RESOURCES_H

#include "host_graph.h"

typedef enum resource_scope {
    RESOURCES_SHARED,    /* With another subgraph, or so it must be assumed. */
    RESOURCES_PRIVATE,   /* To this subgraph and its initializer. */
    RESOURCES_DELEGATED, /* This subgraph is an initializer that its caller's kernel already runs. */
} resource_scope;

bool uses_resources(const tfl_context *context, host_node node);
bool any_uses_resources(const host_graph *graph);

/* The subgraph that the graph's CALL_ONCE runs; -1 if it has none. */
int32_t find_initializer(const host_graph *graph);

resource_scope find_resource_scope(const host_graph *graph);

#endif
