/* Any 8-bit function of one tensor is a table. */
#include "ops/table.h"
#include "backends/cpu/steps/elementwise.h"

linnet_status ln_lower_to_table(ln_lowering *l, const ln_node *node) {
    ln_tensor *input = ln_table_source(node), *output = node->out[0];
    ln_table stored;
    ln_tabulate(node, NULL, &stored);

    /* That table maps stored bytes. The kernels may hold bytes with the other signedness, so the top bits are flipped.
     */
    uint8_t *table, input_flip = ln_is_flipped(input) ? 0x80 : 0, output_flip = ln_is_flipped(output) ? 0x80 : 0;
    bool is_identity = true;
    LN_NEW(table, l->arena, sizeof stored.results, l->err);
    for (size_t byte = 0; byte < sizeof stored.results; byte++) {
        table[byte] = stored.results[byte ^ input_flip] ^ output_flip;
        is_identity &= table[byte] == byte;
    }

    if (is_identity) {
        ln_value in;
        LN_TRY(ln_read_value(l, input, &in));
        ln_alias_value(l, output, &in);
        return LINNET_OK;
    }
    ln_formula look_up;
    ln_start_with_call(&look_up, LN_ROW_TABLE, &(ln_row_params){.table = table}, 1);
    return ln_add_on_tensors(l, &look_up, &input, 1, output);
}
