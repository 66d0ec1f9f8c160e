/* Computes once the nodes whose inputs are all constant.
 *
 * A node that fails or runs out of time is left in place: it may lie in a branch that never runs, and otherwise the run
 * reports it. */
#include "ops/rescale.h"
#include "passes/passes.h"

enum {
    /* How many elements the outputs may have beyond the inputs'. A larger broadcast is left to the runners that reach
       it. */
    MAX_GROWTH = 1 << 16,
    /* So is a heavier node, which may lie in a branch that never runs. A runner computes it once. */
    MAX_MULTIPLY_ADDS = 1 << 24
};

typedef struct value {
    bool foreseen;   /* Constant, or computed from constants alone. */
    bool lasting;    /* Read by something that stays in the graph. */
    ln_buffer owned; /* Holds a result that only other folded nodes are expected to read. */
} value;

typedef struct folder {
    ln_editor *editor;
    value *values;
    ln_buffer scratch;
} folder;

static bool may_fold(const ln_node *node) { return !ln_has_effects(node) && !(node->op->traits & LN_RUNTIME); }

static void foresee(const ln_subgraph *subgraph, value *values) {
    for (size_t i = 0; i < subgraph->tensor_count; i++)
        values[i].foreseen = subgraph->tensors[i].constant;
    for (size_t n = 0; n < subgraph->node_count; n++) {
        const ln_node *node = &subgraph->nodes[n];
        bool folds = may_fold(node);
        for (size_t i = 0; i < node->in_count; i++)
            folds &= !node->in[i] || values[node->in[i]->index].foreseen;
        for (size_t i = 0; i < node->in_count; i++)
            if (node->in[i])
                values[node->in[i]->index].lasting |= !folds;
        for (size_t i = 0; i < node->out_count; i++)
            values[node->out[i]->index].foreseen = folds;
    }
    for (size_t i = 0; i < subgraph->output_count; i++)
        values[subgraph->outputs[i]].lasting = true;
}

static bool has_constant_inputs(const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && !node->in[i]->constant)
            return false;
    return true;
}

static uint64_t total_count(ln_tensor *const *tensors, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += tensors[i] ? ln_count(tensors[i]) : 0;
    return total;
}

static bool is_worth_folding(const ln_node *node) {
    if (node->op->multiply_adds && node->op->multiply_adds(node) > MAX_MULTIPLY_ADDS)
        return false;
    return total_count(node->out, node->out_count) <= total_count(node->in, node->in_count) + MAX_GROWTH;
}

static linnet_status allocate_output(folder *f, ln_tensor *output) {
    const ln_editor *editor = f->editor;
    value *v = &f->values[output->index];
    if (v->lasting) {
        output->data = ln_arena_alloc_bulk(editor->arena, output->bytes, editor->err);
        return output->data ? LINNET_OK : LINNET_OUT_OF_MEMORY;
    }
    LN_TRY(ln_buffer_reserve(&v->owned, editor->arena->heap, output->bytes, editor->err));
    output->data = v->owned.data;
    return LINNET_OK;
}

/* For a node whose shapes are inferred. The node's own failure is no error. */
static linnet_status evaluate(folder *f, ln_node *node, bool *done) {
    const ln_editor *editor = f->editor;
    /* What stays in the file must be a matrix, since checks and rewrites read vectors without asking for them. */
    if (node->op->traits & LN_RESHAPES && node->out[0]->shape.rank < 2)
        LN_TRY(ln_keep_values(node->in[0], editor->err));
    if (node->op->traits & LN_RESHAPES && !ln_rescales(node) && !f->values[node->in[0]->index].owned.data) {
        node->out[0]->data = node->in[0]->data;
        node->out[0]->file = node->in[0]->file;
        *done = true;
        return LINNET_OK;
    }
    for (size_t i = 0; i < node->out_count; i++)
        LN_TRY(allocate_output(f, node->out[i]));
    LN_TRY(ln_buffer_reserve(&f->scratch, editor->arena->heap, node->scratch_bytes, editor->err));
    node->scratch = f->scratch.data;
    linnet_error ignored;
    *done = ln_run_reference(node, &ignored) == LINNET_OK;
    node->scratch = NULL;
    return LINNET_OK;
}

static void forget(folder *f, ln_tensor *tensor) {
    ln_buffer_free(&f->values[tensor->index].owned, f->editor->arena->heap);
    tensor->constant = false;
    tensor->data = NULL;
}

static linnet_status fold_node(folder *f, ln_node *node) {
    ln_tensor *before;
    LN_NEW(before, f->editor->scratch, node->out_count, f->editor->err);
    for (size_t i = 0; i < node->out_count; i++)
        before[i] = *node->out[i];
    if (node->op->shape_scratch_bytes) {
        LN_TRY(ln_buffer_reserve(&f->scratch, f->editor->arena->heap, node->op->shape_scratch_bytes(node),
                                 f->editor->err));
        node->scratch = f->scratch.data;
    }
    linnet_error ignored;
    bool done = false;
    node->watch = f->editor->program->watch;
    bool worth = ln_infer_node(node, &ignored) == LINNET_OK && is_worth_folding(node) &&
                 ln_spend(node->watch, total_count(node->in, node->in_count));
    linnet_status status = worth ? evaluate(f, node, &done) : LINNET_OK;
    node->watch = NULL;
    LN_TRY(status);
    if (!done) {
        for (size_t i = 0; i < node->out_count; i++) {
            forget(f, node->out[i]);
            *node->out[i] = before[i];
        }
        return LINNET_OK;
    }
    for (size_t i = 0; i < node->out_count; i++)
        node->out[i]->constant = true;
    ln_drop_node(f->editor, node);
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && !ln_readers(f->editor, node->in[i]) && f->values[node->in[i]->index].owned.data)
            forget(f, node->in[i]);
    return LINNET_OK;
}

/* A large table is never read whole: it is either looked up by rows, or too large for a DEQUANTIZE's result. */
static bool is_large_table(const ln_node *node, size_t input) {
    return node->in[input] && (ln_is_read_by_rows(node, input) || ln_is_oversized(node->in[input]));
}

static linnet_status borrow_and_fold(folder *f, ln_node *node) {
    const ln_tensor **needed;
    LN_NEW(needed, f->editor->scratch, node->in_count, f->editor->err);
    for (size_t i = 0; i < node->in_count; i++)
        needed[i] = is_large_table(node, i) ? NULL : node->in[i];
    size_t borrowed = 0;
    while (borrowed < node->in_count && ln_borrow_values(needed[borrowed], f->editor->err) == LINNET_OK)
        borrowed++;
    linnet_status status = borrowed == node->in_count ? fold_node(f, node) : f->editor->err->status;
    while (borrowed)
        ln_give_back_values(needed[--borrowed]);
    return status;
}

static linnet_status fold_all(folder *f, ln_subgraph *subgraph) {
    for (size_t n = 0; n < subgraph->node_count; n++)
        if (may_fold(&subgraph->nodes[n]) && has_constant_inputs(&subgraph->nodes[n]))
            LN_TRY(borrow_and_fold(f, &subgraph->nodes[n]));
    /* What is still held has a reader that stayed after all. */
    for (size_t i = 0; i < subgraph->tensor_count; i++) {
        ln_tensor *tensor = &subgraph->tensors[i];
        value *v = &f->values[i];
        if (!v->owned.data)
            continue;
        v->lasting = true;
        LN_TRY(allocate_output(f, tensor));
        ln_copy(tensor->data, v->owned.data, tensor->bytes);
    }
    return LINNET_OK;
}

linnet_status ln_pass_fold_constants(ln_editor *editor) {
    ln_subgraph *subgraph = &editor->subgraph;
    folder f = {.editor = editor};
    LN_NEW(f.values, editor->scratch, subgraph->tensor_count, editor->err);
    foresee(subgraph, f.values);
    linnet_status status = fold_all(&f, subgraph);
    for (size_t i = 0; i < subgraph->tensor_count; i++)
        ln_buffer_free(&f.values[i].owned, editor->arena->heap);
    ln_buffer_free(&f.scratch, editor->arena->heap);
    return status;
}
