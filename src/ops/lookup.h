/* What the operators with the trait LN_LOOKS_UP share. A language model's table can be larger than the rest of its
 * weights, and a conversation needs few of its rows. So a large table stays in the file, and each row is read when it
 * is first wanted. */
#ifndef LN_OPS_LOOKUP_H
#define LN_OPS_LOOKUP_H

#include "ops/movement.h"

/* Writes `count` elements of the table, from `first` on. If the output has another type, it gets their real values. */
linnet_status ln_look_up(ln_output_writer *writer, const ln_tensor *table, size_t first, size_t count,
                         linnet_error *err);

#endif
