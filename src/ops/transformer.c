#include "ops/transformer.h"

#include "ops/fused.h"

/* With no key hidden. */
static uint64_t attention_multiply_adds(const ln_node *node) {
    const ln_attention_attrs *a = node->attrs;
    return (uint64_t)a->groups * a->group_queries * a->key_count * (a->keys.depth + a->values.depth);
}

const ln_op ln_op_attention = {
    .code = LN_OP_ATTENTION,
    LN_ARITY(3, LN_ATTENTION_INPUTS, 1),
    .attrs_size = sizeof(ln_attention_attrs),
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
    .multiply_adds = attention_multiply_adds,
};

const ln_op ln_op_normalization = {
    .code = LN_OP_NORMALIZATION,
    LN_ARITY(1, 3, 1),
    .attrs_size = sizeof(ln_normalization_attrs),
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
};

const ln_op ln_op_rotary = {
    .code = LN_OP_ROTARY,
    LN_ARITY(3, 3, 1),
    .attrs_size = sizeof(ln_rotary_attrs),
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
};

const ln_op ln_op_gate = {
    .code = LN_OP_GATE,
    LN_ARITY(2, 2, 1),
    .traits = LN_ELEMENTWISE,
    .attrs_size = sizeof(ln_gate_attrs),
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
};
