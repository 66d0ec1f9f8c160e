#include "ops/broadcast.h"

void ln_walk_start(ln_walk *walk, size_t a, size_t b, size_t c) {
    walk->row = (ln_row){.length = 1, .first = {a, b, c}};
    walk->started = false;
    walk->rank = 0;
}

void ln_walk_add_dim(ln_walk *walk, size_t size, size_t a, size_t b, size_t c) {
    ln_row *row = &walk->row;
    if (size == 1 || row->length == 0)
        return;
    bool continues_row = row->step[0] == a * size && row->step[1] == b * size && row->step[2] == c * size;
    if (row->length > 1 && !continues_row) {
        assert(walk->rank < LN_WALK_RANK);
        walk->dims[walk->rank++] = (struct ln_walk_dim){row->length, 0, {row->step[0], row->step[1], row->step[2]}};
        row->length = 1;
    }
    row->length *= size;
    row->step[0] = a;
    row->step[1] = b;
    row->step[2] = c;
}

bool ln_walk_next(ln_walk *walk) {
    ln_row *row = &walk->row;
    if (!walk->started) {
        walk->started = true;
        return row->length > 0;
    }
    row->out += row->length;
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        struct ln_walk_dim *dim = &walk->dims[axis];
        if (++dim->index < dim->size) {
            for (int i = 0; i < LN_WALK_OPERANDS; i++)
                row->first[i] += dim->strides[i];
            return true;
        }
        dim->index = 0;
        for (int i = 0; i < LN_WALK_OPERANDS; i++)
            row->first[i] -= dim->strides[i] * (dim->size - 1);
    }
    return false;
}

/* The size of `shape` along an axis of a shape of the same or a higher rank. */
static int32_t aligned_dim(const ln_shape *shape, int rank, int axis) {
    int own_axis = shape ? axis - (rank - shape->rank) : -1;
    return own_axis < 0 ? 1 : shape->dims[own_axis];
}

ln_walk ln_walk_broadcast(const ln_shape *shape, const ln_shape *a, const ln_shape *b, const ln_shape *c) {
    const ln_shape *operands[LN_WALK_OPERANDS] = {a, b, c};
    size_t strides[LINNET_MAX_RANK][LN_WALK_OPERANDS], inner[LN_WALK_OPERANDS] = {1, 1, 1};
    int rank = shape->rank;
    for (int axis = rank - 1; axis >= 0; axis--)
        for (int i = 0; i < LN_WALK_OPERANDS; i++) {
            size_t size = (size_t)aligned_dim(operands[i], rank, axis);
            strides[axis][i] = size == 1 ? 0 : inner[i];
            inner[i] *= size;
        }
    ln_walk walk;
    ln_walk_start(&walk, 0, 0, 0);
    for (int axis = 0; axis < rank; axis++)
        ln_walk_add_dim(&walk, (size_t)shape->dims[axis], strides[axis][0], strides[axis][1], strides[axis][2]);
    return walk;
}

ln_walk ln_walk_inputs(const ln_node *node) {
    const ln_tensor *third = ln_input(node, 2);
    return ln_walk_broadcast(&node->out[0]->shape, &node->in[0]->shape, &node->in[1]->shape,
                             third ? &third->shape : NULL);
}

linnet_status ln_broadcast_shapes(ln_shape *result, const ln_shape *a, const ln_shape *b, linnet_error *err) {
    ln_shape both = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int axis = 0; axis < both.rank; axis++) {
        int32_t in_a = aligned_dim(a, both.rank, axis), in_b = aligned_dim(b, both.rank, axis);
        if (in_a != in_b && in_a != 1 && in_b != 1)
            return ln_fail(err, LINNET_BAD_MODEL, "the shapes %s and %s do not broadcast", ln_shape_text(a).text,
                           ln_shape_text(b).text);
        both.dims[axis] = in_a == 1 ? in_b : in_a;
    }
    *result = both;
    return LINNET_OK;
}

linnet_status ln_infer_broadcast(ln_node *node, linnet_error *err) {
    ln_shape *shape = &node->out[0]->shape;
    *shape = node->in[0]->shape;
    for (size_t i = 1; i < node->in_count; i++)
        LN_TRY(ln_broadcast_shapes(shape, shape, &node->in[i]->shape, err));
    return LINNET_OK;
}
