#include "host_graph.h"

#include <stdlib.h>
#include <string.h>

linnet_status open_host_graph(host_graph *graph, tfl_context *context, linnet_error *error) {
    *graph = (host_graph){.context = context};
    tfl_ints *plan;
    if (context->get_execution_plan(context, &plan) != TFL_OK)
        return FAIL(error, LINNET_SYSTEM_ERROR, "the host does not list its nodes");
    graph->plan = tfl_new_ints(plan->data, (size_t)plan->size);
    graph->numbered = tfl_new_ints(NULL, context->tensor_count);
    graph->inputs = tfl_new_ints(NULL, context->tensor_count);
    graph->tensors = calloc(context->tensor_count + 1, sizeof *graph->tensors);
    if (!graph->plan || !graph->numbered || !graph->inputs || !graph->tensors)
        return OUT_OF_MEMORY(error);
    graph->numbered->size = 0;
    for (size_t i = 0; i < context->tensor_count; i++)
        graph->tensors[i] = (host_tensor){.number = -1, .weight_node = -1};
    return LINNET_OK;
}

void close_host_graph(host_graph *graph) {
    free(graph->plan);
    free(graph->numbered);
    free(graph->inputs);
    free(graph->tensors);
}

/* The host shows them only as those of a partition that holds every node. */
bool find_outputs(host_graph *graph) {
    tfl_context *context = graph->context;
    tfl_partition *partitions;
    int count = 0;
    bool is_shown =
        context->preview_partitions && context->preview_partitions(context, graph->plan, &partitions, &count) == TFL_OK;
    for (size_t i = 0; !is_shown && i < context->tensor_count; i++)
        graph->tensors[i].is_output = true;
    for (int p = 0; is_shown && p < count; p++)
        for (int32_t i = 0; i < partitions[p].outputs->size; i++)
            graph->tensors[partitions[p].outputs->data[i]].is_output = true;
    return is_shown && count == 1;
}

/* A custom operator that is called "ADD" is not the builtin one. */
static const char *custom_name(const char *name) {
    for (int32_t code = 0; name && linnet_builtin_operator_name(code); code++)
        if (strcmp(name, linnet_builtin_operator_name(code)) == 0)
            return "CUSTOM";
    return name;
}

host_node find_node(tfl_context *context, int32_t index) {
    static const tfl_ints none = {0};
    static const tfl_node no_node = {.inputs = (tfl_ints *)&none, .outputs = (tfl_ints *)&none};
    static const tfl_registration no_registration = {0};
    tfl_node *node;
    tfl_registration *registration;
    if (context->get_node(context, index, &node, &registration) != TFL_OK)
        return (host_node){"", &no_node, &no_registration};
    int32_t code = registration->builtin_code;
    const char *op =
        code == TFL_OP_CUSTOM ? custom_name(registration->custom_name) : linnet_builtin_operator_name(code);
    return (host_node){op ? op : "", node, registration};
}

bool is_op(host_node node, const char *name) { return strcmp(node.op, name) == 0; }

bool is_constant(const tfl_tensor *tensor) { return tensor->memory == TFL_CONSTANT; }
