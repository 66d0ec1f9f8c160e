/* A fusion that the library does not have, written as a pattern and its replacement. */
#include <math.h>

#include "ops/fused.h"
#include "passes/passes.h"
#include "support/sketch.h"

extern const ln_op ln_op_logistic, ln_op_mul, ln_op_neg;

static const ln_op fused_op = {.code = LN_OP_CUSTOM, .infer = ln_infer_parts, .reference = ln_run_parts};

static linnet_status fuse_swish(ln_editor *editor, ln_node *multiply) {
    ln_tensor *x;
    if (!ln_match(editor, multiply, LN_EITHER_ORDER(NULL, MUL, LN_ANY(&x), LN_NODE(NULL, LOGISTIC, LN_SAME(&x)))))
        return LINNET_OK;
    return ln_fuse(editor, multiply, &(ln_fusion){&fused_op, NULL, &x, 1});
}

/* logistic(x) * y, which has to wait for y. */
static linnet_status fuse_gate(ln_editor *editor, ln_node *multiply) {
    ln_tensor *in[2];
    if (!ln_match(editor, multiply, LN_NODE(NULL, MUL, LN_SOLE(NULL, LOGISTIC, LN_ANY(&in[0])), LN_ANY(&in[1]))))
        return LINNET_OK;
    return ln_fuse(editor, multiply, &(ln_fusion){&fused_op, NULL, in, LN_COUNT(in)});
}

enum { X, OTHER, GATE, NEGATED, Y, TENSOR_COUNT, LENGTH = 3 };

typedef struct example {
    ln_rewrite_fn *rewrite;
    int32_t factor, negated;
    bool negates_in_place;
} example;

/* Rewrites y = logistic(x) * factor, with a NEG between the two nodes. Gives the fused node's position, or -1. */
static int fused_at(example e) {
    ln_heap heap = {0};
    ln_arena arena = {.heap = &heap};
    linnet_error err;
    ln_tensor t[TENSOR_COUNT];
    for (int32_t i = 0; i < TENSOR_COUNT; i++)
        t[i] = (ln_tensor){.index = i, .type = LINNET_FLOAT32, .shape = {1, {LENGTH}}, .bytes = LENGTH * sizeof(float)};
    t[NEGATED].replaces = e.negates_in_place ? &t[e.negated] : NULL;
    ln_tensor *ends[][3] = {{&t[X], &t[GATE]}, {&t[e.negated], &t[NEGATED]}, {&t[GATE], &t[e.factor], &t[Y]}};
    const ln_op *ops[] = {&ln_op_logistic, &ln_op_neg, &ln_op_mul};
    ln_node nodes[LN_COUNT(ops)];
    for (size_t n = 0; n < LN_COUNT(ops); n++)
        nodes[n] = (ln_node){.op = ops[n],
                             .index = (int32_t)n,
                             .in_count = ops[n]->min_inputs,
                             .out_count = 1,
                             .in = ends[n],
                             .out = ends[n] + ops[n]->min_inputs,
                             .attrs = ln_default_attrs(ops[n], &arena, &err)};
    ln_editor editor = {.subgraph = {.tensors = t, .tensor_count = TENSOR_COUNT, .nodes = nodes, .node_count = 3},
                        .arena = &arena,
                        .scratch = &arena,
                        .err = &err};
    assert_int_equal(ln_open_editor(&editor), LINNET_OK);
    assert_int_equal(ln_rewrite_nodes(&editor, e.rewrite), LINNET_OK);
    assert_int_equal(ln_close_editor(&editor), LINNET_OK);
    int position = nodes[0].op == &fused_op ? 0 : nodes[1].op == &fused_op ? 1 : -1;
    assert_int_equal(editor.subgraph.node_count, position < 0 ? 3 : 2);
    if (position == 0) {
        float x[LENGTH] = {-2, 0, 1}, y[LENGTH];
        t[X].data = x;
        t[Y].data = y;
        nodes[0].scratch = ln_arena_alloc_bulk(&arena, nodes[0].scratch_bytes, &err);
        assert_int_equal(ln_run_reference(&nodes[0], &err), LINNET_OK);
        for (size_t i = 0; i < LENGTH; i++)
            assert_float_equal(y[i], x[i] / (1 + expf(-x[i])), 1e-6);
    }
    ln_arena_free(&arena);
    return position;
}

static void a_fused_node_computes_what_its_parts_did(void **state) {
    (void)state;
    assert_int_equal(fused_at((example){fuse_swish, .factor = X, .negated = X}), 0);
}

static void a_pattern_tells_one_tensor_from_another(void **state) {
    (void)state;
    assert_int_equal(fused_at((example){fuse_swish, .factor = OTHER, .negated = X}), -1);
}

static void nodes_stay_apart_if_another_reads_what_passes_between_them(void **state) {
    (void)state;
    assert_int_equal(fused_at((example){fuse_swish, .factor = X, .negated = GATE}), -1);
}

static void a_fused_node_waits_for_an_input_unless_another_is_overwritten_meanwhile(void **state) {
    (void)state;
    assert_int_equal(fused_at((example){fuse_gate, .factor = NEGATED, .negated = X}), 1);
    assert_int_equal(fused_at((example){fuse_gate, .factor = NEGATED, .negated = X, .negates_in_place = true}), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fused_node_computes_what_its_parts_did),
        cmocka_unit_test(a_pattern_tells_one_tensor_from_another),
        cmocka_unit_test(nodes_stay_apart_if_another_reads_what_passes_between_them),
        cmocka_unit_test(a_fused_node_waits_for_an_input_unless_another_is_overwritten_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
