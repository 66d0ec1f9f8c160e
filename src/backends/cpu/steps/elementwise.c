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
    case LN_OP_SWISH: return LN_ROW_SWISH;
    case LN_OP_TANH: return LN_ROW_TANH;
    case LN_OP_GELU: return ((const ln_gelu_attrs *)node->attrs)->approximate ? LN_ROW_GELU_TANH : LN_ROW_GELU;
    case LN_OP_GATE: return LN_ROW_GATE_SWISH + ((const ln_gate_attrs *)node->attrs)->function;
    case LN_OP_EXP: return LN_ROW_EXP;
    case LN_OP_LOG: return LN_ROW_LOG;
    case LN_OP_SIN: return LN_ROW_SIN;
    case LN_OP_COS: return LN_ROW_COS;
    case LN_OP_SQRT: return LN_ROW_SQRT;
    case LN_OP_RSQRT: return LN_ROW_RSQRT;
    case LN_OP_SQUARE: return LN_ROW_SQUARE;
    case LN_OP_NEG: return LN_ROW_NEG;
    case LN_OP_ABS: return LN_ROW_ABS;
    default: return LN_ROW_OP_COUNT;
    }
}

static bool is_q8(const ln_tensor *t) { return ln_is_bytes(t) && t->quant.count == 1; }

static bool is_q16(const ln_tensor *t) { return t->type == LINNET_INT16 && t->quant.count == 1; }
static bool is_q8_or_q16(const ln_tensor *t) { return is_q8(t) || is_q16(t); }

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

static ln_row_op requantize_q16(const ln_node *node, int32_t activation, ln_row_params *params) {
    params->rounding = ln_rounding_for(node->out[0], activation);
    return LN_ROW_REQUANTIZE_Q16;
}

static ln_row_op q16_kernel(const ln_node *node, ln_row_params *params) {
    const ln_tensor *a = node->in[0], *b = node->in[node->in_count - 1], *output = node->out[0];
    double sa = ln_scale(a), sb = ln_scale(b), sy = ln_scale(output);
    /* MAXIMUM and MINIMUM work on stored values. */
    if (ln_is(node, LN_OP_MAXIMUM) || ln_is(node, LN_OP_MINIMUM)) {
        params->rounding.steps = (ln_range){INT16_MIN, INT16_MAX};
        return ln_is(node, LN_OP_MAXIMUM) ? LN_ROW_MAXIMUM_Q16 : LN_ROW_MINIMUM_Q16;
    }
    *params = (ln_row_params){.alpha = ln_multiplier(sa, 1, sy),
                              .zero_a = ln_zero(a),
                              .zero_b = ln_zero(b),
                              .rounding = ln_rounding_for(output, activation_of(node))};
    switch (node->op->code) {
    case LN_OP_ADD: params->scale_b = ln_multiplier(sb, 1, sy); return LN_ROW_ADD_Q16;
    case LN_OP_SUB: params->scale_b = -ln_multiplier(sb, 1, sy); return LN_ROW_ADD_Q16;
    case LN_OP_MUL: params->alpha = ln_multiplier(sa, sb, sy); return LN_ROW_MUL_Q16;
    case LN_OP_DIV: params->alpha = ln_multiplier(sa, 1, sb * sy); return LN_ROW_DIV_Q16;
    case LN_OP_PRELU: params->scale_b = ln_multiplier(sa, sb, sy); return LN_ROW_PRELU_Q16;
    case LN_OP_QUANTIZE: return requantize_q16(node, LN_ACT_NONE, params);
    case LN_OP_RELU: return requantize_q16(node, LN_ACT_RELU, params);
    case LN_OP_RELU6: return requantize_q16(node, LN_ACT_RELU6, params);
    case LN_OP_RELU_N1_TO_1: return requantize_q16(node, LN_ACT_RELU_N1_TO_1, params);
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
    if (is_q16(a) && is_q16(node->in[node->in_count - 1]) && is_q16(output))
        return q16_kernel(node, params);
    if (ln_is(node, LN_OP_QUANTIZE) && a->type == LINNET_FLOAT32 && is_q8_or_q16(output)) {
        *params = (ln_row_params){.alpha = ln_multiplier(1, 1, ln_scale(output)),
                                  .rounding = ln_native_rounding(output, LN_ACT_NONE)};
        return ln_quantize_op(ln_type_size(output->type));
    }
    if (ln_is(node, LN_OP_COMPLEX_ABS) && a->type == LINNET_COMPLEX64)
        return LN_ROW_MAGNITUDE;
    if (ln_is(node, LN_OP_CAST) && ln_is_bytes(a) && output->type == LINNET_FLOAT32) {
        *params = (ln_row_params){.alpha = 1, .zero_a = ln_flip_offset(a)};
        return LN_ROW_DEQUANTIZE;
    }
    if (ln_is(node, LN_OP_DEQUANTIZE) && is_q8_or_q16(a) && ln_zero(a) > INT16_MIN / 2 && ln_zero(a) < INT16_MAX / 2) {
        *params = (ln_row_params){.alpha = ln_scale(a), .zero_a = ln_native_zero(a)};
        return ln_dequantize_op(ln_type_size(a->type));
    }
    return LN_ROW_OP_COUNT;
}

/* Short rows are left to the two-operand kernels, which can join them. */
static bool adds_long_rows(const ln_node *multiply_add) {
    size_t channels = ln_shape_last(&multiply_add->out[0]->shape);
    return channels * sizeof(float) > LN_SHORT_ROW_BYTES && ln_shape_last(&multiply_add->in[2]->shape) == channels;
}

static bool has_kernel(const ln_node *node) {
    ln_row_params params;
    return choose_kernel(node, &params) != LN_ROW_OP_COUNT;
}

static bool all_parts_have_kernels(const ln_node *node) {
    for (size_t p = 0; p < node->part_count; p++)
        if (!all_parts_have_kernels(&node->parts[p]))
            return false;
    return node->part_count || has_kernel(node);
}

/* A wide table takes up to 128 KiB, and as long to fill as 65,536 elements take to compute. */
static bool pays_for_wide_table(const ln_node *node) {
    enum { FEWEST_ELEMENTS = 1024 };
    return ln_count(node->out[0]) >= FEWEST_ELEMENTS && !all_parts_have_kernels(node);
}

static bool changes_width(const ln_node *node) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    return ln_is(node, LN_OP_QUANTIZE) && ((is_q8(input) && is_q16(output)) || (is_q16(input) && is_q8(output)));
}

static linnet_status lower_through_floats(ln_lowering *l, const ln_node *node) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    ln_value in, floats, out;
    LN_TRY(ln_read_value(l, input, &in));
    LN_TRY(ln_new_value(l, in.pixels, in.channels, sizeof(float), &floats));
    LN_TRY(ln_write_value(l, output, &out));
    ln_row_params params = {.alpha = 1, .zero_a = ln_native_zero(input)};
    LN_TRY(ln_add_unary(l, ln_dequantize_op(in.size), &params, &in, &floats));
    params.alpha = ln_multiplier(ln_scale(input), 1, ln_scale(output));
    params.rounding = ln_native_rounding(output, LN_ACT_NONE);
    return ln_add_unary(l, ln_quantize_op(out.size), &params, &floats, &out);
}

static linnet_status lower_to_kernel(ln_lowering *l, const ln_node *node) {
    ln_row_params params;
    ln_row_op op = choose_kernel(node, &params);
    const ln_tensor *inputs[LN_MOST_OPERANDS] = {node->in[0], ln_input(node, 1), ln_input(node, 2)};
    return ln_add_on_tensors(l, op, &params, inputs, node->out[0]);
}

static linnet_status lower_selection(ln_lowering *l, const ln_node *node) {
    size_t size = ln_type_size(node->out[0]->type);
    ln_row_op op = size == 1 ? LN_ROW_SELECT_8 : size == 2 ? LN_ROW_SELECT_16 : LN_ROW_SELECT_32;
    const ln_tensor *inputs[LN_MOST_OPERANDS] = {node->in[1], node->in[2], node->in[0]};
    return ln_add_on_tensors(l, op, &(ln_row_params){0}, inputs, node->out[0]);
}

typedef linnet_status lower_fn(ln_lowering *l, const ln_node *node);

/* NULL if there is no way. */
static lower_fn *choose_way(const ln_node *node) {
    if (ln_is(node, LN_OP_SELECT_V2))
        return ln_type_size(node->out[0]->type) <= sizeof(int32_t) ? lower_selection : NULL;
    bool bytes = ln_is_bytes(node->out[0]), has_one_source = ln_table_source(node);
    if (bytes && has_one_source)
        return ln_lower_to_table;
    if (has_kernel(node))
        return lower_to_kernel;
    if (changes_width(node))
        return lower_through_floats;
    if (ln_maps_bytes(node) && node->in_count == 2)
        return ln_lower_to_wide_table;
    bool joins_masks = ln_is(node, LN_OP_LOGICAL_AND) || ln_is(node, LN_OP_LOGICAL_OR);
    if ((has_one_source || joins_masks) && pays_for_wide_table(node))
        return ln_lower_to_wide_table;
    return has_one_source && !node->part_count ? ln_lower_to_function : NULL;
}

static const char *declines(const ln_node *node) {
    if (ln_is(node, LN_OP_MULTIPLY_ADD) && !adds_long_rows(node))
        return "its rows are short, or the addend has no whole rows";
    return choose_way(node) ? NULL : "there is no CPU kernel for this operator on this type";
}

static linnet_status lower(ln_lowering *l, const ln_node *node) { return choose_way(node)(l, node); }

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
