/* What a runner tells about its plan: its steps, their memory, and where each node went. */
#include "runtime/runner.h"

const char *linnet_program_backend(const linnet_program *program, size_t index) {
    return program && index < program->backend_count ? program->backends[index].backend->name : NULL;
}

/* Finds the segment of step `*index` and leaves that as the position in it, or else less the number of steps. */
static const ln_segment *seek_step(const linnet_runner *runner, size_t *index) {
    for (size_t place = 0; place < ln_frame_places(runner); place++) {
        const ln_frame *frame = ln_frame_at(runner, place);
        for (size_t i = 0; frame && i < frame->segment_count; i++) {
            if (*index < frame->segments[i].step_count)
                return &frame->segments[i];
            *index -= frame->segments[i].step_count;
        }
    }
    return NULL;
}

size_t linnet_runner_step_count(const linnet_runner *runner) {
    size_t remaining = SIZE_MAX;
    seek_step(runner, &remaining);
    return SIZE_MAX - remaining;
}

const linnet_step *linnet_runner_step(const linnet_runner *runner, size_t index) {
    const ln_segment *segment = seek_step(runner, &index);
    return segment ? segment->steps[index] : NULL;
}

size_t linnet_runner_step_memory(const linnet_runner *runner, size_t index) {
    const ln_segment *segment = seek_step(runner, &index);
    size_t bytes = 0;
    for (const ln_plan_entry *entry = segment ? segment->plan.entries : NULL; entry; entry = entry->next)
        if (entry->lifetime.first <= segment->steps[index]->stage &&
            segment->steps[index]->stage <= entry->lifetime.last)
            bytes += entry->lifetime.bytes;
    return bytes;
}

size_t linnet_runner_working_memory(const linnet_runner *runner) {
    size_t bytes = 0;
    for (size_t place = 0; place < ln_frame_places(runner); place++) {
        const ln_frame *frame = ln_frame_at(runner, place);
        if (!frame)
            continue;
        bytes += frame->workspace.capacity + frame->scratch.capacity;
        for (size_t n = 0; n < frame->graph.node_count; n++)
            for (size_t i = 0; !frame->early[n] && i < frame->graph.nodes[n].out_count; i++)
                bytes += frame->slots[frame->graph.nodes[n].out[i]->index].own.capacity;
    }
    return bytes;
}

typedef struct site {
    linnet_placement placement;
    const ln_node *node; /* The one that stands for the file's node after the passes. */
    const ln_backend *backend;
    bool eager;
    const ln_frame *frame;
} site;

static bool stands_for(const ln_node *node, size_t index) {
    for (size_t i = 0; i < node->absorbed.count; i++)
        if ((size_t)((const int32_t *)node->absorbed.items)[i] == index)
            return true;
    return (size_t)node->index == index;
}

static const ln_backend *owner_of(const ln_segment *segment, const ln_node *node) {
    for (size_t p = 0; p < segment->partition_count; p++)
        for (size_t n = 0; n < segment->partitions[p].partition.node_count; n++)
            if (segment->partitions[p].partition.nodes[n] == node)
                return segment->partitions[p].owner->backend;
    return &ln_reference_backend;
}

static site find_site(const linnet_runner *runner, size_t subgraph, size_t index) {
    site found = {.placement = LINNET_PLACEMENT_PENDING};
    if (!runner || !linnet_model_node(runner->program->model, subgraph, index))
        return found;
    const ln_frame *frame = runner->callees[subgraph] ? runner->callees[subgraph] : runner->entries[subgraph].frame;
    if (!frame)
        return found;
    for (const ln_segment *segment = frame->segments; segment < frame->segments + frame->segment_count; segment++)
        for (size_t n = segment->first; n < segment->end; n++) {
            const ln_node *node = &frame->graph.nodes[n];
            if (frame->early[n] || !stands_for(node, index))
                continue;
            if (!segment->ready && !segment->eager)
                return found;
            return (site){LINNET_PLACEMENT_BACKEND, node, owner_of(segment, node), segment->eager, frame};
        }
    return (site){.placement = LINNET_PLACEMENT_REMOVED};
}

linnet_placement linnet_runner_node_placement(const linnet_runner *runner, size_t subgraph, size_t node,
                                              const char **backend) {
    site found = find_site(runner, subgraph, node);
    if (backend)
        *backend = found.backend ? found.backend->name : NULL;
    return found.placement;
}

const char *linnet_runner_node_refusal(const linnet_runner *runner, size_t subgraph, size_t node, const char *backend) {
    site found = find_site(runner, subgraph, node);
    for (size_t i = 0; found.backend && backend && i < runner->program->backend_count; i++) {
        const ln_backend_instance *instance = &runner->program->backends[i];
        if (instance->backend == found.backend || strcmp(instance->backend->name, backend) != 0)
            continue;
        if (!found.eager)
            return ln_refusal(found.frame, (size_t)(found.node - found.frame->graph.nodes), instance);
        return found.node->op->traits & LN_RUNTIME ? "the runtime itself handles control flow and state"
                                                   : "the size of its output depends on values that the run computes";
    }
    return NULL;
}
