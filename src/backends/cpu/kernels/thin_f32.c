/* The float32 matrix kernel for up to three columns. Its vectors run along the sums, where the usual kernel's run
 * across the columns and would be mostly idle. */
#include "backends/cpu/simd/simd.h"

enum { ROWS = 4, MOST_COLUMNS = 3 };

typedef float quad __attribute__((vector_size(16)));

LN_INLINE ln_vf add_zipped(ln_vf a, ln_vf b) {
    return ln_vadd((ln_vf)ln_vzip32((ln_vi)a, (ln_vi)b, false), (ln_vf)ln_vzip32((ln_vi)a, (ln_vi)b, true));
}

/* The total of each of four vectors. */
LN_INLINE quad totals(const ln_vf sums[ROWS]) {
    union {
        ln_vf whole;
        quad parts[LN_LANES / 4];
    } mixed = {add_zipped(add_zipped(sums[0], sums[2]), add_zipped(sums[1], sums[3]))};
    quad total = mixed.parts[0];
    LN_UNROLLED(i, LN_LANES / 4 - 1)
        total += mixed.parts[i + 1];
    return total;
}

LN_INLINE void accumulate(ln_vf sums[][ROWS], const char *const *a, size_t at, bool whole, size_t count, const char *w,
                          int columns) {
    ln_vf weights[MOST_COLUMNS];
    LN_UNROLLED(j, columns)
        weights[j] = ln_vload(w + (size_t)j * LN_BYTES);
    LN_UNROLLED(i, ROWS) {
        ln_vf inputs = ln_vloaded_once(whole ? ln_vload(a[i] + at) : ln_vload_some(a[i] + at, count));
        LN_UNROLLED(j, columns)
            sums[j][i] = ln_vfma(sums[j][i], inputs, weights[j]);
    }
}

LN_INLINE void multiply(const ln_gemm *gemm, int columns) {
    const ln_gemm g = *gemm;
    const size_t whole = (g.groups - 1) * LN_BYTES;
    for (size_t first = 0; first < g.m; first += ROWS) {
        ln_vf sums[MOST_COLUMNS][ROWS];
        LN_UNROLLED(j, columns)
            LN_UNROLLED(i, ROWS)
                sums[j][i] = ln_vsplat(0);
        const char *w = g.panel;
        for (size_t strip = 0; strip < g.strips; strip++, w += g.group_pitch) {
            const char *a[ROWS];
            LN_UNROLLED(i, ROWS)
                a[i] = g.rows[strip * g.table_pitch + first + (size_t)i];
            for (size_t at = 0; at < whole; at += LN_BYTES, w += g.group_pitch)
                accumulate(sums, a, at, true, LN_LANES, w, columns);
            accumulate(sums, a, whole, false, g.last_group_terms, w, columns);
        }
        LN_UNROLLED(j, columns) {
            quad results = totals(sums[j]) + ((const float *)g.bias)[j];
            LN_UNROLLED(i, ROWS) {
                size_t row = first + (size_t)i;
                if (row >= g.m)
                    break;
                float result =
                    g.epilogue.residual.data
                        ? results[i] + ((const float *)(g.epilogue.residual.data + row * g.epilogue.residual.pitch))[j]
                        : results[i];
                result = g.epilogue.range.low > result ? g.epilogue.range.low : result;
                ((float *)(g.out.data + row * g.out.pitch))[j] =
                    g.epilogue.range.high < result ? g.epilogue.range.high : result;
            }
        }
    }
}

static void thin(const ln_gemm *g) {
    if (g->n == 1)
        multiply(g, 1);
    else if (g->n == 2)
        multiply(g, 2);
    else
        multiply(g, 3);
}

LN_INSTALL(thin_f32) {
    kernels->gemm_f32[LN_GEMM_THIN] = (ln_gemm_kernel){.run = thin,
                                                       .variant = "thin",
                                                       .tile_rows = LN_USUAL_TILE_ROWS,
                                                       .panel = MOST_COLUMNS,
                                                       .column_granule = 1,
                                                       .group = LN_LANES,
                                                       .input_size = sizeof(float),
                                                       .weight_size = sizeof(float),
                                                       .one_panel_only = true,
                                                       .stops_at_last_term = true,
                                                       .sums_depend_on_lane = true,
                                                       .cycles = {1.2f, 1.2f, 0.5f}};
}