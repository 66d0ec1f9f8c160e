/* Attention multiplies its scores by a constant, which the softmax behind can take into its beta. */
#include "ops/elementwise.h"
#include "ops/softmax.h"
#include "passes/passes.h"

static linnet_status fuse(ln_editor *editor, ln_node *softmax) {
    ln_node *mul;
    ln_tensor *scores, *scale;
    if (!ln_match(editor, softmax,
                  LN_NODE(NULL, SOFTMAX, LN_EITHER_ORDER(&mul, MUL, LN_ANY(&scores), LN_SCALAR(&scale)))) ||
        !ln_is_plain_float_mul(mul) || !ln_shape_equal(&scores->shape, &mul->out[0]->shape))
        return LINNET_OK;
    float factor = *(const float *)scale->data;
    ln_softmax_attrs attrs = {((const ln_softmax_attrs *)softmax->attrs)->beta * factor};
    /* Above 1 the product could have overflowed. */
    if (factor <= 0 || factor > 1 || !isnormal(attrs.beta))
        return LINNET_OK;
    return ln_fuse(editor, softmax, &(ln_fusion){softmax->op, &attrs, &scores, 1});
}

linnet_status ln_pass_scaled_softmax(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
