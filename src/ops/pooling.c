/* Pools, and MediaPipe's pair that remembers where each maximum was and puts it back. */
#include "ops/quant.h"
#include "ops/window.h"

#define REAL_TYPES (LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16))
#define TAP_TYPES (LN_TYPE(FLOAT32) | LN_TYPE(INT32))

static linnet_status pool_check(const ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0], *y = node->out[0];
    LN_TRY(ln_check_window(node, err));
    LN_TRY(ln_expect_same_type(y, x, "the output", err));
    if (ln_is(node, LN_OP_MAX_POOL_ARGMAX) || ln_is(node, LN_OP_MAX_UNPOOL))
        LN_TRY(ln_expect_type(node->out_count > 1 ? node->out[1] : node->in[1], TAP_TYPES, "the index tensor", err));
    if (ln_is_quantized(x))
        LN_TRY(ln_expect_quantized(x, "the input", err));
    return ln_is_quantized(y) ? ln_expect_quantized(y, "the output", err) : LINNET_OK;
}

static linnet_status pool_infer(ln_node *node, linnet_error *err) {
    const ln_shape *in = &node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 4, 4, "the input", err));
    if (node->in_count > 1 && !ln_shape_equal(&node->in[1]->shape, in))
        return ln_fail(err, LINNET_BAD_MODEL, "the indices have the shape %s but the input %s",
                       ln_shape_text(&node->in[1]->shape).text, ln_shape_text(in).text);
    LN_TRY(ln_infer_window(node, in->dims[3], err));
    if (node->out_count > 1)
        node->out[1]->shape = node->out[0]->shape;
    return LINNET_OK;
}

/* The taps of one output that fall inside the input. */
typedef struct taps {
    int32_t origin, first, end;
} taps;

static taps taps_of(const ln_window_axis *a, int32_t output) {
    int32_t origin = output * a->stride - a->pad;
    return (taps){origin, origin < 0 ? -origin : 0, (int32_t)ln_clamp((int64_t)a->in - origin, 0, a->filter)};
}

/* All that any pool wants to know of a window. A float64 sum of 16-bit values is exact. */
typedef struct summary {
    double count, sum, squares, greatest, greatest_tap;
} summary;

static summary summarize(const ln_tensor *input, const ln_window *w, size_t first, taps ys, taps xs) {
    summary s = {0};
    size_t channels = ln_shape_last(&input->shape);
    for (int32_t y = ys.first; y < ys.end; y++)
        for (int32_t x = xs.first; x < xs.end; x++) {
            int32_t pixel = (ys.origin + y) * w->x.in + (xs.origin + x);
            double value = ln_get_real(input, first + (size_t)pixel * channels);
            if (s.count == 0 || value > s.greatest || isnan(value)) {
                s.greatest = value;
                s.greatest_tap = (double)y * w->x.filter + x;
            }
            s.count++;
            s.sum += value;
            s.squares += value * value;
        }
    return s;
}

static float real_result(const ln_node *node, const summary *s) {
    switch (node->op->code) {
    case LN_OP_AVERAGE_POOL_2D: return (float)(s->sum / s->count);
    case LN_OP_L2_POOL_2D: return (float)sqrt(s->squares / s->count);
    default: return (float)s->greatest;
    }
}

/* Both pools work on stored values. As in LiteRT, the ties of their average go away from zero. */
static int32_t quantized_result(const ln_node *node, const summary *s, ln_rounding rounding) {
    double stored = ln_is(node, LN_OP_MAX_POOL_2D) ? s->greatest : round(s->sum / s->count);
    return (int32_t)ln_clamp_steps((float)(stored - rounding.zero), rounding) + rounding.zero;
}

static void store_tap(ln_tensor *indices, size_t index, double tap) {
    if (indices->type == LINNET_INT32)
        ln_set_int(indices, index, (int64_t)tap);
    else /* The tenth is MediaPipe's: it lets a reader truncate safely. */
        ln_set_real(indices, index, tap + 0.1);
}

static linnet_status pool_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *input = node->in[0];
    ln_tensor *output = node->out[0];
    int32_t activation = ((const ln_window_attrs *)node->attrs)->activation;
    bool real = ln_type_in(input->type, REAL_TYPES);
    ln_range range = ln_activation_range(activation);
    ln_rounding rounding = real ? (ln_rounding){0} : ln_rounding_for(output, activation);
    ln_window w = ln_window_of(node);
    size_t channels = ln_shape_last(&input->shape), image = ln_shape_product(&input->shape, 1, 4), at = 0;
    for (size_t batch = 0; batch < (size_t)w.batches; batch++)
        for (int32_t y = 0; y < w.y.out; y++)
            for (int32_t x = 0; x < w.x.out; x++)
                for (size_t channel = 0; channel < channels; channel++, at++) {
                    summary s = summarize(input, &w, batch * image + channel, taps_of(&w.y, y), taps_of(&w.x, x));
                    if (!ln_spend(node->watch, (uint64_t)s.count))
                        return LINNET_OK;

                    if (real)
                        ln_set_real(output, at, ln_clamp_float(real_result(node, &s), range));
                    else
                        ln_set_int(output, at, quantized_result(node, &s, rounding));
                    if (node->out_count > 1)
                        store_tap(node->out[1], at, s.greatest_tap);
                }
    return LINNET_OK;
}

static linnet_status unpool_reference(const ln_node *node, linnet_error *err) {
    const float *input = node->in[0]->data;
    float *output = node->out[0]->data;
    ln_window w = ln_window_of(node);
    int32_t channels = node->in[0]->shape.dims[3];
    ln_clear_tensor(node->out[0]);
    for (int32_t at = 0, count = (int32_t)ln_count(node->in[0]); at < count; at++) {
        double tap = ln_get_real(node->in[1], (size_t)at);
        if (!(tap >= 0 && tap < (double)w.y.filter * w.x.filter))
            return ln_fail(err, LINNET_BAD_INPUT, "index %g is outside the window of %d by %d", tap, w.y.filter,
                           w.x.filter);
        int32_t pixel = at / channels, row = pixel / w.x.in, batch = row / w.y.in;
        int32_t y = row % w.y.in * w.y.stride + (int32_t)tap / w.x.filter - w.y.pad;
        int32_t x = pixel % w.x.in * w.x.stride + (int32_t)tap % w.x.filter - w.x.pad;
        if (y >= 0 && y < w.y.out && x >= 0 && x < w.x.out)
            output[((batch * w.y.out + y) * w.x.out + x) * channels + at % channels] = input[at];
    }
    return LINNET_OK;
}

#define POOL_ATTRS(enum_kind)                                                                                          \
    LN_ATTR("padding", enum_kind, ln_window_attrs, padding, 0),                                                        \
        LN_ATTR("stride_w", INT, ln_window_attrs, stride_w, 0),                                                        \
        LN_ATTR("stride_h", INT, ln_window_attrs, stride_h, 0),                                                        \
        LN_ATTR("filter_width", INT, ln_window_attrs, filter_w, 0),                                                    \
        LN_ATTR("filter_height", INT, ln_window_attrs, filter_h, 0),                                                   \
        LN_ATTR("fused_activation_function", enum_kind, ln_window_attrs, activation, 0)

static const ln_attr pool_attrs[] = {POOL_ATTRS(ENUM), {0}};
static const ln_attr custom_pool_attrs[] = {POOL_ATTRS(INT), {0}};

#define POOL(opcode, type_set)                                                                                         \
    {                                                                                                                  \
        .code = (opcode), LN_ARITY(1, 1, 1), .types = (type_set),                                                      \
        LN_ATTRS(LN_Pool2DOptions, ln_window_attrs, pool_attrs), .check = pool_check, .infer = pool_infer,             \
        .reference = pool_reference                                                                                    \
    }

const ln_op ln_op_average_pool_2d = POOL(LN_OP_AVERAGE_POOL_2D, REAL_TYPES | LN_QUANTIZED_TYPES);
const ln_op ln_op_max_pool_2d = POOL(LN_OP_MAX_POOL_2D, REAL_TYPES | LN_QUANTIZED_TYPES);
const ln_op ln_op_l2_pool_2d = POOL(LN_OP_L2_POOL_2D, REAL_TYPES);

const ln_op ln_op_max_pool_argmax = {
    .code = LN_OP_MAX_POOL_ARGMAX,
    .custom_name = "MaxPoolingWithArgmax2D",
    LN_ARITY(1, 1, 2),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_OPTIONS_WORDS, ln_window_attrs, custom_pool_attrs),
    .check = pool_check,
    .infer = pool_infer,
    .reference = pool_reference,
};

const ln_op ln_op_max_unpool = {
    .code = LN_OP_MAX_UNPOOL,
    .custom_name = "MaxUnpooling2D",
    LN_ARITY(2, 2, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_OPTIONS_WORDS, ln_window_attrs, custom_pool_attrs),
    .check = pool_check,
    .infer = pool_infer,
    .reference = unpool_reference,
};
