/* Graphs of any number of nodes, in the shapes that tempt an algorithm to be quadratic. */
#ifndef LN_TESTS_LARGE_GRAPHS_H
#define LN_TESTS_LARGE_GRAPHS_H

#include "support/sketch.h"

/* Each takes float32 [1, 4]. Given ones, its first output's last element is about half the nodes, or more. */
typedef struct large_graph {
    const char *name;
    void (*build)(linnet_builder *builder, int32_t nodes);
} large_graph;

extern const large_graph large_graphs[]; /* Up to one with a NULL name. */

/* Builds, compiles and runs it. Gives the bytes that the program then holds, and that element. */
size_t run_large_graph(const large_graph *graph, int32_t nodes, float *result);

#endif
