/* Float kernels that combine neighbouring pixels channel by channel: depthwise convolution, pools and resizing. */
#include "backends/cpu/simd/simd.h"

LN_INLINE void depthwise_pixels(const ln_depthwise *d, size_t first, int pixels, size_t channel, size_t count,
                                const float *weights) {
    ln_vf sums[4];
    size_t at = first * d->step + 4 * channel;
    LN_UNROLLED(i, pixels)
        sums[i] = ln_vload(weights);
    for (size_t t = 0; t < d->tap_count; t++) {
        ln_vf w = ln_vload(weights + (t + 1) * LN_LANES);
        LN_UNROLLED(i, pixels)
            sums[i] = ln_vfma(sums[i], ln_vload_some(d->taps[t] + at + (size_t)i * d->step, count), w);
    }
    LN_UNROLLED(i, pixels) {
        ln_vstore_some(d->out.data + (first + (size_t)i) * d->out.pitch + 4 * channel, ln_vclamp(sums[i], d->range),
                       count);
    }
}

static void depthwise(const ln_depthwise *row) {
    const ln_depthwise d = *row;
    const float *weights = d.weights;
    for (size_t channel = 0; channel < d.channels; channel += LN_LANES, weights += (d.tap_count + 1) * LN_LANES) {
        size_t count = ln_min(LN_LANES, d.channels - channel), pixel = 0;
        for (; pixel + 4 <= d.pixels; pixel += 4)
            depthwise_pixels(&d, pixel, 4, channel, count, weights);
        for (; pixel < d.pixels; pixel++)
            depthwise_pixels(&d, pixel, 1, channel, count, weights);
    }
}

/* Each turn takes `stride` new columns into every window that is open, and closes the oldest. */
LN_INLINE void slide_vector(const ln_sliding *s, size_t channel, size_t count, const float *restrict weights, int size,
                            int stride) {
    const int open = (size + stride - 1) / stride;
    const ln_vf bias = ln_vload(weights);
    ln_vf w[7][7], sums[7];
    LN_UNROLLED(y, size)
        LN_UNROLLED(x, size)
            w[y][x] = ln_vload(weights + (size_t)(1 + y * size + x) * LN_LANES);
    LN_UNROLLED(age, open)
        sums[age] = bias;
    char *restrict out = s->out.data + 4 * channel;
    ptrdiff_t column = s->first_column;
    for (ptrdiff_t closing = 1 - open; closing < (ptrdiff_t)s->pixels; closing++) {
        LN_UNROLLED(phase, stride) {
            if ((size_t)column < s->width)
                LN_UNROLLED(y, size) {
                    ln_vf input =
                        ln_vloaded_once(ln_vload_some(s->rows[y] + (size_t)column * s->step + 4 * channel, count));
                    LN_UNROLLED(age, open) {
                        if (age * stride + phase < size)
                            sums[age] = ln_vfma(sums[age], input, w[y][age * stride + phase]);
                    }
                }
            column++;
        }
        if (closing >= 0) {
            ln_vstore_some(out, ln_vclamp(sums[open - 1], s->range), count);
            out += s->out.pitch;
        }
        LN_UNROLLED(i, open - 1)
            sums[open - 1 - i] = sums[open - 2 - i];
        sums[0] = bias;
    }
}

LN_INLINE void slide(const ln_sliding *row, int size, int stride) {
    const ln_sliding s = *row;
    const float *weights = s.weights;
    size_t channel = 0;
    for (; channel + LN_LANES <= s.channels; channel += LN_LANES, weights += (size_t)(1 + size * size) * LN_LANES)
        slide_vector(&s, channel, LN_LANES, weights, size, stride);
    if (channel < s.channels)
        slide_vector(&s, channel, s.channels - channel, weights, size, stride);
}

static void slide_3_by_1(const ln_sliding *row) { slide(row, 3, 1); }
static void slide_3_by_2(const ln_sliding *row) { slide(row, 3, 2); }
static void slide_5_by_1(const ln_sliding *row) { slide(row, 5, 1); }
static void slide_7_by_1(const ln_sliding *row) { slide(row, 7, 1); }
static void slide_5_by_2(const ln_sliding *row) { slide(row, 5, 2); }

LN_INLINE void pool_vectors(const ln_pool *p, const char *from, char *to, int vectors, size_t tail, ln_combine how) {
    ln_vf results[4];
    LN_UNROLLED(j, vectors)
        results[j] = ln_vsplat(how == LN_COMBINE_SUM ? 0 : how == LN_COMBINE_MAX ? -INFINITY : INFINITY);
    for (size_t y = 0; y < p->height; y++)
        for (size_t x = 0; x < p->width; x++)
            LN_UNROLLED(j, vectors) {
                const char *at = from + y * p->row_pitch + x * p->column_pitch + (size_t)j * LN_BYTES;
                ln_vf input = j + 1 < vectors ? ln_vload(at) : ln_vload_some(at, tail);
                results[j] = how == LN_COMBINE_SUM   ? ln_vadd(input, results[j])
                             : how == LN_COMBINE_MAX ? ln_vlarger(input, results[j])
                                                     : ln_vsmaller(input, results[j]);
            }
    LN_UNROLLED(j, vectors) {
        ln_vf result = how == LN_COMBINE_SUM ? ln_vmul(results[j], ln_vsplat(p->scale)) : results[j];
        ln_vstore_some(to + (size_t)j * LN_BYTES, ln_vclamp(result, p->range), j + 1 < vectors ? LN_LANES : tail);
    }
}

LN_INLINE void pool(const ln_pool *row, ln_combine how) {
    const ln_pool p = *row;
    for (size_t pixel = 0; pixel < p.pixels; pixel++) {
        const char *from = p.first + pixel * p.step;
        char *to = p.out.data + pixel * p.out.pitch;
        size_t c = 0;
        for (; c + LN_BYTES <= p.channels; c += LN_BYTES)
            pool_vectors(&p, from + 4 * c, to + 4 * c, 4, LN_LANES, how);
        if (c + (size_t)2 * LN_LANES <= p.channels) {
            pool_vectors(&p, from + 4 * c, to + 4 * c, 2, LN_LANES, how);
            c += (size_t)2 * LN_LANES;
        }
        for (; c < p.channels; c += LN_LANES)
            pool_vectors(&p, from + 4 * c, to + 4 * c, 1, ln_min(LN_LANES, p.channels - c), how);
    }
}

static void pool_sum(const ln_pool *row) { pool(row, LN_COMBINE_SUM); }
static void pool_max(const ln_pool *row) { pool(row, LN_COMBINE_MAX); }
static void pool_min(const ln_pool *row) { pool(row, LN_COMBINE_MIN); }

static void lerp(const ln_lerp *row) {
    const ln_lerp l = *row;
    for (size_t c = 0; c < l.channels; c += LN_LANES) {
        size_t count = ln_min(LN_LANES, l.channels - c);
        for (size_t pixel = 0; pixel < l.pixels; pixel++) {
            const ln_resize_tap tap = l.taps[pixel];
            ln_vf low = ln_vload_some(l.in.data + (size_t)tap.low * l.in.pitch + 4 * c, count);
            ln_vf high = ln_vload_some(l.in.data + (size_t)tap.high * l.in.pitch + 4 * c, count);
            ln_vstore_some(l.out + pixel * l.channels + c,
                           ln_vadd(low, ln_vmul(ln_vsub(high, low), ln_vsplat(tap.fraction))), count);
        }
    }
}

LN_INSTALL(window_f32) {
    kernels->depthwise_f32 = depthwise;
    kernels->sliding_f32[0][0] = slide_3_by_1;
    kernels->sliding_f32[0][1] = slide_3_by_2;
    kernels->sliding_f32[1][0] = slide_5_by_1;
    kernels->sliding_f32[1][1] = slide_5_by_2;
    kernels->sliding_f32[2][0] = slide_7_by_1;
    kernels->pool_f32[LN_COMBINE_SUM] = pool_sum;
    kernels->pool_f32[LN_COMBINE_MAX] = pool_max;
    kernels->pool_f32[LN_COMBINE_MIN] = pool_min;
    kernels->lerp = lerp;
}
