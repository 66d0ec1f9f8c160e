/* Drops a CAST that only copies what has just been copied. The converter leaves one behind each write to a list of
 * tensors, so a recurrent layer would copy all its results once more on every turn. */
#include "passes/rewrite.h"

static linnet_status drop(ln_node *node, ln_use *uses, const ln_pass_context *context) {
    (void)context;
    if (!ln_is(node, LN_OP_CAST) || !ln_keeps_bytes(node) || node->in[0]->quant.count || node->out[0]->quant.count)
        return LINNET_OK;
    ln_node *writer = ln_private_writer(uses, node->in[0]);
    if (!writer || writer->out_count != 1 || !(writer->op->traits & (LN_JOINS | LN_SELECTS)))
        return LINNET_OK;
    writer->out[0] = node->out[0];
    uses[node->out[0]->index].writer = writer;
    ln_drop_node(node);
    return LINNET_OK;
}

linnet_status ln_drop_idle_casts(ln_subgraph *subgraph, const ln_pass_context *context) {
    return ln_rewrite_nodes(subgraph, context, drop);
}
