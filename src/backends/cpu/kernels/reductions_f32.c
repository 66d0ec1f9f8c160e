/* Float operations along each row of a block. */
#include "backends/cpu/simd/functions.h"

/* A minimum is the negated maximum of the negated values. */
LN_INLINE ln_vf fold(ln_vf so_far, ln_vf input, ln_combine how) {
    return how == LN_COMBINE_SUM ? ln_vadd(input, so_far)
                                 : ln_vlarger(how == LN_COMBINE_MAX ? input : ln_vnegate(input), so_far);
}

LN_INLINE float combine_row(const float *row, size_t count, ln_combine how) {
    const float start = how == LN_COMBINE_SUM ? 0 : -INFINITY;
    ln_vf partial[4];
    LN_UNROLLED(j, 4)
        partial[j] = ln_vsplat(start);
    size_t at = 0;
    for (; at + LN_BYTES <= count; at += LN_BYTES)
        LN_UNROLLED(j, 4)
            partial[j] = fold(partial[j], ln_vload(row + at + (size_t)j * LN_LANES), how);
    for (; at < count; at += LN_LANES) {
        ln_vf input = ln_vload_filled(row + at, ln_min(LN_LANES, count - at), how == LN_COMBINE_MIN ? -start : start);
        partial[0] = fold(partial[0], input, how);
    }
    if (how == LN_COMBINE_SUM)
        return ln_vtotal(ln_vadd(ln_vadd(partial[0], partial[1]), ln_vadd(partial[2], partial[3])));
    ln_vf lanes = ln_vlarger(ln_vlarger(partial[0], partial[1]), ln_vlarger(partial[2], partial[3]));
    float greatest = ln_vgreatest(lanes) + ln_vtotal(ln_vclamp(lanes, (ln_range){0, 0})); /* Adds 0, or NaN. */
    return how == LN_COMBINE_MAX ? greatest : -greatest;
}

/* A float32 total stops taking in small terms as it grows, so a long row is summed in runs. */
enum { LONGEST_RUN = 64 * LN_BYTES };

static float sum_long_row(const float *row, size_t count) {
    double sum = 0;
    for (size_t at = 0; at < count; at += LONGEST_RUN)
        sum += combine_row(row + at, ln_min(LONGEST_RUN, count - at), LN_COMBINE_SUM);
    return (float)sum;
}

LN_INLINE void combine_rows(const ln_rows *block, ln_combine how) {
    const ln_rows r = *block;
    bool in_runs = how == LN_COMBINE_SUM && r.columns > LONGEST_RUN;
    for (size_t i = 0; i < r.rows; i++) {
        const float *row = (const float *)(r.a.data + i * r.a.pitch);
        *(float *)(r.out.data + i * r.out.pitch) =
            (in_runs ? sum_long_row(row, r.columns) : combine_row(row, r.columns, how)) * r.params->alpha;
    }
}

static void rows_sum(const ln_rows *block) { combine_rows(block, LN_COMBINE_SUM); }
static void rows_max(const ln_rows *block) { combine_rows(block, LN_COMBINE_MAX); }
static void rows_min(const ln_rows *block) { combine_rows(block, LN_COMBINE_MIN); }

LN_INLINE float greatest_in(const float *row, size_t whole, size_t tail) {
    ln_vf greatest = ln_vload_filled(row + whole, tail, -INFINITY);
    for (size_t at = 0; at < whole; at += LN_LANES)
        greatest = ln_vmax(ln_vload(row + at), greatest);
    return ln_vgreatest(greatest);
}

LN_INLINE float exponentiate(float *out, const float *in, size_t whole, size_t tail, float greatest, float factor) {
    ln_vf sum = ln_vexp2_negative(
        ln_vmul(ln_vsub(ln_vload_filled(in + whole, tail, -INFINITY), ln_vsplat(greatest)), ln_vsplat(factor)));
    ln_vstore_some(out + whole, sum, tail);
    for (size_t at = 0; at < whole; at += LN_LANES) {
        ln_vf weight = ln_vexp2_negative(ln_vmul(ln_vsub(ln_vload(in + at), ln_vsplat(greatest)), ln_vsplat(factor)));
        ln_vstore(out + at, weight);
        sum = ln_vadd(sum, weight);
    }
    return ln_vtotal(sum);
}

/* For a positive alpha. Each of the three passes waits for the one before, so they are taken for several rows at once.
 * A NaN spoils its row through the sum. */
static void rows_softmax(const ln_rows *block) {
    enum { TOGETHER = 8 };
    const ln_rows r = *block;
    const float factor = r.params->alpha * 1.44269504f;
    const size_t whole = (r.columns - 1) / LN_LANES * LN_LANES, tail = r.columns - whole;
    for (size_t first = 0; first < r.rows; first += TOGETHER) {
        const char *in = r.a.data + first * r.a.pitch;
        char *out = r.out.data + first * r.out.pitch;
        size_t rows = ln_min(TOGETHER, r.rows - first);
        float found[TOGETHER];
        for (size_t i = 0; i < rows; i++)
            found[i] = greatest_in((const float *)(in + i * r.a.pitch), whole, tail);
        for (size_t i = 0; i < rows; i++)
            found[i] = 1 / exponentiate((float *)(out + i * r.out.pitch), (const float *)(in + i * r.a.pitch), whole,
                                        tail, found[i], factor);
        for (size_t i = 0; i < rows; i++) {
            float *row = (float *)(out + i * r.out.pitch);
            for (size_t at = 0; at < whole; at += LN_LANES)
                ln_vstore(row + at, ln_vmul(ln_vload(row + at), ln_vsplat(found[i])));
            ln_vstore_some(row + whole, ln_vmul(ln_vload_some(row + whole, tail), ln_vsplat(found[i])), tail);
        }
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

LN_INSTALL(reductions_f32) {
    kernels->rows[LN_ROW_SUM] = rows_sum;
    kernels->rows[LN_ROW_MAX] = rows_max;
    kernels->rows[LN_ROW_MIN] = rows_min;
    kernels->rows[LN_ROW_SOFTMAX] = rows_softmax;
    kernels->extremes = extremes;
}
