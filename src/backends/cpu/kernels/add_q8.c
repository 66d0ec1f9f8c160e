/* The sum of two quantized tensors, as a dot product of each pair of bytes with the pair of factors. */
#include "backends/cpu/kernels/bytewise.h"

/* The factors have 22 bits, so each comes in two parts; the high one meets the bytes moved up by LN_ADD_SPLIT. */
LN_INLINE ln_vi add(ln_vi a, ln_vi b, const ln_row_params *p) {
    ln_vi steps[4];
    LN_UNROLLED(i, 4) {
        ln_vi pairs = ln_vwiden(ln_vzip8(a, b, i / 2), i % 2), raised = (ln_vi)((ln_vh)pairs * (1 << LN_ADD_SPLIT));
        ln_vi sums = ln_vdot2(ln_vsplati(p->sum.offset), pairs, ln_vsplat_word(p->sum.low));
        steps[i] = ln_vdot2(sums, raised, ln_vsplat_word(p->sum.high)) >> p->sum.shift;
    }
    return ln_vmin_q8(ln_vjoin(steps, p->rounding), ln_vsplat8((int32_t)p->rounding.steps.high + p->rounding.zero));
}

static void rows_add(const ln_rows *block) { ln_each_byte(block, add, true); }

LN_INSTALL(add_q8) { kernels->rows[LN_ROW_ADD_Q8] = rows_add; }
