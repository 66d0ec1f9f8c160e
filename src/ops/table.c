#include "ops/table.h"

enum { MOST_INPUTS = 2 };

static bool is_quantized_byte(const ln_tensor *t) { return ln_type_in(t->type, LN_BYTE_TYPES) && t->quant.count == 1; }

bool ln_maps_bytes(const ln_node *node) {
    bool may_fail = ln_is(node, LN_OP_FLOOR_DIV) || ln_is(node, LN_OP_FLOOR_MOD) || ln_is(node, LN_OP_POW);
    if (!(node->op->traits & LN_ELEMENTWISE) || may_fail || node->in_count > MOST_INPUTS || node->out_count != 1)
        return false;
    for (size_t i = 0; i < node->in_count; i++)
        if (!node->in[i] || (!ln_is_single_constant(node->in[i]) && !is_quantized_byte(node->in[i])))
            return false;
    return is_quantized_byte(node->out[0]);
}

ln_tensor *ln_table_source(const ln_node *node) {
    if (!ln_maps_bytes(node))
        return NULL;
    ln_tensor *source = NULL;
    for (size_t i = 0; i < node->in_count; i++) {
        if (ln_is_single_constant(node->in[i]))
            continue;
        if (source && source != node->in[i])
            return NULL;
        source = node->in[i];
    }
    return source;
}

static ln_tensor holding(const ln_tensor *like, const ln_table *table) {
    ln_tensor tensor = *like;
    tensor.shape = (ln_shape){1, {sizeof table->results}};
    tensor.bytes = sizeof table->results;
    tensor.data = (void *)table->results;
    return tensor;
}

linnet_status ln_tabulate(const ln_node *node, const ln_table *const *inputs, ln_table *table, linnet_error *err) {
    ln_table identity;
    for (size_t byte = 0; byte < sizeof identity.results; byte++)
        identity.results[byte] = (uint8_t)byte;
    ln_tensor in[MOST_INPUTS], out = holding(node->out[0], table);
    for (size_t i = 0; i < node->in_count; i++) {
        in[i] = *node->in[i];
        in[i].shape = (ln_shape){1, {1}};
        if (!ln_is_single_constant(node->in[i]))
            in[i] = holding(node->in[i], inputs && inputs[i] ? inputs[i] : &identity);
    }
    ln_node probe = *node;
    probe.in = (ln_tensor *[]){&in[0], &in[1]};
    probe.out = (ln_tensor *[]){&out};
    return ln_run_reference(&probe, err);
}

static linnet_status table_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_table *table = node->attrs;
    const uint8_t *x = node->in[0]->data;
    uint8_t *y = node->out[0]->data;
    for (size_t i = 0; i < node->out[0]->bytes; i++)
        y[i] = table->results[x[i]];
    return LINNET_OK;
}

const ln_op ln_op_table = {
    .code = LN_OP_TABLE,
    LN_ARITY(1, 1, 1),
    .traits = LN_ELEMENTWISE,
    .attrs_size = sizeof(ln_table),
    .infer = ln_infer_same_shape,
    .reference = table_reference,
};
