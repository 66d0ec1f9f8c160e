/* Makes RELU and its kin the fused activation of the node before them.
 *
 * A quantized one qualifies only if it keeps its input's scale and zero point. It then clamps to whole steps, which
 * gives the same bytes before rounding as after. */
#include "formats/attrs.h"
#include "ops/quant.h"
#include "passes/passes.h"

static int32_t activation_of(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_RELU: return LN_ACT_RELU;
    case LN_OP_RELU6: return LN_ACT_RELU6;
    case LN_OP_RELU_N1_TO_1: return LN_ACT_RELU_N1_TO_1;
    default: return LN_ACT_NONE;
    }
}

/* The attribute of an operator that uses it to clamp its result; others with that name put it to different uses. */
static const ln_attr *find_clamp(const ln_op *op) {
    static const ln_opcode clamping[] = {LN_OP_CONV_2D,
                                         LN_OP_DEPTHWISE_CONV_2D,
                                         LN_OP_TRANSPOSE_CONV,
                                         LN_OP_CONV_3D,
                                         LN_OP_FULLY_CONNECTED,
                                         LN_OP_ADD,
                                         LN_OP_SUB,
                                         LN_OP_MUL,
                                         LN_OP_AVERAGE_POOL_2D,
                                         LN_OP_MAX_POOL_2D};
    for (size_t i = 0; i < LN_COUNT(clamping); i++)
        if (op->code == clamping[i])
            return ln_find_attr(op, "fused_activation_function");
    return NULL;
}

static bool keeps_values(const ln_tensor *input, const ln_tensor *output) {
    if (input->type == LINNET_FLOAT32)
        return output->type == LINNET_FLOAT32;
    return ln_type_in(input->type, LN_QUANTIZED_TYPES) && input->quant.count == 1 && output->quant.count == 1 &&
           ln_same_quantization(input, output);
}

static bool is_activation(const ln_node *node) {
    return activation_of(node) != LN_ACT_NONE && keeps_values(node->in[0], node->out[0]);
}

static bool can_clamp(const ln_node *node) {
    const ln_attr *clamp = find_clamp(node->op);
    if (!clamp || *(const int32_t *)((const char *)node->attrs + clamp->offset) != LN_ACT_NONE)
        return false;
    /* Plain integers are not clamped in steps, even if the output carries a scale. */
    return !ln_is_quantized(node->out[0]) || ln_is_quantized(ln_main_tensor(node));
}

static linnet_status fuse(ln_editor *editor, ln_node *activation) {
    ln_node *layer;
    if (!ln_match(editor, activation, LN_NODE_IF(NULL, is_activation, LN_SOLE_IF(&layer, can_clamp))))
        return LINNET_OK;
    char *attrs = ln_edit_attrs(editor, layer);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    *(int32_t *)(attrs + find_clamp(layer->op)->offset) = activation_of(activation);
    ln_set_output(editor, layer, 0, activation->out[0]);
    return ln_absorb_node(editor, layer, activation);
}

linnet_status ln_pass_fuse_activations(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
