/* The converter spells `list[i] = item` as the concatenation of list[:i], the item and list[i + 1:]. A recurrent layer
 * in a loop would thus copy all its results twice on every turn, in pieces whose sizes keep changing. */
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/rescale.h"
#include "ops/set_item.h"
#include "passes/passes.h"

static bool is_filled_with(const ln_tensor *tensor, int64_t value) {
    bool filled = tensor->constant && ln_type_in(tensor->type, LN_INDEX_TYPES) && ln_count(tensor) <= LINNET_MAX_RANK;
    for (size_t i = 0; filled && i < ln_count(tensor); i++)
        filled = ln_get_int(tensor, i) == value;
    return filled;
}

static bool joins_along_first_axis(const ln_node *node) {
    const ln_join_attrs *attrs = node->attrs;
    return ln_is(node, LN_OP_CONCATENATION) && attrs->axis == 0 && !attrs->activation && !ln_rescales(node);
}

static bool is_plain_slice(const ln_node *node) { return ln_is(node, LN_OP_SLICE) && !ln_rescales(node); }

/* Whether its output's first dim is 1, whatever the input. */
static bool makes_one_item(const ln_node *node) {
    const ln_tensor *operand = ln_input(node, 1);
    if (!operand || !operand->constant || operand->type != LINNET_INT32 || operand->shape.rank > 1 ||
        !ln_count(operand))
        return false;
    return (ln_is(node, LN_OP_EXPAND_DIMS) && ln_get_int(operand, 0) == 0) ||
           (ln_is(node, LN_OP_RESHAPE) && operand->shape.rank == 1 && ln_get_int(operand, 0) == 1);
}

/* The nodes that make a slice's begin or size: one computed number, and then the same constant for the other axes. */
typedef struct bound {
    ln_node *join, *reshape;
    ln_tensor *first;
} bound;

static bool match_bound(const ln_editor *editor, const ln_tensor *tensor, int64_t others, bound *b) {
    ln_tensor *rest;
    b->join = ln_writer(editor, tensor);
    return b->join && b->join->in_count == 2 &&
           ln_match(editor, b->join,
                    LN_NODE_IF(NULL, joins_along_first_axis, LN_NODE(&b->reshape, RESHAPE, LN_ANY(&b->first)),
                               LN_ANY(&rest))) &&
           makes_one_item(b->reshape) && is_filled_with(rest, others);
}

static bool is_successor(const ln_editor *editor, const ln_tensor *next, ln_tensor *position) {
    ln_node *sum = ln_writer(editor, next);
    ln_tensor *step;
    return sum && ln_match(editor, sum, LN_EITHER_ORDER(NULL, ADD, LN_SAME(&position), LN_SCALAR(&step))) &&
           is_filled_with(step, 1) && !position->quant.count && !((const ln_binary_attrs *)sum->attrs)->activation;
}

static linnet_status absorb_if_unread(ln_editor *editor, ln_node *update, ln_node *node) {
    return node->op && !ln_is_read(editor, node) ? ln_absorb_node(editor, update, node) : LINNET_OK;
}

static linnet_status rewrite(ln_editor *editor, ln_node *join) {
    ln_node *front, *back;
    ln_tensor *list;
    bound end, begin;
    if (join->in_count != 3 ||
        !ln_match(editor, join,
                  LN_NODE_IF(NULL, joins_along_first_axis, LN_SOLE_IF(&front, is_plain_slice, LN_ANY(&list)),
                             LN_NODE_IF(NULL, makes_one_item), LN_SOLE_IF(&back, is_plain_slice, LN_SAME(&list)))))
        return LINNET_OK;
    if (!ln_type_in(list->type, LN_PLAIN_TYPES) || !is_filled_with(front->in[1], 0) ||
        !match_bound(editor, front->in[2], -1, &end) || !match_bound(editor, back->in[1], 0, &begin) ||
        !is_filled_with(back->in[2], -1) || !is_successor(editor, begin.first, end.first))
        return LINNET_OK;
    join->op = &ln_op_set_item;
    ln_set_input(editor, join, 0, list);
    ln_set_input(editor, join, 2, end.first);
    ln_node *spent[] = {front, back, end.join, begin.join, end.reshape, begin.reshape};
    for (size_t i = 0; i < LN_COUNT(spent); i++)
        LN_TRY(absorb_if_unread(editor, join, spent[i]));
    return LINNET_OK;
}

linnet_status ln_pass_list_updates(ln_editor *editor) {
    return editor->program->has_device ? LINNET_OK : ln_rewrite_nodes(editor, rewrite);
}
