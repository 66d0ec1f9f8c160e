/* Hands quantized weights straight to the float layer that uses them, past their DEQUANTIZE. The layer still computes
 * in float32, with exactly the values that the DEQUANTIZE gives, but a backend can keep the weights as small as they
 * are. */
#include "ops/product.h"
#include "passes/passes.h"

enum { WEIGHTS = 1 };

static bool is_product(const ln_node *node) {
    return ln_is(node, LN_OP_FULLY_CONNECTED) || ln_is(node, LN_OP_BATCH_MATMUL) || ln_is(node, LN_OP_CONV_2D);
}

/* The scales and zero points must be like those of the layer's own quantized weights. */
static bool suits(const ln_node *layer, const ln_tensor *weights) {
    const linnet_quantization *quant = &weights->quant;
    linnet_error ignored;
    if (!weights->constant || ln_is_oversized(weights) || !ln_type_in(weights->type, LN_BYTE_TYPES | LN_PACKED_TYPES) ||
        ln_check_weight_scales(weights, &ignored) != LINNET_OK)
        return false;
    if (quant->block_size)
        return ln_is(layer, LN_OP_FULLY_CONNECTED);
    return quant->count == 1 || quant->axis == ln_channel_axis(layer, weights->shape.rank);
}

static linnet_status bypass(ln_editor *editor, ln_node *layer) {
    ln_node *dequantize;
    ln_tensor *input, *stored;
    if (!ln_match(editor, layer,
                  LN_NODE_IF(NULL, is_product, LN_ANY(&input), LN_NODE(&dequantize, DEQUANTIZE, LN_ANY(&stored)))) ||
        ln_product_of(layer).kind != LN_PRODUCT_FLOAT || !suits(layer, stored))
        return LINNET_OK;
    ln_tensor *weights = ln_add_tensor(editor, stored);
    if (!weights)
        return LINNET_OUT_OF_MEMORY;
    weights->stands_for_floats = true;
    ln_set_input(editor, layer, WEIGHTS, weights);
    return ln_is_read(editor, dequantize) ? LINNET_OK : ln_absorb_node(editor, layer, dequantize);
}

linnet_status ln_pass_quantized_weights(ln_editor *editor) {
    return editor->program->has_device ? LINNET_OK : ln_rewrite_nodes(editor, bypass);
}
