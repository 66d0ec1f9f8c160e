/* Drops the nodes on which no output and no state depends. */
#include "passes/rewrite.h"

static bool is_needed(const ln_node *node, const ln_use *uses) {
    for (size_t i = 0; i < node->out_count; i++)
        if (uses[node->out[i]->index].readers)
            return true;
    return ln_has_effects(node);
}

linnet_status ln_remove_dead_nodes(ln_subgraph *subgraph, const ln_pass_context *context) {
    ln_use *uses;
    LN_TRY(ln_find_uses(subgraph, context, &uses));
    for (size_t n = subgraph->node_count; n-- > 0;) {
        ln_node *node = &subgraph->nodes[n];
        if (is_needed(node, uses))
            continue;
        for (size_t i = 0; i < node->in_count; i++)
            if (node->in[i])
                uses[node->in[i]->index].readers--;
        ln_drop_node(node);
    }
    ln_sweep_nodes(subgraph);
    return LINNET_OK;
}
