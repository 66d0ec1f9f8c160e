/* Wraps the user's functions in an ln_op, which the rest of the library treats like any other. */
#include "linnet/custom.h"

#include <stdlib.h>

#include "formats/flexbuffer.h"
#include "runtime/options.h"

struct ln_registration {
    ln_registration *next;
    linnet_custom_op op;
    char name[];
};

struct linnet_call {
    const ln_node *node;
    ln_node *inferred; /* The same node, during `infer` only. */
    linnet_error *err;
    bool explained;
};

/* The first release's struct ends here. */
#define LEAST_STRUCT_SIZE (offsetof(linnet_custom_op, flags) + sizeof(uint32_t))

static bool uses_later_features(const linnet_custom_op *op) {
    for (size_t i = sizeof *op; i < op->struct_size; i++)
        if (((const uint8_t *)op)[i])
            return true;
    return op->flags & ~LINNET_CUSTOM_STATEFUL;
}

linnet_status linnet_options_add_operator(linnet_options *options, const linnet_custom_op *op, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!options || !op)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the options or the operator is NULL");
    if (op->struct_size < LEAST_STRUCT_SIZE)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "struct_size must be sizeof(linnet_custom_op)");
    if (!op->name || !*op->name || !op->run)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "a custom operator needs a name and a run function");
    if (uses_later_features(op))
        return ln_fail(error, LINNET_UNSUPPORTED, "operator %.100s uses features of a later release", op->name);
    size_t name_size = strlen(op->name) + 1;
    ln_registration *entry = calloc(1, sizeof *entry + name_size);
    if (!entry)
        return ln_fail(error, LINNET_OUT_OF_MEMORY, "out of memory: could not register an operator");
    memcpy(&entry->op, op, ln_min(op->struct_size, sizeof *op));
    memcpy(entry->name, op->name, name_size);
    entry->next = options->custom_ops;
    options->custom_ops = entry;
    return LINNET_OK;
}

void ln_free_registrations(ln_registration *list) {
    while (list) {
        ln_registration *next = list->next;
        free(list);
        list = next;
    }
}

/* A node's attributes are the user's struct. */
static linnet_status invoke(linnet_custom_fn *function, linnet_call call) {
    linnet_status status = function(((const linnet_custom_op *)call.node->attrs)->user, &call);
    if (status != LINNET_OK && !call.explained)
        ln_set_error(call.err, status, "the custom operator failed: %s", linnet_status_name(status));
    if (status != LINNET_OK)
        call.err->status = status;
    return status;
}

static linnet_status custom_check(const ln_node *node, linnet_error *err) {
    for (size_t i = 0; i < node->out_count; i++)
        if (!linnet_type_bits(node->out[i]->type))
            return ln_fail(err, LINNET_UNSUPPORTED, "a custom operator cannot have a %s output",
                           linnet_type_name(node->out[i]->type));
    return LINNET_OK;
}

static linnet_status custom_infer(ln_node *node, linnet_error *err) {
    const linnet_custom_op *op = node->attrs;
    for (size_t i = 0; i < node->out_count; i++)
        node->out[i]->shape = node->source->subgraphs[node->subgraph].tensors[node->out[i]->index].shape;
    return op->infer ? invoke(op->infer, (linnet_call){node, node, err, false}) : LINNET_OK;
}

static linnet_status custom_run(const ln_node *node, linnet_error *err) {
    return invoke(((const linnet_custom_op *)node->attrs)->run, (linnet_call){node, NULL, err, false});
}

static linnet_status bind(ln_node *node, const linnet_custom_op *given, ln_arena *arena, linnet_error *err) {
    ln_op *op;
    linnet_custom_op *copy;
    LN_NEW(op, arena, 1, err);
    LN_NEW(copy, arena, 1, err);
    *copy = *given;
    copy->name = node->name;
    *op = (ln_op){.code = LN_OP_CUSTOM,
                  .custom_name = node->name,
                  .max_inputs = LN_MANY,
                  .max_outputs = LN_MANY,
                  .optional_inputs = UINT32_MAX,
                  .value_inputs = given->value_inputs,
                  .traits = given->state_size || given->flags & LINNET_CUSTOM_STATEFUL ? LN_STATEFUL : 0,
                  .types = UINT32_MAX,
                  .attrs_size = sizeof *copy,
                  .state_size = given->state_size,
                  .check = custom_check,
                  .infer = custom_infer,
                  .reference = custom_run};
    node->op = op;
    node->attrs = copy;
    return LINNET_OK;
}

linnet_status ln_bind_custom_ops(ln_graph *graph, const ln_registration *list, ln_arena *arena, linnet_error *err) {
    for (size_t s = 0; s < graph->subgraph_count; s++)
        for (size_t n = 0; n < graph->subgraphs[s].node_count; n++) {
            ln_node *node = &graph->subgraphs[s].nodes[n];
            const ln_registration *entry = !node->op || node->op->custom_name ? list : NULL;
            while (entry && strcmp(entry->name, node->name) != 0)
                entry = entry->next;
            if (entry)
                LN_TRY(bind(node, &entry->op, arena, err));
        }
    return LINNET_OK;
}

size_t linnet_call_input_count(const linnet_call *call) { return call->node->in_count; }
size_t linnet_call_output_count(const linnet_call *call) { return call->node->out_count; }
const linnet_tensor *linnet_call_input(const linnet_call *call, size_t input) { return ln_input(call->node, input); }

const linnet_tensor *linnet_call_output(const linnet_call *call, size_t output) {
    return output < call->node->out_count ? call->node->out[output] : NULL;
}

const void *linnet_call_input_data(const linnet_call *call, size_t input) {
    const ln_tensor *tensor = ln_input(call->node, input);
    return tensor && (!call->inferred || tensor->constant || ln_reads_value(call->node, input)) ? tensor->data : NULL;
}

const void *linnet_call_options(const linnet_call *call, size_t *size) {
    if (size)
        *size = call->node->custom_options.count;
    return call->node->custom_options.items;
}

static ln_flex find_option(const linnet_call *call, const char *key) {
    ln_flex map = ln_flex_root(call->node->custom_options.items, call->node->custom_options.count);
    return key ? ln_flex_find(&map, key) : (ln_flex){.kind = LN_FLEX_NONE};
}

bool linnet_call_option_number(const linnet_call *call, const char *key, size_t index, double *value) {
    ln_flex found = find_option(call, key);
    if (found.kind == LN_FLEX_VECTOR || index)
        found = ln_flex_at(&found, index);
    if (found.kind == LN_FLEX_NUMBER && value)
        *value = found.real;
    return found.kind == LN_FLEX_NUMBER;
}

const char *linnet_call_option_text(const linnet_call *call, const char *key, size_t *length) {
    ln_flex found = find_option(call, key);
    if (length)
        *length = found.kind == LN_FLEX_BYTES ? found.count : 0;
    return found.kind == LN_FLEX_BYTES ? (const char *)found.items : NULL;
}

linnet_status linnet_call_fail(linnet_call *call, linnet_status status, const char *message) {
    call->explained = true;
    return ln_fail(call->err, status, "%s", message ? message : linnet_status_name(status));
}

linnet_status linnet_call_set_output_shape(linnet_call *call, size_t output, const int32_t *dims, size_t rank) {
    if (!call->inferred)
        return linnet_call_fail(call, LINNET_BAD_ARGUMENT, "a shape can be set only in infer");
    if (output >= call->node->out_count)
        return linnet_call_fail(call, LINNET_BAD_MODEL, "the node has fewer outputs than its operator sets");
    if (rank > LINNET_MAX_RANK || (rank && !dims))
        return linnet_call_fail(call, LINNET_BAD_ARGUMENT, "an output's rank is above the limit, or its dims are NULL");
    ln_shape shape = {.rank = (int32_t)rank};
    ln_copy(shape.dims, dims, rank * sizeof *dims);
    call->inferred->out[output]->shape = shape;
    return LINNET_OK;
}

linnet_status linnet_call_reserve_scratch(linnet_call *call, size_t size) {
    if (!call->inferred)
        return linnet_call_fail(call, LINNET_BAD_ARGUMENT, "scratch can be reserved only in infer");
    call->inferred->scratch_bytes = size;
    return LINNET_OK;
}

void *linnet_call_output_data(linnet_call *call, size_t output) {
    return !call->inferred && output < call->node->out_count ? call->node->out[output]->data : NULL;
}

void *linnet_call_scratch(linnet_call *call) {
    return !call->inferred && call->node->scratch_bytes ? call->node->scratch : NULL;
}

void *linnet_call_state(linnet_call *call) {
    return !call->inferred && call->node->op->state_size ? call->node->state : NULL;
}
