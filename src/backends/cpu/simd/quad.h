/* Vectors of 128 bits on every instruction set, for kernels whose lookups cannot cross that width anyway. */
#ifndef LN_BACKENDS_CPU_SIMD_QUAD_H
#define LN_BACKENDS_CPU_SIMD_QUAD_H

#include "backends/cpu/simd/simd.h"

typedef uint8_t ln_quad __attribute__((vector_size(16)));

LN_INLINE ln_quad ln_load_quad(const void *from) {
    ln_quad v;
    memcpy(&v, from, sizeof v);
    return v;
}

LN_INLINE void ln_store_quad(void *to, ln_quad v) { memcpy(to, &v, sizeof v); }

/* An index of 128 or more gives 0. */
LN_INLINE ln_quad ln_lookup_quad(ln_quad table, ln_quad indices) {
#if defined(LN_X86)
    return (ln_quad)_mm_shuffle_epi8((__m128i)table, (__m128i)indices);
#elif defined(__aarch64__)
    return (ln_quad)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
#else
    const uint8x8x2_t halves = {{vget_low_u8((uint8x16_t)table), vget_high_u8((uint8x16_t)table)}};
    return (ln_quad)vcombine_u8(vtbl2_u8(halves, vget_low_u8((uint8x16_t)indices)),
                                vtbl2_u8(halves, vget_high_u8((uint8x16_t)indices)));
#endif
}

#endif
