/* Convolutions, transposed convolutions, fully connected layers and batched products: y = a * b, where `b` is packed.
 *
 * An item keeps ROWS pixels by LANES channels in registers. Neighbours along x read neighbouring weights, write
 * neighbouring outputs and share their inputs; neighbours along y share their weights. That sharing is left to the
 * caches: Mali has no local memory of its own, and staging through it costs more there than it saves.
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

/* Adds one tap: all channels of one input pixel for each row. */
INLINE void add_tap(numbers *sums, const source *pixels, source weights, numbers zeros, const ln_cl_product *p) {
    int whole = 0;
#if DEPTH == 4
    whole = p->depth & ~3;
    for (int k = PART * 4; k < whole; k += PARTS * 4) {
        numbers w[4];
        UNROLLED(i, 4) w[i] = load_weights(weights, (k + i) * LN_CL_PANEL, zeros);
        UNROLLED(r, ROWS) {
            number4 x = load_four(pixels[r], k, p->x);
            sums[r] = multiply_add((numbers)x.s0, w[0], sums[r]);
            sums[r] = multiply_add((numbers)x.s1, w[1], sums[r]);
            sums[r] = multiply_add((numbers)x.s2, w[2], sums[r]);
            sums[r] = multiply_add((numbers)x.s3, w[3], sums[r]);
        }
    }
#endif
    for (int k = whole + PART; k < p->depth; k += PARTS) {
        numbers w = load_weights(weights, k * LN_CL_PANEL, zeros);
        UNROLLED(r, ROWS) sums[r] = multiply_add((numbers)load_number(pixels[r], k, p->x), w, sums[r]);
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

INLINE void add_window(numbers *sums, int3 pixel, int rows, source x, source weights, source tables, numbers zeros,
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
                uint row = corners[r].y + ty * s->vertical.dilation, column = corners[r].x + tx * s->horizontal.dilation;
                uint at = ((corners[r].z + row) * s->horizontal.in + column) * p->x_pitch;
                pixels[r] = row < s->vertical.in && column < s->horizontal.in ? x + at * SIZE_OF(A) : tables + p->padding;
            }
            add_tap(sums, pixels, weights + (ty * p->tap_row + tx * p->tap_column) * SIZE_OF(B), zeros, p);
        }
#else
    UNROLLED(r, ROWS) pixels[r] = x + corners[r].x * p->x_pitch * SIZE_OF(A);
    add_tap(sums, pixels, weights, zeros, p);
#endif
}

KERNEL(ln_cl_product) {
    ln_cl_slice s = {0};
    if (count)
        s = ((global const ln_cl_slice *)tables)[get_global_id(2)];
    int n = get_global_id(0) * LANES, m = TILE_ROW * ROWS, channel = s.channel + n;
    int lanes = min(p.channels - n, LANES), rows = min(p.batches * s.vertical.out * s.horizontal.out - m, ROWS);
    bool works = lanes > 0 && rows > 0;
    numbers sums[ROWS];
    int3 pixel = 0;
    if (works) {
        numbers bias = p.epilogue.has_bias && PART == 0 ? load_bias(c, channel, lanes) : (numbers)0;
        UNROLLED(r, ROWS) sums[r] = bias;
        pixel = pixel_at(m, &s);
        source weights = b + (s.weights + n / LN_CL_PANEL * p.panel + n % LN_CL_PANEL) * SIZE_OF(B);
        add_window(sums, pixel, rows, a + s.x * SIZE_OF(A), weights, tables, weight_zeros(&p.epilogue, tables, channel),
                   &s, &p);
    }
#if SPLIT
    local numbers shares[ROWS][PARTS][GROUP_X];
    if (works)
        UNROLLED(r, ROWS) shares[r][PART][get_local_id(0)] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    works = works && PART == 0;
    for (int part = 1; works && part < PARTS; part++)
        UNROLLED(r, ROWS) sums[r] += shares[r][part][get_local_id(0)];
#endif
    for (int r = 0; works && r < rows; r++, pixel = next_pixel(pixel, &s)) {
        int at = s.y + pixel.z * p.y_image + pixel.y * p.y_row + pixel.x * p.y_pitch + n;
        finish(&p.epilogue, take_first(sums), y, d, tables, at, channel, lanes);
    }
}
