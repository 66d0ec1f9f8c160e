/* The walk over a block that operations from bytes to bytes share. */
#ifndef LN_BACKENDS_CPU_KERNELS_BYTEWISE_H
#define LN_BACKENDS_CPU_KERNELS_BYTEWISE_H

#include "backends/cpu/simd/simd.h"

typedef ln_vi ln_bytes_fn(ln_vi a, ln_vi b, const ln_row_params *params);

LN_INLINE ln_vi ln_apply_flipped(ln_bytes_fn *operation, ln_vi a, ln_vi b, const ln_row_params *p) {
    return operation(a ^ ln_vsplat8(p->flip_a), b ^ ln_vsplat8(p->flip_b), p) ^ ln_vsplat8(p->flip_out);
}

LN_INLINE void ln_each_byte(const ln_rows *block, ln_bytes_fn *operation, bool binary) {
    const ln_rows r = *block;
    const ln_row_params params = *r.params;
    const size_t tail = r.columns % LN_BYTES, whole = r.columns - tail;
    for (size_t i = 0; i < r.rows; i++) {
        const char *a = r.a.data + i * r.a.pitch, *b = binary ? r.b.data + i * r.b.pitch : a;
        char *out = r.out.data + i * r.out.pitch;
        const ln_vi same_a = ln_vsplat8(*a), same_b = ln_vsplat8(*b);
        const bool a_uniform = binary && r.a_uniform, b_uniform = !binary || r.b_uniform;
        for (size_t at = 0; at < whole; at += LN_BYTES)
            ln_vstorei(out + at, ln_apply_flipped(operation, a_uniform ? same_a : ln_vloadi(a + at),
                                                  b_uniform ? same_b : ln_vloadi(b + at), &params));
        if (tail)
            ln_vstore_bytes(out + whole,
                            ln_apply_flipped(operation, a_uniform ? same_a : ln_vload_bytes(a + whole, tail),
                                             b_uniform ? same_b : ln_vload_bytes(b + whole, tail), &params),
                            tail);
    }
}

#endif
