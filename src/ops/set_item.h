/* An internal operator: a copy of a tensor with one entry of its first axis replaced. It may work in place.
 *
 * Its inputs are the tensor, the item with a first dim of 1, and the position. */
#ifndef LN_OPS_SET_ITEM_H
#define LN_OPS_SET_ITEM_H

#include "ops/op.h"

extern const ln_op ln_op_set_item;

#endif
