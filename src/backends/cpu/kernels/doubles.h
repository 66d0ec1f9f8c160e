/* The lanes of a vector of floats, in float64. */
#ifndef LN_BACKENDS_CPU_KERNELS_DOUBLES_H
#define LN_BACKENDS_CPU_KERNELS_DOUBLES_H

#include "backends/cpu/simd/simd.h"

typedef double ln_double_half __attribute__((vector_size(LN_BYTES)));

/* One vector of twice the width would be kept in memory. */
typedef struct ln_doubles {
    ln_double_half half[2];
} ln_doubles;

LN_INLINE ln_doubles ln_splat_doubles(double x) {
    return (ln_doubles){{x - (ln_double_half){0}, x - (ln_double_half){0}}};
}

LN_INLINE ln_doubles ln_to_doubles(ln_vf v) {
#if defined(LN_SIMD_AVX512)
    return (ln_doubles){{_mm512_cvtps_pd(_mm512_castps512_ps256(v)), _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1))}};
#elif defined(LN_SIMD_AVX2)
    return (ln_doubles){{_mm256_cvtps_pd(_mm256_castps256_ps128(v)), _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1))}};
#elif defined(__aarch64__)
    return (ln_doubles){{vcvt_f64_f32(vget_low_f32(v)), vcvt_high_f64_f32(v)}};
#else
    return (ln_doubles){{{v[0], v[1]}, {v[2], v[3]}}};
#endif
}

LN_INLINE ln_vf ln_from_doubles(ln_doubles d) {
#if defined(LN_SIMD_AVX512)
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(d.half[0])), _mm512_cvtpd_ps(d.half[1]), 1);
#elif defined(LN_SIMD_AVX2)
    return _mm256_set_m128(_mm256_cvtpd_ps(d.half[1]), _mm256_cvtpd_ps(d.half[0]));
#elif defined(__aarch64__)
    return vcvt_high_f32_f64(vcvt_f32_f64(d.half[0]), d.half[1]);
#else
    return (ln_vf){(float)d.half[0][0], (float)d.half[0][1], (float)d.half[1][0], (float)d.half[1][1]};
#endif
}

LN_INLINE ln_double_half ln_root_of_doubles(ln_double_half x) {
#if defined(LN_SIMD_AVX512)
    return _mm512_sqrt_pd(x);
#elif defined(LN_SIMD_AVX2)
    return _mm256_sqrt_pd(x);
#else
    return (ln_double_half){sqrt(x[0]), sqrt(x[1])};
#endif
}

#endif
