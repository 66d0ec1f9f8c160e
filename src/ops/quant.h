/* The arithmetic of quantized tensors and fused activations that all backends share; docs/numerics.md has the rules. */
#ifndef LN_OPS_QUANT_H
#define LN_OPS_QUANT_H

#include <math.h>

#include "ops/op.h"

/* The schema's ActivationFunctionType. */
enum { LN_ACT_NONE, LN_ACT_RELU, LN_ACT_RELU_N1_TO_1, LN_ACT_RELU6, LN_ACT_TANH, LN_ACT_SIGN_BIT };

typedef struct ln_range {
    float low, high;
} ln_range;

/* The clamp of a fused activation. As in LiteRT, TANH and SIGN_BIT clamp nothing outside recurrent layers. */
ln_range ln_activation_range(int32_t activation);
/* Lets NaN through. */
static inline float ln_clamp_float(float x, ln_range range) {
    return x < range.low ? range.low : x > range.high ? range.high : x;
}

/* Of a tensor that is quantized as a whole; 1 and 0 if it is not quantized. */
static inline float ln_scale(const ln_tensor *t) { return t->quant.count && !t->late_scales ? t->quant.scales[0] : 1; }
static inline int32_t ln_zero(const ln_tensor *t) {
    return t->quant.count && !t->late_scales ? t->quant.zero_points[0] : 0;
}
/* Of weights that have either one scale or one for each channel. */
static inline float ln_channel_scale(const ln_tensor *t, size_t channel) {
    return t->quant.count > 1 ? t->quant.scales[channel] : ln_scale(t);
}
static inline int32_t ln_channel_zero(const ln_tensor *t, size_t channel) {
    return t->quant.count > 1 ? t->quant.zero_points[channel] : ln_zero(t);
}
static inline bool ln_same_quantization(const ln_tensor *a, const ln_tensor *b) {
    return a->type == b->type && ln_scale(a) == ln_scale(b) && ln_zero(a) == ln_zero(b);
}

/* Demands one finite, positive scale and a zero point within the type. */
linnet_status ln_expect_quantized(const ln_tensor *tensor, const char *role, linnet_error *err);

/* How a value, in steps from the zero point, becomes a stored integer. */
typedef struct ln_rounding {
    ln_range steps; /* Whole numbers: the type's range and the activation's, less the zero point. */
    int32_t zero;
} ln_rounding;

/* For an 8-bit, 16-bit or packed output. */
ln_rounding ln_rounding_for(const ln_tensor *output, int32_t activation);

/* NaN becomes the lowest value. */
static inline float ln_clamp_steps(float steps, ln_rounding r) {
    return steps > r.steps.high ? r.steps.high : steps >= r.steps.low ? steps : r.steps.low;
}

/* For sums: products, reductions and interpolation. */
static inline int32_t ln_round_even(float steps, ln_rounding r) {
    return (int32_t)rintf(ln_clamp_steps(steps, r)) + r.zero;
}

/* For element-wise operators, where exact ties are common and LiteRT takes them away from zero. */
static inline int32_t ln_round_away(float steps, ln_rounding r) {
    steps = ln_clamp_steps(steps, r);
    return (int32_t)(steps + copysignf(0.5f, steps)) + r.zero;
}

/* The one float32 factor a * b / c that takes an integer result to output steps. It is finite, so that 0 stays 0. */
static inline float ln_multiplier(double a, double b, double c) {
    double ratio = a * b / c;
    return ratio > 0x1p60 ? 0x1p60f : ratio < -0x1p60 ? -0x1p60f : (float)ratio;
}

/* For `check`: whether it is one of the schema's. */
linnet_status ln_expect_activation(int32_t activation, linnet_error *err);
/* The same, but it refuses TANH and SIGN_BIT. */
linnet_status ln_expect_clamp(int32_t activation, linnet_error *err);

#endif
