/* Each node with its work and its backend, and the tables that sum them up. */
#include "base/job.h"
#include "base/json.h"
#include "base/rows.h"
#include "base/scope.h"
#include "base/subgraphs.h"
#include "common/values.h"
#include "inspect/inspect.h"

#include <math.h>
#include <string.h>

static json_t *attribute_value(const linnet_attribute *attribute, size_t index) {
    double value = load_value(attribute->type, attribute->values, index);
    if (attribute->type == LINNET_INT64)
        return json_integer(((const int64_t *)attribute->values)[index]);
    return attribute->type == LINNET_BOOL      ? json_boolean(value != 0)
           : attribute->type == LINNET_FLOAT32 ? json_measure(value)
                                               : json_integer((json_int_t)value);
}

static json_t *describe_attributes(const linnet_model *model, size_t subgraph, size_t node) {
    json_t *attributes = json_object();
    linnet_attribute attribute;
    for (size_t i = 0; linnet_model_node_attribute(model, subgraph, node, i, &attribute); i++) {
        json_t *value = attribute.type == LINNET_STRING ? json_text(attribute.values, attribute.count)
                        : attribute.is_list             ? json_array()
                                                        : attribute_value(&attribute, 0);
        for (size_t j = 0; attribute.is_list && j < attribute.count; j++)
            append(value, attribute_value(&attribute, j));
        put(attributes, attribute.name, value);
    }
    return attributes;
}

static void add_placement(json_t *entry, const job *self, size_t subgraph, size_t index) {
    static const char *const words[] = {[LINNET_PLACEMENT_PENDING] = "pending",
                                        [LINNET_PLACEMENT_BACKEND] = "placed",
                                        [LINNET_PLACEMENT_REMOVED] = "removed"};
    const char *backend, *other;
    put(entry, "status", json_string(words[linnet_runner_node_placement(self->runner, subgraph, index, &backend)]));
    put(entry, "backend", json_name(backend));
    for (size_t i = 0; backend && (other = linnet_program_backend(self->program, i)); i++) {
        const char *refusal = linnet_runner_node_refusal(self->runner, subgraph, index, other);
        if (refusal)
            put(at(entry, "refusals"), other, json_name(refusal));
    }
}

static json_t *describe_node(const job *self, const linnet_options *options, size_t subgraph, size_t index) {
    const linnet_node *node = linnet_model_node(self->model, subgraph, index);
    json_t *entry = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:n, s:{}}", "subgraph", json_size(subgraph), "index",
        json_size(index), "op", json_name(node->op), "inputs", json_shape(node->inputs, node->input_count), "outputs",
        json_shape(node->outputs, node->output_count), "attributes", describe_attributes(self->model, subgraph, index),
        "multiply_adds", json_size(linnet_model_node_multiply_adds(self->model, subgraph, index)), "status",
        "supported", "backend", "refusals");
    put(entry, "name", json_name(node_name(self->model, subgraph, index)));
    linnet_error error;
    linnet_status status = linnet_model_check_node(self->model, options, subgraph, index, &error);
    if (status != LINNET_OK) {
        put(entry, "status", json_string(status == LINNET_UNSUPPORTED ? "unsupported" : "invalid"));
        put(entry, "reason", json_name(error.message));
    } else if (self->runner) {
        add_placement(entry, self, subgraph, index);
    }
    if (node->output_count && node->outputs[0] >= 0) {
        const linnet_tensor *result = at(entry, "backend") != json_null()
                                          ? tensor_in(self, subgraph, node->outputs[0])
                                          : linnet_model_tensor(self->model, subgraph, (size_t)node->outputs[0]);
        put(entry, "result",
            json_pack("{s:o, s:s, s:o}", "name", json_name(linnet_tensor_name(result)), "type",
                      linnet_type_name(linnet_tensor_type(result)), "shape",
                      json_shape(linnet_tensor_dims(result), linnet_tensor_rank(result))));
    }
    return entry;
}

/* All nodes of the file, one subgraph after another. */
typedef struct node_list {
    const job *job;
    json_t *entries;
    size_t *first;          /* By subgraph: its first entry. */
    double *multiply_adds;  /* By entry: what the steps say, if they do. */
    double *subgraph_bytes; /* What its steps move. Some steps belong to no node. */
} node_list;

static json_t *entry_of(const node_list *list, size_t subgraph, size_t node) {
    return json_array_get(list->entries, list->first[subgraph] + node);
}

/* Composites have no multiply-adds of their own, so they take what no other node of a step accounts for. */
static size_t main_position_in(const node_list *list, const linnet_step *step) {
    size_t best = 0;
    double most = -1;
    for (size_t i = 0; i < step->node_count; i++) {
        size_t node = (size_t)step->nodes[i];
        double claim = number_at(entry_of(list, step->subgraph, node), "multiply_adds") +
                       (composite_name(list->job->model, step->subgraph, node) ? 1 : 0);
        if (claim > most) {
            most = claim;
            best = i;
        }
    }
    return best;
}

/* A step knows its kernel, and its work at the true shapes, where the file may have placeholders. Fused attention does
 * the work of two products, which share it as the file has it. */
static void apply_step(const node_list *list, const linnet_step *step) {
    double declared = 0, *counts = list->multiply_adds + list->first[step->subgraph];
    for (size_t i = 0; i < step->node_count; i++) {
        json_t *entry = entry_of(list, step->subgraph, (size_t)step->nodes[i]);
        declared += number_at(entry, "multiply_adds");
        if (step->multiply_adds || !at(entry, "kernel"))
            put(entry, "kernel", json_name(step->kernel));
    }
    list->subgraph_bytes[step->subgraph] += (double)step->bytes;
    if (!step->node_count)
        return;
    size_t main_node = (size_t)step->nodes[main_position_in(list, step)];
    add_count(entry_of(list, step->subgraph, main_node), "bytes", (double)step->bytes);
    if (declared == 0)
        counts[main_node] += (double)step->multiply_adds;
    for (size_t i = 0; declared > 0 && i < step->node_count; i++) {
        double share = number_at(entry_of(list, step->subgraph, (size_t)step->nodes[i]), "multiply_adds") / declared;
        counts[step->nodes[i]] += share * (double)step->multiply_adds;
    }
}

static node_list list_nodes(const job *self, const linnet_options *options) {
    size_t subgraphs = linnet_model_subgraph_count(self->model);
    node_list list = {self, json_temporary(json_array()), temporary(subgraphs, sizeof *list.first), NULL,
                      temporary(subgraphs, sizeof *list.subgraph_bytes)};
    for (size_t s = 0; s < subgraphs; s++) {
        list.first[s] = json_array_size(list.entries);
        for (size_t n = 0; n < linnet_model_node_count(self->model, s); n++)
            put(append(list.entries, describe_node(self, options, s, n)), "bytes", json_size(0));
    }
    list.multiply_adds = temporary(json_array_size(list.entries), sizeof *list.multiply_adds);
    const linnet_step *step;
    for (size_t i = 0; (step = linnet_runner_step(self->runner, i)); i++)
        apply_step(&list, step);
    EACH(entry, list.entries)
        if (list.multiply_adds[entry_index] > 0)
            put(entry, "multiply_adds", json_size((uint64_t)llround(list.multiply_adds[entry_index])));
    return list;
}

static bool has_text(const json_t *entry, const char *key, const char *text) {
    return text_at(entry, key) && strcmp(text_at(entry, key), text) == 0;
}

/* False for a composite whose decomposition has taken its place. */
static bool still_calls(const void *context, size_t subgraph, size_t node) {
    const json_t *entry = entry_of(context, subgraph, node);
    bool is_settled = has_text(entry, "status", "placed") || has_text(entry, "status", "removed");
    return !has_text(entry, "op", "STABLEHLO_COMPOSITE") || !is_settled || has_text(entry, "kernel", "runtime");
}

/* Which subgraphs some entry leads to, and which of them it still runs as subgraphs. */
typedef struct coverage {
    bool *reached, *called;
} coverage;

/* Adds the work of one run to the report of an entry, and its subgraphs to `covered`. */
static void add_run(json_t *entry, const node_list *list, size_t subgraph, const coverage *covered) {
    const linnet_model *model = list->job->model;
    const bool *reached = reachable_subgraphs(model, subgraph, NULL, NULL),
               *called = reachable_subgraphs(model, subgraph, still_calls, list);
    double multiply_adds = 0, bytes = 0;
    for (size_t s = 0; s < linnet_model_subgraph_count(model); s++) {
        covered->reached[s] |= reached[s];
        covered->called[s] |= called[s];
        bytes += called[s] ? list->subgraph_bytes[s] : 0;
        for (size_t n = 0; called[s] && n < linnet_model_node_count(model, s); n++)
            multiply_adds += number_at(entry_of(list, s, n), "multiply_adds");
    }
    add_count(entry, "multiply_adds", multiply_adds);
    add_count(entry, "bytes", bytes);
}

static int busier_first(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    double order = number_at(b, "multiply_adds") - number_at(a, "multiply_adds");
    order = order != 0 ? order : number_at(b, "count") - number_at(a, "count");
    return order != 0 ? (order > 0) - (order < 0) : strcmp(text_at(a, "op"), text_at(b, "op"));
}

/* One row for each name and combination of values of the keys, with the nodes that have it; the most work comes first.
 */
static json_t *group_nodes(const json_t *nodes, const char *keys, bool list_members) {
    json_t *rows = json_array(), *by_values = json_temporary(json_object());
    EACH(node, nodes) {
        json_t *row = json_temporary(json_pack("{s:O}", "op", at(node, "name")));
        json_object_update(row, json_temporary(pick_keys(node, keys)));
        const char *values = dump_json(row);
        if (!at(by_values, values)) {
            json_object_set(by_values, values, row);
            json_array_append(rows, row);
            if (list_members)
                put(row, "nodes", json_array());
        }
        row = at(by_values, values);
        add_count(row, "count", 1);
        add_count(row, "multiply_adds", number_at(node, "multiply_adds"));
        add_count(row, "bytes", number_at(node, "bytes"));
        if (list_members)
            append(at(row, "nodes"), json_pack("[O, O]", at(node, "subgraph"), at(node, "index")));
    }
    return sort_rows(rows, busier_first);
}

void add_nodes(json_t *report, const job *self, const linnet_options *options) {
    const node_list list = list_nodes(self, options);
    size_t subgraphs = linnet_model_subgraph_count(self->model);
    const coverage covered = {temporary(subgraphs, sizeof(bool)), temporary(subgraphs, sizeof(bool))};
    add_run(report, &list, self->entry->subgraph, &covered);
    EACH(signature, at(report, "signatures"))
        if (!self->signature)
            add_run(signature, &list, (size_t)number_at(signature, "subgraph"), &covered);

    json_t *shown = json_array(), *counted = json_temporary(json_array()), *refused = json_temporary(json_array());
    EACH(node, list.entries) {
        size_t subgraph = (size_t)number_at(node, "subgraph");
        if (at(node, "reason")) /* It stops the model, whichever signature it is in. */
            json_array_append(refused, node);
        if (self->signature && !covered.reached[subgraph])
            continue;
        json_array_append(shown, node);
        if (covered.reached[subgraph] && !covered.called[subgraph])
            put(node, "status", json_string("inlined"));
        else
            json_array_append(counted, node);
    }
    put(report, "operators", group_nodes(counted, "", false));
    put(report, "placement", group_nodes(counted, "status backend refusals", true));
    put(report, "unsupported", group_nodes(refused, "status reason", true));
    put(report, "nodes", shown);
}
