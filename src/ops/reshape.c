/* Operators that keep their input's bytes, and those that report a shape. */
#include "ops/broadcast.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

typedef struct dims_attrs {
    ln_list dims;
} dims_attrs;

static linnet_status keep_bytes(ln_node *node) {
    node->out[0]->bytes = node->in[0]->bytes; /* Only strings need to be told. */
    return LINNET_OK;
}

static linnet_status copy_bytes(const ln_node *node, linnet_error *err) {
    (void)err;
    if (node->out[0]->data != node->in[0]->data)
        ln_copy(node->out[0]->data, node->in[0]->data, node->in[0]->bytes);
    return LINNET_OK;
}

/* The shape that a RESHAPE asks for. It may hold -1. */
static linnet_status wanted_shape(const ln_node *node, ln_shape *shape, linnet_error *err) {
    ln_list option = ((const dims_attrs *)node->attrs)->dims;
    const int32_t *option_dims = option.items;
    const ln_tensor *input = ln_input(node, 1);
    /* Early converters wrote a second input that is no vector, and spelled a scalar's shape [0]. */
    bool from_input = input && input->shape.rank == 1 && ln_type_in(input->type, LN_INDEX_TYPES);
    size_t rank = from_input ? ln_count(input) : option.count == 1 && option_dims[0] == 0 ? 0 : option.count;
    shape->rank = 0;
    for (size_t i = 0; i < rank; i++) {
        int64_t dim = from_input ? ln_get_int(input, i) : option_dims[i];
        LN_TRY(ln_push_dim(shape, dim == -1 ? 0 : dim, err));
        shape->dims[i] = (int32_t)dim;
    }
    return LINNET_OK;
}

static size_t product_of_positive_dims(const ln_shape *shape) {
    size_t product = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 0)
            product = ln_size_mul(product, (size_t)shape->dims[axis]);
    return product;
}

static linnet_status reshape_infer(ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0];
    ln_shape wanted;
    LN_TRY(wanted_shape(node, &wanted, err));
    int open_axis = -1, open_count = 0;
    bool has_zero = false;
    for (int axis = 0; axis < wanted.rank; axis++) {
        has_zero |= wanted.dims[axis] == 0;
        if (wanted.dims[axis] == -1) {
            open_axis = axis;
            open_count++;
        }
    }
    ln_shape shape = wanted;
    /* Where both shapes have a dim of 0, the open one follows from their other dims. */
    size_t available = has_zero ? product_of_positive_dims(&x->shape) : ln_count(x);
    if (open_count == 1)
        shape.dims[open_axis] = (int32_t)(available / product_of_positive_dims(&wanted));
    if (open_count > 1 || ln_shape_count(&shape) != ln_count(x))
        return ln_fail(err, LINNET_BAD_MODEL, "the shape %s cannot become %s", ln_shape_text(&x->shape).text,
                       ln_shape_text(&wanted).text);
    node->out[0]->shape = shape;
    return keep_bytes(node);
}

static linnet_status squeeze_infer(ln_node *node, linnet_error *err) {
    ln_list listed = ((const dims_attrs *)node->attrs)->dims;
    const ln_shape *in = &node->in[0]->shape;
    uint32_t chosen = listed.count ? 0 : UINT32_MAX;
    for (size_t i = 0; i < listed.count; i++) {
        int axis;
        LN_TRY(ln_resolve_axis(((const int32_t *)listed.items)[i], in->rank, &axis, err));
        if (in->dims[axis] != 1)
            return ln_fail(err, LINNET_BAD_MODEL, "axis %d of the shape %s cannot be squeezed", axis,
                           ln_shape_text(in).text);
        chosen |= UINT32_C(1) << axis;
    }
    ln_shape *out = &node->out[0]->shape;
    out->rank = 0;
    for (int axis = 0; axis < in->rank; axis++)
        if (in->dims[axis] != 1 || !(chosen >> axis & 1))
            out->dims[out->rank++] = in->dims[axis];
    return keep_bytes(node);
}

static linnet_status expand_dims_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    ln_shape *out = &node->out[0]->shape;
    int axis;
    LN_TRY(ln_read_axis(node->in[1], in->rank + 1, &axis, err));
    *out = *in;
    out->rank = axis;
    LN_TRY(ln_push_dim(out, 1, err));
    LN_TRY(ln_push_dims(out, in, axis, in->rank, err));
    return keep_bytes(node);
}

static linnet_status bitcast_check(const ln_node *node, linnet_error *err) {
    return ln_expect_type(node->out[0], node->op->types, "the output", err);
}

/* A narrower type gains a last dim, and a wider one uses it up. */
static linnet_status bitcast_infer(ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    size_t from = ln_type_size(x->type), to = ln_type_size(y->type);
    y->shape = x->shape;
    if (from > to)
        return ln_push_dim(&y->shape, (int64_t)(from / to), err);
    if (from < to && ln_shape_last(&x->shape) != to / from)
        return ln_fail(err, LINNET_BAD_MODEL, "the input has the shape %s but its last dim must be %zu",
                       ln_shape_text(&x->shape).text, to / from);
    y->shape.rank -= from < to;
    return LINNET_OK;
}

static linnet_status check_index_output(const ln_node *node, linnet_error *err) {
    return ln_expect_type(node->out[0], LN_INDEX_TYPES, "the output", err);
}

static void write_dims(ln_tensor *to, const ln_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        ln_set_int(to, (size_t)axis, shape->dims[axis]);
}

static linnet_status shape_infer(ln_node *node, linnet_error *err) {
    (void)err;
    node->out[0]->shape = ln_is(node, LN_OP_RANK) ? (ln_shape){0} : (ln_shape){1, {node->in[0]->shape.rank}};
    return LINNET_OK;
}

static linnet_status shape_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    if (ln_is(node, LN_OP_RANK))
        ln_set_int(node->out[0], 0, node->in[0]->shape.rank);
    else
        write_dims(node->out[0], &node->in[0]->shape);
    return LINNET_OK;
}

static linnet_status broadcast_args_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[0], 1, 1, "the first shape", err));
    LN_TRY(ln_expect_rank(node->in[1], 1, 1, "the second shape", err));
    node->out[0]->shape = (ln_shape){1, {(int32_t)ln_max(ln_count(node->in[0]), ln_count(node->in[1]))}};
    return LINNET_OK;
}

static linnet_status broadcast_args_reference(const ln_node *node, linnet_error *err) {
    ln_shape a, b;
    LN_TRY(ln_read_shape(&a, node->in[0], err));
    LN_TRY(ln_read_shape(&b, node->in[1], err));
    LN_TRY(ln_broadcast_shapes(&a, &a, &b, err));
    write_dims(node->out[0], &a);
    return LINNET_OK;
}

static const ln_attr reshape_attrs[] = {LN_ATTR("new_shape", INTS, dims_attrs, dims, 0), {0}};
static const ln_attr squeeze_attrs[] = {LN_ATTR("squeeze_dims", INTS, dims_attrs, dims, 0), {0}};

#define RESHAPING(name, rule)                                                                                          \
    .code = LN_OP_##name, .traits = LN_RESHAPES, .types = LN_MOVABLE_TYPES, .infer = (rule), .reference = copy_bytes

const ln_op ln_op_reshape = {RESHAPING(RESHAPE, reshape_infer), LN_ARITY(1, 2, 1), .value_inputs = LN_INPUT(1),
                             LN_ATTRS(LN_ReshapeOptions, dims_attrs, reshape_attrs), .check = ln_check_same_type};
const ln_op ln_op_squeeze = {RESHAPING(SQUEEZE, squeeze_infer), LN_ARITY(1, 1, 1),
                             LN_ATTRS(LN_SqueezeOptions, dims_attrs, squeeze_attrs), .check = ln_check_same_type};
const ln_op ln_op_expand_dims = {RESHAPING(EXPAND_DIMS, expand_dims_infer), LN_ARITY(2, 2, 1),
                                 .value_inputs = LN_INPUT(1), .check = ln_check_movement};

/* Not LN_RESHAPES: the input's memory may lack the alignment of the output's type. */
const ln_op ln_op_bitcast = {
    .code = LN_OP_BITCAST,
    LN_ARITY(1, 1, 1),
    .types = LN_PLAIN_TYPES,
    .check = bitcast_check,
    .infer = bitcast_infer,
    .reference = copy_bytes,
};

#define SHAPE_QUERY(name)                                                                                              \
    .code = LN_OP_##name, LN_ARITY(1, 1, 1), .traits = LN_SHAPE_ONLY, .types = LN_MOVABLE_TYPES,                       \
    .check = check_index_output, .infer = shape_infer, .reference = shape_reference

const ln_op ln_op_shape = {SHAPE_QUERY(SHAPE)};
const ln_op ln_op_rank = {SHAPE_QUERY(RANK)};

const ln_op ln_op_broadcast_args = {
    .code = LN_OP_BROADCAST_ARGS,
    LN_ARITY(2, 2, 1),
    .types = LN_INDEX_TYPES,
    .check = ln_check_movement,
    .infer = broadcast_args_infer,
    .reference = broadcast_args_reference,
};
