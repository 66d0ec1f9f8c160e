/* Chooses the kernel for an element-wise operator. */
#include "backends/cpu/steps/elementwise.h"

#include "ops/elementwise.h"
#include "ops/table.h"
#include "ops/transformer.h"

static int32_t activation_of(const ln_node *node) {
    bool fused = ln_is(node, LN_OP_ADD) || ln_is(node, LN_OP_SUB) || ln_is(node, LN_OP_MUL) || ln_is(node, LN_OP_DIV) ||
                 ln_is(node, LN_OP_MULTIPLY_ADD);
    return fused ? ((const ln_binary_attrs *)node->attrs)->activation : LN_ACT_NONE;
}

static ln_row_op float_kernel(const ln_node *node, ln_row_params *params) {
    params->range = ln_activation_range(activation_of(node));
    switch (node->op->code) {
    case LN_OP_ADD: return LN_ROW_ADD;
    case LN_OP_SUB: return LN_ROW_SUB;
    case LN_OP_MUL: return LN_ROW_MUL;
    case LN_OP_MULTIPLY_ADD: return LN_ROW_MULTIPLY_ADD;
    case LN_OP_DIV: return LN_ROW_DIV;
    case LN_OP_MAXIMUM: return LN_ROW_MAXIMUM;
    case LN_OP_MINIMUM: return LN_ROW_MINIMUM;
    case LN_OP_SQUARED_DIFFERENCE: return LN_ROW_SQUARED_DIFFERENCE;
    case LN_OP_PRELU: return LN_ROW_PRELU;
    case LN_OP_RELU: params->range = ln_activation_range(LN_ACT_RELU); return LN_ROW_CLAMP;
    case LN_OP_RELU6: params->range = ln_activation_range(LN_ACT_RELU6); return LN_ROW_CLAMP;
    case LN_OP_RELU_N1_TO_1: params->range = ln_activation_range(LN_ACT_RELU_N1_TO_1); return LN_ROW_CLAMP;
    case LN_OP_RELU_0_TO_1: params->range = (ln_range){0, 1}; return LN_ROW_CLAMP;
    case LN_OP_LEAKY_RELU: params->alpha = ((const ln_leaky_relu_attrs *)node->attrs)->alpha; return LN_ROW_LEAKY_RELU;
    case LN_OP_HARD_SWISH: return LN_ROW_HARD_SWISH;
    case LN_OP_LOGISTIC: return LN_ROW_LOGISTIC;
    case LN_OP_TANH: return LN_ROW_TANH;
    case LN_OP_GELU: return ((const ln_gelu_attrs *)node->attrs)->approximate ? LN_ROW_GELU_TANH : LN_ROW_GELU;
    case LN_OP_GATE: return LN_ROW_GATE_SWISH + ((const ln_gate_attrs *)node->attrs)->function;
    case LN_OP_EXP: return LN_ROW_EXP;
    case LN_OP_LOG: return LN_ROW_LOG;
    case LN_OP_SQRT: return LN_ROW_SQRT;
    case LN_OP_RSQRT: return LN_ROW_RSQRT;
    case LN_OP_SQUARE: return LN_ROW_SQUARE;
    case LN_OP_NEG: return LN_ROW_NEG;
    case LN_OP_ABS: return LN_ROW_ABS;
    default: return LN_ROW_OP_COUNT;
    }
}

static bool is_q8(const ln_tensor *t) { return ln_is_bytes(t) && t->quant.count == 1; }

static void split_sum(const ln_node *node, ln_row_params *params) {
    ln_byte_sum sum = ln_byte_sum_of(node);
    int32_t factors[] = {sum.a_factor, sum.b_factor};
    for (size_t i = 0; i < 2; i++) {
        params->sum.high[i] = (int16_t)(factors[i] / (1 << LN_ADD_SPLIT));
        params->sum.low[i] = (int16_t)(factors[i] % (1 << LN_ADD_SPLIT));
    }
    params->sum.offset = (1 << (sum.shift - 1)) - params->zero_a * sum.a_factor - params->zero_b * sum.b_factor;
    params->sum.shift = sum.shift;
}

static ln_row_op binary_q8_kernel(const ln_node *node, ln_row_params *params) {
    const ln_tensor *a = node->in[0], *b = node->in[1], *output = node->out[0];
    params->zero_a = ln_native_zero(a);
    params->zero_b = ln_native_zero(b);
    params->rounding = ln_native_rounding(output, activation_of(node));
    params->alpha = ln_multiplier(ln_scale(a), ln_is(node, LN_OP_MUL) ? ln_scale(b) : 1, ln_scale(output));

    switch (node->op->code) {
    case LN_OP_ADD:
    case LN_OP_SUB: split_sum(node, params); return LN_ROW_ADD_Q8;
    case LN_OP_MUL: return LN_ROW_MUL_Q8;
    case LN_OP_PRELU:
        params->scale_b = ln_multiplier(ln_scale(a), ln_scale(b), ln_scale(output));
        return LN_ROW_PRELU_Q8;
    case LN_OP_MAXIMUM: return LN_ROW_MAXIMUM_Q8;
    case LN_OP_MINIMUM: return LN_ROW_MINIMUM_Q8;
    default: return LN_ROW_OP_COUNT;
    }
}

/* Also fills in the kernel's parameters. Gives LN_ROW_OP_COUNT if no kernel fits. */
static ln_row_op choose_kernel(const ln_node *node, ln_row_params *params) {
    const ln_tensor *a = node->in[0], *output = node->out[0];
    *params = (ln_row_params){0};
    if (a->type == LINNET_FLOAT32 && output->type == LINNET_FLOAT32)
        return float_kernel(node, params);
    if (node->in_count == 2 && is_q8(a) && is_q8(node->in[1]) && is_q8(output))
        return binary_q8_kernel(node, params);
    if (ln_is(node, LN_OP_QUANTIZE) && a->type == LINNET_FLOAT32 && is_q8(output)) {
        *params = (ln_row_params){.alpha = ln_multiplier(1, 1, ln_scale(output)),
                                  .rounding = ln_native_rounding(output, LN_ACT_NONE)};
        return LN_ROW_QUANTIZE;
    }
    if (ln_is(node, LN_OP_COMPLEX_ABS) && a->type == LINNET_COMPLEX64)
        return LN_ROW_MAGNITUDE;
    if (ln_is(node, LN_OP_CAST) && ln_is_bytes(a) && output->type == LINNET_FLOAT32) {
        *params = (ln_row_params){.alpha = 1, .zero_a = ln_flip_offset(a)};
        return LN_ROW_DEQUANTIZE;
    }
    if (ln_is(node, LN_OP_DEQUANTIZE) && is_q8(a) && ln_zero(a) > INT16_MIN / 2 && ln_zero(a) < INT16_MAX / 2) {
        *params = (ln_row_params){.alpha = ln_scale(a), .zero_a = ln_native_zero(a)};
        return LN_ROW_DEQUANTIZE;
    }
    return LN_ROW_OP_COUNT;
}

/* Short rows are left to the two-operand kernels, which can join them. */
static bool adds_long_rows(const ln_node *multiply_add) {
    size_t channels = ln_shape_last(&multiply_add->out[0]->shape);
    return channels * sizeof(float) > LN_SHORT_ROW_BYTES && ln_shape_last(&multiply_add->in[2]->shape) == channels;
}

static const char *declines(const ln_node *node) {
    if (ln_is(node, LN_OP_MULTIPLY_ADD) && !adds_long_rows(node))
        return "its rows are short, or the addend has no whole rows";
    ln_row_params params;
    return ln_table_source(node) || choose_kernel(node, &params) != LN_ROW_OP_COUNT
               ? NULL
               : "there is no CPU kernel for this operator on this type";
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    if (ln_table_source(node))
        return ln_lower_to_table(l, node);
    ln_row_params params;
    ln_row_op op = choose_kernel(node, &params);
    const ln_tensor *inputs[LN_MOST_OPERANDS] = {node->in[0], ln_input(node, 1), ln_input(node, 2)};
    return ln_add_on_tensors(l, op, &params, inputs, node->out[0]);
}

/* x * x stays in float32: it usually feeds a norm, and squares soon overflow float16. */
static ln_half_use half_use(const ln_kernels *half, const ln_node *node) {
    if (ln_is(node, LN_OP_MULTIPLY_ADD))
        return LN_HALF_AS_ITS_PARTS;
    ln_row_params params;
    ln_row_op op = choose_kernel(node, &params);
    bool squares = op == LN_ROW_MUL && node->in[0] == node->in[1];
    return op != LN_ROW_OP_COUNT && half->rows[op] && !squares ? LN_HALF_FOLLOWS : LN_HALF_NEVER;
}

const ln_rule ln_elementwise_rule = {declines, lower, half_use};
