/* Integer depthwise convolution by dot products: zips bring the same channel of several taps into one word. */
#include "backends/cpu/simd/simd.h"

enum { COMMON_TAPS = 9 };

LN_INLINE void add_two_taps(ln_vi sums[4], const char *const *taps, size_t at, size_t count, const ln_vi *weights) {
    ln_vi a = ln_vload_bytes(taps[0] + at, count), b = ln_vload_bytes(taps[1] + at, count);
    LN_UNROLLED(i, 4)
        sums[i] = ln_vdot2(sums[i], ln_vwiden(ln_vzip8(a, b, i / 2), i % 2), weights[i]);
}

#if LN_HAS_DOT4
LN_INLINE void add_four_taps(ln_vi sums[4], const char *const *taps, size_t at, size_t count, const ln_vi *weights) {
    ln_vi v[4];
    LN_UNROLLED(t, 4)
        v[t] = ln_vload_bytes(taps[t] + at, count);
    LN_UNROLLED(i, 4) {
        ln_vi words = ln_vzip16(ln_vzip8(v[0], v[1], i / 2), ln_vzip8(v[2], v[3], i / 2), i % 2);
        sums[i] = ln_vdot4(sums[i], words, weights[i]);
    }
}

/* 3x3 and 5x5 both leave one tap over. It takes one shuffle instead of eight, if vector i of its weights has them in
 * byte i of each word. */
LN_INLINE void add_last_tap(ln_vi sums[4], const char *tap, size_t count, const ln_vi *weights) {
    static const uint8_t crosswise[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    ln_vi words = ln_vlookup16(ln_vload_bytes(tap, count), ln_vload_quads((const char *)crosswise, 0));
    LN_UNROLLED(i, 4)
        sums[i] = ln_vdot4(sums[i], words, weights[i]);
}
#endif

LN_INLINE void add_group(ln_vi sums[4], const char *const *taps, size_t left, size_t at, size_t count,
                         const ln_vi *weights, size_t group) {
#if LN_HAS_DOT4
    if (group == 4 && left == 1)
        add_last_tap(sums, taps[0] + at, count, weights);
    else if (group == 4)
        add_four_taps(sums, taps, at, count, weights);
    else
#endif
        add_two_taps(sums, taps, at, count, weights);
    (void)left, (void)group;
}

/* For 3x3, the loop over taps is unrolled, and the pointers and as many weights as fit stay in registers. */
LN_INLINE void convolve_block(const ln_depthwise *d, size_t channel, size_t count, const ln_vi *block, size_t group,
                              bool common) {
    const bool hold = common && LN_REGISTERS == 32;
    const int groups = common ? (int)ln_div_up(COMMON_TAPS, group) : 0, held_count = hold ? 4 * groups : 0;
    const char *taps[COMMON_TAPS + 1];
    ln_vi held[4 * 5];
    if (common)
        LN_UNROLLED(t, COMMON_TAPS + 1)
            taps[t] = d->taps[t % COMMON_TAPS];
    LN_UNROLLED(i, held_count)
        held[i] = block[8 + i];
    const ln_vi *weights = hold ? held : block + 8;
    char *out = d->out.data + channel;
    for (size_t pixel = 0, at = channel; pixel < d->pixels; pixel++, at += d->step, out += d->out.pitch) {
        ln_vi sums[4];
        LN_UNROLLED(i, 4)
            sums[i] = block[i];
        LN_UNROLLED(g, groups)
            add_group(sums, taps + (size_t)g * group, COMMON_TAPS - (size_t)g * group, at, count,
                      weights + (size_t)g * 4, group);
        for (size_t t = 0; !common && t < d->tap_count; t += group)
            add_group(sums, d->taps + t, d->tap_count - t, at, count, weights + t / group * 4, group);
        LN_UNROLLED(i, 4)
            sums[i] = ln_vround_even(ln_vmul(ln_vfloat(sums[i]), (ln_vf)block[4 + i]), d->rounding);
        ln_vstore_bytes(out, ln_vjoin(sums, d->rounding), count);
    }
}

LN_INLINE void convolve(const ln_depthwise *row, size_t group, bool common) {
    const ln_depthwise d = *row;
    const size_t block_vectors = 4 * (2 + ln_div_up(d.tap_count, group));
    const ln_vi *block = d.weights;
    size_t channel = 0;
    for (; channel + LN_BYTES <= d.channels; channel += LN_BYTES, block += block_vectors)
        convolve_block(&d, channel, LN_BYTES, block, group, common);
    if (channel < d.channels)
        convolve_block(&d, channel, d.channels - channel, block, group, common);
}

static void depthwise_q8_wide(const ln_depthwise *row) {
    if (row->tap_count == COMMON_TAPS && LN_HAS_LOOKUP)
        convolve(row, 2, true);
    else
        convolve(row, 2, false);
}

#if LN_HAS_DOT4
static void depthwise_q8(const ln_depthwise *row) {
    if (row->tap_count == COMMON_TAPS)
        convolve(row, 4, true);
    else
        convolve(row, 4, false);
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
