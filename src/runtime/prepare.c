/* Makes a segment ready for its current shapes: infers them, places the nodes, compiles, and plans memory. */
#include "runtime/frame.h"

/* Reference code does about 10^9 multiply-adds a second; from here on the user would feel it. */
enum { HEAVY_MULTIPLY_ADDS = 20000000 };

static linnet_status infer_nodes(ln_frame *frame, const ln_segment *segment, linnet_error *err) {
    for (size_t n = segment->first; n < segment->end; n++) {
        ln_node *node = &frame->graph.nodes[n];
        if ((frame->early[n] ? ln_frame_evaluate(frame, node, err) : ln_frame_infer(frame, node, err)) != LINNET_OK)
            return ln_blame_node(node, err);
        for (size_t i = 0; i < node->out_count; i++) {
            frame->slots[node->out[i]->index].version += frame->early[n];
            frame->plan_entries[node->out[i]->index] = NULL;
        }
    }
    return LINNET_OK;
}

/* The first backend that takes a node, and why the preferred one did not. */
static const ln_backend_instance *place(const linnet_program *program, const ln_node *node, const char **fallback) {
    *fallback = NULL;
    for (const ln_backend_instance *instance = program->backends;; instance++) {
        const char *reason = instance->backend->declines(instance->state, node);
        if (!reason)
            return instance;
        *fallback = *fallback ? *fallback : reason;
    }
}

static void warn_if_heavy(const ln_frame *frame, const ln_node *node, const char *fallback) {
    uint64_t multiply_adds = node->op->multiply_adds ? node->op->multiply_adds(node) : 0;
    ln_log(&frame->program->options.logger,
           multiply_adds >= HEAVY_MULTIPLY_ADDS ? LINNET_LOG_WARNING : LINNET_LOG_DEBUG,
           "node %d (%s, %llu multiply-adds) runs on slow reference code: %s", node->index, node->name,
           (unsigned long long)multiply_adds, fallback);
}

static linnet_status compile_partition(const ln_frame *frame, ln_segment *segment, ln_placed_partition *placed,
                                       const char *fallback) {
    if (!placed || !placed->owner)
        return LINNET_OK;
    ln_plan *plan = &segment->plan;
    const ln_step_link *earlier = plan->steps;
    LN_TRY(placed->owner->backend->compile(placed->owner->state, &placed->partition, plan));
    for (ln_step_link *link = plan->steps; link != earlier; link = link->next) {
        link->step.backend = placed->owner->backend->name;
        link->step.fallback = fallback;
        link->step.subgraph = (size_t)frame->index;
    }
    return LINNET_OK;
}

static linnet_status compile_partitions(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    bool observed = frame->program->options.observer;
    ln_node **nodes;
    LN_NEW(nodes, &segment->arena, segment->end - segment->first, err);
    LN_NEW(segment->partitions, &segment->arena, segment->end - segment->first, err);
    ln_placed_partition *open = NULL;
    const char *open_fallback = NULL;
    for (size_t n = segment->first; n < segment->end; n++) {
        if (frame->early[n] && !observed)
            continue;
        ln_node *node = &frame->graph.nodes[n];
        const char *fallback = NULL;
        const ln_backend_instance *owner = frame->early[n] ? NULL : place(frame->program, node, &fallback);
        if (fallback && !segment->warned)
            warn_if_heavy(frame, node, fallback);
        if (!open || open->owner != owner || fallback != open_fallback || observed) {
            LN_TRY(compile_partition(frame, segment, open, open_fallback));
            open = &segment->partitions[segment->partition_count++];
            open->owner = owner;
            open->partition =
                (ln_partition){.nodes = nodes, .last_reader = frame->last_reader, .settled = frame->settled};
            open_fallback = fallback;
        }
        *nodes++ = node;
        open->partition.node_count++;
        open->partition.end = observed ? 0 : n + 1;
    }
    segment->warned = true;
    return compile_partition(frame, segment, open, open_fallback);
}

static linnet_status list_eager_step(const ln_frame *frame, ln_segment *segment) {
    ln_node *node = &frame->graph.nodes[segment->first];
    bool by_runtime = node->op->traits & LN_RUNTIME;
    /* The node has not been inferred, so it cannot be asked for its multiply-adds. */
    linnet_step *step = ln_plan_step(&segment->plan, by_runtime ? "runtime" : "reference", NULL, 0);
    if (!step)
        return LINNET_OUT_OF_MEMORY;
    step->backend = ln_reference_backend.name;
    step->subgraph = (size_t)frame->index;
    step->nodes = &node->index;
    step->node_count = 1;
    if (!by_runtime && frame->program->backend_count > 1)
        step->fallback = "the size of its output depends on values that the run computes";
    return LINNET_OK;
}

static linnet_status plan_memory(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    ln_lifetime **requests;
    LN_NEW(requests, &segment->arena, segment->plan.entry_count, err);
    size_t count = 0, bytes;
    for (ln_plan_entry *entry = segment->plan.entries; entry; entry = entry->next)
        requests[count++] = &entry->lifetime;
    LN_TRY(ln_place_lifetimes(requests, count, &bytes, &segment->arena, err));
    segment->workspace = NULL;
    return ln_buffer_reserve(&frame->workspace, frame->heap, bytes, err);
}

linnet_status ln_prepare_segment(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    ln_arena_rewind(&segment->arena);
    segment->partition_count = segment->step_count = 0;
    segment->plan = (ln_plan){.arena = &segment->arena, .err = err, .by_tensor = frame->plan_entries};
    if (segment->eager) {
        LN_TRY(list_eager_step(frame, segment));
    } else {
        LN_TRY(infer_nodes(frame, segment, err));
        LN_TRY(compile_partitions(frame, segment, err));
        LN_TRY(plan_memory(frame, segment, err));
    }
    LN_NEW(segment->steps, &segment->arena, segment->plan.step_count, err);
    size_t position = segment->step_count = segment->plan.step_count;
    for (ln_step_link *link = segment->plan.steps; link; link = link->next)
        segment->steps[--position] = &link->step;
    return LINNET_OK;
}
