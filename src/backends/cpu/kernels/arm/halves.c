/* The ways between float32 and float16. */
#include "backends/cpu/simd/simd.h"

LN_INLINE void convert(char *to, const char *from, size_t count, bool to_half) {
    const size_t low = ln_min(count, LN_LANES / 2) * sizeof(float), high = count * sizeof(float) - low;
    if (to_half) {
        float16x4_t front = vcvt_f16_f32((float32x4_t)ln_vload_bytes(from, low));
        ln_vstore_some(to, (ln_vf)vcvt_high_f16_f32(front, (float32x4_t)ln_vload_bytes(from + low, high)), count);
    } else {
        float16x8_t halves = LN_F16(ln_vload_some(from, count));
        ln_vstore_bytes(to, (ln_vi)vcvt_f32_f16(vget_low_f16(halves)), low);
        ln_vstore_bytes(to + low, (ln_vi)vcvt_high_f32_f16(halves), high);
    }
}

LN_INLINE void convert_rows(const ln_rows *block, bool to_half) {
    const ln_rows r = *block;
    const size_t in_size = to_half ? sizeof(float) : sizeof(ln_real),
                 out_size = to_half ? sizeof(ln_real) : sizeof(float);
    const size_t tail = r.columns % LN_LANES, whole = r.columns - tail;
    for (size_t i = 0; i < r.rows; i++) {
        const char *in = ln_source_at(r.a, i);
        char *out = ln_target_from(r.out, i).data;
        for (size_t at = 0; at < whole; at += LN_LANES)
            convert(out + at * out_size, in + at * in_size, LN_LANES, to_half);
        if (tail)
            convert(out + whole * out_size, in + whole * in_size, tail, to_half);
    }
}

static void rows_to_half(const ln_rows *block) { convert_rows(block, true); }
static void rows_from_half(const ln_rows *block) { convert_rows(block, false); }

LN_INSTALL(halves) {
    kernels->rows[LN_ROW_TO_HALF] = rows_to_half;
    kernels->rows[LN_ROW_FROM_HALF] = rows_from_half;
}
