/* The sum of two quantized tensors. The shift rounds by itself, so the zero points come off while bytes are widened. */
#include "backends/cpu/kernels/bytewise.h"

LN_INLINE int32x4_t steps_of(ln_vi bytes, int32_t zero, int quarter) {
    int16x8_t half = vsubl_s8(ln_vhalf8(bytes, quarter / 2), ln_vhalf8(ln_vsplat8(zero), quarter / 2));
    return vmovl_s16(ln_vhalf16((ln_vi)half, quarter % 2));
}

LN_INLINE int32x4_t factor(const ln_row_params *p, int operand) {
    return vdupq_n_s32(p->sum.low[operand] + p->sum.high[operand] * (1 << LN_ADD_SPLIT));
}

LN_INLINE ln_vi add(ln_vi a, ln_vi b, const ln_row_params *p) {
    ln_vi steps[4];
    LN_UNROLLED(i, 4) {
        int32x4_t sum = vmulq_s32(steps_of(a, p->zero_a, i), factor(p, 0));
        sum = vmlaq_s32(sum, steps_of(b, p->zero_b, i), factor(p, 1));
        steps[i] = (ln_vi)vrshlq_s32(sum, vdupq_n_s32(-p->sum.shift));
    }
    return ln_vjoin(steps, p->rounding);
}

static void rows_add(const ln_rows *block) { ln_each_byte(block, add, true); }

LN_INSTALL(add_q8) { kernels->rows[LN_ROW_ADD_Q8] = rows_add; }
