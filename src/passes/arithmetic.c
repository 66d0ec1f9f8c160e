#include "passes/arithmetic.h"

#include "ops/elementwise.h"

bool ln_is_plain(const ln_node *node, ln_opcode code) {
    if (!node || !ln_is(node, code) || node->in[0]->type != LINNET_FLOAT32 || node->out[0]->type != LINNET_FLOAT32)
        return false;
    bool has_activation = code == LN_OP_ADD || code == LN_OP_SUB || code == LN_OP_MUL || code == LN_OP_DIV;
    return !has_activation || ((const ln_binary_attrs *)node->attrs)->activation == LN_ACT_NONE;
}

bool ln_read_scalar(const ln_tensor *tensor, float *value) {
    if (tensor->type != LINNET_FLOAT32 || !ln_is_single_constant(tensor))
        return false;
    *value = (float)ln_get_real(tensor, 0);
    return true;
}

bool ln_has_scalar_operand(const ln_node *node, ln_opcode code, ln_tensor **other, float *scalar) {
    size_t orders = code == LN_OP_ADD || code == LN_OP_MUL ? 2 : 1;
    for (size_t i = 0; ln_is_plain(node, code) && i < orders; i++)
        if (ln_read_scalar(node->in[1 - i], scalar)) {
            *other = node->in[i];
            return true;
        }
    return false;
}

bool ln_is_scaling(const ln_node *node, ln_tensor **scaled, float *factor) {
    if (ln_is_plain(node, LN_OP_NEG)) {
        *scaled = node->in[0];
        *factor = -1;
    } else if (ln_has_scalar_operand(node, LN_OP_DIV, scaled, factor)) {
        *factor = 1 / *factor;
    } else if (!ln_has_scalar_operand(node, LN_OP_MUL, scaled, factor)) {
        return false;
    }
    return isnormal(*factor);
}
