/* The float32 matrix kernel that leaves out the inputs that are zero. See ln_sparse_gemm.
 *
 * Each row has zeros of its own, so a register tile is one row, and every multiply loads its weights. A chunk of
 * weights therefore stays in the first-level cache while all rows pass over it. Each sum runs through its terms in
 * order, as in the dense kernel. */
#include "backends/cpu/kernels/tiled_kernel.h"

/* Eight sums hide the latency of two multipliers. With half as many columns, two rows are taken in turns. */
enum { VECTORS = 8, TERM_BYTES = LN_PANEL_VECTORS * LN_BYTES };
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

static void mark(uint64_t *nonzero, const char *const *rows, size_t row_count, size_t first_term, size_t terms) {
    const size_t tail = terms % LN_LANES, whole = terms - tail;
    for (size_t i = 0; i < row_count; i++) {
        const float *inputs = (const float *)rows[i] + first_term;
        uint64_t bits = tail ? nonzero_lanes(ln_vload_some(inputs + whole, tail)) : 0;
        for (size_t at = whole; at > 0; at -= LN_LANES)
            bits = bits << LN_LANES | nonzero_lanes(ln_vload(inputs + at - LN_LANES));
        nonzero[i] = bits;
    }
}

/* Keeps the compiler from addressing with an index, which splits each multiply in two on Intel's cores. */
LN_INLINE const char *in_a_register(const char *address) {
    __asm__("" : "+r"(address));
    return address;
}

typedef struct row {
    size_t number;
    const float *inputs;
    uint64_t terms; /* Those that are yet to be added. */
    ln_vf sums[VECTORS];
} row;

LN_INLINE void start(row *r, const ln_gemm *g, const ln_sparse_gemm *s, size_t number, int vectors) {
    r->number = number;
    r->inputs = (const float *)(g->rows[number] + g->skip);
    r->terms = s->nonzero[number];
    const float *sums = g->start == LN_START_FROM_BIAS ? g->bias : s->sums + number * (size_t)vectors * LN_LANES;
    LN_UNROLLED(j, vectors)
        r->sums[j] = ln_vload(sums + (size_t)j * LN_LANES);
}

LN_INLINE void add_next_term(row *r, const ln_gemm *g, const ln_sparse_gemm *s, int vectors) {
    const size_t term = (size_t)__builtin_ctzll(r->terms);
    const ln_vf input = ln_vsplat(r->inputs[term]);
    const char *w = in_a_register((const char *)g->panel + term * TERM_BYTES);
    LN_UNROLLED(j, vectors) {
        if (j && j % LN_PANEL_VECTORS == 0)
            w = in_a_register(w + s->panel_pitch);
        r->sums[j] = ln_vfma(r->sums[j], input, ln_vload(w + (size_t)(j % LN_PANEL_VECTORS) * LN_BYTES));
    }
    r->terms &= r->terms - 1;
}

LN_INLINE void finish(row *r, const ln_gemm *g, const ln_sparse_gemm *s, int vectors) {
    while (r->terms)
        add_next_term(r, g, s, vectors);
    if (!s->is_last) {
        LN_UNROLLED(j, vectors)
            ln_vstore(s->sums + (r->number * (size_t)vectors + (size_t)j) * LN_LANES, r->sums[j]);
        return;
    }
    LN_UNROLLED(j, vectors) {
        const size_t at = (size_t)j * LN_BYTES;
        if (g->epilogue.residual.data)
            r->sums[j] = ln_vadd(r->sums[j], ln_vload(ln_source_at(g->epilogue.residual, r->number) + at));
        ln_vstore(ln_target_from(g->out, r->number).data + at, ln_vclamp(r->sums[j], g->epilogue.range));
    }
}

LN_INLINE void multiply_rows(const ln_gemm *gemm, const ln_sparse_gemm *sparse, int vectors) {
    const ln_gemm g = *gemm;
    const ln_sparse_gemm s = *sparse;
    const size_t together = (size_t)(VECTORS / vectors), chunk_bytes = g.groups * TERM_BYTES;
    /* Weights are read out of order, so the core cannot foresee them. Each turn asks for a part of the next chunk. */
    const size_t part = ln_div_up(chunk_bytes * together, g.m);
    for (size_t first = 0, at = 0, end = part; first < g.m; first += together, end += part) {
        for (; at < end; at += LINE_BYTES)
            LN_UNROLLED(panel, vectors / LN_PANEL_VECTORS)
                ln_prefetch_line(s.next_chunk, (size_t)panel * s.panel_pitch + at);
        row upper, lower;
        start(&upper, &g, &s, first, vectors);
        if (together > 1 && first + 1 < g.m) {
            start(&lower, &g, &s, first + 1, vectors);
            while (upper.terms && lower.terms) {
                add_next_term(&upper, &g, &s, vectors);
                add_next_term(&lower, &g, &s, vectors);
            }
            finish(&lower, &g, &s, vectors);
        }
        finish(&upper, &g, &s, vectors);
    }
}

static void multiply(const ln_gemm *gemm, const ln_sparse_gemm *sparse) {
    if (gemm->n == (size_t)VECTORS * LN_LANES)
        multiply_rows(gemm, sparse, VECTORS);
    else
        multiply_rows(gemm, sparse, VECTORS / 2);
}

LN_INSTALL(sparse_f32) {
    kernels->sparse_f32 = (ln_sparse_kernel){mark, multiply, (size_t)VECTORS * LN_LANES, CHUNK_TERMS};
}
