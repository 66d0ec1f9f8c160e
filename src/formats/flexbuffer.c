#include "formats/flexbuffer.h"

#include "formats/flatbuffer.h"

enum {
    TYPE_INT = 1,
    TYPE_UINT,
    TYPE_FLOAT,
    TYPE_KEY,
    TYPE_STRING,
    TYPE_INDIRECT_INT,
    TYPE_INDIRECT_UINT,
    TYPE_INDIRECT_FLOAT,
    TYPE_MAP,
    TYPE_VECTOR,
    TYPE_VECTOR_INT,
    TYPE_VECTOR_UINT,
    TYPE_VECTOR_FLOAT,
    TYPE_VECTOR_INT2 = 16, /* Then uint and float; the same for 3 and for 4 items. */
    TYPE_BLOB = 25,
    TYPE_BOOL,
    TYPE_VECTOR_BOOL = 36
};

static const ln_flex none = {.kind = LN_FLEX_NONE};

static bool is_width(uint64_t width) { return width == 1 || width == 2 || width == 4 || width == 8; }

static ln_flex read_number(const uint8_t *bytes, size_t width, unsigned type) {
    ln_flex number = {.kind = LN_FLEX_NUMBER};
    if (type != TYPE_FLOAT) {
        number.integer = type == TYPE_INT ? ln_load_int(bytes, width) : (int64_t)ln_load_uint(bytes, width);
        number.real = (double)number.integer;
        return number;
    }
    float narrow;
    if (width == sizeof narrow) {
        memcpy(&narrow, bytes, width);
        number.real = narrow;
    } else if (width == sizeof number.real) {
        memcpy(&number.real, bytes, width);
    } else {
        return none;
    }
    number.integer = number.real >= 0x1p63 ? INT64_MAX : number.real > -0x1p63 ? (int64_t)number.real : INT64_MIN;
    return number;
}

/* Offsets count backwards from where they are stored. */
static const uint8_t *follow(const ln_flex *parent, const uint8_t *slot, size_t width) {
    uint64_t offset = ln_load_uint(slot, width);
    return offset <= (uint64_t)(slot - parent->start) ? slot - offset : NULL;
}

/* The value in a slot of `parent`. The low bits of `packed_type` give the width of what the slot points to. */
static ln_flex read_slot(const ln_flex *parent, const uint8_t *slot, unsigned packed_type) {
    unsigned type = packed_type >> 2;
    if ((type >= TYPE_INT && type <= TYPE_FLOAT) || type == TYPE_BOOL)
        return read_number(slot, parent->width, type);
    ln_flex value = {.kind = LN_FLEX_VECTOR, .start = parent->start, .end = parent->end};
    value.width = (size_t)1 << (packed_type & 3);
    value.items = follow(parent, slot, parent->width);
    if (!value.items)
        return none;
    size_t before = (size_t)(value.items - value.start), room = (size_t)(value.end - value.items);
    if (type >= TYPE_INDIRECT_INT && type <= TYPE_INDIRECT_FLOAT)
        return value.width <= room ? read_number(value.items, value.width, type - TYPE_INDIRECT_INT + TYPE_INT) : none;

    uint64_t count = before >= value.width ? ln_load_uint(value.items - value.width, value.width) : UINT64_MAX;
    size_t item_size = value.width;
    if (type == TYPE_STRING || type == TYPE_BLOB) {
        value.kind = LN_FLEX_BYTES;
        item_size = 1;
    } else if (type == TYPE_MAP || type == TYPE_VECTOR) {
        value.kind = type == TYPE_MAP ? LN_FLEX_MAP : LN_FLEX_VECTOR;
        item_size++; /* The items' types follow them. */
    } else if (type >= TYPE_VECTOR_INT && type <= TYPE_VECTOR_FLOAT) {
        value.item_type = type - TYPE_VECTOR_INT + TYPE_INT;
    } else if (type >= TYPE_VECTOR_INT2 && type < TYPE_BLOB) {
        value.item_type = (type - TYPE_VECTOR_INT2) % 3 + TYPE_INT;
        count = (type - TYPE_VECTOR_INT2) / 3 + 2;
    } else if (type == TYPE_VECTOR_BOOL) {
        value.item_type = TYPE_BOOL;
    } else {
        return none;
    }
    value.count = (size_t)count;
    return count <= room / item_size ? value : none;
}

ln_flex ln_flex_root(const void *data, size_t size) {
    if (size < 3)
        return none;
    ln_flex buffer = {.start = data, .end = (const uint8_t *)data + size};
    buffer.width = buffer.end[-1];
    if (!is_width(buffer.width) || buffer.width > size - 2)
        return none;
    return read_slot(&buffer, buffer.end - 2 - buffer.width, buffer.end[-2]);
}

ln_flex ln_flex_at(const ln_flex *vector, size_t index) {
    if ((vector->kind != LN_FLEX_VECTOR && vector->kind != LN_FLEX_MAP) || index >= vector->count)
        return none;
    const uint8_t *types = vector->items + vector->count * vector->width;
    return read_slot(vector, vector->items + index * vector->width,
                     vector->item_type ? vector->item_type << 2 : types[index]);
}

ln_flex ln_flex_find(const ln_flex *map, const char *key) {
    /* Before a map's count stand the offset of its keys and their width. */
    if (map->kind != LN_FLEX_MAP || (size_t)(map->items - map->start) < 3 * map->width)
        return none;
    const uint8_t *keys = follow(map, map->items - 3 * map->width, map->width);
    uint64_t width = ln_load_uint(map->items - 2 * map->width, map->width);
    if (!keys || !is_width(width) || map->count > (size_t)(map->end - keys) / width)
        return none;
    size_t key_size = strlen(key) + 1;
    for (size_t i = 0; i < map->count; i++) {
        const uint8_t *text = follow(map, keys + i * width, (size_t)width);
        if (text && key_size <= (size_t)(map->end - text) && memcmp(text, key, key_size) == 0)
            return ln_flex_at(map, i);
    }
    return none;
}
