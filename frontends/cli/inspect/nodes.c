/* Each node with its work and its backend, and the tables that sum them up. */
#include "base/job.h"
#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/values.h"
#include "inspect/inspect.h"

#include <stdlib.h>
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

/* A step knows its kernel, and its work at the true shapes, where the file may have placeholders. */
static void apply_step(const json_t *nodes, size_t first_of_subgraph, const linnet_step *step) {
    json_t *worker = NULL;
    for (size_t i = 0; i < step->node_count; i++) {
        json_t *entry = json_array_get(nodes, first_of_subgraph + (size_t)step->nodes[i]);
        if (!worker || number_at(entry, "multiply_adds") > number_at(worker, "multiply_adds"))
            worker = entry;
        if (step->multiply_adds || !at(entry, "kernel"))
            put(entry, "kernel", json_name(step->kernel));
    }
    if (worker && step->multiply_adds)
        put(worker, "multiply_adds", json_size(step->multiply_adds));
}

static void add_count(json_t *row, const char *key, double amount) {
    put(row, key, json_size((uint64_t)(number_at(row, key) + amount)));
}

static int busier_first(const void *left, const void *right) {
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    double order = number_at(b, "multiply_adds") - number_at(a, "multiply_adds");
    order = order != 0 ? order : number_at(b, "count") - number_at(a, "count");
    return order != 0 ? (order > 0) - (order < 0) : strcmp(text_at(a, "op"), text_at(b, "op"));
}

/* One row for each combination of values of the keys, with the nodes that have it; the most work comes first. */
static json_t *group_nodes(const json_t *nodes, const char *keys, bool list_nodes) {
    json_t *by_values = json_temporary(json_object());
    json_t **rows = (json_t **)temporary(json_array_size(nodes), sizeof(json_t *));
    char **names = split(keys, ' ', NULL);
    size_t count = 0;
    EACH(node, nodes) {
        json_t *row = json_temporary(json_object());
        for (char **name = names; *name; name++)
            json_object_set(row, *name, at(node, *name));
        const char *values = defer(free, json_dumps(row, JSON_COMPACT));
        if (!at(by_values, values)) {
            json_object_set(by_values, values, rows[count++] = row);
            if (list_nodes)
                put(row, "nodes", json_array());
        }
        row = at(by_values, values);
        add_count(row, "count", 1);
        add_count(row, "multiply_adds", number_at(node, "multiply_adds"));
        if (list_nodes)
            append(at(row, "nodes"), json_pack("[O, O]", at(node, "subgraph"), at(node, "index")));
    }
    qsort((void *)rows, count, sizeof(json_t *), busier_first);
    json_t *table = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(table, rows[i]);
    return table;
}

/* Marks a subgraph and those that its nodes call. The schema's names for such attributes all have "subgraph" in them.
 */
static void mark_reachable(const linnet_model *model, size_t subgraph, bool *reached) {
    size_t count = linnet_model_subgraph_count(model), *queue = temporary(count, sizeof *queue), length = 0;
    reached[queue[length++] = subgraph] = true;
    for (size_t next = 0; next < length; next++)
        for (size_t n = 0; n < linnet_model_node_count(model, queue[next]); n++) {
            linnet_attribute attribute;
            for (size_t a = 0; linnet_model_node_attribute(model, queue[next], n, a, &attribute); a++)
                for (size_t i = 0; strstr(attribute.name, "subgraph") && i < attribute.count; i++) {
                    double callee = load_value(attribute.type, attribute.values, i);
                    if (callee >= 0 && callee < (double)count && !reached[(size_t)callee])
                        reached[queue[length++] = (size_t)callee] = true;
                }
        }
}

void add_nodes(json_t *report, const job *self, const linnet_options *options) {
    size_t subgraphs = linnet_model_subgraph_count(self->model), *first = temporary(subgraphs, sizeof *first);
    json_t *nodes = json_temporary(json_array()), *refused = json_temporary(json_array());
    for (size_t s = 0; s < subgraphs; s++) {
        first[s] = json_array_size(nodes);
        for (size_t n = 0; n < linnet_model_node_count(self->model, s); n++)
            append(nodes, describe_node(self, options, s, n));
    }
    for (size_t i = 0; i < linnet_runner_step_count(self->runner); i++)
        apply_step(nodes, first[linnet_runner_step(self->runner, i)->subgraph], linnet_runner_step(self->runner, i));

    bool *reached = temporary(subgraphs, sizeof *reached);
    mark_reachable(self->model, self->entry->subgraph, reached);
    put(report, "multiply_adds", json_integer(0));
    EACH(node, nodes) {
        if (reached[(size_t)number_at(node, "subgraph")])
            add_count(report, "multiply_adds", number_at(node, "multiply_adds"));
        if (at(node, "reason"))
            json_array_append(refused, node);
    }
    put(report, "operators", group_nodes(nodes, "op", false));
    put(report, "placement", group_nodes(nodes, "op status backend refusals", true));
    put(report, "unsupported", group_nodes(refused, "op status reason", true));
    json_object_set(report, "nodes", nodes);
}
