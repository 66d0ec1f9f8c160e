/* How far one tensor is from its expected values. */
#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/values.h"
#include "compare/compare.h"
#include "inputs/array.h"
#include "inputs/npy.h"

#include <math.h>
#include <string.h>

/* Floats that are all nearly zero are judged as if their largest magnitude were this. */
static const double least_magnitude = 1e-2;

/* Files often leave out dimensions of 1, and text and raw bytes have no shape at all. */
static bool same_shape(const array *actual, const array *expected) {
    return actual->count == expected->count &&
           (expected->rank == 1 || same_but_for_ones(expected, actual->dims, actual->rank));
}

array as_reals(array values) {
    if (values.type == LINNET_COMPLEX64 || values.type == LINNET_COMPLEX128) {
        values.type = values.type == LINNET_COMPLEX64 ? LINNET_FLOAT32 : LINNET_FLOAT64;
        values.element_size /= 2;
        values.count *= 2;
    }
    return values;
}

/* Floats that stand for a quantized tensor are its real values, unless they are whole numbers from text. */
static bool holds_real_values(const linnet_tensor *tensor, const array *expected) {
    if (!is_quantized(tensor) || !is_float_type(expected->type) || !numpy_kind(linnet_tensor_type(tensor)))
        return false;
    for (size_t i = 0; expected->type == LINNET_FLOAT64 && i < expected->count; i++) {
        double value = load_value(expected->type, expected->data, i);
        if (value != floor(value))
            return true;
    }
    return expected->type != LINNET_FLOAT64;
}

/* The expected element as the tensor would store it. */
static double stored_expectation(const linnet_tensor *tensor, const array *expected, bool is_real, size_t index) {
    double value = load_value(expected->type, expected->data, index);
    return is_real ? quantized_value(tensor, index, value) : value;
}

static bool same_string(const array *a, const array *b, size_t index) {
    for (size_t i = 0; i < a->element_size || i < b->element_size; i++)
        if ((i < a->element_size ? a->data[index * a->element_size + i] : 0) !=
            (i < b->element_size ? b->data[index * b->element_size + i] : 0))
            return false;
    return true;
}

/* A double cannot tell large 64-bit integers apart. */
static bool same_bits(const array *a, const array *b, size_t index) {
    return a->type != b->type ||
           memcmp(a->data + index * a->element_size, b->data + index * a->element_size, a->element_size) == 0;
}

static void compare_strings(difference *result, const array *actual, const array *expected) {
    for (size_t i = actual->count; i--;)
        if (!same_string(actual, expected, i)) {
            result->differing++;
            result->worst = i;
        }
}

/* Gives the largest distance, and the largest finite expected magnitude. */
static double compare_numbers(difference *result, const linnet_tensor *tensor, const array *actual,
                              const array *expected, double *magnitude) {
    bool is_real = holds_real_values(tensor, expected), is_float = is_float_type(actual->type);
    double largest = 0;
    for (size_t i = 0; i < actual->count; i++) {
        double is = load_value(actual->type, actual->data, i),
               should = stored_expectation(tensor, expected, is_real, i);
        if (isfinite(should) && fabs(should) > *magnitude)
            *magnitude = fabs(should);
        if ((is == should && (is_float || same_bits(actual, expected, i))) || (isnan(is) && isnan(should)))
            continue;
        double distance = isnan(is - should) ? INFINITY : fabs(is - should);
        if (result->differing++ && distance <= largest)
            continue;
        double zero_point, scale = scale_at(tensor, i, &zero_point);
        largest = distance;
        result->worst = i;
        result->actual = scale * (is - zero_point);
        result->expected = scale * (should - zero_point);
    }
    return largest;
}

difference measure_difference(const linnet_tensor *tensor, const array *given, bound limit) {
    array whole = tensor_array(tensor, false), actual = as_reals(whole), expected = as_reals(*given);
    bool stepped = is_quantized(tensor), relative = !stepped && is_float_type(actual.type);
    difference result = {.unit = stepped    ? "steps"
                                 : relative ? "relative"
                                            : "elements",
                         .allowed = stepped    ? floor(limit.steps)
                                    : relative ? limit.relative
                                               : floor(limit.share * (double)actual.count),
                         .expected = NAN,
                         .actual = NAN};
    if (!same_shape(&whole, given) || actual.count != expected.count ||
        (actual.type == LINNET_STRING) != (expected.type == LINNET_STRING)) {
        result.mismatch = format_text("it is %s, and the baseline has %s %s", tensor_text(tensor),
                                      linnet_type_name(given->type), shape_text(given->dims, given->rank));
        return result;
    }
    bool same_storage = actual.type == expected.type && actual.element_size == expected.element_size;
    if (!actual.count || (same_storage && memcmp(actual.data, expected.data, actual.count * actual.element_size) == 0))
        return result;
    double largest = 0, magnitude = least_magnitude;
    if (actual.type == LINNET_STRING)
        compare_strings(&result, &actual, &expected);
    else
        largest = compare_numbers(&result, tensor, &actual, &expected, &magnitude);
    result.worst /= actual.count / whole.count;
    result.error = stepped ? largest : relative ? largest / magnitude : (double)result.differing;
    return result;
}

double severity(const difference *self) {
    if (!self->mismatch && isinf(self->allowed))
        return fmin(self->error, 1e6) / 1e9; /* Within any bound, and yet the worst run can be told. */
    return self->mismatch ? INFINITY : self->error > 0 ? self->error / self->allowed : 0;
}

void describe_difference(json_t *entry, const difference *self) {
    put(entry, "agrees", json_boolean(severity(self) <= 1));
    put(entry, "mismatch", json_name(self->mismatch));
    put(entry, "unit", json_string(self->unit));
    put(entry, "error", json_measure(self->mismatch ? NAN : self->error));
    put(entry, "allowed", json_measure(self->allowed));
    put(entry, "differing", json_size(self->differing));
    if (self->differing)
        put(entry, "worst",
            json_pack("{s:o, s:o, s:o}", "element", json_size(self->worst), "expected", json_measure(self->expected),
                      "actual", json_measure(self->actual)));
}

bool adopt_values(const linnet_tensor *tensor, const array *expected) {
    linnet_type type = linnet_tensor_type(tensor);
    if (!(is_float_type(type) || is_quantized(tensor)) || !has_real_values(expected->type) ||
        expected->count != linnet_tensor_element_count(tensor))
        return false;
    void *data = (void *)linnet_tensor_data(tensor);
    bool is_real = holds_real_values(tensor, expected);
    if (expected->type == type && expected->count)
        memcpy(data, expected->data, linnet_tensor_byte_size(tensor));
    for (size_t i = 0; expected->type != type && i < expected->count; i++)
        store_value(type, data, i, stored_expectation(tensor, expected, is_real, i));
    return true;
}
