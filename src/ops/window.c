#include "ops/window.h"

#include "ops/quant.h"

/* An axis in 64 bits, in which a model's numbers cannot overflow before they are vetted. */
typedef struct wide_axis {
    int64_t in, out, filter, stride, dilation, pad;
} wide_axis;

enum { Z, Y, X, AXES };

static bool is_3d(const ln_node *node) { return ln_is(node, LN_OP_CONV_3D) || ln_is(node, LN_OP_CONV_3D_TRANSPOSE); }

static bool is_told_its_shape(const ln_node *node) {
    return ln_is(node, LN_OP_TRANSPOSE_CONV) || ln_is(node, LN_OP_CONV_3D_TRANSPOSE);
}

static bool has_filter_tensor(const ln_node *node) {
    return ln_is(node, LN_OP_CONV_2D) || ln_is(node, LN_OP_DEPTHWISE_CONV_2D) || is_3d(node) ||
           ln_is(node, LN_OP_TRANSPOSE_CONV) || ln_is(node, LN_OP_TRANSPOSE_CONV_BIAS);
}

bool ln_is_transposed(const ln_node *node) {
    return is_told_its_shape(node) || ln_is(node, LN_OP_TRANSPOSE_CONV_BIAS) || ln_is(node, LN_OP_MAX_UNPOOL);
}

static int64_t padding_of(const ln_node *node) {
    const ln_window_attrs *attrs = node->attrs;
    return (int64_t)attrs->padding - (node->op->custom_name != NULL);
}

static int64_t at_least_zero(int64_t x) { return x > 0 ? x : 0; }
static int64_t span(wide_axis a) { return (a.filter - 1) * a.dilation + 1; }

/* How many times the window fits on `size` elements. */
static int64_t positions(wide_axis a, int64_t size, bool same) {
    return (size + a.stride - (same ? 1 : span(a))) / a.stride;
}

/* What that many positions overhang is split between the ends; an odd element goes behind. */
static int64_t overhang_in_front(wide_axis a, int64_t size, int64_t count) {
    return at_least_zero((count - 1) * a.stride + span(a) - size) / 2;
}

/* `told_size` is the output's size for an operator that takes it as an input. */
static wide_axis measure(const ln_node *node, int axis, int64_t told_size) {
    const ln_window_attrs *attrs = node->attrs;
    if (axis == Z && !is_3d(node))
        return (wide_axis){1, 1, 1, 1, 1, 0};
    int dim = axis + is_3d(node);
    int32_t dilation = axis == Z ? attrs->dilation_d : axis == Y ? attrs->dilation_h : attrs->dilation_w;
    wide_axis a = {
        .in = ln_main_tensor(node)->shape.dims[dim],
        .filter = has_filter_tensor(node) ? node->in[1]->shape.dims[axis]
                  : axis == Y             ? attrs->filter_h
                                          : attrs->filter_w,
        .stride = axis == Z   ? attrs->stride_d
                  : axis == Y ? attrs->stride_h
                              : attrs->stride_w,
        .dilation = dilation ? dilation : 1,
    };
    bool same = padding_of(node) == LN_PADDING_SAME;
    if (is_told_its_shape(node)) {
        a.out = told_size;
        a.pad = overhang_in_front(a, a.out, positions(a, a.out, same));
    } else if (ln_is(node, LN_OP_TRANSPOSE_CONV_BIAS)) {
        int64_t cut = same ? at_least_zero(a.filter - 1 - (a.in - 1) % a.stride) : 0;
        a.out = a.in ? (a.in - 1) * a.stride + a.filter - cut : 0;
        a.pad = cut / 2;
    } else if (ln_is(node, LN_OP_MAX_UNPOOL)) {
        a.out = a.in * a.filter;
        a.pad = overhang_in_front(a, a.out, a.in);
    } else {
        int64_t front = axis == Y ? attrs->pad_top : axis == X ? attrs->pad_left : 0;
        int64_t size = front + a.in + (axis == Y ? attrs->pad_bottom : axis == X ? attrs->pad_right : 0);
        a.out = positions(a, size, same);
        a.pad = front + overhang_in_front(a, size, a.out);
    }
    return a;
}

static ln_window_axis narrow(const ln_node *node, int axis) {
    wide_axis a = measure(node, axis, node->out[0]->shape.dims[axis + is_3d(node)]);
    return (ln_window_axis){(int32_t)a.in,     (int32_t)a.out,      (int32_t)a.filter,
                            (int32_t)a.stride, (int32_t)a.dilation, (int32_t)a.pad};
}

ln_window ln_window_of(const ln_node *node) {
    return (ln_window){node->out[0]->shape.dims[0], narrow(node, Y), narrow(node, X), narrow(node, Z)};
}

linnet_status ln_check_window(const ln_node *node, linnet_error *err) {
    const ln_window_attrs *a = node->attrs;
    LN_TRY(ln_expect_activation(a->activation, err));
    if (padding_of(node) != LN_PADDING_SAME && padding_of(node) != LN_PADDING_VALID)
        return ln_fail(err, LINNET_BAD_MODEL, "padding %d is neither SAME nor VALID", a->padding);
    if (a->stride_h < 1 || a->stride_w < 1 || (is_3d(node) && a->stride_d < 1))
        return ln_fail(err, LINNET_BAD_MODEL, "its strides must be positive");
    bool dilates = ln_is(node, LN_OP_CONV_2D) || ln_is(node, LN_OP_DEPTHWISE_CONV_2D) || is_3d(node);
    if (dilates && (a->dilation_h < 1 || a->dilation_w < 1 || (is_3d(node) && a->dilation_d < 1)))
        return ln_fail(err, LINNET_BAD_MODEL, "its dilations must be positive");
    if (!has_filter_tensor(node) && (a->filter_h < 1 || a->filter_w < 1))
        return ln_fail(err, LINNET_BAD_MODEL, "its window is %d by %d", a->filter_h, a->filter_w);
    return LINNET_OK;
}

static linnet_status vet_told_shape(const ln_node *node, int32_t channels, linnet_error *err) {
    const ln_shape *in = &ln_main_tensor(node)->shape;
    LN_TRY(ln_expect_count(node->in[0], (size_t)in->rank, "the output's shape", err));
    const int32_t *told = node->in[0]->data;
    if (told[0] != in->dims[0] || told[in->rank - 1] != channels)
        return ln_fail(err, LINNET_BAD_MODEL, "the output is to have %d batches and %d channels, but gets %d and %d",
                       told[0], told[in->rank - 1], in->dims[0], channels);
    return LINNET_OK;
}

linnet_status ln_infer_window(ln_node *node, int32_t channels, linnet_error *err) {
    const ln_shape *in = &ln_main_tensor(node)->shape;
    if (is_told_its_shape(node))
        LN_TRY(vet_told_shape(node, channels, err));
    ln_shape out = {1, {in->dims[0]}};
    for (int axis = is_3d(node) ? Z : Y; axis < AXES; axis++) {
        wide_axis a = measure(node, axis, is_told_its_shape(node) ? ln_get_int(node->in[0], (size_t)out.rank) : 0);
        if (a.out < 0 && !ln_is_transposed(node))
            return ln_fail(err, LINNET_BAD_MODEL, "a window of %lld does not fit dim %d of the input %s",
                           (long long)span(a), out.rank, ln_shape_text(in).text);
        LN_TRY(ln_push_dim(&out, a.out, err));
        if (is_told_its_shape(node) && positions(a, a.out, padding_of(node) == LN_PADDING_SAME) != a.in)
            return ln_fail(err, LINNET_BAD_MODEL, "dim %d of the input %s cannot be spread over %lld outputs",
                           out.rank - 1, ln_shape_text(in).text, (long long)a.out);
        int64_t last_start = at_least_zero((ln_is_transposed(node) ? a.in : a.out) - 1) * a.stride;
        if (last_start + span(a) > INT32_MAX || a.pad + a.in > INT32_MAX || a.pad + a.out > INT32_MAX)
            return ln_fail(err, LINNET_UNSUPPORTED, "its window reaches beyond 2^31 - 1 elements");
    }
    LN_TRY(ln_push_dim(&out, channels, err));
    node->out[0]->shape = out;
    return LINNET_OK;
}
