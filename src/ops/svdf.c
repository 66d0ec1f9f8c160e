#include "ops/svdf.h"

static linnet_status svdf_check(const ln_node *node, linnet_error *err) {
    const ln_svdf_attrs *attrs = node->attrs;
    bool real = node->in[LN_SVDF_INPUT]->type == LINNET_FLOAT32;
    uint32_t weights = LN_TYPE(FLOAT32) | LN_HYBRID_WEIGHTS, memories = LN_TYPE(INT8) | LN_TYPE(INT16);
    if (attrs->rank < 1)
        return ln_fail(err, LINNET_BAD_MODEL, "its rank is %d", attrs->rank);
    LN_TRY(ln_expect_activation(attrs->activation, err));
    LN_TRY(ln_expect_same_type(node->out[0], node->in[LN_SVDF_INPUT], "the output", err));
    LN_TRY(
        ln_expect_input(node->in[LN_SVDF_FEATURE_WEIGHTS], real ? weights : LN_TYPE(INT8), "the feature matrix", err));
    LN_TRY(ln_expect_input(node->in[LN_SVDF_TIME_WEIGHTS], real ? weights : memories, "the time matrix", err));
    LN_TRY(ln_expect_state(node->in[LN_SVDF_STATE], real ? LN_TYPE(FLOAT32) : memories, "the state", err));
    if (node->in[LN_SVDF_BIAS])
        LN_TRY(ln_expect_type(node->in[LN_SVDF_BIAS], real ? LN_TYPE(FLOAT32) : LN_TYPE(INT32), "the bias", err));
    if (real)
        return LINNET_OK;
    LN_TRY(ln_expect_quantized(node->in[LN_SVDF_INPUT], "the input", err));
    LN_TRY(ln_expect_quantized(node->in[LN_SVDF_TIME_WEIGHTS], "the time matrix", err));
    return ln_expect_quantized(node->out[0], "the output", err);
}

static linnet_status svdf_infer(ln_node *node, linnet_error *err) {
    const ln_shape *input = &node->in[LN_SVDF_INPUT]->shape, *time = &node->in[LN_SVDF_TIME_WEIGHTS]->shape;
    LN_TRY(ln_expect_rank(node->in[LN_SVDF_INPUT], 2, 2, "the input", err));
    LN_TRY(ln_expect_rank(node->in[LN_SVDF_TIME_WEIGHTS], 2, 2, "the time matrix", err));
    size_t filters = (size_t)time->dims[0], rank = (size_t)((const ln_svdf_attrs *)node->attrs)->rank;
    if (filters % rank || !time->dims[1])
        return ln_fail(err, LINNET_BAD_MODEL, "the time matrix %s does not suit rank %zu", ln_shape_text(time).text,
                       rank);
    LN_TRY(
        ln_expect_matrix(node->in[LN_SVDF_FEATURE_WEIGHTS], filters, ln_shape_last(input), "the feature matrix", err));
    LN_TRY(ln_expect_matrix(node->in[LN_SVDF_TIME_WEIGHTS], filters, ln_shape_last(time), "the time matrix", err));
    LN_TRY(ln_expect_vector(node->in[LN_SVDF_BIAS], filters / rank, "the bias", err));
    LN_TRY(ln_expect_count(node->in[LN_SVDF_STATE], ln_size_mul((size_t)input->dims[0], ln_shape_count(time)),
                           "the state", err));
    node->scratch_bytes = ln_size_mul(ln_shape_last(input), sizeof(int16_t));
    return ln_shape_recurrent_outputs(node, filters / rank, 0, err);
}

/* Drops each filter's oldest feature and appends the new one. */
static void remember(const ln_node *node, size_t batch) {
    const ln_svdf_attrs *attrs = node->attrs;
    const ln_tensor *input = node->in[LN_SVDF_INPUT], *weights = node->in[LN_SVDF_FEATURE_WEIGHTS];
    ln_tensor *state = node->in[LN_SVDF_STATE];
    size_t filters = (size_t)weights->shape.dims[0], memory = ln_shape_last(&node->in[LN_SVDF_TIME_WEIGHTS]->shape);
    size_t size = ln_type_size(state->type);
    bool real = input->type == LINNET_FLOAT32;
    ln_rounding rounding = real ? (ln_rounding){0} : ln_rounding_for(state, LN_ACT_NONE);
    ln_factor x = ln_factor_of(input, batch, ln_shape_last(&input->shape), weights, !attrs->asymmetric_quantize_inputs,
                               node->scratch);
    for (size_t filter = 0; filter < filters; filter++) {
        size_t oldest = (batch * filters + filter) * memory, newest = oldest + memory - 1;
        memmove((char *)state->data + oldest * size, (char *)state->data + (oldest + 1) * size, (memory - 1) * size);
        if (real) {
            ln_set_real(state, newest, ln_row_product(weights, filter, &x));
        } else {
            float multiplier = ln_multiplier(x.scale, ln_channel_scale(weights, filter), ln_scale(state));
            ln_set_int(state, newest, ln_round_even((float)ln_row_steps(weights, filter, &x) * multiplier, rounding));
        }
    }
}

/* In an integer layer this counts steps, and is exact. */
static double weigh_memory(const ln_node *node, size_t batch, size_t filter) {
    const ln_tensor *weights = node->in[LN_SVDF_TIME_WEIGHTS], *state = node->in[LN_SVDF_STATE];
    size_t memory = ln_shape_last(&weights->shape), first = filter * memory, at = batch * ln_count(weights) + first;
    if (weights->type == LINNET_FLOAT32)
        return ln_dot_floats((const float *)weights->data + first, (const float *)state->data + at, memory);
    if (weights->type == LINNET_INT16 && state->type == LINNET_INT16) {
        int64_t steps = 0, zero = ln_zero(state);
        for (size_t i = 0; i < memory; i++)
            steps += ((const int16_t *)weights->data)[first + i] * (((const int16_t *)state->data)[at + i] - zero);
        return (double)steps;
    }
    double sum = 0;
    for (size_t i = 0; i < memory; i++)
        sum += state->type == LINNET_FLOAT32
                   ? ln_recurrent_weight(weights, filter, first + i) * ln_get_real(state, at + i)
                   : ln_get_real(weights, first + i) * (ln_get_real(state, at + i) - ln_zero(state));
    return sum;
}

static linnet_status svdf_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_svdf_attrs *attrs = node->attrs;
    ln_tensor *output = node->out[0];
    size_t units = ln_shape_last(&output->shape), rank = (size_t)attrs->rank;
    bool real = output->type == LINNET_FLOAT32;
    /* Integer files name RELU, but no runtime applies it. */
    ln_rounding rounding = real ? (ln_rounding){0} : ln_rounding_for(output, LN_ACT_NONE);
    float multiplier = ln_multiplier(ln_scale(node->in[LN_SVDF_STATE]), ln_scale(node->in[LN_SVDF_TIME_WEIGHTS]),
                                     real ? 1 : ln_scale(output));
    for (size_t batch = 0; batch < (size_t)output->shape.dims[0]; batch++) {
        if (!ln_spend(node->watch, (uint64_t)ln_count(node->in[1]) + ln_count(node->in[LN_SVDF_TIME_WEIGHTS])))
            return LINNET_OK;
        remember(node, batch);
        for (size_t unit = 0; unit < units; unit++) {
            double sum = node->in[LN_SVDF_BIAS] ? ln_get_real(node->in[LN_SVDF_BIAS], unit) : 0;
            for (size_t filter = unit * rank; filter < (unit + 1) * rank; filter++)
                sum += weigh_memory(node, batch, filter);
            if (real)
                ln_set_real(output, batch * units + unit, ln_activate((float)sum, attrs->activation));
            else /* Modulo 2^32, like every sum of an 8-bit layer. */
                ln_set_int(output, batch * units + unit,
                           ln_round_even((float)(int32_t)(int64_t)sum * multiplier, rounding));
        }
    }
    return LINNET_OK;
}

static const ln_attr attr_table[] = {
    LN_ATTR("rank", INT, ln_svdf_attrs, rank, 0),
    LN_ATTR("fused_activation_function", ENUM, ln_svdf_attrs, activation, 0),
    LN_ATTR("asymmetric_quantize_inputs", BOOL, ln_svdf_attrs, asymmetric_quantize_inputs, 0),
    {0},
};

const ln_op ln_op_svdf = {
    .code = LN_OP_SVDF,
    LN_ARITY(5, 5, 1),
    .optional_inputs = LN_INPUT(LN_SVDF_BIAS),
    .weight_inputs = LN_INPUT(LN_SVDF_FEATURE_WEIGHTS),
    .traits = LN_STATEFUL,
    .types = LN_TYPE(FLOAT32) | LN_TYPE(INT8),
    LN_ATTRS(LN_SVDFOptions, ln_svdf_attrs, attr_table),
    .check = svdf_check,
    .infer = svdf_infer,
    .reference = svdf_reference,
    .multiply_adds = ln_recurrent_multiply_adds,
};
