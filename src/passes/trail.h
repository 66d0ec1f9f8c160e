/* A trail follows an operand back through the nodes that only move its elements, so that a fused node can read them
 * where they lie. */
#ifndef LN_PASSES_TRAIL_H
#define LN_PASSES_TRAIL_H

#include "ops/view_algebra.h"
#include "passes/editor.h"

/* Searches give up after so many nodes, which keeps a pass linear in the size of the graph. */
enum { LN_LONGEST_TRAIL = 12 };

typedef struct ln_trail {
    ln_tensor *tensor;
    ln_view view; /* Of `tensor`. Its walk is the operand. */
    size_t reads; /* How often the nodes that are to be fused read `tensor`. */
} ln_trail;

static inline ln_trail ln_start_trail(ln_tensor *tensor, size_t reads) {
    return (ln_trail){tensor, ln_dense_view(&tensor->shape), reads};
}

/* The node that computes the trail's tensor, if it can be fused because nothing else needs it; else NULL. */
ln_node *ln_next_on_trail(const ln_editor *editor, const ln_trail *trail);

/* Steps from the output of a node to its source. False, with the trail as it was, if `node` is NULL or does more than
 * move the elements of one tensor. */
bool ln_step_back(ln_trail *trail, const ln_node *node);

/* The first node behind `last`, or `last` itself, that does more than reshape or transpose; NULL if that cannot be
 * fused with it. `*places` then says where each element of that node's output lands in the output of `last`. */
ln_node *ln_behind_reorderings(const ln_editor *editor, ln_node *last, ln_view *places);

/* As ln_rewrite_nodes, from the last node to the first. A fusion that may end at several nodes thus takes the most. */
linnet_status ln_rewrite_backwards(ln_editor *editor, ln_rewrite_fn *rewrite);

#endif
