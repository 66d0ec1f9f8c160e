/* Makes one table of an 8-bit function that takes several nodes, such as a swish. */
#include "ops/table.h"
#include "passes/passes.h"

/* The node that computes an input from one tensor of the same shape, if only `reader` needs that input. */
static const ln_node *function_before(const ln_editor *editor, const ln_node *reader, const ln_tensor *input) {
    const ln_node *writer = ln_writer(editor, input);
    const ln_tensor *source = writer ? ln_table_source(writer) : NULL;
    bool is_private = ln_readers(editor, input) == ln_occurrences(input, reader->in, reader->in_count);
    return source && is_private && ln_shape_equal(&source->shape, &input->shape) ? writer : NULL;
}

/* Fuses a node with the functions before it, if that leaves one input. */
static linnet_status fuse_once(ln_editor *editor, ln_node *node) {
    const ln_node *before[2] = {NULL, NULL};
    ln_tensor *x = NULL;
    assert(node->in_count <= LN_COUNT(before));
    for (size_t i = 0; i < node->in_count; i++) {
        if (ln_is_single_constant(node->in[i]))
            continue;
        before[i] = function_before(editor, node, node->in[i]);
        ln_tensor *source = before[i] ? ln_table_source(before[i]) : node->in[i];
        if (x && x != source)
            return LINNET_OK;
        x = source;
    }
    if ((!before[0] && !before[1]) || !ln_shape_equal(&x->shape, &node->out[0]->shape))
        return LINNET_OK;
    ln_table earlier[2], table;
    const ln_table *inputs[2] = {NULL, NULL};
    for (size_t i = 0; i < LN_COUNT(before); i++)
        if (before[i]) {
            LN_TRY(ln_tabulate(before[i], NULL, &earlier[i], editor->err));
            inputs[i] = &earlier[i];
        }
    LN_TRY(ln_tabulate(node, inputs, &table, editor->err));
    return ln_fuse(editor, node, &(ln_fusion){&ln_op_table, &table, &x, 1});
}

/* Once x * logistic(x) is a table, it is the only reader of x, and can take in the function that computes x. */
static linnet_status fuse(ln_editor *editor, ln_node *node) {
    if (!ln_maps_bytes(node))
        return LINNET_OK;
    const ln_tensor *output = node->out[0];
    for (const ln_node *tried = NULL; node != tried; node = ln_writer(editor, output)) {
        tried = node;
        LN_TRY(fuse_once(editor, node));
    }
    return LINNET_OK;
}

linnet_status ln_pass_byte_tables(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
