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

/* Writes how far each value lies below the row's greatest, as an index into the weights. */
LN_INLINE void measure(int32_t *distances, const float *row, size_t whole, size_t tail, size_t last_index) {
    const ln_vf last = ln_vload_filled(row + whole, tail, row[0]), limit = ln_vsplat((float)last_index);
    ln_vf greatest = last;
    for (size_t at = 0; at < whole; at += LN_LANES)
        greatest = ln_vmax(ln_vload(row + at), greatest);
    greatest = ln_vsplat(ln_vgreatest(greatest));
    for (size_t at = 0; at < whole; at += LN_LANES)
        ln_vstorei(distances + at, ln_vtruncate(ln_vmin(limit, ln_vsub(greatest, ln_vload(row + at)))));
    ln_vstore_some(distances + whole, (ln_vf)ln_vtruncate(ln_vmin(limit, ln_vsub(greatest, last))), tail);
}

/* Replaces the distances by their weights, and gives the sum. Gathering them in vectors is slower, and `volatile` keeps
 * the compiler from it. */
LN_INLINE uint64_t weigh(volatile uint32_t *row, size_t count, const int32_t *weights) {
    enum { TOGETHER = 8 };
    uint64_t sum = 0;
    size_t at = 0;
    for (; at + TOGETHER <= count; at += TOGETHER) {
        uint32_t part = 0;
        LN_UNROLLED(i, TOGETHER) {
            uint32_t weight = (uint32_t)weights[row[at + (size_t)i]];
            row[at + (size_t)i] = weight;
            part += weight;
        }
        sum += part;
    }
    for (; at < count; at++) {
        uint32_t weight = (uint32_t)weights[row[at]];
        row[at] = weight;
        sum += weight;
    }
    return sum;
}

/* Each of the three passes waits for the one before, so they are taken for several rows at once. */
static void rows_softmax(const ln_rows *block) {
    enum { TOGETHER = 4 };
    const ln_rows r = *block;
    const ln_row_params p = *r.params;
    const size_t whole = (r.columns - 1) / LN_LANES * LN_LANES, tail = r.columns - whole;
    for (size_t first = 0; first < r.rows; first += TOGETHER) {
        const size_t rows = ln_min(TOGETHER, r.rows - first);
        float multipliers[TOGETHER];
        for (size_t i = 0; i < rows; i++)
            measure((int32_t *)ln_target_from(r.out, first + i).data, (const float *)ln_source_at(r.a, first + i),
                    whole, tail, p.softmax.count - 1);
        for (size_t i = 0; i < rows; i++) {
            uint64_t sum = weigh((uint32_t *)ln_target_from(r.out, first + i).data, r.columns, p.softmax.weights);
            multipliers[i] = ln_softmax_multiplier(p.alpha, sum);
        }
        for (size_t i = 0; i < rows; i++) {
            float *row = (float *)ln_target_from(r.out, first + i).data;
            const ln_vf multiplier = ln_vsplat(multipliers[i]);
            for (size_t at = 0; at < whole; at += LN_LANES)
                ln_vstore(row + at, ln_vmul(ln_vfloat(ln_vloadi(row + at)), multiplier));
            ln_vstore_some(row + whole, ln_vmul(ln_vfloat((ln_vi)ln_vload_some(row + whole, tail)), multiplier), tail);
        }
    }
}

LN_INSTALL(reductions_int) {
    kernels->rows[LN_ROW_SUM_STEPS] = rows_sum;
    kernels->rows[LN_ROW_SOFTMAX_STEPS] = rows_softmax;
}
