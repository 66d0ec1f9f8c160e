/* The walk over register tiles that the float and integer products share. */
#ifndef LN_BACKENDS_CPU_KERNELS_GEMM_H
#define LN_BACKENDS_CPU_KERNELS_GEMM_H

#include "backends/cpu/simd/simd.h"

enum { LN_PANEL_VECTORS = LN_REGISTERS == 32 ? 4 : 2, LN_TILE_ROWS = 8 };

/* Spreads the fetching of the next panel evenly over the turns of this one's inner loop. */
typedef struct ln_prefetcher {
    uintptr_t next;
    size_t step;
} ln_prefetcher;

LN_INLINE void ln_prefetch_next(ln_prefetcher *ahead) {
    __builtin_prefetch((const void *)ahead->next, 0, 2);
    ahead->next += ahead->step;
}

/* Computes rows from `first` on, as many as `height` or as are left, by `vectors` of columns. */
typedef void ln_tile_fn(const ln_gemm *gemm, size_t first, ln_prefetcher *ahead, int height, int vectors);

LN_INLINE void ln_walk_rows(const ln_gemm *gemm, ln_tile_fn *tile, int vectors) {
    const int height = vectors == LN_PANEL_VECTORS ? 6 : LN_TILE_ROWS;
    const ln_gemm g = *gemm; /* A private copy, which no store through `out` can change. */
    size_t turns = ln_div_up(g.m, (size_t)height) * g.runs * g.depth, first = 0;
    ln_prefetcher ahead = {(uintptr_t)(g.ahead_bytes ? g.ahead : g.panel),
                           g.ahead_bytes ? ln_div_up(g.ahead_bytes, turns) : 0};
    for (; first + (size_t)height / 2 < g.m; first += (size_t)height)
        tile(&g, first, &ahead, height, vectors);
    if (first + 1 == g.m)
        tile(&g, first, &ahead, 1, vectors);
    else if (first < g.m)
        tile(&g, first, &ahead, height / 2, vectors);
}

LN_INLINE void ln_walk_panel(const ln_gemm *gemm, ln_tile_fn *tile) {
    size_t vectors = ln_div_up(gemm->n, LN_LANES);
    if (vectors == 1)
        ln_walk_rows(gemm, tile, 1);
    else if (vectors == 2 || LN_PANEL_VECTORS == 2)
        ln_walk_rows(gemm, tile, 2);
    else if (vectors == 3)
        ln_walk_rows(gemm, tile, 3);
    else
        ln_walk_rows(gemm, tile, 4);
}

#endif
