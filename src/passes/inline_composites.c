/* Puts a composite's decomposition in its place. Its nodes can then share the caller's memory, fuse with their
 * neighbours, and see that weights which the composite takes as arguments are constant.
 *
 * A decomposition is rewritten before its callers, so the composites inside it are inlined already. Its nodes all take
 * the composite's index. */
#include "ops/control.h"
#include "passes/passes.h"

/* Many composites may share one decomposition, so this bounds how much a graph can grow. */
enum { MOST_NODES = 512, MOST_TENSORS = 2048 };

static bool same_scales(const ln_tensor *x, const ln_tensor *y) {
    const linnet_quantization *a = &x->quant, *b = &y->quant;
    if (a->count != b->count || a->block_size != b->block_size || (a->count > 1 && a->axis != b->axis))
        return false;
    if (x->late_scales || y->late_scales)
        return x->late_scales == y->late_scales;
    for (size_t i = 0; i < a->count; i++)
        if (a->scales[i] != b->scales[i] || a->zero_points[i] != b->zero_points[i])
            return false;
    return true;
}

/* Intermediates and the user's operators refer to the model's subgraph by index. */
static bool can_move(const ln_node *node) {
    return !ln_has_effects(node) && !node->intermediates.count && !ln_is(node, LN_OP_CUSTOM);
}

/* Whether the composite's tensors can stand for the decomposition's inputs and outputs. */
static bool ends_match(const ln_node *composite, const ln_subgraph *body) {
    bool computed[MOST_TENSORS] = {false};
    for (const ln_node *node = body->nodes; node < body->nodes + body->node_count; node++)
        for (size_t i = 0; i < node->out_count; i++)
            computed[node->out[i]->index] = true;
    for (size_t i = 0; i < body->input_count; i++)
        if (composite->in[i]->variable || !same_scales(composite->in[i], &body->tensors[body->inputs[i]]))
            return false;
    for (size_t i = 0; i < body->output_count; i++) {
        const ln_tensor *result = &body->tensors[body->outputs[i]];
        if (!computed[result->index] || !same_scales(composite->out[i], result))
            return false;
        computed[result->index] = false;
    }
    return true;
}

/* NULL for any node that stays as it is. */
static const ln_subgraph *body_to_inline(const ln_node *node, const ln_graph *graph) {
    if (!ln_is(node, LN_OP_STABLEHLO_COMPOSITE))
        return NULL;
    const ln_subgraph *body = &graph->subgraphs[((const ln_call_attrs *)node->attrs)->subgraph];
    if (body->node_count > MOST_NODES || body->tensor_count > MOST_TENSORS)
        return NULL;
    for (size_t i = 0; i < body->tensor_count; i++)
        if (body->tensors[i].variable)
            return NULL;
    for (size_t i = 0; i < body->node_count; i++)
        if (!can_move(&body->nodes[i]))
            return NULL;
    return ends_match(node, body) ? body : NULL;
}

/* `tensors` has the caller's tensor for each of the decomposition's. */
static linnet_status add_moved_node(ln_editor *editor, const ln_node *composite, const ln_node *original,
                                    ln_tensor *const *tensors) {
    ln_node node = *original;
    node.index = composite->index;
    node.subgraph = composite->subgraph;
    node.absorbed = (ln_list){0};
    LN_NEW(node.in, editor->scratch, node.in_count + node.out_count, editor->err);
    node.out = node.in + node.in_count;
    for (size_t i = 0; i < node.in_count; i++)
        node.in[i] = original->in[i] ? tensors[original->in[i]->index] : NULL;
    for (size_t i = 0; i < node.out_count; i++)
        node.out[i] = tensors[original->out[i]->index];
    return ln_add_node(editor, &node, composite);
}

static linnet_status inline_composite(ln_editor *editor, ln_node *composite) {
    const ln_subgraph *body = body_to_inline(composite, editor->program->graph);
    if (!body || editor->subgraph.tensor_count + editor->added_tensor_count > INT32_MAX - MOST_TENSORS)
        return LINNET_OK;
    ln_tensor **tensors;
    LN_NEW(tensors, editor->scratch, body->tensor_count, editor->err);
    for (size_t i = 0; i < body->input_count; i++)
        tensors[body->inputs[i]] = composite->in[i];
    for (size_t i = 0; i < body->output_count; i++)
        tensors[body->outputs[i]] = composite->out[i];
    for (size_t i = 0; i < body->tensor_count; i++)
        if (!tensors[i] && !(tensors[i] = ln_add_tensor(editor, &body->tensors[i])))
            return LINNET_OUT_OF_MEMORY;
    for (size_t n = 0; n < body->node_count; n++)
        LN_TRY(add_moved_node(editor, composite, &body->nodes[n], tensors));
    ln_drop_node(editor, composite);
    return LINNET_OK;
}

linnet_status ln_pass_inline_composites(ln_editor *editor) { return ln_rewrite_nodes(editor, inline_composite); }
