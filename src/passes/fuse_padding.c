/* Merges a PAD with zeros into the convolution behind it. Models from PyTorch have one before most convolutions. */
#include "ops/quant.h"
#include "ops/rescale.h"
#include "ops/window.h"
#include "passes/passes.h"

static bool is_convolution(const ln_node *node) {
    return ln_is(node, LN_OP_CONV_2D) || ln_is(node, LN_OP_DEPTHWISE_CONV_2D);
}

static bool pads_with_zero(const ln_node *pad) {
    if (!ln_is(pad, LN_OP_PAD) && !ln_is(pad, LN_OP_PADV2))
        return false;
    const ln_tensor *input = pad->in[0], *value = ln_input(pad, 2);
    if (!ln_same_quantization(input, pad->out[0]) || input->quant.count > 1 || ln_rescales(pad))
        return false;
    if (!value)
        return true;
    return ln_is_single_constant(value) && ln_get_real(value, 0) == (ln_is_quantized(input) ? ln_zero(input) : 0);
}

static bool add_to(int32_t *total, int32_t more) { return !__builtin_add_overflow(*total, more, total); }

static linnet_status fuse(ln_editor *editor, ln_node *conv) {
    ln_node *pad;
    if (!ln_match(editor, conv, LN_NODE_IF(NULL, is_convolution, LN_SOLE_IF(&pad, pads_with_zero))))
        return LINNET_OK;
    int32_t sizes[8]; /* In front of and behind the batch, height, width and channels. */
    if (!ln_read_sizes(pad->in[1], LN_COUNT(sizes), sizes) || sizes[0] || sizes[1] || sizes[6] || sizes[7])
        return LINNET_OK;
    ln_window_attrs padded = *(const ln_window_attrs *)conv->attrs;
    if (!add_to(&padded.pad_top, sizes[2]) || !add_to(&padded.pad_bottom, sizes[3]) ||
        !add_to(&padded.pad_left, sizes[4]) || !add_to(&padded.pad_right, sizes[5]))
        return LINNET_OK;
    ln_window_attrs *attrs = ln_edit_attrs(editor, conv);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    *attrs = padded;
    ln_set_input(editor, conv, 0, pad->in[0]);
    return ln_absorb_node(editor, conv, pad);
}

linnet_status ln_pass_fuse_padding(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
