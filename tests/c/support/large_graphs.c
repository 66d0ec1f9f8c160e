#include "support/large_graphs.h"

#include <stdio.h>
#include <stdlib.h>

static int32_t input_of(linnet_builder *b) { return sketch_tensor(b, LINNET_FLOAT32, INTS(1, 4)); }
static int32_t add(linnet_builder *b, int32_t x, int32_t y) {
    return sketch_node(b, "ADD", LINNET_FLOAT32, INTS(x, y));
}
static int32_t absolute(linnet_builder *b, int32_t x) { return sketch_node(b, "ABS", LINNET_FLOAT32, INTS(x)); }

static void chain(linnet_builder *b, int32_t nodes) {
    int32_t x = input_of(b), y = x;
    for (int32_t i = 0; i < nodes; i++)
        y = add(b, y, x);
    sketch_ends(b, INTS(x), INTS(y));
}

static void layers_with_weights(linnet_builder *b, int32_t nodes) {
    static const float identity[16] = {1, [5] = 1, [10] = 1, [15] = 1}, ones[] = {1, 1, 1, 1};
    int32_t x = input_of(b), y = x;
    for (int32_t i = 0; i < nodes; i++) {
        int32_t weights = sketch_constant(b, LINNET_FLOAT32, identity, INTS(4, 4));
        y = sketch_node(b, "FULLY_CONNECTED", LINNET_FLOAT32,
                        INTS(y, weights, sketch_constant(b, LINNET_FLOAT32, ones, INTS(4))));
    }
    sketch_ends(b, INTS(x), INTS(y));
}

/* The first half's results are all alive in the middle. */
static void skip_connections(linnet_builder *b, int32_t nodes) {
    int32_t x = input_of(b), y = x;
    for (int32_t i = 0; i < nodes / 2; i++)
        y = absolute(b, y);
    for (int32_t skipped = y - 1; skipped >= x; skipped--)
        y = add(b, y, skipped);
    sketch_ends(b, INTS(x), INTS(y));
}

static void fan(linnet_builder *b, int32_t nodes, bool joined) {
    int32_t x = input_of(b), *parts = malloc((size_t)nodes * sizeof *parts);
    for (int32_t i = 0; i < nodes; i++)
        parts[i] = absolute(b, x);
    parts[0] = sketch_node(b, joined ? "CONCATENATION" : "ADD_N", LINNET_FLOAT32, parts, (size_t)nodes);
    if (joined)
        parts[0] = sketch_node(b, "SUM", LINNET_FLOAT32,
                               INTS(parts[0], sketch_constant(b, LINNET_INT32, &(int32_t){0}, NO_INTS)));
    sketch_ends(b, INTS(x), parts, joined ? 1 : (size_t)nodes);
    free(parts);
}

static void one_wide_join(linnet_builder *b, int32_t nodes) { fan(b, nodes, true); }
static void many_outputs(linnet_builder *b, int32_t nodes) { fan(b, nodes, false); }

/* Every other node runs on reference code. */
static void many_partitions(linnet_builder *b, int32_t nodes) {
    int32_t x = input_of(b), y = x;
    for (int32_t i = 0; i < nodes / 2; i++)
        y = sketch_node(b, "FLOOR", LINNET_FLOAT32, INTS(add(b, y, x)));
    sketch_ends(b, INTS(x), INTS(y));
}

static void many_variables(linnet_builder *b, int32_t nodes) {
    int32_t x = input_of(b), y = x;
    for (int32_t i = 0; i < nodes / 2; i++) {
        int32_t handle = sketch_node(b, "VAR_HANDLE", LINNET_RESOURCE, NO_INTS);
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        linnet_builder_set_text(b, "shared_name", name, NULL);
        y = add(b, y, x);
        linnet_builder_add_node(b, "ASSIGN_VARIABLE", INTS(handle, y), NO_INTS, NULL);
    }
    sketch_ends(b, INTS(x), INTS(y));
}

static void constants_to_fold(linnet_builder *b, int32_t nodes) {
    int32_t x = input_of(b), one = sketch_constant(b, LINNET_FLOAT32, &(float){1}, NO_INTS), y = one;
    for (int32_t i = 0; i < nodes; i++)
        y = add(b, y, one);
    sketch_ends(b, INTS(x), INTS(add(b, x, y)));
}

const large_graph large_graphs[] = {
    {"a chain", chain},
    {"layers with weights", layers_with_weights},
    {"skip connections", skip_connections},
    {"one wide join", one_wide_join},
    {"many outputs", many_outputs},
    {"many partitions", many_partitions},
    {"many variables", many_variables},
    {"constants to fold", constants_to_fold},
    {NULL, NULL},
};

size_t run_large_graph(const large_graph *graph, int32_t nodes, float *result) {
    linnet_builder *builder = sketch_begin();
    graph->build(builder, nodes);
    linnet_program *program = sketch_program(builder, sketch_options("threads", "1", NULL));
    linnet_runner *runner;
    expect_ok(linnet_runner_create(program, &runner, &error));
    expect_ok(linnet_runner_write_input(runner, 0, (const float[]){1, 1, 1, 1}, 4 * sizeof(float), &error));
    expect_ok(linnet_runner_run(runner, &error));
    *result = ((const float *)linnet_tensor_data(linnet_runner_output(runner, 0)))[3];
    size_t bytes = linnet_program_memory_used(program);
    linnet_runner_destroy(runner);
    linnet_program_destroy(program);
    return bytes;
}
