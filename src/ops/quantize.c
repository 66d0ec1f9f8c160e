/* QUANTIZE, DEQUANTIZE and FAKE_QUANT. */
#include "ops/quantize.h"
#include "base/half.h"
#include "ops/elementwise.h"

#define NARROW_TYPES (LN_QUANTIZED_TYPES | LN_PACKED_TYPES)

ln_scale_groups ln_scale_groups_of(const ln_tensor *tensor) {
    const linnet_quantization *quant = &tensor->quant;
    const ln_shape *shape = &tensor->shape;
    if (quant->count <= 1)
        return (ln_scale_groups){1, 1, ln_count(tensor)};
    if (quant->block_size)
        return (ln_scale_groups){1, quant->count, (size_t)quant->block_size};
    return (ln_scale_groups){ln_shape_product(shape, 0, quant->axis), quant->count,
                             ln_shape_product(shape, quant->axis + 1, shape->rank)};
}

/* The same elements, under only one of their scales. */
static ln_tensor with_one_scale(const ln_tensor *tensor, size_t group) {
    ln_tensor result = *tensor;
    result.quant = (linnet_quantization){1, tensor->quant.scales + group, tensor->quant.zero_points + group, 0, 0};
    return result;
}

void ln_requantize_run(ln_tensor *to, size_t at, const ln_tensor *from, size_t first, size_t count,
                       ln_rounding rounding) {
    float multiplier = ln_multiplier(ln_scale(from), 1, ln_scale(to));
    for (size_t i = 0; i < count; i++)
        ln_set_int(to, at + i, ln_round_away((float)ln_get_steps(from, first + i) * multiplier, rounding));
}

/* float32 is too coarse for steps of 32 bits. */
static void requantize_to_int32(ln_tensor *y, const ln_tensor *x) {
    double ratio = (double)ln_scale(x) / ln_scale(y);
    for (size_t i = 0, count = ln_count(x); i < count; i++) {
        double stored = round((double)ln_get_steps(x, i) * ratio) + ln_zero(y);
        ln_set_int(y, i, (int64_t)fmax(fmin(stored, INT32_MAX), INT32_MIN));
    }
}

static void quantize_floats(ln_tensor *y, const ln_tensor *x) {
    const float *floats = x->type == LINNET_FLOAT32 ? x->data : NULL;
    ln_scale_groups groups = ln_scale_groups_of(y);
    for (size_t group = 0; group < groups.count; group++) {
        ln_tensor part = with_one_scale(y, group);
        ln_rounding rounding = ln_rounding_for(&part, LN_ACT_NONE);
        float multiplier = ln_multiplier(1, 1, ln_scale(&part));
        for (size_t outer = 0; outer < groups.outer; outer++) {
            size_t first = (outer * groups.count + group) * groups.inner;
            for (size_t i = first; i < first + groups.inner; i++)
                ln_set_int(y, i, ln_round_away((floats ? floats[i] : (float)ln_get_real(x, i)) * multiplier, rounding));
        }
    }
}

static linnet_status quantize_check(const ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0], *y = node->out[0];
    bool from_float = ln_type_in(x->type, LN_FLOAT_TYPES);
    LN_TRY(ln_expect_type(y, from_float ? NARROW_TYPES : NARROW_TYPES | LN_TYPE(INT32), "the output", err));
    if (!from_float)
        LN_TRY(ln_expect_quantized(x, "the input", err));
    if (!from_float || y->quant.count <= 1)
        return ln_expect_quantized(y, "the output", err);
    for (size_t group = 0; group < y->quant.count; group++) {
        ln_tensor part = with_one_scale(y, group);
        LN_TRY(ln_expect_quantized(&part, "a channel of the output", err));
    }
    return LINNET_OK;
}

static linnet_status quantize_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    if (ln_type_in(y->type, LN_PACKED_TYPES))
        memset(y->data, 0, y->bytes);
    if (ln_type_in(x->type, LN_FLOAT_TYPES))
        quantize_floats(y, x);
    else if (y->type == LINNET_INT32)
        requantize_to_int32(y, x);
    else
        ln_requantize_run(y, 0, x, 0, ln_count(x), ln_rounding_for(y, LN_ACT_NONE));
    return LINNET_OK;
}

static linnet_status dequantize_check(const ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0];
    if (ln_type_in(x->type, NARROW_TYPES) && !x->quant.count)
        LN_TRY(ln_expect_quantized(x, "the input", err));
    return ln_expect_type(node->out[0], LN_TYPE(FLOAT32), "the output", err);
}

/* Inlined with a constant width, this has no division. */
static inline void dequantize_signed(float *y, const int8_t *bytes, size_t bits, size_t first, size_t count,
                                     float scale, int32_t zero) {
    size_t per_byte = 8 / bits;
    for (size_t i = first; i < first + count; i++) {
        int8_t leading = (int8_t)((uint8_t)bytes[i / per_byte] << (8 - bits - i % per_byte * bits));
        *y++ = (float)((leading >> (8 - bits)) - zero) * scale;
    }
}

void ln_dequantize_run(float *y, const ln_tensor *x, size_t first, size_t count, float scale, int32_t zero) {
    switch (x->type) {
    case LINNET_INT8: dequantize_signed(y, x->data, 8, first, count, scale, zero); break;
    case LINNET_INT4: dequantize_signed(y, x->data, 4, first, count, scale, zero); break;
    case LINNET_INT2: dequantize_signed(y, x->data, 2, first, count, scale, zero); break;
    default:
        for (size_t i = 0; i < count; i++)
            y[i] = (float)(ln_get_int(x, first + i) - zero) * scale;
    }
}

void ln_dequantize(float *y, const ln_tensor *x) {
    ln_scale_groups groups = ln_scale_groups_of(x);
    for (size_t outer = 0, i = 0; outer < groups.outer; outer++)
        for (size_t group = 0; group < groups.count; group++, i += groups.inner)
            ln_dequantize_run(y + i, x, i, groups.inner, x->quant.scales[group], x->quant.zero_points[group]);
}

static linnet_status dequantize_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    float *y = node->out[0]->data;
    size_t count = ln_count(x);
    if (ln_is_quantized(x)) {
        ln_dequantize(y, x);
    } else if (x->type == LINNET_FLOAT16) {
        for (size_t i = 0; i < count; i++)
            y[i] = ln_from_float16(((const uint16_t *)x->data)[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            y[i] = (float)ln_get_real(x, i);
    }
    return LINNET_OK;
}

typedef struct fake_quant_attrs {
    float min, max;
    int32_t num_bits;
    bool narrow_range;
} fake_quant_attrs;

static linnet_status fake_quant_check(const ln_node *node, linnet_error *err) {
    const fake_quant_attrs *attrs = node->attrs;
    if (attrs->num_bits < 2 || attrs->num_bits > 16)
        return ln_fail(err, LINNET_BAD_MODEL, "num_bits is %d but must be 2 to 16", attrs->num_bits);
    if (!(attrs->min < attrs->max) || isinf(attrs->max - attrs->min))
        return ln_fail(err, LINNET_BAD_MODEL, "%g to %g is not a range", attrs->min, attrs->max);
    return ln_check_same_type(node, err);
}

/* The range is moved by less than a step, so that zero falls on one. */
ln_fake_grid ln_fake_grid_of(const ln_node *node) {
    const fake_quant_attrs *attrs = node->attrs;
    ln_range stored = {attrs->narrow_range, (float)((1 << attrs->num_bits) - 1)};
    float scale = (attrs->max - attrs->min) / (stored.high - stored.low);
    float zero = roundf(ln_clamp_float(stored.low - attrs->min / scale, stored));
    return (ln_fake_grid){{(stored.low - zero) * scale, (stored.high - zero) * scale}, scale};
}

static linnet_status fake_quant_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const float *x = node->in[0]->data;
    float *y = node->out[0]->data;
    ln_fake_grid grid = ln_fake_grid_of(node);
    float inverse = 1 / grid.scale;
    for (size_t i = 0, count = ln_count(node->in[0]); i < count; i++)
        y[i] = roundf((ln_clamp_float(x[i], grid.range) - grid.range.low) * inverse) * grid.scale + grid.range.low;
    return LINNET_OK;
}

/* These two are element-wise only under a single scale: with more, an element's position picks its scale. */
const ln_op ln_op_quantize = {
    .code = LN_OP_QUANTIZE,
    LN_ARITY(1, 1, 1),
    .traits = LN_ELEMENTWISE,
    .types = LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16) | LN_TYPE(BFLOAT16) | LN_TYPE(INT32) | NARROW_TYPES,
    .check = quantize_check,
    .infer = ln_infer_same_shape,
    .reference = quantize_reference,
};

const ln_op ln_op_dequantize = {
    .code = LN_OP_DEQUANTIZE,
    LN_ARITY(1, 1, 1),
    .traits = LN_ELEMENTWISE,
    .types = NARROW_TYPES | LN_TYPE(FLOAT16) | LN_TYPE(BFLOAT16) | LN_TYPE(FLOAT8_E4M3FN) | LN_TYPE(FLOAT8_E5M2),
    .check = dequantize_check,
    .infer = ln_infer_same_shape,
    .reference = dequantize_reference,
};

static const ln_attr fake_quant_table[] = {
    LN_ATTR("min", FLOAT, fake_quant_attrs, min, 0),
    LN_ATTR("max", FLOAT, fake_quant_attrs, max, 0),
    LN_ATTR("num_bits", INT, fake_quant_attrs, num_bits, 0),
    LN_ATTR("narrow_range", BOOL, fake_quant_attrs, narrow_range, 0),
    {0},
};

const ln_op ln_op_fake_quant = {
    .code = LN_OP_FAKE_QUANT,
    LN_ARITY(1, 1, 1),
    LN_ATTRS(LN_FakeQuantOptions, fake_quant_attrs, fake_quant_table),
    .traits = LN_ELEMENTWISE,
    .types = LN_TYPE(FLOAT32),
    .check = fake_quant_check,
    .infer = ln_infer_same_shape,
    .reference = fake_quant_reference,
};
