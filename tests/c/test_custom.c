/* Operators that the user registers. */
#include <stdlib.h>
#include <string.h>

#include "linnet/custom.h"
#include "support/sketch.h"

/* {"gain": 2.5, "mode": "fast", "on": true, "sizes": [3, -300]}, as the flatbuffers Python package writes it. */
static const uint8_t flex_options[] = {
    103, 97, 105, 110, 0,   109, 111, 100, 101, 0,  4, 102, 97, 115, 116, 0, 115, 105, 122, 101, 115, 0,  2, 0,
    3,   0,  212, 254, 111, 110, 0,   4,   32,  28, 6, 19,  4,  0,   0,   0, 1,   0,   0,   0,   4,   0,  0, 0,
    0,   0,  32,  64,  41,  0,   0,   0,   1,   0,  0, 0,   36, 0,   0,   0, 14,  20,  106, 45,  20,  38, 1};

/* The operator is applied to a computed float32 [2], and its result is negated. */
static linnet_builder *around(const char *op, const void *options, size_t size) {
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_FLOAT32, INTS(2)), count = sketch_tensor(b, LINNET_INT32, NO_INTS);
    int32_t positive = sketch_node(b, "ABS", LINNET_FLOAT32, INTS(x)),
            result = sketch_tensor(b, LINNET_FLOAT32, INTS(2));
    linnet_builder_add_node(b, op, INTS(positive, count, -1), INTS(result), NULL);
    linnet_builder_set_custom_options(b, options, size, NULL);
    int32_t y = sketch_node(b, "NEG", LINNET_FLOAT32, INTS(result));
    sketch_ends(b, INTS(x, count), INTS(y));
    return b;
}

static linnet_options *with_op(linnet_custom_op op) {
    linnet_options *options = sketch_options(NULL);
    op.struct_size = sizeof op;
    expect_ok(linnet_options_add_operator(options, &op, &error));
    return options;
}

static void expect_result(linnet_runner *runner, const float *expected, size_t count) {
    expect_ok(linnet_runner_write_input(runner, 0, (const float[]){-1, 2}, 2 * sizeof(float), &error));
    expect_ok(linnet_runner_run(runner, &error));
    assert_int_equal(linnet_tensor_element_count(linnet_runner_output(runner, 0)), count);
    assert_memory_equal(linnet_tensor_data(linnet_runner_output(runner, 0)), expected, count * sizeof(float));
}

static linnet_status amplify(void *user, linnet_call *call) {
    (void)user;
    double gain = 1;
    linnet_call_option_number(call, "gain", 0, &gain);
    const float *x = linnet_call_input_data(call, 0);
    float *y = linnet_call_output_data(call, 0);
    for (size_t i = 0; i < 2; i++)
        y[i] = x[i] * (float)gain;
    return LINNET_OK;
}

static linnet_status inspect(void *user, linnet_call *call) {
    ++*(int *)user;
    double number;
    size_t size;
    assert_true(linnet_call_option_number(call, "sizes", 1, &number) && number == -300);
    assert_true(linnet_call_option_number(call, "on", 0, &number) && number == 1);
    assert_false(linnet_call_option_number(call, "sizes", 2, &number));
    assert_false(linnet_call_option_number(call, "gain", 1, &number));
    assert_false(linnet_call_option_number(call, "mode", 0, &number));
    assert_false(linnet_call_option_number(call, "gai", 0, &number));
    assert_memory_equal(linnet_call_option_text(call, "mode", &size), "fast", 4);
    assert_int_equal(size, 4);
    assert_memory_equal(linnet_call_options(call, &size), flex_options, sizeof flex_options);
    assert_int_equal(linnet_call_input_count(call), 3);
    assert_int_equal(linnet_call_output_count(call), 1);
    assert_null(linnet_call_input(call, 2));
    assert_null(linnet_call_input_data(call, 0));
    assert_null(linnet_call_output_data(call, 0));
    return LINNET_OK;
}

static void an_operator_sees_its_node_and_runs_between_builtin_ones(void **state) {
    (void)state;
    int inferred = 0;
    linnet_custom_op op = {.name = "Amplify", .user = &inferred, .infer = inspect, .run = amplify};
    linnet_runner *runner = sketch_runner(around("Amplify", flex_options, sizeof flex_options), with_op(op));
    for (int i = 0; i < 3; i++)
        expect_result(runner, (const float[]){-2.5f, -5}, 2);
    assert_int_equal(inferred, 1);
    linnet_runner_destroy(runner);
}

static void cut_options_read_as_missing(void **state) {
    (void)state;
    for (size_t cut = 1; cut <= sizeof flex_options; cut++) {
        linnet_options *options = with_op((linnet_custom_op){.name = "Amplify", .run = amplify});
        linnet_runner *runner =
            sketch_runner(around("Amplify", flex_options + cut, sizeof flex_options - cut), options);
        expect_result(runner, (const float[]){-1, -2}, 2);
        linnet_runner_destroy(runner);
    }
}

static linnet_status repeat_infer(void *user, linnet_call *call) {
    (void)user;
    int32_t count = *(const int32_t *)linnet_call_input_data(call, 1);
    if (count < 0)
        return linnet_call_fail(call, LINNET_BAD_INPUT, "the count is negative");
    linnet_call_reserve_scratch(call, sizeof(float[2]));
    return linnet_call_set_output_shape(call, 0, INTS(count, 2));
}

static linnet_status repeat_run(void *user, linnet_call *call) {
    (void)user;
    const float *row = memcpy(linnet_call_scratch(call), linnet_call_input_data(call, 0), sizeof(float[2]));
    float *y = linnet_call_output_data(call, 0);
    for (size_t i = 0; i < linnet_tensor_element_count(linnet_call_output(call, 0)); i++)
        y[i] = row[i % 2];
    return LINNET_OK;
}

static void an_outputs_size_may_depend_on_data(void **state) {
    (void)state;
    linnet_custom_op op = {.name = "Repeat", .infer = repeat_infer, .run = repeat_run, .value_inputs = 1 << 1};
    linnet_runner *runner = sketch_runner(around("Repeat", NULL, 0), with_op(op));
    int32_t *count = linnet_runner_input_data(runner, 1);
    *count = -1;
    expect_error(linnet_runner_run(runner, &error), LINNET_BAD_INPUT, "node 1 (Repeat): the count is negative");
    for (*count = 3; *count >= 0; --*count)
        expect_result(runner, (const float[]){-1, -2, -1, -2, -1, -2}, 2 * (size_t)*count);
    linnet_runner_destroy(runner);
}

static linnet_status accumulate(void *user, linnet_call *call) {
    (void)user;
    float *total = linnet_call_state(call);
    for (size_t i = 0; i < 2; i++)
        total[i] += ((const float *)linnet_call_input_data(call, 0))[i];
    memcpy(linnet_call_output_data(call, 0), total, sizeof(float[2]));
    return LINNET_OK;
}

static void state_belongs_to_a_runner_until_it_is_reset(void **state) {
    (void)state;
    linnet_custom_op op = {.name = "Total", .run = accumulate, .state_size = sizeof(float[2])};
    linnet_program *program = sketch_program(around("Total", NULL, 0), with_op(op));
    linnet_runner *first, *second;
    expect_ok(linnet_runner_create(program, &first, &error));
    expect_ok(linnet_runner_create(program, &second, &error));
    expect_result(first, (const float[]){-1, -2}, 2);
    expect_result(first, (const float[]){-2, -4}, 2);
    expect_result(second, (const float[]){-1, -2}, 2);
    linnet_runner_reset(first);
    expect_result(first, (const float[]){-1, -2}, 2);
    linnet_runner_destroy(first);
    linnet_runner_destroy(second);
    linnet_program_destroy(program);
}

static linnet_status give_up(void *user, linnet_call *call) {
    (void)user;
    (void)call;
    return LINNET_SYSTEM_ERROR;
}

static void a_registration_replaces_custom_operators_but_not_builtin_ones(void **state) {
    (void)state;
    linnet_options *options = with_op((linnet_custom_op){.name = "NEG", .run = give_up});
    linnet_custom_op op = {.struct_size = sizeof op, .name = "MaxUnpooling2D", .run = give_up};
    expect_ok(linnet_options_add_operator(options, &op, &error));
    op.run = amplify;
    expect_ok(linnet_options_add_operator(options, &op, &error));
    linnet_runner *runner = sketch_runner(around("MaxUnpooling2D", NULL, 0), options);
    expect_result(runner, (const float[]){-1, -2}, 2);
    linnet_runner_destroy(runner);
}

static void failures_name_the_node(void **state) {
    (void)state;
    linnet_model *model = sketch_finish(around("Mine", NULL, 0));
    linnet_program *program;
    expect_error(linnet_program_create(model, NULL, &program, &error), LINNET_UNSUPPORTED, "Mine (node 1)");
    linnet_model_close(model);
    linnet_runner *runner =
        sketch_runner(around("Mine", NULL, 0), with_op((linnet_custom_op){.name = "Mine", .run = give_up}));
    expect_error(linnet_runner_run(runner, &error), LINNET_SYSTEM_ERROR, "node 1 (Mine): the custom operator failed");
    linnet_runner_destroy(runner);
}

static void a_struct_from_a_later_release_works_while_its_new_fields_are_zero(void **state) {
    (void)state;
    struct {
        linnet_custom_op op;
        size_t later;
    } grown;
    memset(&grown, 0, sizeof grown);
    grown.op.name = "Mine";
    linnet_options *options = sketch_options(NULL);
    expect_error(linnet_options_add_operator(options, &grown.op, &error), LINNET_BAD_ARGUMENT, "struct_size");
    grown.op.struct_size = sizeof grown;
    expect_error(linnet_options_add_operator(options, &grown.op, &error), LINNET_BAD_ARGUMENT, "run function");
    grown.op.run = amplify;
    expect_ok(linnet_options_add_operator(options, &grown.op, &error));
    grown.later = 1;
    expect_error(linnet_options_add_operator(options, &grown.op, &error), LINNET_UNSUPPORTED, "later release");
    linnet_options_destroy(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operator_sees_its_node_and_runs_between_builtin_ones),
        cmocka_unit_test(cut_options_read_as_missing),
        cmocka_unit_test(an_outputs_size_may_depend_on_data),
        cmocka_unit_test(state_belongs_to_a_runner_until_it_is_reset),
        cmocka_unit_test(a_registration_replaces_custom_operators_but_not_builtin_ones),
        cmocka_unit_test(failures_name_the_node),
        cmocka_unit_test(a_struct_from_a_later_release_works_while_its_new_fields_are_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
