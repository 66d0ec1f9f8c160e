/* REDUCE_WINDOW and STABLEHLO_REDUCE_WINDOW: a window of any rank, folded with one function from an initial value. The
 * StableHLO form can first spread and pad the input, with that same value. */
#include <math.h>

#include "ops/op.h"

typedef struct reduce_window_attrs {
    ln_list sizes, strides, base_dilations, dilations, padding;
    int32_t body, function;
} reduce_window_attrs;

enum { INPUT, INITIAL, SIZES, STRIDES, DILATIONS };
/* The schema's ReduceWindowFunction. */
enum { UNKNOWN, ADD, MULTIPLY, MINIMUM, MAXIMUM, ALL, ANY, FUNCTION_COUNT };

typedef struct axis {
    int64_t size, stride, dilation, base_dilation, front, back;
} axis;

static bool is_stablehlo(const ln_node *node) { return ln_is(node, LN_OP_STABLEHLO_REDUCE_WINDOW); }

static int32_t function_of(const ln_node *node) {
    static const ln_opcode bodies[FUNCTION_COUNT][2] = {
        [ADD] = {LN_OP_ADD, LN_OP_STABLEHLO_ADD},
        [MULTIPLY] = {LN_OP_MUL, LN_OP_STABLEHLO_MULTIPLY},
        [MINIMUM] = {LN_OP_MINIMUM, LN_OP_STABLEHLO_MINIMUM},
        [MAXIMUM] = {LN_OP_MAXIMUM, LN_OP_STABLEHLO_MAXIMUM},
        [ALL] = {LN_OP_LOGICAL_AND, LN_OP_STABLEHLO_AND},
        [ANY] = {LN_OP_LOGICAL_OR, LN_OP_STABLEHLO_OR},
    };
    const reduce_window_attrs *attrs = node->attrs;
    if (!is_stablehlo(node))
        return attrs->function;
    const ln_subgraph *body = &node->source->subgraphs[attrs->body];
    for (int32_t function = ADD; body->node_count == 1 && function < FUNCTION_COUNT; function++)
        for (size_t i = 0; i < 2; i++)
            if (strcmp(body->nodes[0].name, ln_builtin_name(bodies[function][i])) == 0)
                return function;
    return UNKNOWN;
}

static int64_t item(ln_list list, size_t i, int64_t fallback) {
    return list.count ? ((const int64_t *)list.items)[i] : fallback;
}

static axis axis_of(const ln_node *node, size_t i) {
    const reduce_window_attrs *a = node->attrs;
    if (!is_stablehlo(node))
        return (axis){ln_get_int(node->in[SIZES], i),
                      ln_get_int(node->in[STRIDES], i),
                      ln_get_int(node->in[DILATIONS], i),
                      1,
                      0,
                      0};
    return (axis){item(a->sizes, i, 0),          item(a->strides, i, 1),     item(a->dilations, i, 1),
                  item(a->base_dilations, i, 1), item(a->padding, 2 * i, 0), item(a->padding, 2 * i + 1, 0)};
}

static linnet_status reduce_window_check(const ln_node *node, linnet_error *err) {
    if (function_of(node) <= UNKNOWN || function_of(node) >= FUNCTION_COUNT)
        return ln_fail(err, LINNET_UNSUPPORTED, "its function is not one add, multiply, minimum, maximum, and or or");
    for (size_t i = SIZES; i < node->in_count; i++)
        LN_TRY(ln_expect_type(node->in[i], LN_INDEX_TYPES, "the window's description", err));
    LN_TRY(ln_expect_same_type(node->in[INITIAL], node->in[INPUT], "the initial value", err));
    return ln_expect_same_type(node->out[0], node->in[INPUT], "the output", err);
}

static bool in_range(int64_t x, int64_t low) { return x >= low && x <= INT32_MAX; }

static linnet_status reduce_window_infer(ln_node *node, linnet_error *err) {
    const reduce_window_attrs *attrs = node->attrs;
    const ln_shape *in = &node->in[INPUT]->shape;
    size_t rank = (size_t)in->rank, taps = 1;
    LN_TRY(ln_expect_count(node->in[INITIAL], 1, "the initial value", err));
    for (size_t i = SIZES; i < node->in_count; i++)
        LN_TRY(ln_expect_count(node->in[i], rank, "the window's description", err));
    const ln_list lists[] = {attrs->padding, attrs->sizes, attrs->strides, attrs->base_dilations, attrs->dilations};
    for (size_t i = 0; i < LN_COUNT(lists); i++)
        if (lists[i].count && lists[i].count != (i ? rank : 2 * rank))
            return ln_fail(err, LINNET_BAD_MODEL, "a list of %zu numbers does not suit rank %zu", lists[i].count, rank);
    ln_shape out = {0};
    for (size_t i = 0; i < rank; i++) {
        axis a = axis_of(node, i);
        if (!in_range(a.size, 1) || !in_range(a.stride, 1) || !in_range(a.dilation, 1) ||
            !in_range(a.base_dilation, 1) || !in_range(a.front, -INT32_MAX) || !in_range(a.back, -INT32_MAX))
            return ln_fail(err, LINNET_BAD_MODEL,
                           "the window's size, stride, dilation or padding is out of range on axis %zu", i);
        int64_t extent = a.front + (in->dims[i] ? (in->dims[i] - 1) * a.base_dilation + 1 : 0) + a.back;
        int64_t span = (a.size - 1) * a.dilation + 1;
        LN_TRY(ln_push_dim(&out, extent < span ? 0 : (extent - span) / a.stride + 1, err));
        taps = ln_size_mul(taps, (size_t)a.size);
    }
    if (taps > INT32_MAX)
        return ln_fail(err, LINNET_UNSUPPORTED, "the window has more than 2^31 - 1 elements");
    node->out[0]->shape = out;
    return LINNET_OK;
}

/* Integers wrap. */
static int64_t fold_integer(int32_t function, int64_t a, int64_t b) {
    switch (function) {
    case ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case MULTIPLY: return (int64_t)((uint64_t)a * (uint64_t)b);
    case MINIMUM: return a < b ? a : b;
    case MAXIMUM: return a > b ? a : b;
    case ALL: return a && b;
    default: return a || b;
    }
}

static double fold_real(int32_t function, double a, double b) {
    switch (function) {
    case ADD: return a + b;
    case MULTIPLY: return a * b;
    case MINIMUM: return a < b || isnan(a) ? a : b;
    case MAXIMUM: return a > b || isnan(a) ? a : b;
    default: return (double)fold_integer(function, a != 0, b != 0);
    }
}

/* Finds the input that an output and a tap meet; false if they meet padding or a gap. */
static bool locate(const ln_node *node, const axis *axes, size_t output, size_t tap, size_t *index) {
    const ln_shape *in = &node->in[INPUT]->shape, *out = &node->out[0]->shape;
    size_t stride = 1;
    *index = 0;
    for (int i = in->rank - 1; i >= 0; i--) {
        axis a = axes[i];
        int64_t at = (int64_t)(output % (size_t)out->dims[i]) * a.stride +
                     (int64_t)(tap % (size_t)a.size) * a.dilation - a.front;
        if (at < 0 || at % a.base_dilation || at / a.base_dilation >= in->dims[i])
            return false;
        *index += (size_t)(at / a.base_dilation) * stride;
        stride *= (size_t)in->dims[i];
        output /= (size_t)out->dims[i];
        tap /= (size_t)a.size;
    }
    return true;
}

static linnet_status reduce_window_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *initial = node->in[INITIAL];
    int32_t function = function_of(node);
    bool is_real = ln_type_in(initial->type, LN_FLOAT_TYPES);
    axis axes[LINNET_MAX_RANK];
    size_t taps = 1;
    for (size_t i = 0; i < LINNET_MAX_RANK; i++) {
        axes[i] = i < (size_t)node->in[INPUT]->shape.rank ? axis_of(node, i) : (axis){1, 1, 1, 1, 0, 0};
        taps *= (size_t)axes[i].size;
    }
    for (size_t output = 0, count = ln_count(node->out[0]); output < count; output++) {
        double real = ln_get_real(initial, 0);
        int64_t integer = is_real ? 0 : ln_get_int(initial, 0);
        for (size_t tap = 0, index; tap < taps; tap++) {
            if (!ln_spend(node->watch, LINNET_MAX_RANK))
                return LINNET_OK;

            bool inside = locate(node, axes, output, tap, &index);
            const ln_tensor *source = inside ? node->in[INPUT] : initial;
            if (is_real)
                real = fold_real(function, real, ln_get_real(source, inside ? index : 0));
            else
                integer = fold_integer(function, integer, ln_get_int(source, inside ? index : 0));
        }
        if (is_real)
            ln_set_real(node->out[0], output, real);
        else
            ln_set_int(node->out[0], output, integer);
    }
    return LINNET_OK;
}

static const ln_attr plain_attrs[] = {LN_ATTR("reduce_function", INT, reduce_window_attrs, function, 0), {0}};

static const ln_attr stablehlo_attrs[] = {
    LN_ATTR("window_dimensions", INT64S, reduce_window_attrs, sizes, 0),
    LN_ATTR("window_strides", INT64S, reduce_window_attrs, strides, 0),
    LN_ATTR("base_dilations", INT64S, reduce_window_attrs, base_dilations, 0),
    LN_ATTR("window_dilations", INT64S, reduce_window_attrs, dilations, 0),
    LN_ATTR("padding", INT64S, reduce_window_attrs, padding, 0),
    LN_ATTR("body_subgraph_index", SUBGRAPH, reduce_window_attrs, body, 0),
    {0},
};

#define REDUCE_WINDOW                                                                                                  \
    .types = LN_FLOAT_TYPES | LN_TYPE(BOOL) | (LN_INTEGER_TYPES & ~LN_TYPE(UINT64)), .check = reduce_window_check,     \
    .infer = reduce_window_infer, .reference = reduce_window_reference

const ln_op ln_op_reduce_window = {
    .code = LN_OP_REDUCE_WINDOW,
    LN_ARITY(5, 5, 1),
    .value_inputs = LN_INPUT(SIZES) | LN_INPUT(STRIDES) | LN_INPUT(DILATIONS),
    LN_ATTRS(LN_ReduceWindowOptions, reduce_window_attrs, plain_attrs),
    REDUCE_WINDOW,
};

const ln_op ln_op_stablehlo_reduce_window = {
    .code = LN_OP_STABLEHLO_REDUCE_WINDOW,
    LN_ARITY(2, 2, 1),
    LN_ATTRS(LN_StablehloReduceWindowOptions, reduce_window_attrs, stablehlo_attrs),
    REDUCE_WINDOW,
};
