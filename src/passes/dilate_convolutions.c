/* Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into the dilated convolution that they spell out.
 *
 * With blocks of b, position p of the padded input lands at p / b of phase p % b. A VALID convolution of stride 1 adds
 * tap t to that, which is position p + t * b, and the way back puts the result at p. So the three are a VALID
 * convolution, dilated by b, of the padded input, less the cropped ends. Cropping an output is the same as padding the
 * input by that much less. None of this depends on the input's shape. */
#include "ops/product.h"
#include "ops/window.h"
#include "passes/rewrite.h"

static bool is_plain_convolution(const ln_node *node) {
    if (!ln_is(node, LN_OP_CONV_2D) && !ln_is(node, LN_OP_DEPTHWISE_CONV_2D))
        return false;
    const ln_window_attrs *a = node->attrs;
    /* A hybrid one scales each batch by itself, and here the batches would change. */
    return a->padding == LN_PADDING_VALID && a->stride_h == 1 && a->stride_w == 1 && a->dilation_h == 1 &&
           a->dilation_w == 1 && !(a->pad_top | a->pad_bottom | a->pad_left | a->pad_right) &&
           ln_product_of(node).kind != LN_PRODUCT_HYBRID;
}

/* Reads a node that moves blocks: their height and width, and its padding or cropping. */
static bool read_blocks(const ln_node *node, int32_t block[2], int32_t margins[4]) {
    return !ln_has_effects(node) && ln_same_quantization(node->in[0], node->out[0]) &&
           ln_read_sizes(node->in[1], 2, block) && block[0] && block[1] && ln_read_sizes(node->in[2], 4, margins);
}

static linnet_status dilate(ln_node *join, ln_use *uses, const ln_pass_context *context) {
    ln_node *conv = ln_is(join, LN_OP_BATCH_TO_SPACE_ND) ? ln_private_writer(uses, join->in[0]) : NULL;
    ln_node *split = conv && is_plain_convolution(conv) ? ln_private_writer(uses, conv->in[0]) : NULL;
    int32_t block[2], joined[2], pads[4], crops[4];
    if (!split || !ln_is(split, LN_OP_SPACE_TO_BATCH_ND) || !read_blocks(split, block, pads) ||
        !read_blocks(join, joined, crops) || memcmp(block, joined, sizeof block) != 0)
        return LINNET_OK;
    for (size_t i = 0; i < LN_COUNT(pads); i++)
        if (crops[i] > pads[i])
            return LINNET_OK;
    ln_window_attrs *attrs = ln_edit_attrs(conv, context);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    attrs->dilation_h = block[0];
    attrs->dilation_w = block[1];
    attrs->pad_top = pads[0] - crops[0];
    attrs->pad_bottom = pads[1] - crops[1];
    attrs->pad_left = pads[2] - crops[2];
    attrs->pad_right = pads[3] - crops[3];
    conv->in[0] = split->in[0];
    conv->out[0] = join->out[0];
    uses[join->out[0]->index].writer = conv;
    LN_TRY(ln_absorb_node(conv, split, context));
    return ln_absorb_node(conv, join, context);
}

linnet_status ln_dilate_convolutions(ln_subgraph *subgraph, const ln_pass_context *context) {
    return ln_rewrite_nodes(subgraph, context, dilate);
}
