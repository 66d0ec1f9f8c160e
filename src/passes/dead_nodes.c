/* Drops the nodes on which no output and no state depends. */
#include "passes/passes.h"

linnet_status ln_pass_dead_nodes(ln_editor *editor) {
    for (size_t n = editor->subgraph.node_count; n-- > 0;) {
        ln_node *node = &editor->subgraph.nodes[n];
        if (!ln_is_read(editor, node) && !ln_has_effects(node))
            ln_drop_node(editor, node);
    }
    return LINNET_OK;
}
