/* The formulas of operators whose results depend on scales. */
#include "backends/cpu/steps/elementwise.h"
#include "ops/elementwise.h"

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
    params->rounding = ln_native_rounding(output, ln_fused_activation(node));
    params->alpha = ln_multiplier(ln_scale(a), ln_operation_of(node) == LN_OP_MUL ? ln_scale(b) : 1, ln_scale(output));

    switch (ln_operation_of(node)) {
    case LN_OP_ADD:
    case LN_OP_SUB: split_sum(node, params); return LN_ROW_ADD_Q8;
    case LN_OP_MUL: return LN_ROW_MUL_Q8;
    case LN_OP_PRELU:
        params->scale_b = ln_multiplier(ln_scale(a), ln_scale(b), ln_scale(output));
        return LN_ROW_PRELU_Q8;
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
    *params = (ln_row_params){.alpha = ln_multiplier(sa, 1, sy),
                              .zero_a = ln_zero(a),
                              .zero_b = ln_zero(b),
                              .rounding = ln_rounding_for(output, ln_fused_activation(node))};
    switch (ln_operation_of(node)) {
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

static ln_row_op arithmetic_kernel(const ln_node *node, ln_row_params *params) {
    const ln_tensor *a = node->in[0], *b = node->in[node->in_count - 1], *output = node->out[0];
    if (node->in_count == 2 && is_q8(a) && is_q8(b) && is_q8(output))
        return binary_q8_kernel(node, params);
    return is_q16(a) && is_q16(b) && is_q16(output) ? q16_kernel(node, params) : LN_ROW_OP_COUNT;
}

static void dequantize(ln_formula *f, const ln_tensor *input, float scale) {
    ln_add_call(f, ln_dequantize_op(ln_type_size(input->type)), LN_FIRST_INPUT, LN_NO_TERM);
    ln_last_call(f)->params = (ln_row_params){.alpha = scale, .zero_a = ln_native_zero(input)};
}

/* Between integers, the steps go through floats unscaled. */
static bool quantize(ln_formula *f, const ln_tensor *input, const ln_tensor *output) {
    ln_term floats = LN_FIRST_RESULT;
    float scale = 1;
    if (is_q8_or_q16(input)) {
        dequantize(f, input, 1);
        scale = ln_scale(input);
    } else if (ln_type_in(input->type, LN_NARROW_FLOAT_TYPES)) {
        floats = ln_widen(f, LN_FIRST_INPUT, input, LINNET_FLOAT32);
    } else {
        return false;
    }
    f->main_call = f->call_count;
    ln_add_call(f, ln_quantize_op(ln_type_size(output->type)), floats, LN_NO_TERM);
    ln_last_call(f)->params = (ln_row_params){.alpha = ln_multiplier(scale, 1, ln_scale(output)),
                                              .rounding = ln_native_rounding(output, LN_ACT_NONE)};
    return true;
}

/* Stored values less their zero point, as int32. */
static ln_term widen_steps(ln_formula *f, ln_term stored, const ln_tensor *tensor) {
    ln_term steps = ln_widen(f, stored, tensor, LINNET_INT32);
    ln_last_call(f)->params.zero_a += ln_zero(tensor);
    return steps;
}

static void requantize_to_int32(ln_formula *f, const ln_tensor *input, const ln_tensor *output) {
    ln_add_call(f, LN_ROW_REQUANTIZE_I32, widen_steps(f, LN_FIRST_INPUT, input), LN_NO_TERM);
    f->main_call = f->call_count - 1;
    ln_last_call(f)->params =
        (ln_row_params){.alpha = ln_scale(input), .scale_b = ln_scale(output), .rounding.zero = ln_zero(output)};
}

bool ln_quantized_formula(const ln_node *node, ln_formula *f) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    ln_row_params params = {0};
    ln_row_op op = arithmetic_kernel(node, &params);
    if (op != LN_ROW_OP_COUNT) {
        ln_start_with_call(f, op, &params, node->in_count);
        return true;
    }
    if (ln_is(node, LN_OP_QUANTIZE) && is_q8_or_q16(input) && output->type == LINNET_INT32) {
        requantize_to_int32(f, input, output);
        return true;
    }
    if (ln_is(node, LN_OP_QUANTIZE))
        return is_q8_or_q16(output) && quantize(f, input, output);
    if (!ln_is(node, LN_OP_DEQUANTIZE) || !is_q8_or_q16(input) || ln_zero(input) <= INT16_MIN / 2 ||
        ln_zero(input) >= INT16_MAX / 2)
        return false;
    dequantize(f, input, ln_scale(input));
    return true;
}

ln_term ln_rank(ln_formula *f, ln_term stored, const ln_tensor *tensor, bool exact) {
    ln_term steps = widen_steps(f, stored, tensor);
    ln_term rank = ln_add_call(f, exact ? LN_ROW_RANK : LN_ROW_RANK_IN_256THS, steps, LN_NO_TERM);
    int exponent;
    float mantissa = frexpf(ln_scale(tensor), &exponent);
    ln_last_call(f)->params =
        (ln_row_params){.alpha = exact ? ln_scale(tensor) : 256 * mantissa, .scale_b = ldexpf(1, exponent)};
    return rank;
}
