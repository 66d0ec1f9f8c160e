#include "ops/reduce.h"

#include <float.h>

#include "ops/broadcast.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

/* One for each output element, in the node's scratch. */
typedef union total {
    double real;
    int64_t integer;
} total;

static ln_opcode operation_of(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_REDUCE_PROD: return LN_OP_MUL;
    case LN_OP_REDUCE_ANY:
    case LN_OP_REDUCE_MAX: return LN_OP_MAXIMUM;
    case LN_OP_REDUCE_ALL:
    case LN_OP_REDUCE_MIN: return LN_OP_MINIMUM;
    default: return LN_OP_ADD;
    }
}

static bool is_extreme(ln_opcode operation) { return operation == LN_OP_MAXIMUM || operation == LN_OP_MINIMUM; }

/* Extremes are taken of stored values. */
static bool is_scaled(const ln_node *node) { return ln_holds_steps(node->in[0]) && !is_extreme(operation_of(node)); }

static double largest_real(linnet_type type) {
    switch (type) {
    case LINNET_FLOAT16: return 0x1.ffcp15;
    case LINNET_BFLOAT16: return 0x1.fep127;
    case LINNET_FLOAT32: return FLT_MAX;
    default: return DBL_MAX;
    }
}

static int64_t integer_identity(linnet_type type, ln_opcode operation) {
    if (!is_extreme(operation))
        return operation == LN_OP_MUL;
    if (type == LINNET_BOOL || type == LINNET_UINT8)
        return operation == LN_OP_MINIMUM ? UINT8_MAX : 0;
    int64_t largest = INT64_MAX >> (64 - linnet_type_bits(type));
    return operation == LN_OP_MINIMUM ? largest : -largest - 1;
}

static double real_identity(double largest, ln_opcode operation) {
    return operation == LN_OP_MINIMUM ? largest : operation == LN_OP_MAXIMUM ? -largest : operation == LN_OP_MUL;
}

void ln_fill_identity(ln_tensor *tensor, ln_opcode operation) {
    if (ln_type_in(tensor->type, LN_FLOAT_TYPES))
        ln_set_real(tensor, 0, real_identity(largest_real(tensor->type), operation));
    else
        ln_set_int(tensor, 0, integer_identity(tensor->type, operation));
    ln_fill(tensor, tensor);
}

static linnet_status read_axes(const ln_node *node, uint32_t *mask, linnet_error *err) {
    const ln_tensor *axes = node->in[1];
    int rank = node->in[0]->shape.rank;
    *mask = 0;
    /* Converters leave an axis on the reduction of a scalar. */
    for (size_t i = 0, count = rank ? ln_count(axes) : 0; i < count; i++) {
        int axis;
        LN_TRY(ln_resolve_axis(ln_get_int(axes, i), rank, &axis, err));
        *mask |= UINT32_C(1) << axis;
    }
    return LINNET_OK;
}

uint32_t ln_reduced_axes(const ln_node *node) {
    linnet_error unused;
    uint32_t mask;
    return read_axes(node, &mask, &unused) == LINNET_OK ? mask : 0;
}

static ln_shape reduced_shape(const ln_shape *shape, uint32_t axes, bool keep_dims) {
    ln_shape result = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes >> axis & 1))
            result.dims[result.rank++] = shape->dims[axis];
        else if (keep_dims)
            result.dims[result.rank++] = 1;
    return result;
}

static linnet_status reduce_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[1], LN_INDEX_TYPES, "the list of axes", err));
    if (is_scaled(node)) {
        LN_TRY(ln_expect_quantized(node->in[0], "the input", err));
        LN_TRY(ln_expect_quantized(node->out[0], "the output", err));
    }
    return ln_check_same_type(node, err);
}

static linnet_status reduce_infer(ln_node *node, linnet_error *err) {
    uint32_t axes;
    LN_TRY(read_axes(node, &axes, err));
    node->out[0]->shape = reduced_shape(&node->in[0]->shape, axes, ((const ln_reduce_attrs *)node->attrs)->keep_dims);
    node->scratch_bytes = ln_size_mul(ln_count(node->out[0]), sizeof(total));
    return LINNET_OK;
}

static inline double combine_reals(ln_opcode operation, double a, double b) {
    switch (operation) {
    case LN_OP_ADD: return a + b;
    case LN_OP_MUL: return a * b;
    case LN_OP_MAXIMUM: return a > b || isnan(a) ? a : b;
    default: return a < b || isnan(a) ? a : b;
    }
}

static int64_t combine_integers(ln_opcode operation, int64_t a, int64_t b) {
    switch (operation) {
    case LN_OP_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case LN_OP_MUL: return (int64_t)((uint64_t)a * (uint64_t)b);
    case LN_OP_MAXIMUM: return a > b ? a : b;
    default: return a < b ? a : b;
    }
}

/* The walk is over the input, and its one operand is the totals. */
static void add_float32_row(ln_opcode operation, total *totals, const float *x, const ln_row *row) {
    if (row->step[0] == 0) {
        double value = totals->real;
        for (size_t i = 0; i < row->length; i++)
            value = combine_reals(operation, value, x[i]);
        totals->real = value;
    } else {
        for (size_t i = 0; i < row->length; i++)
            totals[i].real = combine_reals(operation, totals[i].real, x[i]);
    }
}

static void reduce_reals(const ln_node *node, ln_walk *walk, size_t terms) {
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    ln_opcode operation = operation_of(node);
    total *totals = node->scratch;
    size_t count = ln_count(y);
    bool scaled = is_scaled(node);
    double start = real_identity(terms ? INFINITY : largest_real(x->type), operation);
    for (size_t i = 0; i < count; i++)
        totals[i].real = start;
    for (const ln_row *row = &walk->row; ln_walk_next(walk);) {
        if (x->type == LINNET_FLOAT32) {
            add_float32_row(operation, totals + row->first[0], (const float *)x->data + row->out, row);
            continue;
        }
        for (size_t i = 0; i < row->length; i++) {
            double value = scaled ? (double)ln_get_steps(x, row->out + i) * ln_scale(x) : ln_get_real(x, row->out + i);
            total *sum = &totals[ln_row_at(row, 0, i)];
            sum->real = combine_reals(operation, sum->real, value);
        }
    }
    if (scaled) {
        ln_rounding rounding = ln_rounding_for(y, LN_ACT_NONE);
        for (size_t i = 0; i < count; i++)
            ln_set_int(y, i, ln_round_even((float)(totals[i].real / ln_scale(y)), rounding));
    } else {
        for (size_t i = 0; i < count; i++)
            ln_set_real(y, i, ln_is(node, LN_OP_MEAN) ? totals[i].real / (double)terms : totals[i].real);
    }
}

static void reduce_integers(const ln_node *node, ln_walk *walk, size_t terms) {
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    ln_opcode operation = operation_of(node);
    total *totals = node->scratch;
    size_t count = ln_count(y);
    int64_t start = integer_identity(x->type, operation);
    for (size_t i = 0; i < count; i++)
        totals[i].integer = start;
    for (const ln_row *row = &walk->row; ln_walk_next(walk);)
        for (size_t i = 0; i < row->length; i++) {
            total *sum = &totals[ln_row_at(row, 0, i)];
            sum->integer = combine_integers(operation, sum->integer, ln_get_int(x, row->out + i));
        }
    int64_t divisor = ln_is(node, LN_OP_MEAN) && terms ? (int64_t)terms : 1;
    if (is_scaled(node)) {
        ln_rounding rounding = ln_rounding_for(y, LN_ACT_NONE);
        float multiplier = ln_multiplier(ln_scale(x), 1, (double)ln_scale(y) * (double)divisor);
        int64_t zeros = (int64_t)terms * ln_zero(x);
        for (size_t i = 0; i < count; i++)
            ln_set_int(y, i, ln_round_even((float)(totals[i].integer - zeros) * multiplier, rounding));
    } else {
        for (size_t i = 0; i < count; i++)
            ln_set_int(y, i, totals[i].integer / divisor);
    }
}

static linnet_status reduce_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_shape totals = reduced_shape(&x->shape, ln_reduced_axes(node), true);
    ln_walk walk = ln_walk_broadcast(&x->shape, &totals, NULL, NULL);
    size_t terms = ln_count(x) / ln_count(node->out[0]);
    if (ln_type_in(x->type, LN_FLOAT_TYPES) || (is_scaled(node) && ln_is(node, LN_OP_REDUCE_PROD)))
        reduce_reals(node, &walk, terms);
    else
        reduce_integers(node, &walk, terms);
    return LINNET_OK;
}

static const ln_attr reduce_attrs[] = {LN_ATTR("keep_dims", BOOL, ln_reduce_attrs, keep_dims, 0), {0}};

#define NUMBERS (LN_FLOAT_TYPES | LN_QUANTIZED_TYPES | LN_INDEX_TYPES)
#define REDUCTION(name, type_set)                                                                                      \
    .code = LN_OP_##name, LN_ARITY(2, 2, 1), LN_ATTRS(LN_ReducerOptions, ln_reduce_attrs, reduce_attrs),               \
    .value_inputs = LN_INPUT(1), .types = (type_set), .check = reduce_check, .infer = reduce_infer,                    \
    .reference = reduce_reference

const ln_op ln_op_sum = {REDUCTION(SUM, NUMBERS)};
const ln_op ln_op_mean = {REDUCTION(MEAN, NUMBERS)};
const ln_op ln_op_reduce_prod = {REDUCTION(REDUCE_PROD, NUMBERS)};
const ln_op ln_op_reduce_max = {REDUCTION(REDUCE_MAX, NUMBERS | LN_TYPE(BOOL))};
const ln_op ln_op_reduce_min = {REDUCTION(REDUCE_MIN, NUMBERS | LN_TYPE(BOOL))};
const ln_op ln_op_reduce_any = {REDUCTION(REDUCE_ANY, LN_TYPE(BOOL))};
const ln_op ln_op_reduce_all = {REDUCTION(REDUCE_ALL, LN_TYPE(BOOL))};
