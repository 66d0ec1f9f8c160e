/* Rewrites of a program's graph. Each keeps the results, quantized ones to the byte, and can be switched off.
 *
 * They run once, on nodes that ln_check_node has accepted, before shapes are inferred and for every shape that the
 * inputs may later take. Tensors keep their indices, with any new ones behind them; one that loses its last node stays
 * unused. None runs if the user wants to see every tensor. */
#ifndef LN_PASSES_PASSES_H
#define LN_PASSES_PASSES_H

#include "ops/op.h"

typedef struct ln_pass_context {
    ln_graph *graph;
    ln_arena *arena;   /* Lasts as long as the program. */
    ln_arena *scratch; /* Lasts for one pass over one subgraph. */
    ln_watch *watch;
    linnet_error *err;
} ln_pass_context;

typedef struct ln_pass {
    const char *name;
    linnet_status (*run)(ln_subgraph *subgraph, const ln_pass_context *context);
} ln_pass;

/* In the order in which they run, up to one with a NULL name. */
extern const ln_pass ln_passes[];

#endif
