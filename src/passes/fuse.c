/* Replaces several nodes by one that keeps them as its parts. */
#include "passes/editor.h"

/* Counting the parts of parts. It bounds the time of a fusion, and the depth of all that walks over parts. */
enum { MOST_PARTS = 64 };

typedef struct region {
    ln_node *nodes[MOST_PARTS]; /* In the order in which they run. */
    size_t count, unfused_count;
} region;

/* Adds a node, and in front of it all that it needs to get from the fused node's inputs to its own. */
static bool collect(const ln_editor *editor, const ln_fusion *fusion, ln_node *node, region *r) {
    size_t place = 0;
    while (place < r->count && r->nodes[place] < node)
        place++;
    if (place < r->count && r->nodes[place] == node)
        return true;
    r->unfused_count += ln_count_unfused(node);
    if (r->unfused_count > MOST_PARTS || ln_has_effects(node) || node->out[0]->replaces)
        return false;
    memmove(r->nodes + place + 1, r->nodes + place, (r->count++ - place) * sizeof(ln_node *));
    r->nodes[place] = node;
    for (size_t i = 0; i < node->in_count; i++) {
        const ln_tensor *input = node->in[i];
        /* A value that a shape rule has read was settled when the plan was made, and is as good as a constant. */
        if (!input || input->constant || ln_reads_value(node, i) ||
            ln_occurrences(input, fusion->inputs, fusion->input_count))
            continue;
        if (!ln_writer(editor, input) || !collect(editor, fusion, ln_writer(editor, input), r))
            return false;
    }
    return true;
}

/* Whether only the last node has outputs that are read outside. */
static bool is_closed(const ln_editor *editor, const region *r) {
    for (size_t n = 0; n + 1 < r->count; n++)
        for (size_t i = 0; i < r->nodes[n]->out_count; i++) {
            const ln_tensor *output = r->nodes[n]->out[i];
            size_t inside = 0;
            for (size_t later = n + 1; later < r->count; later++)
                inside += ln_occurrences(output, r->nodes[later]->in, r->nodes[later]->in_count);
            if (inside != ln_readers(editor, output))
                return false;
        }
    return true;
}

/* The first of the nodes before which all inputs are computed. The fused node thus stays close to what feeds it. */
static ln_node *earliest_place(const ln_editor *editor, const ln_fusion *fusion, const region *r) {
    size_t place = 0;
    for (size_t i = 0; i < fusion->input_count; i++) {
        const ln_node *writer = fusion->inputs[i] ? ln_writer(editor, fusion->inputs[i]) : NULL;
        while (writer && place + 1 < r->count && r->nodes[place] < writer)
            place++;
    }
    return r->nodes[place];
}

static bool loses_an_input_before(const ln_editor *editor, const ln_fusion *fusion, const ln_node *place) {
    for (size_t i = 0; i < fusion->input_count; i++) {
        const ln_node *overwriter = fusion->inputs[i] ? editor->uses[fusion->inputs[i]->index].overwriter : NULL;
        if (overwriter && overwriter < place)
            return true;
    }
    return false;
}

linnet_status ln_fuse(ln_editor *editor, ln_node *last, const ln_fusion *fusion) {
    region r = {.count = 0};
    if (!collect(editor, fusion, last, &r) || !is_closed(editor, &r))
        return LINNET_OK;
    ln_node *place = earliest_place(editor, fusion, &r), fused = *r.nodes[0];
    if (loses_an_input_before(editor, fusion, place))
        return LINNET_OK;
    fused.op = fusion->op;
    fused.attrs = fusion->attrs;
    if (fusion->attrs && !ln_edit_attrs(editor, &fused))
        return LINNET_OUT_OF_MEMORY;
    LN_NEW(fused.in, editor->arena, fusion->input_count, editor->err);
    ln_copy(fused.in, fusion->inputs, fusion->input_count * sizeof(ln_tensor *));
    fused.in_count = fusion->input_count;
    fused.out = last->out;
    fused.out_count = last->out_count;
    LN_NEW(fused.parts, editor->arena, r.count, editor->err);
    fused.part_count = r.count;
    for (size_t p = 0; p < r.count; p++)
        fused.parts[p] = *r.nodes[p];

    ln_drop_node(editor, r.nodes[0]);
    for (size_t p = 1; p < r.count; p++)
        LN_TRY(ln_absorb_node(editor, &fused, r.nodes[p]));
    *place = fused;
    ln_count_uses(editor, place);
    return ln_infer_node(place, editor->err);
}
