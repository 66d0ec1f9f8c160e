/* Which subgraphs belong to a run, and what their nodes are called. */
#ifndef LINNET_CLI_BASE_SUBGRAPHS_H
#define LINNET_CLI_BASE_SUBGRAPHS_H

#include <linnet/linnet.h>

/* A composite's own name, such as "odml.rms_norm"; NULL for any other node. It is a temporary. */
const char *composite_name(const linnet_model *model, size_t subgraph, size_t node);
/* That, or else the operator's name. */
const char *node_name(const linnet_model *model, size_t subgraph, size_t node);

typedef bool call_filter(const void *context, size_t subgraph, size_t node);

/* By subgraph: whether it is `first`, or is called from there by nodes that pass the filter. NULL lets all pass. */
bool *reachable_subgraphs(const linnet_model *model, size_t first, call_filter *calls, const void *context);

#endif
