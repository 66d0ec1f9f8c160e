/* Makes one table of an 8-bit or 16-bit function that takes several nodes, such as a swish. */
#include "ops/table.h"
#include "passes/passes.h"

/* The node that computes an input from one tensor of the same shape, if only `reader` needs that input. */
static const ln_node *function_before(const ln_editor *editor, const ln_node *reader, const ln_tensor *input) {
    const ln_node *writer = ln_writer(editor, input);
    const ln_tensor *source = writer ? ln_table_source(writer) : NULL;
    bool is_private = ln_readers(editor, input) == ln_occurrences(input, reader->in, reader->in_count);
    return source && is_private && ln_shape_equal(&source->shape, &input->shape) ? writer : NULL;
}

static linnet_status fuse_bytes(ln_editor *editor, ln_node *node, const ln_node *const before[LN_TABLE_INPUTS],
                                ln_tensor *x) {
    ln_table earlier[LN_TABLE_INPUTS], table;
    const ln_table *inputs[LN_TABLE_INPUTS] = {NULL, NULL};
    for (size_t i = 0; i < LN_TABLE_INPUTS; i++)
        if (before[i]) {
            ln_tabulate(before[i], NULL, &earlier[i]);
            inputs[i] = &earlier[i];
        }
    ln_tabulate(node, inputs, &table);
    return ln_fuse(editor, node, &(ln_fusion){&ln_op_table, &table, &x, 1});
}

static linnet_status fuse_shorts(ln_editor *editor, ln_node *node, const ln_node *const before[LN_TABLE_INPUTS],
                                 ln_tensor *x) {
    size_t parts = ln_count_unfused(node);
    for (size_t i = 0; i < LN_TABLE_INPUTS; i++)
        parts += before[i] ? ln_count_unfused(before[i]) : 0;
    return parts > LN_MOST_WIDE_TABLE_PARTS ? LINNET_OK
                                            : ln_fuse(editor, node, &(ln_fusion){&ln_op_wide_table, NULL, &x, 1});
}

/* Fuses a node with the functions before it, if that leaves one input. */
static linnet_status fuse_once(ln_editor *editor, ln_node *node) {
    const ln_node *before[LN_TABLE_INPUTS] = {NULL, NULL};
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
    return (ln_maps_bytes(node) ? fuse_bytes : fuse_shorts)(editor, node, before, x);
}

/* Once x * logistic(x) is a table, it is the only reader of x, and can take in the function that computes x. */
static linnet_status fuse(ln_editor *editor, ln_node *node) {
    if (!ln_maps_bytes(node) && !ln_maps_shorts(node))
        return LINNET_OK;
    const ln_tensor *output = node->out[0];
    for (const ln_node *tried = NULL; node != tried; node = ln_writer(editor, output)) {
        tried = node;
        LN_TRY(fuse_once(editor, node));
    }
    return LINNET_OK;
}

linnet_status ln_pass_byte_tables(ln_editor *editor) { return ln_rewrite_nodes(editor, fuse); }
