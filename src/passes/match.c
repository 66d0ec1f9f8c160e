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

bool ln_match(const ln_editor *editor, ln_node *node, const ln_pattern *pattern) {
    if (!(pattern->test ? pattern->test(node) : ln_is(node, pattern->code)) || ln_has_effects(node))
        return false;
    if (pattern->node)
        *pattern->node = node;
    const ln_pattern *const *inputs = pattern->inputs + 1;
    size_t matched = 0;
    while (matched < LN_PATTERN_INPUTS && match_tensor(editor, ln_input(node, matched), inputs[matched]))
        matched++;
    if (matched == LN_PATTERN_INPUTS)
        return true;
    return pattern->kind == LN_PATTERN_EITHER_ORDER && match_tensor(editor, node->in[1], inputs[0]) &&
           match_tensor(editor, node->in[0], inputs[1]);
}
