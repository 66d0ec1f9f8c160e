/* Any 8-bit function of one tensor, even of several nodes, becomes one table. */
#include "backends/cpu/steps/elementwise.h"

/* Whether a node maps bytes to bytes, where no value can make its reference code fail. */
static bool suits_a_table(const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (!node->in[i] ||
            (!ln_is_single_constant(node->in[i]) && (!ln_is_bytes(node->in[i]) || node->in[i]->quant.count != 1)))
            return false;
    return node->in_count <= 2 && node->out_count == 1 && ln_is_bytes(node->out[0]) && node->out[0]->quant.count == 1 &&
           !ln_is(node, LN_OP_FLOOR_DIV) && !ln_is(node, LN_OP_FLOOR_MOD) && !ln_is(node, LN_OP_POW);
}

const ln_tensor *ln_table_source(ln_lowering *l, const ln_node *node) {
    const ln_tensor *source = NULL;
    for (size_t i = 0; suits_a_table(node) && i < node->in_count; i++) {
        const ln_tensor *own = l ? ln_lookup_of(l, node->in[i])->source : NULL;
        own = own ? own : node->in[i];
        if (ln_is_single_constant(node->in[i]))
            continue;
        if (source && source != own)
            return NULL;
        source = own;
    }
    return source;
}

/* The node's own reference code fills the table, so the two cannot disagree. */
static linnet_status make_table(ln_lowering *l, const ln_node *node, uint8_t *table) {
    uint8_t ramps[2][256], flip = ln_is_flipped(node->out[0]) ? 0x80 : 0;
    ln_tensor tensors[3], *pointers[3] = {0};
    for (size_t i = 0; i < LN_COUNT(tensors); i++) {
        const ln_tensor *original = i == 2 ? node->out[0] : ln_input(node, i);
        if (!original)
            continue;
        tensors[i] = *original;
        pointers[i] = &tensors[i];
        tensors[i].shape = (ln_shape){1, {ln_is_single_constant(original) ? 1 : 256}};
        if (ln_is_single_constant(original))
            continue;
        const uint8_t *earlier = ln_lookup_of(l, original)->table;
        for (size_t byte = 0; i < 2 && byte < 256; byte++)
            ramps[i][byte] = (uint8_t)((earlier ? earlier[byte] : byte) ^ (ln_is_flipped(original) ? 0x80 : 0));
        tensors[i].data = i == 2 ? table : ramps[i];
        tensors[i].bytes = 256;
    }
    ln_node probe = *node;
    probe.in = pointers;
    probe.out = pointers + 2;
    LN_TRY(ln_run_reference(&probe, l->err));
    for (size_t byte = 0; byte < 256; byte++)
        table[byte] ^= flip;
    return LINNET_OK;
}

static bool is_identity(const uint8_t *table) {
    for (size_t i = 0; i < 256; i++)
        if (table[i] != i)
            return false;
    return true;
}

linnet_status ln_lower_to_table(ln_lowering *l, const ln_node *node, const ln_tensor *input) {
    uint8_t *table;
    ln_value in, out;
    LN_NEW(table, l->arena, 256, l->err);
    LN_TRY(make_table(l, node, table));
    if (l->cpu->host->tuning->fuse && !input->variable && ln_shape_equal(&input->shape, &node->out[0]->shape))
        *ln_lookup_of(l, node->out[0]) = (ln_lookup){input, table};
    LN_TRY(ln_read_value(l, input, &in));
    if (is_identity(table)) {
        ln_alias_value(l, node->out[0], &in);
        return LINNET_OK;
    }
    LN_TRY(ln_write_value(l, node->out[0], &out));
    return ln_add_unary(l, LN_ROW_TABLE, &(ln_row_params){.table = table}, &in, &out);
}
