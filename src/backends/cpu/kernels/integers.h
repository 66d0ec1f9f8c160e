/* Vectors of integers of `size` bytes: ln_q8, int16 or int32. */
#ifndef LN_BACKENDS_CPU_KERNELS_INTEGERS_H
#define LN_BACKENDS_CPU_KERNELS_INTEGERS_H

#include "backends/cpu/kernels/across.h"

LN_INLINE ln_vi ln_splat_integer(int32_t x, size_t size) {
    return size == 1 ? ln_vsplat8(x) : size == 2 ? ln_vsplat16(x) : ln_vsplati(x);
}

LN_INLINE ln_vi ln_pick_bits(ln_vi mask, ln_vi yes, ln_vi no) { return (mask & yes) | (~mask & no); }

LN_INLINE ln_vi ln_larger_integers(ln_vi a, ln_vi b, size_t size) {
    if (size == 1)
        return ln_vmax_q8(a, b);
#if defined(LN_X86)
    return size == 2 ? LN_X86(max_epi16, a, b) : LN_X86(max_epi32, a, b);
#elif defined(LN_SIMD_NEON)
    return size == 2 ? (ln_vi)vmaxq_s16(LN_S16(a), LN_S16(b)) : (ln_vi)vmaxq_s32(LN_S32(a), LN_S32(b));
#else
    return ln_pick_bits(size == 2 ? (ln_vi)((ln_vh)a > (ln_vh)b) : a > b, a, b);
#endif
}

/* Inverting all bits reverses the order. */
LN_INLINE ln_vi ln_smaller_integers(ln_vi a, ln_vi b, size_t size) {
    return size == 1 ? ln_vmin_q8(a, b) : ~ln_larger_integers(~a, ~b, size);
}

/* Sums and products are of int32, and wrap. */
LN_INLINE ln_vi ln_combine_integers(ln_vi a, ln_vi b, size_t size, ln_combine how) {
    return how == LN_COMBINE_SUM       ? ln_vaddi(a, b)
           : how == LN_COMBINE_PRODUCT ? ln_vmuli(a, b)
                                       : ln_larger_integers(a, b, size);
}

/* Combines all elements of a vector, and leaves the result in the first. */
LN_INLINE ln_vi ln_combine_across(ln_vi v, size_t size, ln_combine how) {
    LN_UNROLLED(round, LN_QUAD_ROUNDS)
        v = ln_combine_integers(v, ln_swap_quads(v, round), size, how);
    LN_UNROLLED(round, 2)
        v = ln_combine_integers(ln_vzip32(v, v, false), ln_vzip32(v, v, true), size, how);
    if (size <= 2)
        v = ln_combine_integers(v, v >> 16, size, how);
    return size == 1 ? ln_combine_integers(v, v >> 8, size, how) : v;
}

/* All ones in the first `count` bytes. */
LN_INLINE ln_vi ln_first_bytes(size_t count) {
    static const int64_t ones_then_zeros[LN_MAX_LANES] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return ln_vloadi((const char *)ones_then_zeros + sizeof ones_then_zeros / 2 - count);
}

#endif
