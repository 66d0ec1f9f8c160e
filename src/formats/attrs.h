/* Fills an operator's attribute struct by its table, from any of the forms in which attributes arrive. */
#ifndef LN_FORMATS_ATTRS_H
#define LN_FORMATS_ATTRS_H

#include "formats/flatbuffer.h"
#include "ops/op.h"

/* NULL if the operator has none of that name. */
const ln_attr *ln_find_attr(const ln_op *op, const char *name);
bool ln_attr_is_list(const ln_attr *attr);
/* Bytes in the member, or in one item of a list. */
size_t ln_attr_item_size(const ln_attr *attr);
/* Stores a number in a member or in an item of a list. Float attributes take `real`; others `integer`, saturated. */
void ln_store_attr(const ln_attr *attr, void *item, int64_t integer, double real);

/* Both leave alone what the source does not mention. */
linnet_status ln_read_table_attr(const ln_attr *attr, void *attrs, ln_fb_table options, size_t field, ln_arena *arena,
                                 linnet_error *err);
linnet_status ln_read_custom_attrs(const ln_op *op, void *attrs, ln_list options, ln_arena *arena, linnet_error *err);

/* An ln_callee_fn: the subgraphs that a node's attributes name. */
const int32_t *ln_attr_callee(const ln_node *node, size_t index);

#endif
