/* int16 in memory, as int32 in the lanes of a vector. `count` is at most LN_LANES. */
#ifndef LN_BACKENDS_CPU_KERNELS_SHORTWISE_H
#define LN_BACKENDS_CPU_KERNELS_SHORTWISE_H

#include "backends/cpu/simd/simd.h"

LN_INLINE ln_vi ln_load_shorts_as_words(const char *from, size_t count) {
    if (count == LN_LANES)
        return ln_vload_i16(from);
    int16_t few[LN_BYTES / 2];
    ln_vstorei(few, ln_vload_bytes(from, 2 * count));
    return ln_vload_i16(few);
}

/* The values must fit. */
LN_INLINE void ln_store_words_as_shorts(char *to, ln_vi values, size_t count) {
#if defined(LN_SIMD_AVX512)
    _mm256_mask_storeu_epi16(to, (__mmask16)ln_first_bits(count), _mm512_cvtepi32_epi16((__m512i)values));
#elif defined(LN_SIMD_AVX2)
    ln_vi packed = (ln_vi)_mm256_permute4x64_epi64((__m256i)ln_vpack32(values, values), _MM_SHUFFLE(2, 0, 2, 0));
    ln_vstore_quarters(to, packed, 0, 2, 2 * count);
#else
    ln_vstore_quarters(to, ln_vpack32(values, values), 0, 2, 2 * count);
#endif
}

#endif
