/* A function from bytes to bytes, or from int16 to int16, is a table, whatever nodes spell it out. */
#ifndef LN_OPS_TABLE_H
#define LN_OPS_TABLE_H

#include "ops/op.h"

/* The stored result for each stored byte, taken as unsigned. */
typedef struct ln_table {
    uint8_t results[256];
} ln_table;

/* An internal operator that looks each element up in its attributes, which are an ln_table. */
extern const ln_op ln_op_table;

/* The same for int16. Its table is too large to be an attribute, so a backend makes it from the node's parts. */
extern const ln_op ln_op_wide_table;
enum { LN_MOST_WIDE_TABLE_PARTS = 16 };

enum { LN_TABLE_INPUTS = 2 };

/* Whether a node maps one or two quantized bytes to one, where no value can make its reference code fail. Inputs that
 * are single constants may have any type. */
bool ln_maps_bytes(const ln_node *node);
bool ln_maps_shorts(const ln_node *node);
/* The one input of either kind of node that is no single constant, though it may be read twice; otherwise NULL. */
ln_tensor *ln_table_source(const ln_node *node);

/* Runs such a node's own reference code on other elements, so that a table cannot disagree with it. The entries of
 * `inputs` for single constants are not read. It is not for an ln_op_wide_table. */
void ln_map_elements(const ln_node *node, const void *const inputs[LN_TABLE_INPUTS], void *out, size_t count);

/* Each input that varies is the table's byte, or the result for it in that entry of `inputs`. The list and its entries
 * may be NULL. */
void ln_tabulate(const ln_node *node, const ln_table *const *inputs, ln_table *table);

#endif
