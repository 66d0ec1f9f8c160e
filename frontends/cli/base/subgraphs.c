#include "base/subgraphs.h"

#include "base/scope.h"
#include "common/values.h"

#include <string.h>

const char *composite_name(const linnet_model *model, size_t subgraph, size_t node) {
    enum { LONGEST_NAME = 200 };
    if (strcmp(linnet_model_node(model, subgraph, node)->op, "STABLEHLO_COMPOSITE") != 0)
        return NULL;
    linnet_attribute attribute;
    for (size_t i = 0; linnet_model_node_attribute(model, subgraph, node, i, &attribute); i++)
        if (strcmp(attribute.name, "name") == 0 && attribute.count)
            return format_text("%.*s", attribute.count < LONGEST_NAME ? (int)attribute.count : LONGEST_NAME,
                               (const char *)attribute.values);
    return "STABLEHLO_COMPOSITE";
}

const char *node_name(const linnet_model *model, size_t subgraph, size_t node) {
    const char *name = composite_name(model, subgraph, node);
    return name ? name : linnet_model_node(model, subgraph, node)->op;
}

typedef struct search {
    size_t count, *queue, length;
    bool *reached;
} search;

static void reach(search *self, double subgraph) {
    if (subgraph < 0 || subgraph >= (double)self->count || self->reached[(size_t)subgraph])
        return;
    self->reached[(size_t)subgraph] = true;
    self->queue[self->length++] = (size_t)subgraph;
}

/* The schema's names for the attributes that hold callees all have "subgraph" in them. */
static void reach_callees(search *self, const linnet_model *model, size_t subgraph, size_t node) {
    linnet_attribute attribute;
    for (size_t a = 0; linnet_model_node_attribute(model, subgraph, node, a, &attribute); a++)
        for (size_t i = 0; strstr(attribute.name, "subgraph") && i < attribute.count; i++)
            reach(self, load_value(attribute.type, attribute.values, i));
}

bool *reachable_subgraphs(const linnet_model *model, size_t first, call_filter *calls, const void *context) {
    size_t count = linnet_model_subgraph_count(model);
    search self = {count, temporary(count, sizeof(size_t)), 0, temporary(count, sizeof(bool))};
    reach(&self, (double)first);
    for (size_t next = 0; next < self.length; next++)
        for (size_t n = 0; n < linnet_model_node_count(model, self.queue[next]); n++)
            if (!calls || calls(context, self.queue[next], n))
                reach_callees(&self, model, self.queue[next], n);
    return self.reached;
}
