/* Exact operations along rows of quantized values. They come as floats that hold whole numbers, so that 8 and 16 bits
 * share these kernels. */
#include "backends/cpu/simd/simd.h"
#include "ops/softmax.h"

LN_INLINE int32_t total_of(ln_vi sums) {
    int32_t total = 0;
    LN_UNROLLED(lane, LN_LANES)
        total += sums[lane];
    return total;
}

static void rows_sum(const ln_rows *block) {
    const ln_rows r = *block;
    const size_t whole = (r.columns - 1) / LN_LANES * LN_LANES;
    for (size_t i = 0; i < r.rows; i++) {
        const float *row = (const float *)ln_source_at(r.a, i);
        ln_vi sums = ln_vtruncate(ln_vload_some(row + whole, r.columns - whole));
        for (size_t at = 0; at < whole; at += LN_LANES)
            sums += ln_vtruncate(ln_vload(row + at));
        *(float *)ln_target_from(r.out, i).data = (float)total_of(sums) * r.params->alpha;
    }
}

LN_INLINE ln_vi look_up(const int32_t *table, ln_vi indices) {
#ifdef LN_SIMD_AVX512
    return (ln_vi)_mm512_i32gather_epi32((__m512i)indices, table, sizeof *table);
#else
    ln_vi entries = {0};
    LN_UNROLLED(lane, LN_LANES)
        entries[lane] = table[indices[lane]];
    return entries;
#endif
}

/* A lane that holds -INFINITY gets the last weight, which is 0. */
LN_INLINE ln_vi weights_of(ln_vf values, ln_vf greatest, const ln_row_params *p) {
    ln_vf distances = ln_vmin(ln_vsplat((float)(p->softmax.count - 1)), ln_vsub(greatest, values));
    return look_up(p->softmax.weights, ln_vtruncate(distances));
}

/* Writes a row's weights, and gives their sum. That is kept in two parts, each of which fits 32 bits for long. */
LN_INLINE uint64_t weigh(float *out, const float *in, size_t count, const ln_row_params *p) {
    enum { LOW_BITS = 12, LONGEST_RUN = 1 << 16 };
    const size_t whole = (count - 1) / LN_LANES * LN_LANES;
    const ln_vf last = ln_vload_filled(in + whole, count - whole, -INFINITY);
    ln_vf greatest = last;
    for (size_t at = 0; at < whole; at += LN_LANES)
        greatest = ln_vmax(ln_vload(in + at), greatest);
    greatest = ln_vsplat(ln_vgreatest(greatest));

    ln_vi weights = weights_of(last, greatest, p);
    ln_vstore_some(out + whole, ln_vfloat(weights), count - whole);
    uint64_t sum = (uint64_t)total_of(weights);
    for (size_t at = 0; at < whole;) {
        ln_vi low = {0}, high = {0};
        for (size_t end = ln_min(at + LONGEST_RUN, whole); at < end; at += LN_LANES) {
            weights = weights_of(ln_vload(in + at), greatest, p);
            ln_vstore(out + at, ln_vfloat(weights));
            low += weights & ((1 << LOW_BITS) - 1);
            high += weights >> LOW_BITS;
        }
        sum += ((uint64_t)total_of(high) << LOW_BITS) + (uint64_t)total_of(low);
    }
    return sum;
}

/* The multiplier takes long to come, so several rows are weighed before the first is multiplied. */
static void rows_softmax(const ln_rows *block) {
    enum { TOGETHER = 4 };
    const ln_rows r = *block;
    const ln_row_params p = *r.params;
    const size_t whole = (r.columns - 1) / LN_LANES * LN_LANES, tail = r.columns - whole;
    for (size_t first = 0; first < r.rows; first += TOGETHER) {
        const size_t rows = ln_min(TOGETHER, r.rows - first);
        float multipliers[TOGETHER];
        for (size_t i = 0; i < rows; i++) {
            uint64_t sum = weigh((float *)ln_target_from(r.out, first + i).data,
                                 (const float *)ln_source_at(r.a, first + i), r.columns, &p);
            multipliers[i] = ln_softmax_multiplier(p.alpha, sum);
        }
        for (size_t i = 0; i < rows; i++) {
            float *row = (float *)ln_target_from(r.out, first + i).data;
            const ln_vf multiplier = ln_vsplat(multipliers[i]);
            for (size_t at = 0; at < whole; at += LN_LANES)
                ln_vstore(row + at, ln_vmul(ln_vload(row + at), multiplier));
            ln_vstore_some(row + whole, ln_vmul(ln_vload_some(row + whole, tail), multiplier), tail);
        }
    }
}

LN_INSTALL(reductions_int) {
    kernels->rows[LN_ROW_SUM_STEPS] = rows_sum;
    kernels->rows[LN_ROW_SOFTMAX_STEPS] = rows_softmax;
}
