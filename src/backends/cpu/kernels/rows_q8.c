/* Element-wise operations on bytes, and the conversions to and from floats. */
#include "backends/cpu/kernels/bytewise.h"

LN_INLINE ln_vi multiply(ln_vi left, ln_vi right, const ln_row_params *p) {
    ln_vi steps[4];
    LN_UNROLLED(i, 4) {
        ln_vi a = (ln_vi)((ln_vh)ln_vwiden(left, i / 2) - (int16_t)p->zero_a);
        ln_vi b = (ln_vi)((ln_vh)ln_vwiden(right, i / 2) - (int16_t)p->zero_b);
        ln_vi product = ln_vmul_widening(a, b, i % 2);
        steps[i] = ln_vround_away(ln_vmul(ln_vfloat(product), ln_vsplat(p->alpha)), p->rounding);
    }
    return ln_vjoin(steps, p->rounding);
}

LN_INLINE ln_vi prelu(ln_vi left, ln_vi right, const ln_row_params *p) {
    ln_vi a[4], b[4], steps[4];
    ln_vspread(left, p->zero_a, a);
    ln_vspread(right, p->zero_b, b);
    LN_UNROLLED(i, 4) {
        ln_vf x = ln_vfloat(a[i]), sloped = ln_vmul(ln_vmul(x, ln_vfloat(b[i])), ln_vsplat(p->scale_b));
        steps[i] = ln_vround_away(ln_vselect(a[i] < 0, sloped, ln_vmul(x, ln_vsplat(p->alpha))), p->rounding);
    }
    return ln_vjoin(steps, p->rounding);
}

LN_INLINE ln_vi maximum(ln_vi a, ln_vi b, const ln_row_params *p) { return (void)p, ln_vmax_q8(a, b); }
LN_INLINE ln_vi minimum(ln_vi a, ln_vi b, const ln_row_params *p) { return (void)p, ln_vmin_q8(a, b); }
LN_INLINE ln_vi flip(ln_vi a, ln_vi b, const ln_row_params *p) { return (void)b, (void)p, a ^ ln_vsplat8(0x80); }

static void rows_multiply(const ln_rows *block) { ln_each_byte(block, multiply, true); }
static void rows_prelu(const ln_rows *block) { ln_each_byte(block, prelu, true); }
static void rows_maximum(const ln_rows *block) { ln_each_byte(block, maximum, true); }
static void rows_minimum(const ln_rows *block) { ln_each_byte(block, minimum, true); }
static void rows_flip(const ln_rows *block) { ln_each_byte(block, flip, false); }

LN_INLINE ln_vi to_steps(ln_vf x, const ln_row_params *p, bool even) {
    if (even)
        return ln_vround_even(x, p->rounding);
    x = ln_vmul(x, ln_vsplat(p->alpha));
#if !defined(LN_SIMD_AVX2) && !defined(LN_SIMD_AVX512)
    x = ln_vat_least(x, ln_vsplat(p->rounding.steps.low)); /* For NaN. */
#endif
    return ln_vround_away(x, p->rounding);
}

LN_INLINE void quantize(const ln_rows *block, bool even) {
    const ln_rows r = *block;
    const ln_row_params p = *r.params;
    const size_t tail = r.columns % LN_BYTES, whole = r.columns - tail;
    for (size_t i = 0; i < r.rows; i++) {
        const float *in = (const float *)(r.a.data + i * r.a.pitch);
        char *out = r.out.data + i * r.out.pitch;
        ln_vi steps[4];
        for (size_t at = 0; at < whole; at += LN_BYTES) {
            LN_UNROLLED(j, 4)
                steps[j] = to_steps(ln_vload(in + at + (size_t)j * LN_LANES), &p, even);
            ln_vstorei(out + at, ln_vgather_words(ln_vjoin(steps, p.rounding)) ^ ln_vsplat8(p.flip_out));
        }
        if (!tail)
            continue;
        LN_UNROLLED(j, 4) {
            size_t done = ln_min((size_t)j * LN_LANES, tail);
            steps[j] = to_steps(ln_vload_some(in + whole + done, ln_min(LN_LANES, tail - done)), &p, even);
        }
        ln_vstore_bytes(out + whole, ln_vgather_words(ln_vjoin(steps, p.rounding)) ^ ln_vsplat8(p.flip_out), tail);
    }
}

static void rows_quantize(const ln_rows *block) { quantize(block, false); }
static void rows_quantize_even(const ln_rows *block) { quantize(block, true); }

static void rows_dequantize(const ln_rows *block) {
    const ln_rows r = *block;
    const ln_row_params p = *r.params;
    for (size_t i = 0; i < r.rows; i++)
        for (size_t at = 0; at < r.columns; at += LN_BYTES) {
            float *out = (float *)(r.out.data + i * r.out.pitch) + at;
            size_t count = ln_min(LN_BYTES, r.columns - at);
            ln_vi steps[4];
            const ln_vi bytes = ln_vload_bytes(r.a.data + i * r.a.pitch + at, count) ^ ln_vsplat8(p.flip_a);
            ln_vspread(ln_vscatter_words(bytes), p.zero_a, steps);
            LN_UNROLLED(j, 4) {
                size_t done = (size_t)j * LN_LANES;
                if (done < count)
                    ln_vstore_some(out + done, ln_vmul(ln_vfloat(steps[j]), ln_vsplat(p.alpha)),
                                   ln_min(LN_LANES, count - done));
            }
        }
}

LN_INSTALL(rows_q8) {
    kernels->rows[LN_ROW_QUANTIZE_EVEN] = rows_quantize_even;
    kernels->rows[LN_ROW_MUL_Q8] = rows_multiply;
    kernels->rows[LN_ROW_PRELU_Q8] = rows_prelu;
    kernels->rows[LN_ROW_MAXIMUM_Q8] = rows_maximum;
    kernels->rows[LN_ROW_MINIMUM_Q8] = rows_minimum;
    kernels->rows[LN_ROW_FLIP] = rows_flip;
    kernels->rows[LN_ROW_QUANTIZE] = rows_quantize;
    kernels->rows[LN_ROW_DEQUANTIZE] = rows_dequantize;
}
