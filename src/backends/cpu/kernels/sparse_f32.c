/* The float32 matrix kernel that leaves out the inputs that are zero. See ln_sparse_gemm.
 *
 * Each row has zeros of its own, so a register tile is one row, and every multiply loads its weights. A chunk of
 * weights therefore stays in the first-level cache while all rows pass over it. Each sum runs through its terms in
 * order, as in the dense kernel. */
#include "backends/cpu/kernels/tiled_kernel.h"

/* Eight sums hide the latency of two multipliers. */
enum { VECTORS = 8, PANELS = VECTORS / LN_PANEL_VECTORS, TERM_BYTES = LN_PANEL_VECTORS * LN_BYTES };
enum { CHUNK_BYTES = 24 * 1024, FITTING_TERMS = CHUNK_BYTES / (VECTORS * LN_BYTES) };
enum { CHUNK_TERMS = FITTING_TERMS < 64 ? FITTING_TERMS : 64, LINE_BYTES = 64 };

/* NaN is not zero. */
LN_INLINE uint64_t nonzero_lanes(ln_vf v) {
#ifdef LN_SIMD_AVX512
    return _mm512_cmp_ps_mask(v, ln_vsplat(0), _CMP_NEQ_UQ);
#else
    return (uint64_t)_mm256_movemask_ps((ln_vf)(v != 0));
#endif
}

static uint64_t nonzero_terms(const char *inputs, size_t count) {
    uint64_t bits = 0;
    size_t at = 0;
    for (; at + LN_LANES <= count; at += LN_LANES)
        bits |= nonzero_lanes(ln_vload(inputs + at * sizeof(float))) << at;
    return at < count ? bits | nonzero_lanes(ln_vload_some(inputs + at * sizeof(float), count - at)) << at : bits;
}

/* Keeps the compiler from addressing with an index, which splits each multiply in two on Intel's cores. */
LN_INLINE const char *in_a_register(const char *address) {
    __asm__("" : "+r"(address));
    return address;
}

LN_INLINE void add_terms(ln_vf sums[VECTORS], const float *inputs, uint64_t terms, const char *weights,
                         size_t panel_pitch) {
    for (; terms; terms &= terms - 1) {
        const size_t term = (size_t)__builtin_ctzll(terms);
        const ln_vf input = ln_vsplat(inputs[term]);
        const char *w = in_a_register(weights + term * TERM_BYTES);
        LN_UNROLLED(panel, PANELS) {
            LN_UNROLLED(j, LN_PANEL_VECTORS) {
                ln_vf *sum = &sums[panel * LN_PANEL_VECTORS + j];
                *sum = ln_vfma(*sum, input, ln_vload(w + (size_t)j * LN_BYTES));
            }
            if (panel + 1 < PANELS)
                w = in_a_register(w + panel_pitch);
        }
    }
}

LN_INLINE void finish(const ln_gemm *g, size_t row, ln_vf sums[VECTORS]) {
    LN_UNROLLED(j, VECTORS) {
        const size_t at = (size_t)j * LN_BYTES;
        if (g->epilogue.residual.data)
            sums[j] = ln_vadd(sums[j], ln_vload(ln_source_at(g->epilogue.residual, row) + at));
        ln_vstore(ln_target_from(g->out, row).data + at, ln_vclamp(sums[j], g->epilogue.range));
    }
}

static void multiply(const ln_gemm *gemm, const ln_sparse_gemm *sparse) {
    const ln_gemm g = *gemm;
    const ln_sparse_gemm s = *sparse;
    /* Weights are read out of order, so the core cannot foresee them. Each row asks for a part of the next chunk. */
    const size_t chunk_bytes = g.groups * TERM_BYTES, part = ln_round_up(ln_div_up(chunk_bytes, g.m), LINE_BYTES);
    for (size_t row = 0; row < g.m; row++) {
        for (size_t at = row * part; at < ln_min(row * part + part, chunk_bytes); at += LINE_BYTES)
            LN_UNROLLED(panel, PANELS)
                ln_prefetch_line(s.next_chunk, (size_t)panel * s.panel_pitch + at);
        float *kept = s.sums + row * VECTORS * LN_LANES;
        const float *start = g.start == LN_START_FROM_BIAS ? g.bias : kept;
        ln_vf sums[VECTORS];
        LN_UNROLLED(j, VECTORS)
            sums[j] = ln_vload(start + (size_t)j * LN_LANES);
        add_terms(sums, (const float *)(g.rows[row] + g.skip), s.nonzero[row], g.panel, s.panel_pitch);
        if (s.is_last)
            finish(&g, row, sums);
        else
            LN_UNROLLED(j, VECTORS)
                ln_vstore(kept + (size_t)j * LN_LANES, sums[j]);
    }
}

LN_INSTALL(sparse_f32) {
    kernels->sparse_f32 = (ln_sparse_kernel){nonzero_terms, multiply, (size_t)VECTORS * LN_LANES, CHUNK_TERMS};
}
