/* Attributes of the element-wise operators, and the parts of them that other operators use. */
#ifndef LN_OPS_ELEMENTWISE_H
#define LN_OPS_ELEMENTWISE_H

#include "ops/quant.h"

/* Of ADD, SUB, MUL and DIV. */
typedef struct ln_binary_attrs {
    int32_t activation;
} ln_binary_attrs;

/* Whether a node multiplies float32 values and has no activation. */
static inline bool ln_is_plain_float_mul(const ln_node *node) {
    return ln_is(node, LN_OP_MUL) && node->out[0]->type == LINNET_FLOAT32 &&
           ((const ln_binary_attrs *)node->attrs)->activation == LN_ACT_NONE;
}

typedef struct ln_leaky_relu_attrs {
    float alpha;
} ln_leaky_relu_attrs;

typedef struct ln_gelu_attrs {
    bool approximate;
} ln_gelu_attrs;

/* Whether a tensor's integers stand for reals that an operator must scale. Without a scale, 8-bit and 16-bit tensors
 * hold plain integers, and so do wider ones even with a scale. */
static inline bool ln_holds_steps(const ln_tensor *tensor) {
    return tensor->quant.count && ln_type_in(tensor->type, LN_QUANTIZED_TYPES);
}

/* Several operators are another's arithmetic under a second name. This is the first name. */
ln_opcode ln_operation_of(const ln_node *node);
/* Whether arithmetic on two inputs works on the reals that they stand for, and not on their stored values. */
bool ln_scales_operands(const ln_node *node);

/* Whether a node divides integers or raises them to a power, and so fails on some values of its second input. */
bool ln_limits_second_operand(const ln_node *node);
/* For such a node, and the element of that input at `index`. */
linnet_status ln_check_integer_operand(const ln_node *node, size_t index, int64_t value, linnet_error *err);

/* An element of a quantized tensor, less the zero point. */
static inline int64_t ln_get_steps(const ln_tensor *tensor, size_t index) {
    return ln_get_int(tensor, index) - ln_zero(tensor);
}

/* An 8-bit ADD or SUB gives (a * a_factor + b * b_factor + 2^(shift - 1)) >> shift steps. */
typedef struct ln_byte_sum {
    int32_t a_factor, b_factor, shift;
} ln_byte_sum;

ln_byte_sum ln_byte_sum_of(const ln_node *node);

/* The shape by which a selection's conditions broadcast. In the first SELECT, a vector of them lies along the first
 * axis and not the last. */
ln_shape ln_condition_shape(const ln_node *node);

/* Brings `count` elements to the scale of `to`, and clamps them by `rounding`. */
void ln_requantize_run(ln_tensor *to, size_t at, const ln_tensor *from, size_t first, size_t count,
                       ln_rounding rounding);

/* to[at + i] = to[at + i] `operation` from[first + i], for ADD, MUL, MAXIMUM or MINIMUM of one real type, taken as not
 * quantized. */
void ln_accumulate_run(ln_opcode operation, ln_tensor *to, size_t at, const ln_tensor *from, size_t first,
                       size_t count);

#endif
