/* Nodes, subgraphs and the graph. This layer knows no file format, no operator and no backend.
 *
 * A model's graph never changes. A program rewrites a copy of it, and each runner copies that again to hold its own
 * shapes and data. Copies share names, attributes and constants, and keep the file's tensor indices. */
#ifndef LN_GRAPH_GRAPH_H
#define LN_GRAPH_GRAPH_H

#include "base/watch.h"
#include "graph/tensor.h"

typedef struct ln_op ln_op;
typedef struct ln_graph ln_graph;

/* An attribute that is a list or text. Its owner knows the type of the items. */
typedef struct ln_list {
    const void *items;
    size_t count;
} ln_list;

typedef struct ln_node {
    const ln_op *op;     /* NULL if Linnet has no such operator. */
    const char *name;    /* The operator's. */
    int32_t index;       /* In the model's subgraph. */
    const char *refusal; /* Why no implementation may run it, such as a field that is newer than Linnet; else NULL. */
    size_t in_count, out_count;
    ln_tensor **in, **out; /* An omitted input is NULL. Use ln_input for those that may be left off the end. */
    const void *attrs;     /* The operator's attribute struct. A pass replaces it, and never writes to it. */
    ln_list custom_options;
    ln_list intermediates; /* int32_t: tensors of the same subgraph that only carry quantization. */
    struct ln_node *parts; /* The nodes that a fused node stands for, in order. The last has the same outputs. */
    size_t part_count;
    ln_list absorbed;       /* int32_t: the model's nodes that passes merged into this one. */
    const ln_graph *source; /* The model's graph, for operators that look into another subgraph. */
    int32_t subgraph;

    /* A shape rule may ask for working memory, which the reference code then finds uninitialized in `scratch`. */
    size_t scratch_bytes;
    void *scratch;
    ln_watch *watch; /* Code whose time can outgrow the size of its tensors spends on it. May be NULL. */
    void *state;     /* The operator's `state_size` bytes, private to a runner and zeroed by a reset. */
} ln_node;

static inline ln_tensor *ln_input(const ln_node *node, size_t i) { return i < node->in_count ? node->in[i] : NULL; }

/* How many nodes it was before any fusion. */
size_t ln_count_unfused(const ln_node *node);

typedef struct ln_subgraph {
    size_t tensor_count, node_count, input_count, output_count;
    ln_tensor *tensors;
    ln_node *nodes; /* In the order in which they run. */
    const int32_t *inputs, *outputs;
    /* These two in a program, which may hold several copies of one of the model's subgraphs. */
    size_t origin; /* Its index in the model. */
    bool rewritten;
} ln_subgraph;

struct ln_graph {
    size_t subgraph_count, signature_count;
    ln_subgraph *subgraphs;
    const linnet_signature *signatures;
};

/* Copies the tensors and nodes, leaving room for no more of either. */
linnet_status ln_copy_subgraph(ln_subgraph *to, const ln_subgraph *from, ln_arena *arena, linnet_error *err);

/* Puts "node 3 (CONV_2D, output 'name'): " before the message, and returns the error's status. */
linnet_status ln_blame_node(const ln_node *node, linnet_error *err);

#endif
