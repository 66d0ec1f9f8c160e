/* Building models in memory. */
#include "support/sketch.h"

static void expect_refusal(linnet_builder *builder, linnet_status status, const char *words) {
    linnet_model *model;
    expect_error(linnet_builder_finish(builder, &model, &error), status, words);
    assert_null(model);
    linnet_builder_destroy(builder);
}

static const void *run(linnet_runner *runner) {
    expect_ok(linnet_runner_run(runner, &error));
    return linnet_tensor_data(linnet_runner_output(runner, 0));
}

static void quantization_and_attributes_take_effect(void **state) {
    (void)state;
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_INT8, INTS(-1, 2));
    int32_t weights = sketch_constant(b, LINNET_INT8, (const int8_t[]){1, 2, 3, 4, -5, -6}, INTS(3, 2));
    int32_t y = sketch_node(b, "FULLY_CONNECTED", LINNET_INT8, INTS(x, weights, -1));
    linnet_builder_set_int(b, "fused_activation_function", LINNET_ACTIVATION_RELU, NULL);
    linnet_builder_set_quantization(b, x, &(float){1}, &(int32_t){1}, 1, 0, 0, NULL);
    linnet_builder_set_quantization(b, weights, (const float[]){1, 2, 1}, NULL, 3, 0, 0, NULL);
    linnet_builder_set_quantization(b, y, &(float){1}, &(int32_t){10}, 1, 0, 0, NULL);
    sketch_ends(b, INTS(x), INTS(y));
    linnet_runner *runner = sketch_runner(b, NULL);
    expect_ok(linnet_runner_write_input(runner, 0, (const int8_t[]){2, 3}, 2, &error));
    assert_memory_equal(run(runner), ((const int8_t[]){15, 32, 10}), 3);
    linnet_runner_destroy(runner);
}

static void floats_and_lists_are_attributes_too(void **state) {
    (void)state;
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_constant(b, LINNET_FLOAT32, (const float[]){-4, 4}, INTS(1, 2, 1));
    int32_t leaked = sketch_node(b, "LEAKY_RELU", LINNET_FLOAT32, INTS(x));
    linnet_builder_set_float(b, "alpha", 0.25f, NULL);
    int32_t y = sketch_node(b, "SQUEEZE", LINNET_FLOAT32, INTS(leaked));
    linnet_builder_set_ints(b, "squeeze_dims", (const int64_t[]){0}, 1, NULL);
    sketch_ends(b, NO_INTS, INTS(y));
    linnet_runner *runner = sketch_runner(b, NULL);
    assert_memory_equal(run(runner), ((const float[]){-1, 4}), 2 * sizeof(float));
    assert_int_equal(linnet_tensor_rank(linnet_runner_output(runner, 0)), 2);
    assert_int_equal(linnet_tensor_dims(linnet_runner_output(runner, 0))[0], 2);
    linnet_runner_destroy(runner);
}

static void constants_are_copied_unless_borrowed_and_aligned(void **state) {
    (void)state;
    int32_t values[] = {1, 2, 3};
    linnet_builder *b = sketch_begin();
    for (int i = 0; i < 3; i++)
        sketch_tensor(b, LINNET_INT32, INTS(2));
    linnet_builder_set_constant(b, 0, values, 8, NULL);
    linnet_builder_borrow_constant(b, 1, values, 8, NULL);
    linnet_builder_borrow_constant(b, 2, (const char *)values + 1, 8, NULL);
    linnet_model *model = sketch_finish(b);
    const void *copied = linnet_tensor_data(linnet_model_tensor(model, 0, 0));
    const void *realigned = linnet_tensor_data(linnet_model_tensor(model, 0, 2));
    assert_ptr_not_equal(copied, values);
    assert_memory_equal(copied, values, 8);
    assert_ptr_equal(linnet_tensor_data(linnet_model_tensor(model, 0, 1)), values);
    assert_int_equal((uintptr_t)realigned % sizeof(int32_t), 0);
    assert_memory_equal(realigned, (const char *)values + 1, 8);
    linnet_model_close(model);
}

static int32_t add_handle(linnet_builder *b) {
    int32_t handle = sketch_node(b, "VAR_HANDLE", LINNET_RESOURCE, NO_INTS);
    linnet_builder_set_text(b, "shared_name", "memory", NULL);
    return handle;
}

static void signatures_share_a_runners_variables_and_runners_do_not(void **state) {
    (void)state;
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_INT32, NO_INTS), handle = add_handle(b);
    linnet_builder_add_node(b, "ASSIGN_VARIABLE", INTS(handle, x), NO_INTS, NULL);
    sketch_ends(b, INTS(x), NO_INTS);
    linnet_builder_add_signature(b, "store", (const char *const[]){"value"}, NULL, NULL);
    linnet_builder_next_subgraph(b, NULL);
    handle = add_handle(b);
    int32_t y = sketch_node(b, "READ_VARIABLE", LINNET_INT32, INTS(handle));
    sketch_ends(b, NO_INTS, INTS(y));
    linnet_builder_add_signature(b, "recall", NULL, NULL, NULL);
    linnet_program *program = sketch_program(b, NULL);
    linnet_runner *runners[2];
    for (int32_t i = 0; i < 2; i++) {
        expect_ok(linnet_runner_create(program, &runners[i], &error));
        expect_ok(linnet_runner_select(runners[i], "store", &error));
        assert_int_equal(linnet_runner_find_input(runners[i], "value"), 0);
        expect_ok(linnet_runner_write_input(runners[i], 0, &(int32_t){40 + i}, sizeof i, &error));
        run(runners[i]);
    }
    for (int32_t i = 0; i < 2; i++) {
        expect_ok(linnet_runner_select(runners[i], "recall", &error));
        assert_int_equal(*(const int32_t *)run(runners[i]), 40 + i);
        linnet_runner_reset(runners[i]);
        expect_error(linnet_runner_run(runners[i], &error), LINNET_BAD_MODEL, "'memory' is read before");
        linnet_runner_destroy(runners[i]);
    }
    linnet_program_destroy(program);
}

static void a_long_chain_builds_and_runs(void **state) {
    (void)state;
    enum { LENGTH = 3000 };
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_FLOAT32, NO_INTS), y = x;
    int32_t one = sketch_constant(b, LINNET_FLOAT32, &(float){1}, NO_INTS);
    for (int i = 0; i < LENGTH; i++)
        y = sketch_node(b, "ADD", LINNET_FLOAT32, INTS(y, one));
    sketch_ends(b, INTS(x), INTS(y));
    linnet_runner *runner = sketch_runner(b, NULL);
    assert_true(*(const float *)run(runner) == LENGTH);
    linnet_runner_destroy(runner);
}

/* Has the input 0, and tensor 1 computed from it. */
static linnet_builder *with_node(const char *op) {
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_FLOAT32, INTS(2)), y = sketch_node(b, op, LINNET_FLOAT32, INTS(x));
    sketch_ends(b, INTS(x), INTS(y));
    return b;
}

#define expect_call_refused(op, call, status, words)                                                                   \
    do {                                                                                                               \
        linnet_builder *b = with_node(op);                                                                             \
        expect_error(call, status, words);                                                                             \
        expect_error(linnet_builder_next_subgraph(b, &error), status, words);                                          \
        expect_refusal(b, status, words);                                                                              \
    } while (0)

static void a_wrong_call_is_reported_from_then_on(void **state) {
    (void)state;
    const linnet_status bad = LINNET_BAD_ARGUMENT;
    expect_call_refused("SOFTMAX", linnet_builder_set_float(b, "gamma", 1, &error), bad, "'gamma'; it has beta");
    expect_call_refused("SOFTMAX", linnet_builder_set_int(b, "beta", 1, &error), bad, "is a float, not an integer");
    expect_call_refused("PACK", linnet_builder_set_int(b, "axis", INT64_MAX, &error), bad, "too large");
    expect_call_refused("Mine", linnet_builder_set_int(b, "axis", 1, &error), LINNET_UNSUPPORTED, "no operator Mine");
    expect_call_refused("NEG", linnet_builder_add_node(b, "NEG", INTS(2), INTS(1), &error), bad, "tensor 2 has not");
    expect_call_refused("NEG", linnet_builder_add_node(b, "NEG", INTS(0), INTS(-1), &error), bad, "tensor -1 has not");
    expect_call_refused("NEG", linnet_builder_set_inputs(b, NULL, 1, &error), bad, "NULL");
    expect_call_refused("NEG", linnet_builder_set_constant(b, 0, "abc", 3, &error), bad, "has 8 bytes, but 3");
    expect_call_refused("NEG", linnet_builder_add_tensor(b, "", (linnet_type)31, NO_INTS, NULL, &error), bad,
                        "type 31");
    linnet_builder *twisted = with_node("NEG");
    linnet_builder_set_quantization(twisted, 0, (const float[]){1, 2}, NULL, 2, INT32_MIN, 0, NULL);
    linnet_builder_set_constant(twisted, 0, "1234567", 8, NULL);
    expect_refusal(twisted, LINNET_BAD_MODEL, "2 scales");
    expect_error(linnet_builder_set_variable(NULL, 0, &error), bad, "NULL");
}

static void a_built_graph_is_checked_like_a_file(void **state) {
    (void)state;
    linnet_builder *b = with_node("NEG");
    linnet_builder_add_node(b, "ABS", INTS(0), INTS(1), NULL);
    expect_refusal(b, LINNET_BAD_MODEL, "node 1 (ABS): tensor 1 '' is written twice");

    b = with_node("NEG");
    linnet_builder_set_quantization(b, 0, (const float[]){1, 2, 3}, NULL, 3, 0, 0, NULL);
    expect_refusal(b, LINNET_BAD_MODEL, "3 scales");

    expect_refusal(with_node("WHILE"), LINNET_BAD_MODEL, "runs itself");

    b = with_node("NEG");
    linnet_builder_add_signature(b, "stale", NULL, NULL, NULL);
    linnet_builder_set_outputs(b, INTS(0), NULL);
    expect_refusal(b, LINNET_BAD_MODEL, "signature 'stale'");
}

static void a_builder_finishes_once(void **state) {
    (void)state;
    linnet_builder *b = with_node("NEG");
    linnet_model *model;
    expect_ok(linnet_builder_finish(b, &model, &error));
    expect_refusal(b, LINNET_BAD_ARGUMENT, "already finished");
    assert_string_equal(linnet_model_node(model, 0, 0)->op, "NEG");
    linnet_model_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantization_and_attributes_take_effect),
        cmocka_unit_test(floats_and_lists_are_attributes_too),
        cmocka_unit_test(constants_are_copied_unless_borrowed_and_aligned),
        cmocka_unit_test(signatures_share_a_runners_variables_and_runners_do_not),
        cmocka_unit_test(a_long_chain_builds_and_runs),
        cmocka_unit_test(a_wrong_call_is_reported_from_then_on),
        cmocka_unit_test(a_built_graph_is_checked_like_a_file),
        cmocka_unit_test(a_builder_finishes_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
