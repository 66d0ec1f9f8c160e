/* Hands a constant table straight to the lookup that uses it, past its DEQUANTIZE. The lookup then dequantizes only
 * the rows that it is asked for. */
#include "passes/passes.h"

static linnet_status bypass(ln_editor *editor, ln_node *lookup) {
    if (!(lookup->op->traits & LN_LOOKS_UP) || lookup->out[0]->type != LINNET_FLOAT32)
        return LINNET_OK;
    ln_node *dequantize = ln_writer(editor, ln_main_tensor(lookup));
    if (!dequantize || !ln_is(dequantize, LN_OP_DEQUANTIZE) || !dequantize->in[0]->constant)
        return LINNET_OK;
    ln_tensor *table = ln_add_tensor(editor, dequantize->in[0]);
    if (!table)
        return LINNET_OUT_OF_MEMORY;
    table->stands_for_floats = true;
    ln_set_input(editor, lookup, lookup->op->main_input, table);
    return ln_is_read(editor, dequantize) ? LINNET_OK : ln_absorb_node(editor, lookup, dequantize);
}

linnet_status ln_pass_quantized_tables(ln_editor *editor) {
    return editor->program->has_device ? LINNET_OK : ln_rewrite_nodes(editor, bypass);
}
