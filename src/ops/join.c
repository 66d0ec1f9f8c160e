/* CONCATENATION and PACK. */
#include "ops/movement.h"
#include "ops/quant.h"

/* Scalars are joined into a vector, also by CONCATENATION. */
static bool adds_axis(const ln_node *node) { return ln_is(node, LN_OP_PACK) || node->in[0]->shape.rank == 0; }

int ln_join_axis(const ln_node *node) {
    int32_t axis = ((const ln_join_attrs *)node->attrs)->axis;
    return axis < 0 ? axis + node->in[0]->shape.rank + adds_axis(node) : axis;
}

static linnet_status join_check(const ln_node *node, linnet_error *err) {
    const ln_tensor *y = node->out[0];
    if (((const ln_join_attrs *)node->attrs)->activation != LN_ACT_NONE)
        return ln_fail(err, LINNET_UNSUPPORTED, "it does not take a fused activation");
    for (size_t i = 0; i < node->in_count; i++)
        LN_TRY(ln_expect_same_type(node->in[i], y, "an input", err));
    return LINNET_OK;
}

static linnet_status join_write(const ln_node *node, ln_output_writer *writer, linnet_error *err) {
    (void)err;
    ln_tensor *y = writer->to;
    int axis = ln_join_axis(node);
    size_t outer = ln_shape_product(&y->shape, 0, axis), inner = ln_shape_product(&y->shape, axis + 1, y->shape.rank);
    bool stacks = adds_axis(node);
    /* Empty inputs take time too. */
    for (size_t row = 0; row < outer && ln_spend(node->watch, node->in_count); row++)
        for (size_t i = 0; i < node->in_count; i++) {
            const ln_tensor *x = node->in[i];
            size_t length = stacks ? inner : inner * (size_t)x->shape.dims[axis];
            ln_write_run(writer, x, row * length, 1, length);
        }
    return LINNET_OK;
}

static linnet_status join_infer(ln_node *node, linnet_error *err) {
    const ln_shape *first = &node->in[0]->shape;
    bool stacks = adds_axis(node);
    int axis;
    LN_TRY(ln_resolve_axis(((const ln_join_attrs *)node->attrs)->axis, first->rank + stacks, &axis, err));
    int64_t length = 0;
    for (size_t i = 0; i < node->in_count; i++) {
        const ln_shape *shape = &node->in[i]->shape;
        bool fits = shape->rank == first->rank;
        for (int d = 0; fits && d < shape->rank; d++)
            fits = shape->dims[d] == first->dims[d] || (d == axis && !stacks);
        if (!fits)
            return ln_fail(err, LINNET_BAD_MODEL, "input %zu has the shape %s, which does not join %s on axis %d", i,
                           ln_shape_text(shape).text, ln_shape_text(first).text, axis);
        length += stacks ? 1 : shape->dims[axis];
    }
    ln_shape *out = &node->out[0]->shape;
    *out = *first;
    out->rank = axis;
    LN_TRY(ln_push_dim(out, length, err));
    LN_TRY(ln_push_dims(out, first, axis + !stacks, first->rank, err));
    return ln_measure_outputs(node, join_write, err);
}

static linnet_status join_reference(const ln_node *node, linnet_error *err) {
    return ln_write_outputs(node, join_write, err);
}

static const ln_attr concatenation_attrs[] = {
    LN_ATTR("axis", INT, ln_join_attrs, axis, 0),
    LN_ATTR("fused_activation_function", ENUM, ln_join_attrs, activation, 0),
    {0},
};
static const ln_attr pack_attrs[] = {LN_ATTR("axis", INT, ln_join_attrs, axis, 0), {0}};

#define JOIN(name)                                                                                                     \
    .code = LN_OP_##name, LN_ARITY(1, LN_MANY, 1), .types = LN_MOVABLE_TYPES, .traits = LN_JOINS, .check = join_check, \
    .infer = join_infer, .reference = join_reference

const ln_op ln_op_concatenation = {JOIN(CONCATENATION),
                                   LN_ATTRS(LN_ConcatenationOptions, ln_join_attrs, concatenation_attrs)};
const ln_op ln_op_pack = {JOIN(PACK), LN_ATTRS(LN_PackOptions, ln_join_attrs, pack_attrs)};
