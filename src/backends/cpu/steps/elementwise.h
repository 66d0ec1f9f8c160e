/* The ways in which an element-wise node is lowered: to a kernel, or to a table. */
#ifndef LN_BACKENDS_CPU_STEPS_ELEMENTWISE_H
#define LN_BACKENDS_CPU_STEPS_ELEMENTWISE_H

#include "backends/cpu/lower.h"

/* Short rows are joined, for kernels of one or two operands. */
enum { LN_SHORT_ROW_BYTES = 128, LN_MOST_OPERANDS = 3 };

/* `inputs` has LN_MOST_OPERANDS entries, with NULL for those that the kernel lacks. */
linnet_status ln_add_on_tensors(ln_lowering *l, ln_row_op op, const ln_row_params *params,
                                const ln_tensor *const *inputs, const ln_tensor *output);

/* For a node of bytes that has an ln_table_source. */
linnet_status ln_lower_to_table(ln_lowering *l, const ln_node *node);
/* For one of int16 that has, or for any that maps two bytes or two bools to one. */
linnet_status ln_lower_to_wide_table(ln_lowering *l, const ln_node *node);
/* Computes each int16 as the table would have. For an unfused node with few elements. */
linnet_status ln_lower_to_function(ln_lowering *l, const ln_node *node);

#endif
