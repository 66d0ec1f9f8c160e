/* Normalization and rotary embedding, each in one visit to a row. */
#include "backends/cpu/simd/simd.h"

/* ---- Normalization ---- */

/* A float32 total stops taking in small terms as it grows, so a long row is summed in runs. */
enum { PARTIAL_SUMS = 4, STRIDE = PARTIAL_SUMS * LN_LANES, LONGEST_RUN = 256 * LN_LANES };

LN_INLINE ln_vf add_term(ln_vf sum, ln_vf x, float center, bool squares) {
    const ln_vf distance = ln_vsub(x, ln_vsplat(center));
    return squares ? ln_vfma(sum, distance, distance) : ln_vadd(sum, distance);
}

/* The mean distance of a row's values from `center`, or the mean square of it. */
LN_INLINE float mean_distance(const float *row, size_t count, float center, bool squares) {
    double total = 0;
    for (size_t at = 0; at < count;) {
        const size_t end = ln_min(at + LONGEST_RUN, count);
        ln_vf sums[PARTIAL_SUMS];
        LN_UNROLLED(j, PARTIAL_SUMS)
            sums[j] = ln_vsplat(0);
        for (; at + STRIDE <= end; at += STRIDE)
            LN_UNROLLED(j, PARTIAL_SUMS)
                sums[j] = add_term(sums[j], ln_vload(row + at + (size_t)j * LN_LANES), center, squares);
        for (; at < end; at += LN_LANES)
            sums[0] = add_term(sums[0], ln_vload_filled(row + at, ln_min(LN_LANES, end - at), center), center, squares);
        total += ln_vtotal(ln_vadd(ln_vadd(sums[0], sums[1]), ln_vadd(sums[2], sums[3])));
    }
    return (float)total / (float)count;
}

/* What is done to some values: (x - mean) * factor + shift, and then the gain and the bias of each, if not NULL. */
typedef struct scaling {
    float mean, factor, shift;
    const float *gain, *bias;
} scaling;

LN_INLINE void scale_some(float *out, const float *in, size_t at, size_t count, scaling s) {
    ln_vf y =
        ln_vfma(ln_vsplat(s.shift), ln_vsub(ln_vload_some(in + at, count), ln_vsplat(s.mean)), ln_vsplat(s.factor));
    if (s.gain)
        y = ln_vmul(y, ln_vload_some(s.gain + at, count));
    if (s.bias)
        y = ln_vadd(y, ln_vload_some(s.bias + at, count));
    ln_vstore_some(out + at, y, count);
}

static void scale(float *out, const float *in, size_t count, const scaling *how) {
    const scaling s = *how;
    const size_t tail = count % LN_LANES, whole = count - tail;
    for (size_t at = 0; at < whole; at += LN_LANES)
        scale_some(out, in, at, LN_LANES, s);
    if (tail)
        scale_some(out, in, whole, tail, s);
}

static void normalize(const ln_norm_rows *n) {
    const size_t length = n->attrs->length, piece = n->attrs->weights.piece;
    for (size_t i = 0; i < n->rows; i++) {
        const float *row = (const float *)ln_source_at(n->in, i);
        float *out = (float *)ln_target_from(n->out, i).data;
        const float mean = n->attrs->centers ? mean_distance(row, length, 0, false) : 0;
        const float factor = 1 / sqrtf(mean_distance(row, length, mean, true) + n->attrs->epsilon);
        if (piece <= 1)
            scale(out, row, length, &(scaling){mean, factor, -0.0f, n->gain, n->bias});
        for (size_t at = 0; piece > 1 && at < length; at += piece) {
            const size_t w = ((n->first_row + i) * length + at) / piece % n->attrs->weights.count;
            const scaling s = {mean, n->gain ? factor * n->gain[w] : factor, n->bias ? n->bias[w] : 0, NULL, NULL};
            scale(out + at, row + at, piece, &s);
        }
    }
}

/* ---- Rotary embedding. It rounds each product, as the nodes that it stands for do. ---- */

LN_INLINE void rotate_some(const ln_rotation *r, size_t i, size_t at, size_t count) {
    const float *x = (const float *)ln_source_at(r->in, i) + at;
    const float *cosines = (const float *)ln_source_at(r->cosines, i) + at;
    const float *sines = (const float *)ln_source_at(r->sines, i) + at;
    float *out = (float *)ln_target_from(r->out, i).data + at;
    const ln_vf low = ln_vload_some(x, count), high = ln_vload_some(x + r->half, count);
    const ln_vf new_low =
        ln_vsub(ln_vmul(low, ln_vload_some(cosines, count)), ln_vmul(high, ln_vload_some(sines, count)));
    const ln_vf new_high = ln_vadd(ln_vmul(high, ln_vload_some(cosines + r->high_angles, count)),
                                   ln_vmul(low, ln_vload_some(sines + r->high_angles, count)));
    ln_vstore_some(out, new_low, count);
    ln_vstore_some(out + r->half, new_high, count);
}

static void rotate(const ln_rotation *rotation) {
    const ln_rotation r = *rotation;
    const size_t tail = r.half % LN_LANES, whole = r.half - tail;
    for (size_t i = 0; i < r.rows; i++) {
        for (size_t at = 0; at < whole; at += LN_LANES)
            rotate_some(&r, i, at, LN_LANES);
        if (tail)
            rotate_some(&r, i, whole, tail);
    }
}

LN_INSTALL(transformer_rows) {
    kernels->normalize = normalize;
    kernels->rotate = rotate;
}
