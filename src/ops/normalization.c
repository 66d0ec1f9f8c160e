/* Operators that rescale each row along the last axis: the softmaxes, and L2 and local response normalization. */
#include "ops/normalization.h"

#include "ops/elementary.h"
#include "ops/softmax.h"

#define REAL_TYPES (LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16))

static linnet_status row_check(const ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0], *y = node->out[0];
    if (ln_type_in(x->type, REAL_TYPES))
        return ln_expect_same_type(y, x, "the output", err);
    LN_TRY(ln_expect_type(y, LN_QUANTIZED_TYPES, "the output", err));
    LN_TRY(ln_expect_quantized(x, "the input", err));
    return ln_expect_quantized(y, "the output", err);
}

static linnet_status row_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[0], 1, LINNET_MAX_RANK, "the input", err));
    return ln_infer_same_shape(node, err);
}

static linnet_status softmax_check(const ln_node *node, linnet_error *err) {
    if (!isfinite(ln_softmax_beta(node)) || (ln_softmax_beta(node) < 0 && ln_is_quantized(node->in[0])))
        return ln_fail(err, LINNET_BAD_MODEL, "beta is %g", ln_softmax_beta(node));
    return row_check(node, err);
}

int32_t ln_softmax_weight(const ln_node *node, int32_t distance) {
    return (int32_t)(ln_exp(-((double)ln_softmax_beta(node) * ln_scale(node->in[0])) * distance) * LN_SOFTMAX_ONE +
                     0.5);
}

static void real_softmax_row(const ln_node *node, size_t first, size_t end) {
    const ln_tensor *x = node->in[0];
    double beta = ln_softmax_beta(node), peak = -INFINITY, sum = 0;
    for (size_t i = first; i < end; i++)
        peak = fmax(peak, beta * ln_get_real(x, i));
    for (size_t i = first; i < end; i++)
        sum += ln_exp(beta * ln_get_real(x, i) - peak);
    double log_sum = ln_logarithm(sum);
    for (size_t i = first; i < end; i++) {
        double exponent = beta * ln_get_real(x, i) - peak;
        ln_set_real(node->out[0], i, ln_is(node, LN_OP_SOFTMAX) ? ln_exp(exponent) / sum : exponent - log_sum);
    }
}

static void quantized_softmax_row(const ln_node *node, size_t first, size_t end) {
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    int64_t peak = INT16_MIN;
    uint64_t sum = 0;
    for (size_t i = first; i < end; i++)
        peak = ln_get_int(x, i) > peak ? ln_get_int(x, i) : peak;
    for (size_t i = first; i < end; i++)
        sum += (uint64_t)ln_softmax_weight(node, (int32_t)(peak - ln_get_int(x, i)));
    ln_rounding rounding = ln_rounding_for(y, LN_ACT_NONE);
    float multiplier = ln_softmax_multiplier(ln_scale(y), sum);
    double log_sum = ln_logarithm((double)sum / LN_SOFTMAX_ONE);
    for (size_t i = first; i < end; i++) {
        int32_t distance = (int32_t)(peak - ln_get_int(x, i));
        float steps = ln_is(node, LN_OP_SOFTMAX) ? (float)ln_softmax_weight(node, distance) * multiplier
                                                 : (float)(-(distance * (double)ln_scale(x) + log_sum) / ln_scale(y));
        ln_set_int(y, i, ln_round_even(steps, rounding));
    }
}

static linnet_status softmax_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    size_t length = ln_shape_last(&node->in[0]->shape), count = ln_count(node->in[0]);
    for (size_t first = 0; first < count; first += length)
        (ln_is_quantized(node->in[0]) ? quantized_softmax_row : real_softmax_row)(node, first, first + length);
    return LINNET_OK;
}

static const ln_attr softmax_attrs[] = {LN_ATTR("beta", FLOAT, ln_softmax_attrs, beta, 0), {0}};

const ln_op ln_op_softmax = {
    .code = LN_OP_SOFTMAX,
    LN_ARITY(1, 1, 1),
    .types = REAL_TYPES | LN_QUANTIZED_TYPES,
    LN_ATTRS(LN_SoftmaxOptions, ln_softmax_attrs, softmax_attrs),
    .check = softmax_check,
    .infer = row_infer,
    .reference = softmax_reference,
};

const ln_op ln_op_log_softmax = {
    .code = LN_OP_LOG_SOFTMAX,
    LN_ARITY(1, 1, 1),
    .types = REAL_TYPES | LN_QUANTIZED_TYPES,
    .check = row_check,
    .infer = row_infer,
    .reference = softmax_reference,
};

typedef struct l2_attrs {
    int32_t activation;
} l2_attrs;

static linnet_status l2_check(const ln_node *node, linnet_error *err) {
    if (((const l2_attrs *)node->attrs)->activation != LN_ACT_NONE)
        return ln_fail(err, LINNET_UNSUPPORTED, "it takes no fused activation");
    return row_check(node, err);
}

static double sum_of_squares(const ln_tensor *x, size_t first, size_t end) {
    double zero = ln_is_quantized(x) ? ln_zero(x) : 0, sum = 0;
    for (size_t i = first; i < end; i++)
        sum += (ln_get_real(x, i) - zero) * (ln_get_real(x, i) - zero);
    return sum;
}

static linnet_status l2_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    size_t length = ln_shape_last(&x->shape), count = ln_count(x);
    ln_rounding rounding = ln_is_quantized(x) ? ln_rounding_for(y, LN_ACT_NONE) : (ln_rounding){0};
    for (size_t first = 0; first < count; first += length) {
        double norm = sqrt(sum_of_squares(x, first, first + length));
        norm = norm < LN_LEAST_NORM ? LN_LEAST_NORM : norm;
        for (size_t i = first; i < first + length; i++) {
            if (ln_is_quantized(x)) {
                float steps = (float)(ln_get_int(x, i) - ln_zero(x)) * ln_multiplier(1, 1, norm * ln_scale(y));
                ln_set_int(y, i, ln_round_even(steps, rounding));
            } else {
                ln_set_real(y, i, ln_get_real(x, i) / norm);
            }
        }
    }
    return LINNET_OK;
}

static const ln_attr l2_attr_table[] = {LN_ATTR("fused_activation_function", ENUM, l2_attrs, activation, 0), {0}};

const ln_op ln_op_l2_normalization = {
    .code = LN_OP_L2_NORMALIZATION,
    LN_ARITY(1, 1, 1),
    .types = REAL_TYPES | LN_QUANTIZED_TYPES,
    LN_ATTRS(LN_L2NormOptions, l2_attrs, l2_attr_table),
    .check = l2_check,
    .infer = row_infer,
    .reference = l2_reference,
};

static linnet_status response_check(const ln_node *node, linnet_error *err) {
    const ln_response_attrs *attrs = node->attrs;
    if (attrs->radius < 0)
        return ln_fail(err, LINNET_BAD_MODEL, "the radius is %d", attrs->radius);
    return row_check(node, err);
}

static linnet_status response_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_response_attrs *attrs = node->attrs;
    const ln_tensor *x = node->in[0];
    size_t length = ln_shape_last(&x->shape), count = ln_count(x), radius = (size_t)attrs->radius;
    for (size_t i = 0; i < count; i++) {
        size_t before = ln_min(radius, i % length), after = ln_min(radius, length - 1 - i % length);
        if (!ln_spend(node->watch, before + after))
            return LINNET_OK;
        double energy = attrs->bias + attrs->alpha * sum_of_squares(x, i - before, i + after + 1);
        ln_set_real(node->out[0], i, ln_get_real(x, i) * pow(energy, -attrs->beta));
    }
    return LINNET_OK;
}

static const ln_attr response_attr_table[] = {
    LN_ATTR("radius", INT, ln_response_attrs, radius, 0),
    LN_ATTR("bias", FLOAT, ln_response_attrs, bias, 0),
    LN_ATTR("alpha", FLOAT, ln_response_attrs, alpha, 0),
    LN_ATTR("beta", FLOAT, ln_response_attrs, beta, 0),
    {0},
};

const ln_op ln_op_local_response_normalization = {
    .code = LN_OP_LOCAL_RESPONSE_NORMALIZATION,
    LN_ARITY(1, 1, 1),
    .types = REAL_TYPES,
    LN_ATTRS(LN_LocalResponseNormalizationOptions, ln_response_attrs, response_attr_table),
    .check = response_check,
    .infer = row_infer,
    .reference = response_reference,
};
