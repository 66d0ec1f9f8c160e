/* Makes one node of an activation and the multiplication behind it, as in SwiGLU and GeGLU. */
#include "ops/elementwise.h"
#include "ops/transformer.h"
#include "passes/passes.h"

/* Whether a node computes swish or GELU of some `*x`. */
static bool read_activation(const ln_editor *editor, ln_node *node, ln_tensor **x, ln_gate_attrs *attrs) {
    if (ln_match(editor, node, LN_NODE(NULL, GELU, LN_ANY(x)))) {
        attrs->function = ((const ln_gelu_attrs *)node->attrs)->approximate ? LN_GATE_GELU_TANH : LN_GATE_GELU;
        return true;
    }
    attrs->function = LN_GATE_SWISH;
    return ln_is_plain_float_mul(node) &&
           ln_match(editor, node, LN_EITHER_ORDER(NULL, MUL, LN_ANY(x), LN_SOLE(NULL, LOGISTIC, LN_SAME(x))));
}

static linnet_status fuse(ln_editor *editor, ln_node *mul) {
    for (size_t i = 0; ln_is_plain_float_mul(mul) && i < 2; i++) {
        ln_node *activation = ln_writer(editor, mul->in[i]);
        ln_tensor *inputs[] = {NULL, mul->in[1 - i]};
        ln_gate_attrs attrs;
        /* The function of a value that is broadcast is better computed once. */
        if (activation && ln_readers(editor, mul->in[i]) == 1 && ln_count(mul->in[i]) == ln_count(mul->out[0]) &&
            read_activation(editor, activation, &inputs[0], &attrs))
            return ln_fuse(editor, mul, &(ln_fusion){&ln_op_gate, &attrs, inputs, LN_COUNT(inputs)});
    }
    return LINNET_OK;
}

linnet_status ln_pass_gates(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
