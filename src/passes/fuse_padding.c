/* Merges a PAD with zeros into the convolution behind it. Models from PyTorch have one before most convolutions. */
#include "ops/quant.h"
#include "ops/rescale.h"
#include "ops/window.h"
#include "passes/rewrite.h"

static bool pads_with_zero(const ln_node *pad) {
    const ln_tensor *input = pad->in[0], *value = ln_input(pad, 2);
    if (!ln_same_quantization(input, pad->out[0]) || input->quant.count > 1 || ln_rescales(pad))
        return false;
    if (!value)
        return true;
    return value->constant && ln_count(value) == 1 &&
           ln_get_real(value, 0) == (ln_is_quantized(input) ? ln_zero(input) : 0);
}

static bool add_to(int32_t *total, int32_t more) { return !__builtin_add_overflow(*total, more, total); }

static linnet_status fuse(ln_node *conv, ln_use *uses, const ln_pass_context *context) {
    if (!ln_is(conv, LN_OP_CONV_2D) && !ln_is(conv, LN_OP_DEPTHWISE_CONV_2D))
        return LINNET_OK;
    ln_node *pad = ln_private_writer(uses, conv->in[0]);
    if (!pad || (!ln_is(pad, LN_OP_PAD) && !ln_is(pad, LN_OP_PADV2)) || ln_has_effects(pad) || !pads_with_zero(pad))
        return LINNET_OK;
    int32_t sizes[8]; /* In front of and behind the batch, height, width and channels. */
    if (!ln_read_sizes(pad->in[1], LN_COUNT(sizes), sizes) || sizes[0] || sizes[1] || sizes[6] || sizes[7])
        return LINNET_OK;
    ln_window_attrs padded = *(const ln_window_attrs *)conv->attrs;
    if (!add_to(&padded.pad_top, sizes[2]) || !add_to(&padded.pad_bottom, sizes[3]) ||
        !add_to(&padded.pad_left, sizes[4]) || !add_to(&padded.pad_right, sizes[5]))
        return LINNET_OK;
    ln_window_attrs *attrs = ln_edit_attrs(conv, context);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    *attrs = padded;
    conv->in[0] = pad->in[0];
    return ln_absorb_node(conv, pad, context);
}

linnet_status ln_fuse_padding(ln_subgraph *subgraph, const ln_pass_context *context) {
    return ln_rewrite_nodes(subgraph, context, fuse);
}
