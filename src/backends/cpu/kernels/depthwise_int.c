/* Integer depthwise convolution by dot products: zips bring the same channel of several taps into one word. */
#include "backends/cpu/simd/simd.h"

enum { FOUR = 4 * LN_BYTES, COMMON_TAPS = 9 };

LN_INLINE ln_vi part_of(const char *four_vectors, int i) { return ln_vloadi(four_vectors + (size_t)i * LN_BYTES); }

LN_INLINE void add_two_taps(ln_vi sums[4], const char *const *taps, size_t at, size_t count, const char *weights) {
    ln_vi a = ln_vload_bytes(taps[0] + at, count), b = ln_vload_bytes(taps[1] + at, count);
    LN_UNROLLED(i, 4)
        sums[i] = ln_vdot2(sums[i], ln_vwiden(ln_vzip8(a, b, i / 2), i % 2), part_of(weights, i));
}

#if LN_HAS_DOT4
LN_INLINE void add_four_taps(ln_vi sums[4], const char *const *taps, size_t at, size_t count, const char *weights) {
    ln_vi v[4];
    LN_UNROLLED(t, 4)
        v[t] = ln_vload_bytes(taps[t] + at, count);
    LN_UNROLLED(i, 4) {
        ln_vi words = ln_vzip16(ln_vzip8(v[0], v[1], i / 2), ln_vzip8(v[2], v[3], i / 2), i % 2);
        sums[i] = ln_vdot4(sums[i], words, part_of(weights, i));
    }
}

/* 3x3 and 5x5 both leave one tap over. It takes one shuffle instead of eight, if vector i of its weights has them in
 * byte i of each word. */
LN_INLINE void add_last_tap(ln_vi sums[4], const char *tap, size_t count, const char *weights) {
    static const uint8_t crosswise[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    ln_vi words = ln_vlookup16(ln_vload_bytes(tap, count), ln_vload_quads((const char *)crosswise, 0));
    LN_UNROLLED(i, 4)
        sums[i] = ln_vdot4(sums[i], words, part_of(weights, i));
}
#endif

LN_INLINE void add_taps(ln_vi sums[4], const char *const *taps, size_t tap_count, size_t at, size_t count,
                        const char *weights, size_t group) {
#if LN_HAS_DOT4
    if (group == 4) {
        _Pragma("GCC unroll 2") for (size_t t = 0; t + 1 < tap_count; t += 4, weights += FOUR)
            add_four_taps(sums, taps + t, at, count, weights);
        if (tap_count % 4 == 1)
            add_last_tap(sums, taps[tap_count - 1] + at, count, weights);
        return;
    }
#endif
    for (size_t t = 0; t < tap_count; t += group, weights += FOUR)
        add_two_taps(sums, taps + t, at, count, weights);
}

LN_INLINE void convolve_block(const ln_depthwise *d, const char *const *taps, size_t tap_count, size_t channel,
                              size_t count, const char *restrict block, size_t group) {
    char *restrict out = d->out.data + channel;
    for (size_t pixel = 0, at = channel; pixel < d->pixels; pixel++, at += d->step, out += d->out.pitch) {
        ln_vi sums[4];
        LN_UNROLLED(i, 4)
            sums[i] = part_of(block, i);
        add_taps(sums, taps, tap_count, at, count, block + (size_t)2 * FOUR, group);
        LN_UNROLLED(i, 4)
            sums[i] = ln_vround_even(ln_vmul(ln_vfloat(sums[i]), (ln_vf)part_of(block + FOUR, i)), d->rounding);
        ln_vstore_bytes(out, ln_vjoin(sums, d->rounding), count);
    }
}

LN_INLINE void convolve(const ln_depthwise *row, const char *const *taps, size_t tap_count, size_t group) {
    const ln_depthwise d = *row;
    const size_t block_bytes = (2 + ln_div_up(tap_count, group)) * FOUR;
    const char *block = d.weights;
    size_t channel = 0;
    for (; channel + LN_BYTES <= d.channels; channel += LN_BYTES, block += block_bytes)
        convolve_block(&d, taps, tap_count, channel, LN_BYTES, block, group);
    if (channel < d.channels)
        convolve_block(&d, taps, tap_count, channel, d.channels - channel, block, group);
}

static void depthwise_q8_wide(const ln_depthwise *row) { convolve(row, row->taps, row->tap_count, 2); }

#if LN_HAS_DOT4
static void depthwise_q8(const ln_depthwise *row) {
    if (row->tap_count == COMMON_TAPS) {
        const char *in_registers[COMMON_TAPS];
        LN_UNROLLED(t, COMMON_TAPS)
            in_registers[t] = row->taps[t];
        convolve(row, in_registers, COMMON_TAPS, 4);
    } else {
        convolve(row, row->taps, row->tap_count, 4);
    }
}
#endif

static void depthwise_i16(const ln_depthwise *row) {
    const ln_depthwise d = *row;
    const char *block = d.weights;
    for (size_t channel = 0; channel < d.channels; channel += LN_LANES, block += d.tap_count * LN_BYTES) {
        size_t count = ln_min(LN_LANES, d.channels - channel);
        for (size_t pixel = 0; pixel < d.pixels; pixel++) {
            ln_vi sums = {0};
            for (size_t t = 0; t < d.tap_count; t++) {
                const char *from = d.taps[t] + pixel * d.step + 2 * channel;
                ln_vi inputs;
                if (count == LN_LANES) {
                    inputs = ln_vload_i16(from);
                } else {
                    ln_vi few = ln_vload_bytes(from, 2 * count);
                    int16_t spilled[LN_BYTES / 2];
                    ln_vstorei(spilled, few);
                    inputs = ln_vload_i16(spilled);
                }
                sums = ln_vaddi(sums, ln_vmuli(inputs, ln_vloadi(block + t * LN_BYTES)));
            }
            ln_vstore_some(d.out.data + pixel * d.out.pitch + 4 * channel, (ln_vf)sums, count);
        }
    }
}

LN_INSTALL(depthwise_int) {
#if LN_HAS_DOT4
    kernels->depthwise_q8 = depthwise_q8;
#else
    kernels->depthwise_q8 = NULL;
#endif
    kernels->depthwise_q8_wide = depthwise_q8_wide;
    kernels->depthwise_i16 = depthwise_i16;
}
