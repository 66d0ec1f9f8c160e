/* What the passes share: who writes and reads each tensor, and how nodes are merged and dropped. */
#ifndef LN_PASSES_REWRITE_H
#define LN_PASSES_REWRITE_H

#include "passes/passes.h"

typedef struct ln_use {
    ln_node *writer; /* NULL unless a node computes the tensor. */
    size_t readers;  /* One for each node input and each output of the subgraph that it is. */
} ln_use;

/* By tensor index, in the pass's scratch memory. */
linnet_status ln_find_uses(const ln_subgraph *subgraph, const ln_pass_context *context, ln_use **result);
/* The node that computes a tensor with only one reader; otherwise NULL. */
ln_node *ln_private_writer(const ln_use *uses, const ln_tensor *tensor);

/* Whether the node does more than compute outputs from inputs, so that it must run where and as often as it stands. */
bool ln_has_effects(const ln_node *node);

/* Gives the node attributes of its own that the pass may change. NULL for lack of memory. */
void *ln_edit_attrs(ln_node *node, const ln_pass_context *context);

/* A dropped node keeps its place, and so pointers to nodes stay valid, until ln_sweep_nodes. */
static inline void ln_drop_node(ln_node *node) { node->op = NULL; }
/* Drops `merged` and records that `node` now does its work. */
linnet_status ln_absorb_node(ln_node *node, ln_node *merged, const ln_pass_context *context);
void ln_sweep_nodes(ln_subgraph *subgraph);

/* Calls `rewrite` for each node in order. It may drop that node and earlier ones. */
typedef linnet_status ln_rewrite_fn(ln_node *node, ln_use *uses, const ln_pass_context *context);
linnet_status ln_rewrite_nodes(ln_subgraph *subgraph, const ln_pass_context *context, ln_rewrite_fn *rewrite);

/* Reads a constant with exactly that many integers, all from 0 to INT32_MAX. False for any other tensor. */
bool ln_read_sizes(const ln_tensor *tensor, size_t count, int32_t *sizes);

linnet_status ln_inline_composites(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_remove_dead_nodes(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_bypass_float16_weights(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_fold_constants(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_dilate_convolutions(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_drop_idle_casts(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_fuse_padding(ln_subgraph *subgraph, const ln_pass_context *context);
linnet_status ln_fuse_activations(ln_subgraph *subgraph, const ln_pass_context *context);

#endif
