/* Hands float16 weights straight to the layer that uses them, past their DEQUANTIZE. Packing then widens them on the
 * way, and no float32 copy of them is ever made. */
#include "passes/passes.h"

enum { WEIGHTS = 1 };

/* Sparse weights are dense by now, and their DENSIFY only copies them. */
static bool is_known(const ln_editor *editor, const ln_tensor *tensor) {
    const ln_node *writer = ln_writer(editor, tensor);
    return tensor->constant || (writer && ln_is(writer, LN_OP_DENSIFY) && writer->in[0]->constant);
}

static bool takes_float16_weights(const ln_node *node) { return node->op->traits & LN_TAKES_FLOAT16_WEIGHTS; }

static linnet_status bypass(ln_editor *editor, ln_node *layer) {
    ln_node *widen;
    ln_tensor *input, *halves;
    if (!ln_match(
            editor, layer,
            LN_NODE_IF(NULL, takes_float16_weights, LN_ANY(&input), LN_NODE(&widen, DEQUANTIZE, LN_ANY(&halves)))) ||
        halves->type != LINNET_FLOAT16 || widen->out[0]->type != LINNET_FLOAT32 || !is_known(editor, halves) ||
        ln_is_oversized(halves))
        return LINNET_OK;
    ln_set_input(editor, layer, WEIGHTS, halves);
    return ln_is_read(editor, widen) ? LINNET_OK : ln_absorb_node(editor, layer, widen);
}

linnet_status ln_pass_float16_weights(ln_editor *editor) { return ln_rewrite_nodes(editor, bypass); }
