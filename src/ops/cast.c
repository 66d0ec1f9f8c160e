/* CAST, and the operators that take complex numbers apart. None heeds quantization. */
#include <math.h>

#include "ops/op.h"

#define FLOAT8_TYPES (LN_TYPE(FLOAT8_E4M3FN) | LN_TYPE(FLOAT8_E5M2))
#define WHOLE_TYPES (LN_INTEGER_TYPES | LN_PACKED_TYPES | LN_TYPE(BOOL))
#define UNSIGNED_TYPES (LN_TYPE(UINT4) | LN_TYPE(UINT8) | LN_TYPE(UINT16) | LN_TYPE(UINT32) | LN_TYPE(UINT64))

/* A complex tensor as the reals that it stores: each real part, then its imaginary part. */
static ln_tensor as_parts(const ln_tensor *tensor) {
    return (ln_tensor){.type = tensor->type == LINNET_COMPLEX64 ? LINNET_FLOAT32 : LINNET_FLOAT64,
                       .data = tensor->data};
}

/* Rounds half to even. Too large a value becomes infinity in E5M2, and NaN in E4M3FN, which has none. */
static uint8_t to_float8(double value, linnet_type type) {
    bool is_e4m3 = type == LINNET_FLOAT8_E4M3FN;
    int mantissa_bits = is_e4m3 ? 3 : 2, lowest_exponent = is_e4m3 ? -6 : -14, overflow = is_e4m3 ? 0x7f : 0x7c;
    int code = isnan(value) && !is_e4m3 ? 0x7e : overflow;
    if (fabs(value) < 0x1p16) {
        int exponent = ilogb(fmax(fabs(value), ldexp(1, lowest_exponent)));
        /* The leading one, and any carry from rounding, add to the exponent's field. */
        code =
            ((exponent - lowest_exponent) << mantissa_bits) + (int)rint(ldexp(fabs(value), mantissa_bits - exponent));
    }
    return (uint8_t)((signbit(value) ? 0x80 : 0) | (code < overflow || isnan(value) ? code : overflow));
}

/* Truncates and saturates. NaN gives the largest value, as in LiteRT. */
static int64_t to_integer(double value, linnet_type type) {
    bool is_unsigned = ln_type_in(type, UNSIGNED_TYPES);
    uint64_t largest = UINT64_MAX >> (64 - linnet_type_bits(type) + !is_unsigned);
    int64_t lowest = is_unsigned ? 0 : -(int64_t)largest - 1;
    if (!(value < (double)largest))
        return (int64_t)largest;
    return value <= (double)lowest ? lowest : value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
}

static void store(ln_tensor *tensor, size_t index, double value) {
    if (ln_type_in(tensor->type, LN_FLOAT_TYPES))
        ln_set_real(tensor, index, value);
    else if (ln_type_in(tensor->type, FLOAT8_TYPES))
        ((uint8_t *)tensor->data)[index] = to_float8(value, tensor->type);
    else
        ln_set_int(tensor, index, tensor->type == LINNET_BOOL ? value != 0 : to_integer(value, tensor->type));
}

static linnet_status cast_check(const ln_node *node, linnet_error *err) {
    return ln_expect_type(node->out[0], node->op->types, "the output", err);
}

static linnet_status cast_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_tensor *y = node->out[0];
    size_t count = ln_count(x);
    if (x->type == y->type) {
        ln_copy(y->data, x->data, y->bytes);
        return LINNET_OK;
    }
    if (ln_type_in(y->type, LN_PACKED_TYPES | LN_COMPLEX_TYPES))
        memset(y->data, 0, y->bytes);
    if (ln_type_in(x->type, WHOLE_TYPES) && ln_type_in(y->type, WHOLE_TYPES)) {
        for (size_t i = 0; i < count; i++)
            ln_set_int(y, i, ln_get_int(x, i));
        return LINNET_OK;
    }
    size_t x_parts = ln_type_in(x->type, LN_COMPLEX_TYPES) ? 2 : 1;
    size_t y_parts = ln_type_in(y->type, LN_COMPLEX_TYPES) ? 2 : 1;
    ln_tensor from = x_parts == 2 ? as_parts(x) : *x, to = y_parts == 2 ? as_parts(y) : *y;
    for (size_t part = 0; part < ln_min(x_parts, y_parts); part++)
        for (size_t i = 0; i < count; i++)
            store(&to, i * y_parts + part, ln_get_real(&from, i * x_parts + part));
    return LINNET_OK;
}

static linnet_status complex_check(const ln_node *node, linnet_error *err) {
    ln_tensor parts = as_parts(node->in[0]);
    return ln_expect_same_type(node->out[0], &parts, "the output", err);
}

/* The slow care of hypot is needed only where the square would leave the range of float32. */
static void magnitudes(float *y, const float *x, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double square = (double)x[2 * i] * x[2 * i] + (double)x[2 * i + 1] * x[2 * i + 1];
        y[i] = square == 0 || (square > 1e-30 && square < 1e30) ? sqrtf((float)square) : hypotf(x[2 * i], x[2 * i + 1]);
    }
}

static linnet_status complex_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    if (ln_is(node, LN_OP_COMPLEX_ABS) && node->in[0]->type == LINNET_COMPLEX64) {
        magnitudes(node->out[0]->data, node->in[0]->data, ln_count(node->in[0]));
        return LINNET_OK;
    }
    ln_tensor parts = as_parts(node->in[0]);
    for (size_t i = 0, count = ln_count(node->in[0]); i < count; i++) {
        double real = ln_get_real(&parts, 2 * i), imaginary = ln_get_real(&parts, 2 * i + 1);
        double value = ln_is(node, LN_OP_REAL) ? real : ln_is(node, LN_OP_IMAG) ? imaginary : hypot(real, imaginary);
        ln_set_real(node->out[0], i, value);
    }
    return LINNET_OK;
}

const ln_op ln_op_cast = {
    .code = LN_OP_CAST,
    LN_ARITY(1, 1, 1),
    .traits = LN_ELEMENTWISE,
    .types = LN_PLAIN_TYPES | LN_PACKED_TYPES,
    .check = cast_check,
    .infer = ln_infer_same_shape,
    .reference = cast_reference,
};

#define COMPLEX_PART(name)                                                                                             \
    .code = LN_OP_##name, LN_ARITY(1, 1, 1), .traits = LN_ELEMENTWISE, .types = LN_COMPLEX_TYPES,                      \
    .check = complex_check, .infer = ln_infer_same_shape, .reference = complex_reference

const ln_op ln_op_real = {COMPLEX_PART(REAL)};
const ln_op ln_op_imag = {COMPLEX_PART(IMAG)};
const ln_op ln_op_complex_abs = {COMPLEX_PART(COMPLEX_ABS)};
