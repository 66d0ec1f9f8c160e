/* A runner keeps the plans for its last few shapes, within a budget, and compiles only the signatures that are used. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "linnet/custom.h"
#include "support/sketch.h"

enum { WIDTH = 512 };

static int32_t dense(linnet_builder *b, int32_t x, float seed) {
    float *weights = malloc(sizeof(float) * WIDTH * WIDTH);
    for (size_t i = 0; i < (size_t)WIDTH * WIDTH; i++)
        weights[i] = seed + (float)(i % 97) / 1024;
    int32_t constant = sketch_constant(b, LINNET_FLOAT32, weights, INTS(WIDTH, WIDTH));
    free(weights);
    return sketch_node(b, "FULLY_CONNECTED", LINNET_FLOAT32, INTS(x, constant));
}

/* Takes rows of WIDTH. Its last reshape is in a later segment, and reads settled values of the first. */
static linnet_builder *layers(void) {
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_FLOAT32, INTS(1, WIDTH));
    int32_t dims = sketch_node(b, "SHAPE", LINNET_INT32, INTS(x));
    int32_t rows = sketch_node(b, "CAST", LINNET_FLOAT32,
                               INTS(sketch_node(b, "GATHER", LINNET_INT32,
                                                INTS(dims, sketch_constant(b, LINNET_INT32, &(int32_t){0}, NO_INTS)))));
    int32_t y = dense(b, sketch_node(b, "ADD", LINNET_FLOAT32, INTS(dense(b, x, 0), rows)), 1);
    int32_t place = sketch_node(b, "WHERE", LINNET_INT64, INTS(x));
    int32_t flat = sketch_node(b, "RESHAPE", LINNET_FLOAT32, INTS(y, dims));
    sketch_ends(b, INTS(x), INTS(sketch_node(b, "MUL", LINNET_FLOAT32, INTS(flat, rows)), place));
    return b;
}

static uint64_t run_rows(linnet_runner *runner, int32_t rows) {
    expect_ok(linnet_runner_resize(runner, 0, INTS(rows, WIDTH), &error));
    sketch_fill(runner, 0, 1);
    expect_ok(linnet_runner_run(runner, &error));
    return sketch_checksum(runner, 0);
}

typedef struct rig {
    counting_allocator allocator;
    linnet_runner *runner;
} rig;

static void start(rig *r, linnet_builder *builder, const char *memory_limit) {
    *r = (rig){0};
    linnet_options *options = sketch_options("threads", "1", "memory_limit", memory_limit, NULL);
    r->runner = sketch_runner(builder, with_allocator(options, &r->allocator));
}

static void finish(rig *r) {
    linnet_runner_destroy(r->runner);
    assert_int_equal(r->allocator.live_bytes, 0);
}

static void returning_to_a_shape_allocates_nothing_and_gives_the_same(void **state) {
    (void)state;
    static const int32_t rows[] = {24, 16, 20};
    uint64_t first[3];
    rig r;
    start(&r, layers(), "0");
    for (size_t i = 0; i < 3; i++)
        first[i] = run_rows(r.runner, rows[i]);
    size_t requests = r.allocator.requests;
    for (size_t i = 0; i < 12; i++)
        assert_int_equal(run_rows(r.runner, rows[i * i % 5 % 3]), first[i * i % 5 % 3]);
    assert_int_equal(r.allocator.requests, requests);
    finish(&r);
}

static void plans_that_were_dropped_are_made_again(void **state) {
    (void)state;
    enum { SHAPES = 12 };
    uint64_t first[SHAPES];
    rig r;
    start(&r, layers(), "0");
    for (int32_t i = 0; i < SHAPES; i++)
        first[i] = run_rows(r.runner, i + 1);
    for (int32_t i = 0; i < 2 * SHAPES; i++)
        assert_int_equal(run_rows(r.runner, i * 5 % SHAPES + 1), first[i * 5 % SHAPES]);
    finish(&r);
}

static void run_square(linnet_runner *runner, int32_t size) {
    expect_ok(linnet_runner_resize(runner, 0, INTS(1, size, size, CONV_CHANNELS), &error));
    expect_ok(linnet_runner_run(runner, &error));
}

static size_t held_after_squares(const int32_t *sizes, size_t count) {
    linnet_builder *builder = sketch_begin();
    sketch_convolution(builder, sizes[0]);
    rig r;
    start(&r, builder, "0");
    for (size_t i = 0; i < count; i++)
        run_square(r.runner, sizes[i]);
    size_t bytes = r.allocator.live_bytes;
    finish(&r);
    return bytes;
}

static void a_series_of_shapes_takes_little_more_than_the_largest(void **state) {
    (void)state;
    size_t alone = held_after_squares(INTS(24));
    assert_in_range(held_after_squares(INTS(2, 4, 8, 12, 16, 20, 24)), alone, alone * 115 / 100);
    assert_in_range(held_after_squares(INTS(24, 1, 23, 3, 22, 5, 21, 7, 1)), 1, alone * 115 / 100);
}

/* Each input is squared into a table, so only one output is large at a time. */
static size_t held_after_tables(const int32_t *long_inputs, size_t count) {
    linnet_builder *b = sketch_begin();
    int32_t inputs[2], outputs[2];
    for (size_t i = 0; i < 2; i++) {
        inputs[i] = sketch_tensor(b, LINNET_FLOAT32, INTS(1, 1));
        int32_t order = sketch_constant(b, LINNET_INT32, (const int32_t[]){1, 0}, INTS(2));
        int32_t column = sketch_node(b, "TRANSPOSE", LINNET_FLOAT32, INTS(inputs[i], order));
        outputs[i] = sketch_node(b, "ADD", LINNET_FLOAT32, INTS(inputs[i], column));
    }
    sketch_ends(b, inputs, 2, outputs, 2);
    rig r;
    start(&r, b, "0");
    for (size_t turn = 0; turn < count; turn++) {
        for (int32_t i = 0; i < 2; i++)
            expect_ok(linnet_runner_resize(r.runner, (size_t)i, INTS(1, i == long_inputs[turn] ? WIDTH : 1), &error));
        *(float *)linnet_runner_input_data(r.runner, 0) = 3;
        expect_ok(linnet_runner_run(r.runner, &error));
        assert_true(*(const float *)linnet_tensor_data(linnet_runner_output(r.runner, 0)) == 6);
    }
    size_t bytes = r.allocator.live_bytes;
    finish(&r);
    return bytes;
}

static void buffers_that_were_large_for_different_shapes_do_not_add_up(void **state) {
    (void)state;
    assert_in_range(held_after_tables(INTS(0, 1, 0, 1)), 1, held_after_tables(INTS(1)) * 115 / 100);
}

static size_t held_after_six_shapes(size_t memory_limit) {
    char limit[32];
    snprintf(limit, sizeof limit, "%zu", memory_limit);
    rig r;
    start(&r, layers(), limit);
    for (int32_t rows = 24; rows > 18; rows--)
        run_rows(r.runner, rows);
    size_t bytes = r.allocator.live_bytes;
    finish(&r);
    return bytes;
}

static void old_plans_give_way_to_the_memory_limit(void **state) {
    (void)state;
    size_t unlimited = held_after_six_shapes(0);
    assert_in_range(held_after_six_shapes(unlimited - 1), 1, unlimited - 1);
}

static linnet_status note_length(void *user, linnet_call *call) {
    const linnet_tensor *x = linnet_call_input(call, 0);
    *(int32_t *)user = linnet_tensor_dims(x)[0];
    return linnet_call_set_output_shape(call, 0, linnet_tensor_dims(x), linnet_tensor_rank(x));
}

static linnet_status write_length(void *user, linnet_call *call) {
    memset(linnet_call_output_data(call, 0), 0, linnet_tensor_byte_size(linnet_call_output(call, 0)));
    *(int32_t *)linnet_call_output_data(call, 0) = *(const int32_t *)user;
    return LINNET_OK;
}

static void a_custom_operator_hears_of_every_change_of_shape(void **state) {
    (void)state;
    int32_t length = 0;
    linnet_builder *b = sketch_begin();
    int32_t x = sketch_tensor(b, LINNET_FLOAT32, INTS(1, WIDTH));
    sketch_ends(b, INTS(x), INTS(sketch_node(b, "Length", LINNET_INT32, INTS(dense(b, x, 0)))));
    linnet_options *options = sketch_options(NULL);
    linnet_custom_op op = {
        .struct_size = sizeof op, .name = "Length", .user = &length, .infer = note_length, .run = write_length};
    expect_ok(linnet_options_add_operator(options, &op, &error));
    linnet_runner *runner = sketch_runner(b, options);
    for (int32_t i = 0; i < 4; i++) {
        run_rows(runner, 8 + i % 2);
        assert_int_equal(*(const int32_t *)linnet_tensor_data(linnet_runner_output(runner, 0)), 8 + i % 2);
    }
    linnet_runner_destroy(runner);
}

static void only_a_signature_that_is_prepared_or_run_is_compiled(void **state) {
    (void)state;
    static const char *const keys[] = {"first", "second"};
    linnet_builder *b = sketch_begin();
    for (int32_t i = 0; i < 2; i++) {
        if (i)
            linnet_builder_next_subgraph(b, NULL);
        int32_t x = sketch_tensor(b, LINNET_FLOAT32, INTS(2 + i, WIDTH));
        sketch_ends(b, INTS(x), INTS(dense(b, x, (float)i)));
        linnet_builder_add_signature(b, keys[i], NULL, NULL, NULL);
    }
    rig r;
    start(&r, b, "0");
    size_t layer_bytes = sizeof(float) * WIDTH * WIDTH;
    for (int32_t i = 0; i < 2; i++) {
        assert_int_equal(linnet_tensor_dims(linnet_runner_output(r.runner, 0))[0], 2 + i);
        assert_true(*(const float *)linnet_tensor_data(linnet_runner_input(r.runner, 0)) == 0);
        expect_ok(linnet_runner_select(r.runner, "second", &error));
    }
    assert_int_equal(linnet_runner_step_count(r.runner), 0);
    assert_true(r.allocator.live_bytes < layer_bytes);

    expect_ok(linnet_runner_run(r.runner, &error));
    assert_int_equal(linnet_runner_step(r.runner, 0)->subgraph, 1);
    assert_in_range(r.allocator.live_bytes, layer_bytes, 2 * layer_bytes);

    expect_ok(linnet_runner_select(r.runner, "first", &error));
    expect_ok(linnet_runner_resize(r.runner, 0, INTS(1, 3), &error));
    expect_error(linnet_runner_prepare(r.runner, &error), LINNET_BAD_INPUT, "FULLY_CONNECTED");
    assert_int_equal(linnet_tensor_dims(linnet_runner_input(r.runner, 0))[0], 2);
    assert_int_equal(linnet_runner_step(r.runner, 0)->subgraph, 0);
    finish(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(returning_to_a_shape_allocates_nothing_and_gives_the_same),
        cmocka_unit_test(plans_that_were_dropped_are_made_again),
        cmocka_unit_test(a_series_of_shapes_takes_little_more_than_the_largest),
        cmocka_unit_test(buffers_that_were_large_for_different_shapes_do_not_add_up),
        cmocka_unit_test(old_plans_give_way_to_the_memory_limit),
        cmocka_unit_test(a_custom_operator_hears_of_every_change_of_shape),
        cmocka_unit_test(only_a_signature_that_is_prepared_or_run_is_compiled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
