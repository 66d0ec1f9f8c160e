/* AVX2 with FMA and F16C, and the dot products of AVX-VNNI where the build enables them. */
#ifndef LN_BACKENDS_CPU_SIMD_AVX2_H
#define LN_BACKENDS_CPU_SIMD_AVX2_H

#include <immintrin.h>

#include "backends/cpu/simd/operators.h"

#define LN_HAS_LOOKUP 1

LN_INLINE ln_vf ln_vfma(ln_vf sum, ln_vf a, ln_vf b) { return _mm256_fmadd_ps(a, b, sum); }
LN_INLINE ln_vf ln_vmin(ln_vf a, ln_vf b) { return _mm256_min_ps(a, b); }
LN_INLINE ln_vf ln_vmax(ln_vf a, ln_vf b) { return _mm256_max_ps(a, b); }
LN_INLINE ln_vf ln_vfold_quads(ln_vf a) { return a + _mm256_permute2f128_ps(a, a, 1); }
LN_INLINE ln_vf ln_vsqrt(ln_vf a) { return _mm256_sqrt_ps(a); }
LN_INLINE ln_vi ln_vround(ln_vf a) { return (ln_vi)_mm256_cvtps_epi32(a); }

LN_INLINE float ln_vtotal(ln_vf a) {
    __m128 four = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1), two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

LN_INLINE float ln_vgreatest(ln_vf a) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_max_ss(two, _mm_movehdup_ps(two))[0];
}

LN_INLINE ln_vi ln_vload_words(const void *from, size_t count) {
    return (ln_vi)_mm256_maskload_epi32(from, (__m256i)((ln_vi){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}

static __attribute__((noinline, unused)) ln_vi ln_vload_ragged(const void *from, size_t count) {
    const uint8_t *tail = (const uint8_t *)from + count / 4 * 4;
    int32_t last = tail[0] | (count % 4 > 1 ? tail[1] << 8 : 0) | (count % 4 > 2 ? tail[2] << 16 : 0);
    return ln_vload_words(from, count / 4) | (((ln_vi){0, 1, 2, 3, 4, 5, 6, 7} == (int32_t)(count / 4)) & last);
}

LN_INLINE ln_vi ln_vload_bytes(const void *from, size_t count) {
    if (__builtin_expect(count == LN_BYTES, 1))
        return ln_vloadi(from);
    return count % 4 ? ln_vload_ragged(from, count) : ln_vload_words(from, count / 4);
}

LN_INLINE ln_vf ln_vload_some(const void *from, size_t count) {
    return (ln_vf)(__builtin_expect(count == LN_LANES, 1) ? ln_vloadi(from) : ln_vload_words(from, count));
}

/* Fewer than 32 bytes, in pieces: masked stores are microcoded on AMD. */
static __attribute__((noinline, unused)) void ln_vstore_few(char *to, ln_vi v, size_t count) {
    __m128i rest = _mm256_castsi256_si128((__m256i)v);
    if (count & 16) {
        _mm_storeu_si128((void *)to, rest);
        to += 16, rest = _mm256_extracti128_si256((__m256i)v, 1);
    }
    uint64_t word = (uint64_t)_mm_cvtsi128_si64(rest);
    if (count & 8) {
        memcpy(to, &word, 8);
        to += 8, word = (uint64_t)_mm_extract_epi64(rest, 1);
    }
    LN_UNROLLED(bit, 3) {
        size_t piece = 4u >> bit;
        if (count & piece) {
            memcpy(to, &word, piece);
            to += piece, word >>= 8 * piece;
        }
    }
}

LN_INLINE void ln_vstore_quarters(void *to, ln_vi v, size_t first, size_t quarters, size_t count) {
    __m256i front = first >= 2 ? _mm256_castsi128_si256(_mm256_extracti128_si256((__m256i)v, 1)) : (__m256i)v;
    front = first % 2 ? _mm256_unpackhi_epi64(front, front) : front;
    if (__builtin_expect(count != 8 * quarters || quarters == 3, 0))
        ln_vstore_few(to, (ln_vi)front, count);
    else if (quarters == 4)
        ln_vstorei(to, v);
    else if (quarters == 2)
        _mm_storeu_si128(to, _mm256_castsi256_si128(front));
    else
        _mm_storeu_si64(to, _mm256_castsi256_si128(front));
}

LN_INLINE void ln_vstore_bytes(void *to, ln_vi v, size_t count) { ln_vstore_quarters(to, v, 0, 4, count); }
LN_INLINE void ln_vstore_some(void *to, ln_vf v, size_t count) { ln_vstore_bytes(to, (ln_vi)v, 4 * count); }

LN_INLINE ln_vf ln_vload_halves(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
LN_INLINE ln_vi ln_vload_i8(const void *from) { return (ln_vi)_mm256_cvtepi8_epi16(_mm_loadu_si128(from)); }
LN_INLINE ln_vi ln_vload_q8(const void *from) { return (ln_vi)_mm256_cvtepu8_epi16(_mm_loadu_si128(from)); }
LN_INLINE ln_vi ln_vload_i16(const void *from) { return (ln_vi)_mm256_cvtepi16_epi32(_mm_loadu_si128(from)); }

LN_INLINE ln_vi ln_vload_quads(const char *from, size_t pitch) {
    return (ln_vi)_mm256_loadu2_m128i((const void *)(from + pitch), (const void *)from);
}

#define LN_X86(operation, a, b) ((ln_vi)_mm256_##operation((__m256i)(a), (__m256i)(b)))
#include "backends/cpu/simd/x86.h"

LN_INLINE ln_vi ln_vgather_words(ln_vi v) { return LN_X86(permutevar8x32_epi32, v, ((ln_vi){0, 4, 1, 5, 2, 6, 3, 7})); }
LN_INLINE ln_vi ln_vscatter_words(ln_vi v) {
    return LN_X86(permutevar8x32_epi32, v, ((ln_vi){0, 2, 4, 6, 1, 3, 5, 7}));
}

#endif
