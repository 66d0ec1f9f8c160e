/* The float32 matrix kernel. Each sum runs through its terms in order, whatever the tile. */
#include "backends/cpu/kernels/gemm.h"

LN_INLINE ln_vf load_part(const char *row, int vector, int vectors, size_t tail) {
    const char *from = row + (size_t)vector * LN_BYTES;
    return vector + 1 < vectors ? ln_vload(from) : ln_vload_some(from, tail);
}

LN_INLINE void tile(const ln_gemm *g, size_t first, int height, int vectors) {
    const size_t rows = g->m - first, tail = g->n - (size_t)(vectors - 1) * LN_LANES;
    char *const out = g->out.data + first * g->out.pitch;
    ln_vf sums[LN_TILE_ROWS][4];
    if (g->bias) {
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
    const size_t end = g->skip + g->depth * sizeof(float);
    for (size_t run = 0; run < g->runs; run++) {
        const char *a[LN_TILE_ROWS];
        LN_UNROLLED(i, height)
            a[i] = g->rows[run * g->rows_per_run + first + (size_t)i];
        size_t k = g->skip;
        do {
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

    if (g->residual.data)
        LN_UNROLLED(i, height)
            LN_UNROLLED(j, vectors) {
                const char *row = g->residual.data + (first + ln_min((size_t)i, rows - 1)) * g->residual.pitch;
                sums[i][j] = ln_vadd(sums[i][j], load_part(row, j, vectors, tail));
            }
    LN_UNROLLED(i, height) {
        if (i > height / 2 - 2 && (size_t)i >= rows)
            break;
        char *row = out + (size_t)i * g->out.pitch;
        LN_UNROLLED(j, vectors - 1)
            ln_vstore(row + (size_t)j * LN_BYTES, ln_vclamp(sums[i][j], g->range));
        ln_vstore_some(row + (size_t)(vectors - 1) * LN_BYTES, ln_vclamp(sums[i][vectors - 1], g->range), tail);
    }
}

static void gemm(const ln_gemm *g) { ln_walk_panel(g, tile); }

static uint64_t burn(void) {
    enum { TURNS = 20000, CHAINS = LN_REGISTERS - 4 };
    volatile float opaque = 0.5f;
    ln_vf sums[CHAINS], half = ln_vsplat(opaque);
    LN_UNROLLED(i, CHAINS)
        sums[i] = ln_vsplat(opaque);
    for (int turn = 0; turn < TURNS; turn++)
        LN_UNROLLED(i, CHAINS)
            sums[i] = ln_vfma(half, sums[i], half);
    LN_UNROLLED(i, CHAINS)
        opaque = ln_vtotal(sums[i]);
    return (uint64_t)TURNS * CHAINS * LN_LANES;
}

LN_INSTALL(gemm_f32) {
    kernels->lanes = LN_LANES;
    kernels->gemm_f32 = (ln_gemm_kernel){gemm, (size_t)LN_PANEL_VECTORS * LN_LANES, 1};
    kernels->burn_f32 = burn;
}
