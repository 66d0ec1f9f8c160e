/* For combining the parts of a vector with each other. */
#ifndef LN_BACKENDS_CPU_KERNELS_ACROSS_H
#define LN_BACKENDS_CPU_KERNELS_ACROSS_H

#include "backends/cpu/simd/simd.h"

enum { LN_QUAD_ROUNDS = LN_BYTES / 32 };

/* Combining a vector with this, once for each round, combines all its parts of 128 bits. */
LN_INLINE ln_vi ln_swap_quads(ln_vi v, int round) {
#if defined(LN_SIMD_AVX512)
    return (ln_vi)(round ? _mm512_shuffle_i32x4((__m512i)v, (__m512i)v, _MM_SHUFFLE(2, 3, 0, 1))
                         : _mm512_shuffle_i32x4((__m512i)v, (__m512i)v, _MM_SHUFFLE(1, 0, 3, 2)));
#elif defined(LN_SIMD_AVX2)
    return (void)round, (ln_vi)_mm256_permute2x128_si256((__m256i)v, (__m256i)v, 1);
#else
    return (void)round, v;
#endif
}

#endif
