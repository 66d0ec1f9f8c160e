/* Kernels that rearrange data: for transposes, packing weights, lookups, scatters and resizes. */
#include "backends/cpu/simd/simd.h"

LN_INLINE ln_vi zip(ln_vi a, ln_vi b, bool high, int size) {
    return size == 1 ? ln_vzip8(a, b, high) : size == 2 ? ln_vzip16(a, b, high) : ln_vzip32(a, b, high);
}

/* Each 128 bits of the vectors take a square with sides of 16 bytes. The squares lie below each other in the source, or
 * there is just one. Zipping the first half of a square's rows with the second, once for each bit of a row's number,
 * transposes it. */
LN_INLINE void transpose_strip(ln_target to, ln_source from, int size, bool one_square) {
    const int side = 16 / size, rounds = size == 1 ? 4 : size == 2 ? 3 : 2;
    ln_vi v[16], zipped[16];
    LN_UNROLLED(i, side)
        v[i] = ln_vload_quads(ln_source_at(from, (size_t)i), one_square ? 0 : (size_t)side * from.pitch);
    LN_UNROLLED(round, rounds) {
        LN_UNROLLED(i, side)
            zipped[i] = zip(v[i / 2], v[i / 2 + side / 2], i % 2, size);
        LN_UNROLLED(i, side)
            v[i] = zipped[i];
    }
    LN_UNROLLED(i, side)
        if (one_square)
            ln_vstore_quarters(ln_target_from(to, (size_t)i).data, v[i], 0, 4 * 16 / LN_BYTES, 16);
        else
            ln_vstorei(ln_target_from(to, (size_t)i).data, v[i]);
}

/* The last strip in each direction overlaps the one before it. */
LN_INLINE void transpose_strips(ln_target to, ln_source from, size_t rows, size_t columns, size_t size,
                                bool one_square) {
    enum { BAND = 64 }; /* Columns at a time, so that the lines being written stay in cache. */
    const size_t width = 16 / size, height = one_square ? width : LN_BYTES / size;
    for (size_t band = 0; band < columns; band += BAND)
        for (size_t next_row = 0; next_row < rows; next_row += height)
            for (size_t next_column = band; next_column < ln_min(band + BAND, columns); next_column += width) {
                size_t row = ln_min(next_row, rows - height), column = ln_min(next_column, columns - width);
                transpose_strip((ln_target){to.data + column * to.pitch + size * row, to.pitch},
                                (ln_source){from.data + row * from.pitch + size * column, from.pitch}, (int)size,
                                one_square);
            }
}

/* The same for a square with sides of 8 bytes, whose first round of zips packs two rows into each vector. */
LN_INLINE void transpose_small_square(ln_target to, ln_source from, int size) {
    typedef uint64_t longs __attribute__((vector_size(LN_BYTES)));
    const int side = 8 / size, pairs = side / 2, later_rounds = size == 1 ? 2 : 1;
    ln_vi v[8], zipped[4];
    LN_UNROLLED(i, side) {
        uint64_t row;
        memcpy(&row, ln_source_at(from, (size_t)i), sizeof row);
        v[i] = (ln_vi)(longs){row};
    }
    LN_UNROLLED(i, pairs)
        v[i] = zip(v[i], v[i + pairs], false, size);
    LN_UNROLLED(round, later_rounds) {
        LN_UNROLLED(i, pairs)
            zipped[i] = zip(v[i / 2], v[i / 2 + pairs / 2], i % 2, size);
        LN_UNROLLED(i, pairs)
            v[i] = zipped[i];
    }
    LN_UNROLLED(i, side)
        memcpy(ln_target_from(to, (size_t)i).data, &(uint64_t){((longs)v[i / 2])[i % 2]}, sizeof(uint64_t));
}

LN_INLINE void transpose_small_squares(ln_target to, ln_source from, size_t rows, size_t columns, size_t size) {
    const size_t side = 8 / size;
    for (size_t next_row = 0; next_row < rows; next_row += side)
        for (size_t next_column = 0; next_column < columns; next_column += side) {
            size_t row = ln_min(next_row, rows - side), column = ln_min(next_column, columns - side);
            transpose_small_square((ln_target){to.data + column * to.pitch + size * row, to.pitch},
                                   (ln_source){from.data + row * from.pitch + size * column, from.pitch}, (int)size);
        }
}

LN_INLINE void transpose_any(ln_target to, ln_source from, size_t rows, size_t columns, size_t size) {
    size_t side_bytes = ln_min(rows, columns) * size;
    if (size < 4 && side_bytes >= 8 && side_bytes < 16) {
        transpose_small_squares(to, from, rows, columns, size);
    } else if (side_bytes < 16) {
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < rows; row++)
                memcpy(to.data + column * to.pitch + size * row, from.data + row * from.pitch + size * column, size);
    } else if (LN_BYTES > 16 && rows * size < LN_BYTES) {
        transpose_strips(to, from, rows, columns, size, true);
    } else {
        transpose_strips(to, from, rows, columns, size, false);
    }
}

static void transpose(ln_target to, ln_source from, size_t rows, size_t columns) {
    transpose_any(to, from, rows, columns, 4);
}

static void transpose_shorts(ln_target to, ln_source from, size_t rows, size_t columns) {
    transpose_any(to, from, rows, columns, 2);
}

static void transpose_bytes(ln_target to, ln_source from, size_t rows, size_t columns) {
    transpose_any(to, from, rows, columns, 1);
}

LN_INLINE ln_vf load_real(const char *row, size_t at, size_t count, bool half) {
    return half ? ln_vload_some_halves(row + 2 * at, count) : ln_vload_some(row + 4 * at, count);
}

static void mix(float *to, ln_source from, bool half, const float *factors, size_t terms, size_t count) {
    for (size_t at = 0; at < count; at += LN_LANES) {
        size_t lanes = ln_min(LN_LANES, count - at);
        ln_vf sum = ln_vmul(load_real(from.data, at, lanes, half), ln_vsplat(factors[0]));
        for (size_t t = 1; t < terms; t++)
            sum = ln_vfma(sum, load_real(from.data + t * from.pitch, at, lanes, half), ln_vsplat(factors[t]));
        ln_vstore_some(to + at, sum, lanes);
    }
}

static void add_rows(ln_target to, ln_source from, size_t rows, size_t count) {
    for (size_t row = 0; row < rows; row++) {
        float *sums = (float *)ln_target_from(to, row).data;
        const float *terms = (const float *)ln_source_at(from, row);
        size_t at = 0;
        for (; at + LN_LANES <= count; at += LN_LANES)
            ln_vstore(sums + at, ln_vadd(ln_vload(sums + at), ln_vload(terms + at)));
        /* A partial store would stall the load of the next row, which may lie right behind it. */
        for (; at < count; at++)
            sums[at] += terms[at];
    }
}

static void interpolate(float *to, const float *lows, const float *highs, const float *fractions, size_t count) {
    for (size_t at = 0; at < count; at += LN_LANES) {
        size_t lanes = ln_min(LN_LANES, count - at);
        ln_vf low = ln_vload_some(lows + at, lanes), rise = ln_vsub(ln_vload_some(highs + at, lanes), low);
        ln_vstore_some(to + at, ln_vadd(low, ln_vmul(rise, ln_vload_some(fractions + at, lanes))), lanes);
    }
}

/* `bytes` are half a vector of int8. */
LN_INLINE void dequantize_bytes(float *to, const char *bytes, ln_vf scale, int32_t zero) {
    int16_t shorts[2 * LN_LANES];
    ln_vstorei(shorts, ln_vload_i8(bytes));
    LN_UNROLLED(half, 2) {
        size_t at = (size_t)half * LN_LANES;
        ln_vstore(to + at, ln_vmul(ln_vfloat(ln_vload_i16(shorts + at) - zero), scale));
    }
}

static size_t dequantize_weights(float *to, const char *from, size_t bits, size_t count, float scale, int32_t zero) {
    enum { HALF = LN_BYTES / 2 };
    size_t at = 0;
    for (; bits == 8 && at + HALF <= count; at += HALF)
        dequantize_bytes(to + at, from + at, ln_vsplat(scale), zero);
    for (; bits == 4 && at + LN_BYTES <= count; at += LN_BYTES) {
        /* Each nibble gets a byte, and is raised by 8 so that it needs no sign. */
        ln_vi pairs = ln_vload_i8(from + at / 2);
        char bytes[LN_BYTES];
        ln_vstorei(bytes, ((pairs & 0x000f000f) | (ln_vi)((ln_vu)pairs << 4 & 0x0f000f00)) ^ 0x08080808);
        dequantize_bytes(to + at, bytes, ln_vsplat(scale), zero + 8);
        dequantize_bytes(to + at + HALF, bytes + HALF, ln_vsplat(scale), zero + 8);
    }
    return at;
}

LN_INSTALL(layout) {
    kernels->interpolate = interpolate;
    kernels->add_rows = add_rows;
    kernels->dequantize_weights = dequantize_weights;
    kernels->transpose = transpose;
    kernels->transpose_narrow[0] = transpose_bytes;
    kernels->transpose_narrow[1] = transpose_shorts;
    kernels->mix = mix;
}
