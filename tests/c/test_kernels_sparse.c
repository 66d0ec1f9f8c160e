/* Float products leave out their zero inputs where there are many, and nowhere else. */
#include <stdatomic.h>

#include "backends/cpu/kernels.h"
#include "support/trial.h"

static _Atomic(void (*)(const ln_gemm *, const ln_sparse_gemm *)) real_multiply;
static atomic_size_t sparse_calls;

static void counting_multiply(const ln_gemm *gemm, const ln_sparse_gemm *sparse) {
    sparse_calls++;
    real_multiply(gemm, sparse);
}

static void install(ln_kernels *kernels) {
    if (!kernels->sparse_f32.multiply)
        return;
    real_multiply = kernels->sparse_f32.multiply;
    kernels->sparse_f32.multiply = counting_multiply;
}

static trial begin(void) {
    trial t = trial_begin(FLOAT32);
    t.install_kernels = install;
    t.always = true;
    t.least_input = -6; /* Three in four are negative. */
    sparse_calls = 0;
    return t;
}

/* Where no instruction set has the kernel, it cannot run. */
static void expect_skipping(void) { assert_int_equal(sparse_calls > 0, real_multiply != NULL); }

static int32_t rectified_input(trial *t, const int32_t *dims, size_t rank) {
    return trial_node(t, "RELU", INTS(trial_input(t, dims, rank)));
}

static void matrices_skip_zeros_at_every_edge(void **state) {
    (void)state;
    static const int32_t sizes[][3] = {{24, 128, 32}, {101, 131, 49}, {51, 247, 65}, {31, 64, 203}};
    for (size_t i = 0; i < LN_COUNT(sizes); i++) {
        const int32_t rows = sizes[i][0], columns = sizes[i][1], depth = sizes[i][2];
        trial t = begin();
        int32_t x = rectified_input(&t, INTS(rows, depth)), other = trial_input(&t, INTS(rows, columns));
        int32_t w = trial_weights(&t, 0, depth, INTS(columns, depth));
        int32_t y = trial_node(&t, "FULLY_CONNECTED", INTS(x, w, trial_bias(&t, columns)));
        trial_check(&t, trial_node(&t, "ADD", INTS(y, other)), "matmul f32", "%d by %d by %d", rows, columns, depth);
        expect_skipping();
    }
}

static void convolutions_skip_zeros_across_borders(void **state) {
    (void)state;
    trial t = begin();
    int32_t x = rectified_input(&t, INTS(1, 11, 13, 35));
    int32_t y = trial_convolution(&t, x, (trial_window){3, 3, 2, 1, true}, 35, 140);
    trial_set(&t, "fused_activation_function", LINNET_ACTIVATION_RELU);
    trial_check(&t, y, "conv f32", "stride 2");
    expect_skipping();
}

static void dense_inputs_stay_with_the_dense_kernel(void **state) {
    (void)state;
    trial t = begin();
    int32_t x = trial_input(&t, INTS(40, 64)), w = trial_weights(&t, 0, 64, INTS(128, 64));
    trial_check(&t, trial_node(&t, "FULLY_CONNECTED", INTS(x, w)), "matmul f32", "no zeros");
    assert_int_equal(sparse_calls, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(matrices_skip_zeros_at_every_edge),
                                       cmocka_unit_test(convolutions_skip_zeros_across_borders),
                                       cmocka_unit_test(dense_inputs_stay_with_the_dense_kernel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
