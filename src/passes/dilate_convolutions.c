/* Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND back into the dilated convolution that they spell out.
 *
 * With blocks of b, position p of the padded input lands at p / b of phase p % b. A VALID convolution of stride 1 adds
 * tap t to that, which is position p + t * b, and the way back puts the result at p. So the three are a VALID
 * convolution, dilated by b, of the padded input, less the cropped ends. Cropping an output is the same as padding the
 * input by that much less. None of this depends on the input's shape. */
#include "ops/product.h"
#include "ops/window.h"
#include "passes/passes.h"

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
    return ln_same_quantization(node->in[0], node->out[0]) && ln_read_sizes(node->in[1], 2, block) && block[0] &&
           block[1] && ln_read_sizes(node->in[2], 4, margins);
}

static linnet_status dilate(ln_editor *editor, ln_node *join) {
    ln_node *conv, *split;
    if (!ln_match(editor, join,
                  LN_NODE(NULL, BATCH_TO_SPACE_ND,
                          LN_SOLE_IF(&conv, is_plain_convolution, LN_SOLE(&split, SPACE_TO_BATCH_ND)))))
        return LINNET_OK;
    int32_t block[2], joined[2], pads[4], crops[4];
    if (!read_blocks(split, block, pads) || !read_blocks(join, joined, crops) ||
        memcmp(block, joined, sizeof block) != 0)
        return LINNET_OK;
    for (size_t i = 0; i < LN_COUNT(pads); i++)
        if (crops[i] > pads[i])
            return LINNET_OK;
    ln_window_attrs *attrs = ln_edit_attrs(editor, conv);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    attrs->dilation_h = block[0];
    attrs->dilation_w = block[1];
    attrs->pad_top = pads[0] - crops[0];
    attrs->pad_bottom = pads[1] - crops[1];
    attrs->pad_left = pads[2] - crops[2];
    attrs->pad_right = pads[3] - crops[3];
    ln_set_input(editor, conv, 0, split->in[0]);
    ln_set_output(editor, conv, 0, join->out[0]);
    LN_TRY(ln_absorb_node(editor, conv, split));
    return ln_absorb_node(editor, conv, join);
}

linnet_status ln_pass_dilate_convolutions(ln_editor *editor) { return ln_rewrite_nodes(editor, dilate); }
