/* Plain C on four lanes, which the compiler maps to whatever every CPU of the target has. */
#ifndef LN_BACKENDS_CPU_SIMD_PORTABLE_H
#define LN_BACKENDS_CPU_SIMD_PORTABLE_H

#include "backends/cpu/simd/operators.h"
#include "backends/cpu/simd/partial.h"
#include "base/half.h"

#define LN_HAS_DOT4 0
#define LN_HAS_LOOKUP 0

typedef ln_q8 ln_vq __attribute__((vector_size(LN_BYTES)));

/* Without a vector unit each of these is a long stretch of code, which is better called than repeated. */
#ifdef __SSE2__
#define LN_LANEWISE LN_INLINE
#else
#define LN_LANEWISE static __attribute__((noinline, unused))
#endif

LN_INLINE ln_vi ln_vpick(ln_vi mask, ln_vi yes, ln_vi no) { return (mask & yes) | (~mask & no); }
LN_INLINE ln_vf ln_vfma(ln_vf sum, ln_vf a, ln_vf b) { return sum + a * b; }
LN_LANEWISE ln_vf ln_vmin(ln_vf a, ln_vf b) { return (ln_vf)ln_vpick(a < b, (ln_vi)a, (ln_vi)b); }
LN_LANEWISE ln_vf ln_vmax(ln_vf a, ln_vf b) { return (ln_vf)ln_vpick(a > b, (ln_vi)a, (ln_vi)b); }
LN_LANEWISE ln_vi ln_vmin_q8(ln_vi a, ln_vi b) { return ln_vpick((ln_vi)((ln_vq)a < (ln_vq)b), a, b); }
LN_LANEWISE ln_vi ln_vmax_q8(ln_vi a, ln_vi b) { return ln_vpick((ln_vi)((ln_vq)a > (ln_vq)b), a, b); }
LN_INLINE ln_vf ln_vsqrt(ln_vf a) { return (ln_vf){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])}; }
LN_INLINE float ln_vtotal(ln_vf a) { return (a[0] + a[2]) + (a[1] + a[3]); }
LN_INLINE float ln_vgreatest(ln_vf a) { return fmaxf(fmaxf(a[0], a[2]), fmaxf(a[1], a[3])); }

/* Adding 1.5 * 2^23 leaves the rounded value in the low bits. No caller needs values above 2^22. */
LN_LANEWISE ln_vi ln_vround(ln_vf a) {
    ln_vf shifted = ln_vmax(-0x1p22f - (ln_vf){0}, a) + 0x1.8p23f;
    return (ln_vi)((ln_vu)shifted - ln_float_bits(0x1.8p23f));
}

static __attribute__((noinline, unused)) ln_vf ln_vload_halves(const void *from) {
    const uint16_t *h = from;
    return (ln_vf){ln_from_float16(h[0]), ln_from_float16(h[1]), ln_from_float16(h[2]), ln_from_float16(h[3])};
}

LN_INLINE ln_vi ln_vload_i8(const void *from) {
    int8_t __attribute__((vector_size(LN_BYTES / 2))) bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (ln_vi) __builtin_convertvector(bytes, ln_vh);
}

LN_INLINE ln_vi ln_vload_q8(const void *from) {
    ln_q8 __attribute__((vector_size(LN_BYTES / 2))) bytes;
    memcpy(&bytes, from, sizeof bytes);
    return (ln_vi) __builtin_convertvector(bytes, ln_vh);
}

LN_INLINE ln_vi ln_vload_i16(const void *from) {
    const int16_t *h = from;
    return (ln_vi){h[0], h[1], h[2], h[3]};
}

LN_LANEWISE ln_vi ln_vzip8(ln_vi left, ln_vi right, bool high) {
    ln_vb a = (ln_vb)left, b = (ln_vb)right, zipped = {0};
    LN_UNROLLED(i, 16)
        zipped[i] = i % 2 ? b[8 * high + i / 2] : a[8 * high + i / 2];
    return (ln_vi)zipped;
}

LN_LANEWISE ln_vi ln_vzip16(ln_vi left, ln_vi right, bool high) {
    ln_vh a = (ln_vh)left, b = (ln_vh)right;
    int i = 4 * high;
    return (ln_vi)(ln_vh){a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]};
}

LN_INLINE ln_vi ln_vzip32(ln_vi a, ln_vi b, bool high) {
    return high ? (ln_vi){a[2], b[2], a[3], b[3]} : (ln_vi){a[0], b[0], a[1], b[1]};
}

static __attribute__((noinline, unused)) ln_vi ln_vpack32(ln_vi a, ln_vi b) {
    ln_vh packed = {0};
    LN_UNROLLED(i, 8)
        packed[i] = (int16_t)ln_clamp(i < 4 ? a[i % 4] : b[i % 4], INT16_MIN, INT16_MAX);
    return (ln_vi)packed;
}

static __attribute__((noinline, unused)) ln_vi ln_vpack16(ln_vi a, ln_vi b) {
    ln_vq packed = {0};
    LN_UNROLLED(i, 16)
        packed[i] = (ln_q8)ln_clamp(((ln_vh)(i < 8 ? a : b))[i % 8], LN_Q8_MIN, LN_Q8_MAX);
    return (ln_vi)packed;
}

LN_LANEWISE ln_vi ln_vadd16_saturated(ln_vi left, ln_vi right) {
    typedef uint16_t wrapping __attribute__((vector_size(LN_BYTES)));
    ln_vh a = (ln_vh)left, b = (ln_vh)right, sum = (ln_vh)((wrapping)a + (wrapping)b);
    return ln_vpick((ln_vi)(((a ^ sum) & (b ^ sum)) >> 15), (ln_vi)((a >> 15) ^ INT16_MAX), (ln_vi)sum);
}

LN_INLINE ln_vi ln_vdot2(ln_vi sums, ln_vi a, ln_vi w) {
    ln_vi even = ((ln_vi)((ln_vu)a << 16) >> 16) * ((ln_vi)((ln_vu)w << 16) >> 16), odd = (a >> 16) * (w >> 16);
    return (ln_vi)((ln_vu)sums + (ln_vu)even + (ln_vu)odd);
}

#endif
