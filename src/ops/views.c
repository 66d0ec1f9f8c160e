/* Operators whose outputs are views of one input. One function for each vets it and gives both shape and view. */
#include "ops/broadcast.h"
#include "ops/movement.h"

/* Starts as the whole input, in order. */
typedef struct selection {
    ln_shape shape;
    ln_view view;
    ln_part_cursor *cursor;
} selection;

typedef linnet_status select_fn(const ln_node *node, size_t output, selection *s, linnet_error *err);

typedef struct view_attrs {
    int32_t axis;       /* UNPACK */
    int32_t block_size; /* DEPTH_TO_SPACE and SPACE_TO_DEPTH */
} view_attrs;

typedef struct strided_slice_attrs {
    int32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
    bool offset; /* Each end counts from its begin. */
} strided_slice_attrs;

static void narrow(selection *s, int axis, int64_t first, int64_t step, int64_t count) {
    ln_narrow_view(&s->view, axis, first, step, count);
    s->shape.dims[axis] = (int32_t)count;
}

static void push_view_dim(ln_view *view, size_t size, ptrdiff_t stride) {
    view->dims[view->rank] = size;
    view->strides[view->rank++] = stride;
}

static linnet_status select_transpose(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    selection in = *s;
    LN_TRY(ln_expect_count(node->in[1], (size_t)in.shape.rank, "the permutation", err));
    uint32_t seen = 0;
    for (int i = 0; i < in.shape.rank; i++) {
        int axis;
        LN_TRY(ln_resolve_axis(ln_get_int(node->in[1], (size_t)i), in.shape.rank, &axis, err));
        if (seen >> axis & 1)
            return ln_fail(err, LINNET_BAD_MODEL, "the permutation names axis %d twice", axis);
        seen |= UINT32_C(1) << axis;
        s->shape.dims[i] = in.shape.dims[axis];
        s->view.dims[i] = in.view.dims[axis];
        s->view.strides[i] = in.view.strides[axis];
    }
    return LINNET_OK;
}

static linnet_status select_reverse(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    uint32_t seen = 0;
    for (size_t i = 0, count = ln_count(node->in[1]); i < count; i++) {
        int axis;
        LN_TRY(ln_resolve_axis(ln_get_int(node->in[1], i), s->shape.rank, &axis, err));
        if (seen >> axis & 1)
            return ln_fail(err, LINNET_BAD_MODEL, "axis %d is named twice", axis);
        seen |= UINT32_C(1) << axis;
        narrow(s, axis, s->shape.dims[axis] - 1, -1, s->shape.dims[axis]);
    }
    return LINNET_OK;
}

static linnet_status select_slice(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    LN_TRY(ln_expect_count(node->in[1], (size_t)s->shape.rank, "the list of beginnings", err));
    LN_TRY(ln_expect_count(node->in[2], (size_t)s->shape.rank, "the list of sizes", err));
    for (int axis = 0; axis < s->shape.rank; axis++) {
        int64_t first = ln_get_int(node->in[1], (size_t)axis), size = ln_get_int(node->in[2], (size_t)axis);
        int64_t dim = s->shape.dims[axis];
        if (first < 0 || first > dim || size < -1 || size > dim - first)
            return ln_fail(err, LINNET_BAD_INPUT, "a slice of size %lld at %lld is outside axis %d, of size %lld",
                           (long long)size, (long long)first, axis, (long long)dim);
        narrow(s, axis, first, 1, size == -1 ? dim - first : size);
    }
    return LINNET_OK;
}

static bool has_bit(int32_t mask, size_t bit) { return (uint32_t)mask >> bit & 1; }

/* As in Python: a negative index counts from the end, and one that is outside stops just there. */
static int64_t slice_bound(int64_t index, int64_t dim, int64_t step) {
    index = index < 0 ? index + dim : index;
    return step > 0 ? ln_clamp(index, 0, dim) : ln_clamp(index, -1, dim - 1);
}

/* Applies entry `i` of the begins, ends and strides to an axis of the input. */
static linnet_status slice_axis(const ln_node *node, size_t i, int axis, selection *s, linnet_error *err) {
    const strided_slice_attrs *attrs = node->attrs;
    int64_t dim = node->in[0]->shape.dims[axis], step = ln_get_extent(node->in[3], i);
    int64_t begin = ln_get_extent(node->in[1], i), end = ln_get_extent(node->in[2], i);
    if (step == 0)
        return ln_fail(err, LINNET_BAD_INPUT, "the stride of axis %d is 0", axis);
    int64_t first = has_bit(attrs->begin_mask, i) ? (step > 0 ? 0 : dim - 1) : slice_bound(begin, dim, step);
    if (has_bit(attrs->shrink_axis_mask, i)) {
        if (first < 0 || first >= dim)
            return ln_fail(err, LINNET_BAD_INPUT, "index %lld is outside axis %d, of size %lld", (long long)begin, axis,
                           (long long)dim);
        ln_narrow_view(&s->view, axis, first, 1, 1);
        return LINNET_OK;
    }
    end =
        has_bit(attrs->end_mask, i) ? (step > 0 ? dim : -1) : slice_bound(attrs->offset ? first + end : end, dim, step);
    int64_t span = step > 0 ? end - first : first - end, pace = step > 0 ? step : -step;
    int64_t count = span > 0 ? (span + pace - 1) / pace : 0;
    ln_narrow_view(&s->view, axis, first, step, count);
    return ln_push_dim(&s->shape, count, err);
}

static linnet_status select_strided_slice(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    const strided_slice_attrs *attrs = node->attrs;
    const ln_shape *in = &node->in[0]->shape;
    size_t entries = ln_count(node->in[1]);
    if (entries > 32)
        return ln_fail(err, LINNET_BAD_MODEL, "it has %zu indices but takes at most 32", entries);
    LN_TRY(ln_expect_count(node->in[2], entries, "the list of ends", err));
    if (ln_count(node->in[3]) < entries)
        return ln_expect_count(node->in[3], entries, "the list of strides", err);
    int axis = 0;
    s->shape.rank = 0;
    for (size_t i = 0; i < entries; i++) {
        if (has_bit(attrs->ellipsis_mask, i)) {
            int end = in->rank; /* It takes the axes that later entries leave. */
            for (size_t later = i + 1; later < entries; later++)
                end -= !has_bit(attrs->new_axis_mask, later);
            for (; axis < end; axis++)
                LN_TRY(ln_push_dim(&s->shape, in->dims[axis], err));
        } else if (has_bit(attrs->new_axis_mask, i)) {
            LN_TRY(ln_push_dim(&s->shape, 1, err));
        } else if (axis < in->rank) { /* LiteRT ignores spare entries too. */
            LN_TRY(slice_axis(node, i, axis++, s, err));
        }
    }
    return ln_push_dims(&s->shape, in, axis, in->rank, err);
}

static linnet_status select_split(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    int axis;
    LN_TRY(ln_read_axis(node->in[0], s->shape.rank, &axis, err));
    size_t dim = (size_t)s->shape.dims[axis], size = dim / node->out_count;
    if (dim % node->out_count)
        return ln_fail(err, LINNET_BAD_MODEL, "axis %d, of size %zu, does not split into %zu equal parts", axis, dim,
                       node->out_count);
    narrow(s, axis, (int64_t)output * (int64_t)size, 1, (int64_t)size);
    return LINNET_OK;
}

/* One size may be -1, for a part that takes the `rest`. */
static linnet_status vet_sizes(const ln_node *node, int axis, int64_t *rest, linnet_error *err) {
    const ln_tensor *sizes = node->in[1];
    LN_TRY(ln_expect_count(sizes, node->out_count, "the list of sizes", err));
    *rest = node->in[0]->shape.dims[axis];
    bool fits = true, has_open_part = false;
    for (size_t i = 0; fits && i < node->out_count; i++) {
        int64_t size = ln_get_extent(sizes, i);
        if (size == -1 && !has_open_part) {
            has_open_part = true;
            continue;
        }
        fits = size >= 0 && size <= *rest;
        *rest -= size;
    }
    if (!fits || (*rest && !has_open_part))
        return ln_fail(err, LINNET_BAD_MODEL, "the sizes of the parts do not add up to %d, the size of axis %d",
                       node->in[0]->shape.dims[axis], axis);
    return LINNET_OK;
}

static int64_t part_size(const ln_node *node, const ln_part_cursor *at) {
    int64_t size = ln_get_extent(node->in[1], at->output);
    return size == -1 ? at->rest : size;
}

static linnet_status select_split_v(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    ln_part_cursor *at = s->cursor;
    int axis;
    LN_TRY(ln_read_axis(node->in[2], s->shape.rank, &axis, err));
    if (!at->started)
        LN_TRY(vet_sizes(node, axis, &at->rest, err));
    at->started = true;
    for (; at->output < output; at->output++)
        at->first += part_size(node, at);
    narrow(s, axis, at->first, 1, part_size(node, at));
    return LINNET_OK;
}

static linnet_status select_unpack(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    int axis;
    LN_TRY(ln_resolve_axis(((const view_attrs *)node->attrs)->axis, in->rank, &axis, err));
    if ((size_t)in->dims[axis] != node->out_count)
        return ln_fail(err, LINNET_BAD_MODEL, "axis %d, of size %d, does not unpack into %zu outputs", axis,
                       in->dims[axis], node->out_count);
    ln_narrow_view(&s->view, axis, (int64_t)output, 1, 1);
    s->shape.rank = axis;
    return ln_push_dims(&s->shape, in, axis + 1, in->rank, err);
}

static linnet_status select_broadcast(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    selection in = *s;
    LN_TRY(ln_read_shape(&s->shape, node->in[1], err));
    ln_shape both;
    if (ln_broadcast_shapes(&both, &in.shape, &s->shape, err) != LINNET_OK || !ln_shape_equal(&both, &s->shape))
        return ln_fail(err, LINNET_BAD_MODEL, "the shape %s does not broadcast to %s", ln_shape_text(&in.shape).text,
                       ln_shape_text(&s->shape).text);
    s->view.rank = 0;
    for (int axis = 0, own = in.shape.rank - both.rank; axis < both.rank; axis++, own++)
        push_view_dim(&s->view, (size_t)both.dims[axis], own < 0 || in.shape.dims[own] == 1 ? 0 : in.view.strides[own]);
    return LINNET_OK;
}

static linnet_status select_tile(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    selection in = *s;
    LN_TRY(ln_expect_count(node->in[1], (size_t)in.shape.rank, "the list of multiples", err));
    s->shape.rank = s->view.rank = 0;
    for (int axis = 0; axis < in.shape.rank; axis++) {
        int64_t copies = ln_get_extent(node->in[1], (size_t)axis);
        if (copies < 0)
            return ln_fail(err, LINNET_BAD_MODEL, "the multiple of axis %d is negative", axis);
        LN_TRY(ln_push_dim(&s->shape, copies * in.shape.dims[axis], err));
        push_view_dim(&s->view, (size_t)copies, 0);
        push_view_dim(&s->view, in.view.dims[axis], in.view.strides[axis]);
    }
    return LINNET_OK;
}

/* Each direction splits the input into six axes and swaps the third and the fourth:
 * [batch, height, block, width, block, channels] is space, and [batch, height, width, block, block, channels] depth. */
static linnet_status select_depth_and_space(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    (void)output;
    const ln_shape *in = &node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 4, 4, "the input", err));
    int32_t block = ((const view_attrs *)node->attrs)->block_size;
    int32_t batch = in->dims[0], height = in->dims[1], width = in->dims[2], depth = in->dims[3];
    int64_t area = (int64_t)block * block;
    bool to_space = ln_is(node, LN_OP_DEPTH_TO_SPACE);
    if (block <= 0 || area > INT32_MAX || (to_space ? depth % area != 0 : height % block || width % block))
        return ln_fail(err, LINNET_BAD_MODEL, "the shape %s does not divide into blocks of size %d",
                       ln_shape_text(in).text, block);
    s->shape.rank = 1;
    LN_TRY(ln_push_dim(&s->shape, to_space ? (int64_t)height * block : height / block, err));
    LN_TRY(ln_push_dim(&s->shape, to_space ? (int64_t)width * block : width / block, err));
    LN_TRY(ln_push_dim(&s->shape, to_space ? depth / area : depth * area, err));
    ln_shape split = to_space ? (ln_shape){6, {batch, height, width, block, block, s->shape.dims[3]}}
                              : (ln_shape){6, {batch, height / block, block, width / block, block, depth}};
    ln_view dense = ln_dense_view(&split);
    static const int order[] = {0, 1, 3, 2, 4, 5};
    s->view.rank = 0;
    for (size_t i = 0; i < LN_COUNT(order); i++)
        push_view_dim(&s->view, dense.dims[order[i]], dense.strides[order[i]]);
    return LINNET_OK;
}

static select_fn *selector_of(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_TRANSPOSE: return select_transpose;
    case LN_OP_REVERSE_V2: return select_reverse;
    case LN_OP_SLICE: return select_slice;
    case LN_OP_STRIDED_SLICE: return select_strided_slice;
    case LN_OP_SPLIT: return select_split;
    case LN_OP_SPLIT_V: return select_split_v;
    case LN_OP_UNPACK: return select_unpack;
    case LN_OP_BROADCAST_TO: return select_broadcast;
    case LN_OP_TILE: return select_tile;
    case LN_OP_DEPTH_TO_SPACE:
    case LN_OP_SPACE_TO_DEPTH: return select_depth_and_space;
    default: return NULL;
    }
}

static linnet_status select_output(const ln_node *node, size_t output, selection *s, linnet_error *err) {
    select_fn *selector = selector_of(node);
    if (!selector)
        return ln_fail(err, LINNET_UNSUPPORTED, "its output is no view of an input");
    s->shape = ln_main_tensor(node)->shape;
    s->view = ln_dense_view(&s->shape);
    return selector(node, output, s, err);
}

bool ln_next_view(const ln_node *node, size_t output, ln_part_cursor *cursor, ln_view *view, const ln_tensor **source) {
    linnet_error unused;
    selection s = {.cursor = cursor};
    if (select_output(node, output, &s, &unused) != LINNET_OK)
        return false;
    *view = s.view;
    *source = ln_main_tensor(node);
    return true;
}

bool ln_view_of(const ln_node *node, size_t output, ln_view *view, const ln_tensor **source) {
    return ln_next_view(node, output, &(ln_part_cursor){0}, view, source);
}

static linnet_status view_write(const ln_node *node, ln_output_writer *writer, linnet_error *err) {
    selection s = {.cursor = writer->cursor};
    LN_TRY(select_output(node, writer->output, &s, err));
    ln_write_view(writer, ln_main_tensor(node), &s.view);
    return LINNET_OK;
}

static linnet_status view_infer(ln_node *node, linnet_error *err) {
    selection s = {.cursor = &(ln_part_cursor){0}};
    for (size_t i = 0; i < node->out_count; i++) {
        LN_TRY(select_output(node, i, &s, err));
        node->out[i]->shape = s.shape;
    }
    return ln_measure_outputs(node, view_write, err);
}

static linnet_status view_reference(const ln_node *node, linnet_error *err) {
    return ln_write_outputs(node, view_write, err);
}

static const ln_attr unpack_attrs[] = {LN_ATTR("axis", INT, view_attrs, axis, 0), {0}};
static const ln_attr block_attrs[] = {LN_ATTR("block_size", INT, view_attrs, block_size, 0), {0}};
static const ln_attr strided_slice_table[] = {
    LN_ATTR("begin_mask", INT, strided_slice_attrs, begin_mask, 0),
    LN_ATTR("end_mask", INT, strided_slice_attrs, end_mask, 0),
    LN_ATTR("ellipsis_mask", INT, strided_slice_attrs, ellipsis_mask, 0),
    LN_ATTR("new_axis_mask", INT, strided_slice_attrs, new_axis_mask, 0),
    LN_ATTR("shrink_axis_mask", INT, strided_slice_attrs, shrink_axis_mask, 0),
    LN_ATTR("offset", BOOL, strided_slice_attrs, offset, 0),
    {0},
};

/* Every input but the main one is a value input. */
#define VIEW(name, inputs, main, outputs)                                                                              \
    .code = LN_OP_##name, .min_inputs = (inputs), .max_inputs = (inputs), .min_outputs = 1, .max_outputs = (outputs),  \
    .main_input = (main), .value_inputs = (LN_INPUT(inputs) - 1) & ~LN_INPUT(main), .types = LN_MOVABLE_TYPES,         \
    .traits = LN_SELECTS, .check = ln_check_movement, .infer = view_infer, .reference = view_reference

const ln_op ln_op_transpose = {VIEW(TRANSPOSE, 2, 0, 1)};
const ln_op ln_op_reverse_v2 = {VIEW(REVERSE_V2, 2, 0, 1)};
const ln_op ln_op_slice = {VIEW(SLICE, 3, 0, 1)};
const ln_op ln_op_strided_slice = {VIEW(STRIDED_SLICE, 4, 0, 1),
                                   LN_ATTRS(LN_StridedSliceOptions, strided_slice_attrs, strided_slice_table)};
const ln_op ln_op_split = {VIEW(SPLIT, 2, 1, LN_MANY)};
const ln_op ln_op_split_v = {VIEW(SPLIT_V, 3, 0, LN_MANY)};
const ln_op ln_op_unpack = {VIEW(UNPACK, 1, 0, LN_MANY), LN_ATTRS(LN_UnpackOptions, view_attrs, unpack_attrs)};
const ln_op ln_op_broadcast_to = {VIEW(BROADCAST_TO, 2, 0, 1)};
const ln_op ln_op_tile = {VIEW(TILE, 2, 0, 1)};
const ln_op ln_op_depth_to_space = {VIEW(DEPTH_TO_SPACE, 1, 0, 1),
                                    LN_ATTRS(LN_DepthToSpaceOptions, view_attrs, block_attrs)};
const ln_op ln_op_space_to_depth = {VIEW(SPACE_TO_DEPTH, 1, 0, 1),
                                    LN_ATTRS(LN_SpaceToDepthOptions, view_attrs, block_attrs)};
