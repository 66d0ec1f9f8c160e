/* Pools and resizing on bytes. */
#include "backends/cpu/simd/simd.h"

/* Sums gather in 16 bits, which hold this many bytes, before they are widened. */
enum { BYTES_PER_FLUSH = 128 };

LN_INLINE void flush(ln_vi sums[4], ln_vh pending[2]) {
    LN_UNROLLED(i, 4)
        sums[i] = ln_vaddi(sums[i], ln_vwiden16((ln_vi)pending[i / 2], i % 2));
    pending[0] = pending[1] = (ln_vh){0};
}

LN_INLINE ln_vi sum_window(const ln_pool *p, const char *from, size_t count) {
    ln_vi sums[4];
    ln_vh pending[2] = {{0}, {0}};
    LN_UNROLLED(i, 4)
        sums[i] = ln_vsplati(-p->zero * (int32_t)(p->height * p->width));
    for (size_t y = 0, seen = 0; y < p->height; y++)
        for (size_t x = 0; x < p->width; x++) {
            ln_vi bytes = ln_vload_bytes(from + y * p->row_pitch + x * p->column_pitch, count);
            LN_UNROLLED(i, 2)
                pending[i] += (ln_vh)ln_vwiden(bytes, i);
            if (++seen % BYTES_PER_FLUSH == 0)
                flush(sums, pending);
        }
    flush(sums, pending);
    LN_UNROLLED(i, 4)
        sums[i] = ln_vround_even(ln_vmul(ln_vfloat(sums[i]), ln_vsplat(p->scale)), p->rounding);
    return ln_vjoin(sums, p->rounding);
}

LN_INLINE ln_vi extreme_of_window(const ln_pool *p, const char *from, size_t count, ln_combine how) {
    ln_vi low = ln_vsplat8((int32_t)p->rounding.steps.low + p->rounding.zero);
    ln_vi high = ln_vsplat8((int32_t)p->rounding.steps.high + p->rounding.zero);
    ln_vi result = how == LN_COMBINE_MAX ? low : high;
    for (size_t y = 0; y < p->height; y++)
        for (size_t x = 0; x < p->width; x++) {
            ln_vi bytes = ln_vload_bytes(from + y * p->row_pitch + x * p->column_pitch, count);
            result = how == LN_COMBINE_MAX ? ln_vmax_q8(result, bytes) : ln_vmin_q8(result, bytes);
        }
    return how == LN_COMBINE_MAX ? ln_vmin_q8(result, high) : ln_vmax_q8(result, low);
}

LN_INLINE void pool(const ln_pool *row, ln_combine how) {
    const ln_pool p = *row;
    for (size_t c = 0; c < p.channels; c += LN_BYTES) {
        size_t count = ln_min(LN_BYTES, p.channels - c);
        for (size_t pixel = 0; pixel < p.pixels; pixel++) {
            const char *from = p.first + pixel * p.step + c;
            ln_vi result =
                how == LN_COMBINE_SUM ? sum_window(&p, from, count) : extreme_of_window(&p, from, count, how);
            ln_vstore_bytes(p.out.data + pixel * p.out.pitch + c, result, count);
        }
    }
}

static void pool_sum(const ln_pool *row) { pool(row, LN_COMBINE_SUM); }
static void pool_max(const ln_pool *row) { pool(row, LN_COMBINE_MAX); }
static void pool_min(const ln_pool *row) { pool(row, LN_COMBINE_MIN); }

LN_INLINE ln_vf between(ln_vf a, ln_vf b, float fraction) {
    return ln_vadd(a, ln_vmul(ln_vsub(b, a), ln_vsplat(fraction)));
}

LN_INLINE void along_row(ln_vf values[4], ln_source row, ln_resize_tap tap, size_t count, int32_t zero) {
    ln_vi low[4], high[4];
    ln_vspread(ln_vload_bytes(row.data + (size_t)tap.low * row.pitch, count), zero, low);
    ln_vspread(ln_vload_bytes(row.data + (size_t)tap.high * row.pitch, count), zero, high);
    LN_UNROLLED(i, 4)
        values[i] = between(ln_vfloat(low[i]), ln_vfloat(high[i]), tap.fraction);
}

static void lerp(const ln_lerp *row) {
    const ln_lerp l = *row;
    for (size_t pixel = 0; pixel < l.pixels; pixel++)
        for (size_t c = 0; c < l.channels; c += LN_BYTES) {
            size_t count = ln_min(LN_BYTES, l.channels - c);
            ln_vf upper[4], lower[4];
            ln_vi steps[4];
            along_row(upper, (ln_source){l.upper + c, l.pitch}, l.taps[pixel], count, l.rounding.zero);
            along_row(lower, (ln_source){l.lower + c, l.pitch}, l.taps[pixel], count, l.rounding.zero);
            LN_UNROLLED(i, 4)
                steps[i] = ln_vround_even(between(upper[i], lower[i], l.fraction), l.rounding);
            ln_vstore_bytes(l.out.data + pixel * l.out.pitch + c, ln_vjoin(steps, l.rounding), count);
        }
}

LN_INSTALL(pool_q8) {
    kernels->pool_q8[LN_COMBINE_SUM] = pool_sum;
    kernels->pool_q8[LN_COMBINE_MAX] = pool_max;
    kernels->pool_q8[LN_COMBINE_MIN] = pool_min;
    kernels->lerp_q8 = lerp;
}
