#include "ops/table.h"

#include "ops/fused.h"

static bool has_steps_of(const ln_tensor *t, uint32_t types) {
    return ln_type_in(t->type, types) && t->quant.count == 1;
}

static bool maps(const ln_node *node, uint32_t types) {
    bool may_fail = ln_is(node, LN_OP_FLOOR_DIV) || ln_is(node, LN_OP_FLOOR_MOD) || ln_is(node, LN_OP_POW);
    if (!(node->op->traits & LN_ELEMENTWISE) || may_fail || node->in_count > LN_TABLE_INPUTS || node->out_count != 1)
        return false;
    for (size_t i = 0; i < node->in_count; i++)
        if (!node->in[i] || (!ln_is_single_constant(node->in[i]) && !has_steps_of(node->in[i], types)))
            return false;
    return has_steps_of(node->out[0], types);
}

bool ln_maps_bytes(const ln_node *node) { return maps(node, LN_BYTE_TYPES); }
bool ln_maps_shorts(const ln_node *node) { return maps(node, LN_TYPE(INT16)); }

ln_tensor *ln_table_source(const ln_node *node) {
    if (!ln_maps_bytes(node) && !ln_maps_shorts(node))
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

static ln_tensor holding(const ln_tensor *like, const void *data, size_t count) {
    ln_tensor tensor = *like;
    tensor.shape = (ln_shape){1, {(int32_t)count}};
    tensor.bytes = count * ln_type_size(like->type);
    tensor.data = (void *)data;
    return tensor;
}

void ln_map_elements(const ln_node *node, const void *const inputs[LN_TABLE_INPUTS], void *out, size_t count) {
    ln_tensor in[LN_TABLE_INPUTS], results = holding(node->out[0], out, count);
    for (size_t i = 0; i < node->in_count; i++) {
        const ln_tensor *input = node->in[i];
        in[i] = ln_is_single_constant(input) ? holding(input, input->data, 1) : holding(input, inputs[i], count);
    }
    ln_node probe = *node;
    probe.in = (ln_tensor *[]){&in[0], &in[1]};
    probe.out = (ln_tensor *[]){&results};
    probe.watch = NULL;
    linnet_error never;
    (void)ln_run_reference(&probe, &never);
}

void ln_tabulate(const ln_node *node, const ln_table *const *inputs, ln_table *table) {
    ln_table identity;
    for (size_t byte = 0; byte < sizeof identity.results; byte++)
        identity.results[byte] = (uint8_t)byte;
    const void *operands[LN_TABLE_INPUTS];
    for (size_t i = 0; i < LN_TABLE_INPUTS; i++)
        operands[i] = (inputs && inputs[i] ? inputs[i] : &identity)->results;
    ln_map_elements(node, operands, table->results, sizeof table->results);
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

const ln_op ln_op_wide_table = {
    .code = LN_OP_WIDE_TABLE,
    LN_ARITY(1, 1, 1),
    .traits = LN_ELEMENTWISE,
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
};
