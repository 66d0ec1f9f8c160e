/* The integer operations that AVX2 and AVX-512 spell alike. LN_X86 supplies the prefix and the casts. */
#ifndef LN_BACKENDS_CPU_SIMD_X86_H
#define LN_BACKENDS_CPU_SIMD_X86_H

LN_INLINE ln_vi ln_vzip8(ln_vi a, ln_vi b, bool high) {
    return high ? LN_X86(unpackhi_epi8, a, b) : LN_X86(unpacklo_epi8, a, b);
}

LN_INLINE ln_vi ln_vzip16(ln_vi a, ln_vi b, bool high) {
    return high ? LN_X86(unpackhi_epi16, a, b) : LN_X86(unpacklo_epi16, a, b);
}

LN_INLINE ln_vi ln_vzip32(ln_vi a, ln_vi b, bool high) {
    return high ? LN_X86(unpackhi_epi32, a, b) : LN_X86(unpacklo_epi32, a, b);
}

LN_INLINE ln_vi ln_vpack32(ln_vi a, ln_vi b) { return LN_X86(packs_epi32, a, b); }
LN_INLINE ln_vi ln_vpack16(ln_vi a, ln_vi b) { return LN_X86(packus_epi16, a, b); }
LN_INLINE ln_vi ln_vadd16_saturated(ln_vi a, ln_vi b) { return LN_X86(adds_epi16, a, b); }
LN_INLINE ln_vi ln_vmin_q8(ln_vi a, ln_vi b) { return LN_X86(min_epu8, a, b); }
LN_INLINE ln_vi ln_vmax_q8(ln_vi a, ln_vi b) { return LN_X86(max_epu8, a, b); }
LN_INLINE ln_vi ln_vlookup16(ln_vi table, ln_vi indices) { return LN_X86(shuffle_epi8, table, indices); }

/* These are assembly because, around the intrinsics, GCC copies every accumulator on every turn of a loop. */
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define LN_HAS_DOT4 1
#ifdef __AVX512VNNI__
#define LN_ENCODING ""
#else
#define LN_ENCODING "%{vex%} "
#endif

LN_INLINE ln_vi ln_vdot4(ln_vi sums, ln_vi a, ln_vi w) {
    __asm__(LN_ENCODING "vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(w));
    return sums;
}

LN_INLINE ln_vi ln_vdot2(ln_vi sums, ln_vi a, ln_vi w) {
    __asm__(LN_ENCODING "vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(w));
    return sums;
}
#else
#define LN_HAS_DOT4 0

LN_INLINE ln_vi ln_vdot2(ln_vi sums, ln_vi a, ln_vi w) {
    ln_vi products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(a), "v"(w));
    return sums;
}
#endif

#endif
