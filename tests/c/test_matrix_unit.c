/* A kernel of the kind that matrix units want, with tiles of 16 by 16 and inputs in a layout of its own, plugs into the
 * product step by its description alone. */
#include <stdatomic.h>

#include "backends/cpu/kernels.h"
#include "support/trial.h"

enum { TILE = 16 };

static atomic_size_t whole_tiles;

static size_t terms_of(const ln_gemm *g) { return g->strips * g->groups; }

static size_t packed_input_bytes(const ln_gemm *g) { return ln_round_up(g->m, TILE) * terms_of(g) * sizeof(float); }

/* Tile by tile, and within a tile term by term. */
static void pack_inputs(const ln_gemm *g, void *packed) {
    float *to = packed;
    for (size_t first = 0; first < g->m; first += TILE)
        for (size_t term = 0; term < terms_of(g); term++)
            for (size_t row = first; row < first + TILE; row++)
                *to++ = row < g->m ? ((const float *)g->rows[term / g->groups * g->table_pitch + row])[term % g->groups]
                                   : 0;
}

static void store_row(const ln_gemm *g, size_t row, const float *sums) {
    const float *residual = (const float *)ln_source_from(g->epilogue.residual, row).data;
    float *out = (float *)ln_target_from(g->out, row).data;
    for (size_t j = 0; j < g->n; j++)
        out[j] =
            ln_clamp_float(sums[j] + ((const float *)g->bias)[j] + (residual ? residual[j] : 0), g->epilogue.range);
}

static void multiply(const ln_gemm *g) {
    const float *inputs = g->packed_inputs;
    for (size_t first = 0; first < g->m; first += TILE) {
        float sums[TILE][TILE] = {{0}};
        const float *weights = g->panel;
        for (size_t term = 0; term < terms_of(g); term++, inputs += TILE, weights += TILE)
            for (size_t i = 0; i < TILE; i++)
                for (size_t j = 0; j < TILE; j++)
                    sums[i][j] += inputs[i] * weights[j];
        for (size_t row = first; row < ln_min(first + TILE, g->m); row++)
            store_row(g, row, sums[row - first]);
        whole_tiles += first + TILE <= g->m;
    }
}

static void install(ln_kernels *kernels) {
    kernels->gemm_f32[LN_GEMM_MATRIX_UNIT] = (ln_gemm_kernel){.run = multiply,
                                                              .variant = "test unit",
                                                              .tile_rows = TILE,
                                                              .panel = TILE,
                                                              .column_granule = TILE,
                                                              .group = 1,
                                                              .input_size = sizeof(float),
                                                              .weight_size = sizeof(float),
                                                              .pack_inputs = pack_inputs,
                                                              .packed_input_bytes = packed_input_bytes,
                                                              .cycles = {0.01f, 0.02f, 0.01f}};
}

static trial begin(void) {
    trial t = trial_begin(FLOAT32);
    t.install_kernels = install;
    t.always = true;
    whole_tiles = 0;
    return t;
}

static void it_multiplies_matrices_with_a_residual(void **state) {
    (void)state;
    for (int32_t rows = 17; rows < 300; rows += 131) {
        trial t = begin();
        int32_t x = trial_input(&t, INTS(rows, 45)), other = trial_input(&t, INTS(rows, 70));
        int32_t w = trial_weights(&t, 0, 45, INTS(70, 45));
        int32_t y = trial_node(&t, "FULLY_CONNECTED", INTS(x, w, trial_bias(&t, 70)));
        trial_check(&t, trial_node(&t, "ADD", INTS(y, other)), "matmul f32, test unit", "%d rows", rows);
        assert_true(whole_tiles > 0);
    }
}

static void it_convolves_across_borders(void **state) {
    (void)state;
    trial t = begin();
    int32_t x = trial_input(&t, INTS(2, 19, 23, 20));
    int32_t y = trial_convolution(&t, x, (trial_window){3, 3, 2, 1, true}, 20, 50);
    trial_set(&t, "fused_activation_function", LINNET_ACTIVATION_RELU);
    trial_check(&t, y, "conv f32, test unit", "stride 2");
    assert_true(whole_tiles > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_multiplies_matrices_with_a_residual),
                                       cmocka_unit_test(it_convolves_across_borders)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
