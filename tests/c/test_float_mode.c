/* All threads compute in one floating-point mode, whatever the caller's is. */
#include <fenv.h>
#include <float.h>
#include <string.h>

#include "support/sketch.h"

enum { COUNT = 1 << 19 }; /* Enough for the work to be shared. */

static linnet_runner *multiplier(float factor, const char *backend) {
    linnet_builder *builder = sketch_begin();
    int32_t x = sketch_tensor(builder, LINNET_FLOAT32, INTS(COUNT));
    int32_t y = sketch_node(builder, "MUL", LINNET_FLOAT32,
                            INTS(x, sketch_constant(builder, LINNET_FLOAT32, &factor, NO_INTS)));
    sketch_ends(builder, INTS(x), INTS(y));
    return sketch_runner(builder, sketch_options("threads", "3", "backends", backend, NULL));
}

static void expect_everywhere(linnet_runner *runner, float input, float output) {
    float *inputs = linnet_runner_input_data(runner, 0);
    for (size_t i = 0; i < COUNT; i++)
        inputs[i] = input;
    expect_ok(linnet_runner_run(runner, &error));
    const float *outputs = linnet_tensor_data(linnet_runner_output(runner, 0));
    assert_memory_equal(outputs, &output, sizeof output);
    assert_memory_equal(outputs, outputs + 1, (COUNT - 1) * sizeof output);
}

static void denormals_are_zero_in_a_run_and_not_after_it(void **state) {
    (void)state;
    for (int fast = 0; fast < 2; fast++) {
        linnet_runner *smaller = multiplier(0.25f, fast ? "cpu" : "reference"),
                      *larger = multiplier(8, fast ? "cpu" : "reference");
        expect_everywhere(smaller, FLT_MIN, 0);
        expect_everywhere(larger, FLT_MIN / 2, 0);
        linnet_runner_destroy(smaller);
        linnet_runner_destroy(larger);
    }
    volatile float least = FLT_MIN, quarter = least / 4;
    assert_true(quarter * 4 == least);
}

static void the_callers_rounding_neither_counts_nor_changes(void **state) {
    (void)state;
    const float step = 1 + FLT_EPSILON, nearest_square = 1 + 2 * FLT_EPSILON;
    assert_int_equal(fesetround(FE_UPWARD), 0);
    linnet_runner *runner = multiplier(step, "cpu");
    expect_everywhere(runner, step, nearest_square);
    volatile float factor = step, square = factor * factor;
    fesetround(FE_TONEAREST);
    assert_true(square > nearest_square);
    linnet_runner_destroy(runner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(denormals_are_zero_in_a_run_and_not_after_it),
        cmocka_unit_test(the_callers_rounding_neither_counts_nor_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
