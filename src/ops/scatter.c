/* Operators that send their input to places that indices name: SCATTER_ND, SPARSE_TO_DENSE and the segments. */
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduce.h"

static linnet_status scatter_nd_infer(ln_node *node, linnet_error *err) {
    ln_shape *out = &node->out[0]->shape, wanted = node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 1, LINNET_MAX_RANK, "the tensor of indices", err));
    LN_TRY(ln_read_shape(out, node->in[2], err));
    int depth = wanted.dims[--wanted.rank];
    if (depth > out->rank)
        return ln_fail(err, LINNET_BAD_MODEL, "%d indices are too many for the shape %s", depth,
                       ln_shape_text(out).text);
    LN_TRY(ln_push_dims(&wanted, out, depth, out->rank, err));
    if (!ln_shape_equal(&node->in[1]->shape, &wanted))
        return ln_fail(err, LINNET_BAD_MODEL, "the updates have the shape %s but must have %s",
                       ln_shape_text(&node->in[1]->shape).text, ln_shape_text(&wanted).text);
    return LINNET_OK;
}

static linnet_status scatter_nd_reference(const ln_node *node, linnet_error *err) {
    const ln_tensor *indices = node->in[0];
    ln_tensor *y = node->out[0];
    size_t depth = ln_shape_last(&indices->shape), inner = ln_shape_product(&y->shape, (int)depth, y->shape.rank);
    /* As in LiteRT, bytes are summed as they are stored. */
    int32_t zero = y->type == LINNET_INT16 ? ln_zero(y) : 0;
    if (zero)
        ln_fill(y, NULL);
    else
        memset(y->data, 0, y->bytes);
    for (size_t i = 0, count = ln_count(node->in[1]) / inner; i < count; i++) {
        size_t position;
        LN_TRY(ln_locate(indices, i * depth, &y->shape, 0, (int)depth, &position, err));
        ln_accumulate_run(LN_OP_ADD, y, position * inner, node->in[1], i * inner, inner);
        for (size_t at = position * inner; zero && at < (position + 1) * inner; at++)
            ln_set_int(y, at, ln_get_int(y, at) - zero);
    }
    return LINNET_OK;
}

static linnet_status sparse_to_dense_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[0], LN_INDEX_TYPES, "the tensor of indices", err));
    LN_TRY(ln_expect_type(node->in[1], LN_INDEX_TYPES, "the list of dims", err));
    LN_TRY(ln_expect_same_type(node->in[3], node->in[2], "the default value", err));
    return ln_check_same_type(node, err);
}

static size_t sparse_count(const ln_tensor *indices) {
    return indices->shape.rank ? (size_t)indices->shape.dims[0] : 1;
}

static linnet_status sparse_to_dense_infer(ln_node *node, linnet_error *err) {
    const ln_tensor *indices = node->in[0];
    LN_TRY(ln_expect_rank(indices, 0, 2, "the tensor of indices", err));
    LN_TRY(ln_expect_count(node->in[1], indices->shape.rank == 2 ? ln_shape_last(&indices->shape) : 1,
                           "the list of dims", err));
    if (node->in[2]->shape.rank)
        LN_TRY(ln_expect_count(node->in[2], sparse_count(indices), "the list of values", err));
    LN_TRY(ln_expect_count(node->in[3], 1, "the default value", err));
    return ln_read_shape(&node->out[0]->shape, node->in[1], err);
}

static linnet_status sparse_to_dense_reference(const ln_node *node, linnet_error *err) {
    const ln_tensor *indices = node->in[0], *values = node->in[2];
    ln_tensor *y = node->out[0];
    ln_fill(y, node->in[3]);
    /* For a scalar, the indices are empty however many they are. */
    for (size_t i = 0; i < sparse_count(indices) && ln_spend(node->watch, 1); i++) {
        size_t position;
        LN_TRY(ln_locate(indices, i * (size_t)y->shape.rank, &y->shape, 0, y->shape.rank, &position, err));
        ln_copy_run(y, position, values, values->shape.rank ? i : 0, 1, 1);
    }
    return LINNET_OK;
}

/* SEGMENT_SUM has as many segments as its last id needs. */
static linnet_status count_sorted_segments(const ln_tensor *ids, int64_t *segments, linnet_error *err) {
    LN_TRY(ln_expect_rank(ids, 1, 1, "the list of segment ids", err));
    int64_t last = 0;
    *segments = 0;
    for (size_t i = 0, count = ln_count(ids); i < count; i++) {
        int64_t id = ln_get_extent(ids, i);
        if (id < last)
            return ln_fail(err, LINNET_BAD_INPUT, "segment id %lld is negative or out of order", (long long)id);
        last = id;
        *segments = id + 1;
    }
    return LINNET_OK;
}

static linnet_status segment_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape, *ids = &node->in[1]->shape;
    ln_shape *out = &node->out[0]->shape, leading = *in;
    leading.rank = ids->rank < in->rank ? ids->rank : in->rank;
    if (!ln_shape_equal(&leading, ids))
        return ln_fail(err, LINNET_BAD_MODEL, "the input has the shape %s, which does not begin with the ids' %s",
                       ln_shape_text(in).text, ln_shape_text(ids).text);
    int64_t segments;
    if (ln_is(node, LN_OP_SEGMENT_SUM)) {
        LN_TRY(count_sorted_segments(node->in[1], &segments, err));
    } else {
        LN_TRY(ln_expect_count(node->in[2], 1, "the number of segments", err));
        segments = ln_get_int(node->in[2], 0);
    }
    out->rank = 0;
    LN_TRY(ln_push_dim(out, segments, err));
    return ln_push_dims(out, in, ids->rank, in->rank, err);
}

static ln_opcode segment_operation(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_UNSORTED_SEGMENT_PROD: return LN_OP_MUL;
    case LN_OP_UNSORTED_SEGMENT_MAX: return LN_OP_MAXIMUM;
    case LN_OP_UNSORTED_SEGMENT_MIN: return LN_OP_MINIMUM;
    default: return LN_OP_ADD;
    }
}

/* Rows with a negative id are dropped. */
static linnet_status segment_reference(const ln_node *node, linnet_error *err) {
    const ln_tensor *ids = node->in[1];
    ln_tensor *y = node->out[0];
    ln_opcode operation = segment_operation(node);
    size_t inner = ln_shape_product(&y->shape, 1, y->shape.rank);
    ln_fill_identity(y, operation);
    for (size_t i = 0, count = ln_count(ids); i < count; i++) {
        if (ln_get_int(ids, i) < 0)
            continue;
        size_t segment;
        LN_TRY(ln_locate(ids, i, &y->shape, 0, 1, &segment, err));
        ln_accumulate_run(operation, y, segment * inner, node->in[0], i * inner, inner);
    }
    return LINNET_OK;
}

const ln_op ln_op_scatter_nd = {
    .code = LN_OP_SCATTER_ND,
    LN_ARITY(3, 3, 1),
    .value_inputs = LN_INPUT(2),
    .main_input = 1,
    .types = LN_FLOAT_TYPES | LN_INTEGER_TYPES | LN_TYPE(BOOL),
    .check = ln_check_movement,
    .infer = scatter_nd_infer,
    .reference = scatter_nd_reference,
};

const ln_op ln_op_sparse_to_dense = {
    .code = LN_OP_SPARSE_TO_DENSE,
    LN_ARITY(4, 4, 1),
    .value_inputs = LN_INPUT(1),
    .main_input = 2,
    .types = LN_SIZED_TYPES,
    .check = sparse_to_dense_check,
    .infer = sparse_to_dense_infer,
    .reference = sparse_to_dense_reference,
};

/* The last input decides the number of segments. */
#define SEGMENTS(name, inputs)                                                                                         \
    .code = LN_OP_##name, LN_ARITY(inputs, inputs, 1), .value_inputs = LN_INPUT(inputs) >> 1,                          \
    .types = LN_FLOAT_TYPES | LN_INDEX_TYPES, .check = ln_check_movement, .infer = segment_infer,                      \
    .reference = segment_reference

const ln_op ln_op_segment_sum = {SEGMENTS(SEGMENT_SUM, 2)};
const ln_op ln_op_unsorted_segment_sum = {SEGMENTS(UNSORTED_SEGMENT_SUM, 3)};
const ln_op ln_op_unsorted_segment_prod = {SEGMENTS(UNSORTED_SEGMENT_PROD, 3)};
const ln_op ln_op_unsorted_segment_max = {SEGMENTS(UNSORTED_SEGMENT_MAX, 3)};
const ln_op ln_op_unsorted_segment_min = {SEGMENTS(UNSORTED_SEGMENT_MIN, 3)};
