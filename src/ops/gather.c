/* GATHER and GATHER_ND. */
#include "ops/indexing.h"
#include "ops/lookup.h"

linnet_status ln_locate(const ln_tensor *indices, size_t first, const ln_shape *shape, int axis, int depth,
                        size_t *position, linnet_error *err) {
    *position = 0;
    for (int end = axis + depth; axis < end; axis++) {
        int64_t index = ln_get_int(indices, first++);
        if (index < 0 || index >= shape->dims[axis])
            return ln_fail(err, LINNET_BAD_INPUT, "index %lld is outside axis %d, of size %d", (long long)index, axis,
                           shape->dims[axis]);
        *position = *position * (size_t)shape->dims[axis] + (size_t)index;
    }
    return LINNET_OK;
}

typedef struct gather_attrs {
    int32_t axis, batch_dims;
} gather_attrs;

linnet_status ln_gather_axes(const ln_node *node, int *axis, int *batch_rank, linnet_error *err) {
    const gather_attrs *attrs = node->attrs;
    const ln_shape *in = &node->in[0]->shape, *indices = &node->in[1]->shape;
    LN_TRY(ln_resolve_axis(attrs->axis, in->rank, axis, err));
    *batch_rank = attrs->batch_dims < 0 ? attrs->batch_dims + indices->rank : attrs->batch_dims;
    bool fits = *batch_rank >= 0 && *batch_rank <= *axis && *batch_rank <= indices->rank;
    for (int i = 0; fits && i < *batch_rank; i++)
        fits = in->dims[i] == indices->dims[i];
    if (!fits)
        return ln_fail(err, LINNET_BAD_MODEL, "the shapes %s and %s do not share %d batch dims before axis %d",
                       ln_shape_text(in).text, ln_shape_text(indices).text, attrs->batch_dims, *axis);
    return LINNET_OK;
}

static linnet_status gather_write(const ln_node *node, ln_output_writer *writer, linnet_error *err) {
    const ln_tensor *x = node->in[0], *indices = node->in[1];
    int axis, batch_rank;
    LN_TRY(ln_gather_axes(node, &axis, &batch_rank, err));
    size_t outer = ln_shape_product(&x->shape, 0, axis), inner = ln_shape_product(&x->shape, axis + 1, x->shape.rank);
    size_t rows_in_batch = ln_shape_product(&x->shape, batch_rank, axis), size = (size_t)x->shape.dims[axis];
    size_t picks = ln_shape_product(&indices->shape, batch_rank, indices->shape.rank);
    for (size_t row = 0; row < outer; row++)
        for (size_t i = 0, first = row / rows_in_batch * picks; i < picks; i++) {
            size_t index;
            LN_TRY(ln_locate(indices, first + i, &x->shape, axis, 1, &index, err));
            LN_TRY(ln_look_up(writer, x, (row * size + index) * inner, inner, err));
        }
    return LINNET_OK;
}

static linnet_status gather_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape, *indices = &node->in[1]->shape;
    ln_shape *out = &node->out[0]->shape;
    int axis, batch_rank;
    LN_TRY(ln_gather_axes(node, &axis, &batch_rank, err));
    *out = *in;
    out->rank = axis;
    LN_TRY(ln_push_dims(out, indices, batch_rank, indices->rank, err));
    LN_TRY(ln_push_dims(out, in, axis + 1, in->rank, err));
    return ln_measure_outputs(node, gather_write, err);
}

static linnet_status gather_reference(const ln_node *node, linnet_error *err) {
    return ln_write_outputs(node, gather_write, err);
}

static linnet_status gather_nd_write(const ln_node *node, ln_output_writer *writer, linnet_error *err) {
    const ln_tensor *x = node->in[0], *indices = node->in[1];
    size_t depth = ln_shape_last(&indices->shape), inner = ln_shape_product(&x->shape, (int)depth, x->shape.rank);
    for (size_t i = 0, picks = ln_shape_product(&indices->shape, 0, indices->shape.rank - 1); i < picks; i++) {
        size_t position;
        LN_TRY(ln_locate(indices, i * depth, &x->shape, 0, (int)depth, &position, err));
        LN_TRY(ln_look_up(writer, x, position * inner, inner, err));
    }
    return LINNET_OK;
}

static linnet_status gather_nd_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    ln_shape *out = &node->out[0]->shape;
    LN_TRY(ln_expect_rank(node->in[1], 1, LINNET_MAX_RANK, "the tensor of indices", err));
    *out = node->in[1]->shape;
    int depth = out->dims[--out->rank];
    if (depth > in->rank)
        return ln_fail(err, LINNET_BAD_MODEL, "%d indices are too many for the shape %s", depth,
                       ln_shape_text(in).text);
    LN_TRY(ln_push_dims(out, in, depth, in->rank, err));
    return ln_measure_outputs(node, gather_nd_write, err);
}

static linnet_status gather_nd_reference(const ln_node *node, linnet_error *err) {
    return ln_write_outputs(node, gather_nd_write, err);
}

static const ln_attr gather_table[] = {
    LN_ATTR("axis", INT, gather_attrs, axis, 0),
    LN_ATTR("batch_dims", INT, gather_attrs, batch_dims, 0),
    {0},
};

const ln_op ln_op_gather = {
    .code = LN_OP_GATHER,
    LN_ARITY(2, 2, 1),
    LN_ATTRS(LN_GatherOptions, gather_attrs, gather_table),
    .traits = LN_LOOKS_UP,
    .types = LN_MOVABLE_TYPES,
    .check = ln_check_movement,
    .infer = gather_infer,
    .reference = gather_reference,
};

const ln_op ln_op_gather_nd = {
    .code = LN_OP_GATHER_ND,
    LN_ARITY(2, 2, 1),
    .traits = LN_LOOKS_UP,
    .types = LN_MOVABLE_TYPES,
    .check = ln_check_movement,
    .infer = gather_nd_infer,
    .reference = gather_nd_reference,
};
