#include "resources.h"

#include "kernel.h"

static bool is_resource(const tfl_context *context, int32_t tensor) {
    return tensor >= 0 && context->tensors[tensor].type == TFL_RESOURCE;
}

static bool has_resource(const tfl_context *context, const tfl_ints *tensors) {
    for (int32_t i = 0; i < tensors->size; i++)
        if (is_resource(context, tensors->data[i]))
            return true;
    return false;
}

/* Early converters numbered variables with plain integers. */
static bool accesses_variable(host_node node) { return is_op(node, "READ_VARIABLE") || is_op(node, "ASSIGN_VARIABLE"); }

bool uses_resources(const tfl_context *context, host_node node) {
    return has_resource(context, node.node->inputs) || has_resource(context, node.node->outputs) ||
           accesses_variable(node) || is_op(node, "CALL_ONCE");
}

bool any_uses_resources(const host_graph *graph) {
    for (int32_t i = 0; i < graph->plan->size; i++)
        if (uses_resources(graph->context, find_node(graph->context, graph->plan->data[i])))
            return true;
    return false;
}

int32_t find_initializer(const host_graph *graph) {
    for (int32_t i = 0; i < graph->plan->size; i++) {
        host_node node = find_node(graph->context, graph->plan->data[i]);
        if (is_op(node, "CALL_ONCE") && node.node->builtin_data)
            return *(const int32_t *)node.node->builtin_data;
    }
    return -1;
}

/* Whether its own nodes make every handle, and one CALL_ONCE at most fills them. */
static bool is_self_contained(const host_graph *graph) {
    size_t made = 0, handles = 0, calls = 0;
    for (int32_t i = 0; i < graph->plan->size; i++) {
        host_node node = find_node(graph->context, graph->plan->data[i]);
        if (accesses_variable(node) && !has_resource(graph->context, node.node->inputs))
            return false;
        made += is_op(node, "VAR_HANDLE") || is_op(node, "HASHTABLE");
        calls += is_op(node, "CALL_ONCE");
    }
    for (size_t i = 0; i < graph->context->tensor_count; i++) {
        if (!is_resource(graph->context, (int32_t)i))
            continue;
        if (graph->tensors[i].is_output)
            return false;
        handles++;
    }
    return made == handles && calls <= 1;
}

static resource_scope relation_to(tfl_context *other, const tfl_context *context) {
    tfl_ints *plan;
    if (other->get_execution_plan(other, &plan) == TFL_OK && plan->size == 1 &&
        runs_initializer(find_node(other, plan->data[0]), context))
        return RESOURCES_DELEGATED;
    for (size_t i = 0; i < other->tensor_count; i++)
        if (is_resource(other, (int32_t)i))
            return RESOURCES_SHARED;
    return RESOURCES_PRIVATE;
}

static void report_nothing(tfl_context *context, const char *format, ...) {
    (void)context;
    (void)format;
}

/* The only way to count subgraphs is to ask for one too many, which the host would report to the user. */
static bool acquire_quietly(tfl_context *context, int index, tfl_context **subgraph) {
    void (*report)(tfl_context *, const char *, ...) = context->report_error;
    context->report_error = report_nothing;
    bool exists = context->acquire_subgraph(context, index, subgraph) == TFL_OK;
    context->report_error = report;
    return exists;
}

resource_scope find_resource_scope(const host_graph *graph) {
    if (!graph->is_current)
        return RESOURCES_SHARED;
    tfl_context *context = graph->context, *other;
    int32_t initializer = find_initializer(graph);
    resource_scope scope = is_self_contained(graph) ? RESOURCES_PRIVATE : RESOURCES_SHARED;
    for (int i = 0; scope != RESOURCES_DELEGATED && acquire_quietly(context, i, &other); i++) {
        resource_scope relation =
            other == context || i == initializer ? RESOURCES_PRIVATE : relation_to(other, context);
        scope = relation == RESOURCES_PRIVATE ? scope : relation;
        context->release_subgraph(context, i);
    }
    return scope;
}
