/* What the operators with the trait LN_LOOKS_UP share. A language model's table can be larger than the rest of its
 * weights, and a conversation needs few of its rows. So a large table stays in the file, and each row is read when it
 * is first wanted. */
#ifndef LN_OPS_LOOKUP_H
#define LN_OPS_LOOKUP_H

#include "ops/movement.h"

/* Writes `count` elements of the table, from `first` on. If the output has another type, it gets their real values. */
linnet_status ln_look_up(ln_output_writer *writer, const ln_tensor *table, size_t first, size_t count,
                         linnet_error *err);

/* For backends that read a table by themselves: makes some elements, and their scales, readable for good. */
linnet_status ln_keep_table_run(const ln_tensor *table, size_t first, size_t count, linnet_error *err);

typedef struct ln_group_scale {
    float scale;
    int32_t zero;
} ln_group_scale;

/* Of one of the ln_scale_groups of a quantized table, once some of its elements are kept. */
ln_group_scale ln_table_scale(const ln_tensor *table, size_t group);

/* The node's table, with the type that its values really have. */
ln_tensor ln_table_of(const ln_node *node);
/* Vets id `i` of an EMBEDDING_LOOKUP. */
linnet_status ln_row_of(const ln_tensor *ids, size_t i, const ln_tensor *table, size_t *row, linnet_error *err);

#endif
