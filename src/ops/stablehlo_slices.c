/* STABLEHLO_GATHER and STABLEHLO_SCATTER, which mirror each other. Vectors of indices place slices in the operand, and
 * a second tensor, the stack, holds one slice for each vector: it is the gather's output and the scatter's updates.
 * Each axis of the stack either runs along the slice or picks the vector. */
#include "ops/broadcast.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

typedef struct slices_attrs {
    ln_list stack_slice_axes; /* Axes of the stack that run along the slice. */
    ln_list flat_axes;        /* Axes of the operand on which a slice has one element and the stack no axis. */
    ln_list indexed_axes;     /* The operand's axis for each entry of a vector. */
    int64_t vector_axis;      /* Of the indices; their rank if each vector is one number. */
    ln_list slice_sizes;      /* Gather only. */
    int32_t computation;      /* Scatter only. */
} slices_attrs;

typedef struct geometry {
    ln_shape stack, slice;
    int stack_axis_of_slice[LINNET_MAX_RANK];   /* By the operand's axis; -1 for a flat one. */
    int stack_axis_of_indices[LINNET_MAX_RANK]; /* -1 for the vector's axis. */
} geometry;

static int64_t item(ln_list list, size_t i) { return ((const int64_t *)list.items)[i]; }

static linnet_status read_axes(ln_list list, int rank, bool sorted, uint32_t *mask, linnet_error *err) {
    *mask = 0;
    for (size_t i = 0; i < list.count; i++) {
        int64_t axis = item(list, i);
        if (axis < 0 || axis >= rank || *mask >> axis & 1 || (sorted && *mask >> axis))
            return ln_fail(err, LINNET_BAD_MODEL, "axis %lld is repeated, out of order or beyond rank %d",
                           (long long)axis, rank);
        *mask |= UINT32_C(1) << axis;
    }
    return LINNET_OK;
}

static linnet_status match_axes(const ln_node *node, geometry *g, linnet_error *err) {
    const slices_attrs *attrs = node->attrs;
    const ln_shape *operand = &node->in[0]->shape, *indices = &node->in[1]->shape;
    if (attrs->vector_axis < 0 || attrs->vector_axis > indices->rank)
        return ln_fail(err, LINNET_BAD_MODEL, "index_vector_dim is %lld but must be 0 to %d",
                       (long long)attrs->vector_axis, indices->rank);
    bool has_vector_axis = attrs->vector_axis < indices->rank;
    if (attrs->indexed_axes.count != (has_vector_axis ? (size_t)indices->dims[attrs->vector_axis] : 1) ||
        attrs->stack_slice_axes.count + attrs->flat_axes.count != (size_t)operand->rank)
        return ln_fail(err, LINNET_BAD_MODEL, "its lists of axes do not suit an operand of %s and indices of %s",
                       ln_shape_text(operand).text, ln_shape_text(indices).text);
    *g = (geometry){.stack.rank = (int)attrs->stack_slice_axes.count + indices->rank - has_vector_axis,
                    .slice.rank = operand->rank};
    if (g->stack.rank > LINNET_MAX_RANK)
        return ln_fail(err, LINNET_UNSUPPORTED, "its slices would have a rank above %d", LINNET_MAX_RANK);
    uint32_t along_slice, flat, indexed;
    LN_TRY(read_axes(attrs->stack_slice_axes, g->stack.rank, true, &along_slice, err));
    LN_TRY(read_axes(attrs->flat_axes, operand->rank, false, &flat, err));
    LN_TRY(read_axes(attrs->indexed_axes, operand->rank, false, &indexed, err));
    size_t used = 0;
    for (int axis = 0; axis < operand->rank; axis++)
        g->stack_axis_of_slice[axis] = flat >> axis & 1 ? -1 : (int)item(attrs->stack_slice_axes, used++);
    for (int axis = 0, next = 0; axis < indices->rank; axis++) {
        while (along_slice >> next & 1)
            next++;
        g->stack_axis_of_indices[axis] = axis == attrs->vector_axis ? -1 : next++;
    }
    return LINNET_OK;
}

static linnet_status find_geometry(const ln_node *node, geometry *g, linnet_error *err) {
    ln_list sizes = ((const slices_attrs *)node->attrs)->slice_sizes;
    const ln_shape *operand = &node->in[0]->shape, *indices = &node->in[1]->shape;
    const ln_tensor *updates = ln_input(node, 2);
    LN_TRY(match_axes(node, g, err));
    if (updates)
        LN_TRY(ln_expect_rank(updates, g->stack.rank, g->stack.rank, "the tensor of updates", err));
    else if (sizes.count != (size_t)operand->rank)
        return ln_fail(err, LINNET_BAD_MODEL, "it has %zu slice sizes for rank %d", sizes.count, operand->rank);
    for (int axis = 0; axis < operand->rank; axis++) {
        int stack_axis = g->stack_axis_of_slice[axis];
        int64_t size = !updates ? item(sizes, (size_t)axis) : stack_axis < 0 ? 1 : updates->shape.dims[stack_axis];
        if (size < 0 || (stack_axis < 0 && size != 1) || (!updates && size > operand->dims[axis]))
            return ln_fail(err, LINNET_BAD_MODEL, "slices of size %lld do not suit axis %d of the shape %s",
                           (long long)size, axis, ln_shape_text(operand).text);
        g->slice.dims[axis] = (int32_t)size;
        if (stack_axis >= 0)
            g->stack.dims[stack_axis] = (int32_t)size;
    }
    for (int axis = 0; axis < indices->rank; axis++)
        if (g->stack_axis_of_indices[axis] >= 0)
            g->stack.dims[g->stack_axis_of_indices[axis]] = indices->dims[axis];
    if (updates && !ln_shape_equal(&updates->shape, &g->stack))
        return ln_fail(err, LINNET_BAD_MODEL, "the updates have the shape %s but must have %s",
                       ln_shape_text(&updates->shape).text, ln_shape_text(&g->stack).text);
    return LINNET_OK;
}

/* What a scatter's subgraph does with the old and the new value. CAST stands for keeping the new one. */
static linnet_status find_combiner(const ln_node *node, ln_opcode *operation, linnet_error *err) {
    const ln_subgraph *body = &node->source->subgraphs[((const slices_attrs *)node->attrs)->computation];
    *operation = LN_OP_CAST;
    if (body->node_count == 0)
        return LINNET_OK;
    switch (body->node_count == 1 && body->nodes[0].op ? body->nodes[0].op->code : LN_OP_CUSTOM) {
    case LN_OP_STABLEHLO_ADD: *operation = LN_OP_ADD; break;
    case LN_OP_STABLEHLO_MULTIPLY: *operation = LN_OP_MUL; break;
    case LN_OP_STABLEHLO_MAXIMUM: *operation = LN_OP_MAXIMUM; break;
    case LN_OP_STABLEHLO_MINIMUM: *operation = LN_OP_MINIMUM; break;
    default:
        return ln_fail(err, LINNET_UNSUPPORTED, "its subgraph must be empty or one add, multiply, maximum or minimum");
    }
    return LINNET_OK;
}

static linnet_status slices_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[1], LN_INDEX_TYPES, "the tensor of indices", err));
    if (ln_is(node, LN_OP_STABLEHLO_SCATTER)) {
        ln_opcode operation;
        LN_TRY(find_combiner(node, &operation, err));
        LN_TRY(ln_expect_same_type(node->in[2], node->in[0], "the tensor of updates", err));
    }
    return ln_check_same_type(node, err);
}

static linnet_status slices_infer(ln_node *node, linnet_error *err) {
    geometry g;
    LN_TRY(find_geometry(node, &g, err));
    node->out[0]->shape = ln_is(node, LN_OP_STABLEHLO_GATHER) ? g.stack : node->in[0]->shape;
    return LINNET_OK;
}

static void accumulate_view(ln_opcode operation, ln_tensor *to, const ln_view *target, const ln_tensor *from,
                            const ln_view *source) {
    ln_walk walk;
    ln_walk_start(&walk, target->offset, source->offset, 0);
    for (int axis = 0; axis < target->rank; axis++)
        ln_walk_add_dim(&walk, target->dims[axis], (size_t)target->strides[axis], (size_t)source->strides[axis], 0);
    for (const ln_row *row = &walk.row; ln_walk_next(&walk);)
        for (size_t i = 0, run = row->step[0] == 1 && row->step[1] == 1 ? row->length : 1; i < row->length; i += run)
            ln_accumulate_run(operation, to, ln_row_at(row, 0, i), from, ln_row_at(row, 1, i), run);
}

/* A gather moves a slice that sticks out of the operand back inside; a scatter drops what sticks out. */
static void move_slice(const ln_node *node, ln_opcode operation, const int64_t *starts, ln_view in_stack) {
    const ln_shape *operand = &node->in[0]->shape;
    bool gathers = ln_is(node, LN_OP_STABLEHLO_GATHER);
    ln_view in_operand = ln_dense_view(operand);
    for (int axis = 0; axis < operand->rank; axis++) {
        int64_t size = (int64_t)in_stack.dims[axis], dim = operand->dims[axis];
        int64_t start = gathers ? ln_clamp(starts[axis], 0, dim - size) : starts[axis];
        int64_t first = ln_clamp(start, 0, dim), count = ln_clamp(start + size, 0, dim) - first;
        ln_narrow_view(&in_operand, axis, first, 1, count);
        ln_narrow_view(&in_stack, axis, first - start, 1, count);
    }
    if (gathers)
        ln_copy_view(node->out[0], &in_stack, node->in[0], &in_operand);
    else if (operation == LN_OP_CAST)
        ln_copy_view(node->out[0], &in_operand, node->in[2], &in_stack);
    else
        accumulate_view(operation, node->out[0], &in_operand, node->in[2], &in_stack);
}

static linnet_status slices_reference(const ln_node *node, linnet_error *err) {
    const slices_attrs *attrs = node->attrs;
    const ln_tensor *indices = node->in[1];
    geometry g;
    LN_TRY(find_geometry(node, &g, err));
    ln_opcode operation = LN_OP_CAST;
    if (ln_is(node, LN_OP_STABLEHLO_SCATTER)) {
        LN_TRY(find_combiner(node, &operation, err));
        ln_copy(node->out[0]->data, node->in[0]->data, node->out[0]->bytes);
    }
    if (ln_shape_count(&g.stack) == 0)
        return LINNET_OK;
    ln_view stack = ln_dense_view(&g.stack), slice = ln_dense_view(&g.slice), vectors = ln_dense_view(&indices->shape);
    for (int axis = 0; axis < slice.rank; axis++)
        slice.strides[axis] = g.stack_axis_of_slice[axis] < 0 ? 0 : stack.strides[g.stack_axis_of_slice[axis]];
    ln_walk walk;
    size_t entry_stride = 0;
    ln_walk_start(&walk, 0, 0, 0);
    for (int axis = 0; axis < vectors.rank; axis++) {
        size_t stride = (size_t)vectors.strides[axis];
        if (axis == attrs->vector_axis)
            entry_stride = stride;
        else
            ln_walk_add_dim(&walk, vectors.dims[axis], stride, (size_t)stack.strides[g.stack_axis_of_indices[axis]], 0);
    }
    for (const ln_row *row = &walk.row; ln_walk_next(&walk);)
        for (size_t i = 0; i < row->length; i++) {
            int64_t starts[LINNET_MAX_RANK] = {0};
            for (size_t entry = 0, at = ln_row_at(row, 0, i); entry < attrs->indexed_axes.count; entry++)
                starts[item(attrs->indexed_axes, entry)] = ln_get_extent(indices, at + entry * entry_stride);
            slice.offset = ln_row_at(row, 1, i);
            move_slice(node, operation, starts, slice);
        }
    return LINNET_OK;
}

static const ln_attr gather_attrs[] = {
    LN_ATTR("offset_dims", INT64S, slices_attrs, stack_slice_axes, 0),
    LN_ATTR("collapsed_slice_dims", INT64S, slices_attrs, flat_axes, 0),
    LN_ATTR("start_index_map", INT64S, slices_attrs, indexed_axes, 0),
    LN_ATTR("index_vector_dim", INT64, slices_attrs, vector_axis, 0),
    LN_ATTR("slice_sizes", INT64S, slices_attrs, slice_sizes, 0),
    {0},
};

static const ln_attr scatter_attrs[] = {
    LN_ATTR("update_window_dims", INT64S, slices_attrs, stack_slice_axes, 0),
    LN_ATTR("inserted_window_dims", INT64S, slices_attrs, flat_axes, 0),
    LN_ATTR("scatter_dims_to_operand_dims", INT64S, slices_attrs, indexed_axes, 0),
    LN_ATTR("index_vector_dim", INT64, slices_attrs, vector_axis, 0),
    LN_ATTR("update_computation_subgraph_index", SUBGRAPH, slices_attrs, computation, 0),
    {0},
};

const ln_op ln_op_stablehlo_gather = {
    .code = LN_OP_STABLEHLO_GATHER,
    LN_ARITY(2, 2, 1),
    LN_ATTRS(LN_StablehloGatherOptions, slices_attrs, gather_attrs),
    .types = LN_PLAIN_TYPES,
    .check = slices_check,
    .infer = slices_infer,
    .reference = slices_reference,
};

const ln_op ln_op_stablehlo_scatter = {
    .code = LN_OP_STABLEHLO_SCATTER,
    LN_ARITY(3, 3, 1),
    LN_ATTRS(LN_StablehloScatterOptions, slices_attrs, scatter_attrs),
    .types = LN_FLOAT_TYPES | LN_INTEGER_TYPES | LN_TYPE(BOOL),
    .check = slices_check,
    .infer = slices_infer,
    .reference = slices_reference,
};
