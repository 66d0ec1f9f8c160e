/* The public builder. Each function has a static twin that may simply return; STEP makes its failure stick. */
#include "formats/attrs.h"
#include "formats/tflite_sparse.h"
#include "graph/check.h"
#include "linnet/graph.h"
#include "runtime/model.h"

/* An array that grows in the builder's scratch memory. */
typedef struct growing {
    void *items;
    size_t count, capacity;
} growing;

/* Tensors move as they are added, so nodes name them by index until the subgraph ends. */
typedef struct draft_node {
    ln_node node;
    void *attrs;
    const int32_t *inputs, *outputs;
} draft_node;

struct linnet_builder {
    ln_heap heap; /* First, for ln_alloc_owner. */
    ln_arena scratch;
    linnet_model *model; /* NULL once it has been handed over. */
    linnet_error failure;
    growing subgraphs, signatures;
    ln_subgraph current;
    growing tensors, nodes;
};

static linnet_status check_usable(const linnet_builder *b, linnet_error *err) {
    if (!b)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the builder is NULL");
    if (b->failure.status != LINNET_OK) {
        *err = b->failure;
        return b->failure.status;
    }
    return b->model ? LINNET_OK : ln_fail(err, LINNET_BAD_ARGUMENT, "the builder has already finished");
}

static linnet_status remember(linnet_builder *b, linnet_status status, const linnet_error *err) {
    if (status != LINNET_OK)
        b->failure = *err;
    return status;
}

/* The whole body of a public function with the parameters `builder` and `error`. */
#define STEP(call)                                                                                                     \
    LN_ENSURE_ERROR(error);                                                                                            \
    LN_TRY(check_usable(builder, error));                                                                              \
    return remember(builder, call, error)

static linnet_status append(linnet_builder *b, growing *array, const void *item, size_t size, linnet_error *err) {
    if (array->count == INT32_MAX)
        return ln_fail(err, LINNET_UNSUPPORTED, "there are too many tensors, nodes or subgraphs");
    if (array->count == array->capacity) {
        size_t capacity = ln_max(2 * array->capacity, 4);
        void *items = ln_arena_alloc(&b->scratch, capacity, size, err);
        if (!items)
            return LINNET_OUT_OF_MEMORY;
        ln_copy(items, array->items, array->count * size);
        *array = (growing){items, array->count, capacity};
    }
    memcpy((char *)array->items + array->count++ * size, item, size);
    return LINNET_OK;
}

/* Points `pointer` at a copy, in the model, of `count` items; or returns from the calling function. */
#define KEEP(pointer, b, items, count, err)                                                                            \
    do {                                                                                                               \
        (pointer) = keep(b, items, count, sizeof *(pointer), err);                                                     \
        if (!(pointer))                                                                                                \
            return (err)->status == LINNET_BAD_ARGUMENT ? LINNET_BAD_ARGUMENT : LINNET_OUT_OF_MEMORY;                  \
    } while (0)

static void *keep(linnet_builder *b, const void *items, size_t count, size_t size, linnet_error *err) {
    if (!items && count) {
        ln_set_error(err, LINNET_BAD_ARGUMENT, "an array of %zu items is NULL", count);
        return NULL;
    }
    void *copy = ln_arena_alloc(&b->model->arena, count, size, err);
    if (copy)
        ln_copy(copy, items, count * size);
    return copy;
}

static linnet_status keep_text(linnet_builder *b, const char *text, const char **copy, linnet_error *err) {
    KEEP(*copy, b, text ? text : "", (text ? strlen(text) : 0) + 1, err);
    return LINNET_OK;
}

static linnet_status find_tensor(linnet_builder *b, int32_t index, ln_tensor **tensor, linnet_error *err) {
    if (index < 0 || (size_t)index >= b->tensors.count)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "tensor %d has not been added to this subgraph", index);
    *tensor = (ln_tensor *)b->tensors.items + index;
    return LINNET_OK;
}

static linnet_status keep_indices(linnet_builder *b, const int32_t *indices, size_t count, bool optional,
                                  const int32_t **copy, linnet_error *err) {
    KEEP(*copy, b, indices, count, err);
    ln_tensor *tensor;
    for (size_t i = 0; i < count; i++)
        if (!optional || (*copy)[i] != -1)
            LN_TRY(find_tensor(b, (*copy)[i], &tensor, err));
    return LINNET_OK;
}

/* ---- Tensors ---- */

static linnet_status add_tensor(linnet_builder *b, const char *name, linnet_type type, const int32_t *dims, size_t rank,
                                int32_t *index, linnet_error *err) {
    if ((size_t)type >= LN_TYPE_COUNT)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "type %d does not exist", (int)type);
    if (rank > LINNET_MAX_RANK)
        return ln_fail(err, LINNET_UNSUPPORTED, "rank %zu is above the limit of %d", rank, LINNET_MAX_RANK);
    if (rank && !dims)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the dims are NULL");
    ln_tensor tensor = {.index = (int32_t)b->tensors.count, .type = type, .shape.rank = (int32_t)rank};
    ln_copy(tensor.shape.dims, dims, rank * sizeof *dims);
    tensor.declared = tensor.shape;
    LN_TRY(keep_text(b, name, &tensor.name, err));
    LN_TRY(append(b, &b->tensors, &tensor, sizeof tensor, err));
    if (index)
        *index = tensor.index;
    return LINNET_OK;
}

static linnet_status set_quantization(linnet_builder *b, int32_t index, linnet_quantization quant, linnet_error *err) {
    ln_tensor *tensor;
    LN_TRY(find_tensor(b, index, &tensor, err));
    tensor->quant = quant;
    KEEP(tensor->quant.scales, b, quant.scales, quant.count, err);
    if (quant.zero_points)
        KEEP(tensor->quant.zero_points, b, quant.zero_points, quant.count, err);
    else
        LN_NEW(tensor->quant.zero_points, &b->model->arena, quant.count, err);
    return LINNET_OK;
}

static linnet_status set_constant(linnet_builder *b, int32_t index, const void *data, size_t size, bool borrow,
                                  linnet_error *err) {
    ln_tensor *tensor;
    LN_TRY(find_tensor(b, index, &tensor, err));
    LN_TRY(ln_size_constant(tensor, err));
    if (tensor->type != LINNET_STRING && size != tensor->bytes)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "tensor %d '%s' has %zu bytes, but %zu were given", index,
                       tensor->name, tensor->bytes, size);
    const char *bytes = data;
    if (!borrow || !data || (uintptr_t)data % ln_type_alignment(tensor->type))
        KEEP(bytes, b, data, size, err);
    tensor->data = (void *)bytes;
    tensor->bytes = size;
    tensor->constant = true;
    return LINNET_OK;
}

static ln_fb_vector int_vector(const int32_t *items, size_t count) {
    return (ln_fb_vector){.items = (const uint8_t *)items, .count = items ? count : 0, .item_size = sizeof *items};
}

static linnet_status set_sparse_constant(linnet_builder *b, int32_t index, ln_list stored, ln_list levels,
                                         ln_fb_vector blocked_dims, linnet_error *err) {
    ln_tensor *tensor;
    LN_TRY(find_tensor(b, index, &tensor, err));
    if ((!stored.items && stored.count) || (!levels.items && levels.count))
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the values or the levels of sparse tensor %d are NULL", index);
    ln_sparse_layout layout = {.depth = levels.count, .blocked_dims = blocked_dims};
    for (size_t i = 0; i < ln_min(levels.count, LN_MAX_SPARSE_LEVELS); i++) {
        const linnet_sparse_level *level = (const linnet_sparse_level *)levels.items + i;
        layout.levels[i] = (ln_sparse_level){.dim = (uint32_t)level->dim,
                                             .compressed = level->segments != NULL,
                                             .size = (uint32_t)level->dense_size,
                                             .segments = int_vector(level->segments, level->segment_count),
                                             .indices = int_vector(level->indices, level->index_count)};
    }
    tensor->data = (void *)stored.items;
    tensor->bytes = stored.count;
    tensor->constant = true;
    linnet_status status = ln_densify(&layout, tensor, &b->model->arena, err);
    if (status != LINNET_OK)
        ln_prefix_error(err, "tensor %d '%.100s'", index, tensor->name);
    return status;
}

static linnet_status set_variable(linnet_builder *b, int32_t index, linnet_error *err) {
    ln_tensor *tensor;
    LN_TRY(find_tensor(b, index, &tensor, err));
    tensor->variable = true;
    return LINNET_OK;
}

/* ---- Nodes ---- */

static linnet_status add_node(linnet_builder *b, const char *name, ln_list inputs, ln_list outputs, linnet_error *err) {
    if (!name || !*name)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the operator has no name");
    draft_node draft = {.node = {.op = ln_find_op(name),
                                 .index = (int32_t)b->nodes.count,
                                 .in_count = inputs.count,
                                 .out_count = outputs.count,
                                 .source = &b->model->graph,
                                 .subgraph = (int32_t)b->subgraphs.count}};
    LN_TRY(keep_text(b, name, &draft.node.name, err));
    LN_TRY(keep_indices(b, inputs.items, inputs.count, true, &draft.inputs, err));
    LN_TRY(keep_indices(b, outputs.items, outputs.count, false, &draft.outputs, err));
    if (draft.node.op) {
        draft.node.attrs = draft.attrs = ln_default_attrs(draft.node.op, &b->model->arena, err);
        if (!draft.attrs)
            return LINNET_OUT_OF_MEMORY;
    }
    return append(b, &b->nodes, &draft, sizeof draft, err);
}

static linnet_status find_last_node(linnet_builder *b, draft_node **draft, linnet_error *err) {
    if (!b->nodes.count)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "no node has been added to this subgraph");
    *draft = (draft_node *)b->nodes.items + b->nodes.count - 1;
    return LINNET_OK;
}

/* The ways in which a caller gives a value. */
typedef enum form { INTEGER, REAL, INTEGERS, REALS, TEXT } form;

static form form_of(const ln_attr *attr) {
    switch (attr->kind) {
    case LN_ATTR_FLOAT: return REAL;
    case LN_ATTR_FLOATS: return REALS;
    case LN_ATTR_TEXT: return TEXT;
    default: return ln_attr_is_list(attr) ? INTEGERS : INTEGER;
    }
}

static linnet_status find_attr(const ln_node *node, const char *name, form given, const ln_attr **found,
                               linnet_error *err) {
    static const char *const forms[] = {"an integer", "a float", "a list of integers", "a list of floats", "text"};
    if (!node->op)
        return ln_fail(err, LINNET_UNSUPPORTED, "Linnet has no operator %s, and so none of its attributes", node->name);
    *found = name ? ln_find_attr(node->op, name) : NULL;
    if (!*found) {
        ln_set_error(err, LINNET_BAD_ARGUMENT, "%s has no attribute '%s'", node->name, name ? name : "");
        for (const ln_attr *attr = node->op->attrs; attr && attr->name; attr++)
            ln_append_error(err, "%s%s", attr == node->op->attrs ? "; it has " : ", ", attr->name);
        return LINNET_BAD_ARGUMENT;
    }
    if (form_of(*found) != given)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the attribute '%s' of %s is %s, not %s", name, node->name,
                       forms[form_of(*found)], forms[given]);
    return LINNET_OK;
}

/* `values` are int64_t, float or char, as `given` says. */
static linnet_status set_attr(linnet_builder *b, const char *name, form given, const void *values, size_t count,
                              linnet_error *err) {
    draft_node *draft;
    const ln_attr *attr;
    LN_TRY(find_last_node(b, &draft, err));
    LN_TRY(find_attr(&draft->node, name, given, &attr, err));
    if (!values && count)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the values of the attribute '%s' are NULL", name);
    void *member = (char *)draft->attrs + attr->offset;
    size_t size = ln_attr_item_size(attr);
    char *items = member;
    if (ln_attr_is_list(attr)) {
        LN_NEW(items, &b->model->arena, ln_size_mul(count, size), err);
        *(ln_list *)member = (ln_list){items, count};
    }
    if (given != INTEGER && given != INTEGERS) {
        ln_copy(items, values, count * size);
        return LINNET_OK;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t value = ((const int64_t *)values)[i];
        if (size < sizeof value && (value < INT32_MIN || value > INT32_MAX))
            return ln_fail(err, LINNET_BAD_ARGUMENT, "%lld is too large for the attribute '%s'", (long long)value,
                           name);
        ln_store_attr(attr, items + i * size, value, 0);
    }
    return LINNET_OK;
}

static linnet_status set_custom_options(linnet_builder *b, const void *data, size_t size, linnet_error *err) {
    draft_node *draft;
    const char *bytes;
    LN_TRY(find_last_node(b, &draft, err));
    KEEP(bytes, b, data, size, err);
    ln_node *node = &draft->node;
    node->custom_options = (ln_list){bytes, size};
    return node->op ? ln_read_custom_attrs(node->op, draft->attrs, node->custom_options, &b->model->arena, err)
                    : LINNET_OK;
}

static linnet_status set_operator_version(linnet_builder *b, int32_t version, linnet_error *err) {
    draft_node *draft;
    LN_TRY(find_last_node(b, &draft, err));
    linnet_error cause;
    if (!draft->node.op || ln_check_version(draft->node.op, version, &cause) == LINNET_OK)
        return LINNET_OK;
    return keep_text(b, cause.message, &draft->node.refusal, err);
}

static linnet_status set_intermediates(linnet_builder *b, const int32_t *tensors, size_t count, linnet_error *err) {
    draft_node *draft;
    const int32_t *copy;
    LN_TRY(find_last_node(b, &draft, err));
    LN_TRY(keep_indices(b, tensors, count, false, &copy, err));
    draft->node.intermediates = (ln_list){copy, count};
    return LINNET_OK;
}

/* ---- Subgraphs ---- */

static linnet_status set_ends(linnet_builder *b, const int32_t *tensors, size_t count, bool inputs, linnet_error *err) {
    *(inputs ? &b->current.input_count : &b->current.output_count) = count;
    return keep_indices(b, tensors, count, false, inputs ? &b->current.inputs : &b->current.outputs, err);
}

static linnet_status keep_names(linnet_builder *b, const char *const *given, const int32_t *tensors, size_t count,
                                const char *const **result, linnet_error *err) {
    const char **names;
    LN_NEW(names, &b->model->arena, count, err);
    for (size_t i = 0; i < count; i++)
        LN_TRY(keep_text(b, given ? given[i] : ((ln_tensor *)b->tensors.items)[tensors[i]].name, &names[i], err));
    *result = names;
    return LINNET_OK;
}

static linnet_status add_signature(linnet_builder *b, const char *key, const char *const *input_names,
                                   const char *const *output_names, linnet_error *err) {
    if (!key)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the signature's key is NULL");
    for (size_t i = 0; i < b->signatures.count; i++)
        if (strcmp(((linnet_signature *)b->signatures.items)[i].key, key) == 0)
            return ln_fail(err, LINNET_BAD_ARGUMENT, "there already is a signature '%s'", key);
    linnet_signature s = {.subgraph = b->subgraphs.count,
                          .input_count = b->current.input_count,
                          .output_count = b->current.output_count,
                          .inputs = b->current.inputs,
                          .outputs = b->current.outputs};
    LN_TRY(keep_text(b, key, &s.key, err));
    LN_TRY(keep_names(b, input_names, s.inputs, s.input_count, &s.input_names, err));
    LN_TRY(keep_names(b, output_names, s.outputs, s.output_count, &s.output_names, err));
    return append(b, &b->signatures, &s, sizeof s, err);
}

static linnet_status link_tensors(linnet_builder *b, const int32_t *indices, size_t count, ln_tensor ***tensors,
                                  linnet_error *err) {
    LN_NEW(*tensors, &b->model->arena, count, err);
    for (size_t i = 0; i < count; i++)
        (*tensors)[i] = indices[i] < 0 ? NULL : &b->current.tensors[indices[i]];
    return LINNET_OK;
}

static linnet_status end_subgraph(linnet_builder *b, linnet_error *err) {
    ln_subgraph *subgraph = &b->current;
    subgraph->tensor_count = b->tensors.count;
    subgraph->node_count = b->nodes.count;
    KEEP(subgraph->tensors, b, b->tensors.items, b->tensors.count, err);
    LN_NEW(subgraph->nodes, &b->model->arena, b->nodes.count, err);
    for (size_t i = 0; i < b->nodes.count; i++) {
        const draft_node *draft = (draft_node *)b->nodes.items + i;
        ln_node *node = &subgraph->nodes[i];
        *node = draft->node;
        LN_TRY(link_tensors(b, draft->inputs, node->in_count, &node->in, err));
        LN_TRY(link_tensors(b, draft->outputs, node->out_count, &node->out, err));
    }
    LN_TRY(append(b, &b->subgraphs, subgraph, sizeof *subgraph, err));
    b->current = (ln_subgraph){0};
    b->tensors.count = b->nodes.count = 0;
    return LINNET_OK;
}

static linnet_status finish(linnet_builder *b, linnet_model **model, linnet_error *err) {
    if (!model)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the place for the model is NULL");
    LN_TRY(end_subgraph(b, err));
    ln_graph *graph = &b->model->graph;
    graph->subgraph_count = b->subgraphs.count;
    graph->signature_count = b->signatures.count;
    KEEP(graph->subgraphs, b, b->subgraphs.items, b->subgraphs.count, err);
    KEEP(graph->signatures, b, b->signatures.items, b->signatures.count, err);
    LN_TRY(ln_finish_model(b->model, &b->scratch, err));
    for (size_t i = 0; i < graph->signature_count; i++)
        if (ln_check_signature(graph, &graph->signatures[i], &b->scratch, err) != LINNET_OK) {
            ln_prefix_error(err, "signature '%s'", graph->signatures[i].key);
            return err->status;
        }
    *model = b->model;
    b->model = NULL;
    return LINNET_OK;
}

/* ---- The public functions ---- */

linnet_status linnet_builder_create(const linnet_options *options, linnet_builder **builder, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!builder)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the place for the builder is NULL");
    *builder = NULL;
    linnet_model *model = ln_create_model(options, error);
    if (model)
        *builder = ln_alloc_owner(&model->heap.allocator, model->heap.limit, sizeof **builder, error);
    if (!*builder) {
        linnet_model_close(model);
        return LINNET_OUT_OF_MEMORY;
    }
    (*builder)->scratch.heap = &(*builder)->heap;
    (*builder)->model = model;
    return LINNET_OK;
}

void linnet_builder_destroy(linnet_builder *builder) {
    if (!builder)
        return;
    linnet_model_close(builder->model);
    ln_arena_free(&builder->scratch);
    ln_free_owner(&builder->heap, sizeof *builder);
}

linnet_status linnet_builder_finish(linnet_builder *builder, linnet_model **model, linnet_error *error) {
    if (model)
        *model = NULL;
    STEP(finish(builder, model, error));
}

linnet_status linnet_builder_next_subgraph(linnet_builder *builder, linnet_error *error) {
    STEP(end_subgraph(builder, error));
}

linnet_status linnet_builder_set_inputs(linnet_builder *builder, const int32_t *tensors, size_t count,
                                        linnet_error *error) {
    STEP(set_ends(builder, tensors, count, true, error));
}

linnet_status linnet_builder_set_outputs(linnet_builder *builder, const int32_t *tensors, size_t count,
                                         linnet_error *error) {
    STEP(set_ends(builder, tensors, count, false, error));
}

linnet_status linnet_builder_add_signature(linnet_builder *builder, const char *key, const char *const *input_names,
                                           const char *const *output_names, linnet_error *error) {
    STEP(add_signature(builder, key, input_names, output_names, error));
}

linnet_status linnet_builder_add_tensor(linnet_builder *builder, const char *name, linnet_type type,
                                        const int32_t *dims, size_t rank, int32_t *tensor, linnet_error *error) {
    if (tensor)
        *tensor = -1;
    STEP(add_tensor(builder, name, type, dims, rank, tensor, error));
}

linnet_status linnet_builder_set_quantization(linnet_builder *builder, int32_t tensor, const float *scales,
                                              const int32_t *zero_points, size_t count, int32_t axis,
                                              int32_t block_size, linnet_error *error) {
    STEP(set_quantization(builder, tensor, (linnet_quantization){count, scales, zero_points, axis, block_size}, error));
}

linnet_status linnet_builder_set_constant(linnet_builder *builder, int32_t tensor, const void *data, size_t size,
                                          linnet_error *error) {
    STEP(set_constant(builder, tensor, data, size, false, error));
}

linnet_status linnet_builder_borrow_constant(linnet_builder *builder, int32_t tensor, const void *data, size_t size,
                                             linnet_error *error) {
    STEP(set_constant(builder, tensor, data, size, true, error));
}

linnet_status linnet_builder_set_sparse_constant(linnet_builder *builder, int32_t tensor, const void *data, size_t size,
                                                 const linnet_sparse_level *levels, size_t level_count,
                                                 const int32_t *blocked_dims, size_t blocked_count,
                                                 linnet_error *error) {
    STEP(set_sparse_constant(builder, tensor, (ln_list){data, size}, (ln_list){levels, level_count},
                             int_vector(blocked_dims, blocked_count), error));
}

linnet_status linnet_builder_set_variable(linnet_builder *builder, int32_t tensor, linnet_error *error) {
    STEP(set_variable(builder, tensor, error));
}

const char *linnet_builtin_operator_name(int32_t code) { return code < 0 ? NULL : ln_builtin_name(code); }

linnet_status linnet_builder_add_node(linnet_builder *builder, const char *op, const int32_t *inputs,
                                      size_t input_count, const int32_t *outputs, size_t output_count,
                                      linnet_error *error) {
    STEP(add_node(builder, op, (ln_list){inputs, input_count}, (ln_list){outputs, output_count}, error));
}

linnet_status linnet_builder_set_int(linnet_builder *builder, const char *attribute, int64_t value,
                                     linnet_error *error) {
    STEP(set_attr(builder, attribute, INTEGER, &value, 1, error));
}

linnet_status linnet_builder_set_float(linnet_builder *builder, const char *attribute, float value,
                                       linnet_error *error) {
    STEP(set_attr(builder, attribute, REAL, &value, 1, error));
}

linnet_status linnet_builder_set_ints(linnet_builder *builder, const char *attribute, const int64_t *values,
                                      size_t count, linnet_error *error) {
    STEP(set_attr(builder, attribute, INTEGERS, values, count, error));
}

linnet_status linnet_builder_set_floats(linnet_builder *builder, const char *attribute, const float *values,
                                        size_t count, linnet_error *error) {
    STEP(set_attr(builder, attribute, REALS, values, count, error));
}

linnet_status linnet_builder_set_text(linnet_builder *builder, const char *attribute, const char *text,
                                      linnet_error *error) {
    STEP(set_attr(builder, attribute, TEXT, text, text ? strlen(text) : 0, error));
}

linnet_status linnet_builder_set_custom_options(linnet_builder *builder, const void *data, size_t size,
                                                linnet_error *error) {
    STEP(set_custom_options(builder, data, size, error));
}

linnet_status linnet_builder_set_operator_version(linnet_builder *builder, int32_t version, linnet_error *error) {
    STEP(set_operator_version(builder, version, error));
}

linnet_status linnet_builder_set_intermediates(linnet_builder *builder, const int32_t *tensors, size_t count,
                                               linnet_error *error) {
    STEP(set_intermediates(builder, tensors, count, error));
}
