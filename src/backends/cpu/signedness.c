/* Decides which nodes take 8-bit tensors as they are stored, in whichever signedness, so that nothing is flipped on its
 * way through operators that only move bytes. */
#include "backends/cpu/locations.h"
#include "ops/fused_view.h"
#include "ops/rescale.h"

/* The rules of these must not ask what a byte stands for, except through ln_holds_flipped. */
static bool only_moves_bytes(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_FUSED_VIEW: return !ln_function_of_view(node);
    case LN_OP_GATHER:
    case LN_OP_GATHER_ND:
    case LN_OP_EMBEDDING_LOOKUP:
    case LN_OP_PAD:
    case LN_OP_PADV2:
    case LN_OP_MIRROR_PAD:
    case LN_OP_SPACE_TO_BATCH_ND:
    case LN_OP_BATCH_TO_SPACE_ND:
    case LN_OP_RESIZE_NEAREST_NEIGHBOR: return true;
    default: return (ln_keeps_bytes(node) || node->op->traits & (LN_SELECTS | LN_JOINS)) && !ln_rescales(node);
    }
}

void ln_choose_signedness(const ln_lowering *l, const ln_node *node) {
    bool as_stored = ln_is_flipped(node->out[0]) && only_moves_bytes(node);
    for (size_t i = 0; as_stored && i < node->in_count; i++)
        as_stored = !node->in[i] || !ln_is_flipped(node->in[i]) || ln_is_as_stored(ln_location_of(l, node->in[i]));
    for (size_t i = 0; i < node->out_count; i++)
        ln_location_of(l, node->out[i])->as_stored = as_stored;
}
