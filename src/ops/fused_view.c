#include "ops/fused_view.h"

#include "ops/fused.h"

const ln_op ln_op_fused_view = {
    .code = LN_OP_FUSED_VIEW,
    LN_ARITY(1, 1, 1),
    .attrs_size = sizeof(ln_view),
    .infer = ln_infer_parts,
    .reference = ln_run_parts,
};

const ln_node *ln_function_of_view(const ln_node *node) {
    for (size_t p = 0; p < node->part_count; p++)
        if (ln_is_function_among_views(&node->parts[p]))
            return &node->parts[p];
    return NULL;
}
