/* The ways in which an element-wise node is lowered: to a formula, or to a table. */
#ifndef LN_BACKENDS_CPU_STEPS_ELEMENTWISE_H
#define LN_BACKENDS_CPU_STEPS_ELEMENTWISE_H

#include "backends/cpu/steps/formula.h"
#include "ops/elementwise.h"

/* ---- Steps, with broadcasting ---- */

/* Rows up to this length may be joined. */
enum { LN_SHORT_ROW_BYTES = 128 };

linnet_status ln_add_on_values(ln_lowering *l, const ln_formula *formula, const ln_value *in, const ln_shape *shapes,
                               size_t count, const ln_value *out, const ln_shape *shape);
/* It takes and gives bytes in whichever signedness saves a step, and changes the formula to suit. */
linnet_status ln_add_on_tensors(ln_lowering *l, ln_formula *formula, ln_tensor *const *inputs, size_t count,
                                const ln_tensor *output);

/* For an integer division or power: adds the steps that fail on a divisor of 0 or a negative exponent, if any can
 * occur.
 */
linnet_status ln_vet_second_operand(ln_lowering *l, const ln_node *node);

/* ---- Formulas ---- */

#define LN_NARROW_FLOAT_TYPES (LN_FLOAT_TYPES & ~LN_TYPE(FLOAT64))

/* Both fill an empty formula, and give false if the node has none. That of an ADD_N adds two inputs. */
bool ln_plain_formula(const ln_node *node, ln_formula *formula);
bool ln_quantized_formula(const ln_node *node, ln_formula *formula);

/* Whether each of the first input's stored integers is 0, or else whether it is negative. */
void ln_compare_with_zero(ln_formula *formula, const ln_tensor *input, bool for_equality);
/* A tensor's stored values as float32, int32 or int64. */
ln_term ln_widen(ln_formula *formula, ln_term stored, const ln_tensor *tensor, linnet_type to);
/* A quantized tensor's values as int64 in the same order. Unless `exact`, those within 1/256 may be equal. */
ln_term ln_rank(ln_formula *formula, ln_term stored, const ln_tensor *tensor, bool exact);

static inline size_t ln_formula_inputs(const ln_node *node) {
    return ln_is(node, LN_OP_ADD_N) ? ln_min(node->in_count, 2) : node->in_count;
}

static inline int32_t ln_fused_activation(const ln_node *node) {
    bool fused = ln_is(node, LN_OP_ADD) || ln_is(node, LN_OP_SUB) || ln_is(node, LN_OP_MUL) || ln_is(node, LN_OP_DIV) ||
                 ln_is(node, LN_OP_MULTIPLY_ADD);
    return fused ? ((const ln_binary_attrs *)node->attrs)->activation : LN_ACT_NONE;
}

/* ---- Tables ---- */

/* For a node of bytes that has an ln_table_source. */
linnet_status ln_lower_to_table(ln_lowering *l, const ln_node *node);
/* For one of int16 that has, or for any that maps two bytes to one. */
linnet_status ln_lower_to_wide_table(ln_lowering *l, const ln_node *node);
/* Computes each int16 as the table would have. For an unfused node with few elements. */
linnet_status ln_lower_to_function(ln_lowering *l, const ln_node *node);

#endif
