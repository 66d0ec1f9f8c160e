/* One subgraph of the host, and how its nodes become a Linnet model. All of this works only inside the delegate's
 * `prepare`: afterwards the host answers no questions about nodes. */
#ifndef LINNET_DELEGATE_HOST_GRAPH_H
#define LINNET_DELEGATE_HOST_GRAPH_H

#include <linnet/graph.h>

#include "plugin.h"

typedef struct host_tensor {
    int32_t number;      /* In the model that is being described; else -1. */
    int32_t weight_node; /* The DEQUANTIZE or DENSIFY that makes it from a constant; else -1. */
    bool is_output;      /* Of the graph. */
    bool host_reads;     /* A node that stays with the host has it as an input. */
} host_tensor;

typedef struct host_graph {
    tfl_context *context;
    bool is_current; /* The host is known to have the layouts of TFLite 2.14. */
    tfl_ints *plan;
    host_tensor *tensors;
    tfl_ints *numbered;             /* The tensors that have a number, in its order. */
    tfl_ints *inputs;               /* Those of them that the model reads and does not compute. */
    struct host_graph *initializer; /* What its CALL_ONCE runs, if the delegate is to run that too. */
    linnet_error kernel_failure;    /* A kernel's `init` has no way to return one. */
} host_graph;

/* The pointers last until the host's graph changes. */
typedef struct host_node {
    const char *op; /* Linnet's name for it; "" if the host or the format has none. */
    const tfl_node *node;
    const tfl_registration *registration;
} host_node;

/* Close it even after a failure. */
linnet_status open_host_graph(host_graph *graph, tfl_context *context, linnet_error *error);
void close_host_graph(host_graph *graph);
/* Sets `is_output`. Gives whether the host would make one partition of all nodes; if not, it may be set too often. */
bool find_outputs(host_graph *graph);

/* If the host will not say, the result is a nameless node without tensors. */
host_node find_node(tfl_context *context, int32_t index);
bool is_op(host_node node, const char *name);
bool is_constant(const tfl_tensor *tensor);

/* Some nodes as a model. Inputs and outputs are the host's tensor indices, by position in the model. */
typedef struct description {
    linnet_model *model;
    tfl_ints *inputs, *outputs;
} description;

/* describe.c. The model borrows the host's constants. Free it even after a failure. */
linnet_status describe_nodes(host_graph *graph, const int32_t *nodes, size_t node_count, const tfl_ints *outputs,
                             description *result, linnet_error *error);
void free_description(description *described);

/* tensors.c */
linnet_status describe_tensor(const tfl_context *context, int32_t index, linnet_builder *builder, int32_t *number,
                              linnet_error *error);

/* attributes.c. The first applies to the node that was added last. `callee` is the model's number for the subgraph that
 * the node calls, or -1 if the model will not have it. */
linnet_status describe_attributes(const host_graph *graph, host_node node, int32_t callee, linnet_builder *builder,
                                  linnet_error *error);
bool knows_attribute(const char *op, const char *attribute);

#endif
