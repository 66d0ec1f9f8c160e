/* The float32 matrix kernel. Each sum runs through its terms in order, whatever the tile. */
#include "backends/cpu/kernels/burn_f32.h"
#include "backends/cpu/kernels/gemm.h"

LN_INLINE ln_vf load_part(const char *row, int vector, int vectors, size_t tail) {
    const char *from = row + (size_t)vector * LN_BYTES;
    return vector + 1 < vectors ? ln_vload(from) : ln_vload_some(from, tail);
}

LN_INLINE void finish(const ln_gemm *g, size_t first, ln_vf sums[][4], int height, int vectors) {
    const size_t rows = g->m - first, tail = g->n - (size_t)(vectors - 1) * LN_LANES;
    LN_UNROLLED(i, height) {
        if (i > height / 2 - 2 && (size_t)i >= rows)
            break;
        if (g->epilogue.residual.data)
            LN_UNROLLED(j, vectors)
                sums[i][j] = ln_vadd(
                    sums[i][j], load_part(ln_source_at(g->epilogue.residual, first + (size_t)i), j, vectors, tail));
        char *row = ln_target_from(g->out, first + (size_t)i).data;
        LN_UNROLLED(j, vectors - 1)
            ln_vstore(row + (size_t)j * LN_BYTES, ln_vclamp(sums[i][j], g->epilogue.range));
        ln_vstore_some(row + (size_t)(vectors - 1) * LN_BYTES, ln_vclamp(sums[i][vectors - 1], g->epilogue.range),
                       tail);
    }
}

LN_INLINE void tile(const ln_gemm *g, size_t first, int height, int vectors) {
    const size_t rows = g->m - first, tail = g->n - (size_t)(vectors - 1) * LN_LANES;
    char *const out = g->out.data + first * g->out.pitch;
    ln_vf sums[LN_TILE_ROWS][4];
    if (g->start == LN_START_FROM_BIAS) {
        LN_UNROLLED(j, vectors) {
            ln_vf bias = ln_vload((const char *)g->bias + (size_t)j * LN_BYTES);
            LN_UNROLLED(i, height)
                sums[i][j] = bias;
        }
    } else {
        LN_UNROLLED(i, height)
            LN_UNROLLED(j, vectors) {
                sums[i][j] = load_part(out + ln_min((size_t)i, rows - 1) * g->out.pitch, j, vectors, tail);
            }
    }

    const char *w = g->panel;
    const size_t end = g->skip + g->groups * sizeof(float);
    for (size_t strip = 0; strip < g->strips; strip++) {
        const char *a[LN_TILE_ROWS];
        LN_UNROLLED(i, height)
            a[i] = g->rows[strip * g->table_pitch + first + (size_t)i];
        const char *ahead = ln_weights_to_prefetch(g, first, strip);
        size_t k = g->skip;
        do {
            if (vectors == LN_PANEL_VECTORS && height == LN_USUAL_TILE_ROWS)
                ln_prefetch_line(ahead, k * LN_PREFETCH_RATE);
            ln_vf weights[4];
            LN_UNROLLED(j, vectors)
                weights[j] = ln_vloaded_once(ln_vload(w + (size_t)j * LN_BYTES));
            LN_UNROLLED(i, height) {
                ln_vf input = ln_vsplat(*(const float *)(a[i] + k));
                LN_UNROLLED(j, vectors)
                    sums[i][j] = ln_vfma(sums[i][j], input, weights[j]);
            }
            w += g->group_pitch;
            k += sizeof(float);
        } while (k != end);
    }

    finish(g, first, sums, height, vectors);
}

static void gemm(const ln_gemm *g) { ln_walk_panel(g, tile, g->n); }

#ifdef LN_SIMD_AVX512
/* With one or two vectors of columns, the plain tile waits for its broadcasts, and 8 or 24 columns leave lanes idle.
 * Here each column has two lanes, for the even and the odd terms, and one broadcast brings an input for both. */
LN_INLINE void add_pair(ln_vf sums[][4], const char *const *a, size_t k, const char *w, bool half, int height,
                        int vectors) {
    ln_vf weights[4];
    LN_UNROLLED(j, vectors)
        weights[j] = ln_vloaded_once(ln_vload(w + (size_t)j * LN_BYTES));
    LN_UNROLLED(i, height) {
        uint64_t pair = 0;
        memcpy(&pair, a[i] + k, half ? sizeof(float) : sizeof pair);
        ln_vf inputs = half ? (ln_vf)_mm512_maskz_broadcastss_ps(0x5555, _mm_load_ss((const float *)(a[i] + k)))
                            : (ln_vf)_mm512_set1_epi64((long long)pair);
        LN_UNROLLED(j, vectors)
            sums[i][j] = ln_vfma(sums[i][j], inputs, weights[j]);
    }
}

LN_INLINE void paired_tile(const ln_gemm *g, size_t first, int height, int vectors) {
    ln_vf sums[LN_TILE_ROWS][4];
    LN_UNROLLED(i, height)
        LN_UNROLLED(j, 4)
            sums[i][j] = ln_vsplat(0);
    const char *w = g->panel;
    const size_t end = g->skip + (g->groups - (g->last_group_terms == 1)) * 2 * sizeof(float);
    for (size_t strip = 0; strip < g->strips; strip++) {
        const char *a[LN_TILE_ROWS];
        LN_UNROLLED(i, height)
            a[i] = g->rows[strip * g->table_pitch + first + (size_t)i];
        for (size_t k = g->skip; k != end; k += 2 * sizeof(float), w += g->group_pitch)
            add_pair(sums, a, k, w, false, height, vectors);
        if (g->last_group_terms == 1) {
            add_pair(sums, a, end, w, true, height, vectors);
            w += g->group_pitch;
        }
    }
    const int folded = (vectors + 1) / 2;
    const ln_vi even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    LN_UNROLLED(j, folded) {
        ln_vf bias = load_part(g->bias, j, folded, g->n - (size_t)(folded - 1) * LN_LANES);
        LN_UNROLLED(i, height) {
            ln_vf low = sums[i][2 * j], high = sums[i][2 * j + 1];
            sums[i][j] = bias + (_mm512_permutex2var_ps(low, (__m512i)even, high) +
                                 _mm512_permutex2var_ps(low, (__m512i)(even + 1), high));
        }
    }
    finish(g, first, sums, height, folded);
}

static void paired(const ln_gemm *g) { ln_walk_panel(g, paired_tile, 2 * g->n); }
#endif

LN_INSTALL(gemm_f32) {
    kernels->lanes = LN_LANES;
    kernels->real_size = sizeof(float);
    const ln_gemm_cycles cycles =
        LN_LANES == 16 ? (ln_gemm_cycles){0.9f, 1.15f, 0.5f} : (ln_gemm_cycles){0.65f, 1, 0.5f};
    kernels->gemm_f32[LN_GEMM_PLAIN] = ln_tiled_kernel(gemm, 1, sizeof(float), sizeof(float), cycles);
    kernels->gemm_f32[LN_GEMM_PLAIN].starts_from_output = true;
#ifdef LN_SIMD_AVX512
    kernels->gemm_f32[LN_GEMM_PAIRED] = (ln_gemm_kernel){.run = paired,
                                                         .variant = "paired",
                                                         .tile_rows = LN_USUAL_TILE_ROWS,
                                                         .panel = (size_t)2 * LN_LANES,
                                                         .column_granule = LN_LANES / 2,
                                                         .group = 2,
                                                         .input_size = sizeof(float),
                                                         .weight_size = sizeof(float),
                                                         .one_panel_only = true,
                                                         .stops_at_last_term = true,
                                                         .cycles = cycles};
#endif
    kernels->burn_f32 = ln_burn_f32;
}
