/* The host's C interface does not tell the order of a subgraph's inputs and outputs. Shapes cannot tell it in general,
 * since a call resizes its subgraph. But the converter's decompositions can be recognized, and they follow two rules:
 * argument N is tensor N, with a name that ends in "_argN", and the recorded shapes are those of the call. */
#include "decomposition.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "resources.h"

#define UNKNOWN_ORDER(error, what) FAIL(error, LINNET_UNSUPPORTED, "the host does not tell the order of its " what)

int32_t decomposition_index(composite call) {
    const tfl_composite *options = call.node->builtin_data;
    return options ? options->subgraph : -1;
}

static bool are_alike(const tfl_tensor *a, const tfl_tensor *b) {
    return a->type == b->type && a->dims && b->dims && a->dims->size == b->dims->size &&
           memcmp(a->dims->data, b->dims->data, (size_t)a->dims->size * sizeof *a->dims->data) == 0;
}

static bool is_named_as_argument(const tfl_tensor *tensor, int32_t position) {
    char ending[sizeof "_arg-2147483648"];
    snprintf(ending, sizeof ending, "_arg%d", position);
    const char *last_word = tensor->name ? strrchr(tensor->name, '_') : NULL;
    return last_word && strcmp(last_word, ending) == 0;
}

static linnet_status find_arguments(composite call, decomposition *body, linnet_error *error) {
    const tfl_ints *given = call.node->inputs;
    const tfl_context *context = body->graph.context;
    for (int32_t i = 0; i < given->size; i++) {
        if (given->data[i] < 0 || (size_t)i >= context->tensor_count ||
            !is_named_as_argument(&context->tensors[i], i) ||
            !are_alike(&context->tensors[i], &call.context->tensors[given->data[i]]))
            return UNKNOWN_ORDER(error, "arguments");
        body->inputs->data[i] = i;
    }
    return LINNET_OK;
}

/* -1 unless just one of the graph's outputs is like `wanted`. */
static int32_t find_result(const host_graph *graph, const tfl_tensor *wanted) {
    int32_t found = -1, count = 0;
    for (int32_t i = 0; (size_t)i < graph->context->tensor_count; i++)
        if (graph->tensors[i].is_output && are_alike(&graph->context->tensors[i], wanted)) {
            found = i;
            count++;
        }
    return count == 1 ? found : -1;
}

static linnet_status find_results(composite call, decomposition *body, linnet_error *error) {
    host_graph *graph = &body->graph;
    const tfl_ints *wanted = call.node->outputs;
    if (!find_outputs(graph))
        return UNKNOWN_ORDER(error, "results");
    for (int32_t i = 0; i < wanted->size; i++) {
        int32_t result = wanted->data[i] < 0 ? -1 : find_result(graph, &call.context->tensors[wanted->data[i]]);
        if (result < 0)
            return UNKNOWN_ORDER(error, "results");
        graph->tensors[result].is_output = false; /* The host hides a result that is an argument passed through. */
        body->outputs->data[i] = result;
    }
    return LINNET_OK;
}

linnet_status open_decomposition(const host_graph *claimed, composite call, decomposition *body, linnet_error *error) {
    *body = (decomposition){.index = -1};
    tfl_context *context;
    int32_t index = decomposition_index(call);
    /* A host that has composites is newer than this call, even if it has not been measured yet. */
    if (!claimed->context->acquire_subgraph ||
        claimed->context->acquire_subgraph(claimed->context, index, &context) != TFL_OK)
        return FAIL(error, LINNET_UNSUPPORTED, "the host does not show its decomposition");
    /* Releasing one of these would end the host's answers about it. */
    if (context == claimed->context || (claimed->initializer && context == claimed->initializer->context))
        return FAIL(error, LINNET_BAD_MODEL, "its decomposition is its caller, or an initializer");
    body->index = index;
    TRY(open_host_graph(&body->graph, context, error));
    body->graph.is_current = true;
    if (any_uses_resources(&body->graph))
        return FAIL(error, LINNET_UNSUPPORTED, "its decomposition uses a variable or a table of the host's");
    body->inputs = tfl_new_ints(NULL, (size_t)call.node->inputs->size);
    body->outputs = tfl_new_ints(NULL, (size_t)call.node->outputs->size);
    if (!body->inputs || !body->outputs)
        return OUT_OF_MEMORY(error);
    TRY(find_arguments(call, body, error));
    return find_results(call, body, error);
}

void close_decomposition(const host_graph *claimed, decomposition *body) {
    if (body->index >= 0)
        claimed->context->release_subgraph(claimed->context, body->index);
    close_host_graph(&body->graph);
    free(body->inputs);
    free(body->outputs);
}
