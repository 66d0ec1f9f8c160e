/* What 16-bit layers need beside the matrix kernel. */
#include "backends/cpu/kernels/shortwise.h"

LN_INLINE void convolve_vectors(const ln_depthwise *d, size_t channel, int vectors, size_t count) {
    const size_t block_bytes = d->tap_count * LN_BYTES;
    const char *blocks = (const char *)d->weights + channel / LN_LANES * block_bytes;
    for (size_t pixel = 0; pixel < d->pixels; pixel++) {
        ln_vi sums[4] = {{0}};
        for (size_t t = 0; t < d->tap_count; t++)
            LN_UNROLLED(j, vectors) {
                ln_vi inputs =
                    ln_load_shorts_as_words(d->taps[t] + pixel * d->step + 2 * (channel + (size_t)j * LN_LANES), count);
                sums[j] =
                    ln_vaddi(sums[j], ln_vmuli(inputs, ln_vloadi(blocks + (size_t)j * block_bytes + t * LN_BYTES)));
            }
        LN_UNROLLED(j, vectors)
            ln_vstore_some(ln_target_from(d->out, pixel).data + 4 * (channel + (size_t)j * LN_LANES), (ln_vf)sums[j],
                           count);
    }
}

static void depthwise_i16(const ln_depthwise *row) {
    const ln_depthwise d = *row;
    size_t channel = 0;
    for (; channel + (size_t)4 * LN_LANES <= d.channels; channel += (size_t)4 * LN_LANES)
        convolve_vectors(&d, channel, 4, LN_LANES);
    for (; channel < d.channels; channel += LN_LANES)
        convolve_vectors(&d, channel, 1, ln_min(LN_LANES, d.channels - channel));
}

/* Half of a vector's lanes as 64 bits. Vectors of twice the size would go through memory. */
typedef uint64_t longs __attribute__((vector_size(LN_BYTES)));

LN_INLINE longs load_longs(const void *row, size_t column, bool high) {
    return (longs)ln_vloadi((const char *)row + 8 * column + (high ? LN_BYTES : 0));
}

LN_INLINE longs widen(ln_vi words, bool high) {
#if defined(LN_SIMD_AVX512)
    return (longs)_mm512_cvtepi32_epi64(high ? _mm512_extracti64x4_epi64((__m512i)words, 1)
                                             : _mm512_castsi512_si256((__m512i)words));
#elif defined(LN_SIMD_AVX2)
    return (longs)_mm256_cvtepi32_epi64(high ? _mm256_extracti128_si256((__m256i)words, 1)
                                             : _mm256_castsi256_si128((__m256i)words));
#else
    return (longs)ln_vzip32(words, words >> 31, high);
#endif
}

/* Each signed lane is rounded once. */
LN_INLINE ln_vf to_floats(const longs halves[2]) {
#ifdef LN_SIMD_AVX512
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtepi64_ps((__m512i)halves[0])),
                              _mm512_cvtepi64_ps((__m512i)halves[1]), 1);
#else
    ln_vf floats = {0};
    LN_UNROLLED(lane, LN_LANES)
        floats[lane] = (float)(int64_t)halves[lane / (LN_LANES / 2)][lane % (LN_LANES / 2)];
    return floats;
#endif
}

LN_INLINE void carry_rows(const ln_carry *c, int shift) {
    for (size_t i = 0; i < c->rows; i++) {
        const uint64_t term = c->row_terms ? (uint64_t)c->row_terms[i] : 0;
        const char *earlier = ln_source_at(c->earlier, i);
        char *totals = ln_target_from(c->totals, i).data;
        for (size_t at = 0; at < c->columns; at += LN_LANES) {
            ln_vi sums = (ln_vi)ln_vload_some(ln_source_at(c->sums, i) + 4 * at, ln_min(LN_LANES, c->columns - at));
            LN_UNROLLED(half, 2)
                ln_vstorei(totals + 8 * at + (size_t)half * LN_BYTES,
                           (ln_vi)(load_longs(earlier, at, half) + (widen(sums, half) << shift) + term));
        }
    }
}

static void carry_q16(const ln_carry *carry) {
    const ln_carry c = *carry;
    if (c.are_high_bytes)
        carry_rows(&c, 8);
    else
        carry_rows(&c, 0);
}

LN_INLINE void finish_vector(const ln_finish *f, size_t column, size_t count, bool fits_32_bits) {
    ln_vi bias = {0};
    if (fits_32_bits)
        LN_UNROLLED(lane, LN_LANES)
            bias[lane] = (int32_t)((const int64_t *)f->earlier.data)[column + (size_t)lane];
    const ln_vf scales = ln_vload(f->scales + column);
    for (size_t i = 0; i < f->rows; i++) {
        const ln_vi sums = (ln_vi)ln_vload_some(f->sums.data + i * f->sums.pitch + 4 * column, count);
        longs halves[2];
        LN_UNROLLED(half, fits_32_bits ? 0 : 2)
            halves[half] = load_longs(ln_source_at(f->earlier, i), column, half) + widen(sums, half);
        const ln_vf totals = fits_32_bits ? ln_vfloat(ln_vaddi(sums, bias)) : to_floats(halves);
        ln_vi steps = ln_vround(ln_vclamp(ln_vmul(totals, scales), f->rounding.steps));
        ln_store_words_as_shorts(f->out.data + i * f->out.pitch + 2 * column, steps + f->rounding.zero, count);
    }
}

static void finish_q16(const ln_finish *finish) {
    const ln_finish f = *finish;
    size_t column = 0;
    for (; column + LN_LANES <= f.columns; column += LN_LANES)
        if (f.fits_32_bits)
            finish_vector(&f, column, LN_LANES, true);
        else
            finish_vector(&f, column, LN_LANES, false);
    if (column < f.columns)
        finish_vector(&f, column, f.columns - column, false);
}

LN_INSTALL(shorts) {
    kernels->depthwise_i16 = depthwise_i16;
    kernels->carry_q16 = carry_q16;
    kernels->finish_q16 = finish_q16;
}
