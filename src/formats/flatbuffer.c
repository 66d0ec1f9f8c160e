#include "formats/flatbuffer.h"

enum { OFFSET_SIZE = 4, VTABLE_HEADER = 4, BUDGET_PER_BYTE = 16, BASE_BUDGET = 1 << 20 };

ln_fb ln_fb_open(const void *data, size_t size) {
    return (ln_fb){.data = data, .size = size, .budget = (uint64_t)size * BUDGET_PER_BYTE + BASE_BUDGET};
}

ln_fb ln_fb_open_file(const ln_file *file) {
    ln_fb fb = ln_fb_open(file->data, file->size);
    fb.file = file;
    return fb;
}

bool ln_fb_has_identifier(ln_fb *fb, const char *identifier) {
    return fb->size >= 8 && ln_fb_keep(fb, fb->data, 8) && memcmp(fb->data + OFFSET_SIZE, identifier, 4) == 0;
}

const uint8_t *ln_fb_locate(ln_fb *fb, uint64_t at, uint64_t bytes) {
    if (at <= fb->size && bytes <= fb->size - at)
        return fb->data + at;
    fb->damaged = true;
    return NULL;
}

bool ln_fb_keep(ln_fb *fb, const void *start, size_t bytes) {
    linnet_error ignored;
    bool kept = ln_keep_bytes(fb->file, start, bytes, &ignored) == LINNET_OK;
    fb->damaged |= !kept;
    return kept;
}

const uint8_t *ln_fb_range(ln_fb *fb, uint64_t at, uint64_t bytes) {
    const uint8_t *start = ln_fb_locate(fb, at, bytes);
    return start && ln_fb_keep(fb, start, (size_t)bytes) ? start : NULL;
}

/* Where the offset stored at `slot` leads. */
static uint64_t follow(const ln_fb *fb, const uint8_t *slot) {
    return (uint64_t)(slot - fb->data) + ln_load_uint(slot, OFFSET_SIZE);
}

static ln_fb_table table_behind(ln_fb *fb, const uint8_t *slot) {
    ln_fb_table absent = {.fb = fb};
    if (!slot)
        return absent;
    uint64_t at = follow(fb, slot);
    const uint8_t *start = ln_fb_range(fb, at, OFFSET_SIZE);
    if (!start)
        return absent;
    uint64_t vtable = at - (uint64_t)ln_load_int(start, OFFSET_SIZE);
    const uint8_t *header = ln_fb_range(fb, vtable, VTABLE_HEADER);
    size_t vtable_size = header ? (size_t)ln_load_uint(header, 2) : 0;
    if (at == 0 || vtable_size < VTABLE_HEADER || !ln_fb_range(fb, vtable, vtable_size)) {
        fb->damaged = true;
        return absent;
    }
    return (ln_fb_table){fb, (size_t)at, (size_t)vtable, (vtable_size - VTABLE_HEADER) / 2};
}

ln_fb_table ln_fb_root(ln_fb *fb) { return table_behind(fb, ln_fb_range(fb, 0, OFFSET_SIZE)); }

const uint8_t *ln_fb_field(ln_fb_table table, size_t field, size_t width) {
    if (field >= table.field_count)
        return NULL;
    uint64_t offset = ln_load_uint(table.fb->data + table.vtable + VTABLE_HEADER + 2 * field, 2);
    return offset ? ln_fb_range(table.fb, table.at + offset, width) : NULL;
}

uint64_t ln_fb_uint(ln_fb_table table, size_t field, size_t width) {
    const uint8_t *bytes = ln_fb_field(table, field, width);
    return bytes ? ln_load_uint(bytes, width) : 0;
}

int64_t ln_fb_int(ln_fb_table table, size_t field, size_t width) {
    const uint8_t *bytes = ln_fb_field(table, field, width);
    return bytes ? ln_load_int(bytes, width) : 0;
}

ln_fb_table ln_fb_child(ln_fb_table table, size_t field) {
    return table_behind(table.fb, ln_fb_field(table, field, OFFSET_SIZE));
}

ln_fb_table ln_fb_union(ln_fb_table table, size_t type_field, unsigned member) {
    return ln_fb_uint(table, type_field, 1) == member ? ln_fb_child(table, type_field + 1)
                                                      : (ln_fb_table){.fb = table.fb};
}

static ln_fb_vector find_vector(ln_fb_table table, size_t field, size_t item_size) {
    ln_fb_vector vector = {.fb = table.fb, .item_size = item_size};
    const uint8_t *slot = ln_fb_field(table, field, OFFSET_SIZE);
    if (!slot)
        return vector;
    uint64_t at = follow(table.fb, slot);
    const uint8_t *header = ln_fb_range(table.fb, at, OFFSET_SIZE);
    if (!header)
        return vector;
    uint64_t count = ln_load_uint(header, OFFSET_SIZE);
    vector.items = ln_fb_locate(table.fb, at + OFFSET_SIZE, count * item_size);
    vector.count = vector.items ? (size_t)count : 0;
    return vector;
}

ln_fb_vector ln_fb_blob(ln_fb_table table, size_t field) { return find_vector(table, field, 1); }

ln_fb_vector ln_fb_items(ln_fb_table table, size_t field, size_t item_size) {
    ln_fb_vector vector = find_vector(table, field, item_size);
    size_t bytes = vector.count * item_size;
    bool readable = ln_fb_spend(table.fb, bytes) && ln_fb_keep(table.fb, vector.items, bytes);
    return readable ? vector : (ln_fb_vector){.fb = table.fb, .item_size = item_size};
}

const char *ln_fb_text(ln_fb_table table, size_t field) {
    ln_fb_vector text = ln_fb_items(table, field, 1);
    if (!text.items)
        return "";
    const uint8_t *end = ln_fb_range(table.fb, (uint64_t)(text.items - table.fb->data) + text.count, 1);
    if (end && *end == 0)
        return (const char *)text.items;
    table.fb->damaged = true;
    return "";
}

ln_fb_table ln_fb_table_at(ln_fb_vector vector, size_t index) {
    return table_behind(vector.fb, vector.items + index * OFFSET_SIZE);
}

const void *ln_fb_array(ln_fb_vector vector, ln_arena *arena, linnet_error *err) {
    if (vector.items && (uintptr_t)vector.items % vector.item_size == 0)
        return vector.items;
    void *copy = ln_arena_alloc(arena, vector.count, vector.item_size, err);
    if (copy && vector.items)
        memcpy(copy, vector.items, vector.count * vector.item_size);
    return copy;
}
