/* The functions on a TfLiteTensor. They use only its public fields. */
#include <stdlib.h>
#include <string.h>

#include "c_api.h"

const char *TfLiteTypeGetName(int32_t type) {
    static const char *const names[] = {
        "NOTYPE",    "FLOAT32", "INT32",   "UINT8",    "INT64",      "STRING", "BOOL",          "INT16",
        "COMPLEX64", "INT8",    "FLOAT16", "FLOAT64",  "COMPLEX128", "UINT64", "RESOURCE",      "VARIANT",
        "UINT32",    "UINT16",  "INT4",    "BFLOAT16", "INT2",       "UINT4",  "FLOAT8_E4M3FN", "FLOAT8_E5M2",
    };
    return (uint32_t)type < sizeof names / sizeof *names ? names[type] : "Unknown type";
}

int32_t TfLiteTensorType(const tfl_tensor *tensor) { return tensor ? tensor->type : 0; }
int32_t TfLiteTensorNumDims(const tfl_tensor *tensor) { return tensor && tensor->dims ? tensor->dims->size : -1; }

int32_t TfLiteTensorDim(const tfl_tensor *tensor, int32_t axis) {
    return axis >= 0 && axis < TfLiteTensorNumDims(tensor) ? tensor->dims->data[axis] : -1;
}

size_t TfLiteTensorByteSize(const tfl_tensor *tensor) { return tensor ? tensor->bytes : 0; }
void *TfLiteTensorData(const tfl_tensor *tensor) { return tensor ? tensor->data : NULL; }
const char *TfLiteTensorName(const tfl_tensor *tensor) { return tensor ? tensor->name : NULL; }
tfl_scale TfLiteTensorQuantizationParams(const tfl_tensor *tensor) { return tensor ? tensor->scale : (tfl_scale){0}; }

static bool can_copy(const tfl_tensor *tensor, const void *data, size_t size) {
    return tensor && size == tensor->bytes && (!size || (tensor->data && data));
}

tfl_status TfLiteTensorCopyFromBuffer(tfl_tensor *tensor, const void *data, size_t size) {
    if (!can_copy(tensor, data, size) || tensor->memory == TFL_CONSTANT)
        return TFL_ERROR;
    if (size)
        memmove(tensor->data, data, size);
    return TFL_OK;
}

tfl_status TfLiteTensorCopyToBuffer(const tfl_tensor *tensor, void *data, size_t size) {
    if (!can_copy(tensor, data, size))
        return TFL_ERROR;
    if (size)
        memmove(data, tensor->data, size);
    return TFL_OK;
}

/* How a program makes room for the strings of an input. As in TFLite, it leaves tensors of a fixed size alone. */
tfl_status TfLiteTensorRealloc(size_t size, tfl_tensor *tensor) {
    if (!tensor || tensor->memory != TFL_DYNAMIC)
        return tensor ? TFL_OK : TFL_ERROR;
    if (!tensor->data || size > tensor->bytes) {
        void *grown = realloc(tensor->data, size ? size : 1);
        if (!grown)
            return TFL_ERROR;
        tensor->data = grown;
    }
    tensor->bytes = size;
    return TFL_OK;
}
