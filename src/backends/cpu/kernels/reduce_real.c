/* Pools and reductions of floats. */
#include "backends/cpu/simd/simd.h"

enum { SIZE = sizeof(ln_real), TOGETHER = 4, STRIDE = TOGETHER * LN_LANES };

LN_INLINE float identity(ln_combine how) {
    return how == LN_COMBINE_SUM ? 0 : how == LN_COMBINE_MAX ? -INFINITY : INFINITY;
}

LN_INLINE ln_vf combine(ln_vf input, ln_vf total, ln_combine how) {
    return how == LN_COMBINE_SUM   ? ln_vadd(input, total)
           : how == LN_COMBINE_MAX ? ln_vlarger(input, total)
                                   : ln_vsmaller(input, total);
}

/* ---- Columns ---- */

/* Vectors of `count` lanes, which lie `in.pitch` apart in each tap. */
LN_INLINE void pool_vectors(const ln_pool *p, ln_source in, ln_target out, int vectors, size_t count, ln_combine how) {
    ln_vf results[TOGETHER];
    LN_UNROLLED(j, vectors)
        results[j] = ln_vsplat(identity(how));
    for (size_t y = 0; y < p->height; y++)
        for (size_t x = 0; x < p->width; x++)
            LN_UNROLLED(j, vectors) {
                const char *at = in.data + y * p->row_pitch + x * p->column_pitch + (size_t)j * in.pitch;
                results[j] = combine(ln_vload_some(at, count), results[j], how);
            }
    LN_UNROLLED(j, vectors) {
        ln_vf result = how == LN_COMBINE_SUM ? ln_vmul(results[j], ln_vsplat(p->scale)) : results[j];
        ln_vstore_some(out.data + (size_t)j * out.pitch, ln_vclamp(result, p->range), count);
    }
}

/* Several vectors of one pixel at a time, and for the channels that are left, one vector of several pixels. */
LN_INLINE void pool(const ln_pool *row, ln_combine how) {
    const ln_pool p = *row;
    const size_t wide = p.channels / STRIDE * STRIDE;
    for (size_t pixel = 0; wide && pixel < p.pixels; pixel++)
        for (size_t at = 0; at < SIZE * wide; at += (size_t)SIZE * STRIDE)
            pool_vectors(&p, (ln_source){p.first + pixel * p.step + at, LN_BYTES},
                         (ln_target){p.out.data + pixel * p.out.pitch + at, LN_BYTES}, TOGETHER, LN_LANES, how);
    for (size_t c = wide; c < p.channels; c += LN_LANES) {
        const char *in = p.first + SIZE * c;
        const ln_target out = {p.out.data + SIZE * c, p.out.pitch};
        const size_t count = ln_min(LN_LANES, p.channels - c);
        size_t pixel = 0;
        for (; pixel + TOGETHER <= p.pixels; pixel += TOGETHER)
            pool_vectors(&p, (ln_source){in + pixel * p.step, p.step}, ln_target_from(out, pixel), TOGETHER, count,
                         how);
        for (; pixel < p.pixels; pixel++)
            pool_vectors(&p, (ln_source){in + pixel * p.step, p.step}, ln_target_from(out, pixel), 1, count, how);
    }
}

#ifdef LN_SIMD_HALF
static void real_columns(const ln_pool *row) { pool(row, LN_COMBINE_MAX); }

LN_INSTALL(reduce_real) { kernels->reduce.real_columns = real_columns; }
#else
#include "backends/cpu/kernels/across.h"
#include "backends/cpu/kernels/doubles.h"

/* Products and squares soon leave the range of float32, so they are kept in float64. */
LN_INLINE void pool_in_doubles(const ln_pool *row, ln_combine how) {
    const ln_pool p = *row;
    for (size_t pixel = 0; pixel < p.pixels; pixel++)
        for (size_t c = 0; c < p.channels; c += LN_LANES) {
            const size_t count = ln_min(LN_LANES, p.channels - c);
            const char *from = p.first + pixel * p.step + SIZE * c;
            ln_doubles total = ln_splat_doubles(how == LN_COMBINE_PRODUCT);
            for (size_t y = 0; y < p.height; y++)
                for (size_t x = 0; x < p.width; x++) {
                    ln_doubles input = ln_to_doubles(ln_vload_some(from + y * p.row_pitch + x * p.column_pitch, count));
                    LN_UNROLLED(i, 2) {
                        total.half[i] = how == LN_COMBINE_PRODUCT ? total.half[i] * input.half[i]
                                                                  : total.half[i] + input.half[i] * input.half[i];
                    }
                }
            if (how == LN_COMBINE_ROOT_MEAN_SQUARE)
                LN_UNROLLED(i, 2)
                    total.half[i] = ln_root_of_doubles(total.half[i] * (1 / (double)(p.height * p.width)));
            ln_vstore_some(ln_target_from(p.out, pixel).data + SIZE * c, ln_vclamp(ln_from_doubles(total), p.range),
                           count);
        }
}

/* The first of equal maxima, or the last NaN. As floats, taps are a tenth larger, as MediaPipe has them. */
static void find_taps(const ln_pool *row) {
    const ln_pool p = *row;
    for (size_t pixel = 0; pixel < p.pixels; pixel++)
        for (size_t c = 0; c < p.channels; c += LN_LANES) {
            const size_t count = ln_min(LN_LANES, p.channels - c);
            const char *from = p.first + pixel * p.step + SIZE * c;
            ln_vf greatest = ln_vsplat(-INFINITY), taps = (ln_vf)ln_vsplati(p.taps.first);
            for (size_t y = 0; y < p.height; y++)
                for (size_t x = 0; x < p.width; x++) {
                    const ln_vf input = ln_vload_some(from + y * p.row_pitch + x * p.column_pitch, count);
                    const ln_vi wins = ln_vless(greatest, input) | ~ln_vless_or_equal(input, input);
                    const int32_t tap = p.taps.first + (int32_t)y * p.taps.per_row + (int32_t)x;
                    greatest = ln_vselect(wins, input, greatest);
                    taps = ln_vselect(wins, (ln_vf)ln_vsplati(tap), taps);
                }
            ln_vstore_some(ln_target_from(p.out, pixel).data + SIZE * c,
                           p.taps.as_floats ? ln_vadd(ln_vfloat((ln_vi)taps), ln_vsplat(0.1f)) : taps, count);
        }
}

static void real_columns(const ln_pool *row) {
    switch (row->how) {
    case LN_COMBINE_SUM: pool(row, LN_COMBINE_SUM); break;
    case LN_COMBINE_MAX: pool(row, LN_COMBINE_MAX); break;
    case LN_COMBINE_MIN: pool(row, LN_COMBINE_MIN); break;
    case LN_COMBINE_PRODUCT: pool_in_doubles(row, LN_COMBINE_PRODUCT); break;
    case LN_COMBINE_ROOT_MEAN_SQUARE: pool_in_doubles(row, LN_COMBINE_ROOT_MEAN_SQUARE); break;
    case LN_COMBINE_TAP_OF_MAX: find_taps(row); break;
    }
}

static void unpool(const ln_unpool *row) {
    const ln_unpool u = *row;
    for (size_t pixel = 0; pixel < u.pixels; pixel++)
        for (size_t c = 0; c < u.channels; c += LN_LANES) {
            const size_t count = ln_min(LN_LANES, u.channels - c);
            const ln_vf taps = ln_vload_some(ln_source_at(u.taps, pixel) + SIZE * c, count);
            const ln_vi chosen = (u.taps_are_floats ? ln_vtruncate(taps) : (ln_vi)taps) == u.tap;
            const ln_vf values = ln_vload_some(ln_source_at(u.values, pixel) + SIZE * c, count);
            char *out = ln_target_from(u.out, pixel).data + SIZE * c;
            ln_vstore_some(out, ln_vselect(chosen, values, ln_vload_some(out, count)), count);
        }
}

/* ---- Rows ---- */

/* Adds the lanes in which any input is NaN to a mask, unless ln_vmax and ln_vmin keep NaN by themselves. One comparison
 * tests two vectors, which is cheaper than mending each extreme. */
LN_INLINE ln_vi note_nans(ln_vi nans, const ln_vf x[TOGETHER]) {
#if defined(LN_SIMD_AVX512)
    const __mmask16 first = _mm512_cmp_ps_mask(x[0], x[1], _CMP_ORD_Q);
    return (ln_vi)_mm512_mask_mov_epi32((__m512i)ln_vsplati(-1), _mm512_mask_cmp_ps_mask(first, x[2], x[3], _CMP_ORD_Q),
                                        (__m512i)nans);
#elif defined(LN_SIMD_AVX2)
    return nans | (ln_vi)_mm256_cmp_ps(x[0], x[1], _CMP_UNORD_Q) | (ln_vi)_mm256_cmp_ps(x[2], x[3], _CMP_UNORD_Q);
#elif defined(LN_SIMD_NEON)
    return (void)x, nans;
#else
    LN_UNROLLED(j, TOGETHER)
        nans |= ~ln_vless_or_equal(x[j], x[j]);
    return nans;
#endif
}

/* For a multiple of STRIDE. */
LN_INLINE ln_vf combine_strides(const float *row, size_t count, ln_combine how) {
    ln_vf partial[TOGETHER], x[TOGETHER];
    ln_vi nans = {0};
    LN_UNROLLED(j, TOGETHER)
        partial[j] = ln_vsplat(identity(how));
    for (size_t at = 0; at < count; at += STRIDE) {
        LN_UNROLLED(j, TOGETHER) {
            x[j] = ln_vloaded_once(ln_vload(row + at + (size_t)j * LN_LANES));
            partial[j] = how == LN_COMBINE_SUM   ? ln_vadd(partial[j], x[j])
                         : how == LN_COMBINE_MAX ? ln_vmax(partial[j], x[j])
                                                 : ln_vmin(partial[j], x[j]);
        }
        nans = how == LN_COMBINE_SUM ? nans : note_nans(nans, x);
    }
    const ln_vf total = combine(combine(partial[0], partial[1], how), combine(partial[2], partial[3], how), how);
    return (ln_vf)((ln_vi)total | nans); /* All ones are NaN. */
}

LN_INLINE ln_vf combine_row(const float *row, size_t count, ln_combine how) {
    const size_t whole = (count - 1) / LN_LANES * LN_LANES;
    ln_vf total = ln_vload_filled(row + whole, count - whole, identity(how));
    size_t at = 0;
    if (whole >= (size_t)2 * STRIDE) {
        at = whole / STRIDE * STRIDE;
        total = combine(combine_strides(row, at, how), total, how);
    }
    for (; at < whole; at += LN_LANES)
        total = combine(ln_vloaded_once(ln_vload(row + at)), total, how);
    return total;
}

/* Halves the lanes of each of two vectors, and interleaves what is left. */
LN_INLINE ln_vf fold_pair(ln_vf a, ln_vf b, ln_combine how) {
    return combine((ln_vf)ln_vzip32((ln_vi)a, (ln_vi)b, false), (ln_vf)ln_vzip32((ln_vi)a, (ln_vi)b, true), how);
}

/* Four rows share the work of combining their lanes. */
LN_INLINE void combine_rows(const ln_pool *rows, ln_combine how) {
    const ln_pool p = *rows;
    ln_vf lanes[4] = {0};
    for (size_t first = 0; first < p.pixels; first += 4) {
        const size_t count = ln_min(4, p.pixels - first);
        for (size_t i = 0; i < count; i++)
            lanes[i] = combine_row((const float *)(p.first + (first + i) * p.step), p.width, how);
        ln_vf totals = fold_pair(fold_pair(lanes[0], lanes[2], how), fold_pair(lanes[1], lanes[3], how), how);
        LN_UNROLLED(round, LN_QUAD_ROUNDS)
            totals = combine(totals, (ln_vf)ln_swap_quads((ln_vi)totals, round), how);
        totals = ln_vclamp(ln_vmul(totals, ln_vsplat(p.scale)), p.range);
        LN_UNROLLED(i, 4)
            if ((size_t)i < count)
                *(float *)ln_target_from(p.out, first + (size_t)i).data = totals[i];
    }
}

/* Factors keep their order: large and small ones that alternate would overflow in some lanes and vanish in others.
 * Several rows at once hide the latency instead. */
static void multiply_rows(const ln_pool *p) {
    enum { ROWS = 6 };
    for (size_t first = 0; first < p->pixels; first += ROWS) {
        const float *rows[ROWS];
        double products[ROWS];
        LN_UNROLLED(i, ROWS) {
            rows[i] = (const float *)(p->first + ln_min(first + (size_t)i, p->pixels - 1) * p->step);
            products[i] = 1;
        }
        for (size_t x = 0; x < p->width; x++)
            LN_UNROLLED(i, ROWS)
                products[i] *= rows[i][x];
        LN_UNROLLED(i, ROWS)
            *(float *)ln_target_from(p->out, ln_min(first + (size_t)i, p->pixels - 1)).data = (float)products[i];
    }
}

static void real_rows(const ln_pool *rows) {
    switch (rows->how) {
    case LN_COMBINE_SUM: combine_rows(rows, LN_COMBINE_SUM); break;
    case LN_COMBINE_MAX: combine_rows(rows, LN_COMBINE_MAX); break;
    case LN_COMBINE_MIN: combine_rows(rows, LN_COMBINE_MIN); break;
    default: multiply_rows(rows);
    }
}

static ln_range extremes(const float *values, size_t count) {
    const size_t whole = (count - 1) / LN_LANES * LN_LANES;
    ln_vf least = ln_vload_filled(values + whole, count - whole, values[0]), greatest = least;
    ln_vi poison = (ln_vi)ln_vsub(least, least); /* Zero, unless a value is not finite. */
    for (size_t at = 0; at < whole; at += LN_LANES) {
        ln_vf x = ln_vload(values + at);
        least = ln_vmin(x, least);
        greatest = ln_vmax(x, greatest);
        poison |= (ln_vi)ln_vsub(x, x);
    }
    float spoiled = ln_vtotal((ln_vf)poison);
    return (ln_range){spoiled - ln_vgreatest(-least), spoiled + ln_vgreatest(greatest)};
}

LN_INSTALL(reduce_real) {
    kernels->reduce.real_columns = real_columns;
    kernels->reduce.real_rows = real_rows;
    kernels->reduce.unpool = unpool;
    kernels->extremes = extremes;
}
#endif
