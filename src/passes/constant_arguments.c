/* Keeps a constant that is passed to IF, CASE, WHILE or a composite constant inside, so that weights are packed once
 * and not on each turn. Other nodes and signatures may pass other values to the same subgraph, so the node gets a copy
 * of its own. The constant is still passed on each call, which changes nothing. */
#include "formats/attrs.h"
#include "ops/control.h"
#include "passes/passes.h"

/* All callers share a subgraph's state, which copies would not. Variables with handles belong to the runner. */
static bool has_own_state(const ln_subgraph *callee) {
    for (const ln_node *node = callee->nodes; node < callee->nodes + callee->node_count; node++)
        if (ln_has_effects(node) && !(node->op->traits & LN_RUNTIME))
            return true;
    return false;
}

static bool changes_in_loop(const ln_graph *graph, const ln_node *call, size_t input) {
    if (!ln_is(call, LN_OP_WHILE) && !ln_is(call, LN_OP_STABLEHLO_WHILE))
        return false;
    const ln_subgraph *body = &graph->subgraphs[((const ln_while_attrs *)call->attrs)->body_subgraph];
    return body->outputs[input] != body->inputs[input];
}

/* Gives the callee's input as the constant that the node passes; false if there is none to give. */
static bool as_constant(const ln_graph *graph, const ln_node *call, const ln_subgraph *callee, size_t input,
                        ln_tensor *constant) {
    const ln_tensor *argument = call->in[call->in_count - callee->input_count + input];
    *constant = callee->tensors[callee->inputs[input]];
    if (!argument->constant || constant->constant || changes_in_loop(graph, call, input))
        return false;
    /* The input has scales of its own. If the shape does not fit them, the call reports it. */
    linnet_error ignored;
    constant->shape = argument->shape;
    if (ln_size_tensor(constant, &ignored) != LINNET_OK)
        return false;
    constant->constant = true;
    constant->data = argument->data;
    constant->bytes = argument->bytes;
    constant->file = argument->file;
    return true;
}

/* Points `*index` at a copy with the constants, if there are any. */
static linnet_status specialize(ln_rewriting *program, const ln_node *call, int32_t *index) {
    const ln_subgraph callee = program->graph->subgraphs[*index];
    ln_subgraph *copy = NULL;
    for (size_t i = 0; i < callee.input_count; i++) {
        ln_tensor constant;
        if (!as_constant(program->graph, call, &callee, i, &constant))
            continue;
        if (!copy)
            LN_TRY(ln_add_subgraph(program, *index, &copy));
        if (!copy)
            return LINNET_OK;
        copy->tensors[constant.index] = constant;
    }
    /* Asked last, so that the bound on copies bounds its time too. */
    if (copy && !has_own_state(copy))
        *index = (int32_t)(copy - program->graph->subgraphs);
    return LINNET_OK;
}

static linnet_status pass_constants(ln_editor *editor, ln_node *call) {
    if (!(call->op->traits & LN_RUNTIME) || !ln_attr_callee(call, 0))
        return LINNET_OK;
    void *attrs = ln_edit_attrs(editor, call);
    if (!attrs)
        return LINNET_OUT_OF_MEMORY;
    if (ln_is(call, LN_OP_STABLEHLO_CASE)) {
        ln_list *branches = &((ln_case_attrs *)attrs)->branches;
        int32_t *own;
        LN_NEW(own, editor->arena, branches->count, editor->err);
        branches->items = memcpy(own, branches->items, branches->count * sizeof *own);
    }
    const int32_t *callee;
    for (size_t i = 0; (callee = ln_attr_callee(call, i)); i++)
        LN_TRY(specialize(editor->program, call, (int32_t *)callee));
    return LINNET_OK;
}

linnet_status ln_pass_constant_arguments(ln_editor *editor) { return ln_rewrite_nodes(editor, pass_constants); }
