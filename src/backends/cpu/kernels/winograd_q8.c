/* Winograd's transforms for 8-bit layers, at the points of winograd_f32.c, and exact.
 *
 * Inputs and weights become int16, scaled so that no fractions remain. Their products and all sums wrap at 32 bits.
 * What comes out is then the true sum times ln_winograd_scale, modulo 2^32. The scale's odd part has an inverse there,
 * and its power of two is shifted out, which is right as long as the sum fits the bits that are left. */
#include "backends/cpu/kernels/winograd.h"

enum { SHORTS = LN_BYTES / 2 };

LN_INLINE void pair(ln_vh *rows, ln_vh even, ln_vh odd) {
    rows[0] = even + odd;
    rows[1] = even - odd;
}

/* A row's factors add up to at most 2, 10 or 50, so even 6 by 6 points of differences up to 255 fit. Of 8 points, the
 * rows of 1/2 and -1/2 are twice the float ones, and the others four times. */
LN_INLINE void to_points(ln_vh *v, const ln_vh *d, int size) {
    if (size == 1) {
        v[0] = d[0];
    } else if (size == 4) {
        v[0] = d[2] - d[0];
        pair(v + 1, d[2], d[1]);
        v[3] = d[3] - d[1];
    } else if (size == 6) {
        ln_vh even = d[4] - d[2], odd = d[3] - d[1];
        v[0] = even + 4 * (d[0] - d[2]);
        pair(v + 1, d[4] - 4 * d[2], d[3] - 4 * d[1]);
        pair(v + 3, even, 2 * odd);
        v[5] = d[5] - d[3] - 4 * odd;
    } else {
        v[0] = 4 * (d[6] - d[0]) + 21 * (d[2] - d[4]);
        pair(v + 1, 4 * (d[6] + d[2]) - 17 * d[4], 4 * (d[5] + d[1]) - 17 * d[3]);
        pair(v + 3, 4 * d[6] - 5 * d[4] + d[2], 2 * (4 * d[5] - 5 * d[3] + d[1]));
        pair(v + 5, 2 * (d[6] - 5 * d[4] + 4 * d[2]), d[5] - 5 * d[3] + 4 * d[1]);
        v[7] = 4 * (d[7] - d[1]) + 21 * (d[3] - d[5]);
    }
}

/* The powers of 1/2 are taken times 2^(outputs - 1). Of 6 points, infinity counts twice, to keep its weights small. */
LN_INLINE void from_points(ln_vu *y, const ln_vu *v, int size, int outputs) {
    LN_UNROLLED(i, outputs) {
        y[i] = i ? (ln_vu){0} : v[0];
        LN_UNROLLED(k, size / 2 - 1) {
            ln_vu both = i % 2 ? v[1 + 2 * k] - v[2 + 2 * k] : v[1 + 2 * k] + v[2 + 2 * k];
            y[i] += both << (k == 0 ? 0 : k == 1 ? i : outputs - 1 - i);
        }
    }
    if (size > 1)
        y[outputs - 1] += v[size - 1] << (size == 6);
}

LN_INLINE void input_tile(const ln_winograd_tile *tile, int height, int width) {
    const ln_winograd_tile t = *tile;
    const ln_vh zero = (ln_vh)ln_vsplat16(t.input_zero);
    for (size_t next = 0; next < t.channels; next += SHORTS) {
        const size_t c = ln_min(next, t.channels - SHORTS); /* The last vector overlaps the one before. */
        ln_vh across[LN_WINOGRAD_SIDE][LN_WINOGRAD_SIDE], line[LN_WINOGRAD_SIDE], points[LN_WINOGRAD_SIDE];
        LN_UNROLLED(y, height) {
            LN_UNROLLED(x, width)
                line[x] = (ln_vh)ln_vload_q8(t.inputs[y * width + x] + c) - zero;
            to_points(across[y], line, width);
        }
        LN_UNROLLED(x, width) {
            LN_UNROLLED(y, height)
                line[y] = across[y][x];
            to_points(points, line, height);
            LN_UNROLLED(y, height)
                ln_vstorei(t.points.data + (size_t)(y * width + x) * t.points.pitch + 2 * c, (ln_vi)points[y]);
        }
    }
}

/* An odd number is its own inverse in the low three bits, and each of Newton's steps doubles them. */
LN_INLINE ln_vi divide_exactly(ln_vu multiple, uint32_t divisor) {
    const int shift = __builtin_ctz(divisor);
    uint32_t odd = divisor >> shift, inverse = odd;
    LN_UNROLLED(step, 4)
        inverse *= 2 - odd * inverse;
    return (ln_vi)(multiple * inverse) >> shift;
}

LN_INLINE void output_tile(const ln_winograd_tile *tile, int height, int width, int out_width) {
    const ln_winograd_tile t = *tile;
    const int out_height = height == 1 ? 1 : out_width, outputs = out_height * out_width;
    const uint32_t scale = ln_winograd_scale((size_t)height) * ln_winograd_scale((size_t)width);
    for (size_t c = 0; c < t.channels; c += LN_LANES) {
        const size_t count = ln_min(LN_LANES, t.channels - c);
        const ln_vi bias = ln_vloadi((const int32_t *)t.bias + c);
        const ln_vf scales = ln_vload(t.scales + c);
        ln_vu across[LN_WINOGRAD_SIDE][LN_WINOGRAD_SIDE], line[LN_WINOGRAD_SIDE], results[LN_WINOGRAD_SIDE];
        ln_vi steps[LN_WINOGRAD_OUTPUTS] = {{0}};
        LN_UNROLLED(y, height) {
            LN_UNROLLED(x, width)
                line[x] = (ln_vu)ln_vloadi(t.points.data + (size_t)(y * width + x) * t.points.pitch + 4 * c);
            from_points(across[y], line, width, out_width);
        }
        LN_UNROLLED(x, out_width) {
            LN_UNROLLED(y, height)
                line[y] = across[y][x];
            from_points(results, line, height, out_height);
            LN_UNROLLED(y, out_height) {
                ln_vf sum = ln_vfloat(ln_vaddi(divide_exactly(results[y], scale), bias));
                steps[y * out_width + x] = ln_vround_even(ln_vmul(sum, scales), t.rounding);
            }
        }
        LN_UNROLLED(four, (outputs + 3) / 4) {
            const ln_vi bytes = ln_vgather_words(ln_vjoin(&steps[(size_t)four * 4], t.rounding));
            LN_UNROLLED(i, 4) {
                if (four * 4 + i < outputs && t.outputs[four * 4 + i])
                    ln_vstore_quarters(t.outputs[four * 4 + i] + c, bytes, (size_t)i, 1, count);
            }
        }
    }
}

static void transform_input(const ln_winograd_tile *t) { ln_winograd_inputs(t, input_tile); }
static void transform_output(const ln_winograd_tile *t) { ln_winograd_outputs(t, output_tile, false); }

static void mix_bytes(int16_t *to, ln_source from, bool is_unsigned, int32_t zero, const float *factors, size_t terms,
                      size_t count) {
    const ln_vi mask = ln_vsplat16(is_unsigned ? 0xff : -1);
    for (size_t at = 0; at < count; at += SHORTS) {
        const size_t lanes = ln_min(SHORTS, count - at);
        ln_vh sum = {0};
        for (size_t t = 0; t < terms; t++) {
            const char *bytes = from.data + t * from.pitch + at;
            ln_vi few = lanes < SHORTS ? ln_vload_bytes(bytes, lanes) : (ln_vi){0};
            ln_vi weights = ln_vload_i8(lanes < SHORTS ? (const char *)&few : bytes) & mask;
            sum += ((ln_vh)weights - (int16_t)zero) * (int16_t)factors[t];
        }
        ln_vstore_bytes(to + at, (ln_vi)sum, 2 * lanes);
    }
}

LN_INSTALL(winograd_q8) {
    kernels->winograd_q8 = (ln_winograd_kernel){transform_input, transform_output, NULL};
    kernels->mix_bytes = mix_bytes;
}
