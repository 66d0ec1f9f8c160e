/* x * logistic(x) in float32, as every exporter writes swish. */
#include "ops/elementwise.h"
#include "ops/fused.h"
#include "passes/passes.h"

static const ln_op swish = {
    .code = LN_OP_SWISH,
    LN_ARITY(1, 1, 1),
    .traits = LN_ELEMENTWISE,
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
};

static linnet_status fuse(ln_editor *editor, ln_node *mul) {
    ln_tensor *x;
    if (!ln_match(editor, mul, LN_EITHER_ORDER(NULL, MUL, LN_ANY(&x), LN_SOLE(NULL, LOGISTIC, LN_SAME(&x)))) ||
        !ln_is_plain_float_mul(mul))
        return LINNET_OK;
    return ln_fuse(editor, mul, &(ln_fusion){&swish, NULL, &x, 1});
}

linnet_status ln_pass_swish(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
