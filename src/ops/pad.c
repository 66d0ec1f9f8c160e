/* Operators that put elements around, or between, those of their input. */
#include "ops/elementwise.h"
#include "ops/movement.h"

/* Along one axis. A negative margin cuts elements off. */
typedef struct spacing {
    int64_t before, after, between;
} spacing;

typedef struct stablehlo_pad_attrs {
    ln_list low, high, interior;
} stablehlo_pad_attrs;

static int64_t listed_extent(ln_list list, int axis) {
    return ln_clamp(((const int64_t *)list.items)[axis], INT32_MIN, -(int64_t)INT32_MIN);
}

static spacing spacing_of(const ln_node *node, int axis) {
    size_t i = (size_t)axis;
    if (ln_is(node, LN_OP_STABLEHLO_PAD)) {
        const stablehlo_pad_attrs *attrs = node->attrs;
        return (spacing){listed_extent(attrs->low, axis), listed_extent(attrs->high, axis),
                         listed_extent(attrs->interior, axis)};
    }
    if (ln_is(node, LN_OP_DILATE))
        return (spacing){0, 0, ln_get_extent(node->in[1], i) - 1};
    return (spacing){ln_get_extent(node->in[1], 2 * i), ln_get_extent(node->in[1], 2 * i + 1), 0};
}

/* NULL for zero. */
static const ln_tensor *filler_of(const ln_node *node) {
    return ln_input(node, ln_is(node, LN_OP_STABLEHLO_PAD) ? 1 : 2);
}

static linnet_status pad_check(const ln_node *node, linnet_error *err) {
    if (!ln_is(node, LN_OP_STABLEHLO_PAD))
        LN_TRY(ln_expect_type(node->in[1], LN_INTEGER_TYPES | LN_TYPE(BOOL), "the list of paddings", err));
    if (filler_of(node))
        LN_TRY(ln_expect_same_type(filler_of(node), node->in[0], "the padding value", err));
    return ln_check_same_type(node, err);
}

static linnet_status expect_spacing_for_each_axis(const ln_node *node, linnet_error *err) {
    size_t rank = (size_t)node->in[0]->shape.rank;
    if (ln_is(node, LN_OP_DILATE))
        return ln_expect_count(node->in[1], rank, "the list of dilations", err);
    if (!ln_is(node, LN_OP_STABLEHLO_PAD))
        return ln_expect_count(node->in[1], 2 * rank, "the list of paddings", err);
    const stablehlo_pad_attrs *attrs = node->attrs;
    if (attrs->low.count != rank || attrs->high.count != rank || attrs->interior.count != rank)
        return ln_fail(err, LINNET_BAD_MODEL, "each list of paddings must have %zu elements", rank);
    return LINNET_OK;
}

static linnet_status pad_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    ln_shape *out = &node->out[0]->shape;
    LN_TRY(expect_spacing_for_each_axis(node, err));
    if (filler_of(node))
        LN_TRY(ln_expect_count(filler_of(node), 1, "the padding value", err));
    out->rank = 0;
    for (int axis = 0; axis < in->rank; axis++) {
        spacing s = spacing_of(node, axis);
        if (s.between < 0 || (!ln_is(node, LN_OP_STABLEHLO_PAD) && (s.before < 0 || s.after < 0)))
            return ln_fail(err, LINNET_BAD_MODEL, "the padding of axis %d is negative", axis);
        int64_t size = in->dims[axis], gaps = size ? size - 1 : 0;
        LN_TRY(ln_push_dim(out, s.before + size + gaps * s.between + s.after, err));
    }
    return LINNET_OK;
}

static linnet_status pad_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    ln_view source = ln_dense_view(&x->shape), target = ln_dense_view(&y->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        spacing s = spacing_of(node, axis);
        int64_t step = s.between + 1;
        int64_t cut_before = s.before < 0 ? (step - 1 - s.before) / step : 0;
        int64_t cut_after = s.after < 0 ? (step - 1 - s.after) / step : 0;
        int64_t kept = ln_clamp(x->shape.dims[axis] - cut_before - cut_after, 0, INT32_MAX);
        ln_narrow_view(&source, axis, cut_before, 1, kept);
        ln_narrow_view(&target, axis, s.before + cut_before * step, step, kept);
    }
    ln_fill(y, filler_of(node));
    ln_copy_view(y, &target, x, &source);
    return LINNET_OK;
}

/* How many elements at an edge are left out of its mirror image. */
static int64_t mirror_gap(const ln_node *node) {
    return ((const ln_mirror_pad_attrs *)node->attrs)->mode == LN_MIRROR_REFLECT;
}

static linnet_status mirror_pad_check(const ln_node *node, linnet_error *err) {
    int32_t mode = ((const ln_mirror_pad_attrs *)node->attrs)->mode;
    if (mode != LN_MIRROR_REFLECT && mode != LN_MIRROR_SYMMETRIC)
        return ln_fail(err, LINNET_BAD_MODEL, "%d is not a mode of mirroring", mode);
    return ln_check_movement(node, err);
}

static linnet_status mirror_pad_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    LN_TRY(pad_infer(node, err));
    for (int axis = 0; axis < in->rank; axis++) {
        spacing s = spacing_of(node, axis);
        int64_t most = ln_clamp(in->dims[axis] - mirror_gap(node), 0, INT32_MAX);
        if (s.before > most || s.after > most)
            return ln_fail(err, LINNET_BAD_MODEL, "the padding of axis %d is more than the %lld elements to mirror",
                           axis, (long long)most);
    }
    return LINNET_OK;
}

/* Writes the padded form of the block of the input that begins at `first` and spans the axes from `axis` on. */
static void write_mirrored(const ln_node *node, ln_output_writer *writer, int axis, size_t first) {
    const ln_tensor *x = node->in[0];
    const ln_shape *padded = &writer->to->shape;
    int rank = x->shape.rank;
    int64_t size = x->shape.dims[axis], gap = mirror_gap(node);
    size_t inner = ln_shape_product(&x->shape, axis + 1, rank);
    bool inner_is_padded = inner != ln_shape_product(padded, axis + 1, rank);
    spacing s = spacing_of(node, axis);
    for (int64_t i = -s.before; i < size + s.after;) {
        int64_t image = i < 0 ? gap - 1 - i : i >= size ? 2 * size - 1 - gap - i : i;
        int64_t run = i == 0 && !inner_is_padded ? size : 1;
        if (inner_is_padded)
            write_mirrored(node, writer, axis + 1, first + (size_t)image * inner);
        else
            ln_write_run(writer, x, first + (size_t)image * inner, 1, (size_t)run * inner);
        i += run;
    }
}

static linnet_status mirror_pad_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    if (node->in[0]->shape.rank == 0)
        ln_fill(node->out[0], node->in[0]);
    else
        write_mirrored(node, &(ln_output_writer){.to = node->out[0]}, 0, 0);
    return LINNET_OK;
}

static const ln_attr stablehlo_pad_table[] = {
    LN_ATTR("edge_padding_low", INT64S, stablehlo_pad_attrs, low, 0),
    LN_ATTR("edge_padding_high", INT64S, stablehlo_pad_attrs, high, 0),
    LN_ATTR("interior_padding", INT64S, stablehlo_pad_attrs, interior, 0),
    {0},
};
static const ln_attr mirror_pad_attrs[] = {LN_ATTR("mode", ENUM, ln_mirror_pad_attrs, mode, 0), {0}};

#define PADDING(name)                                                                                                  \
    .code = LN_OP_##name, .types = LN_SIZED_TYPES, .check = pad_check, .infer = pad_infer, .reference = pad_reference

const ln_op ln_op_pad = {PADDING(PAD), LN_ARITY(2, 3, 1), .value_inputs = LN_INPUT(1)};
const ln_op ln_op_padv2 = {PADDING(PADV2), LN_ARITY(2, 3, 1), .value_inputs = LN_INPUT(1)};
const ln_op ln_op_dilate = {PADDING(DILATE), LN_ARITY(3, 3, 1), .value_inputs = LN_INPUT(1)};
const ln_op ln_op_stablehlo_pad = {PADDING(STABLEHLO_PAD), LN_ARITY(2, 2, 1),
                                   LN_ATTRS(LN_StablehloPadOptions, stablehlo_pad_attrs, stablehlo_pad_table)};

const ln_op ln_op_mirror_pad = {
    .code = LN_OP_MIRROR_PAD,
    LN_ARITY(2, 2, 1),
    LN_ATTRS(LN_MirrorPadOptions, ln_mirror_pad_attrs, mirror_pad_attrs),
    .value_inputs = LN_INPUT(1),
    .types = LN_PLAIN_TYPES,
    .check = mirror_pad_check,
    .infer = mirror_pad_infer,
    .reference = mirror_pad_reference,
};
