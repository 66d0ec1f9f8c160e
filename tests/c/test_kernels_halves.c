/* precision=fp16 against the reference. Only Armv8.2 cores have the kernels; elsewhere the option must change nothing.
 */
#include "base/cpu.h"
#include "support/trial.h"

static const trial_window pointwise = {1, 1, 1, 1, true};

static trial begin_half(flavour f) {
    trial t = trial_begin(f);
    t.half = true;
    t.absent_kernel = "f32";
    return t;
}

/* A tensor that is in float16, as only a layer with weights starts one. */
static int32_t half_tensor(trial *t, int32_t height, int32_t width, int32_t channels) {
    return trial_convolution(t, trial_input(t, INTS(1, height, width, 5)), pointwise, 5, channels);
}

static void products_match_on_every_partial_tile(void **state) {
    (void)state;
    for (int32_t columns = 1; columns <= 65; columns++) {
        trial t = begin_half(columns % 2 ? FLOAT32 : FLOAT16_WEIGHTS);
        int32_t rows = 1 + columns % 17, depth = columns % 8 ? 1 + columns % 19 : 700 + columns;
        int32_t x = trial_input(&t, INTS(rows, depth)), w = trial_weights(&t, 0, depth, INTS(columns, depth));
        int32_t y = trial_node(&t, "FULLY_CONNECTED", INTS(x, w, trial_bias(&t, columns)));
        trial_set(&t, "fused_activation_function", columns % 3 ? LINNET_ACTIVATION_NONE : LINNET_ACTIVATION_RELU6);
        trial_check(&t, y, "matmul f16", "%d x %d x %d", rows, depth, columns);
    }
}

static void convolutions_match_with_a_residual(void **state) {
    (void)state;
    static const trial_window windows[] = {{3, 3, 1, 1, true}, {3, 3, 1, 2, true}, {2, 9, 1, 1, true}};
    for (int32_t channels = 2; channels <= 70; channels += 4) {
        trial t = begin_half(FLOAT32);
        t.absent_kernel = "add";
        int32_t x = half_tensor(&t, 5, channels < 10 ? 70 : 7, channels);
        int32_t y = trial_node(&t, "ADD", INTS(x, trial_convolution(&t, x, windows[channels % 3], channels, channels)));
        trial_set(&t, "fused_activation_function", LINNET_ACTIVATION_RELU);
        trial_check(&t, y, "conv f16", "%d channels", channels);
    }
}

static void transposed_convolutions_match(void **state) {
    (void)state;
    trial t = begin_half(FLOAT32);
    int32_t x = trial_input(&t, INTS(2, 3, 5, 7)), shape = trial_ints(&t, INTS(2, 6, 10, 11));
    int32_t w = trial_weights(&t, 0, 63, INTS(11, 3, 3, 7));
    int32_t y = trial_node(&t, "TRANSPOSE_CONV", INTS(shape, w, x, trial_bias(&t, 11)));
    trial_set(&t, "padding", LINNET_PADDING_SAME);
    trial_set(&t, "stride_h", 2);
    trial_set(&t, "stride_w", 2);
    trial_check(&t, y, "conv f16", "stride 2");
}

static void depthwise_and_max_pool_match_on_every_remainder(void **state) {
    (void)state;
    static const trial_window windows[] = {{3, 3, 1, 1, true}, {3, 3, 2, 1, true},  {5, 5, 1, 1, true},
                                           {3, 3, 1, 2, true}, {5, 5, 2, 1, false}, {2, 3, 1, 1, false},
                                           {7, 7, 1, 1, true}};
    for (int32_t channels = 2; channels <= 57; channels++) {
        trial t = begin_half(FLOAT32);
        int32_t x = trial_input(&t, INTS(1, 6, 9 + channels % 11, channels));
        int32_t y = trial_depthwise(&t, x, windows[(size_t)channels % LN_COUNT(windows)], channels);
        if (channels % 3 == 0) {
            y = trial_move(&t, "MAX_POOL_2D", INTS(y));
            trial_set(&t, "filter_height", 2);
            trial_set(&t, "filter_width", 3);
            trial_set(&t, "stride_h", 1);
            trial_set(&t, "stride_w", 2);
        }
        trial_check(&t, y, channels % 3 ? "depthwise f16" : "max pool f16", "%d channels", channels);
    }
}

static void arithmetic_follows_its_operands(void **state) {
    (void)state;
    static const char *const ops[][2] = {
        {"ADD", "add f16"},         {"SUB", "subtract f16"},          {"MUL", "multiply f16"},
        {"MAXIMUM", "maximum f16"}, {"MINIMUM", "minimum f16"},       {"PRELU", "prelu f16"},
        {"NEG", "negate f16"},      {"HARD_SWISH", "hard swish f16"}, {"LEAKY_RELU", "leaky relu f16"}};
    for (size_t op = 0; op < LN_COUNT(ops); op++)
        for (int32_t channels = 3; channels <= 47; channels += 11) {
            trial t = begin_half(FLOAT32);
            int32_t a = half_tensor(&t, 3, 5, channels);
            int32_t b = op >= 6        ? -1
                        : channels % 2 ? trial_bias(&t, channels)
                                       : half_tensor(&t, 1, 5, op == 5 ? channels : 1);
            int32_t y = trial_node(&t, ops[op][0], (const int32_t[]){a, b}, op >= 6 ? 1 : 2);
            trial_check(&t, y, ops[op][1], "%s on %d channels", ops[op][0], channels);
        }
}

static void moved_halves_are_widened_only_at_the_end(void **state) {
    (void)state;
    trial t = begin_half(FLOAT32);
    int32_t y = trial_move(&t, "CONCATENATION", INTS(half_tensor(&t, 4, 6, 9), half_tensor(&t, 4, 6, 3)));
    trial_set(&t, "axis", 3);
    int32_t amounts = sketch_constant(t.builder, LINNET_INT32, (const int32_t[]){0, 0, 1, 2, 0, 1, 2, 0}, INTS(4, 2));
    y = trial_move(&t, "PADV2", INTS(y, amounts, sketch_constant(t.builder, LINNET_FLOAT32, &(float){1.5f}, NO_INTS)));
    y = trial_move(&t, "TRANSPOSE", INTS(y, trial_ints(&t, INTS(0, 3, 1, 2))));
    y = trial_move(&t, "RESHAPE", INTS(y, trial_ints(&t, INTS(7, -1))));
    trial_check(&t, trial_node(&t, "NEG", INTS(y)), "negate f16", "movement");
}

/* These squares are beyond float16, and so would be infinite. */
static void a_norm_stays_in_float32(void **state) {
    (void)state;
    trial t = trial_begin(FLOAT32);
    t.half = true;
    t.least_input = -2000;
    int32_t x = half_tensor(&t, 2, 3, 40), squares = trial_node(&t, "MUL", INTS(x, x));
    int32_t mean = trial_node(&t, "MEAN", INTS(squares, trial_ints(&t, INTS(3))));
    trial_set(&t, "keep_dims", 1);
    trial_check(&t, trial_node(&t, "MUL", INTS(x, trial_node(&t, "RSQRT", INTS(mean)))), "matmul f16", "norm");
}

static void a_constant_beyond_float16_keeps_its_node_in_float32(void **state) {
    (void)state;
    static const float factors[] = {1e6f, 1e-7f};
    for (size_t i = 0; i < LN_COUNT(factors); i++) {
        trial t = trial_begin(FLOAT32);
        t.half = true;
        int32_t x = half_tensor(&t, 2, 3, 16),
                factor = sketch_constant(t.builder, LINNET_FLOAT32, &factors[i], NO_INTS);
        trial_check(&t, trial_node(&t, "MUL", INTS(x, factor)), "multiply f32", "factor %g", factors[i]);
    }
}

static void cores_without_float16_keep_to_float32(void **state) {
    (void)state;
    trial t = trial_begin(FLOAT32);
    t.half_in_vain = true;
    t.absent_kernel = "16";
    trial_check(&t, half_tensor(&t, 3, 5, 20), "matmul f32", "no float16");
}

int main(void) {
    const struct CMUnitTest everywhere[] = {cmocka_unit_test(cores_without_float16_keep_to_float32)};
    const struct CMUnitTest with_kernels[] = {
        cmocka_unit_test(products_match_on_every_partial_tile),
        cmocka_unit_test(convolutions_match_with_a_residual),
        cmocka_unit_test(transposed_convolutions_match),
        cmocka_unit_test(depthwise_and_max_pool_match_on_every_remainder),
        cmocka_unit_test(arithmetic_follows_its_operands),
        cmocka_unit_test(moved_halves_are_widened_only_at_the_end),
        cmocka_unit_test(a_norm_stays_in_float32),
        cmocka_unit_test(a_constant_beyond_float16_keeps_its_node_in_float32),
    };
    return cmocka_run_group_tests(everywhere, NULL, NULL) ||
           (ln_cpu_features() & LN_CPU_FP16 && cmocka_run_group_tests(with_kernels, NULL, NULL));
}
