/* The walk over register tiles that the float and integer products share. */
#ifndef LN_BACKENDS_CPU_KERNELS_GEMM_H
#define LN_BACKENDS_CPU_KERNELS_GEMM_H

#include "backends/cpu/kernels/tiled_kernel.h"

enum { LN_TILE_ROWS = 8 };

/* Computes rows from `first` on, as many as `height` or as are left, by `vectors` of columns. */
typedef void ln_tile_fn(const ln_gemm *gemm, size_t first, int height, int vectors);

LN_INLINE void ln_walk_rows(const ln_gemm *gemm, ln_tile_fn *tile, int vectors) {
    const int height = vectors == LN_PANEL_VECTORS ? LN_USUAL_TILE_ROWS : LN_TILE_ROWS;
    const ln_gemm g = *gemm; /* A private copy, which no store through `out` can change. */
    size_t first = 0;
    for (; first + (size_t)height / 2 < g.m; first += (size_t)height)
        tile(&g, first, height, vectors);
    if (first + 1 == g.m)
        tile(&g, first, 1, vectors);
    else if (first < g.m)
        tile(&g, first, height / 2, vectors);
}

LN_INLINE void ln_walk_panel(const ln_gemm *gemm, ln_tile_fn *tile, size_t lanes) {
    size_t vectors = ln_div_up(lanes, LN_LANES);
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
