/* Arithmetic on two values, with broadcasting, and ADD_N. */
#include "ops/broadcast.h"
#include "ops/elementwise.h"

typedef struct operands {
    ln_opcode operation;
    int32_t activation;
    const ln_tensor *a, *b;
    ln_tensor *y;
} operands;

ln_opcode ln_operation_of(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_STABLEHLO_ADD: return LN_OP_ADD;
    case LN_OP_STABLEHLO_MULTIPLY: return LN_OP_MUL;
    case LN_OP_LOGICAL_OR:
    case LN_OP_STABLEHLO_MAXIMUM: return LN_OP_MAXIMUM;
    case LN_OP_LOGICAL_AND:
    case LN_OP_STABLEHLO_MINIMUM: return LN_OP_MINIMUM;
    default: return node->op->code;
    }
}

static operands operands_of(const ln_node *node) {
    int32_t activation = node->op->attrs ? ((const ln_binary_attrs *)node->attrs)->activation : LN_ACT_NONE;
    return (operands){ln_operation_of(node), activation, node->in[0], node->in[1], node->out[0]};
}

/* The rest work on stored values whatever their scale, as they do in LiteRT. */
static bool is_scaled(const operands *o) {
    switch (o->operation) {
    case LN_OP_ADD:
    case LN_OP_SUB:
    case LN_OP_MUL:
    case LN_OP_DIV:
    case LN_OP_SQUARED_DIFFERENCE: return ln_holds_steps(o->a) || ln_holds_steps(o->b) || ln_holds_steps(o->y);
    case LN_OP_FLOOR_DIV:
    case LN_OP_FLOOR_MOD: return o->a->type == LINNET_UINT8 && ln_holds_steps(o->a);
    case LN_OP_PRELU: return ln_type_in(o->a->type, LN_QUANTIZED_TYPES);
    default: return false;
    }
}

bool ln_scales_operands(const ln_node *node) {
    return is_scaled(&(operands){ln_operation_of(node), LN_ACT_NONE, node->in[0], node->in[1], node->out[0]});
}

/* Has the sign of the divisor. */
static double floor_mod(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double apply_float64(ln_opcode operation, double a, double b) {
    switch (operation) {
    case LN_OP_ADD: return a + b;
    case LN_OP_SUB: return a - b;
    case LN_OP_MUL: return a * b;
    case LN_OP_DIV: return a / b;
    case LN_OP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case LN_OP_MAXIMUM: return a > b || isnan(a) ? a : b;
    case LN_OP_MINIMUM: return a < b || isnan(a) ? a : b;
    case LN_OP_PRELU: return a >= 0 ? a : a * b;
    case LN_OP_FLOOR_DIV: return floor(a / b);
    case LN_OP_FLOOR_MOD: return floor_mod(a, b);
    case LN_OP_POW: return pow(a, b);
    default: assert(operation == LN_OP_ATAN2); return atan2(a, b);
    }
}

static void float32_row(const operands *o, const ln_row *row) {
    const float *left = (const float *)o->a->data + row->first[0], *right = (const float *)o->b->data + row->first[1];
    float *y = (float *)o->y->data + row->out;
    size_t length = row->length, left_step = row->step[0], right_step = row->step[1];
#define COMPUTE(formula)                                                                                               \
    for (size_t i = 0; i < length; i++) {                                                                              \
        float a = left[i * left_step], b = right[i * right_step];                                                      \
        y[i] = (formula);                                                                                              \
    }                                                                                                                  \
    break
    switch (o->operation) {
    case LN_OP_ADD: COMPUTE(a + b);
    case LN_OP_SUB: COMPUTE(a - b);
    case LN_OP_MUL: COMPUTE(a * b);
    case LN_OP_DIV: COMPUTE(a / b);
    case LN_OP_SQUARED_DIFFERENCE: COMPUTE((a - b) * (a - b));
    case LN_OP_MAXIMUM: COMPUTE(a > b || isnan(a) ? a : b);
    case LN_OP_MINIMUM: COMPUTE(a < b || isnan(a) ? a : b);
    case LN_OP_PRELU: COMPUTE(a >= 0 ? a : a * b);
    case LN_OP_POW: COMPUTE(b == 2 ? a * a : powf(a, b));
    default: COMPUTE((float)apply_float64(o->operation, a, b));
    }
#undef COMPUTE
    if (o->activation != LN_ACT_NONE) {
        ln_range range = ln_activation_range(o->activation);
        for (size_t i = 0; i < length; i++)
            y[i] = ln_clamp_float(y[i], range);
    }
}

static void real_row(const operands *o, const ln_row *row) {
    ln_range range = ln_activation_range(o->activation);
    for (size_t i = 0; i < row->length; i++) {
        double a = ln_get_real(o->a, ln_row_at(row, 0, i)), b = ln_get_real(o->b, ln_row_at(row, 1, i));
        double y = apply_float64(o->operation, a, b);
        ln_set_real(o->y, row->out + i, y < range.low ? range.low : y > range.high ? range.high : y);
    }
}

static void complex_product_row(const operands *o, const ln_row *row) {
    for (size_t i = 0; i < row->length; i++) {
        const float *a = (const float *)o->a->data + 2 * ln_row_at(row, 0, i);
        const float *b = (const float *)o->b->data + 2 * ln_row_at(row, 1, i);
        float *y = (float *)o->y->data + 2 * (row->out + i);
        y[0] = a[0] * b[0] - a[1] * b[1];
        y[1] = a[0] * b[1] + a[1] * b[0];
    }
}

static uint64_t power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            result *= base;
    return result;
}

/* Wraps on overflow. A divisor is not 0, and an exponent is not negative. */
static uint64_t apply_integer(ln_opcode operation, linnet_type type, int64_t a, int64_t b) {
    uint64_t ua = (uint64_t)a, ub = (uint64_t)b;
    switch (operation) {
    case LN_OP_ADD: return ua + ub;
    case LN_OP_SUB: return ua - ub;
    case LN_OP_MUL: return ua * ub;
    case LN_OP_SQUARED_DIFFERENCE: return (ua - ub) * (ua - ub);
    case LN_OP_MAXIMUM: return (type == LINNET_UINT64 ? ua > ub : a > b) ? ua : ub;
    case LN_OP_MINIMUM: return (type == LINNET_UINT64 ? ua < ub : a < b) ? ua : ub;
    case LN_OP_POW: return power(ua, ub);
    case LN_OP_BITWISE_XOR: return ua ^ ub;
    case LN_OP_STABLEHLO_AND: return ua & ub;
    case LN_OP_STABLEHLO_SHIFT_LEFT: return ub < linnet_type_bits(type) ? ua << ub : 0;
    case LN_OP_RIGHT_SHIFT: return (uint64_t)(a >> ln_clamp(b, 0, (int64_t)linnet_type_bits(type) - 1));
    default: break;
    }
    if (b == -1) /* The lowest value over -1 traps. */
        return operation == LN_OP_FLOOR_MOD ? 0 : -ua;
    int64_t quotient = a / b, rest = a % b;
    bool was_rounded_up = rest != 0 && (rest < 0) != (b < 0);
    if (operation == LN_OP_FLOOR_MOD)
        return (uint64_t)(was_rounded_up ? rest + b : rest);
    return (uint64_t)(operation == LN_OP_FLOOR_DIV ? quotient - was_rounded_up : quotient);
}

static void integer_row(const operands *o, const ln_row *row) {
    ln_range range = ln_activation_range(o->activation);
    int64_t low = isinf(range.low) ? INT64_MIN : (int64_t)range.low;
    int64_t high = isinf(range.high) ? INT64_MAX : (int64_t)range.high;
    for (size_t i = 0, at = row->out; i < row->length; i++, at++) {
        int64_t a = ln_get_int(o->a, ln_row_at(row, 0, i)), b = ln_get_int(o->b, ln_row_at(row, 1, i));
        ln_set_int(o->y, at, (int64_t)apply_integer(o->operation, o->a->type, a, b));
        if (o->activation != LN_ACT_NONE)
            ln_set_int(o->y, at, ln_clamp(ln_get_int(o->y, at), low, high));
    }
}

bool ln_limits_second_operand(const ln_node *node) {
    bool divides = ln_is(node, LN_OP_DIV) || ln_is(node, LN_OP_FLOOR_DIV) || ln_is(node, LN_OP_FLOOR_MOD);
    return (divides || ln_is(node, LN_OP_POW)) && ln_type_in(node->in[1]->type, LN_INTEGER_TYPES) &&
           !ln_scales_operands(node);
}

linnet_status ln_check_integer_operand(const ln_node *node, size_t index, int64_t value, linnet_error *err) {
    if (!ln_is(node, LN_OP_POW) && value == 0)
        return ln_fail(err, LINNET_BAD_INPUT, "division by zero: element %zu of the divisor is 0", index);
    if (ln_is(node, LN_OP_POW) && value < 0)
        return ln_fail(err, LINNET_BAD_INPUT, "an integer cannot be raised to the negative power %lld",
                       (long long)value);
    return LINNET_OK;
}

ln_byte_sum ln_byte_sum_of(const ln_node *node) {
    /* The factors are a shade too large, so that exact ties go away from zero. The larger has 21 bits. */
    double ratios[2];
    for (size_t i = 0; i < 2; i++)
        ratios[i] = fmin((double)ln_scale(node->in[i]) / ln_scale(node->out[0]) * (1 + 0x1p-19), 0x1p19);
    int shift = (int)ln_clamp(20 - ilogb(fmax(ratios[0], ratios[1])), 1, 30);
    int32_t b_factor = (int32_t)ceil(ldexp(ratios[1], shift));
    return (ln_byte_sum){(int32_t)ceil(ldexp(ratios[0], shift)), ln_is(node, LN_OP_SUB) ? -b_factor : b_factor, shift};
}

static void add_bytes(const ln_node *node, const operands *o, ln_walk *walk) {
    ln_byte_sum sum = ln_byte_sum_of(node);
    ln_rounding rounding = ln_rounding_for(o->y, o->activation);
    for (const ln_row *row = &walk->row; ln_walk_next(walk);)
        for (size_t i = 0; i < row->length; i++) {
            int64_t total = ln_get_steps(o->a, ln_row_at(row, 0, i)) * sum.a_factor +
                            ln_get_steps(o->b, ln_row_at(row, 1, i)) * sum.b_factor;
            int64_t steps = (total + (INT64_C(1) << (sum.shift - 1))) >> sum.shift;
            ln_set_int(o->y, row->out + i,
                       ln_clamp(steps, (int64_t)rounding.steps.low, (int64_t)rounding.steps.high) + rounding.zero);
        }
}

static void run_quantized(const operands *o, ln_walk *walk) {
    double sa = ln_scale(o->a), sb = ln_scale(o->b), sy = ln_scale(o->y);
    float for_a = ln_multiplier(sa, 1, sy), for_b = ln_multiplier(sb, 1, sy);
    float for_product = ln_multiplier(sa, sb, sy), for_quotient = ln_multiplier(sa, 1, sb * sy);
    ln_rounding rounding = ln_rounding_for(o->y, o->activation);
    for (const ln_row *row = &walk->row; ln_walk_next(walk);)
        for (size_t i = 0; i < row->length; i++) {
            /* Both are exact in a float, so their product is rounded once. */
            float a = (float)ln_get_steps(o->a, ln_row_at(row, 0, i));
            float b = (float)ln_get_steps(o->b, ln_row_at(row, 1, i));
            float steps;
            switch (o->operation) {
            case LN_OP_ADD: steps = a * for_a + b * for_b; break;
            case LN_OP_SUB: steps = a * for_a - b * for_b; break;
            case LN_OP_MUL: steps = a * b * for_product; break;
            case LN_OP_DIV: steps = a / b * for_quotient; break;
            case LN_OP_PRELU: steps = a >= 0 ? a * for_a : a * b * for_product; break;
            default: steps = (float)(apply_float64(o->operation, a * sa, b * sb) / sy);
            }
            ln_set_int(o->y, row->out + i, ln_round_away(steps, rounding));
        }
}

static void run_row(const operands *o, const ln_row *row) {
    if (o->y->type == LINNET_FLOAT32)
        float32_row(o, row);
    else if (o->y->type == LINNET_COMPLEX64)
        complex_product_row(o, row);
    else if (ln_type_in(o->y->type, LN_FLOAT_TYPES))
        real_row(o, row);
    else
        integer_row(o, row);
}

static linnet_status binary_reference(const ln_node *node, linnet_error *err) {
    operands o = operands_of(node);
    ln_walk walk = ln_walk_inputs(node);
    if (is_scaled(&o)) {
        bool bytes = ln_type_in(o.a->type, LN_BYTE_TYPES) && ln_type_in(o.y->type, LN_BYTE_TYPES);
        if (bytes && (o.operation == LN_OP_ADD || o.operation == LN_OP_SUB))
            add_bytes(node, &o, &walk);
        else
            run_quantized(&o, &walk);
        return LINNET_OK;
    }
    for (size_t i = 0, count = ln_limits_second_operand(node) ? ln_count(o.b) : 0; i < count; i++)
        LN_TRY(ln_check_integer_operand(node, i, ln_get_int(o.b, i), err));
    while (ln_walk_next(&walk))
        run_row(&o, &walk.row);
    return LINNET_OK;
}

void ln_accumulate_run(ln_opcode operation, ln_tensor *to, size_t at, const ln_tensor *from, size_t first,
                       size_t count) {
    if (count)
        run_row(&(operands){operation, LN_ACT_NONE, to, from, to}, &(ln_row){count, at, {at, first}, {1, 1}});
}

static linnet_status binary_check(const ln_node *node, linnet_error *err) {
    operands o = operands_of(node);
    LN_TRY(ln_expect_activation(o.activation, err));
    LN_TRY(ln_expect_same_type(o.b, o.a, "the second input", err));
    if (!is_scaled(&o))
        return ln_check_same_type(node, err);
    /* The types may differ: early quantized LSTM cells multiply int16 gates into an 8-bit output. */
    LN_TRY(ln_expect_type(o.a, LN_QUANTIZED_TYPES, "the first input", err));
    LN_TRY(ln_expect_type(o.y, LN_QUANTIZED_TYPES, "the output", err));
    LN_TRY(ln_expect_quantized(o.a, "the first input", err));
    LN_TRY(ln_expect_quantized(o.b, "the second input", err));
    return ln_expect_quantized(o.y, "the output", err);
}

static linnet_status add_n_check(const ln_node *node, linnet_error *err) {
    for (size_t i = 1; i < node->in_count; i++)
        LN_TRY(ln_expect_same_type(node->in[i], node->in[0], "a later input", err));
    return ln_check_same_type(node, err);
}

static linnet_status add_n_infer(ln_node *node, linnet_error *err) {
    for (size_t i = 1; i < node->in_count; i++)
        if (!ln_shape_equal(&node->in[i]->shape, &node->in[0]->shape))
            return ln_fail(err, LINNET_BAD_MODEL, "input %zu has the shape %s but input 0 has %s", i,
                           ln_shape_text(&node->in[i]->shape).text, ln_shape_text(&node->in[0]->shape).text);
    return ln_infer_same_shape(node, err);
}

static linnet_status add_n_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    ln_tensor *y = node->out[0];
    ln_copy(y->data, node->in[0]->data, y->bytes);
    for (size_t i = 1; i < node->in_count && ln_spend(node->watch, ln_count(y)); i++)
        ln_accumulate_run(LN_OP_ADD, y, 0, node->in[i], 0, ln_count(y));
    return LINNET_OK;
}

#define SIGNED_OR_BYTES (LN_QUANTIZED_TYPES | LN_INDEX_TYPES)
#define NUMBERS (LN_FLOAT_TYPES | SIGNED_OR_BYTES)
#define ANY_REAL (LN_FLOAT_TYPES | LN_INTEGER_TYPES | LN_TYPE(BOOL))
#define BINARY(name, type_set)                                                                                         \
    .code = LN_OP_##name, LN_ARITY(2, 2, 1), .traits = LN_ELEMENTWISE, .types = (type_set), .check = binary_check,     \
    .infer = ln_infer_broadcast, .reference = binary_reference
#define FUSED(options) LN_ATTRS(options, ln_binary_attrs, binary_attrs)

static const ln_attr binary_attrs[] = {LN_ATTR("fused_activation_function", ENUM, ln_binary_attrs, activation, 0), {0}};

const ln_op ln_op_add = {BINARY(ADD, NUMBERS), FUSED(LN_AddOptions)};
const ln_op ln_op_sub = {BINARY(SUB, NUMBERS), FUSED(LN_SubOptions)};
const ln_op ln_op_mul = {BINARY(MUL, NUMBERS | LN_TYPE(UINT32) | LN_TYPE(COMPLEX64)), FUSED(LN_MulOptions)};
const ln_op ln_op_div = {BINARY(DIV, NUMBERS), FUSED(LN_DivOptions)};
const ln_op ln_op_squared_difference = {BINARY(SQUARED_DIFFERENCE, NUMBERS)};
const ln_op ln_op_maximum = {BINARY(MAXIMUM, NUMBERS)};
const ln_op ln_op_minimum = {BINARY(MINIMUM, NUMBERS)};
const ln_op ln_op_prelu = {BINARY(PRELU, LN_FLOAT_TYPES | LN_QUANTIZED_TYPES)};
const ln_op ln_op_floor_div = {BINARY(FLOOR_DIV, NUMBERS)};
const ln_op ln_op_floor_mod = {BINARY(FLOOR_MOD, NUMBERS)};
const ln_op ln_op_pow = {BINARY(POW, LN_FLOAT_TYPES | LN_INDEX_TYPES)};
const ln_op ln_op_atan2 = {BINARY(ATAN2, LN_FLOAT_TYPES)};
const ln_op ln_op_logical_and = {BINARY(LOGICAL_AND, LN_TYPE(BOOL))};
const ln_op ln_op_logical_or = {BINARY(LOGICAL_OR, LN_TYPE(BOOL))};
const ln_op ln_op_bitwise_xor = {BINARY(BITWISE_XOR, LN_INTEGER_TYPES)};
const ln_op ln_op_right_shift = {BINARY(RIGHT_SHIFT, LN_INTEGER_TYPES & ~LN_TYPE(UINT64))};
const ln_op ln_op_stablehlo_add = {BINARY(STABLEHLO_ADD, ANY_REAL)};
const ln_op ln_op_stablehlo_multiply = {BINARY(STABLEHLO_MULTIPLY, ANY_REAL)};
const ln_op ln_op_stablehlo_maximum = {BINARY(STABLEHLO_MAXIMUM, ANY_REAL)};
const ln_op ln_op_stablehlo_minimum = {BINARY(STABLEHLO_MINIMUM, ANY_REAL)};
const ln_op ln_op_stablehlo_and = {BINARY(STABLEHLO_AND, LN_INTEGER_TYPES | LN_TYPE(BOOL))};
const ln_op ln_op_stablehlo_shift_left = {BINARY(STABLEHLO_SHIFT_LEFT, LN_INTEGER_TYPES)};

const ln_op ln_op_add_n = {
    .code = LN_OP_ADD_N,
    LN_ARITY(1, LN_MANY, 1),
    .traits = LN_ELEMENTWISE,
    .types = LN_FLOAT_TYPES | LN_INDEX_TYPES,
    .check = add_n_check,
    .infer = add_n_infer,
    .reference = add_n_reference,
};
