#include "ops/output_types.h"

#include "ops/op.h"

static bool may_lack_output_types(const ln_node *node) {
    if (!node->op || node->op->traits & (LN_RUNTIME | LN_STATEFUL))
        return false;
    for (size_t i = 0; i < node->out_count; i++) {
        const ln_tensor *output = node->out[i];
        if (output->type != LINNET_FLOAT32 || output->variable || output->quant.count > 1)
            return false;
        /* Floats from quantized values are meant as floats; stored integers in their place would be wrong numbers. */
        if (ln_is_quantized(ln_main_tensor(node)) && !output->quant.count && !(node->op->traits & LN_ELEMENTWISE))
            return false;
    }
    return node->out_count > 0;
}

static bool passes_with(const ln_node *node, linnet_type type) {
    linnet_error unused;
    for (size_t i = 0; i < node->out_count; i++)
        node->out[i]->type = type;
    return ln_check_node(node, &unused) == LINNET_OK;
}

static void settle(const ln_node *node) {
    const linnet_type candidates[] = {LINNET_FLOAT32, ln_main_tensor(node)->type, LINNET_BOOL};
    linnet_type settled = LINNET_FLOAT32;
    for (size_t i = 0; i < LN_COUNT(candidates); i++)
        if (ln_type_in(candidates[i], LN_PLAIN_TYPES) && passes_with(node, candidates[i])) {
            settled = candidates[i];
            break;
        }
    for (size_t i = 0; i < node->out_count; i++) {
        node->out[i]->type = settled;
        node->out[i]->bytes = ln_size_mul(node->out[i]->bytes / sizeof(float), ln_type_size(settled));
    }
}

void ln_settle_output_types(ln_graph *graph) {
    for (size_t s = 0; s < graph->subgraph_count; s++)
        for (size_t n = 0; n < graph->subgraphs[s].node_count; n++)
            if (may_lack_output_types(&graph->subgraphs[s].nodes[n]))
                settle(&graph->subgraphs[s].nodes[n]);
}
