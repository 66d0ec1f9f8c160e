/* Operators that take several strided copies: between space and batch, reversed sequences, diagonals and updates. */
#include "ops/elementwise.h"
#include "ops/movement.h"

/* In both directions input 1 is the block's shape, and input 2 the margins of each spatial axis: paddings or crops. */
static linnet_status blocks_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    ln_shape *out = &node->out[0]->shape;
    size_t spatial = ln_count(node->in[1]);
    bool to_batch = ln_is(node, LN_OP_SPACE_TO_BATCH_ND);
    if (spatial >= (size_t)in->rank)
        return ln_fail(err, LINNET_BAD_MODEL, "a block of rank %zu does not fit the shape %s", spatial,
                       ln_shape_text(in).text);
    LN_TRY(ln_expect_count(node->in[2], 2 * spatial, to_batch ? "the list of paddings" : "the list of crops", err));
    int64_t volume = 1;
    out->rank = 1;
    for (size_t i = 0; i < spatial; i++) {
        int64_t block = ln_get_extent(node->in[1], i), size = in->dims[i + 1];
        int64_t before = ln_get_extent(node->in[2], 2 * i), after = ln_get_extent(node->in[2], 2 * i + 1);
        volume *= block;
        if (block < 1 || volume > INT32_MAX || before < 0 || after < 0 || (to_batch && (before + size + after) % block))
            return ln_fail(err, LINNET_BAD_MODEL,
                           "blocks of %lld with margins of %lld and %lld do not suit axis %zu, of size %lld",
                           (long long)block, (long long)before, (long long)after, i + 1, (long long)size);
        LN_TRY(ln_push_dim(out, to_batch ? (before + size + after) / block : size * block - before - after, err));
    }
    if (to_batch ? in->dims[0] * volume > INT32_MAX : in->dims[0] % volume != 0)
        return ln_fail(err, LINNET_BAD_MODEL, "a batch of %d does not suit blocks of %lld elements", in->dims[0],
                       (long long)volume);
    out->dims[0] = (int32_t)(to_batch ? in->dims[0] * volume : in->dims[0] / volume);
    return ln_push_dims(out, in, out->rank, in->rank, err);
}

/* Each position within the block has its own share of the batch, which holds every block-th pixel of the space. */
static linnet_status blocks_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    bool to_batch = ln_is(node, LN_OP_SPACE_TO_BATCH_ND);
    const ln_shape *space = to_batch ? &x->shape : &y->shape, *batch = to_batch ? &y->shape : &x->shape;
    if (to_batch)
        ln_fill(y, NULL);
    for (int64_t position = 0; position < batch->dims[0] / space->dims[0]; position++) {
        ln_view in_space = ln_dense_view(space), in_batch = ln_dense_view(batch);
        ln_narrow_view(&in_batch, 0, position * space->dims[0], 1, space->dims[0]);
        int64_t rest = position;
        for (size_t i = ln_count(node->in[1]); i-- > 0;) {
            int axis = (int)i + 1;
            int64_t block = ln_get_extent(node->in[1], i), start = rest % block - ln_get_extent(node->in[2], 2 * i);
            int64_t skipped = start < 0 ? (block - 1 - start) / block : 0, first = start + skipped * block;
            int64_t count = first < space->dims[axis] ? (space->dims[axis] - first + block - 1) / block : 0;
            ln_narrow_view(&in_space, axis, first, block, count);
            ln_narrow_view(&in_batch, axis, skipped, 1, count);
            rest /= block;
        }
        ln_copy_view(y, to_batch ? &in_batch : &in_space, x, to_batch ? &in_space : &in_batch);
    }
    return LINNET_OK;
}

typedef struct reverse_sequence_attrs {
    int32_t seq_dim, batch_dim;
} reverse_sequence_attrs;

static linnet_status reverse_sequence_infer(ln_node *node, linnet_error *err) {
    const reverse_sequence_attrs *attrs = node->attrs;
    const ln_shape *in = &node->in[0]->shape;
    if (attrs->seq_dim < 0 || attrs->seq_dim >= in->rank || attrs->batch_dim < 0 || attrs->batch_dim >= in->rank ||
        attrs->seq_dim == attrs->batch_dim)
        return ln_fail(err, LINNET_BAD_MODEL, "%d and %d are not two axes of the shape %s", attrs->seq_dim,
                       attrs->batch_dim, ln_shape_text(in).text);
    LN_TRY(ln_expect_count(node->in[1], (size_t)in->dims[attrs->batch_dim], "the list of lengths", err));
    return ln_infer_same_shape(node, err);
}

static linnet_status reverse_sequence_reference(const ln_node *node, linnet_error *err) {
    const reverse_sequence_attrs *attrs = node->attrs;
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    if (ln_type_in(y->type, LN_PACKED_TYPES)) /* The last byte may have bits that belong to no element. */
        ln_copy(y->data, x->data, y->bytes);
    for (int32_t batch = 0; batch < x->shape.dims[attrs->batch_dim]; batch++) {
        int64_t length = ln_get_int(node->in[1], (size_t)batch);
        if (length < 0 || length > x->shape.dims[attrs->seq_dim])
            return ln_fail(err, LINNET_BAD_INPUT, "sequence %d has the length %lld, which is not 0 to %d", batch,
                           (long long)length, x->shape.dims[attrs->seq_dim]);
        ln_view source = ln_dense_view(&x->shape);
        ln_narrow_view(&source, attrs->batch_dim, batch, 1, 1);
        ln_view target = source, rest = source;
        ln_narrow_view(&rest, attrs->seq_dim, length, 1, x->shape.dims[attrs->seq_dim] - length);
        ln_copy_view(y, &rest, x, &rest);
        ln_narrow_view(&source, attrs->seq_dim, length - 1, -1, length);
        ln_narrow_view(&target, attrs->seq_dim, 0, 1, length);
        ln_copy_view(y, &target, x, &source);
    }
    return LINNET_OK;
}

/* Of the operators that write input 1 over a part of input 0. */
static linnet_status update_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_same_type(node->in[1], node->in[0], "the update", err));
    if (ln_input(node, 2))
        LN_TRY(ln_expect_type(node->in[2], LN_INDEX_TYPES, "the list of starts", err));
    return ln_check_same_type(node, err);
}

static linnet_status matrix_diag_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 1, LINNET_MAX_RANK - 1, "the input", err));
    node->out[0]->shape = *in;
    return ln_push_dim(&node->out[0]->shape, in->dims[in->rank - 1], err);
}

static linnet_status matrix_set_diag_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 2, LINNET_MAX_RANK, "the input", err));
    size_t length = ln_min((size_t)in->dims[in->rank - 2], ln_shape_last(in));
    LN_TRY(ln_expect_count(node->in[1], ln_shape_product(in, 0, in->rank - 2) * length, "the diagonal", err));
    return ln_infer_same_shape(node, err);
}

static linnet_status diagonal_reference(const ln_node *node, linnet_error *err) {
    ln_tensor *y = node->out[0];
    const ln_tensor *values = node->in[node->in_count - 1];
    (void)err;
    if (ln_is(node, LN_OP_MATRIX_SET_DIAG))
        ln_copy(y->data, node->in[0]->data, y->bytes);
    else
        memset(y->data, 0, y->bytes);
    size_t rows = (size_t)y->shape.dims[y->shape.rank - 2], columns = ln_shape_last(&y->shape);
    size_t matrices = ln_count(y) / (rows * columns), length = ln_min(rows, columns);
    ln_view source = {2, {matrices, length}, {(ptrdiff_t)length, 1}, 0};
    ln_view target = {2, {matrices, length}, {(ptrdiff_t)(rows * columns), (ptrdiff_t)(columns + 1)}, 0};
    ln_copy_view(y, &target, values, &source);
    return LINNET_OK;
}

static linnet_status update_slice_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape, *update = &node->in[1]->shape;
    bool fits = update->rank == in->rank;
    for (int axis = 0; fits && axis < in->rank; axis++)
        fits = update->dims[axis] <= in->dims[axis];
    if (!fits)
        return ln_fail(err, LINNET_BAD_MODEL, "an update of the shape %s does not fit in %s",
                       ln_shape_text(update).text, ln_shape_text(in).text);
    LN_TRY(ln_expect_count(node->in[2], (size_t)in->rank, "the list of starts", err));
    return ln_infer_same_shape(node, err);
}

/* An update that would stick out is moved inside. */
static linnet_status update_slice_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *update = node->in[1];
    ln_tensor *y = node->out[0];
    ln_view source = ln_dense_view(&update->shape), target = ln_dense_view(&y->shape);
    for (int axis = 0; axis < y->shape.rank; axis++) {
        int32_t size = update->shape.dims[axis];
        int64_t first = ln_clamp(ln_get_int(node->in[2], (size_t)axis), 0, y->shape.dims[axis] - size);
        ln_narrow_view(&target, axis, first, 1, size);
    }
    if (y->data != node->in[0]->data)
        ln_copy(y->data, node->in[0]->data, y->bytes);
    ln_copy_view(y, &target, update, &source);
    return LINNET_OK;
}

#define BLOCKS(name)                                                                                                   \
    .code = LN_OP_##name, LN_ARITY(3, 3, 1), .value_inputs = LN_INPUT(1) | LN_INPUT(2), .types = LN_PLAIN_TYPES,       \
    .check = ln_check_movement, .infer = blocks_infer, .reference = blocks_reference

const ln_op ln_op_space_to_batch_nd = {BLOCKS(SPACE_TO_BATCH_ND)};
const ln_op ln_op_batch_to_space_nd = {BLOCKS(BATCH_TO_SPACE_ND)};

static const ln_attr reverse_sequence_table[] = {
    LN_ATTR("seq_dim", INT, reverse_sequence_attrs, seq_dim, 0),
    LN_ATTR("batch_dim", INT, reverse_sequence_attrs, batch_dim, 0),
    {0},
};

const ln_op ln_op_reverse_sequence = {
    .code = LN_OP_REVERSE_SEQUENCE,
    LN_ARITY(2, 2, 1),
    LN_ATTRS(LN_ReverseSequenceOptions, reverse_sequence_attrs, reverse_sequence_table),
    .types = LN_SIZED_TYPES,
    .check = ln_check_movement,
    .infer = reverse_sequence_infer,
    .reference = reverse_sequence_reference,
};

const ln_op ln_op_matrix_diag = {
    .code = LN_OP_MATRIX_DIAG,
    LN_ARITY(1, 1, 1),
    .types = LN_SIZED_TYPES,
    .check = ln_check_same_type,
    .infer = matrix_diag_infer,
    .reference = diagonal_reference,
};

const ln_op ln_op_matrix_set_diag = {
    .code = LN_OP_MATRIX_SET_DIAG,
    LN_ARITY(2, 2, 1),
    .types = LN_SIZED_TYPES,
    .check = update_check,
    .infer = matrix_set_diag_infer,
    .reference = diagonal_reference,
};

const ln_op ln_op_dynamic_update_slice = {
    .code = LN_OP_DYNAMIC_UPDATE_SLICE,
    LN_ARITY(3, 3, 1),
    .traits = LN_IN_PLACE,
    .types = LN_SIZED_TYPES,
    .check = update_check,
    .infer = update_slice_infer,
    .reference = update_slice_reference,
};
