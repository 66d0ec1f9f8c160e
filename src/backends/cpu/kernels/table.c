/* Any function of one byte, through a table of 256. */
#include "backends/cpu/kernels/bytewise.h"

#if defined(__AVX512VBMI__)
LN_INLINE ln_vi look_up(ln_vi bytes, ln_vi unused, const ln_row_params *p) {
    __m512i halves[2];
    LN_UNROLLED(i, 2) {
        const uint8_t *table = p->table + (size_t)128 * (size_t)i;
        halves[i] = _mm512_permutex2var_epi8(_mm512_loadu_si512(table), (__m512i)bytes, _mm512_loadu_si512(table + 64));
    }
    return (void)unused, (ln_vi)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)bytes), halves[0], halves[1]);
}
#elif LN_HAS_LOOKUP
/* Sixteen entries at a time. An index outside them must have its top bit set, or on NEON be above 15. */
LN_INLINE ln_vi look_up(ln_vi bytes, ln_vi unused, const ln_row_params *p) {
    ln_vi result = {0};
    LN_UNROLLED(i, 16) {
        ln_vi indices = bytes ^ ln_vsplat8(16 * i);
#ifdef LN_X86
        indices = LN_X86(adds_epu8, indices, ln_vsplat8(128 - 16));
#endif
        result |= ln_vlookup16(ln_vload_quads((const char *)p->table + (size_t)16 * (size_t)i, 0), indices);
    }
    return (void)unused, result;
}
#else
LN_INLINE ln_vi look_up(ln_vi bytes, ln_vi unused, const ln_row_params *p) {
    uint8_t values[LN_BYTES];
    ln_vstorei(values, bytes);
    LN_UNROLLED(i, LN_BYTES)
        values[i] = p->table[values[i]];
    return (void)unused, ln_vloadi(values);
}
#endif

static void rows_table(const ln_rows *block) { ln_each_byte(block, look_up, false); }

LN_INSTALL(table) { kernels->rows[LN_ROW_TABLE] = rows_table; }
