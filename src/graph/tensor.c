#include "graph/tensor.h"

#include <math.h>
#include <stdio.h>

#include "base/half.h"
#include "graph/late_scales.h"

static const struct {
    const char *name;
    uint8_t bits;
} types[LN_TYPE_COUNT] = {
    [LINNET_FLOAT32] = {"float32", 32},
    [LINNET_FLOAT16] = {"float16", 16},
    [LINNET_INT32] = {"int32", 32},
    [LINNET_UINT8] = {"uint8", 8},
    [LINNET_INT64] = {"int64", 64},
    [LINNET_STRING] = {"string", 0},
    [LINNET_BOOL] = {"bool", 8},
    [LINNET_INT16] = {"int16", 16},
    [LINNET_COMPLEX64] = {"complex64", 64},
    [LINNET_INT8] = {"int8", 8},
    [LINNET_FLOAT64] = {"float64", 64},
    [LINNET_COMPLEX128] = {"complex128", 128},
    [LINNET_UINT64] = {"uint64", 64},
    [LINNET_RESOURCE] = {"resource", 32},
    [LINNET_VARIANT] = {"variant", 0},
    [LINNET_UINT32] = {"uint32", 32},
    [LINNET_UINT16] = {"uint16", 16},
    [LINNET_INT4] = {"int4", 4},
    [LINNET_BFLOAT16] = {"bfloat16", 16},
    [LINNET_INT2] = {"int2", 2},
    [LINNET_UINT4] = {"uint4", 4},
    [LINNET_FLOAT8_E4M3FN] = {"float8_e4m3fn", 8},
    [LINNET_FLOAT8_E5M2] = {"float8_e5m2", 8},
};

const char *linnet_type_name(linnet_type type) { return (size_t)type < LN_TYPE_COUNT ? types[type].name : "unknown"; }
size_t linnet_type_bits(linnet_type type) { return (size_t)type < LN_TYPE_COUNT ? types[type].bits : 0; }

size_t ln_type_alignment(linnet_type type) {
    if (type == LINNET_STRING)
        return sizeof(int32_t);
    return ln_max(ln_type_size(type) / (ln_type_in(type, LN_COMPLEX_TYPES) ? 2 : 1), 1);
}

size_t ln_shape_product(const ln_shape *shape, int first, int end) {
    size_t product = 1;
    for (int i = first; i < end; i++)
        product = ln_size_mul(product, (size_t)shape->dims[i]);
    return product;
}

bool ln_shape_equal(const ln_shape *a, const ln_shape *b) {
    bool equal = a->rank == b->rank;
    for (int d = 0; equal && d < a->rank; d++)
        equal = a->dims[d] == b->dims[d];
    return equal;
}

ln_shape_string ln_shape_text(const ln_shape *shape) {
    ln_shape_string result = {"["};
    size_t used = 1;
    for (int i = 0; i < shape->rank; i++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, i ? ", %d" : "%d", shape->dims[i]);
    result.text[used] = ']';
    return result;
}

static bool scales_fit(const ln_tensor *tensor) {
    const linnet_quantization *quant = &tensor->quant;
    size_t block = (size_t)quant->block_size;
    if (block)
        return ln_shape_last(&tensor->shape) % block == 0 && ln_count(tensor) / block == quant->count;
    return quant->count <= 1 || (quant->axis >= 0 && quant->axis < tensor->shape.rank &&
                                 (size_t)tensor->shape.dims[quant->axis] == quant->count);
}

static linnet_status check_dims(const ln_tensor *tensor, uint64_t most_elements, const char *limit, linnet_error *err) {
    uint64_t extent = 1;
    for (int i = 0; i < tensor->shape.rank; i++) {
        int32_t dim = tensor->shape.dims[i];
        if (dim < 0 || __builtin_mul_overflow(extent, (uint64_t)(dim ? dim : 1), &extent) || extent > most_elements)
            return ln_fail(err, LINNET_BAD_MODEL, "tensor %d '%s' would have the shape %s, which %s", tensor->index,
                           tensor->name, ln_shape_text(&tensor->shape).text, dim < 0 ? "has a negative size" : limit);
    }
    return LINNET_OK;
}

static linnet_status count_bytes(ln_tensor *tensor, linnet_error *err) {
    if (!scales_fit(tensor))
        return ln_fail(err, LINNET_BAD_MODEL, "tensor %d '%s' has %zu scales, which do not fit the shape %s",
                       tensor->index, tensor->name, tensor->quant.count, ln_shape_text(&tensor->shape).text);
    size_t count = ln_count(tensor);
    uint64_t bytes = tensor->type == LINNET_STRING ? ln_string_bytes(count, 0)
                                                   : ((uint64_t)count * linnet_type_bits(tensor->type) + 7) / 8;
    if (bytes > PTRDIFF_MAX / 2)
        return ln_fail(err, LINNET_OUT_OF_MEMORY, "tensor %d '%s' of shape %s is larger than this machine can address",
                       tensor->index, tensor->name, ln_shape_text(&tensor->shape).text);
    tensor->bytes = (size_t)bytes;
    return LINNET_OK;
}

linnet_status ln_size_tensor(ln_tensor *tensor, linnet_error *err) {
    LN_TRY(check_dims(tensor, INT32_MAX, "is over the limit of 2^31 - 1 elements", err));
    return count_bytes(tensor, err);
}

linnet_status ln_size_constant(ln_tensor *tensor, linnet_error *err) {
    if (sizeof(size_t) < sizeof(uint64_t) || !ln_count(tensor) || tensor->type == LINNET_STRING)
        return ln_size_tensor(tensor, err);
    LN_TRY(check_dims(tensor, UINT64_C(1) << 40, "is over the limit of 2^40 elements", err));
    return count_bytes(tensor, err);
}

static int64_t get_packed(const ln_tensor *tensor, size_t index) {
    size_t bits = linnet_type_bits(tensor->type), per_byte = bits == 4 ? 2 : 4;
    int value = ((const uint8_t *)tensor->data)[index / per_byte] >> (index % per_byte * bits) & ((1 << bits) - 1);
    int sign = tensor->type == LINNET_UINT4 ? 0 : bits == 4 ? 8 : 2;
    return (value ^ sign) - sign;
}

static void set_packed(ln_tensor *tensor, size_t index, int64_t value) {
    size_t bits = linnet_type_bits(tensor->type), per_byte = bits == 4 ? 2 : 4, shift = index % per_byte * bits;
    unsigned mask = (1u << bits) - 1;
    uint8_t *byte = (uint8_t *)tensor->data + index / per_byte;
    *byte = (uint8_t)((*byte & ~(mask << shift)) | ((unsigned)value & mask) << shift);
}

int64_t ln_get_int(const ln_tensor *tensor, size_t index) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case LINNET_BOOL: return ((const uint8_t *)data)[index] != 0;
    case LINNET_UINT8: return ((const uint8_t *)data)[index];
    case LINNET_INT8: return ((const int8_t *)data)[index];
    case LINNET_UINT16: return ((const uint16_t *)data)[index];
    case LINNET_INT16: return ((const int16_t *)data)[index];
    case LINNET_UINT32: return ((const uint32_t *)data)[index];
    case LINNET_RESOURCE:
    case LINNET_INT32: return ((const int32_t *)data)[index];
    case LINNET_UINT64:
    case LINNET_INT64: return ((const int64_t *)data)[index];
    default: assert(ln_type_in(tensor->type, LN_PACKED_TYPES)); return get_packed(tensor, index);
    }
}

void ln_set_int(ln_tensor *tensor, size_t index, int64_t value) {
    if (tensor->type == LINNET_BOOL)
        value = value != 0;
    switch (linnet_type_bits(tensor->type)) {
    case 8: ((uint8_t *)tensor->data)[index] = (uint8_t)value; break;
    case 16: ((uint16_t *)tensor->data)[index] = (uint16_t)value; break;
    case 32: ((uint32_t *)tensor->data)[index] = (uint32_t)value; break;
    case 64: ((int64_t *)tensor->data)[index] = value; break;
    default: assert(ln_type_in(tensor->type, LN_PACKED_TYPES)); set_packed(tensor, index, value);
    }
}

/* Four exponent bits and three of mantissa, with no infinity and one NaN. */
static double from_e4m3(uint8_t bits) {
    int exponent = bits >> 3 & 15, mantissa = bits & 7;
    double magnitude = (bits & 0x7f) == 0x7f ? NAN
                       : exponent            ? ldexp(8 + mantissa, exponent - 10)
                                             : ldexp(mantissa, -9);
    return bits & 0x80 ? -magnitude : magnitude;
}

double ln_get_real(const ln_tensor *tensor, size_t index) {
    const void *data = tensor->data;
    switch (tensor->type) {
    case LINNET_FLOAT32: return ((const float *)data)[index];
    case LINNET_FLOAT64: return ((const double *)data)[index];
    case LINNET_FLOAT16: return ln_from_float16(((const uint16_t *)data)[index]);
    case LINNET_BFLOAT16: return ln_from_bfloat16(((const uint16_t *)data)[index]);
    case LINNET_FLOAT8_E5M2: return ln_from_float16((uint16_t)(((const uint8_t *)data)[index] << 8));
    case LINNET_FLOAT8_E4M3FN: return from_e4m3(((const uint8_t *)data)[index]);
    case LINNET_UINT64: return (double)((const uint64_t *)data)[index];
    default: return (double)ln_get_int(tensor, index);
    }
}

void ln_set_real(ln_tensor *tensor, size_t index, double value) {
    assert(ln_type_in(tensor->type, LN_FLOAT_TYPES));
    switch (tensor->type) {
    case LINNET_FLOAT64: ((double *)tensor->data)[index] = value; break;
    case LINNET_FLOAT16: ((uint16_t *)tensor->data)[index] = ln_to_float16((float)value); break;
    case LINNET_BFLOAT16: ((uint16_t *)tensor->data)[index] = ln_to_bfloat16((float)value); break;
    default: ((float *)tensor->data)[index] = (float)value;
    }
}

ln_string ln_get_string(const ln_tensor *tensor, size_t index) {
    const int32_t *offsets = (const int32_t *)tensor->data + 1;
    return (ln_string){(const char *)tensor->data + offsets[index], (size_t)(offsets[index + 1] - offsets[index])};
}

size_t ln_string_bytes(size_t count, size_t characters) {
    size_t bytes = ln_size_add(ln_size_mul(ln_size_add(count, 2), sizeof(int32_t)), characters);
    return bytes > INT32_MAX ? SIZE_MAX : bytes;
}

void ln_start_strings(ln_tensor *tensor) {
    int32_t *header = tensor->data;
    size_t count = ln_count(tensor);
    header[0] = (int32_t)count;
    for (size_t i = 0; i <= count; i++)
        header[1 + i] = (int32_t)ln_string_bytes(count, 0);
}

void ln_set_string(ln_tensor *tensor, size_t index, ln_string value) {
    int32_t *offsets = (int32_t *)tensor->data + 1;
    ln_copy((char *)tensor->data + offsets[index], value.text, value.length);
    offsets[index + 1] = offsets[index] + (int32_t)value.length;
}

linnet_status ln_check_strings(const ln_tensor *tensor, linnet_error *err) {
    const int32_t *header = tensor->data;
    size_t count = ln_count(tensor), reached = ln_string_bytes(count, 0);
    bool sound = reached <= tensor->bytes && header[0] == (int32_t)count;
    for (size_t i = 0; sound && i <= count; i++) {
        sound = header[1 + i] >= (int32_t)reached && (size_t)header[1 + i] <= tensor->bytes;
        reached = (size_t)header[1 + i];
    }
    if (!sound)
        return ln_fail(err, LINNET_BAD_MODEL, "tensor %d '%s' does not hold %zu well-formed strings", tensor->index,
                       tensor->name, count);
    return LINNET_OK;
}

void ln_clear_tensor(ln_tensor *tensor) {
    if (tensor->type == LINNET_STRING) {
        ln_start_strings(tensor);
        tensor->bytes = ln_string_bytes(ln_count(tensor), 0);
        return;
    }
    int32_t zero = ln_is_quantized(tensor) ? tensor->quant.zero_points[0] : 0;
    bool bytes = ln_type_in(tensor->type, LN_BYTE_TYPES);
    if (tensor->bytes)
        memset(tensor->data, bytes ? zero : 0, tensor->bytes);
    if (zero && !bytes)
        for (size_t i = 0, count = ln_count(tensor); i < count; i++)
            ln_set_int(tensor, i, zero);
}

linnet_status ln_keep_values(ln_tensor *tensor, linnet_error *err) {
    if (!tensor || !tensor->file)
        return LINNET_OK;
    LN_TRY(ln_fill_scales(tensor, err));
    LN_TRY(ln_keep_bytes(tensor->file, tensor->data, tensor->bytes, err));
    tensor->file = NULL;
    return LINNET_OK;
}

linnet_status ln_borrow_values(const ln_tensor *tensor, linnet_error *err) {
    if (!tensor)
        return LINNET_OK;
    LN_TRY(ln_fill_scales(tensor, err));
    return ln_borrow_bytes(tensor->file, tensor->data, tensor->bytes, err);
}

void ln_give_back_values(const ln_tensor *tensor) {
    if (tensor)
        ln_give_back_bytes(tensor->file, tensor->data, tensor->bytes);
}

void *ln_touch_tensor(ln_tensor *tensor) {
    if (tensor->uncleared && tensor->data == tensor->uncleared) {
        ln_clear_tensor(tensor);
        tensor->uncleared = NULL;
    }
    return tensor->data;
}
