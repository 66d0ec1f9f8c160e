/* A tensor's elements as numbers. */
#include "cli.h"

#include <math.h>
#include <string.h>

short_text shape_text(const int32_t *dims, size_t rank) {
    short_text result = {"["};
    size_t used = 1;
    for (size_t i = 0; i < rank; i++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%d", i ? ", " : "", (int)dims[i]);
    result.text[used] = ']';
    return result;
}

bool has_real_values(linnet_type type) {
    return linnet_type_bits(type) && type != LINNET_RESOURCE && type != LINNET_COMPLEX64 && type != LINNET_COMPLEX128;
}

bool is_quantized(const linnet_tensor *tensor) {
    const linnet_quantization *quantization = linnet_tensor_quantization(tensor);
    linnet_type type = linnet_tensor_type(tensor);
    return quantization && quantization->count && quantization->scales[0] > 0 && type != LINNET_FLOAT32 &&
           type != LINNET_FLOAT16 && type != LINNET_FLOAT64 && type != LINNET_BOOL;
}

/* Any IEEE-like format. One without infinities spends its top exponent on numbers, but for a single NaN. */
static double small_float(unsigned bits, int exponent_bits, int fraction_bits, bool has_infinity) {
    unsigned top = (1U << exponent_bits) - 1, whole = 1U << fraction_bits;
    unsigned exponent = bits >> fraction_bits & top, fraction = bits & (whole - 1);
    double size = ldexp(exponent ? whole + fraction : 2 * fraction, (int)exponent - (int)(top / 2) - fraction_bits);
    if (exponent == top && (has_infinity || fraction == whole - 1))
        size = fraction ? NAN : INFINITY;
    return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

static double packed_integer(const uint8_t *data, size_t index, unsigned bits, bool is_signed) {
    size_t per_byte = 8 / bits;
    int value = data[index / per_byte] >> (index % per_byte * bits) & ((1 << bits) - 1);
    return is_signed && value >> (bits - 1) ? value - (1 << bits) : value;
}

double stored_value(const linnet_tensor *tensor, size_t index) {
    const uint8_t *data = linnet_tensor_data(tensor);
    linnet_type type = linnet_tensor_type(tensor);
    union {
        float f32;
        double f64;
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } element = {.u64 = 0};
    size_t size = linnet_type_bits(type) / 8;
    if (size <= sizeof element)
        memcpy(&element, data + index * size, size);
    switch (type) {
    case LINNET_FLOAT32: return element.f32;
    case LINNET_FLOAT64: return element.f64;
    case LINNET_FLOAT16: return small_float(element.u16, 5, 10, true);
    case LINNET_BFLOAT16: return small_float(element.u16, 8, 7, true);
    case LINNET_FLOAT8_E4M3FN: return small_float(element.u8, 4, 3, false);
    case LINNET_FLOAT8_E5M2: return small_float(element.u8, 5, 2, true);
    case LINNET_INT8: return element.i8;
    case LINNET_INT16: return element.i16;
    case LINNET_INT32: return element.i32;
    case LINNET_INT64: return (double)element.i64;
    case LINNET_BOOL: return element.u8 != 0;
    case LINNET_UINT8: return element.u8;
    case LINNET_UINT16: return element.u16;
    case LINNET_UINT32: return element.u32;
    case LINNET_UINT64: return (double)element.u64;
    case LINNET_INT2: return packed_integer(data, index, 2, true);
    case LINNET_INT4: return packed_integer(data, index, 4, true);
    case LINNET_UINT4: return packed_integer(data, index, 4, false);
    default: return NAN;
    }
}

double real_value(const linnet_tensor *tensor, size_t index) {
    double stored = stored_value(tensor, index);
    if (!is_quantized(tensor))
        return stored;
    const linnet_quantization *quantization = linnet_tensor_quantization(tensor);
    size_t group = index;
    if (quantization->block_size)
        group /= (size_t)quantization->block_size;
    else
        for (size_t axis = (size_t)quantization->axis + 1; axis < linnet_tensor_rank(tensor); axis++)
            group /= (size_t)linnet_tensor_dims(tensor)[axis];
    group %= quantization->count;
    return quantization->scales[group] * (stored - (quantization->zero_points ? quantization->zero_points[group] : 0));
}
