/* Element-wise formulas on integers, bools and float16, against the reference. */
#include "base/base.h"
#include "support/trial.h"

/* Pairs of shapes: flat, a repeated row and uniform rows both short and long, and both at once. */
static const int32_t shapes[][2][3] = {{{1, 9, 131}, {1, 9, 131}}, {{2, 70, 3}, {2, 1, 3}}, {{1, 401, 3}, {1, 401, 1}},
                                       {{1, 3, 1}, {1, 3, 1100}},  {{2, 1, 5}, {2, 37, 1}}, {{1, 20, 67}, {1, 1, 67}},
                                       {{1, 1, 1}, {3, 2, 7}}};

static int32_t add_input(trial *t, linnet_type type, const int32_t *dims) {
    return t->inputs[t->input_count++] = sketch_tensor(t->builder, type, dims, 3);
}

typedef struct binary_case {
    const char *op;
    linnet_type type, result;
    const char *kernel;
} binary_case;

static void operators_of_two_values_match_with_every_broadcast(void **state) {
    (void)state;
    static const binary_case cases[] = {
        {"ADD", LINNET_FLOAT16, LINNET_FLOAT16, "add f32"},
        {"MUL", LINNET_INT32, LINNET_INT32, "multiply i32"},
        {"SUB", LINNET_INT64, LINNET_INT64, "subtract i64"},
        {"FLOOR_MOD", LINNET_INT64, LINNET_INT64, "floor divide i64"},
        {"BITWISE_XOR", LINNET_INT8, LINNET_INT8, "xor i32"},
        {"SQUARED_DIFFERENCE", LINNET_INT16, LINNET_INT16, "subtract i32"},
        {"MAXIMUM", LINNET_FLOAT16, LINNET_FLOAT16, "maximum f32"},
        {"LESS", LINNET_FLOAT32, LINNET_BOOL, "compare f32"},
        {"GREATER_EQUAL", LINNET_INT64, LINNET_BOOL, "compare i64"},
        {"FLOOR_DIV", LINNET_FLOAT32, LINNET_FLOAT32, "floor divide f32"},
        {"ATAN2", LINNET_FLOAT32, LINNET_FLOAT32, "atan2 f32"},
    };
    for (const binary_case *c = cases; c < cases + LN_COUNT(cases); c++)
        for (size_t s = 0; s < LN_COUNT(shapes); s++) {
            trial t = trial_begin(FLOAT32);
            t.least_input = c->result == LINNET_FLOAT32 ? 0.01f : -2;
            int32_t a = add_input(&t, c->type, shapes[s][0]), b = add_input(&t, c->type, shapes[s][1]);
            trial_check(&t, sketch_node(t.builder, c->op, c->result, INTS(a, b)), c->kernel, "%s, shapes %zu", c->op,
                        s);
        }
}

static void masks_are_made_joined_and_applied(void **state) {
    (void)state;
    static const flavour flavours[] = {FLOAT32, INT8, UINT8, INT16};
    for (size_t f = 0; f < LN_COUNT(flavours); f++)
        for (size_t s = 0; s < LN_COUNT(shapes); s++) {
            trial t = trial_begin(flavours[f]);
            t.absent_kernel = "flip";
            int32_t a = trial_input(&t, shapes[s][0], 3), b = trial_input(&t, shapes[s][1], 3);
            int32_t c = trial_node(&t, "ADD", INTS(a, b));
            int32_t below = sketch_node(t.builder, "LESS", LINNET_BOOL, INTS(a, c));
            int32_t differs = sketch_node(t.builder, "NOT_EQUAL", LINNET_BOOL, INTS(a, b));
            int32_t mask = sketch_node(t.builder, "LOGICAL_AND", LINNET_BOOL, INTS(below, differs));
            mask = sketch_node(t.builder, "LOGICAL_NOT", LINNET_BOOL, INTS(mask));
            trial_check(&t, trial_move(&t, "SELECT_V2", INTS(mask, a, b)), "logic", "shapes %zu", s);
        }
}

static void casts_match_between_all_types(void **state) {
    (void)state;
    static const linnet_type types[] = {LINNET_FLOAT32, LINNET_FLOAT16, LINNET_INT8,  LINNET_UINT8,
                                        LINNET_INT16,   LINNET_INT32,   LINNET_INT64, LINNET_BOOL};
    for (size_t from = 0; from < LN_COUNT(types); from++)
        for (size_t to = 0; types[to] != LINNET_BOOL; to++) {
            trial t = trial_begin(FLOAT32);
            t.extreme_bytes = true;
            int32_t x = add_input(&t, types[from], (int32_t[]){1, 9, 115 + (int32_t)(from + to)});
            trial_check(&t, sketch_node(t.builder, "CAST", types[to], INTS(x)), "", "%s to %s",
                        linnet_type_name(types[from]), linnet_type_name(types[to]));
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_of_two_values_match_with_every_broadcast),
        cmocka_unit_test(masks_are_made_joined_and_applied),
        cmocka_unit_test(casts_match_between_all_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
