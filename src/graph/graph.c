#include "graph/graph.h"

static void relink(ln_tensor **to, ln_tensor *const *from, size_t count, ln_tensor *tensors) {
    for (size_t i = 0; i < count; i++)
        to[i] = from[i] ? &tensors[from[i]->index] : NULL;
}

linnet_status ln_copy_subgraph(ln_subgraph *to, const ln_subgraph *from, ln_arena *arena, linnet_error *err) {
    ln_subgraph copy = *from;
    LN_NEW(copy.tensors, arena, from->tensor_count, err);
    LN_NEW(copy.nodes, arena, from->node_count, err);
    ln_copy(copy.tensors, from->tensors, from->tensor_count * sizeof(ln_tensor));
    for (size_t i = 0; i < from->node_count; i++) {
        const ln_node *original = &from->nodes[i];
        ln_node *node = &copy.nodes[i];
        *node = *original;
        LN_NEW(node->in, arena, node->in_count + node->out_count, err);
        node->out = node->in + node->in_count;
        relink(node->in, original->in, node->in_count, copy.tensors);
        relink(node->out, original->out, node->out_count, copy.tensors);
    }
    *to = copy;
    return LINNET_OK;
}

size_t ln_count_unfused(const ln_node *node) {
    size_t count = node->part_count ? 0 : 1;
    for (size_t p = 0; p < node->part_count; p++)
        count += ln_count_unfused(&node->parts[p]);
    return count;
}

linnet_status ln_blame_node(const ln_node *node, linnet_error *err) {
    const char *output = node->out_count && node->out[0] ? node->out[0]->name : "";
    if (*output)
        ln_prefix_error(err, "node %d (%s, output '%.100s')", node->index, node->name, output);
    else
        ln_prefix_error(err, "node %d (%s)", node->index, node->name);
    if (node->subgraph)
        ln_prefix_error(err, "subgraph %d", node->subgraph);
    return err->status;
}
