/* Transcendental functions on vectors, within a few units in the last place unless said otherwise. */
#ifndef LN_BACKENDS_CPU_SIMD_FUNCTIONS_H
#define LN_BACKENDS_CPU_SIMD_FUNCTIONS_H

#include "backends/cpu/simd/simd.h"

/* Coefficients from the highest power down. */
LN_INLINE ln_vf ln_vpolynomial(ln_vf x, const float *coefficients, int count) {
    ln_vf sum = ln_vsplat(coefficients[0]);
    LN_UNROLLED(i, count - 1)
        sum = ln_vfma(ln_vsplat(coefficients[i + 1]), sum, x);
    return sum;
}

/* In two factors, so that results overflow and fade out where they should. */
LN_INLINE ln_vf ln_vtimes_power_of_two(ln_vf x, ln_vi exponent) {
#ifdef LN_SIMD_AVX512
    return _mm512_scalef_ps(x, ln_vfloat(exponent));
#else
    ln_vu half = (ln_vu)(exponent >> 1), rest = (ln_vu)exponent - half;
    return ln_vmul(ln_vmul(x, (ln_vf)((half + 127) << 23)), (ln_vf)((rest + 127) << 23));
#endif
}

/* e^x = 2^n * e^r with |r| <= ln(2) / 2. The first part of ln(2) is short enough for n times it to be exact. */
LN_INLINE ln_vf ln_vexp(ln_vf x) {
    static const float series[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
    x = ln_vclamp(x, (ln_range){-105, 89});
    ln_vi n = ln_vround(ln_vmul(x, ln_vsplat(1.44269504f)));
    ln_vf r = ln_vfma(ln_vfma(x, ln_vfloat(n), ln_vsplat(-0x1.62e4p-1f)), ln_vfloat(n), ln_vsplat(-0x1.7f7d1cp-20f));
    return ln_vtimes_power_of_two(ln_vpolynomial(r, series, LN_COUNT(series)), n);
}

/* x = 2^n * m with m between sqrt(1/2) and sqrt(2), and ln(m) = 2 atanh((m - 1) / (m + 1)). */
LN_INLINE ln_vf ln_vlog(ln_vf x) {
    static const float series[] = {2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2};
    enum { ROOT_HALF_BITS = 0x3f3504f3 };
    ln_vi denormal = x < 0x1p-126f;
    ln_vu bits = (ln_vu)ln_vselect(denormal, ln_vmul(x, ln_vsplat(0x1p24f)), x) - ROOT_HALF_BITS;
    ln_vf n = ln_vfloat(((ln_vi)bits >> 23) - (denormal & 24)), m = (ln_vf)((bits & 0x7fffff) + ROOT_HALF_BITS);
    ln_vf s = ln_vquotient(ln_vsub(m, ln_vsplat(1)), ln_vadd(m, ln_vsplat(1)));
    ln_vf y = ln_vfma(ln_vmul(n, ln_vsplat(0.693147181f)), s, ln_vpolynomial(ln_vmul(s, s), series, LN_COUNT(series)));
    ln_vf special = ln_vselect(x == 0, ln_vsplat(-INFINITY), ln_vsplat(NAN));
    return ln_vselect(x > 0, ln_vselect(x == INFINITY, x, y), special);
}

LN_INLINE ln_vf ln_vlogistic(ln_vf x) {
    return ln_vquotient(ln_vsplat(1), ln_vadd(ln_vsplat(1), ln_vexp(ln_vnegate(x))));
}

/* x * logistic(x), to within 1e-6 of x. AVX-512 can split off an exponent's fraction and scale by its floor, whatever
 * its size. The polynomial is a minimax fit to 2^f from 0 to 1, good to 1e-7. */
LN_INLINE ln_vf ln_vswish(ln_vf x) {
#ifdef LN_SIMD_AVX512
    static const float fit[] = {0.00186713052f, 0.00901702885f, 0.0557999127f, 0.240164444f, 0.693151295f, 1};
    ln_vf exponent = ln_vmul(x, ln_vsplat(-1.44269504f));
    ln_vf fraction = _mm512_reduce_ps(exponent, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    ln_vf power = _mm512_scalef_ps(ln_vpolynomial(fraction, fit, LN_COUNT(fit)), exponent);
#else
    ln_vf power = ln_vexp(ln_vnegate(x));
#endif
    return ln_vquotient(x, ln_vadd(ln_vsplat(1), power));
}

/* Near zero the quotient would cancel, so a series takes over. */
LN_INLINE ln_vf ln_vtanh(ln_vf x) {
    static const float series[] = {62.0f / 2835, -17.0f / 315, 2.0f / 15, -1.0f / 3, 1};
    ln_vf magnitude = ln_vabs(x), e = ln_vexp(ln_vmul(magnitude, ln_vsplat(-2)));
    ln_vf far = ln_vquotient(ln_vsub(ln_vsplat(1), e), ln_vadd(ln_vsplat(1), e));
    ln_vf near = ln_vmul(magnitude, ln_vpolynomial(ln_vmul(x, x), series, LN_COUNT(series)));
    return ln_vwith_sign(ln_vselect(ln_vless(magnitude, ln_vsplat(0.3f)), near, far), x);
}

/* The sine of x plus so many quarter turns, within 2e-7, for |x| up to LN_GREATEST_ANGLE. x = n pi / 2 + r, with |r| up
 * to pi / 4. The first parts of pi / 2 have 8 bits each, so that n times them is exact. */
enum { LN_GREATEST_ANGLE = 100000 };

LN_INLINE ln_vf ln_vsine(ln_vf x, int32_t quarter_turns) {
    static const float quarter[] = {0x1.92p0f, 0x1.fap-12f, 0x1.54p-20f, 0x1.10b462p-30f};
    static const float sine[] = {1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1};
    static const float cosine[] = {1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1};
    ln_vi n = ln_vround(ln_vmul(x, ln_vsplat(0.636619772f)));
    LN_UNROLLED(i, LN_COUNT(quarter))
        x = ln_vsub(x, ln_vmul(ln_vfloat(n), ln_vsplat(quarter[i])));
    n = ln_vaddi(n, ln_vsplati(quarter_turns));
    ln_vf square = ln_vmul(x, x);
    ln_vf y = ln_vselect((n & 1) == 0, ln_vmul(x, ln_vpolynomial(square, sine, LN_COUNT(sine))),
                         ln_vpolynomial(square, cosine, LN_COUNT(cosine)));
    return (ln_vf)((ln_vu)y ^ (ln_vu)(n & 2) << 30);
}

/* For x up to 0. The polynomial is a minimax fit, good to 1e-7. */
LN_INLINE ln_vf ln_vexp2_negative(ln_vf x) {
    static const float fit[] = {0.00132647461f, 0.0096715204f, 0.0555073377f, 0.24022242f, 0.693146978f, 1};
    x = ln_vmax(ln_vsplat(-152), x);
#ifdef LN_SIMD_AVX512
    ln_vf whole = _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(ln_vpolynomial(ln_vsub(x, whole), fit, LN_COUNT(fit)), whole);
#else
    ln_vi whole = ln_vround(x);
    return ln_vtimes_power_of_two(ln_vpolynomial(ln_vsub(x, ln_vfloat(whole)), fit, LN_COUNT(fit)), whole);
#endif
}

/* The normal distribution function. The polynomial is a minimax fit to the logarithm of the tail, which leaves an
 * error below 1e-6 in x times the result, and keeps falling beyond the range that was fitted. */
LN_INLINE ln_vf ln_vnormal(ln_vf x) {
    static const float fit[] = {-0.000500264825f, 0.00728241528f, -0.0523433326f,
                                -0.45941398f,     -1.15105209f,   -1.00000185f};
    ln_vf tail = ln_vexp2_negative(ln_vpolynomial(ln_vabs(x), fit, LN_COUNT(fit)));
    return ln_vselect(ln_vis_negative(x), tail, ln_vsub(ln_vsplat(1), tail));
}

#endif
