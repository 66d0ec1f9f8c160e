/* A reader for FlexBuffers, the format of most custom options. What is damaged reads as LN_FLEX_NONE. */
#ifndef LN_FORMATS_FLEXBUFFER_H
#define LN_FORMATS_FLEXBUFFER_H

#include "base/base.h"

typedef enum ln_flex_kind { LN_FLEX_NONE, LN_FLEX_NUMBER, LN_FLEX_BYTES, LN_FLEX_VECTOR, LN_FLEX_MAP } ln_flex_kind;

typedef struct ln_flex {
    ln_flex_kind kind;
    int64_t integer; /* A number, saturated and truncated. */
    double real;
    const uint8_t *items; /* Of bytes, vectors and maps. */
    size_t count;

    const uint8_t *start, *end; /* The whole buffer. */
    size_t width;
    unsigned item_type; /* 0 if each item has a type of its own. */
} ln_flex;

ln_flex ln_flex_root(const void *data, size_t size);
/* An item of a vector, or a value of a map. */
ln_flex ln_flex_at(const ln_flex *vector, size_t index);
ln_flex ln_flex_find(const ln_flex *map, const char *key);

#endif
