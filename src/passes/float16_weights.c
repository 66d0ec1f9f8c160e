/* Hands float16 weights straight to the layer that uses them, past their DEQUANTIZE. Packing then widens them on the
 * way, and no float32 copy of them is ever made. */
#include "passes/rewrite.h"

enum { WEIGHTS = 1 };

/* Sparse weights are dense by now, and their DENSIFY only copies them. */
static bool is_known(const ln_tensor *tensor, const ln_use *uses) {
    const ln_node *writer = uses[tensor->index].writer;
    return tensor->constant || (writer && ln_is(writer, LN_OP_DENSIFY) && writer->in[0]->constant);
}

static linnet_status bypass(ln_node *node, ln_use *uses, const ln_pass_context *context) {
    ln_tensor *widened = ln_input(node, WEIGHTS);
    if (!(node->op->traits & LN_TAKES_FLOAT16_WEIGHTS) || !widened || widened->type != LINNET_FLOAT32)
        return LINNET_OK;
    ln_node *widen = uses[widened->index].writer;
    if (!widen || !ln_is(widen, LN_OP_DEQUANTIZE) || widen->in[0]->type != LINNET_FLOAT16 ||
        !is_known(widen->in[0], uses))
        return LINNET_OK;
    node->in[WEIGHTS] = widen->in[0];
    return --uses[widened->index].readers ? LINNET_OK : ln_absorb_node(node, widen, context);
}

linnet_status ln_bypass_float16_weights(ln_subgraph *subgraph, const ln_pass_context *context) {
    return ln_rewrite_nodes(subgraph, context, bypass);
}
