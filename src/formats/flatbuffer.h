/* A FlatBuffers reader that checks every offset.
 *
 * No call fails. Whatever lies outside the buffer reads as absent and marks the buffer as damaged, so callers read
 * straight through and look at `damaged` before they trust the result. Nothing needs to be aligned. */
#ifndef LN_FORMATS_FLATBUFFER_H
#define LN_FORMATS_FLATBUFFER_H

#include "base/file.h"
#include "base/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "constants are used as the file stores them");

typedef struct ln_fb {
    const uint8_t *data;
    size_t size;
    const ln_file *file; /* If the bytes are a file's: those that are read are kept. */
    /* Many offsets may lead to one vector, so a small file could describe an enormous graph. Reading uses this up. */
    uint64_t budget;
    bool damaged;
} ln_fb;

/* False, and the buffer counts as damaged, if too little of the budget is left. */
static inline bool ln_fb_spend(ln_fb *fb, uint64_t work) {
    bool enough = work <= fb->budget;
    fb->budget -= enough ? work : 0;
    fb->damaged |= !enough;
    return enough;
}

typedef struct ln_fb_table {
    ln_fb *fb;
    size_t at; /* 0 if the table is absent; all its fields then are too. */
    size_t vtable, field_count;
} ln_fb_table;

typedef struct ln_fb_vector {
    ln_fb *fb;
    const uint8_t *items; /* NULL if the vector is absent. */
    size_t count, item_size;
} ln_fb_vector;

/* An unsigned little-endian integer of 1 to 8 bytes. */
static inline uint64_t ln_load_uint(const uint8_t *bytes, size_t width) {
    uint64_t value = 0;
    memcpy(&value, bytes, width);
    return value;
}

static inline int64_t ln_load_int(const uint8_t *bytes, size_t width) {
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return (int64_t)((ln_load_uint(bytes, width) ^ sign) - sign);
}

ln_fb ln_fb_open(const void *data, size_t size);
ln_fb ln_fb_open_file(const ln_file *file);
bool ln_fb_has_identifier(ln_fb *fb, const char *identifier);
ln_fb_table ln_fb_root(ln_fb *fb);
/* The bytes at an absolute position; NULL if they are not all there. */
const uint8_t *ln_fb_range(ln_fb *fb, uint64_t at, uint64_t bytes);
/* Only the address of such a range. Its bytes, like a blob's, must not be read before ln_fb_keep. */
const uint8_t *ln_fb_locate(ln_fb *fb, uint64_t at, uint64_t bytes);
/* False, and the buffer counts as damaged, if the file no longer has the bytes. */
bool ln_fb_keep(ln_fb *fb, const void *start, size_t bytes);

/* Where a field's `width` bytes are; NULL if it is absent. */
const uint8_t *ln_fb_field(ln_fb_table table, size_t field, size_t width);
/* Both give 0 for an absent field. */
uint64_t ln_fb_uint(ln_fb_table table, size_t field, size_t width);
int64_t ln_fb_int(ln_fb_table table, size_t field, size_t width);
ln_fb_table ln_fb_child(ln_fb_table table, size_t field);
/* A union takes two fields, its type and then its value. Absent unless the type is `member`. */
ln_fb_table ln_fb_union(ln_fb_table table, size_t type_field, unsigned member);
const char *ln_fb_text(ln_fb_table table, size_t field); /* "" if absent. */

ln_fb_vector ln_fb_items(ln_fb_table table, size_t field, size_t item_size);
static inline ln_fb_vector ln_fb_tables(ln_fb_table table, size_t field) { return ln_fb_items(table, field, 4); }
/* Bytes that will not be walked, such as weights. They cost no budget. */
ln_fb_vector ln_fb_blob(ln_fb_table table, size_t field);

/* `index` is below the count. */
ln_fb_table ln_fb_table_at(ln_fb_vector vector, size_t index);
static inline int64_t ln_fb_int_at(ln_fb_vector vector, size_t index) {
    return ln_load_int(vector.items + index * vector.item_size, vector.item_size);
}

/* The items as an array: where they are if they are aligned, else a copy. NULL only for lack of memory. */
const void *ln_fb_array(ln_fb_vector vector, ln_arena *arena, linnet_error *err);

#endif
