#include "passes/editor.h"

/* Both lists have the latest first. */
typedef struct ln_added_tensor {
    struct ln_added_tensor *next;
    ln_tensor tensor;
} ln_added_tensor;

typedef struct ln_added_node {
    struct ln_added_node *next;
    const ln_node *before;
    ln_node node;
} ln_added_node;

void ln_count_uses(ln_editor *editor, ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i])
            editor->uses[node->in[i]->index].readers++;
    for (size_t i = 0; i < node->out_count; i++) {
        editor->uses[node->out[i]->index].writer = node;
        if (node->out[i]->replaces)
            editor->uses[node->out[i]->replaces->index].overwriter = node;
    }
}

linnet_status ln_open_editor(ln_editor *editor) {
    const ln_subgraph *subgraph = &editor->subgraph;
    editor->use_capacity = subgraph->tensor_count;
    LN_NEW(editor->uses, editor->scratch, editor->use_capacity, editor->err);
    for (size_t n = 0; n < subgraph->node_count; n++)
        ln_count_uses(editor, &subgraph->nodes[n]);
    for (size_t i = 0; i < subgraph->output_count; i++)
        editor->uses[subgraph->outputs[i]].readers++;
    return LINNET_OK;
}

/* Lays the old and the added tensors and nodes out in new arrays, in scratch memory. */
static linnet_status merge_additions(ln_editor *editor) {
    ln_subgraph old = editor->subgraph, *merged = &editor->subgraph;
    merged->tensor_count += editor->added_tensor_count;
    merged->node_count += editor->added_node_count;
    LN_NEW(merged->tensors, editor->scratch, merged->tensor_count, editor->err);
    LN_NEW(merged->nodes, editor->scratch, merged->node_count, editor->err);
    ln_copy(merged->tensors, old.tensors, old.tensor_count * sizeof(ln_tensor));
    for (const ln_added_tensor *added = editor->added_tensors; added; added = added->next)
        merged->tensors[added->tensor.index] = added->tensor;
    const ln_added_node *added = editor->added_nodes;
    ln_node *place = merged->nodes + merged->node_count;
    for (size_t n = old.node_count; n-- > 0;) {
        *--place = old.nodes[n];
        for (; added && added->before == &old.nodes[n]; added = added->next)
            *--place = added->node;
    }
    assert(!added);
    return LINNET_OK;
}

linnet_status ln_close_editor(ln_editor *editor) {
    ln_subgraph *subgraph = &editor->subgraph;
    bool grew = editor->added_tensors || editor->added_nodes;
    if (grew)
        LN_TRY(merge_additions(editor));
    size_t kept = 0;
    for (size_t n = 0; n < subgraph->node_count; n++)
        if (subgraph->nodes[n].op)
            subgraph->nodes[kept++] = subgraph->nodes[n];
    subgraph->node_count = kept;
    return grew ? ln_copy_subgraph(subgraph, subgraph, editor->arena, editor->err) : LINNET_OK;
}

linnet_status ln_rewrite_nodes(ln_editor *editor, ln_rewrite_fn *rewrite) {
    for (size_t n = 0; n < editor->subgraph.node_count; n++)
        if (editor->subgraph.nodes[n].op)
            LN_TRY(rewrite(editor, &editor->subgraph.nodes[n]));
    return LINNET_OK;
}

size_t ln_occurrences(const ln_tensor *tensor, ln_tensor *const *list, size_t count) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += list[i] == tensor;
    return found;
}

bool ln_is_read(const ln_editor *editor, const ln_node *node) {
    for (size_t i = 0; i < node->out_count; i++)
        if (ln_readers(editor, node->out[i]))
            return true;
    return false;
}

bool ln_has_effects(const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && node->in[i]->variable)
            return true;
    return node->op->traits & LN_STATEFUL;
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

void ln_set_input(ln_editor *editor, ln_node *node, size_t input, ln_tensor *tensor) {
    if (node->in[input])
        editor->uses[node->in[input]->index].readers--;
    editor->uses[tensor->index].readers++;
    node->in[input] = tensor;
}

void ln_set_output(ln_editor *editor, ln_node *node, size_t output, ln_tensor *tensor) {
    editor->uses[node->out[output]->index].writer = NULL;
    editor->uses[tensor->index].writer = node;
    node->out[output] = tensor;
}

void *ln_edit_attrs(ln_editor *editor, ln_node *node) {
    void *attrs = ln_arena_alloc(editor->arena, 1, node->op->attrs_size, editor->err);
    if (attrs)
        node->attrs = memcpy(attrs, node->attrs, node->op->attrs_size);
    return attrs;
}

ln_tensor *ln_add_tensor(ln_editor *editor, const ln_tensor *like) {
    size_t index = editor->subgraph.tensor_count + editor->added_tensor_count;
    if (index == editor->use_capacity) {
        ln_use *uses = ln_arena_alloc(editor->scratch, 2 * index + 1, sizeof *uses, editor->err);
        if (!uses)
            return NULL;
        editor->uses = memcpy(uses, editor->uses, index * sizeof *uses);
        editor->use_capacity = 2 * index + 1;
    }
    ln_added_tensor *added = ln_arena_alloc(editor->scratch, 1, sizeof *added, editor->err);
    if (!added)
        return NULL;
    *added = (ln_added_tensor){editor->added_tensors, *like};
    added->tensor.index = (int32_t)index;
    editor->added_tensors = added;
    editor->added_tensor_count++;
    return &added->tensor;
}

linnet_status ln_add_node(ln_editor *editor, const ln_node *node, const ln_node *before) {
    ln_added_node *added;
    LN_NEW(added, editor->scratch, 1, editor->err);
    *added = (ln_added_node){editor->added_nodes, before, *node};
    editor->added_nodes = added;
    editor->added_node_count++;
    ln_count_uses(editor, &added->node);
    return LINNET_OK;
}

void ln_drop_node(ln_editor *editor, ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i])
            editor->uses[node->in[i]->index].readers--;
    /* Another node may have taken an output over. */
    for (size_t i = 0; i < node->out_count; i++)
        if (ln_writer(editor, node->out[i]) == node)
            editor->uses[node->out[i]->index].writer = NULL;
    node->op = NULL;
}

linnet_status ln_absorb_node(ln_editor *editor, ln_node *node, ln_node *merged) {
    /* The nodes of one composite share its index. */
    size_t own = node->absorbed.count, fresh = merged->index != node->index;
    size_t count = own + fresh + merged->absorbed.count;
    int32_t *indices;
    LN_NEW(indices, editor->arena, count, editor->err);
    ln_copy(indices, node->absorbed.items, own * sizeof *indices);
    if (fresh)
        indices[own] = merged->index;
    ln_copy(indices + own + fresh, merged->absorbed.items, merged->absorbed.count * sizeof *indices);
    node->absorbed = (ln_list){indices, count};
    ln_drop_node(editor, merged);
    return LINNET_OK;
}
