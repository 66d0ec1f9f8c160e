/* Comparisons, and the SELECT operators that act on their results. */
#include "ops/broadcast.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

/* How two values relate. A comparison is a set of these. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

#define RELATION(a, b) ((a) < (b) ? LESS : (a) > (b) ? GREATER : (a) == (b) ? EQUAL : UNORDERED)

static int accepted_relations(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_LESS: return LESS;
    case LN_OP_LESS_EQUAL: return LESS | EQUAL;
    case LN_OP_GREATER: return GREATER;
    case LN_OP_GREATER_EQUAL: return GREATER | EQUAL;
    case LN_OP_EQUAL: return EQUAL;
    default: return LESS | GREATER | UNORDERED;
    }
}

/* LiteRT compares quantized values in whole units of 1/256, which it reaches by two roundings, except that it orders
 * int16 values exactly. A flipped result can change everything behind it, so the same is done here. Every product is
 * exact in float64. */
static double comparable_value(const ln_node *node, const ln_tensor *tensor, size_t index) {
    if (!ln_holds_steps(tensor))
        return ln_get_real(tensor, index);
    double steps = (double)ln_get_steps(tensor, index);
    if (tensor->type == LINNET_INT16 && !ln_is(node, LN_OP_EQUAL) && !ln_is(node, LN_OP_NOT_EQUAL))
        return steps * ln_scale(tensor);
    int exponent;
    double mantissa = frexpf(ln_scale(tensor), &exponent);
    return round(ldexp(floor(steps * 256 * mantissa + 0.5), exponent)) / 256;
}

static int relate(const ln_node *node, size_t i, size_t j) {
    const ln_tensor *a = node->in[0], *b = node->in[1];
    if (a->type == LINNET_FLOAT32)
        return RELATION(((const float *)a->data)[i], ((const float *)b->data)[j]);
    if (a->type == LINNET_STRING) {
        ln_string left = ln_get_string(a, i), right = ln_get_string(b, j);
        return left.length == right.length && memcmp(left.text, right.text, left.length) == 0 ? EQUAL : UNORDERED;
    }
    if (ln_type_in(a->type, LN_INDEX_TYPES)) {
        int64_t left = ln_get_int(a, i), right = ln_get_int(b, j);
        return RELATION(left, right);
    }
    double left = comparable_value(node, a, i), right = comparable_value(node, b, j);
    return RELATION(left, right);
}

static linnet_status compare_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_same_type(node->in[1], node->in[0], "the second input", err));
    for (size_t i = 0; i < 2; i++)
        if (ln_holds_steps(node->in[i]))
            LN_TRY(ln_expect_quantized(node->in[i], "an input", err));
    return ln_expect_type(node->out[0], LN_TYPE(BOOL), "the output", err);
}

static linnet_status compare_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    uint8_t *y = node->out[0]->data;
    int accepted = accepted_relations(node);
    for (ln_walk walk = ln_walk_inputs(node); ln_walk_next(&walk);)
        for (size_t i = 0; i < walk.row.length; i++) {
            int relation = relate(node, ln_row_at(&walk.row, 0, i), ln_row_at(&walk.row, 1, i));
            y[walk.row.out + i] = (relation & accepted) != 0;
        }
    return LINNET_OK;
}

ln_shape ln_condition_shape(const ln_node *node) {
    ln_shape shape = node->in[0]->shape;
    if (ln_is(node, LN_OP_SELECT) && shape.rank == 1)
        while (shape.rank < node->in[1]->shape.rank)
            shape.dims[shape.rank++] = 1;
    return shape;
}

static linnet_status select_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[0], LN_TYPE(BOOL), "the condition", err));
    LN_TRY(ln_expect_same_type(node->in[2], node->in[1], "the third input", err));
    return ln_check_same_type(node, err);
}

static linnet_status select_write(const ln_node *node, ln_output_writer *writer, linnet_error *err) {
    (void)err;
    const uint8_t *conditions = node->in[0]->data;
    ln_shape shape = ln_condition_shape(node);
    ln_walk walk = ln_walk_broadcast(&writer->to->shape, &shape, &node->in[1]->shape, &node->in[2]->shape);
    for (const ln_row *row = &walk.row; ln_walk_next(&walk);)
        for (size_t i = 0, end = 0; i < row->length; i = end) {
            bool condition = conditions[ln_row_at(row, 0, i)];
            while (end < row->length && (conditions[ln_row_at(row, 0, end)] != 0) == condition)
                end++;
            int chosen = condition ? 1 : 2;
            ln_write_run(writer, node->in[chosen], ln_row_at(row, chosen, i), row->step[chosen], end - i);
        }
    return LINNET_OK;
}

static linnet_status select_infer(ln_node *node, linnet_error *err) {
    ln_shape condition = ln_condition_shape(node), *out = &node->out[0]->shape;
    LN_TRY(ln_broadcast_shapes(out, &node->in[1]->shape, &node->in[2]->shape, err));
    LN_TRY(ln_broadcast_shapes(out, &condition, out, err));
    return ln_measure_outputs(node, select_write, err);
}

static linnet_status select_reference(const ln_node *node, linnet_error *err) {
    return ln_write_outputs(node, select_write, err);
}

#define ORDERED (LN_FLOAT_TYPES | LN_QUANTIZED_TYPES | LN_INDEX_TYPES)
#define COMPARISON(name, type_set)                                                                                     \
    .code = LN_OP_##name, LN_ARITY(2, 2, 1), .traits = LN_ELEMENTWISE, .types = (type_set), .check = compare_check,    \
    .infer = ln_infer_broadcast, .reference = compare_reference

const ln_op ln_op_less = {COMPARISON(LESS, ORDERED)};
const ln_op ln_op_less_equal = {COMPARISON(LESS_EQUAL, ORDERED)};
const ln_op ln_op_greater = {COMPARISON(GREATER, ORDERED)};
const ln_op ln_op_greater_equal = {COMPARISON(GREATER_EQUAL, ORDERED)};
const ln_op ln_op_equal = {COMPARISON(EQUAL, ORDERED | LN_TYPE(BOOL) | LN_TYPE(STRING))};
const ln_op ln_op_not_equal = {COMPARISON(NOT_EQUAL, ORDERED | LN_TYPE(BOOL) | LN_TYPE(STRING))};

#define SELECTION(name)                                                                                                \
    .code = LN_OP_##name, LN_ARITY(3, 3, 1), .main_input = 1, .types = LN_MOVABLE_TYPES, .check = select_check,        \
    .infer = select_infer, .reference = select_reference

const ln_op ln_op_select = {SELECTION(SELECT)};
const ln_op ln_op_select_v2 = {SELECTION(SELECT_V2), .traits = LN_ELEMENTWISE};
