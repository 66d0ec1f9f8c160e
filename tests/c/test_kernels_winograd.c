/* Winograd's algorithm against the reference. */
#include "base/cpu.h"
#include "support/trial.h"

static void floats_match_on_whole_and_partial_tiles(void **state) {
    (void)state;
    static const struct {
        trial_window window;
        int32_t batches, height, width;
        const char *kernel;
    } cases[] = {
        {{3, 3, 1, 1, true}, 1, 23, 22, "winograd"},        {{3, 3, 1, 1, false}, 2, 21, 19, "winograd"},
        {{3, 3, 1, 1, true}, 40, 2, 2, "winograd f32 4x4"}, {{3, 3, 1, 1, true}, 30, 4, 4, "winograd f32 6x6"},
        {{5, 5, 1, 1, true}, 1, 13, 11, "winograd"},        {{5, 5, 1, 1, true}, 40, 2, 2, "winograd f32 6x6"},
        {{1, 7, 1, 1, true}, 1, 9, 17, "winograd f32 1-D"}, {{7, 1, 1, 1, true}, 1, 17, 9, "winograd f32 1-D"},
        {{1, 5, 1, 1, true}, 1, 9, 15, "winograd f32 1-D"}, {{1, 5, 1, 1, true}, 1, 60, 2, "winograd f32 1-D"},
        {{3, 2, 1, 1, true}, 1, 35, 9, "winograd f32 1-D"}, {{2, 3, 1, 1, true}, 1, 60, 4, "winograd f32 1-D"},
        {{2, 3, 1, 1, true}, 1, 99, 2, "winograd f32 1-D"},
    };
    for (size_t i = 0; i < LN_COUNT(cases); i++) {
        trial t = trial_begin(i % 3 ? FLOAT32 : FLOAT16_WEIGHTS);
        int32_t depth = 61 + (int32_t)i, channels = i == 1 || i == 7 ? 23 + (int32_t)i : 77 - (int32_t)i;
        int32_t x = trial_input(&t, INTS(cases[i].batches, cases[i].height, cases[i].width, depth));
        int32_t y = trial_convolution(&t, x, cases[i].window, depth, channels);
        if (i % 2 == 0) {
            int32_t residual = trial_input(&t, INTS(cases[i].batches, cases[i].height, cases[i].width, channels));
            y = trial_node(&t, "ADD", INTS(y, residual));
        }
        trial_set(&t, "fused_activation_function", LINNET_ACTIVATION_RELU);
        trial_check(&t, y, cases[i].kernel, "case %zu", i);
    }
}

/* NEON multiplies bytes so much faster than int16 that a line of two outputs saves too little. */
#if defined(__x86_64__)
#define TWO_OUTPUTS "winograd q8 1-D"
#else
#define TWO_OUTPUTS "conv q8"
#endif

/* With byte dot products, the direct kernel is mostly the better one. */
static void bytes_match_exactly_on_whole_and_partial_tiles(void **state) {
    (void)state;
    static const struct {
        trial_window window;
        int32_t batches, height, width;
        const char *kernel;
    } cases[] = {
        {{3, 3, 1, 1, true}, 1, 23, 22, "winograd q8"},     {{3, 3, 1, 1, false}, 2, 17, 13, "winograd q8"},
        {{3, 3, 1, 1, true}, 84, 2, 2, "winograd q8 4x4"},  {{3, 3, 1, 1, true}, 50, 4, 4, "winograd q8 6x6"},
        {{5, 5, 1, 1, true}, 1, 13, 11, "winograd q8 1-D"}, {{1, 7, 1, 1, true}, 1, 12, 23, TWO_OUTPUTS},
        {{7, 1, 1, 1, true}, 1, 23, 12, TWO_OUTPUTS},       {{1, 5, 1, 1, true}, 1, 301, 2, TWO_OUTPUTS},
        {{3, 2, 1, 1, true}, 1, 47, 9, "winograd q8 1-D"},  {{2, 3, 1, 1, true}, 1, 108, 4, "winograd q8 1-D"},
        {{2, 3, 1, 1, true}, 1, 301, 2, TWO_OUTPUTS},       {{2, 3, 1, 1, true}, 1, 70, 6, "winograd q8 1-D"},
    };
    for (flavour f = INT8; f <= UINT8; f++)
        for (size_t i = 0; i < LN_COUNT(cases); i++) {
            trial t = trial_begin(f);
            t.dotless_kernel = cases[i].kernel;
            int32_t depth = 62 + 2 * (int32_t)i, channels = f == INT8 ? 77 - (int32_t)i : 59 + (int32_t)i;
            int32_t x = trial_input(&t, INTS(cases[i].batches, cases[i].height, cases[i].width, depth));
            int32_t y = trial_convolution(&t, x, cases[i].window, depth, channels);
            trial_set(&t, "fused_activation_function", i % 2 ? LINNET_ACTIVATION_RELU_N1_TO_1 : LINNET_ACTIVATION_NONE);
            trial_check(&t, y, "", "case %zu", i);
        }
}

/* Every `spacing`th weight is -128, and the inputs lie 191 below their zero point on average. */
static void check_large_sums(int32_t depth, size_t spacing, const char *kernel) {
    enum { CHANNELS = 32, MOST_DEPTH = 176 };
    static int8_t values[CHANNELS * 9 * MOST_DEPTH];
    for (size_t i = 0; i < LN_COUNT(values); i++)
        values[i] = (int8_t)(i % spacing ? 1 : INT8_MIN);
    trial t = trial_begin(INT8);
    t.extreme_bytes = true;
    t.dotless_kernel = kernel;
    int32_t x = trial_input(&t, INTS(1, 28, 28, depth)),
            w = sketch_constant(t.builder, LINNET_INT8, values, INTS(CHANNELS, 3, 3, depth));
    int32_t y = trial_node(&t, "CONV_2D", INTS(x, w, trial_bias(&t, CHANNELS)));
    trial_set(&t, "stride_h", 1);
    trial_set(&t, "stride_w", 1);
    linnet_builder_set_quantization(t.builder, x, &(float){1}, &(int32_t){INT8_MAX}, 1, 0, 0, NULL);
    linnet_builder_set_quantization(t.builder, w, &(float){1}, NULL, 1, 0, 0, NULL);
    linnet_builder_set_quantization(t.builder, y, &(float){0x1p18f}, &(int32_t){INT8_MIN}, 1, 0, 0, NULL);
    trial_check(&t, y, "", "depth %d, spacing %zu", depth, spacing);
}

/* Of a sum, 6 by 6 points keep 26 bits. */
static void the_largest_tile_is_used_only_where_no_sum_can_outgrow_it(void **state) {
    (void)state;
    check_large_sums(114, 1, "winograd q8 6x6");
    check_large_sums(176, 1, "winograd q8 4x4");
    check_large_sums(176, 2, "winograd q8 6x6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_match_on_whole_and_partial_tiles),
        cmocka_unit_test(bytes_match_exactly_on_whole_and_partial_tiles),
        cmocka_unit_test(the_largest_tile_is_used_only_where_no_sum_can_outgrow_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
