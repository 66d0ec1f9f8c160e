/* Picks each element from `a` or from `b`, by a byte of `c`. */
#include "backends/cpu/simd/simd.h"

/* For the elements in `bytes`, all ones where the condition is false. */
LN_INLINE ln_vi load_falsehoods(const char *conditions, size_t bytes, size_t size) {
    ln_vi mask = (ln_vi)((ln_vb)ln_vload_bytes(conditions, bytes / size) == 0);
    if (size > 1)
        mask = ln_vload_i8(&mask);
    return size > 2 ? ln_vload_i16(&mask) : mask;
}

LN_INLINE ln_vi splat(const char *from, size_t size) {
    return size == 1 ? ln_vsplat8(*from) : size == 2 ? ln_vsplat16(*(const int16_t *)from) : ln_vsplat_word(from);
}

LN_INLINE void select_rows(const ln_rows *block, size_t size) {
    const ln_rows r = *block;
    const size_t row_bytes = r.columns * size;
    for (size_t i = 0; i < r.rows; i++) {
        const char *a = ln_source_at(r.a, i), *b = ln_source_at(r.b, i), *c = ln_source_at(r.c, i);
        const ln_vi same_a = splat(a, size), same_b = splat(b, size), same_mask = ln_vsplati(*c ? 0 : -1);
        for (size_t at = 0; at < row_bytes; at += LN_BYTES) {
            const size_t bytes = ln_min(LN_BYTES, row_bytes - at);
            const ln_vi yes = r.a_uniform ? same_a : ln_vload_bytes(a + at, bytes);
            const ln_vi no = r.b_uniform ? same_b : ln_vload_bytes(b + at, bytes);
            const ln_vi mask = r.c_uniform ? same_mask : load_falsehoods(c + at / size, bytes, size);
            ln_vstore_bytes(ln_target_from(r.out, i).data + at, (no & mask) | (yes & ~mask), bytes);
        }
    }
}

static void select_8(const ln_rows *block) { select_rows(block, 1); }
static void select_16(const ln_rows *block) { select_rows(block, 2); }
static void select_32(const ln_rows *block) { select_rows(block, 4); }

LN_INSTALL(select) {
    kernels->rows[LN_ROW_SELECT_8] = select_8;
    kernels->rows[LN_ROW_SELECT_16] = select_16;
    kernels->rows[LN_ROW_SELECT_32] = select_32;
}
