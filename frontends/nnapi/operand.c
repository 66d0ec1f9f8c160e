#include "operand.h"

#include <math.h>
#include <stdio.h>

static const struct type_facts {
    const char *name;
    linnet_type element;
    enum { SCALAR, PLAIN_TENSOR, QUANTIZED_TENSOR } kind;
    int32_t lowest_zero, highest_zero;
} types[NN_TYPE_COUNT] = {
#define TYPE(name, element, kind, lowest_zero, highest_zero)                                                           \
    [NN_##name] = {#name, LINNET_##element, kind, lowest_zero, highest_zero}
    TYPE(FLOAT32, FLOAT32, SCALAR, 0, 0),
    TYPE(FLOAT16, FLOAT16, SCALAR, 0, 0),
    TYPE(INT32, INT32, SCALAR, 0, 0),
    TYPE(UINT32, UINT32, SCALAR, 0, 0),
    TYPE(BOOL, BOOL, SCALAR, 0, 0),
    TYPE(MODEL, VARIANT, SCALAR, 0, 0),
    TYPE(TENSOR_FLOAT32, FLOAT32, PLAIN_TENSOR, 0, 0),
    TYPE(TENSOR_FLOAT16, FLOAT16, PLAIN_TENSOR, 0, 0),
    TYPE(TENSOR_INT32, INT32, PLAIN_TENSOR, 0, 0),
    TYPE(TENSOR_BOOL8, BOOL, PLAIN_TENSOR, 0, 0),
    TYPE(TENSOR_QUANT8_SYMM_PER_CHANNEL, INT8, PLAIN_TENSOR, 0, 0),
    TYPE(TENSOR_QUANT8_ASYMM, UINT8, QUANTIZED_TENSOR, 0, UINT8_MAX),
    TYPE(TENSOR_QUANT8_ASYMM_SIGNED, INT8, QUANTIZED_TENSOR, INT8_MIN, INT8_MAX),
    TYPE(TENSOR_QUANT8_SYMM, INT8, QUANTIZED_TENSOR, 0, 0),
    TYPE(TENSOR_QUANT16_ASYMM, UINT16, QUANTIZED_TENSOR, 0, UINT16_MAX),
    TYPE(TENSOR_QUANT16_SYMM, INT16, QUANTIZED_TENSOR, 0, 0),
#undef TYPE
};

const char *type_name(int32_t code) { return types[code].name; }
linnet_type element_type(int32_t code) { return types[code].element; }
size_t element_size(int32_t code) { return linnet_type_bits(element_type(code)) / 8; }
bool is_tensor(int32_t code) { return types[code].kind != SCALAR; }
bool is_quantized(int32_t code) { return types[code].kind == QUANTIZED_TENSOR; }

/* ---- Shapes ---- */

bool same_shape(const shape *a, const shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

shape shape_of_tensor(const linnet_tensor *tensor) {
    shape result = {.rank = (uint32_t)linnet_tensor_rank(tensor)};
    memcpy(result.dims, linnet_tensor_dims(tensor), result.rank * sizeof *result.dims);
    return result;
}

shape squeezed(const shape *s) {
    shape result = {0};
    for (uint32_t i = 0; i < s->rank; i++)
        if (s->dims[i] != 1)
            result.dims[result.rank++] = s->dims[i];
    return result;
}

shape_text text_of_shape(const shape *s) {
    shape_text result = {"["};
    size_t length = 1;
    for (uint32_t i = 0; i < s->rank; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, i ? ", %d" : "%d", s->dims[i]);
    result.text[length] = ']';
    return result;
}

int read_shape(uint32_t rank, const uint32_t *dims, shape *result) {
    if (rank && !dims)
        return REFUSE(NN_UNEXPECTED_NULL, "the dimensions of a tensor of rank %u are NULL", rank);
    if (rank > LINNET_MAX_RANK)
        return REFUSE(NN_BAD_DATA, "rank %u is above the limit of %d", rank, LINNET_MAX_RANK);
    *result = (shape){.rank = rank};
    for (uint32_t i = 0; i < rank; i++) {
        if (dims[i] > INT32_MAX)
            return REFUSE(NN_BAD_DATA, "dimension %u is %u, which is too large", i, dims[i]);
        result->dims[i] = (int32_t)dims[i];
    }
    return NN_NO_ERROR;
}

bool merge_shapes(shape *declared, const shape *more) {
    if (!more->rank)
        return true;
    if (declared->rank && declared->rank != more->rank)
        return false;
    shape merged = *more;
    for (uint32_t i = 0; i < declared->rank; i++) {
        if (declared->dims[i] && more->dims[i] && declared->dims[i] != more->dims[i])
            return false;
        merged.dims[i] = declared->dims[i] ? declared->dims[i] : more->dims[i];
    }
    *declared = merged;
    return true;
}

size_t byte_size(int32_t code, const shape *s) {
    size_t size = element_size(code);
    for (uint32_t i = 0; i < s->rank; i++)
        if (__builtin_mul_overflow(size, (size_t)s->dims[i], &size))
            return SIZE_MAX;
    return size;
}

/* ---- Types ---- */

static bool suits_scale(int32_t code, float scale) {
    if (is_quantized(code))
        return scale > 0 && isfinite(scale);
    return code == NN_TENSOR_INT32 ? scale >= 0 : scale == 0; /* A bias has one. */
}

int read_type(const nn_operand_type *given, operand_type *type) {
    if (given->type < 0 || given->type >= NN_TYPE_COUNT)
        return REFUSE(NN_BAD_DATA, "there is no operand type %d", given->type);
    const struct type_facts *facts = &types[given->type];
    if (facts->kind == SCALAR && given->rank)
        return REFUSE(NN_BAD_DATA, "a scalar of type %s cannot have rank %u", facts->name, given->rank);
    if (!suits_scale(given->type, given->scale) || given->zero_point < facts->lowest_zero ||
        given->zero_point > facts->highest_zero)
        return REFUSE(NN_BAD_DATA, "%s cannot have the scale %g and the zero point %d", facts->name, given->scale,
                      given->zero_point);
    *type = (operand_type){.code = given->type, .scale = given->scale, .zero_point = given->zero_point};
    NN_TRY(read_shape(given->rank, given->dims, &type->shape));
    if (byte_size(type->code, &type->shape) > UINT32_MAX - 1)
        return REFUSE(NN_BAD_DATA, "%s %s is larger than 4 GB", facts->name, text_of_shape(&type->shape).text);
    return NN_NO_ERROR;
}

bool same_elements(const operand_type *a, const operand_type *b) {
    return a->code == b->code && a->scale == b->scale && a->zero_point == b->zero_point;
}

bool is_fully_declared(const operand_type *type) {
    for (uint32_t i = 0; i < type->shape.rank; i++)
        if (!type->shape.dims[i])
            return false;
    return type->shape.rank || !is_tensor(type->code);
}

bool has_length(const operand_type *type, size_t length) {
    return length && length == byte_size(type->code, &type->shape);
}

/* ---- Values ---- */

static bool is_aligned(const void *data, int32_t code) { return (uintptr_t)data % element_size(code) == 0; }

void drop_value(value *v) {
    free(v->owned);
    *v = (value){.room = v->room, .room_size = v->room_size};
}

value borrowed(const value *v) {
    return (value){.state = v->state, .shape = v->shape, .data = v->data, .size = v->size};
}

void *make_value(value *v, int32_t code, const shape *s) {
    shape wanted = *s;
    size_t size = byte_size(code, s);
    drop_value(v);
    bool fits = v->room && size <= v->room_size && is_aligned(v->room, code);
    void *place = fits ? v->room : (v->owned = malloc(size ? size : 1));
    if (place) {
        v->state = VALUE_PRESENT;
        v->shape = wanted;
        v->data = place;
        v->size = size;
    }
    return place;
}

int copy_value(value *to, int32_t code, const value *from) {
    if (from->state != VALUE_PRESENT) {
        drop_value(to);
        to->state = from->state;
        return NN_NO_ERROR;
    }
    void *place = make_value(to, code, &from->shape);
    if (!place)
        return NO_MEMORY();
    if (from->size)
        memcpy(place, from->data, from->size);
    return NN_NO_ERROR;
}
