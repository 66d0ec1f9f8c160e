/* Turns some of the host's nodes into a model. */
#include <stdlib.h>

#include "decomposition.h"

/* The model's subgraphs are the nodes themselves, the initializer if they call it, and then these decompositions. */
typedef struct callees {
    composite *calls; /* The first call of each. */
    size_t count;
    int32_t first_number;
} callees;

/* One subgraph of the model, while it is built. */
typedef struct draft {
    host_graph *graph;
    linnet_builder *builder;
    callees *callees;
    linnet_error *error;
} draft;

enum { INITIALIZER_NUMBER = 1 };

static linnet_status add_node(draft *d, int32_t index);

static linnet_status add_tensor(draft *d, int32_t index, bool is_read) {
    host_graph *graph = d->graph;
    host_tensor *known = &graph->tensors[index];
    if (known->number >= 0)
        return LINNET_OK;
    /* Weights are made anew in each partition that reads them. Arriving as inputs, they would be packed on each run. */
    if (is_read && known->weight_node >= 0)
        return add_node(d, known->weight_node);
    graph->numbered->data[graph->numbered->size++] = index;
    if (is_read && !is_constant(&graph->context->tensors[index]))
        graph->inputs->data[graph->inputs->size++] = index;
    return describe_tensor(graph->context, index, d->builder, &known->number, d->error);
}

/* Adds the tensors that are new, and gives the numbers of all. The caller frees `*numbers`. */
static linnet_status add_tensors(draft *d, const tfl_ints *indices, bool are_read, tfl_ints **numbers) {
    int32_t count = indices ? indices->size : 0;
    *numbers = tfl_new_ints(NULL, (size_t)count);
    if (!*numbers)
        return OUT_OF_MEMORY(d->error);
    for (int32_t i = 0; i < count; i++) {
        int32_t index = indices->data[i];
        if (index >= 0)
            TRY(add_tensor(d, index, are_read));
        (*numbers)->data[i] = index < 0 ? -1 : d->graph->tensors[index].number;
    }
    return LINNET_OK;
}

typedef struct operands {
    tfl_ints *inputs, *outputs, *intermediates;
} operands;

/* Gives the model's number for the subgraph that a node calls, which is described later. -1 if there will be none. */
static linnet_status number_callee(draft *d, host_node node, int32_t *number) {
    *number = is_op(node, "CALL_ONCE") && d->graph->initializer ? INITIALIZER_NUMBER : -1;
    if (!is_op(node, "STABLEHLO_COMPOSITE"))
        return LINNET_OK;
    callees *known = d->callees;
    composite call = {d->graph->context, node.node};
    size_t position = 0;
    while (position < known->count && decomposition_index(known->calls[position]) != decomposition_index(call))
        position++;
    *number = known->first_number + (int32_t)position;
    if (position < known->count)
        return LINNET_OK;
    composite *longer = realloc(known->calls, (known->count + 1) * sizeof *longer);
    if (!longer)
        return OUT_OF_MEMORY(d->error);
    known->calls = longer;
    known->calls[known->count++] = call;
    return LINNET_OK;
}

static linnet_status add_node_with(draft *d, host_node node, operands *o) {
    TRY(add_tensors(d, node.node->inputs, true, &o->inputs));
    TRY(add_tensors(d, node.node->outputs, false, &o->outputs));
    TRY(add_tensors(d, node.node->intermediates, false, &o->intermediates));
    TRY(linnet_builder_add_node(d->builder, node.op, o->inputs->data, (size_t)o->inputs->size, o->outputs->data,
                                (size_t)o->outputs->size, d->error));
    TRY(linnet_builder_set_intermediates(d->builder, o->intermediates->data, (size_t)o->intermediates->size, d->error));
    TRY(linnet_builder_set_operator_version(d->builder, node.registration->version, d->error));
    int32_t callee;
    TRY(number_callee(d, node, &callee));
    return describe_attributes(d->graph, node, callee, d->builder, d->error);
}

static linnet_status add_node(draft *d, int32_t index) {
    operands o = {0};
    linnet_status status = add_node_with(d, find_node(d->graph->context, index), &o);
    free(o.inputs);
    free(o.outputs);
    free(o.intermediates);
    return status;
}

typedef linnet_status set_ends_fn(linnet_builder *, const int32_t *, size_t, linnet_error *);

static linnet_status set_ends(draft *d, const tfl_ints *indices, set_ends_fn *set) {
    tfl_ints *numbers;
    linnet_status status = add_tensors(d, indices, true, &numbers);
    if (status == LINNET_OK)
        status = set(d->builder, numbers->data, (size_t)numbers->size, d->error);
    free(numbers);
    return status;
}

static bool is_weight(const host_graph *graph, int32_t tensor) {
    return tensor >= 0 && graph->tensors[tensor].weight_node >= 0;
}

/* The subgraph's inputs are `inputs`, which may be NULL, and then whatever else it reads and does not compute. */
static linnet_status fill_subgraph(draft *d, const int32_t *nodes, size_t node_count, const tfl_ints *inputs,
                                   const tfl_ints *outputs) {
    for (int32_t i = 0; inputs && i < inputs->size; i++)
        TRY(add_tensor(d, inputs->data[i], true));
    for (size_t i = 0; i < node_count; i++) {
        const tfl_ints *results = find_node(d->graph->context, nodes[i]).node->outputs;
        if (results->size != 1 || !is_weight(d->graph, results->data[0]))
            TRY(add_node(d, nodes[i]));
    }
    TRY(set_ends(d, outputs, linnet_builder_set_outputs));
    return set_ends(d, d->graph->inputs, linnet_builder_set_inputs);
}

static linnet_status add_subgraph(draft *d, const int32_t *nodes, size_t node_count, const tfl_ints *inputs,
                                  const tfl_ints *outputs) {
    host_graph *graph = d->graph;
    graph->inputs->size = 0;
    linnet_status status = fill_subgraph(d, nodes, node_count, inputs, outputs);
    while (graph->numbered->size)
        graph->tensors[graph->numbered->data[--graph->numbered->size]].number = -1;
    return status;
}

static linnet_status add_whole_graph(const draft *caller, host_graph *graph, const tfl_ints *inputs,
                                     const tfl_ints *outputs) {
    draft d = *caller;
    d.graph = graph;
    TRY(linnet_builder_next_subgraph(d.builder, d.error));
    return add_subgraph(&d, graph->plan->data, (size_t)graph->plan->size, inputs, outputs);
}

static linnet_status add_decomposition(const draft *caller, composite call) {
    decomposition body;
    linnet_status status = open_decomposition(caller->graph, call, &body, caller->error);
    if (status == LINNET_OK)
        status = add_whole_graph(caller, &body.graph, body.inputs, body.outputs);
    close_decomposition(caller->graph, &body);
    return status;
}

static bool calls_initializer(const host_graph *graph, const int32_t *nodes, size_t node_count) {
    for (size_t i = 0; graph->initializer && i < node_count; i++)
        if (is_op(find_node(graph->context, nodes[i]), "CALL_ONCE"))
            return true;
    return false;
}

static linnet_status build(draft *d, const int32_t *nodes, size_t node_count, const tfl_ints *outputs,
                           description *result) {
    result->outputs = tfl_new_ints(NULL, (size_t)outputs->size);
    if (!result->outputs)
        return OUT_OF_MEMORY(d->error);
    result->outputs->size = 0;
    /* The host lists a weight as an output if a later partition reads it, but that one makes its own. */
    for (int32_t i = 0; i < outputs->size; i++)
        if (!is_weight(d->graph, outputs->data[i]))
            result->outputs->data[result->outputs->size++] = outputs->data[i];
    TRY(linnet_builder_create(NULL, &d->builder, d->error));
    bool has_initializer = calls_initializer(d->graph, nodes, node_count);
    d->callees->first_number = INITIALIZER_NUMBER + has_initializer;
    TRY(add_subgraph(d, nodes, node_count, NULL, result->outputs));
    if (has_initializer)
        TRY(add_whole_graph(d, d->graph->initializer, NULL, NULL));
    for (size_t i = 0; i < d->callees->count; i++) /* The list grows by the composites inside decompositions. */
        TRY(add_decomposition(d, d->callees->calls[i]));
    result->inputs = tfl_new_ints(d->graph->inputs->data, (size_t)d->graph->inputs->size);
    return result->inputs ? linnet_builder_finish(d->builder, &result->model, d->error) : OUT_OF_MEMORY(d->error);
}

linnet_status describe_nodes(host_graph *graph, const int32_t *nodes, size_t node_count, const tfl_ints *outputs,
                             description *result, linnet_error *error) {
    *result = (description){0};
    callees called = {0};
    draft d = {.graph = graph, .callees = &called, .error = error};
    linnet_status status = build(&d, nodes, node_count, outputs, result);
    linnet_builder_destroy(d.builder);
    free(called.calls);
    return status;
}

void free_description(description *described) {
    linnet_model_close(described->model);
    free(described->inputs);
    free(described->outputs);
}
