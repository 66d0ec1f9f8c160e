/* Convolutions, transposed convolutions, fully connected layers and batched products: y = a * b, where `b` is packed.
 *
 * An item keeps ROWS pixels by COLUMNS vectors of LANES channels in registers. Neighbours along x read neighbouring
 * weights, write neighbouring outputs and share their inputs; neighbours along y share their weights. That sharing is
 * left to the caches: Mali has no local memory of its own, and staging through it costs more there than it saves.
 *
 * MODE is 1 if there is a window to slide, and 0 for a plain matrix, which needs fewer registers. */

#if SPLIT
#define PARTS GROUP_Y
#define PART ((int)get_local_id(1))
#define TILE_ROW get_group_id(1)
#else
#define PARTS 1
#define PART 0
#define TILE_ROW get_global_id(1)
#endif

INLINE number4 load_four(source from, int at, ln_cl_steps steps) {
#if QUANTIZED
    return (convert_int4(vload4(0, from + at)) ^ steps.flip) - steps.zero;
#elif A == LN_CL_F16
    return vload_half4(0, (global const half *)from + at);
#else
    return vload4(0, (global const float *)from + at);
#endif
}

/* What an item has for each of its vectors. */
typedef struct column {
    source weights;
    numbers zeros;
} column;

INLINE void add_term(numbers *row_sums, number x, const numbers *w) {
    UNROLLED(c, COLUMNS) row_sums[c] = multiply_add((numbers)x, w[c], row_sums[c]);
}

INLINE void load_term(numbers *w, const column *columns, int at) {
    UNROLLED(c, COLUMNS) w[c] = load_weights(columns[c].weights, at, columns[c].zeros);
}

/* Adds one tap, whose weights start at `tap`: all channels of one input pixel for each row. */
INLINE void add_tap(numbers *sums, const source *pixels, const column *columns, int tap, const ln_cl_product *p) {
    int whole = 0;
#if DEPTH == 4
    whole = p->depth & ~3;
    for (int k = PART * 4; k < whole; k += PARTS * 4) {
        numbers w[4][COLUMNS];
        UNROLLED(i, 4) load_term(w[i], columns, tap + (k + i) * LN_CL_PANEL);
        UNROLLED(r, ROWS) {
            number4 x = load_four(pixels[r], k, p->x);
            add_term(sums + r * COLUMNS, x.s0, w[0]);
            add_term(sums + r * COLUMNS, x.s1, w[1]);
            add_term(sums + r * COLUMNS, x.s2, w[2]);
            add_term(sums + r * COLUMNS, x.s3, w[3]);
        }
    }
#endif
    for (int k = whole + PART; k < p->depth; k += PARTS) {
        numbers w[COLUMNS];
        load_term(w, columns, tap + k * LN_CL_PANEL);
        UNROLLED(r, ROWS) add_term(sums + r * COLUMNS, load_number(pixels[r], k, p->x), w);
    }
}

/* A pixel is (column, row, image). */
INLINE int3 pixel_at(int index, const ln_cl_slice *s) {
#if MODE
    int row = (uint)index / (uint)s->horizontal.out, image = (uint)row / (uint)s->vertical.out;
    return (int3)(index - row * s->horizontal.out, row - image * s->vertical.out, image);
#else
    return (int3)(index, 0, 0);
#endif
}

INLINE int3 next_pixel(int3 pixel, const ln_cl_slice *s) {
    pixel.x++;
#if MODE
    if (pixel.x == s->horizontal.out)
        pixel = pixel.y + 1 == s->vertical.out ? (int3)(0, 0, pixel.z + 1) : (int3)(0, pixel.y + 1, pixel.z);
#endif
    return pixel;
}

INLINE void add_window(numbers *sums, int3 pixel, int rows, source x, source tables, const column *columns,
                       const ln_cl_slice *s, const ln_cl_product *p) {
    source pixels[ROWS];
    int3 corners[ROWS];
    UNROLLED(r, ROWS) { /* Spare rows repeat the last one. */
        corners[r] = (int3)(pixel.x * s->horizontal.stride - s->horizontal.pad,
                            pixel.y * s->vertical.stride - s->vertical.pad, pixel.z * s->vertical.in);
        if (r + 1 < rows)
            pixel = next_pixel(pixel, s);
    }
#if MODE
    for (int ty = 0; ty < s->vertical.taps; ty++)
        for (int tx = 0; tx < s->horizontal.taps; tx++) {
            /* A tap outside the input reads a pixel of zeros, so the inner loop tests nothing. */
            UNROLLED(r, ROWS) {
                uint down = corners[r].y + ty * s->vertical.dilation;
                uint across = corners[r].x + tx * s->horizontal.dilation;
                uint at = ((corners[r].z + down) * s->horizontal.in + across) * p->x_pitch;
                bool inside = down < s->vertical.in && across < s->horizontal.in;
                pixels[r] = inside ? x + at * SIZE_OF(A) : tables + p->padding;
            }
            add_tap(sums, pixels, columns, ty * p->tap_row + tx * p->tap_column, p);
        }
#else
    UNROLLED(r, ROWS) pixels[r] = x + corners[r].x * p->x_pitch * SIZE_OF(A);
    add_tap(sums, pixels, columns, 0, p);
#endif
}

KERNEL(ln_cl_product) {
    ln_cl_slice s = {0};
    if (count)
        s = ((global const ln_cl_slice *)tables)[get_global_id(2)];
    int n = get_global_id(0) * COLUMNS * LANES, m = TILE_ROW * ROWS;
    int rows = min(p.batches * s.vertical.out * s.horizontal.out - m, ROWS);
    bool works = n < p.channels && rows > 0;
    numbers sums[SUMS];
    int3 pixel = 0;
    if (works) {
        column columns[COLUMNS];
        UNROLLED(i, COLUMNS) { /* Spare vectors repeat the first one. */
            int own = n + i * LANES < p.channels ? n + i * LANES : n, channel = s.channel + own;
            columns[i].weights = b + (s.weights + own / LN_CL_PANEL * p.panel + own % LN_CL_PANEL) * SIZE_OF(B);
            columns[i].zeros = weight_zeros(&p.epilogue, tables, channel);
            bool biased = p.epilogue.has_bias && PART == 0;
            numbers bias = biased ? load_bias(c, channel, min(p.channels - own, LANES)) : (numbers)0;
            UNROLLED(r, ROWS) sums[r * COLUMNS + i] = bias;
        }
        pixel = pixel_at(m, &s);
        add_window(sums, pixel, rows, a + s.x * SIZE_OF(A), tables, columns, &s, &p);
    }
#if SPLIT
    local numbers shares[SUMS][PARTS][GROUP_X];
    if (works)
        UNROLLED(i, SUMS) shares[i][PART][get_local_id(0)] = sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    works = works && PART == 0;
    for (int part = 1; works && part < PARTS; part++)
        UNROLLED(i, SUMS) sums[i] += shares[i][part][get_local_id(0)];
#endif
    for (int r = 0; works && r < rows; r++, pixel = next_pixel(pixel, &s)) {
        int at = s.y + pixel.z * p.y_image + pixel.y * p.y_row + pixel.x * p.y_pitch;
        for (int own = n; own < n + COLUMNS * LANES; own += LANES) {
            numbers sum = take_first(sums);
            if (own < p.channels)
                finish(&p.epilogue, sum, y, d, tables, at + own, s.channel + own, min(p.channels - own, LANES));
        }
    }
}
