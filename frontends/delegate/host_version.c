#include "host_version.h"

#include <string.h>

#include "kernel.h"

/* The host keeps each node just before its registration in one array, so two neighbours show the registration's size.
 */
void measure_host(plugin *self, tfl_context *context) {
    host_node first = find_node(context, 0), second = find_node(context, 1);
    uintptr_t start = (uintptr_t)first.registration, size = (uintptr_t)second.node - start;
    uintptr_t node_size = start - (uintptr_t)first.node; /* The oldest hosts lack its last field. */
    if (node_size >= offsetof(tfl_node, might_have_side_effect) && node_size <= sizeof(tfl_node) &&
        size >= offsetof(tfl_registration, external) && size <= 2 * sizeof(tfl_registration))
        self->registration_size = size;
}

bool is_current_host(const plugin *self, const tfl_context *context) {
    /* In an older host these two would lie past the end of the context. */
    return self->registration_size >= sizeof(tfl_registration) && context->acquire_subgraph &&
           context->release_subgraph;
}

/* The registration is passed by value. With 32 bits its size moves the arguments that follow, so it must be right. */
bool can_call_replace(const plugin *self, const host_graph *graph) {
    if (sizeof(void *) == 8)
        return true;
    /* A host that has two nodes and cannot be measured keeps them in a way of its own, and is taken to be current. */
    return self->registration_size ? self->registration_size <= sizeof(tfl_registration) : graph->plan->size > 1;
}

tfl_status call_replace(plugin *self, tfl_context *context, const tfl_ints *nodes) {
    size_t size = sizeof(void *) == 8 ? 0 : self->registration_size;
    if (size == 0 || size == sizeof(tfl_registration))
        return context->replace_nodes(context, partition_kernel, nodes, &self->base);
    /* The shorter registration and the two arguments, laid out as they would be in registers and on the stack. */
    struct words {
        const void *at[sizeof(tfl_registration) / sizeof(void *) + 2];
    } words = {0};
    memcpy(&words, &partition_kernel, size);
    words.at[size / sizeof(void *)] = nodes;
    words.at[size / sizeof(void *) + 1] = &self->base;
    return ((tfl_status(*)(tfl_context *, struct words))(void (*)(void))context->replace_nodes)(context, words);
}
