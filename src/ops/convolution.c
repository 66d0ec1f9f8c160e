/* Convolutions. One loop serves them all: a 2-D one has a depth of 1, a depthwise one has a group for each input
 * channel, and a transposed one finds the input of a tap by the inverse rule. */
#include "ops/dot.h"
#include "ops/window.h"

/* The input channels that one output reads. */
static int32_t group_inputs(const ln_node *node) {
    const ln_shape *filter = &node->in[1]->shape;
    return ln_is(node, LN_OP_DEPTHWISE_CONV_2D) ? 1 : filter->dims[ln_is(node, LN_OP_CONV_3D_TRANSPOSE) ? 4 : 3];
}

static size_t weights_per_channel(const ln_node *node) {
    return ln_count(node->in[1]) / ln_shape_last(&node->out[0]->shape);
}

static linnet_status convolution_check(const ln_node *node, linnet_error *err) {
    if (node->op->value_inputs)
        LN_TRY(ln_expect_type(node->in[0], LN_TYPE(INT32), "the output's shape", err));
    LN_TRY(ln_check_window(node, err));
    return ln_check_product(node, err);
}

static linnet_status convolution_infer(ln_node *node, linnet_error *err) {
    const ln_tensor *input = ln_main_tensor(node), *filter = node->in[1];
    int rank = ln_is(node, LN_OP_CONV_3D) || ln_is(node, LN_OP_CONV_3D_TRANSPOSE) ? 5 : 4;
    LN_TRY(ln_expect_rank(input, rank, rank, "the input", err));
    LN_TRY(ln_expect_rank(filter, rank, rank, "the filter", err));
    int32_t inputs = input->shape.dims[rank - 1], channels = filter->shape.dims[ln_product_of(node).channel_axis];
    bool depthwise = ln_is(node, LN_OP_DEPTHWISE_CONV_2D), may_group = depthwise || ln_is(node, LN_OP_CONV_2D);
    int32_t groups = ln_count(filter) && inputs % group_inputs(node) == 0 ? inputs / group_inputs(node) : 0;
    if (!groups || channels % groups || (groups > 1 && !may_group) || (depthwise && filter->shape.dims[0] != 1))
        return ln_fail(err, LINNET_BAD_MODEL, "the filter %s does not suit the channels of the input %s",
                       ln_shape_text(&filter->shape).text, ln_shape_text(&input->shape).text);
    LN_TRY(ln_vet_channels(node, err));
    LN_TRY(ln_infer_window(node, channels, err));
    node->scratch_bytes = ln_dot_scratch_bytes(node, weights_per_channel(node));
    return LINNET_OK;
}

typedef struct convolution {
    ln_window window;
    bool transposed;
    size_t input_channels, group_inputs;
    ln_dot dot;
} convolution;

/* The input that an output and a tap meet; negative if there is none. */
static inline int32_t input_at(const ln_window_axis *a, bool transposed, int32_t output, int32_t tap) {
    int32_t at = output;
    if (transposed) {
        at += a->pad - tap * a->dilation;
        at = at % a->stride ? -1 : at / a->stride;
    } else {
        at = at * a->stride + tap * a->dilation - a->pad;
    }
    return at < a->in ? at : -1;
}

/* `first` is the group's first channel in the first pixel of the batch. */
static void sum_window(convolution *c, size_t first, int32_t out_z, int32_t out_y, int32_t out_x) {
    const ln_window *w = &c->window;
    for (int32_t tap_z = 0; tap_z < w->z.filter; tap_z++) {
        int32_t z = input_at(&w->z, c->transposed, out_z, tap_z);
        for (int32_t tap_y = 0; z >= 0 && tap_y < w->y.filter; tap_y++) {
            int32_t y = input_at(&w->y, c->transposed, out_y, tap_y);
            for (int32_t tap_x = 0; y >= 0 && tap_x < w->x.filter; tap_x++) {
                int32_t x = input_at(&w->x, c->transposed, out_x, tap_x);
                if (x < 0)
                    continue;
                int32_t pixel = (z * w->y.in + y) * w->x.in + x;
                int32_t tap = (tap_z * w->y.filter + tap_y) * w->x.filter + tap_x;
                ln_dot_add(&c->dot, first + (size_t)pixel * c->input_channels, (size_t)tap * c->group_inputs,
                           c->group_inputs);
            }
        }
    }
}

static linnet_status convolution_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *input = ln_main_tensor(node);
    /* Where padding alone makes the output, there is no input to take a hybrid scale from. */
    size_t weights = weights_per_channel(node), depth = ln_count(input) ? weights : 0;
    convolution c = {ln_window_of(node), ln_is_transposed(node), ln_shape_last(&input->shape),
                     (size_t)group_inputs(node), ln_dot_begin(node, input, depth)};
    size_t channels = ln_shape_last(&node->out[0]->shape);
    size_t group_outputs = channels / (c.input_channels / c.group_inputs);
    for (size_t channel = 0; channel < channels; channel++) {
        ln_dot_load_channel(&c.dot, channel, 0);
        size_t output = channel, first_channel = channel / group_outputs * c.group_inputs;
        for (size_t batch = 0; batch < (size_t)c.window.batches; batch++)
            for (int32_t z = 0; z < c.window.z.out; z++)
                for (int32_t y = 0; y < c.window.y.out; y++)
                    for (int32_t x = 0; x < c.window.x.out; x++, output += channels) {
                        if (!ln_spend(node->watch, weights))
                            return LINNET_OK;
                        sum_window(&c, batch * c.dot.product.run + first_channel, z, y, x);
                        ln_dot_store(&c.dot, batch, output);
                    }
    }
    return LINNET_OK;
}

static uint64_t convolution_multiply_adds(const ln_node *node) {
    const ln_shape *pixels = ln_is_transposed(node) ? &ln_main_tensor(node)->shape : &node->out[0]->shape;
    return (uint64_t)ln_shape_product(pixels, 0, pixels->rank - 1) * ln_count(node->in[1]);
}

#define ATTR(name, kind, member, fallback) LN_ATTR(name, kind, ln_window_attrs, member, fallback)

static const ln_attr conv_2d_attrs[] = {
    ATTR("padding", ENUM, padding, 0),
    ATTR("stride_w", INT, stride_w, 0),
    ATTR("stride_h", INT, stride_h, 0),
    ATTR("fused_activation_function", ENUM, activation, 0),
    ATTR("dilation_w_factor", INT, dilation_w, 1),
    ATTR("dilation_h_factor", INT, dilation_h, 1),
    {0},
};

static const ln_attr depthwise_attrs[] = {
    ATTR("padding", ENUM, padding, 0),
    ATTR("stride_w", INT, stride_w, 0),
    ATTR("stride_h", INT, stride_h, 0),
    ATTR("depth_multiplier", INT, depth_multiplier, 0),
    ATTR("fused_activation_function", ENUM, activation, 0),
    ATTR("dilation_w_factor", INT, dilation_w, 1),
    ATTR("dilation_h_factor", INT, dilation_h, 1),
    {0},
};

static const ln_attr transpose_conv_attrs[] = {
    ATTR("padding", ENUM, padding, 0),
    ATTR("stride_w", INT, stride_w, 0),
    ATTR("stride_h", INT, stride_h, 0),
    ATTR("fused_activation_function", ENUM, activation, 0),
    {0},
};

static const ln_attr transpose_conv_bias_attrs[] = {
    ATTR("padding", INT, padding, 0),
    ATTR("stride_w", INT, stride_w, 0),
    ATTR("stride_h", INT, stride_h, 0),
    {0},
};

static const ln_attr conv_3d_attrs[] = {
    ATTR("padding", ENUM, padding, 0),
    ATTR("stride_d", INT, stride_d, 0),
    ATTR("stride_w", INT, stride_w, 0),
    ATTR("stride_h", INT, stride_h, 0),
    ATTR("fused_activation_function", ENUM, activation, 0),
    ATTR("dilation_d_factor", INT, dilation_d, 1),
    ATTR("dilation_w_factor", INT, dilation_w, 1),
    ATTR("dilation_h_factor", INT, dilation_h, 1),
    {0},
};

#define CONVOLUTION(options, table)                                                                                    \
    LN_ATTRS(options, ln_window_attrs, table), .check = convolution_check, .infer = convolution_infer,                 \
                                               .reference = convolution_reference,                                     \
                                               .multiply_adds = convolution_multiply_adds
#define PLANAR                                                                                                         \
    .weight_inputs = LN_INPUT(1), .traits = LN_TAKES_FLOAT16_WEIGHTS,                                                  \
    .types = LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16) | LN_QUANTIZED_TYPES
/* The inputs are the output's shape, the filter, the input and the bias. */
#define TOLD_ITS_SHAPE LN_ARITY(3, 4, 1), .value_inputs = LN_INPUT(0), .main_input = 2

const ln_op ln_op_conv_2d = {
    .code = LN_OP_CONV_2D, LN_ARITY(2, 3, 1), PLANAR, CONVOLUTION(LN_Conv2DOptions, conv_2d_attrs)};

const ln_op ln_op_depthwise_conv_2d = {
    .code = LN_OP_DEPTHWISE_CONV_2D,
    LN_ARITY(2, 3, 1),
    PLANAR,
    CONVOLUTION(LN_DepthwiseConv2DOptions, depthwise_attrs),
};

const ln_op ln_op_transpose_conv = {
    .code = LN_OP_TRANSPOSE_CONV,
    TOLD_ITS_SHAPE,
    PLANAR,
    CONVOLUTION(LN_TransposeConvOptions, transpose_conv_attrs),
};

const ln_op ln_op_transpose_conv_bias = {
    .code = LN_OP_TRANSPOSE_CONV_BIAS,
    .custom_name = "Convolution2DTransposeBias",
    LN_ARITY(2, 3, 1),
    PLANAR,
    CONVOLUTION(LN_OPTIONS_WORDS, transpose_conv_bias_attrs),
};

const ln_op ln_op_conv_3d = {
    .code = LN_OP_CONV_3D,
    LN_ARITY(2, 3, 1),
    .weight_inputs = LN_INPUT(1),
    .types = LN_TYPE(FLOAT32),
    CONVOLUTION(LN_Conv3DOptions, conv_3d_attrs),
};

const ln_op ln_op_conv_3d_transpose = {
    .code = LN_OP_CONV_3D_TRANSPOSE,
    TOLD_ITS_SHAPE,
    .weight_inputs = LN_INPUT(1),
    .types = LN_TYPE(FLOAT32),
    CONVOLUTION(LN_Conv3DOptions, conv_3d_attrs),
};
