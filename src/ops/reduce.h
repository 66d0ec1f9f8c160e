/* SUM, MEAN and the REDUCE operators. */
#ifndef LN_OPS_REDUCE_H
#define LN_OPS_REDUCE_H

#include "ops/op.h"

typedef struct ln_reduce_attrs {
    bool keep_dims;
} ln_reduce_attrs;

/* Bit i is set if axis i of the input is reduced. The node's shape rule must have passed. */
uint32_t ln_reduced_axes(const ln_node *node);

/* Fills a tensor with what ADD, MUL, MAXIMUM or MINIMUM gives for no elements. The extremes are finite. */
void ln_fill_identity(ln_tensor *tensor, ln_opcode operation);

#endif
