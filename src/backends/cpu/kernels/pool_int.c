/* Pools on 8-bit and 16-bit integers. */
#include "backends/cpu/simd/simd.h"

/* Sums gather in 16 bits, which hold this many bytes, before they are widened. */
enum { BYTES_PER_FLUSH = 128 };

LN_INLINE void flush(ln_vi sums[4], ln_vh pending[2]) {
    LN_UNROLLED(i, 4)
        sums[i] = ln_vaddi(sums[i], ln_vwiden16((ln_vi)pending[i / 2], i % 2));
    pending[0] = pending[1] = (ln_vh){0};
}

/* A quotient in floats is off by one at most, and the remainder shows which way. */
LN_INLINE ln_vi divide(ln_vi sums, int32_t divisor) {
    ln_vi quotient = ln_vround(ln_vmul(ln_vfloat(sums), ln_vsplat(1 / (float)divisor)));
    ln_vi rest = sums - ln_vmuli(quotient, ln_vsplati(divisor));
    ln_vi twice = rest + rest + (sums >> 31); /* One less for a negative sum, whose ties go down. */
    return quotient - (twice >= divisor) + (twice < -divisor);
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
    if (p->divisor)
        LN_UNROLLED(i, 4)
            sums[i] = divide(sums[i], p->divisor);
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

LN_INLINE void pool_shorts(const ln_pool *row, ln_combine how) {
    const ln_pool p = *row;
    for (size_t pixel = 0; pixel < p.pixels; pixel++)
        for (size_t c = 0; c < p.channels; c += LN_BYTES / 2) {
            size_t bytes = ln_min(LN_BYTES, 2 * (p.channels - c));
            ln_vi results[2];
            LN_UNROLLED(i, 2)
                results[i] = ln_vsplati(how == LN_COMBINE_SUM   ? -p.zero * (int32_t)(p.height * p.width)
                                        : how == LN_COMBINE_MAX ? INT16_MIN
                                                                : INT16_MAX);
            for (size_t y = 0; y < p.height; y++)
                for (size_t x = 0; x < p.width; x++) {
                    ln_vi shorts =
                        ln_vload_bytes(p.first + pixel * p.step + y * p.row_pitch + x * p.column_pitch + 2 * c, bytes);
                    LN_UNROLLED(i, 2) {
                        ln_vi input = ln_vwiden16(shorts, i),
                              better = how == LN_COMBINE_MAX ? input > results[i] : input < results[i];
                        results[i] =
                            how == LN_COMBINE_SUM ? results[i] + input : (input & better) | (results[i] & ~better);
                    }
                }
            LN_UNROLLED(i, 2) {
                if (how == LN_COMBINE_SUM && p.divisor)
                    results[i] = divide(results[i], p.divisor);
                ln_vf steps = how == LN_COMBINE_SUM ? ln_vmul(ln_vfloat(results[i]), ln_vsplat(p.scale))
                                                    : ln_vfloat(results[i] - p.rounding.zero);
                results[i] = ln_vround(ln_vclamp(steps, p.rounding.steps)) + p.rounding.zero;
            }
            ln_vstore_bytes(p.out.data + pixel * p.out.pitch + 2 * c, ln_vpack32(results[0], results[1]), bytes);
        }
}

static void pool_shorts_sum(const ln_pool *row) { pool_shorts(row, LN_COMBINE_SUM); }
static void pool_shorts_max(const ln_pool *row) { pool_shorts(row, LN_COMBINE_MAX); }
static void pool_shorts_min(const ln_pool *row) { pool_shorts(row, LN_COMBINE_MIN); }

LN_INSTALL(pool_int) {
    kernels->pool_q8[LN_COMBINE_SUM] = pool_sum;
    kernels->pool_q8[LN_COMBINE_MAX] = pool_max;
    kernels->pool_q8[LN_COMBINE_MIN] = pool_min;
    kernels->pool_i16[LN_COMBINE_SUM] = pool_shorts_sum;
    kernels->pool_i16[LN_COMBINE_MAX] = pool_shorts_max;
    kernels->pool_i16[LN_COMBINE_MIN] = pool_shorts_min;
}
