/* Sparse constants are made dense as they are read, so that nothing else has to know of them. */
#include "formats/tflite_sparse.h"

#include "formats/tflite_reader.h"

typedef struct tree {
    ln_sparse_layout layout;
    ln_tensor stored, *dense;
} tree;

static size_t index_at(ln_fb_vector vector, size_t i) {
    return (size_t)ln_load_uint(vector.items + i * vector.item_size, vector.item_size);
}

/* Gives each level its size and stride. False if the levels do not cover the shape exactly once. */
static bool lay_out(tree *t) {
    const ln_shape *shape = &t->dense->shape;
    ln_fb_vector blocks = t->layout.blocked_dims;
    size_t rank = (size_t)shape->rank;
    if (blocks.count > rank || t->layout.depth != rank + blocks.count)
        return false;
    size_t level_of[LN_MAX_SPARSE_LEVELS] = {0};
    unsigned seen = 0;
    for (size_t i = 0; i < t->layout.depth; i++) {
        size_t dim = t->layout.levels[i].dim;
        if (dim >= t->layout.depth || seen >> dim & 1)
            return false;
        seen |= 1u << dim;
        level_of[dim] = i;
    }
    for (size_t dim = 0; dim < rank; dim++) {
        t->layout.levels[level_of[dim]].size = (size_t)shape->dims[dim];
        t->layout.levels[level_of[dim]].stride = ln_shape_product(shape, (int)dim + 1, shape->rank);
    }
    for (size_t i = 0; i < blocks.count; i++) {
        size_t dim = index_at(blocks, i);
        ln_sparse_level *inner = &t->layout.levels[level_of[rank + i]],
                        *outer = dim < rank ? &t->layout.levels[level_of[dim]] : NULL;
        if (!outer || !inner->size || outer->size % inner->size)
            return false;
        inner->stride = outer->stride;
        outer->stride *= inner->size;
        outer->size /= inner->size;
    }
    return true;
}

/* Checks every segment and index, and that there is a stored value for each leaf. */
static bool is_sound(const tree *t) {
    size_t nodes = 1;
    for (const ln_sparse_level *l = t->layout.levels; l < t->layout.levels + t->layout.depth; l++) {
        if (!l->compressed) {
            nodes = ln_size_mul(nodes, l->size);
            continue;
        }
        if (l->segments.count <= nodes || index_at(l->segments, nodes) > l->indices.count)
            return false;
        for (size_t i = 0; i < nodes; i++)
            if (index_at(l->segments, i) > index_at(l->segments, i + 1))
                return false;
        nodes = index_at(l->segments, nodes);
        for (size_t i = 0; i < nodes; i++)
            if (index_at(l->indices, i) >= l->size)
                return false;
    }
    return nodes <= (uint64_t)t->stored.bytes * 8 / linnet_type_bits(t->stored.type);
}

/* It recurses at most LN_MAX_SPARSE_LEVELS deep. */
static void scatter(const tree *t, size_t depth, size_t node, size_t offset) {
    if (depth == t->layout.depth) {
        size_t size = ln_type_size(t->dense->type);
        if (size)
            memcpy((char *)t->dense->data + offset * size, (const char *)t->stored.data + node * size, size);
        else
            ln_set_int(t->dense, offset, ln_get_int(&t->stored, node));
        return;
    }
    const ln_sparse_level *l = &t->layout.levels[depth];
    if (l->compressed)
        for (size_t i = index_at(l->segments, node), end = index_at(l->segments, node + 1); i < end; i++)
            scatter(t, depth + 1, i, offset + index_at(l->indices, i) * l->stride);
    else
        for (size_t i = 0; i < l->size; i++)
            scatter(t, depth + 1, node * l->size + i, offset + i * l->stride);
}

linnet_status ln_densify(const ln_sparse_layout *layout, ln_tensor *tensor, ln_arena *arena, linnet_error *err) {
    if (!ln_type_in(tensor->type, LN_PLAIN_TYPES | LN_PACKED_TYPES))
        return ln_fail(err, LINNET_UNSUPPORTED, "a %s tensor cannot be sparse", linnet_type_name(tensor->type));
    tree t = {*layout, *tensor, tensor};
    LN_TRY(ln_size_tensor(tensor, err));
    if (!lay_out(&t) || !is_sound(&t))
        return ln_fail(err, LINNET_BAD_MODEL, "its sparse layout does not fit its shape and values");
    tensor->data = ln_arena_alloc(arena, tensor->bytes, 1, err);
    if (!tensor->data)
        return LINNET_OUT_OF_MEMORY;
    if (tensor->bytes)
        scatter(&t, 0, 0, 0);
    return LINNET_OK;
}

static linnet_status read_indices(ln_reader *r, ln_fb_table level, size_t union_field, ln_fb_vector *indices) {
    static const struct {
        const char *name;
        uint8_t width;
    } members[] = {{"Int32Vector", 4}, {"Uint16Vector", 2}, {"Uint8Vector", 1}};
    size_t member = (size_t)ln_fb_uint(level, union_field, 1);
    if (!member)
        return LINNET_OK;
    if (member > LN_COUNT(members))
        return ln_refuse_newer(r, "member", member, "SparseIndexVector");
    ln_fb_table table = ln_fb_child(level, union_field + 1);
    *indices = ln_fb_items(table, INDEX_VECTOR_VALUES, members[member - 1].width);
    return ln_refuse_newer_fields(r, table, members[member - 1].name, INDEX_VECTOR_FIELDS);
}

static linnet_status read_level(ln_reader *r, ln_fb_table table, ln_sparse_level *level) {
    enum { DENSE, SPARSE_CSR };
    LN_TRY(ln_refuse_newer_fields(r, table, "DimensionMetadata", LEVEL_FIELDS));
    size_t format = (size_t)ln_fb_uint(table, LEVEL_FORMAT, 1);
    if (format > SPARSE_CSR)
        return ln_refuse_newer(r, "value", format, "DimensionType");
    level->compressed = format != DENSE;
    level->size = (size_t)ln_fb_uint(table, LEVEL_DENSE_SIZE, 4);
    LN_TRY(read_indices(r, table, LEVEL_ARRAY_SEGMENTS_TYPE, &level->segments));
    return read_indices(r, table, LEVEL_ARRAY_INDICES_TYPE, &level->indices);
}

linnet_status ln_read_sparse_tensor(ln_reader *r, ln_fb_table sparsity, ln_tensor *tensor) {
    LN_TRY(ln_refuse_newer_fields(r, sparsity, "SparsityParameters", SPARSITY_FIELDS));
    ln_fb_vector order = ln_fb_items(sparsity, SPARSITY_TRAVERSAL_ORDER, 4);
    ln_fb_vector tables = ln_fb_tables(sparsity, SPARSITY_DIM_METADATA);
    ln_sparse_layout layout = {.depth = order.count == tables.count ? order.count : SIZE_MAX,
                               .blocked_dims = ln_fb_items(sparsity, SPARSITY_BLOCK_MAP, 4)};
    for (size_t i = 0; layout.depth <= LN_MAX_SPARSE_LEVELS && i < layout.depth; i++) {
        layout.levels[i].dim = index_at(order, i);
        LN_TRY(read_level(r, ln_fb_table_at(tables, i), &layout.levels[i]));
    }
    return ln_densify(&layout, tensor, r->arena, r->err);
}
