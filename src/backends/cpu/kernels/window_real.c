/* Float kernels that combine neighbouring pixels channel by channel: depthwise convolution and resizing. */
#include "backends/cpu/simd/simd.h"

enum { SIZE = sizeof(ln_real), NARROW = LN_BYTES == 16 };

LN_INLINE void depthwise_pixels(const ln_depthwise *d, size_t first, int pixels, size_t channel, size_t count,
                                const ln_real *weights) {
    ln_vf sums[4];
    size_t at = first * d->step + SIZE * channel;
    LN_UNROLLED(i, pixels)
        sums[i] = ln_vload(weights);
    for (size_t t = d->first_tap; t < d->end_tap; t++) {
        ln_vf w = ln_vload(weights + (t + 1) * LN_LANES);
        LN_UNROLLED(i, pixels)
            sums[i] = ln_vfma(sums[i], ln_vload_some(d->taps[t] + at + (size_t)i * d->step, count), w);
    }
    LN_UNROLLED(i, pixels) {
        ln_vstore_some(d->out.data + (first + (size_t)i) * d->out.pitch + SIZE * channel, ln_vclamp(sums[i], d->range),
                       count);
    }
}

LN_INLINE void depthwise_vector(const ln_depthwise *d, size_t channel, size_t count, const ln_real *weights) {
    size_t pixel = 0;
    for (; pixel + 4 <= d->pixels; pixel += 4)
        depthwise_pixels(d, pixel, 4, channel, count, weights);
    for (; pixel < d->pixels; pixel++)
        depthwise_pixels(d, pixel, 1, channel, count, weights);
}

/* A lone pixel, as at the borders, has only its channels to keep several sums going. */
enum { LONE_VECTORS = 4, LONE_CHANNELS = LONE_VECTORS * LN_LANES };

LN_INLINE void depthwise_lone_pixel(const ln_depthwise *d, size_t channel, const ln_real *weights) {
    const size_t block = (d->tap_count + 1) * LN_LANES;
    ln_vf sums[LONE_VECTORS];
    LN_UNROLLED(j, LONE_VECTORS)
        sums[j] = ln_vload(weights + (size_t)j * block);
    for (size_t t = d->first_tap; t < d->end_tap; t++)
        LN_UNROLLED(j, LONE_VECTORS)
            sums[j] = ln_vfma(sums[j], ln_vload(d->taps[t] + SIZE * channel + (size_t)j * LN_BYTES),
                              ln_vload(weights + (size_t)j * block + (t + 1) * LN_LANES));
    LN_UNROLLED(j, LONE_VECTORS)
        ln_vstore(d->out.data + SIZE * channel + (size_t)j * LN_BYTES, ln_vclamp(sums[j], d->range));
}

static void depthwise(const ln_depthwise *row) {
    const ln_depthwise d = *row;
    const ln_real *weights = d.weights;
    size_t channel = 0;
    for (; d.pixels == 1 && channel + LONE_CHANNELS <= d.channels;
         channel += LONE_CHANNELS, weights += (d.tap_count + 1) * LONE_CHANNELS)
        depthwise_lone_pixel(&d, channel, weights);
    for (; channel + LN_LANES <= d.channels; channel += LN_LANES, weights += (d.tap_count + 1) * LN_LANES)
        depthwise_vector(&d, channel, LN_LANES, weights);
    if (channel < d.channels)
        depthwise_vector(&d, channel, d.channels - channel, weights);
}

/* One vector of channels, moving along a row. `sums` are the windows that are open, the newest first. */
typedef struct slider {
    const char *rows[7];
    ln_vf bias, weights[7][7], sums[7];
    char *out;
    size_t at; /* Where the next column is in each row. It wraps around before the first. */
} slider;

/* Takes `stride` new columns into every window that is open, and closes the oldest. Columns from `end` on, where all
 * those before the first lie too, are padding; with `inside` there are none. */
LN_INLINE void take_turn(slider *v, const ln_sliding *s, size_t count, int size, int stride, bool inside, size_t end,
                         bool closes) {
    const int open = (size + stride - 1) / stride;
    LN_UNROLLED(phase, stride) {
        if (inside || v->at < end)
            LN_UNROLLED(y, size) {
                ln_vf input = ln_vloaded_once(ln_vload_some(v->rows[y] + v->at, count));
                LN_UNROLLED(age, open) {
                    if (age * stride + phase < size)
                        v->sums[age] = ln_vfma(v->sums[age], input, v->weights[y][age * stride + phase]);
                }
            }
        v->at += s->step;
    }
    if (closes) {
        ln_vstore_some(v->out, ln_vclamp(v->sums[open - 1], s->range), count);
        v->out += s->out.pitch;
    }
    LN_UNROLLED(i, open - 1)
        v->sums[open - 1 - i] = v->sums[open - 2 - i];
    v->sums[0] = v->bias;
}

/* Unless `lead` is 0, that many turns open the first windows, and then come `rounds` that meet no padding. A round has
 * a turn for each open window, so that no sum changes its register. */
LN_INLINE void slide_vector(const ln_sliding *s, size_t channel, size_t count, const ln_real *weights, int size,
                            int stride, size_t lead, size_t rounds) {
    const int open = (size + stride - 1) / stride;
    slider v;
    v.bias = ln_vload(weights);
    v.out = s->out.data + SIZE * channel;
    v.at = (size_t)s->first_column * s->step;
    LN_UNROLLED(y, size) {
        v.rows[y] = s->rows[y] + SIZE * channel;
        LN_UNROLLED(x, size)
            v.weights[y][x] = ln_vload(weights + (size_t)(1 + y * size + x) * LN_LANES);
    }
    LN_UNROLLED(age, open)
        v.sums[age] = v.bias;
    const size_t end = s->width * s->step;
    size_t left = s->pixels;
    if (lead) {
        for (size_t turn = 0; turn < lead; turn++)
            take_turn(&v, s, count, size, stride, false, end, false);
        for (size_t round = 0; round < rounds; round++)
            LN_UNROLLED(turn, open)
                take_turn(&v, s, count, size, stride, true, end, true);
        left -= rounds * (size_t)open;
    }
    for (size_t turns = left + (size_t)open - 1 - lead; turns; turns--)
        take_turn(&v, s, count, size, stride, false, end, lead || turns <= left);
}

LN_INLINE void slide(const ln_sliding *row, int size, int stride) {
    const ln_sliding s = *row;
    const int open = (size + stride - 1) / stride;
    /* Wide vectors make the checks cheap, and larger filters do not fit the registers anyway. */
    const size_t lead = NARROW && size * size + open + 4 <= LN_REGISTERS + 2 ? (size_t)open - 1 : 0;
    const size_t first_closing = (size_t)(s.first_column + (ptrdiff_t)lead * stride);
    const size_t inner = first_closing < s.width ? ln_min(s.pixels, (s.width - first_closing) / (size_t)stride) : 0;
    const ln_real *weights = s.weights;
    size_t channel = 0;
    for (; channel + LN_LANES <= s.channels; channel += LN_LANES, weights += (size_t)(1 + size * size) * LN_LANES)
        slide_vector(&s, channel, LN_LANES, weights, size, stride, lead, inner / (size_t)open);
    if (channel < s.channels)
        slide_vector(&s, channel, s.channels - channel, weights, size, stride, 0, 0);
}

static void slide_3_by_1(const ln_sliding *row) { slide(row, 3, 1); }
static void slide_3_by_2(const ln_sliding *row) { slide(row, 3, 2); }
static void slide_5_by_1(const ln_sliding *row) { slide(row, 5, 1); }
static void slide_7_by_1(const ln_sliding *row) { slide(row, 7, 1); }
static void slide_5_by_2(const ln_sliding *row) { slide(row, 5, 2); }

#ifndef LN_SIMD_HALF
LN_INLINE void lerp_vectors(const ln_lerp *l, size_t channel, int vectors, size_t count) {
    const char *in = l->in.data + SIZE * channel;
    float *out = l->out + channel;
    for (const ln_resize_tap *tap = l->taps, *end = tap + l->pixels; tap != end; tap++, out += l->channels) {
        const char *lows = in + (size_t)tap->low * l->in.pitch, *highs = in + (size_t)tap->high * l->in.pitch;
        const ln_vf fraction = ln_vsplat(tap->fraction);
        ln_vf results[4];
        LN_UNROLLED(j, vectors) {
            ln_vf low = ln_vload_some(lows + (size_t)j * LN_BYTES, count);
            results[j] =
                ln_vadd(low, ln_vmul(ln_vsub(ln_vload_some(highs + (size_t)j * LN_BYTES, count), low), fraction));
        }
        LN_UNROLLED(j, vectors)
            ln_vstore_some(out + (size_t)j * LN_LANES, results[j], count);
    }
}

/* The last vector overlaps the one before it, if there is one. */
static void lerp(const ln_lerp *row) {
    const ln_lerp l = *row;
    size_t c = 0;
    if (l.channels < LN_LANES) {
        lerp_vectors(&l, 0, 1, l.channels);
        return;
    }
    for (; c + (size_t)4 * LN_LANES <= l.channels; c += (size_t)4 * LN_LANES)
        lerp_vectors(&l, c, 4, LN_LANES);
    for (; c < l.channels; c += LN_LANES)
        lerp_vectors(&l, ln_min(c, l.channels - LN_LANES), 1, LN_LANES);
}
#endif

LN_INSTALL(window_real) {
    kernels->depthwise_f32 = depthwise;
    kernels->sliding_f32[0][0] = slide_3_by_1;
    kernels->sliding_f32[0][1] = slide_3_by_2;
    kernels->sliding_f32[1][0] = slide_5_by_1;
    kernels->sliding_f32[1][1] = slide_5_by_2;
    kernels->sliding_f32[2][0] = slide_7_by_1;
#ifndef LN_SIMD_HALF
    kernels->lerp = lerp;
#endif
}
