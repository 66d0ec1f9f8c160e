/* Drops a CAST that only copies what has just been copied. The converter leaves one behind each write to a list of
 * tensors, so a recurrent layer would copy all its results once more on every turn. */
#include "passes/passes.h"

static bool is_idle_cast(const ln_node *node) {
    return ln_is(node, LN_OP_CAST) && ln_keeps_bytes(node) && !node->in[0]->quant.count && !node->out[0]->quant.count;
}

static bool is_copy(const ln_node *node) { return node->out_count == 1 && node->op->traits & (LN_JOINS | LN_SELECTS); }

static linnet_status drop(ln_editor *editor, ln_node *cast) {
    ln_node *copy;
    if (ln_match(editor, cast, LN_NODE_IF(NULL, is_idle_cast, LN_SOLE_IF(&copy, is_copy)))) {
        ln_set_output(editor, copy, 0, cast->out[0]);
        ln_drop_node(editor, cast);
    }
    return LINNET_OK;
}

linnet_status ln_pass_idle_casts(ln_editor *editor) { return ln_rewrite_nodes(editor, drop); }
