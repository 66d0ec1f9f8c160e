/* What the kernels for narrow weights share. ln_narrow_layout describes their panels. */
#ifndef LN_BACKENDS_CPU_KERNELS_NARROW_H
#define LN_BACKENDS_CPU_KERNELS_NARROW_H

#include "backends/cpu/simd/simd.h"

/* The pitch is from one word of a column to the next. */
enum { LN_NARROW_COLUMNS = LN_NARROW_VECTORS * LN_LANES, LN_NARROW_PITCH = LN_NARROW_VECTORS * LN_BYTES };

LN_INLINE ln_vf ln_block_scales(const ln_narrow_layout *n, const char *block, size_t vector) {
    const char *scales = block + LN_NARROW_COLUMNS * ln_narrow_word_bytes(n) + vector * LN_LANES * n->scale_size;
    return n->scale_size == sizeof(float) ? ln_vload(scales) : ln_vload_halves(scales);
}

LN_INLINE ln_vf ln_block_zeros(const ln_narrow_layout *n, const char *block, size_t vector) {
    const char *zeros = block + LN_NARROW_COLUMNS * (ln_narrow_word_bytes(n) + n->scale_size);
    return n->has_zero_points ? ln_vfloat(ln_vload_i16(zeros + vector * LN_LANES * sizeof(int16_t)))
                              : ln_vsplat((float)n->zero);
}

/* Applies the epilogue to the vector of a row that starts at a column, and stores it. */
LN_INLINE void ln_finish_floats(const ln_gemm *g, size_t row, size_t column, ln_vf results) {
    const size_t count = ln_min(LN_LANES, g->n - column), at = column * sizeof(float);
    if (g->epilogue.residual.data)
        results = ln_vadd(results, ln_vload_some(ln_source_at(g->epilogue.residual, row) + at, count));
    ln_vstore_some(ln_target_from(g->out, row).data + at, ln_vclamp(results, g->epilogue.range), count);
}

#endif
