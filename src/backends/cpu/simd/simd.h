/* The thin layer over which kernels are written once. The build defines LN_ISA_NAME, and LN_SIMD_<family> to pick the
 * header that supplies these for its vector width:
 *
 *   ln_vfma(sum, a, b), ln_vsqrt(a), ln_vround(a) (ties to even), ln_vtotal(a), ln_vgreatest(a)
 *   ln_vmin(a, b), ln_vmax(a, b)     NaN in `b` comes through; what NaN in `a` gives is not defined
 *   ln_vload_bytes(p, n), ln_vstore_bytes(p, v, n)    the first n bytes only; the rest load as 0
 *   ln_vstore_quarters(p, v, first, count, n)         n bytes, out of `count` quarters of v from `first` on
 *   ln_vload_halves(p), ln_vload_i8(p), ln_vload_q8(p), ln_vload_i16(p)    half a vector of memory, widened in order
 *   ln_vload_quads(p, pitch)         each 128 bits from the next row
 *   ln_vzip8, ln_vzip16, ln_vzip32   interleave the low or the high halves of each 128 bits
 *   ln_vpack32, ln_vpack16           narrow with saturation, to int16 and to ln_q8; they undo the order of the zips
 *   ln_vgather_words, ln_vscatter_words   from that order to the order of memory, and back
 *   ln_vadd16_saturated, ln_vmin_q8, ln_vmax_q8
 *   ln_vlookup16(table, indices)     bytes from the same 128 bits of `table`; an index of 128 or more gives 0
 *   ln_vdot2(sums, a, w)             adds the products of each pair of int16
 *   ln_vdot4(sums, a, w)             the same for four ln_q8 by four int8, if LN_HAS_DOT4
 */
#ifndef LN_BACKENDS_CPU_SIMD_SIMD_H
#define LN_BACKENDS_CPU_SIMD_SIMD_H

#include "backends/cpu/kernels.h"

#define LN_PASTE_(name, isa) name##_##isa
#define LN_PASTE(name, isa) LN_PASTE_(name, isa)
/* Declares and begins the function through which a file of kernels enters the table. */
#define LN_INSTALL(family)                                                                                             \
    void LN_PASTE(ln_install_##family, LN_ISA_NAME)(ln_kernels * kernels);                                             \
    void LN_PASTE(ln_install_##family, LN_ISA_NAME)(ln_kernels * kernels)

/* Functions marked so are templates: their constant arguments shape the code at each call. */
#define LN_INLINE static inline __attribute__((always_inline))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is being declared. */
#define LN_UNROLLED(i, n) _Pragma("GCC unroll 36") for (int i = 0, i##_end = (n); (i) < i##_end; (i)++)

#if defined(LN_SIMD_AVX512)
enum { LN_LANES = 16 };
#elif defined(LN_SIMD_AVX2)
enum { LN_LANES = 8 };
#else
enum { LN_LANES = 4 };
#endif
enum { LN_BYTES = 4 * LN_LANES };

#if defined(LN_SIMD_AVX512) || defined(__aarch64__)
enum { LN_REGISTERS = 32 };
#else
enum { LN_REGISTERS = 16 };
#endif

typedef float ln_vf __attribute__((vector_size(LN_BYTES)));
typedef int32_t ln_vi __attribute__((vector_size(LN_BYTES))); /* Also for bytes and pairs that are only moved. */
typedef uint32_t ln_vu __attribute__((vector_size(LN_BYTES)));
typedef int16_t ln_vh __attribute__((vector_size(LN_BYTES)));
typedef uint8_t ln_vb __attribute__((vector_size(LN_BYTES)));

LN_INLINE ln_vi ln_vloadi(const void *from) {
    ln_vi v;
    memcpy(&v, from, sizeof v);
    return v;
}

LN_INLINE void ln_vstorei(void *to, ln_vi v) { memcpy(to, &v, sizeof v); }

#if defined(LN_SIMD_AVX512)
#include "backends/cpu/simd/avx512.h"
#elif defined(LN_SIMD_AVX2)
#include "backends/cpu/simd/avx2.h"
#elif defined(LN_SIMD_NEON)
#include "backends/cpu/simd/neon.h"
#else
#include "backends/cpu/simd/portable.h"
#endif

LN_INLINE ln_vi ln_vsplati(int32_t x) { return (ln_vi){0} + x; }
LN_INLINE ln_vi ln_vsplat16(int32_t x) { return (ln_vi)((ln_vh){0} + (int16_t)x); }
LN_INLINE ln_vi ln_vsplat8(int32_t x) { return (ln_vi)((ln_vb){0} + (uint8_t)x); }
LN_INLINE ln_vf ln_vsplat(float x) { return x - (ln_vf){0}; }

LN_INLINE ln_vi ln_vsplat_word(const void *from) {
    int32_t word;
    memcpy(&word, from, sizeof word);
    return ln_vsplati(word);
}

LN_INLINE ln_vf ln_vload(const void *from) { return (ln_vf)ln_vloadi(from); }
LN_INLINE void ln_vstore(void *to, ln_vf v) { ln_vstorei(to, (ln_vi)v); }

/* For a loaded value with several uses. GCC would otherwise load it again for each, as a memory operand. */
LN_INLINE ln_vf ln_vloaded_once(ln_vf v) {
#ifdef LN_X86
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* Sums wrap. */
LN_INLINE ln_vi ln_vaddi(ln_vi a, ln_vi b) { return (ln_vi)((ln_vu)a + (ln_vu)b); }
LN_INLINE ln_vi ln_vmuli(ln_vi a, ln_vi b) { return (ln_vi)((ln_vu)a * (ln_vu)b); }
LN_INLINE ln_vf ln_vfloat(ln_vi a) { return __builtin_convertvector(a, ln_vf); }
LN_INLINE ln_vi ln_vtruncate(ln_vf a) { return __builtin_convertvector(a, ln_vi); }
LN_INLINE ln_vf ln_vselect(ln_vi mask, ln_vf yes, ln_vf no) {
    return (ln_vf)((mask & (ln_vi)yes) | (~mask & (ln_vi)no));
}
LN_INLINE ln_vf ln_vabs(ln_vf a) { return (ln_vf)((ln_vi)a & INT32_MAX); }
/* For a magnitude that is not negative. */
LN_INLINE ln_vf ln_vwith_sign(ln_vf magnitude, ln_vf of) { return (ln_vf)((ln_vi)magnitude | ((ln_vi)of & INT32_MIN)); }

/* Mends the result of ln_vmin or ln_vmax for NaN in their first operand. */
LN_INLINE ln_vf ln_vunless_nan(ln_vf a, ln_vf result) {
#if defined(LN_SIMD_NEON)
    return (void)a, result;
#elif defined(LN_SIMD_AVX512)
    return _mm512_mask_mov_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), result);
#else
    return ln_vselect(a <= INFINITY, result, a);
#endif
}

/* NaN becomes `low`. */
LN_INLINE ln_vf ln_vat_least(ln_vf x, ln_vf low) {
#if defined(LN_SIMD_NEON)
    return ln_vselect(x >= low, x, low);
#else
    return ln_vmax(x, low);
#endif
}

/* NaN in either operand comes through. */
LN_INLINE ln_vf ln_vlarger(ln_vf a, ln_vf b) { return ln_vunless_nan(a, ln_vmax(a, b)); }
LN_INLINE ln_vf ln_vsmaller(ln_vf a, ln_vf b) { return ln_vunless_nan(a, ln_vmin(a, b)); }

LN_INLINE ln_vf ln_vclamp(ln_vf x, ln_range range) {
    return ln_vmin(ln_vsplat(range.high), ln_vmax(ln_vsplat(range.low), x));
}

/* The lanes from `count` on hold `filler`. */
LN_INLINE ln_vf ln_vload_filled(const void *from, size_t count, float filler) {
    static const int32_t numbers[LN_MAX_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return ln_vselect(ln_vloadi(numbers) < (int32_t)count, ln_vload_some(from, count), ln_vsplat(filler));
}

/* Half of the ln_q8 in each 128 bits, as int16. */
LN_INLINE ln_vi ln_vwiden(ln_vi bytes, bool high) {
    return LN_Q8_MIN < 0 ? (ln_vi)((ln_vh)ln_vzip8(bytes, bytes, high) >> 8) : ln_vzip8(bytes, (ln_vi){0}, high);
}

/* Half of the int16 in each 128 bits, as int32. */
LN_INLINE ln_vi ln_vwiden16(ln_vi pairs, bool high) { return ln_vzip16(pairs, (ln_vi)((ln_vh)pairs >> 15), high); }

/* Bytes less their zero point, in the order of ln_spread_channel. */
LN_INLINE void ln_vspread(ln_vi bytes, int32_t zero, ln_vi steps[4]) {
    LN_UNROLLED(i, 4)
        steps[i] = ln_vwiden16((ln_vi)((ln_vh)ln_vwiden(bytes, i / 2) - (int16_t)zero), i % 2);
}

/* The reverse, for whole steps that may lie below the range but not above it. */
LN_INLINE ln_vi ln_vjoin(const ln_vi steps[4], ln_rounding rounding) {
    ln_vi zero = ln_vsplat16(rounding.zero);
    ln_vi low = ln_vadd16_saturated(ln_vpack32(steps[0], steps[1]), zero);
    ln_vi high = ln_vadd16_saturated(ln_vpack32(steps[2], steps[3]), zero);
    return ln_vmax_q8(ln_vpack16(low, high), ln_vsplat8((int32_t)rounding.steps.low + rounding.zero));
}

/* The two roundings of docs/numerics.md, as far as ln_vjoin needs. A conversion that overflows downwards saturates. */
LN_INLINE ln_vi ln_vround_even(ln_vf steps, ln_rounding rounding) {
    return ln_vround(ln_vmin(ln_vsplat(rounding.steps.high), steps));
}

LN_INLINE ln_vi ln_vround_away(ln_vf steps, ln_rounding rounding) {
    steps = ln_vclamp(steps, rounding.steps);
    return ln_vtruncate(ln_vadd(steps, ln_vwith_sign(ln_vsplat(0.5f), steps)));
}

#endif
