#include "passes/rewrite.h"

linnet_status ln_find_uses(const ln_subgraph *subgraph, const ln_pass_context *context, ln_use **result) {
    ln_use *uses;
    LN_NEW(uses, context->scratch, subgraph->tensor_count, context->err);
    for (size_t n = 0; n < subgraph->node_count; n++) {
        ln_node *node = &subgraph->nodes[n];
        for (size_t i = 0; i < node->in_count; i++)
            if (node->in[i])
                uses[node->in[i]->index].readers++;
        for (size_t i = 0; i < node->out_count; i++)
            uses[node->out[i]->index].writer = node;
    }
    for (size_t i = 0; i < subgraph->output_count; i++)
        uses[subgraph->outputs[i]].readers++;
    *result = uses;
    return LINNET_OK;
}

ln_node *ln_private_writer(const ln_use *uses, const ln_tensor *tensor) {
    ln_node *writer = uses[tensor->index].writer;
    return writer && writer->op && uses[tensor->index].readers == 1 ? writer : NULL;
}

bool ln_has_effects(const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && node->in[i]->variable)
            return true;
    return node->op->traits & LN_STATEFUL;
}

void *ln_edit_attrs(ln_node *node, const ln_pass_context *context) {
    void *attrs = ln_arena_alloc(context->arena, 1, node->op->attrs_size, context->err);
    if (attrs)
        node->attrs = memcpy(attrs, node->attrs, node->op->attrs_size);
    return attrs;
}

linnet_status ln_absorb_node(ln_node *node, ln_node *merged, const ln_pass_context *context) {
    /* The nodes of one composite share its index. */
    size_t own = node->absorbed.count, fresh = merged->index != node->index;
    size_t count = own + fresh + merged->absorbed.count;
    int32_t *indices;
    LN_NEW(indices, context->arena, count, context->err);
    ln_copy(indices, node->absorbed.items, own * sizeof *indices);
    if (fresh)
        indices[own] = merged->index;
    ln_copy(indices + own + fresh, merged->absorbed.items, merged->absorbed.count * sizeof *indices);
    node->absorbed = (ln_list){indices, count};
    ln_drop_node(merged);
    return LINNET_OK;
}

void ln_sweep_nodes(ln_subgraph *subgraph) {
    size_t kept = 0;
    for (size_t i = 0; i < subgraph->node_count; i++)
        if (subgraph->nodes[i].op)
            subgraph->nodes[kept++] = subgraph->nodes[i];
    subgraph->node_count = kept;
}

linnet_status ln_rewrite_nodes(ln_subgraph *subgraph, const ln_pass_context *context, ln_rewrite_fn *rewrite) {
    ln_use *uses;
    LN_TRY(ln_find_uses(subgraph, context, &uses));
    for (size_t i = 0; i < subgraph->node_count; i++)
        LN_TRY(rewrite(&subgraph->nodes[i], uses, context));
    ln_sweep_nodes(subgraph);
    return LINNET_OK;
}

bool ln_read_sizes(const ln_tensor *tensor, size_t count, int32_t *sizes) {
    if (!tensor || !tensor->constant || !ln_type_in(tensor->type, LN_INTEGER_TYPES) || ln_count(tensor) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        int64_t size = ln_get_int(tensor, i);
        if (size < 0 || size > INT32_MAX)
            return false;
        sizes[i] = (int32_t)size;
    }
    return true;
}
