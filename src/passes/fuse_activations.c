/* Makes RELU and its kin the fused activation of the node before them.
 *
 * A quantized one qualifies only if it keeps its input's scale and zero point. It then clamps to whole steps, which
 * gives the same bytes before rounding as after. */
#include "formats/attrs.h"
#include "ops/quant.h"
#include "passes/rewrite.h"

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

static linnet_status fuse(ln_node *node, ln_use *uses, const ln_pass_context *context) {
    int32_t activation = activation_of(node);
    if (activation == LN_ACT_NONE || !keeps_values(node->in[0], node->out[0]))
        return LINNET_OK;
    ln_node *writer = ln_private_writer(uses, node->in[0]);
    const ln_attr *clamp = writer && writer->out_count == 1 ? find_clamp(writer->op) : NULL;
    if (!clamp || *(const int32_t *)((const char *)writer->attrs + clamp->offset) != LN_ACT_NONE)
        return LINNET_OK;
    /* Plain integers are not clamped in steps, even if the output carries a scale. */
    if (ln_is_quantized(node->in[0]) && !ln_is_quantized(ln_main_tensor(writer)))
        return LINNET_OK;
    char *attrs = ln_edit_attrs(writer, context);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    *(int32_t *)(attrs + clamp->offset) = activation;
    writer->out[0] = node->out[0];
    uses[node->out[0]->index].writer = writer;
    return ln_absorb_node(writer, node, context);
}

linnet_status ln_fuse_activations(ln_subgraph *subgraph, const ln_pass_context *context) {
    return ln_rewrite_nodes(subgraph, context, fuse);
}
