/* Makes one view of a chain of transposes, slices and reshapes. Exporters leave many such chains where a model changes
 * its layout, and often they cancel. A function of one value may stand among them, since it commutes with all. */
#include "ops/fused_view.h"
#include "ops/rescale.h"
#include "passes/passes.h"
#include "passes/trail.h"

static bool selects(const ln_node *node) { return node->op->traits & LN_SELECTS; }

static bool only_moves(const ln_node *node) {
    if ((!selects(node) && !ln_keeps_bytes(node)) || node->out_count != 1 || ln_rescales(node))
        return false;
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && i != node->op->main_input && !node->in[i]->constant)
            return false;
    return true;
}

/* With a scale for each channel, a result would depend on its place. */
static bool commutes(const ln_node *node) {
    return ln_is_function_among_views(node) && node->in[0]->quant.count <= 1 && node->out[0]->quant.count <= 1 &&
           !node->in[0]->variable;
}

static linnet_status fuse(ln_editor *editor, ln_node *last) {
    if (!selects(last) || !only_moves(last))
        return LINNET_OK;
    ln_trail trail = ln_start_trail(last->out[0], 0), furthest = {0};
    bool behind_function = false;
    const ln_node *node = last;
    for (size_t length = 0; node && length < LN_LONGEST_TRAIL; length++, node = ln_next_on_trail(editor, &trail)) {
        if (!behind_function && commutes(node)) {
            behind_function = true;
            trail = (ln_trail){node->in[0], trail.view, 1};
            continue;
        }
        /* The function will be applied to all of the source, which must not be more than it had. */
        bool keeps_all = ln_keeps_bytes(node) || ln_is(node, LN_OP_TRANSPOSE);
        if (!only_moves(node) || (behind_function && !keeps_all) || !ln_step_back(&trail, node))
            break;
        if (node != last && selects(node))
            furthest = trail;
    }
    if (!furthest.tensor)
        return LINNET_OK;
    return ln_fuse(editor, last, &(ln_fusion){&ln_op_fused_view, &furthest.view, &furthest.tensor, 1});
}

linnet_status ln_pass_transposes(ln_editor *editor) { return ln_rewrite_backwards(editor, fuse); }
