#include "formats/attrs.h"

#include "formats/flexbuffer.h"

static const struct {
    uint8_t size, size_in_file;
    bool list, real;
} kinds[] = {
    [LN_ATTR_BOOL] = {sizeof(bool), 1, false, false},
    [LN_ATTR_ENUM] = {4, 1, false, false},
    [LN_ATTR_INT] = {4, 4, false, false},
    [LN_ATTR_INT64] = {8, 8, false, false},
    [LN_ATTR_FLOAT] = {4, 4, false, true},
    [LN_ATTR_SUBGRAPH] = {4, 4, false, false},
    [LN_ATTR_INTS] = {4, 4, true, false},
    [LN_ATTR_INT64S] = {8, 8, true, false},
    [LN_ATTR_FLOATS] = {4, 4, true, true},
    [LN_ATTR_SUBGRAPHS] = {4, 4, true, false},
    [LN_ATTR_TEXT] = {1, 1, true, false},
};

const ln_attr *ln_find_attr(const ln_op *op, const char *name) {
    for (const ln_attr *attr = op->attrs; attr && attr->name; attr++)
        if (strcmp(attr->name, name) == 0)
            return attr;
    return NULL;
}

bool ln_attr_is_list(const ln_attr *attr) { return kinds[attr->kind].list; }
size_t ln_attr_item_size(const ln_attr *attr) { return kinds[attr->kind].size; }

void ln_store_attr(const ln_attr *attr, void *item, int64_t integer, double real) {
    if (kinds[attr->kind].real)
        *(float *)item = (float)real;
    else if (attr->kind == LN_ATTR_BOOL)
        *(bool *)item = integer != 0;
    else if (attr->kind == LN_ATTR_TEXT)
        *(char *)item = (char)integer;
    else if (kinds[attr->kind].size == sizeof(int64_t))
        *(int64_t *)item = integer;
    else
        *(int32_t *)item = (int32_t)ln_clamp(integer, INT32_MIN, INT32_MAX);
}

static void store_bytes(const ln_attr *attr, void *member, const uint8_t *bytes, size_t width) {
    if (kinds[attr->kind].real)
        memcpy(member, bytes, sizeof(float));
    else
        ln_store_attr(attr, member, ln_load_int(bytes, width), 0);
}

linnet_status ln_read_table_attr(const ln_attr *attr, void *attrs, ln_fb_table options, size_t field, ln_arena *arena,
                                 linnet_error *err) {
    void *member = (char *)attrs + attr->offset;
    size_t width = kinds[attr->kind].size_in_file;
    if (ln_attr_is_list(attr)) {
        ln_fb_vector vector = ln_fb_items(options, field, width);
        const void *items = ln_fb_array(vector, arena, err);
        if (!items)
            return LINNET_OUT_OF_MEMORY;
        *(ln_list *)member = (ln_list){items, vector.count};
    } else {
        const uint8_t *bytes = ln_fb_field(options, field, width);
        if (bytes)
            store_bytes(attr, member, bytes, width);
    }
    return LINNET_OK;
}

static linnet_status wrong_kind(const ln_attr *attr, linnet_error *err) {
    return ln_fail(err, LINNET_BAD_MODEL, "the custom option '%s' has the wrong type", attr->name);
}

static linnet_status store_flex_number(const ln_attr *attr, void *item, ln_flex value, linnet_error *err) {
    if (value.kind != LN_FLEX_NUMBER)
        return wrong_kind(attr, err);
    ln_store_attr(attr, item, value.integer, value.real);
    return LINNET_OK;
}

static linnet_status store_flex(const ln_attr *attr, void *member, ln_flex value, ln_arena *arena, linnet_error *err) {
    if (!ln_attr_is_list(attr))
        return store_flex_number(attr, member, value, err);
    if (attr->kind == LN_ATTR_TEXT && value.kind == LN_FLEX_BYTES) {
        *(ln_list *)member = (ln_list){value.items, value.count};
        return LINNET_OK;
    }
    if (value.kind != LN_FLEX_VECTOR)
        return wrong_kind(attr, err);
    char *items = ln_arena_alloc(arena, value.count, ln_attr_item_size(attr), err);
    if (!items)
        return LINNET_OUT_OF_MEMORY;
    for (size_t i = 0; i < value.count; i++)
        LN_TRY(store_flex_number(attr, items + i * ln_attr_item_size(attr), ln_flex_at(&value, i), err));
    *(ln_list *)member = (ln_list){items, value.count};
    return LINNET_OK;
}

linnet_status ln_read_custom_attrs(const ln_op *op, void *attrs, ln_list options, ln_arena *arena, linnet_error *err) {
    enum { WORD = 4 };
    if (!options.count || !op->attrs)
        return LINNET_OK;
    if (op->options == LN_OPTIONS_WORDS) {
        for (size_t i = 0; op->attrs[i].name && i < options.count / WORD; i++)
            store_bytes(&op->attrs[i], (char *)attrs + op->attrs[i].offset, (const uint8_t *)options.items + i * WORD,
                        WORD);
    } else if (op->options == LN_OPTIONS_FLEX) {
        ln_flex map = ln_flex_root(options.items, options.count);
        if (map.kind != LN_FLEX_MAP)
            return ln_fail(err, LINNET_BAD_MODEL, "its custom options are not a FlexBuffers map");
        for (const ln_attr *attr = op->attrs; attr->name; attr++) {
            ln_flex value = ln_flex_find(&map, attr->name);
            if (value.kind != LN_FLEX_NONE)
                LN_TRY(store_flex(attr, (char *)attrs + attr->offset, value, arena, err));
        }
    }
    return LINNET_OK;
}

const int32_t *ln_attr_callee(const ln_node *node, size_t index) {
    for (const ln_attr *attr = node->op ? node->op->attrs : NULL; attr && attr->name; attr++) {
        const void *member = (const char *)node->attrs + attr->offset;
        ln_list named = attr->kind == LN_ATTR_SUBGRAPHS ? *(const ln_list *)member
                                                        : (ln_list){member, attr->kind == LN_ATTR_SUBGRAPH};
        if (index < named.count)
            return (const int32_t *)named.items + index;
        index -= named.count;
    }
    return NULL;
}
