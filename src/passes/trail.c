#include "passes/trail.h"

#include "ops/quant.h"

ln_node *ln_next_on_trail(const ln_editor *editor, const ln_trail *trail) {
    ln_node *writer = ln_writer(editor, trail->tensor);
    bool is_private = writer && writer->out_count == 1 && ln_readers(editor, trail->tensor) == trail->reads;
    return is_private && !ln_has_effects(writer) && !trail->tensor->replaces ? writer : NULL;
}

/* Exporters repeat a tensor by joining it to itself. */
static bool repeats_one_tensor(const ln_node *node) {
    return ln_is(node, LN_OP_CONCATENATION) && ((const ln_join_attrs *)node->attrs)->activation == LN_ACT_NONE &&
           ln_occurrences(node->in[0], node->in, node->in_count) == node->in_count;
}

static ln_view view_of_repeats(const ln_node *join) {
    size_t outer = ln_shape_product(&join->out[0]->shape, 0, ln_join_axis(join)), run = ln_count(join->in[0]) / outer;
    return (ln_view){.rank = 3, .dims = {outer, join->in_count, run}, .strides = {(ptrdiff_t)run, 0, 1}};
}

bool ln_step_back(ln_trail *trail, const ln_node *node) {
    if (!node || node->out_count != 1 || !ln_count(node->out[0]))
        return false;
    const ln_tensor *source = node->in_count ? node->in[0] : NULL;
    ln_view view;
    if (ln_keeps_bytes(node))
        view = ln_dense_view(&node->out[0]->shape);
    else if (repeats_one_tensor(node))
        view = view_of_repeats(node);
    else if (!(node->op->traits & LN_SELECTS) || !ln_view_of(node, 0, &view, &source))
        return false;
    /* A variable may change before the fused node runs. */
    if (!source || source->variable || source->type != trail->tensor->type || !ln_compose_views(&trail->view, &view))
        return false;
    trail->tensor = (ln_tensor *)source;
    trail->reads = ln_occurrences(source, node->in, node->in_count);
    return true;
}

static bool reorders(const ln_node *node) { return ln_keeps_bytes(node) || ln_is(node, LN_OP_TRANSPOSE); }

ln_node *ln_behind_reorderings(const ln_editor *editor, ln_node *last, ln_view *places) {
    if (last->out_count != 1 || last->out[0]->type != LINNET_FLOAT32 || !ln_count(last->out[0]))
        return NULL;
    ln_trail trail = ln_start_trail(last->out[0], 0);
    ln_node *node = last;
    for (size_t length = 0; node && reorders(node); length++) {
        if (length == LN_LONGEST_TRAIL || !ln_step_back(&trail, node))
            return NULL;
        node = ln_next_on_trail(editor, &trail);
    }
    *places = ln_inverse_view(&trail.view);
    return node;
}

linnet_status ln_rewrite_backwards(ln_editor *editor, ln_rewrite_fn *rewrite) {
    for (size_t n = editor->subgraph.node_count; n-- > 0;)
        if (editor->subgraph.nodes[n].op)
            LN_TRY(rewrite(editor, &editor->subgraph.nodes[n]));
    return LINNET_OK;
}
