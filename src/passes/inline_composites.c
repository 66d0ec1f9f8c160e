/* Puts a composite's decomposition in its place. Its nodes can then share the caller's memory, fuse with their
 * neighbours, and see that weights which the composite takes as arguments are constant.
 *
 * The decomposition's tensors are appended to the caller's. Its nodes all take the composite's index. */
#include "ops/control.h"
#include "passes/rewrite.h"

/* Many composites may share one decomposition, so this bounds how much a graph can grow. */
enum { MOST_NODES = 256, MOST_TENSORS = 1024 };

static bool same_scales(const linnet_quantization *a, const linnet_quantization *b) {
    if (a->count != b->count || a->block_size != b->block_size || (a->count > 1 && a->axis != b->axis))
        return false;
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
        if (composite->in[i]->variable || !same_scales(&composite->in[i]->quant, &body->tensors[body->inputs[i]].quant))
            return false;
    for (size_t i = 0; i < body->output_count; i++) {
        const ln_tensor *result = &body->tensors[body->outputs[i]];
        if (!computed[result->index] || !same_scales(&composite->out[i]->quant, &result->quant))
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

/* `places` gives the new index of each of the node's tensors; with NULL they keep theirs. */
static linnet_status append_node(ln_subgraph *to, const ln_node *original, const int32_t *places,
                                 const ln_pass_context *context) {
    ln_node *node = &to->nodes[to->node_count++];
    *node = *original;
    LN_NEW(node->in, context->arena, node->in_count + node->out_count, context->err);
    node->out = node->in + node->in_count;
    for (size_t i = 0; i < node->in_count + node->out_count; i++) {
        const ln_tensor *tensor = i < node->in_count ? original->in[i] : original->out[i - node->in_count];
        if (tensor)
            node->in[i] = &to->tensors[places ? places[tensor->index] : tensor->index];
    }
    return LINNET_OK;
}

static linnet_status append_body(ln_subgraph *to, const ln_node *composite, const ln_subgraph *body,
                                 const ln_pass_context *context) {
    int32_t places[MOST_TENSORS];
    for (size_t i = 0; i < body->tensor_count; i++) {
        ln_tensor *copy = &to->tensors[to->tensor_count];
        *copy = body->tensors[i];
        places[i] = copy->index = (int32_t)to->tensor_count++;
    }
    for (size_t i = 0; i < body->input_count; i++)
        places[body->inputs[i]] = composite->in[i]->index;
    for (size_t i = 0; i < body->output_count; i++)
        places[body->outputs[i]] = composite->out[i]->index;
    for (size_t i = 0; i < body->node_count; i++) {
        ln_node moved = body->nodes[i];
        moved.index = composite->index;
        moved.subgraph = composite->subgraph;
        LN_TRY(append_node(to, &moved, places, context));
    }
    return LINNET_OK;
}

linnet_status ln_inline_composites(ln_subgraph *subgraph, const ln_pass_context *context) {
    const ln_subgraph **bodies;
    LN_NEW(bodies, context->scratch, subgraph->node_count, context->err);
    size_t tensors = subgraph->tensor_count, nodes = subgraph->node_count;
    for (size_t i = 0; i < subgraph->node_count; i++) {
        bodies[i] = tensors < INT32_MAX - MOST_TENSORS ? body_to_inline(&subgraph->nodes[i], context->graph) : NULL;
        tensors += bodies[i] ? bodies[i]->tensor_count : 0;
        nodes += bodies[i] ? bodies[i]->node_count : 0;
    }
    if (nodes == subgraph->node_count)
        return LINNET_OK;
    ln_subgraph grown = *subgraph;
    grown.node_count = 0;
    LN_NEW(grown.tensors, context->arena, tensors, context->err);
    LN_NEW(grown.nodes, context->arena, nodes, context->err);
    ln_copy(grown.tensors, subgraph->tensors, subgraph->tensor_count * sizeof(ln_tensor));
    for (size_t i = 0; i < subgraph->node_count; i++)
        LN_TRY(bodies[i] ? append_body(&grown, &subgraph->nodes[i], bodies[i], context)
                         : append_node(&grown, &subgraph->nodes[i], NULL, context));
    *subgraph = grown;
    return LINNET_OK;
}
