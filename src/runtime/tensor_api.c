/* The public view of a tensor. */
#include "graph/late_scales.h"
#include "graph/tensor.h"

const char *linnet_tensor_name(const linnet_tensor *tensor) { return tensor ? tensor->name : NULL; }
size_t linnet_tensor_index(const linnet_tensor *tensor) { return tensor ? (size_t)tensor->index : 0; }
linnet_type linnet_tensor_type(const linnet_tensor *tensor) { return tensor ? tensor->type : LINNET_FLOAT32; }
size_t linnet_tensor_rank(const linnet_tensor *tensor) { return tensor ? (size_t)tensor->shape.rank : 0; }
const int32_t *linnet_tensor_dims(const linnet_tensor *tensor) { return tensor ? tensor->shape.dims : NULL; }

const int32_t *linnet_tensor_declared_dims(const linnet_tensor *tensor, size_t *rank) {
    if (rank)
        *rank = tensor ? (size_t)tensor->declared.rank : 0;
    return tensor ? tensor->declared.dims : NULL;
}

size_t linnet_tensor_element_count(const linnet_tensor *tensor) { return tensor ? ln_count(tensor) : 0; }
size_t linnet_tensor_byte_size(const linnet_tensor *tensor) { return tensor ? tensor->bytes : 0; }

const linnet_quantization *linnet_tensor_quantization(const linnet_tensor *tensor) {
    static const linnet_quantization unreadable;
    linnet_error ignored;
    if (!tensor)
        return NULL;
    return ln_fill_scales(tensor, &ignored) == LINNET_OK ? &tensor->quant : &unreadable;
}

bool linnet_tensor_is_constant(const linnet_tensor *tensor) { return tensor && tensor->constant; }
uintptr_t linnet_tensor_constant_id(const linnet_tensor *tensor) {
    return linnet_tensor_is_constant(tensor) ? (uintptr_t)tensor->data : 0;
}

bool linnet_tensor_is_variable(const linnet_tensor *tensor) { return tensor && tensor->variable; }

const void *linnet_tensor_data(const linnet_tensor *tensor) {
    linnet_error ignored;
    if (!tensor || tensor->transient || ln_keep_bytes(tensor->file, tensor->data, tensor->bytes, &ignored) != LINNET_OK)
        return NULL;
    return ln_touch_tensor((ln_tensor *)tensor);
}

const char *linnet_tensor_string(const linnet_tensor *tensor, size_t index, size_t *length) {
    bool exists = tensor && tensor->type == LINNET_STRING && tensor->data && index < ln_count(tensor);
    ln_string string = exists ? ln_get_string(tensor, index) : (ln_string){0};
    if (length)
        *length = string.length;
    return string.text;
}
