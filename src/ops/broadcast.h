/* The one walk over tensors. It visits the rows of a dense, row-major result, and for each tells where up to three
 * operands have their elements. Dims that can be merged are, so rows are as long as they can be:
 *
 *     for (ln_walk walk = ln_walk_inputs(node); ln_walk_next(&walk);)
 *         for (size_t i = 0; i < walk.row.length; i++)
 *             y[walk.row.out + i] = a[ln_row_at(&walk.row, 0, i)] + b[ln_row_at(&walk.row, 1, i)];
 */
#ifndef LN_OPS_BROADCAST_H
#define LN_OPS_BROADCAST_H

#include "ops/op.h"

enum { LN_WALK_OPERANDS = 3, LN_WALK_RANK = 2 * LINNET_MAX_RANK };

/* Positions count elements. Steps and strides are taken modulo SIZE_MAX + 1, so they may stand for negative ones. */
typedef struct ln_row {
    size_t length, out;
    size_t first[LN_WALK_OPERANDS], step[LN_WALK_OPERANDS];
} ln_row;

static inline size_t ln_row_at(const ln_row *row, int operand, size_t i) {
    return row->first[operand] + i * row->step[operand];
}

typedef struct ln_walk {
    ln_row row;
    bool started;
    int rank; /* Of the dims outside the row. */
    struct ln_walk_dim {
        size_t size, index, strides[LN_WALK_OPERANDS];
    } dims[LN_WALK_RANK];
} ln_walk;

/* Begins a walk over one element, at which the operands have these positions. */
void ln_walk_start(ln_walk *walk, size_t a, size_t b, size_t c);
/* Adds a dim inside those added so far, with each operand's stride along it. */
void ln_walk_add_dim(ln_walk *walk, size_t size, size_t a, size_t b, size_t c);
/* Moves to the next row, or at first to the first one. An empty walk has no rows. */
bool ln_walk_next(ln_walk *walk);

/* Over `shape`, with operands whose shapes broadcast to it. `b` and `c` may be NULL. */
ln_walk ln_walk_broadcast(const ln_shape *shape, const ln_shape *a, const ln_shape *b, const ln_shape *c);
/* Over a node's output, with its two or three inputs as the operands. */
ln_walk ln_walk_inputs(const ln_node *node);

/* NumPy's rule. `result` may be one of the others. */
linnet_status ln_broadcast_shapes(ln_shape *result, const ln_shape *a, const ln_shape *b, linnet_error *err);
/* A shape rule: output 0 has the shape to which all inputs broadcast. */
linnet_status ln_infer_broadcast(ln_node *node, linnet_error *err);

#endif
