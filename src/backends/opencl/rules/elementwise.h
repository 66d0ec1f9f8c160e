/* What epilogues take over from the element-wise operators. */
#ifndef LN_BACKENDS_OPENCL_RULES_ELEMENTWISE_H
#define LN_BACKENDS_OPENCL_RULES_ELEMENTWISE_H

#include "backends/opencl/lower.h"

/* Whether a node maps one or two bytes to a byte, where no value can make its reference code fail. */
bool ln_cl_suits_a_table(const ln_node *node);
/* The results for all 256 values of each input that is not a single constant. The first such input varies fastest. */
void ln_cl_fill_table(ln_cl_lowering *l, const ln_node *node, uint8_t *table);

/* For a function of floats: its name in kernels/functions.cl, and its attribute if it has one. */
const char *ln_cl_function_name(const ln_node *node);
float ln_cl_function_argument(const ln_node *node);

/* Of a node with two operands. Only a quantized ADD or SUB has factors. */
ln_cl_sum ln_cl_sum_of(const ln_node *node);

#endif
