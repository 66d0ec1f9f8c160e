#include "backends/cpu/steps/positions.h"

#include "ops/indexing.h"
#include "ops/lookup.h"

ln_indexing ln_indexing_of(const ln_node *node) {
    bool indices_come_first = ln_is(node, LN_OP_EMBEDDING_LOOKUP) || ln_is(node, LN_OP_SCATTER_ND);
    ln_indexing ix = {.indices = node->in[indices_come_first ? 0 : 1],
                      .indexed = node->op->traits & LN_LOOKS_UP ? ln_main_tensor(node) : node->out[0],
                      .depth = 1,
                      .drops_negatives = ln_is(node, LN_OP_UNSORTED_SEGMENT_SUM)};
    int batch_rank = 0;
    linnet_error unused; /* The shape rule has passed. */
    if (ln_is(node, LN_OP_GATHER))
        (void)ln_gather_axes(node, &ix.axis, &batch_rank, &unused);
    if (ln_is(node, LN_OP_GATHER_ND) || ln_is(node, LN_OP_SCATTER_ND))
        ix.depth = (int)ln_shape_last(&ix.indices->shape);
    const ln_shape *shape = &ix.indexed->shape;
    ix.batches = ln_shape_product(shape, 0, batch_rank);
    ix.rows = ln_shape_product(shape, batch_rank, ix.axis);
    ix.extent = ln_shape_product(shape, ix.axis, ix.axis + ix.depth);
    ix.item_elements = ln_shape_product(shape, ix.axis + ix.depth, shape->rank);
    ix.picks = ln_count(ix.indices) / (size_t)ix.depth / ix.batches;
    return ix;
}

const char *ln_declines_indices(const ln_node *node) {
    ln_indexing ix = ln_indexing_of(node);
    if (ix.extent > INT32_MAX)
        return "the table has too many items for 32-bit positions";
    return ln_type_in(ix.indices->type, LN_INDEX_TYPES | LN_TYPE(INT16))
               ? NULL
               : "there is no CPU kernel for indices of this type";
}

typedef struct positions_step {
    ln_step step;
    const ln_node *node;
    ln_indexing indexing;
    bool reads_file;
} positions_step;

/* False if some index is outside its axis. `size` is a constant, and so may `depth` be. */
static inline __attribute__((always_inline)) bool convert(uint32_t *positions, const void *indices, size_t size,
                                                          const int32_t *dims, size_t depth, size_t count) {
    for (size_t i = 0, at = 0; i < count; i++) {
        uint32_t position = 0;
        for (size_t d = 0; d < depth; d++, at++) {
            int64_t index = size == sizeof(int32_t) ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
            if ((uint64_t)index >= (uint64_t)dims[d])
                return false;
            position = position * (uint32_t)dims[d] + (uint32_t)index;
        }
        positions[i] = position;
    }
    return true;
}

static bool convert_usual_indices(const ln_indexing *ix, uint32_t *restrict positions, const void *indices,
                                  size_t count) {
    const int32_t *dims = ix->indexed->shape.dims + ix->axis;
    size_t depth = (size_t)ix->depth;
    if (ix->indices->type == LINNET_INT32)
        return depth == 1   ? convert(positions, indices, sizeof(int32_t), dims, 1, count)
               : depth == 2 ? convert(positions, indices, sizeof(int32_t), dims, 2, count)
                            : convert(positions, indices, sizeof(int32_t), dims, depth, count);
    if (ix->indices->type == LINNET_INT64)
        return depth == 1 ? convert(positions, indices, sizeof(int64_t), dims, 1, count)
                          : convert(positions, indices, sizeof(int64_t), dims, depth, count);
    return false;
}

/* The operator's own code, which has the words for an error. */
static linnet_status convert_any_indices(const positions_step *s, uint32_t *positions, const void *data, size_t count,
                                         linnet_error *err) {
    const ln_indexing *ix = &s->indexing;
    ln_tensor indices = *ix->indices;
    indices.data = (void *)data;
    for (size_t i = 0; i < count; i++) {
        size_t position = LN_DROPPED;
        if (ln_is(s->node, LN_OP_EMBEDDING_LOOKUP))
            LN_TRY(ln_row_of(&indices, i, ix->indexed, &position, err));
        else if (!ix->drops_negatives || ln_get_int(&indices, i) >= 0)
            LN_TRY(
                ln_locate(&indices, i * (size_t)ix->depth, &ix->indexed->shape, ix->axis, ix->depth, &position, err));
        positions[i] = (uint32_t)position;
    }
    return LINNET_OK;
}

static linnet_status keep_items(const ln_indexing *ix, const uint32_t *positions, linnet_error *err) {
    for (size_t row = 0; row < ix->batches * ix->rows; row++) {
        const uint32_t *own = positions + row / ix->rows * ix->picks;
        for (size_t i = 0; i < ix->picks; i++)
            LN_TRY(ln_keep_table_run(ix->indexed, (row * ix->extent + own[i]) * ix->item_elements, ix->item_elements,
                                     err));
    }
    return LINNET_OK;
}

static linnet_status run(const ln_step *step, const ln_tile *tile, linnet_error *err) {
    const positions_step *s = (const positions_step *)step;
    uint32_t *positions = (uint32_t *)tile->out.data;
    linnet_status status = LINNET_OK;
    if (!convert_usual_indices(&s->indexing, positions, tile->in[0].data, step->channels))
        status = convert_any_indices(s, positions, tile->in[0].data, step->channels, err);
    if (status == LINNET_OK && s->reads_file)
        status = keep_items(&s->indexing, positions, err);
    return status == LINNET_OK ? status : ln_blame_node(s->node, err);
}

linnet_status ln_add_positions(ln_lowering *l, const ln_node *node, ln_value *positions) {
    ln_indexing ix = ln_indexing_of(node);
    ln_value indices;
    LN_TRY(ln_read_dense(l, ix.indices, &indices));
    LN_TRY(ln_new_value(l, 1, ix.batches * ix.picks, sizeof(uint32_t), positions));
    positions_step *s;
    LN_ADD_STEP(s, l, "vet indices", NULL, positions);
    s->node = node;
    s->indexing = ix;
    s->reads_file = ln_is_read_by_rows(node, node->op->main_input) && ix.indexed->file;
    s->step.run_alone = run;
    s->step.opaque = true;
    s->step.in[0] = (ln_operand){indices, LN_ALL_PIXELS, false};
    s->step.cycles = (double)positions->channels;
    return LINNET_OK;
}
