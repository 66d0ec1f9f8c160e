/* Keys that order as their values do, and searches among them. */
#include "backends/cpu/kernels/integers.h"
#include "backends/cpu/kernels/shortwise.h"

/* The bits of a float's magnitude order as it does. Adding 0 makes denormals 0 wherever comparisons take them so. */
LN_INLINE ln_vi key_of_float(ln_vf x) {
    const ln_vi bits = (ln_vi)ln_vadd(x, ln_vsplat(0)), sign = bits >> 31;
    return ((bits & INT32_MAX) ^ sign) - sign;
}

LN_INLINE void make_some_keys(const ln_keys *k, int32_t *keys, const char *values, size_t count, linnet_type type) {
    const ln_vi reverses = ln_vsplati(k->reversed ? -1 : 0);
    if (type == LINNET_UINT8) {
        ln_vi bytes = ln_vload_bytes(values, count), words[4];
        if (k->type == LINNET_BOOL)
            bytes = (ln_vi)((ln_vb)bytes != 0);
        const bool flips = (k->type == LINNET_INT8) != (LN_Q8_MIN < 0);
        ln_vspread(ln_vscatter_words(bytes ^ reverses ^ ln_vsplat8(flips ? 0x80 : 0)), LN_Q8_MIN, words);
        LN_UNROLLED(i, 4)
            ln_vstorei(keys + (size_t)i * LN_LANES, words[i]);
    } else if (type == LINNET_FLOAT32) {
        const ln_vf x = ln_vload_some(values, count);
        ln_vstorei(keys, ln_pick_bits(ln_vless_or_equal(x, x), key_of_float(x) ^ reverses, ln_vsplati(k->nan_key)));
    } else {
        ln_vi x = type == LINNET_INT16 ? ln_load_shorts_as_words(values, count) : (ln_vi)ln_vload_some(values, count);
        ln_vstorei(keys, x ^ reverses);
    }
}

LN_INLINE void make_keys_of(const ln_keys *block, linnet_type type, size_t size) {
    const ln_keys k = *block;
    const size_t step = size == 1 ? LN_BYTES : LN_LANES, whole = k.columns / step * step;
    for (size_t row = 0; row < k.rows; row++) {
        const char *values = ln_source_at(k.values, row);
        int32_t *keys = (int32_t *)ln_target_from(k.keys, row).data;
        for (size_t at = 0; at < whole; at += step)
            make_some_keys(&k, keys + at, values + at * size, step, type);
        if (whole < k.columns)
            make_some_keys(&k, keys + whole, values + whole * size, k.columns - whole, type);
    }
}

static void make_keys(const ln_keys *block) {
    switch (block->type) {
    case LINNET_FLOAT32: make_keys_of(block, LINNET_FLOAT32, 4); break;
    case LINNET_INT32: make_keys_of(block, LINNET_INT32, 4); break;
    case LINNET_INT16: make_keys_of(block, LINNET_INT16, 2); break;
    default: make_keys_of(block, LINNET_UINT8, 1);
    }
}

static void keep_best(const ln_best_keys *search) {
    const ln_best_keys s = *search;
    for (size_t column = 0; column < s.columns; column += LN_LANES) {
        ln_vi best = s.first_row ? ln_vloadi(s.best + column) : ln_vsplati(INT32_MIN);
        ln_vi places = s.first_row ? ln_vloadi(s.places + column) : (ln_vi){0}, place = ln_vsplati(s.first_row);
        for (size_t row = 0; row < s.rows; row++, place += 1) {
            const ln_vi keys = ln_vloadi((const int32_t *)ln_source_at(s.keys, row) + column);
            places = ln_pick_bits(keys > best, place, places);
            best = ln_larger_integers(keys, best, sizeof(int32_t));
        }
        ln_vstorei(s.best + column, best);
        ln_vstorei(s.places + column, places);
    }
}

/* One or more bits for each lane whose key is above the threshold, from the lowest bit up. */
LN_INLINE uint64_t bits_above(const int32_t *keys, int32_t threshold) {
#if defined(LN_SIMD_AVX512)
    return _mm512_cmpgt_epi32_mask((__m512i)ln_vloadi(keys), (__m512i)ln_vsplati(threshold));
#elif defined(LN_SIMD_AVX2)
    return (uint64_t)_mm256_movemask_ps((ln_vf)(ln_vloadi(keys) > threshold));
#elif defined(LN_SIMD_NEON)
    return vget_lane_u64(vreinterpret_u64_s16(vmovn_s32(LN_S32(ln_vloadi(keys) > threshold))), 0);
#else
    uint64_t bits = 0;
    LN_UNROLLED(lane, LN_LANES)
        bits |= (uint64_t)(keys[lane] > threshold) << lane;
    return bits;
#endif
}

#ifdef LN_SIMD_NEON
enum { BITS_PER_LANE = 16 };
#else
enum { BITS_PER_LANE = 1 };
#endif

static size_t first_above(const int32_t *keys, size_t count, int32_t threshold) {
    for (size_t at = 0; at < count; at += LN_LANES) {
        const uint64_t bits = bits_above(keys + at, threshold);
        if (bits)
            return ln_min(at + (size_t)__builtin_ctzll(bits) / BITS_PER_LANE, count);
    }
    return count;
}

static size_t count_above(const int32_t *keys, size_t count, int32_t threshold) {
    const size_t whole = count / LN_LANES * LN_LANES;
    ln_vi counts = -((ln_vloadi(keys + whole) > threshold) & ln_first_bytes((count - whole) * sizeof *keys));
    for (size_t at = 0; at < whole; at += LN_LANES)
        counts -= ln_vloadi(keys + at) > threshold;
    return (size_t)ln_combine_across(counts, sizeof *keys, LN_COMBINE_SUM)[0];
}

LN_INSTALL(keys) {
    kernels->lines.make_keys = make_keys;
    kernels->lines.keep_best = keep_best;
    kernels->lines.first_above = first_above;
    kernels->lines.count_above = count_above;
}
