/* Sparse constants become dense when they are read from the file, which leaves DENSIFY only a copy to make. */
#include "ops/op.h"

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
    .check = ln_check_same_type,
    .infer = ln_infer_same_shape,
    .reference = densify_reference,
};
