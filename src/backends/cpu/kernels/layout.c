/* Kernels that rearrange data, for transposes and for packing weights. */
#include "backends/cpu/simd/simd.h"

/* LN_LANES rows by four columns. */
LN_INLINE void transpose_strip(char *to, size_t to_pitch, const char *from, size_t from_pitch) {
    ln_vi v[4];
    LN_UNROLLED(i, 4)
        v[i] = ln_vload_quads(from + (size_t)i * from_pitch, 4 * from_pitch);
    LN_UNROLLED(i, 4) {
        ln_vstorei(to + (size_t)i * to_pitch,
                   ln_vzip32(ln_vzip32(v[0], v[2], i / 2), ln_vzip32(v[1], v[3], i / 2), i % 2));
    }
}

static void transpose(ln_target to, ln_source from, size_t rows, size_t columns) {
    enum { BAND = 64 }; /* Columns at a time, so that the lines being written stay in cache. */
    if (rows < LN_LANES || columns < 4) {
        for (size_t column = 0; column < columns; column++)
            for (size_t row = 0; row < rows; row++)
                memcpy(to.data + column * to.pitch + 4 * row, from.data + row * from.pitch + 4 * column, 4);
        return;
    }
    /* The last strip in each direction overlaps the one before it. */
    for (size_t band = 0; band < columns; band += BAND)
        for (size_t next_row = 0; next_row < rows; next_row += LN_LANES)
            for (size_t next_column = band; next_column < ln_min(band + BAND, columns); next_column += 4) {
                size_t row = ln_min(next_row, rows - LN_LANES), column = ln_min(next_column, columns - 4);
                transpose_strip(to.data + column * to.pitch + 4 * row, to.pitch,
                                from.data + row * from.pitch + 4 * column, from.pitch);
            }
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

LN_INSTALL(layout) {
    kernels->transpose = transpose;
    kernels->mix = mix;
}
