/* Float inputs by narrow weights. A lane holds a word of its column, and each weight is shifted out of it. */
#include "backends/cpu/kernels/narrow.h"

enum { WORD_BITS = 32 };

/* In portable code it would add much size for little speed. */
#ifdef LN_SIMD_PORTABLE
enum { UNROLL_WORDS = false };
#else
enum { UNROLL_WORDS = true };
#endif

/* The word's lowest weight, less its zero point, as the float that the file's DEQUANTIZE would give. */
LN_INLINE ln_vf lowest_weight(ln_vu words, size_t bits, ln_vf zeros, ln_vf scales) {
    return ln_vmul(ln_vsub(ln_vfloat((ln_vi)(words & ((1u << bits) - 1))), zeros), scales);
}

typedef ln_vf column_vectors[LN_NARROW_VECTORS];

/* Adds one term with the lowest weight of each word, and shifts that weight out. */
LN_INLINE void add_term(column_vectors sums, ln_vu words[LN_NARROW_VECTORS], const column_vectors zeros, float input,
                        size_t bits) {
    LN_UNROLLED(j, LN_NARROW_VECTORS) {
        const ln_vf weight = ln_vsub(ln_vfloat((ln_vi)(words[j] & ((1u << bits) - 1))), zeros[j]);
        sums[j] = ln_vfma(sums[j], weight, ln_vsplat(input));
        words[j] >>= (uint32_t)bits;
    }
}

/* The scales are the same throughout a block, so they are left to the caller. */
LN_INLINE void sum_block(column_vectors sums, const ln_narrow_layout *n, const char *block, const float *input,
                         int bits) {
    enum { AHEAD_BYTES = 2048 };
    column_vectors zeros;
    LN_UNROLLED(j, LN_NARROW_VECTORS) {
        zeros[j] = ln_block_zeros(n, block, (size_t)j);
        sums[j] = ln_vsplat(0);
    }
    const char *w = block;
    for (const float *end = input + n->block_terms; input != end; w += LN_NARROW_PITCH) {
        ln_vu words[LN_NARROW_VECTORS];
        LN_UNROLLED(j, LN_NARROW_VECTORS)
            words[j] = (ln_vu)ln_vloadi(w + (size_t)j * LN_BYTES);
        LN_UNROLLED(line, LN_NARROW_PITCH / LN_ALIGNMENT)
            ln_prefetch_line(w, AHEAD_BYTES + (size_t)line * LN_ALIGNMENT);
        if (UNROLL_WORDS && end - input >= WORD_BITS / bits) {
            LN_UNROLLED(term, WORD_BITS / bits)
                add_term(sums, words, zeros, *input++, (size_t)bits);
        } else {
            for (int term = 0; term < WORD_BITS / bits && input != end; term++)
                add_term(sums, words, zeros, *input++, (size_t)bits);
        }
    }
}

LN_INLINE void multiply_row(const ln_gemm *g, size_t row, int bits) {
    const ln_narrow_layout n = *g->narrow;
    const float *input = (const float *)g->rows[row];
    const char *block = g->panel;
    column_vectors sums, block_sums;
    LN_UNROLLED(j, LN_NARROW_VECTORS)
        sums[j] = ln_vload((const float *)g->bias + (size_t)j * LN_LANES);
    for (size_t b = 0; b < n.blocks; b++, block += LN_NARROW_COLUMNS * ln_narrow_block_bytes(&n)) {
        sum_block(block_sums, &n, block, input + b * n.block_terms, bits);
        LN_UNROLLED(j, LN_NARROW_VECTORS)
            sums[j] = ln_vfma(sums[j], block_sums[j], ln_block_scales(&n, block, (size_t)j));
    }
    for (size_t j = 0; j * LN_LANES < g->n; j++)
        ln_finish_floats(g, row, j * LN_LANES, sums[j]);
}

static void few_rows(const ln_gemm *g) {
    for (size_t row = 0; row < g->m; row++)
        if (g->narrow->bits == 2)
            multiply_row(g, row, 2);
        else if (g->narrow->bits == 4)
            multiply_row(g, row, 4);
        else
            multiply_row(g, row, 8);
}

/* Some terms of one block, for one vector of columns. */
LN_INLINE void widen_vector(const ln_narrow_layout *n, const char *block, size_t vector, size_t first_term,
                            size_t terms, ln_target to, size_t bits) {
    const size_t per_word = WORD_BITS / bits;
    const ln_vf scales = ln_block_scales(n, block, vector), zeros = ln_block_zeros(n, block, vector);
    const char *w = block + first_term / per_word * LN_NARROW_PITCH + vector * LN_BYTES;
    for (size_t skipped = first_term % per_word; terms; w += LN_NARROW_PITCH, skipped = 0) {
        ln_vu words = (ln_vu)ln_vloadi(w);
        for (size_t i = 0; i < skipped; i++)
            words >>= (uint32_t)bits;
        const size_t count = ln_min(terms, per_word - skipped);
        for (size_t i = 0; i < count; i++, words >>= (uint32_t)bits, to.data += to.pitch)
            ln_vstore(to.data, lowest_weight(words, bits, zeros, scales));
        terms -= count;
    }
}

/* Each width gets code of its own, since GCC 12 for Armv7 miscompiles a vector's shift by a variable in these loops. */
static void widen(const ln_narrow_layout *layout, const void *panel, size_t first_column, size_t columns,
                  size_t first_term, size_t terms, float *to) {
    const ln_narrow_layout n = *layout;
    const size_t block_bytes = LN_NARROW_COLUMNS * ln_narrow_block_bytes(&n);
    const char *block = (const char *)panel + first_term / n.block_terms * block_bytes;
    for (size_t within = first_term % n.block_terms; terms; block += block_bytes, within = 0) {
        const size_t count = ln_min(terms, n.block_terms - within);
        for (size_t column = 0; column < columns; column += LN_LANES) {
            const size_t vector = (first_column + column) / LN_LANES;
            const ln_target target = {(char *)(to + column), columns * sizeof(float)};
            if (n.bits == 2)
                widen_vector(&n, block, vector, within, count, target, 2);
            else if (n.bits == 4)
                widen_vector(&n, block, vector, within, count, target, 4);
            else
                widen_vector(&n, block, vector, within, count, target, 8);
        }
        terms -= count;
        to += count * columns;
    }
}

LN_INSTALL(weight_only) {
    const float term_cycles = 0.6f * LN_NARROW_VECTORS;
    kernels->weight_only.widen = widen;
    kernels->weight_only.few_rows = (ln_gemm_kernel){.run = few_rows,
                                                     .variant = "narrow weights",
                                                     .tile_rows = LN_USUAL_TILE_ROWS,
                                                     .panel = LN_NARROW_COLUMNS,
                                                     .column_granule = LN_NARROW_COLUMNS,
                                                     .group = 1,
                                                     .input_size = sizeof(float),
                                                     .cycles = {term_cycles, 2 * term_cycles, term_cycles}};
}
