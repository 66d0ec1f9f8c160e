#include "passes/match.h"

static bool match_tensor(const ln_editor *editor, ln_tensor *tensor, const ln_pattern *pattern) {
    if (!pattern || !tensor)
        return !pattern;
    switch (pattern->kind) {
    case LN_PATTERN_ANY: *pattern->tensor = tensor; return true;
    case LN_PATTERN_SAME: return *pattern->tensor == tensor;
    case LN_PATTERN_SCALAR: *pattern->tensor = tensor; return ln_is_single_constant(tensor);
    case LN_PATTERN_SOLE:
        if (ln_readers(editor, tensor) != 1)
            return false;
        break;
    default: break;
    }
    ln_node *writer = ln_writer(editor, tensor);
    return writer && ln_match(editor, writer, pattern);
}

static bool match_inputs(const ln_editor *editor, const ln_node *node, const ln_pattern *pattern) {
    for (size_t i = 0; i < LN_PATTERN_INPUTS; i++)
        if (!match_tensor(editor, ln_input(node, i), pattern->inputs[1 + i]))
            return false;
    return true;
}

static bool match_swapped(const ln_editor *editor, const ln_node *node, const ln_pattern *pattern) {
    return match_tensor(editor, node->in[1], pattern->inputs[1]) &&
           match_tensor(editor, node->in[0], pattern->inputs[2]);
}

static bool is_later(const ln_editor *editor, const ln_tensor *a, const ln_tensor *b) {
    const ln_node *writer = ln_writer(editor, a), *other = ln_writer(editor, b);
    return writer && (!other || writer > other);
}

bool ln_match(const ln_editor *editor, ln_node *node, const ln_pattern *pattern) {
    if (!(pattern->test ? pattern->test(node) : ln_is(node, pattern->code)) || ln_has_effects(node))
        return false;
    if (pattern->node)
        *pattern->node = node;
    switch (pattern->kind) {
    case LN_PATTERN_EITHER_ORDER: return match_inputs(editor, node, pattern) || match_swapped(editor, node, pattern);
    case LN_PATTERN_LATER_FIRST:
        return is_later(editor, node->in[1], node->in[0]) ? match_swapped(editor, node, pattern)
                                                          : match_inputs(editor, node, pattern);
    default: return match_inputs(editor, node, pattern);
    }
}
