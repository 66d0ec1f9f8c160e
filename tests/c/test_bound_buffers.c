/* Buffers that the caller binds may overlap in any way. */
#include <string.h>

#include "support/sketch.h"

enum { COUNT = 64, BYTES = COUNT * sizeof(float) };

/* From a and b: the reverse of a, then that plus b, then a itself. */
static linnet_runner *three_outputs(const char *backend) {
    linnet_builder *builder = sketch_begin();
    int32_t a = sketch_tensor(builder, LINNET_FLOAT32, INTS(COUNT)),
            b = sketch_tensor(builder, LINNET_FLOAT32, INTS(COUNT));
    int32_t axis = sketch_constant(builder, LINNET_INT32, &(int32_t){0}, INTS(1));
    int32_t reversed = sketch_node(builder, "REVERSE_V2", LINNET_FLOAT32, INTS(a, axis));
    int32_t sum = sketch_node(builder, "ADD", LINNET_FLOAT32, INTS(reversed, b));
    sketch_ends(builder, INTS(a, b), INTS(reversed, sum, a));
    return sketch_runner(builder, sketch_options("backends", backend, NULL));
}

static void compute(const float *a, const float *b, float results[3][COUNT]) {
    for (size_t i = 0; i < COUNT; i++) {
        results[0][i] = a[COUNT - 1 - i];
        results[1][i] = results[0][i] + b[i];
        results[2][i] = a[i];
    }
}

/* Each of the five buffers starts at one of these places: apart, the same, or partly over another. */
static const size_t places[] = {0, COUNT / 4, COUNT, 2 * COUNT};
enum { PLACES = sizeof places / sizeof places[0], MEMORY = 3 * COUNT };

static void check_layout(linnet_runner *runner, size_t layout) {
    float memory[MEMORY], expected[MEMORY], results[3][COUNT];
    size_t at[5];
    for (size_t i = 0; i < 5; i++, layout /= PLACES)
        at[i] = places[layout % PLACES];
    for (size_t i = 0; i < MEMORY; i++)
        memory[i] = expected[i] = (float)(i * i % 101);
    for (size_t i = 0; i < 2; i++)
        expect_ok(linnet_runner_bind_input(runner, i, memory + at[i], BYTES, &error));
    for (size_t i = 0; i < 3; i++)
        expect_ok(linnet_runner_bind_output(runner, i, memory + at[2 + i], BYTES, &error));
    for (int run = 0; run < 2; run++) {
        compute(expected + at[0], expected + at[1], results);
        for (size_t i = 0; i < 3; i++)
            memcpy(expected + at[2 + i], results[i], BYTES);
        expect_ok(linnet_runner_run(runner, &error));
        assert_memory_equal(memory, expected, sizeof memory);
        for (size_t i = 0; i < 3; i++)
            assert_memory_equal(linnet_tensor_data(linnet_runner_output(runner, i)), results[i], BYTES);
    }
}

static void all_inputs_are_read_before_the_outputs_are_written_in_order(void **state) {
    (void)state;
    for (int fast = 0; fast < 2; fast++) {
        linnet_runner *runner = three_outputs(fast ? "cpu" : "reference");
        for (size_t layout = 0; layout < (size_t)PLACES * PLACES * PLACES * PLACES * PLACES; layout++)
            check_layout(runner, layout);
        linnet_runner_destroy(runner);
    }
}

static void the_runners_own_memory_can_be_fed_back(void **state) {
    (void)state;
    for (int into_input = 0; into_input < 2; into_input++) {
        linnet_runner *runner = three_outputs("cpu");
        float b[COUNT], results[3][COUNT], a[COUNT];
        sketch_fill(runner, 0, 1);
        sketch_fill(runner, 1, 2);
        memcpy(a, linnet_runner_input_data(runner, 0), BYTES);
        memcpy(b, linnet_runner_input_data(runner, 1), BYTES);
        if (into_input)
            expect_ok(linnet_runner_bind_output(runner, 0, linnet_runner_input_data(runner, 0), BYTES, &error));
        for (int run = 0; run < 3; run++) {
            compute(a, b, results);
            memcpy(a, results[0], BYTES);
            expect_ok(linnet_runner_run(runner, &error));
            for (size_t i = 0; i < 3; i++)
                assert_memory_equal(linnet_tensor_data(linnet_runner_output(runner, i)), results[i], BYTES);
            if (!into_input)
                expect_ok(linnet_runner_bind_input(runner, 0, linnet_tensor_data(linnet_runner_output(runner, 0)),
                                                   BYTES, &error));
        }
        linnet_runner_destroy(runner);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_inputs_are_read_before_the_outputs_are_written_in_order),
        cmocka_unit_test(the_runners_own_memory_can_be_fed_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
