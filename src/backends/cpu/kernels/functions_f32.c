/* The element-wise operations that need float32's range or precision. */
#include "backends/cpu/kernels/realwise.h"
#include "backends/cpu/simd/functions.h"

/* (1 + tanh(u)) / 2 is logistic(2u), and here u = sqrt(2 / pi) * (x + 0.044715 x^3). */
LN_INLINE ln_vf approximate_normal(ln_vf x) {
    return ln_vlogistic(ln_vmul(x, ln_vfma(ln_vsplat(1.59576912f), ln_vmul(x, x), ln_vsplat(0.0713548163f))));
}

/* Rotary embedding never comes near the angles for which this needs the C library. */
static __attribute__((noinline)) ln_vf sine(ln_vf x, int32_t quarter_turns) {
    const ln_vf is_far = ln_vselect(ln_vless(ln_vabs(x), ln_vsplat(LN_GREATEST_ANGLE)), ln_vsplat(0), ln_vsplat(1));
    ln_vf y = ln_vsine(ln_vselect(is_far == 0, x, is_far), quarter_turns);
    if (ln_vgreatest(is_far) > 0)
        for (int i = 0; i < LN_LANES; i++)
            y[i] = is_far[i] == 0 ? y[i] : quarter_turns ? cosf(x[i]) : sinf(x[i]);
    return y;
}

#define OPERATIONS(X)                                                                                                  \
    X(DIV, 2, 1, ln_vclamp(a / b, params->range))                                                                      \
    X(SQUARED_DIFFERENCE, 2, LN_BATCH, ln_vmul(ln_vsub(a, b), ln_vsub(a, b)))                                          \
    X(BLEND, 2, LN_BATCH, ln_vadd(a, ln_vmul(ln_vsub(b, a), ln_vsplat(params->alpha))))                                \
    X(GATE_SWISH, 2, PAIR, ln_vmul(ln_vswish(a), b))                                                                   \
    X(GATE_GELU, 2, PAIR, ln_vmul(ln_vmul(a, ln_vnormal(a)), b))                                                       \
    X(GATE_GELU_TANH, 2, PAIR, ln_vmul(ln_vmul(a, approximate_normal(a)), b))                                          \
    X(LOGISTIC, 1, PAIR, ln_vlogistic(a))                                                                              \
    X(SWISH, 1, PAIR, ln_vswish(a))                                                                                    \
    X(TANH, 1, PAIR, ln_vtanh(a))                                                                                      \
    X(GELU, 1, PAIR, ln_vmul(a, ln_vnormal(a)))                                                                        \
    X(GELU_TANH, 1, PAIR, ln_vmul(a, approximate_normal(a)))                                                           \
    X(EXP, 1, PAIR, ln_vexp(a))                                                                                        \
    X(LOG, 1, 1, ln_vlog(a))                                                                                           \
    X(SIN, 1, 1, sine(a, 0))                                                                                           \
    X(COS, 1, 1, sine(a, 1))                                                                                           \
    X(SQRT, 1, 1, ln_vsqrt(a))                                                                                         \
    X(RSQRT, 1, 1, 1.0f / ln_vsqrt(a))                                                                                 \
    X(SQUARE, 1, LN_BATCH, ln_vmul(a, a))                                                                              \
    X(ABS, 1, LN_BATCH, ln_vabs(a))

/* Long formulas have registers for two vectors at most. */
enum { PAIR = LN_BATCH > 1 && LN_REGISTERS == 32 ? 2 : 1 };

OPERATIONS(LN_DEFINE_ROWS)

/* The larger part is taken out of the root, so that no square overflows. */
LN_INLINE ln_vf magnitudes(const char *pairs) {
    ln_vi a = ln_vload_quads(pairs, 32), b = ln_vload_quads(pairs + 16, 32), low = ln_vzip32(a, b, false),
          high = ln_vzip32(a, b, true);
    ln_vf real = ln_vabs((ln_vf)ln_vzip32(low, high, false)), imaginary = ln_vabs((ln_vf)ln_vzip32(low, high, true));
    ln_vf larger = ln_vlarger(real, imaginary), ratio = ln_vsmaller(real, imaginary) / larger;
    ln_vf result = ln_vselect(larger == 0, larger, ln_vmul(larger, ln_vsqrt(ln_vfma(ln_vsplat(1), ratio, ratio))));
    return ln_vselect((real == INFINITY) | (imaginary == INFINITY), ln_vsplat(INFINITY), result);
}

static void rows_magnitude(const ln_rows *block) {
    const ln_rows r = *block;
    const size_t tail = r.columns % LN_LANES, whole = r.columns - tail;
    for (size_t i = 0; i < r.rows; i++) {
        const char *in = ln_source_at(r.a, i);
        float *out = (float *)ln_target_from(r.out, i).data;
        for (size_t at = 0; at < whole; at += LN_LANES)
            ln_vstore(out + at, magnitudes(in + 8 * at));
        char last[2 * LN_BYTES] = {0};
        memcpy(last, in + 8 * whole, 8 * tail);
        ln_vstore_some(out + whole, magnitudes(last), tail);
    }
}

LN_INSTALL(functions_f32) {
    OPERATIONS(LN_ENTER_ROWS)
    kernels->rows[LN_ROW_MAGNITUDE] = rows_magnitude;
}
