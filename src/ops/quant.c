#include "ops/quant.h"

ln_range ln_activation_range(int32_t activation) {
    switch (activation) {
    case LN_ACT_RELU: return (ln_range){0, INFINITY};
    case LN_ACT_RELU_N1_TO_1: return (ln_range){-1, 1};
    case LN_ACT_RELU6: return (ln_range){0, 6};
    default: return (ln_range){-INFINITY, INFINITY};
    }
}

static ln_range type_range(linnet_type type) {
    float values = ldexpf(1, (int)linnet_type_bits(type));
    bool is_unsigned = ln_type_in(type, LN_TYPE(UINT4) | LN_TYPE(UINT8) | LN_TYPE(UINT16) | LN_TYPE(UINT32));
    return is_unsigned ? (ln_range){0, values - 1} : (ln_range){-values / 2, values / 2 - 1};
}

linnet_status ln_expect_quantized(const ln_tensor *tensor, const char *role, linnet_error *err) {
    if (tensor->quant.count != 1)
        return ln_fail(err, LINNET_BAD_MODEL, "%s is %s and needs one scale, but has %zu", role,
                       linnet_type_name(tensor->type), tensor->quant.count);
    if (!(ln_scale(tensor) > 0 && isfinite(ln_scale(tensor))))
        return ln_fail(err, LINNET_BAD_MODEL, "%s has the scale %g", role, ln_scale(tensor));
    ln_range range = type_range(tensor->type);
    if ((float)ln_zero(tensor) < range.low || (float)ln_zero(tensor) > range.high)
        return ln_fail(err, LINNET_BAD_MODEL, "%s has the zero point %d, which is outside %s", role, ln_zero(tensor),
                       linnet_type_name(tensor->type));
    return LINNET_OK;
}

ln_rounding ln_rounding_for(const ln_tensor *output, int32_t activation) {
    ln_range stored = type_range(output->type), real = ln_activation_range(activation);
    float zero = (float)ln_zero(output), scale = ln_scale(output);
    ln_range steps = {fmaxf(stored.low - zero, roundf(real.low / scale)),
                      fminf(stored.high - zero, roundf(real.high / scale))};
    return (ln_rounding){steps, ln_zero(output)};
}

linnet_status ln_expect_clamp(int32_t activation, linnet_error *err) {
    if (activation == LN_ACT_TANH || activation == LN_ACT_SIGN_BIT)
        return ln_fail(err, LINNET_UNSUPPORTED, "it does not take a fused %s",
                       activation == LN_ACT_TANH ? "TANH" : "SIGN_BIT");
    return ln_expect_activation(activation, err);
}

linnet_status ln_expect_activation(int32_t activation, linnet_error *err) {
    if (activation < LN_ACT_NONE || activation > LN_ACT_SIGN_BIT)
        return ln_fail(err, LINNET_BAD_MODEL, "activation %d does not exist", activation);
    return LINNET_OK;
}
