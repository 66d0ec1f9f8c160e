/* What the steps share that search among keys: ARG_MAX, ARG_MIN and TOPK_V2. */
#ifndef LN_BACKENDS_CPU_STEPS_KEYS_H
#define LN_BACKENDS_CPU_STEPS_KEYS_H

#include "backends/cpu/lower.h"

enum { LN_KEYS_AT_ONCE = 4096 };

static inline const char *ln_declines_keys(const ln_node *node) {
    const uint32_t types = LN_TYPE(FLOAT32) | LN_TYPE(INT32) | LN_TYPE(BOOL) | LN_QUANTIZED_TYPES;
    return ln_type_in(node->in[0]->type, types) ? NULL : "there is no CPU kernel for this type";
}

/* The type of what ln_read_either_sign gave for a tensor. */
static inline linnet_type ln_type_as_read(const ln_tensor *tensor, bool flipped) {
    return ln_is_bytes(tensor) && !flipped ? LN_Q8_TYPE : tensor->type;
}

/* As integers of `size` bytes. */
static inline void ln_store_indices(void *to, size_t size, const int32_t *indices, size_t count) {
    if (size == sizeof(int32_t))
        memcpy(to, indices, count * size);
    for (size_t i = 0; size == sizeof(int64_t) && i < count; i++)
        ((int64_t *)to)[i] = indices[i];
    for (size_t i = 0; size == sizeof(int16_t) && i < count; i++)
        ((int16_t *)to)[i] = (int16_t)indices[i];
}

#endif
