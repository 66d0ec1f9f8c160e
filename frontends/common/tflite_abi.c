#include "tflite_abi.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(tfl_tensor) == 112 && offsetof(tfl_tensor, quantization_kind) == 80, "TfLiteTensor");
static_assert(sizeof(tfl_node) == 80 && sizeof(tfl_registration) == 88, "TfLiteNode and TfLiteRegistration");
static_assert(sizeof(tfl_delegate) == 56 && sizeof(tfl_partition) == 32, "TfLiteDelegate and its parameters");
static_assert(sizeof(tfl_context) == 200 && offsetof(tfl_context, preview_partitions) == 152, "TfLiteContext");
#endif

/* In TFLite's order, which begins at 1. */
static const linnet_type types[] = {
    LINNET_FLOAT32,  LINNET_INT32,     LINNET_UINT8,   LINNET_INT64,         LINNET_STRING,      LINNET_BOOL,
    LINNET_INT16,    LINNET_COMPLEX64, LINNET_INT8,    LINNET_FLOAT16,       LINNET_FLOAT64,     LINNET_COMPLEX128,
    LINNET_UINT64,   LINNET_RESOURCE,  LINNET_VARIANT, LINNET_UINT32,        LINNET_UINT16,      LINNET_INT4,
    LINNET_BFLOAT16, LINNET_INT2,      LINNET_UINT4,   LINNET_FLOAT8_E4M3FN, LINNET_FLOAT8_E5M2,
};
enum { TYPE_COUNT = sizeof types / sizeof *types };

bool tfl_to_linnet_type(int32_t type, linnet_type *result) {
    bool known = type >= 1 && type <= TYPE_COUNT;
    *result = types[known ? type - 1 : 0];
    return known;
}

int32_t tfl_from_linnet_type(linnet_type type) {
    for (int32_t i = 0; i < TYPE_COUNT; i++)
        if (types[i] == type)
            return i + 1;
    return 0;
}

tfl_ints *tfl_new_ints(const int32_t *values, size_t count) {
    tfl_ints *array = calloc(1, sizeof *array + count * sizeof *values);
    if (!array)
        return NULL;
    array->size = (int32_t)count;
    if (values && count)
        memcpy(array->data, values, count * sizeof *values);
    return array;
}

bool tfl_has_shape_of(const tfl_tensor *tensor, const linnet_tensor *like) {
    size_t rank = linnet_tensor_rank(like);
    return tensor->dims && (size_t)tensor->dims->size == rank &&
           memcmp(tensor->dims->data, linnet_tensor_dims(like), rank * sizeof(int32_t)) == 0;
}

linnet_status tfl_feed_input(linnet_runner *runner, size_t input, const tfl_tensor *tensor, linnet_error *error) {
    if (!tensor->data && !tensor->bytes) /* It is empty, or has strings that were never set. */
        return linnet_runner_bind_input(runner, input, NULL, 0, error);
    if (tensor->data && !tensor->is_variable && tensor->type != TFL_STRING &&
        linnet_runner_bind_input(runner, input, tensor->data, tensor->bytes, error) == LINNET_OK)
        return LINNET_OK;
    return linnet_runner_write_input(runner, input, tensor->data, tensor->bytes, error);
}
