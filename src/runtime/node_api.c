/* The public view of a model's nodes, beyond their tensors. */
#include "formats/attrs.h"
#include "runtime/model.h"

static const ln_node *known_node(const linnet_model *model, size_t subgraph, size_t index) {
    const ln_node *node =
        linnet_model_node(model, subgraph, index) ? &model->graph.subgraphs[subgraph].nodes[index] : NULL;
    return node && node->op ? node : NULL;
}

static linnet_type public_type(ln_attr_kind kind) {
    switch (kind) {
    case LN_ATTR_BOOL: return LINNET_BOOL;
    case LN_ATTR_INT64:
    case LN_ATTR_INT64S: return LINNET_INT64;
    case LN_ATTR_FLOAT:
    case LN_ATTR_FLOATS: return LINNET_FLOAT32;
    case LN_ATTR_TEXT: return LINNET_STRING;
    default: return LINNET_INT32;
    }
}

bool linnet_model_node_attribute(const linnet_model *model, size_t subgraph, size_t node, size_t index,
                                 linnet_attribute *attribute) {
    const ln_node *found = known_node(model, subgraph, node);
    const ln_attr *attr = found ? found->op->attrs : NULL;
    for (; attr && attr->name && index; index--)
        attr++;
    if (!attr || !attr->name || !attribute)
        return false;
    const void *member = (const char *)found->attrs + attr->offset;
    bool is_list = ln_attr_is_list(attr);
    ln_list values = is_list ? *(const ln_list *)member : (ln_list){member, 1};
    *attribute = (linnet_attribute){attr->name, public_type(attr->kind), is_list && attr->kind != LN_ATTR_TEXT,
                                    values.count, values.items};
    return true;
}

/* An operator's count relies on shapes that its rule has vetted, and the rule writes, so it gets a copy. */
static linnet_status infer_copy(ln_node *node, ln_arena *scratch, linnet_error *err) {
    LN_TRY(ln_check_node(node, err));
    ln_tensor *tensors, **links;
    LN_NEW(tensors, scratch, node->in_count + node->out_count, err);
    LN_NEW(links, scratch, node->in_count + node->out_count, err);
    for (size_t i = 0; i < node->in_count + node->out_count; i++) {
        const ln_tensor *original = i < node->in_count ? node->in[i] : node->out[i - node->in_count];
        if (!original)
            continue;
        tensors[i] = *original;
        links[i] = &tensors[i];
        if (i < node->in_count && ln_reads_value(node, i))
            LN_TRY(ln_keep_values(links[i], err));
        if (i >= node->in_count || original->constant)
            continue;
        if (ln_reads_value(node, i))
            return ln_fail(err, LINNET_UNSUPPORTED, "its shapes depend on computed values");
        LN_TRY(ln_size_tensor(links[i], err));
    }
    node->in = links;
    node->out = links + node->in_count;
    return ln_infer_node(node, err);
}

uint64_t linnet_model_node_multiply_adds(const linnet_model *model, size_t subgraph, size_t node) {
    const ln_node *found = known_node(model, subgraph, node);
    if (!found || !found->op->multiply_adds)
        return 0;
    ln_node copy = *found;
    ln_arena scratch = {.heap = (ln_heap *)&model->heap};
    linnet_error ignored;
    uint64_t count = infer_copy(&copy, &scratch, &ignored) == LINNET_OK ? copy.op->multiply_adds(&copy) : 0;
    ln_arena_free(&scratch);
    return count;
}
