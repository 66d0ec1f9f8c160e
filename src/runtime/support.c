/* Says why a model cannot run: every missing operator at once, so that the user need not find them one by one. */
#include <stdio.h>

#include "runtime/program.h"

enum { MOST_LISTED = 48 };

typedef struct finding {
    const ln_node *first;
    size_t count;
    char reason[120];
} finding;

typedef struct findings {
    finding items[MOST_LISTED];
    size_t count, unlisted;
} findings;

static void note(findings *found, const ln_node *node, const char *reason) {
    for (size_t i = 0; i < found->count; i++) {
        finding *item = &found->items[i];
        if (strcmp(item->first->name, node->name) == 0 && strncmp(item->reason, reason, sizeof item->reason - 1) == 0) {
            item->count++;
            return;
        }
    }
    if (found->count == MOST_LISTED) {
        found->unlisted++;
        return;
    }
    finding *item = &found->items[found->count++];
    *item = (finding){node, 1, ""};
    ln_copy(item->reason, reason, ln_min(strlen(reason), sizeof item->reason - 1));
}

static const char *advice_for(const ln_node *node) {
    static const struct {
        const char *prefix, *advice;
    } known[] = {
        {"edgetpu-custom-op",
         "This file was compiled for a Coral Edge TPU and runs only there: use the model as it was "
         "before edgetpu_compiler"},
        {"ethos-u",
         "This file was compiled for an Ethos-U NPU and runs only there: use the model as it was before Vela"},
        {"Neutron", "This file was compiled for NXP's Neutron NPU and runs only there: use the model as it was before "
                    "the Neutron converter"},
        {"vsi-npu",
         "This file was compiled for a VeriSilicon NPU and runs only there: use the model as it was before that step"},
        {"XC_",
         "This file was compiled for an XMOS xcore and runs only there: use the model as it was before xcore-opt"},
        {"DISPATCH_OP", "This file was compiled for one vendor's NPU: use the model as it was before that step"},
        {"Flex", "Flex operators are full TensorFlow's (Select TF Ops): convert the model again with TFLITE_BUILTINS "
                 "only, or register them as custom operators"},
    };
    for (size_t i = 0; !node->op && i < LN_COUNT(known); i++)
        if (strncmp(node->name, known[i].prefix, strlen(known[i].prefix)) == 0)
            return known[i].advice;
    return NULL;
}

static linnet_status report(const findings *found, linnet_error *err) {
    const char *advice = NULL;
    ln_set_error(err, LINNET_UNSUPPORTED, "unsupported operator%s:", found->count > 1 ? "s" : "");
    for (size_t i = 0; i < found->count; i++) {
        const finding *item = &found->items[i];
        ln_append_error(err, "%s %.80s (node %d", i ? "," : "", item->first->name, item->first->index);
        if (item->first->subgraph)
            ln_append_error(err, " of subgraph %d", item->first->subgraph);
        if (item->count > 1)
            ln_append_error(err, " and %zu more", item->count - 1);
        ln_append_error(err, "%s%s)", *item->reason ? ": " : "", item->reason);
        advice = advice ? advice : advice_for(item->first);
    }
    if (found->unlisted)
        ln_append_error(err, ", and those of %zu more nodes", found->unlisted);
    if (advice)
        ln_append_error(err, ". %s", advice);
    return LINNET_UNSUPPORTED;
}

linnet_status ln_check_support(const ln_graph *graph, linnet_error *err) {
    findings found = {0};
    linnet_error problem;
    bool damaged = false;
    for (size_t s = 0; s < graph->subgraph_count; s++)
        for (size_t n = 0; n < graph->subgraphs[s].node_count; n++) {
            const ln_node *node = &graph->subgraphs[s].nodes[n];
            linnet_status status = node->op ? ln_check_node(node, &problem) : LINNET_UNSUPPORTED;
            if (status == LINNET_UNSUPPORTED) {
                note(&found, node, node->op ? problem.message : "");
            } else if (status != LINNET_OK && !damaged) {
                damaged = true;
                *err = problem;
                ln_blame_node(node, err);
            }
        }
    return found.count ? report(&found, err) : damaged ? err->status : LINNET_OK;
}

static linnet_status check_alone(ln_node node, const linnet_options *options, ln_arena *scratch, linnet_error *err) {
    ln_graph graph = {.subgraph_count = 1, .subgraphs = &(ln_subgraph){.node_count = 1, .nodes = &node}};
    LN_TRY(ln_bind_custom_ops(&graph, options ? options->custom_ops : NULL, scratch, err));
    if (node.op)
        return ln_check_node(&node, err);
    const char *advice = advice_for(&node);
    return ln_fail(err, LINNET_UNSUPPORTED, "there is no such operator%s%s", advice ? ". " : "", advice ? advice : "");
}

linnet_status linnet_model_check_node(const linnet_model *model, const linnet_options *options, size_t subgraph,
                                      size_t node, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!linnet_model_node(model, subgraph, node))
        return ln_fail(error, LINNET_BAD_ARGUMENT, "there is no node %zu in subgraph %zu", node, subgraph);
    ln_arena scratch = {.heap = (ln_heap *)&model->heap};
    linnet_status status = check_alone(model->graph.subgraphs[subgraph].nodes[node], options, &scratch, error);
    ln_arena_free(&scratch);
    return status;
}
