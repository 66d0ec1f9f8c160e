/* Makes one node of a float MUL and the ADD behind it, which saves a pass over the values. */
#include "ops/elementwise.h"
#include "ops/fused.h"
#include "passes/passes.h"

static linnet_status fuse(ln_editor *editor, ln_node *add) {
    ln_node *mul;
    ln_tensor *addend;
    if (!ln_match(editor, add, LN_LATER_FIRST(NULL, ADD, LN_SOLE_IF(&mul, ln_is_plain_float_mul), LN_ANY(&addend))) ||
        !ln_shape_equal(&mul->out[0]->shape, &add->out[0]->shape))
        return LINNET_OK;
    ln_tensor *inputs[] = {mul->in[0], mul->in[1], addend};
    return ln_fuse(editor, add, &(ln_fusion){&ln_op_multiply_add, add->attrs, inputs, LN_COUNT(inputs)});
}

linnet_status ln_pass_multiply_add(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
