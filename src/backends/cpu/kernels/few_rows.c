/* Products of so few rows that the matrix is read where it lies, once. See ln_few_rows. */
#include "backends/cpu/simd/simd.h"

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

LN_INSTALL(few_rows) { kernels->multiply_few_rows = multiply_few_rows; }
