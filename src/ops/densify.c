/* Sparse constants become dense when they are read from the file, which leaves DENSIFY only a copy to make. */
#include "ops/op.h"

static linnet_status densify_check(const ln_node *node, linnet_error *err) {
    return ln_expect_same_type(node->out[0], node->in[0], "the output", err);
}

static linnet_status densify_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    ln_copy(node->out[0]->data, node->in[0]->data, node->out[0]->bytes);
    return LINNET_OK;
}

const ln_op ln_op_densify = {
    .code = LN_OP_DENSIFY,
    LN_ARITY(1, 1, 1),
    .traits = LN_RESHAPES,
    .types = LN_PLAIN_TYPES | LN_PACKED_TYPES,
    .check = densify_check,
    .infer = ln_infer_same_shape,
    .reference = densify_reference,
};
