/* The kernels of attention: the running softmax, and products for so few queries that keys and values are read where
 * they lie, once. */
#include "backends/cpu/simd/functions.h"

/* ---- The running softmax ---- */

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

/* ---- Products of a few rows ---- */

/* A register tile has so many rows by WIDTH columns or vectors. The matrix comes from main memory, in pieces that are
 * too short for the core to see a pattern, so its lines are asked for some rows ahead. */
enum { HEIGHT = LN_REGISTERS == 32 ? 4 : 3, WIDTH = 4, ROWS_AHEAD = 32, LINE_FLOATS = 16 };

LN_INLINE ln_vf load_matrix(const char *row, size_t at, size_t count, size_t ahead, bool half) {
    const char *from = row + at * (half ? sizeof(uint16_t) : sizeof(float));
    if (LN_LANES % LINE_FLOATS == 0 || at % LINE_FLOATS == 0)
        ln_prefetch_line(from, ahead);
    return half ? ln_vload_some_halves(from, count) : ln_vload_some(from, count);
}

/* In the first four lanes, the total of each vector. */
LN_INLINE ln_vf four_totals(const ln_vf v[WIDTH]) {
    ln_vi pairs[2];
    LN_UNROLLED(i, 2) {
        const ln_vi a = (ln_vi)v[i], b = (ln_vi)v[i + 2];
        pairs[i] = (ln_vi)ln_vadd((ln_vf)ln_vzip32(a, b, false), (ln_vf)ln_vzip32(a, b, true));
    }
    return ln_vfold_quads(
        ln_vadd((ln_vf)ln_vzip32(pairs[0], pairs[1], false), (ln_vf)ln_vzip32(pairs[0], pairs[1], true)));
}

LN_INLINE void add_dots(ln_vf sums[HEIGHT][WIDTH], const ln_few_rows *p, const char *const columns[WIDTH], size_t at,
                        size_t count, int height, bool half) {
    ln_vf rows[HEIGHT];
    LN_UNROLLED(i, height)
        rows[i] = ln_vload_some((const float *)ln_source_at(p->rows, (size_t)i) + at, count);
    LN_UNROLLED(j, WIDTH) {
        const ln_vf column = ln_vloaded_once(load_matrix(columns[j], at, count, ROWS_AHEAD * p->matrix.pitch, half));
        LN_UNROLLED(i, height)
            sums[i][j] = ln_vfma(sums[i][j], rows[i], column);
    }
}

/* For a matrix whose columns lie together. The last column stands in for those past the end. */
LN_INLINE void dot_tile(const ln_few_rows *p, size_t first, int height, bool half) {
    const char *columns[WIDTH];
    ln_vf sums[HEIGHT][WIDTH];
    LN_UNROLLED(j, WIDTH) {
        columns[j] = ln_source_at(p->matrix, ln_min(first + (size_t)j, p->columns - 1));
        LN_UNROLLED(i, height)
            sums[i][j] = ln_vsplat(0);
    }
    size_t at = 0;
    for (; at + LN_LANES <= p->depth; at += LN_LANES)
        add_dots(sums, p, columns, at, LN_LANES, height, half);
    if (at < p->depth)
        add_dots(sums, p, columns, at, p->depth - at, height, half);
    LN_UNROLLED(i, height) {
        float *out = (float *)ln_target_from(p->out, (size_t)i).data + first;
        ln_vf earlier = ln_vsplat(0);
        memcpy(&earlier, out, WIDTH * sizeof(float));
        const ln_vf total = ln_vadd(earlier, four_totals(sums[i]));
        memcpy(out, &total, WIDTH * sizeof(float));
    }
}

/* For a matrix whose rows lie together: `vectors` of its columns, of which the last has `tail`. */
LN_INLINE void mix_tile(const ln_few_rows *p, size_t first, int vectors, size_t tail, int height, bool half) {
    ln_vf sums[HEIGHT][WIDTH];
    LN_UNROLLED(i, height)
        LN_UNROLLED(j, vectors)
            sums[i][j] = ln_vload((float *)ln_target_from(p->out, (size_t)i).data + first + (size_t)j * LN_LANES);
    const char *row = p->matrix.data + first * (half ? sizeof(uint16_t) : sizeof(float));
    for (size_t k = 0; k < p->depth; k++) {
        ln_vf factors[HEIGHT];
        LN_UNROLLED(i, height)
            factors[i] = ln_vsplat(((const float *)ln_source_at(p->rows, (size_t)i))[k]);
        LN_UNROLLED(j, vectors) {
            const ln_vf terms =
                ln_vloaded_once(load_matrix(row + k * p->matrix.pitch, (size_t)j * LN_LANES,
                                            j + 1 < vectors ? LN_LANES : tail, ROWS_AHEAD * p->matrix.pitch, half));
            LN_UNROLLED(i, height)
                sums[i][j] = ln_vfma(sums[i][j], factors[i], terms);
        }
    }
    LN_UNROLLED(i, height)
        LN_UNROLLED(j, vectors)
            ln_vstore((float *)ln_target_from(p->out, (size_t)i).data + first + (size_t)j * LN_LANES, sums[i][j]);
}

LN_INLINE void multiply_band(const ln_few_rows *band, int height, bool half) {
    const ln_few_rows p = *band;
    size_t first = 0;
    if (p.by_columns) {
        for (; first < p.columns; first += WIDTH)
            dot_tile(&p, first, height, half);
        return;
    }
    for (; first + (size_t)WIDTH * LN_LANES <= p.columns; first += (size_t)WIDTH * LN_LANES)
        mix_tile(&p, first, WIDTH, LN_LANES, height, half);
    for (; first < p.columns; first += LN_LANES)
        mix_tile(&p, first, 1, ln_min(LN_LANES, p.columns - first), height, half);
}

LN_INLINE void multiply_any_band(const ln_few_rows *band, bool half) {
    if (band->row_count == 1)
        multiply_band(band, 1, half);
    else if (band->row_count == 2)
        multiply_band(band, 2, half);
    else if (band->row_count == 3 || HEIGHT == 3)
        multiply_band(band, 3, half);
    else
        multiply_band(band, HEIGHT, half);
}

static void multiply_few_rows(const ln_few_rows *product) {
    const size_t lines = product->by_columns ? product->columns : product->depth;
    const size_t length = product->by_columns ? product->depth : product->columns;
    ln_prefetch_rows(product->matrix, ln_min(lines, ROWS_AHEAD),
                     length * (product->half ? sizeof(uint16_t) : sizeof(float)));
    for (size_t first = 0; first < product->row_count; first += HEIGHT) {
        ln_few_rows band = *product;
        band.rows = ln_source_from(product->rows, first);
        band.out = ln_target_from(product->out, first);
        band.row_count = ln_min(HEIGHT, product->row_count - first);
        if (band.half)
            multiply_any_band(&band, true);
        else
            multiply_any_band(&band, false);
    }
}

LN_INSTALL(attention) { kernels->attention = (ln_attention_kernels){weigh_rows, weigh_columns, multiply_few_rows}; }
