/* A function from bytes to bytes is a table, whatever nodes spell it out. */
#ifndef LN_OPS_TABLE_H
#define LN_OPS_TABLE_H

#include "ops/op.h"

/* The stored result for each stored byte, taken as unsigned. */
typedef struct ln_table {
    uint8_t results[256];
} ln_table;

/* An internal operator that looks each element up in its attributes, which are an ln_table. */
extern const ln_op ln_op_table;

/* Whether a node maps one or two quantized bytes to one, where no value can make its reference code fail. Inputs that
 * are single constants may have any type. */
bool ln_maps_bytes(const ln_node *node);
/* The one input of such a node that is no single constant, though it may be read twice; otherwise NULL. */
ln_tensor *ln_table_source(const ln_node *node);

/* Fills a table with the node's own reference code, so that the two cannot disagree. Each input that varies is the
 * table's byte, or the result for it in that entry of `inputs`. The list and its entries may be NULL. */
linnet_status ln_tabulate(const ln_node *node, const ln_table *const *inputs, ln_table *table, linnet_error *err);

#endif
