/* Moves the reads of variables to the front and the assignments to the back. Each access ends a segment, so a streaming
 * model would otherwise be cut into a piece for every layer. No access passes a call, or another access to its variable
 * unless both are reads. */
#include "ops/control.h"
#include "passes/passes.h"

typedef enum place { FRONT, MIDDLE, BACK, PLACES } place;

/* Variables whose names have the same hash count as one, which only keeps some accesses where they are. */
typedef struct variable {
    uint64_t hash;
    bool is_used;
    const ln_node *first_assignment, *last_access; /* Within the current stretch, if they lie in it. */
} variable;

typedef struct ordering {
    const ln_editor *editor;
    variable *variables; /* A hash table that is never full. */
    size_t variable_slots;
    ln_node *ordered;
} ordering;

static bool is_access(const ln_node *node) {
    return ln_is(node, LN_OP_READ_VARIABLE) || ln_is(node, LN_OP_ASSIGN_VARIABLE);
}

/* NULL if the handle comes from elsewhere, and so may be any variable's. */
static variable *variable_of(const ordering *o, const ln_node *access) {
    const ln_node *maker = ln_writer(o->editor, access->in[0]);
    if (!maker || !ln_is(maker, LN_OP_VAR_HANDLE))
        return NULL;
    const ln_handle_attrs *name = maker->attrs;
    uint64_t hash = ln_hash(name->shared_name.items, name->shared_name.count,
                            ln_hash(name->container.items, name->container.count, 0));
    size_t slot = (size_t)(hash % o->variable_slots);
    while (o->variables[slot].is_used && o->variables[slot].hash != hash)
        slot = (slot + 1) % o->variable_slots;
    o->variables[slot].hash = hash;
    o->variables[slot].is_used = true;
    return &o->variables[slot];
}

/* The value of a variable tensor may change before a later assignment would read it. */
static bool ends_stretch(const ordering *o, const ln_node *node) {
    if (is_access(node))
        return !variable_of(o, node) || node->in[node->in_count - 1]->variable;
    return node->op->traits & LN_RUNTIME && !ln_is(node, LN_OP_VAR_HANDLE);
}

static void note_access(const ordering *o, const ln_node *first, const ln_node *node) {
    variable *v = variable_of(o, node);
    if (v->last_access && v->last_access < first)
        v->first_assignment = NULL;
    if (!v->first_assignment && ln_is(node, LN_OP_ASSIGN_VARIABLE))
        v->first_assignment = node;
    v->last_access = node;
}

static place place_of(const ordering *o, const ln_node *node) {
    if (!is_access(node))
        return ln_is(node, LN_OP_VAR_HANDLE) ? FRONT : MIDDLE;
    const variable *v = variable_of(o, node);
    if (ln_is(node, LN_OP_READ_VARIABLE))
        return !v->first_assignment || node < v->first_assignment ? FRONT : MIDDLE;
    return node == v->last_access ? BACK : MIDDLE;
}

static void order_stretch(const ordering *o, const ln_node *first, const ln_node *end) {
    ln_node *next = o->ordered + (first - o->editor->subgraph.nodes);
    for (const ln_node *node = first; node < end; node++)
        if (is_access(node))
            note_access(o, first, node);
    for (place each = FRONT; each < PLACES; each++)
        for (const ln_node *node = first; node < end; node++)
            if (place_of(o, node) == each)
                *next++ = *node;
}

linnet_status ln_pass_order_variables(ln_editor *editor) {
    ln_node *nodes = editor->subgraph.nodes, *end = nodes + editor->subgraph.node_count;
    ordering o = {.editor = editor};
    for (const ln_node *node = nodes; node < end; node++)
        o.variable_slots += ln_is(node, LN_OP_VAR_HANDLE) ? 2 : 0;
    if (!o.variable_slots)
        return LINNET_OK;
    LN_NEW(o.variables, editor->scratch, o.variable_slots, editor->err);
    LN_NEW(o.ordered, editor->scratch, editor->subgraph.node_count, editor->err);
    ln_copy(o.ordered, nodes, editor->subgraph.node_count * sizeof *nodes);
    for (const ln_node *first = nodes, *node = nodes; first < end; node++)
        if (node == end || ends_stretch(&o, node)) {
            order_stretch(&o, first, node);
            first = node == end ? end : node + 1;
        }
    /* The editor's writers are out of date from here on, and nothing asks for them. */
    ln_copy(nodes, o.ordered, editor->subgraph.node_count * sizeof *nodes);
    return LINNET_OK;
}
