/* The running softmax of attention. See ln_score_block. */
#include "backends/cpu/simd/functions.h"

LN_INLINE ln_vf weight_of(ln_vf score, ln_vf greatest) {
    return ln_vexp2_negative(ln_vmul(ln_vsub(score, greatest), ln_vsplat(1.44269504f)));
}

static void cap_and_mask(const ln_score_block *block, size_t count) {
    const ln_score_block b = *block;
    for (size_t at = 0; at < count; at += LN_LANES) {
        ln_vf score = ln_vload(b.scores + at);
        if (b.cap != 0)
            score = ln_vmul(ln_vtanh(score), ln_vsplat(b.cap));
        if (b.mask) {
            ln_vf mask = ln_vload(b.mask + at);
            score = b.mask_selects ? ln_vselect((ln_vi)mask, ln_vsplat(b.fill), score) : ln_vadd(score, mask);
        }
        ln_vstore(b.scores + at, score);
    }
}

/* `count` vectors of one query's scores. NaN among them spoils the sum, whatever it does to the greatest. */
static void weigh_row(float *scores, size_t count, float *greatest, float *sum, float *totals, size_t depth) {
    ln_vf lanes = ln_vsplat(*greatest), weights = ln_vsplat(0);
    for (size_t at = 0; at < count; at += LN_LANES)
        lanes = ln_vmax(ln_vload(scores + at), lanes);
    const ln_vf now = ln_vsplat(ln_vgreatest(lanes)), shrink = weight_of(ln_vsplat(*greatest), now);
    for (size_t at = 0; at < count; at += LN_LANES) {
        ln_vf weight = weight_of(ln_vload(scores + at), now);
        ln_vstore(scores + at, weight);
        weights = ln_vadd(weights, weight);
    }
    for (size_t at = 0; at < depth; at += LN_LANES)
        ln_vstore(totals + at, ln_vmul(ln_vload(totals + at), shrink));
    *greatest = now[0];
    *sum = *sum * shrink[0] + ln_vtotal(weights);
}

static void weigh_rows(const ln_score_block *b) {
    const size_t pitch = ln_padded_floats(b->keys), depth_pitch = ln_padded_floats(b->depth);
    if (b->cap != 0 || b->mask)
        cap_and_mask(b, b->queries * pitch);
    for (size_t q = 0; q < b->queries; q++) {
        float *scores = b->scores + q * pitch;
        for (size_t key = b->keys; key < pitch; key++)
            scores[key] = -INFINITY;
        weigh_row(scores, pitch, b->greatest + q, b->sums + q, b->totals + q * depth_pitch, b->depth);
    }
}

/* `vectors` of queries from `first` on. Several at once keep the maximum and the sum from waiting for themselves. */
LN_INLINE void weigh_lanes(const ln_score_block *block, size_t first, int vectors) {
    const ln_score_block b = *block;
    float *const scores = b.scores + first, *const end = scores + b.keys * b.queries;
    ln_vf now[2], shrink[2], sums[2];
    LN_UNROLLED(j, vectors)
        now[j] = ln_vload(b.greatest + first + (size_t)j * LN_LANES);
    for (const float *row = scores; row < end; row += b.queries)
        LN_UNROLLED(j, vectors)
            now[j] = ln_vmax(ln_vload(row + (size_t)j * LN_LANES), now[j]);
    LN_UNROLLED(j, vectors) {
        const size_t at = first + (size_t)j * LN_LANES;
        shrink[j] = weight_of(ln_vload(b.greatest + at), now[j]);
        sums[j] = ln_vsplat(0);
        ln_vstore(b.greatest + at, now[j]);
    }
    for (float *row = scores; row < end; row += b.queries)
        LN_UNROLLED(j, vectors) {
            ln_vf weight = weight_of(ln_vload(row + (size_t)j * LN_LANES), now[j]);
            ln_vstore(row + (size_t)j * LN_LANES, weight);
            sums[j] = ln_vadd(sums[j], weight);
        }
    LN_UNROLLED(j, vectors) {
        float *sum = b.sums + first + (size_t)j * LN_LANES;
        ln_vstore(sum, ln_vfma(sums[j], ln_vload(sum), shrink[j]));
    }
    for (size_t d = 0; d < b.depth; d++)
        LN_UNROLLED(j, vectors) {
            float *total = b.totals + d * b.queries + first + (size_t)j * LN_LANES;
            ln_vstore(total, ln_vmul(ln_vload(total), shrink[j]));
        }
}

static void weigh_columns(const ln_score_block *b) {
    if (b->cap != 0 || b->mask)
        cap_and_mask(b, b->keys * b->queries);
    size_t first = 0;
    for (; first + (size_t)2 * LN_LANES <= b->queries; first += (size_t)2 * LN_LANES)
        weigh_lanes(b, first, 2);
    if (first < b->queries)
        weigh_lanes(b, first, 1);
}

LN_INSTALL(attention) { kernels->attention = (ln_attention_kernels){weigh_rows, weigh_columns}; }
