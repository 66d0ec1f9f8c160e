#include "ops/resize.h"

#include "ops/quant.h"
#include "ops/rescale.h"

/* Positions are float32, as in LiteRT: in another precision some would fall on the other side of a pixel's edge. */
ln_resize_tap ln_resize_tap_of(const ln_node *node, int axis, int32_t output_index) {
    const ln_resize_attrs *attrs = node->attrs;
    int32_t in = node->in[0]->shape.dims[axis], out = node->out[0]->shape.dims[axis];
    float scale = attrs->align_corners && out > 1 ? (float)(in - 1) / (float)(out - 1) : (float)in / (float)out;
    float centre = attrs->half_pixel_centers ? 0.5f : 0, position = ((float)output_index + centre) * scale;
    if (ln_is(node, LN_OP_RESIZE_NEAREST_NEIGHBOR)) {
        int32_t nearest = (int32_t)ln_clamp((int64_t)(attrs->align_corners ? roundf(position) : position), 0, in - 1);
        return (ln_resize_tap){nearest, nearest, 0};
    }
    position -= centre;
    int32_t low = (int32_t)ln_clamp((int64_t)floorf(position), 0, in - 1);
    int32_t high = (int32_t)ln_clamp((int64_t)ceilf(position), 0, in - 1);
    return (ln_resize_tap){low, high, low == high ? 0 : position - (float)low};
}

static linnet_status resize_check(const ln_node *node, linnet_error *err) {
    const ln_resize_attrs *attrs = node->attrs;
    LN_TRY(ln_expect_type(node->in[1], LN_TYPE(INT32), "the size", err));
    LN_TRY(ln_expect_same_type(node->out[0], node->in[0], "the output", err));
    if (!ln_is(node, LN_OP_RESIZE_BILINEAR))
        return LINNET_OK;
    if (attrs->align_corners && attrs->half_pixel_centers)
        return ln_fail(err, LINNET_BAD_MODEL, "align_corners and half_pixel_centers exclude each other");
    return ln_is_quantized(node->in[0]) ? ln_expect_quantized(node->in[0], "the input", err) : LINNET_OK;
}

static linnet_status resize_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 4, 4, "the input", err));
    LN_TRY(ln_expect_count(node->in[1], 2, "the size", err));
    const int32_t *size = node->in[1]->data;
    if (size[0] < 1 || size[1] < 1 || !in->dims[1] || !in->dims[2])
        return ln_fail(err, LINNET_BAD_MODEL, "%s cannot be resized to %d by %d", ln_shape_text(in).text, size[0],
                       size[1]);
    node->out[0]->shape = (ln_shape){4, {in->dims[0], size[0], size[1], in->dims[3]}};
    return LINNET_OK;
}

static size_t pixel_start(const ln_shape *shape, int32_t batch, int32_t y, int32_t x) {
    int32_t pixel = (batch * shape->dims[1] + y) * shape->dims[2] + x;
    return (size_t)pixel * (size_t)shape->dims[3];
}

static float between(float a, float b, float fraction) { return a + (b - a) * fraction; }

static void blend_pixel(const ln_node *node, int32_t batch, ln_resize_tap y, ln_resize_tap x, size_t to) {
    const ln_tensor *input = node->in[0];
    const ln_shape *shape = &input->shape;
    bool real = ln_type_in(input->type, LN_FLOAT_TYPES);
    const ln_tensor *stored_as = ln_rescales(node) ? node->out[0] : input;
    ln_rounding rounding = real ? (ln_rounding){0} : ln_rounding_for(stored_as, LN_ACT_NONE);
    float multiplier = ln_multiplier(ln_scale(input), 1, ln_scale(stored_as));
    size_t corners[4] = {pixel_start(shape, batch, y.low, x.low), pixel_start(shape, batch, y.low, x.high),
                         pixel_start(shape, batch, y.high, x.low), pixel_start(shape, batch, y.high, x.high)};
    for (size_t channel = 0; channel < ln_shape_last(shape); channel++) {
        float v[4];
        for (size_t i = 0; i < 4; i++)
            v[i] = (float)(ln_get_real(input, corners[i] + channel) - (real ? 0 : ln_zero(input)));
        float value = between(between(v[0], v[1], x.fraction), between(v[2], v[3], x.fraction), y.fraction);
        if (real)
            ln_set_real(node->out[0], to + channel, value);
        else
            ln_set_int(node->out[0], to + channel, ln_round_even(value * multiplier, rounding));
    }
}

static linnet_status resize_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *input = node->in[0], *output = node->out[0];
    size_t size = ln_type_size(input->type);
    for (int32_t batch = 0; batch < output->shape.dims[0]; batch++)
        for (int32_t y = 0; y < output->shape.dims[1]; y++)
            for (int32_t x = 0; x < output->shape.dims[2]; x++) {
                ln_resize_tap row = ln_resize_tap_of(node, 1, y), column = ln_resize_tap_of(node, 2, x);
                size_t to = pixel_start(&output->shape, batch, y, x);
                size_t from = pixel_start(&input->shape, batch, row.low, column.low);
                if (ln_is(node, LN_OP_RESIZE_BILINEAR))
                    blend_pixel(node, batch, row, column, to);
                else
                    memcpy((char *)output->data + to * size, (const char *)input->data + from * size,
                           ln_shape_last(&input->shape) * size);
            }
    return LINNET_OK;
}

static const ln_attr bilinear_attrs[] = {
    LN_ATTR("align_corners", BOOL, ln_resize_attrs, align_corners, 0),
    LN_ATTR("half_pixel_centers", BOOL, ln_resize_attrs, half_pixel_centers, 0),
    {0},
};

static const ln_attr nearest_attrs[] = {
    LN_ATTR("align_corners", BOOL, ln_resize_attrs, align_corners, 0),
    LN_ATTR("half_pixel_centers", BOOL, ln_resize_attrs, half_pixel_centers, 0),
    {0},
};

const ln_op ln_op_resize_bilinear = {
    .code = LN_OP_RESIZE_BILINEAR,
    LN_ARITY(2, 2, 1),
    .value_inputs = LN_INPUT(1),
    .types = LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16) | LN_QUANTIZED_TYPES,
    LN_ATTRS(LN_ResizeBilinearOptions, ln_resize_attrs, bilinear_attrs),
    .check = resize_check,
    .infer = resize_infer,
    .reference = resize_reference,
};

const ln_op ln_op_resize_nearest_neighbor = {
    .code = LN_OP_RESIZE_NEAREST_NEIGHBOR,
    LN_ARITY(2, 2, 1),
    .value_inputs = LN_INPUT(1),
    .types = LN_PLAIN_TYPES,
    LN_ATTRS(LN_ResizeNearestNeighborOptions, ln_resize_attrs, nearest_attrs),
    .check = resize_check,
    .infer = resize_infer,
    .reference = resize_reference,
};
