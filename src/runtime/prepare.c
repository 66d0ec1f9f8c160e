/* Makes a segment ready for its current shapes: infers them, places the nodes, compiles, and plans memory. */
#include "runtime/frame.h"

/* Reference code does about 10^9 multiply-adds a second; from here on the user would feel it. */
enum { HEAVY_MULTIPLY_ADDS = 20000000 };

static linnet_status infer_nodes(ln_frame *frame, const ln_segment *segment, linnet_error *err) {
    for (size_t n = segment->first; n < segment->end; n++) {
        ln_node *node = &frame->graph.nodes[n];
        if ((frame->early[n] ? ln_frame_evaluate(frame, node, err) : ln_frame_infer(frame, node, err)) != LINNET_OK)
            return ln_blame_node(node, err);
        for (size_t i = 0; i < node->out_count; i++)
            frame->slots[node->out[i]->index].version += frame->early[n];
    }
    return LINNET_OK;
}

static void log_fallback(const ln_frame *frame, const ln_node *node, const ln_place *place) {
    const ln_logger *logger = &frame->program->options.logger;
    uint64_t multiply_adds = node->op->multiply_adds ? node->op->multiply_adds(node) : 0;
    if (place->owner->backend != &ln_reference_backend)
        ln_log(logger, LINNET_LOG_INFO, "node %d (%s) runs on the %s backend: %s", node->index, node->name,
               place->owner->backend->name, place->fallback);
    else
        ln_log(logger, multiply_adds >= HEAVY_MULTIPLY_ADDS ? LINNET_LOG_WARNING : LINNET_LOG_DEBUG,
               "node %d (%s, %llu multiply-adds) runs on slow reference code: %s", node->index, node->name,
               (unsigned long long)multiply_adds, place->fallback);
}

static ln_place *place_of(const ln_frame *frame, const ln_node *node) {
    return &frame->places[node - frame->graph.nodes];
}

/* Answers the error of a device's partition: adds to `moved` the nodes that are to be placed elsewhere, or passes the
 * error on. With only the device listed, a driver's failure is the user's to see. */
static linnet_status fall_back(const ln_frame *frame, ln_segment *segment, const ln_partition *partition,
                               size_t *moved) {
    linnet_error *err = segment->plan.err;
    bool broken = err->status == LINNET_SYSTEM_ERROR && ln_lists_several_backends(frame->program), named = false;
    if (!broken && err->status != LINNET_UNSUPPORTED)
        return err->status;
    const char *reason = ln_arena_text(&segment->notes, err->message, strlen(err->message), err);
    if (!reason)
        return LINNET_OUT_OF_MEMORY;
    for (size_t n = 0; n < partition->node_count; n++)
        named |= partition->at_fault[n];
    for (size_t n = 0; n < partition->node_count; n++)
        if (partition->at_fault[n] || !named) {
            place_of(frame, partition->nodes[n])->kept_off_device = reason;
            ++*moved;
        }
    if (broken)
        ln_log(&frame->program->options.logger, LINNET_LOG_WARNING, "some nodes move off the device: %s", reason);
    return LINNET_OK;
}

/* An observer sees a node's outputs together, once all are written, so even unused ones must not share memory. */
static linnet_status keep_for_observer(ln_plan *plan, const ln_node *node) {
    for (size_t i = 0; i < node->out_count; i++)
        LN_TRY(ln_plan_use(plan, node->out[i]));
    ln_plan_advance(plan);
    return LINNET_OK;
}

static linnet_status compile_partition(ln_frame *frame, ln_segment *segment, ln_placed_partition *placed,
                                       size_t *moved) {
    const ln_backend *backend = placed->owner->backend;
    ln_plan *plan = &segment->plan;
    const ln_step_link *earlier = plan->steps;
    if (backend->device)
        LN_NEW(placed->partition.at_fault, plan->arena, placed->partition.node_count, plan->err);
    linnet_status status = backend->compile(placed->owner->state, &placed->partition, plan);
    if (status == LINNET_OK && backend->device && frame->program->options.tuning.verify)
        status = ln_verify(frame, placed, moved, plan->err);
    if (status != LINNET_OK)
        return backend->device ? fall_back(frame, segment, &placed->partition, moved) : status;
    for (ln_step_link *link = plan->steps; link != earlier; link = link->next) {
        link->step.backend = backend->name;
        link->step.fallback = place_of(frame, placed->partition.nodes[0])->fallback;
        link->step.subgraph = (size_t)frame->index;
    }
    return frame->program->options.observer ? keep_for_observer(plan, placed->partition.nodes[0]) : LINNET_OK;
}

/* Neighbours that have the same owner, for the same reason, form a partition. */
static linnet_status cut_partitions(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    bool observed = frame->program->options.observer;
    ln_node **nodes;
    LN_NEW(nodes, &segment->arena, segment->end - segment->first, err);
    LN_NEW(segment->partitions, &segment->arena, segment->end - segment->first, err);
    ln_placed_partition *open = NULL;
    for (size_t n = segment->first; n < segment->end; n++) {
        if (frame->early[n] && !observed)
            continue;
        const ln_place *place = &frame->places[n];
        if (!open || observed || open->owner != place->owner ||
            place->fallback != place_of(frame, nodes[-1])->fallback) {
            open = &segment->partitions[segment->partition_count++];
            open->owner = place->owner;
            open->partition = (ln_partition){.nodes = nodes,
                                             .last_reader = frame->last_reader,
                                             .settled = frame->settled,
                                             .tensor_count = frame->graph.tensor_count};
        }
        ln_node *node = *nodes++ = &frame->graph.nodes[n];
        open->partition.node_count++;
        open->partition.end = observed ? 0 : n + 1;
        for (size_t i = 0; i < node->out_count; i++)
            frame->plan_entries[node->out[i]->index] = NULL;
    }
    return LINNET_OK;
}

void ln_release_partitions(ln_segment *segment) {
    for (size_t i = 0; i < segment->partition_count; i++) {
        const ln_placed_partition *placed = &segment->partitions[i];
        if (placed->partition.compiled && placed->owner->backend->device)
            placed->owner->backend->device->release(placed->owner->state, &placed->partition);
    }
    segment->partition_count = 0;
}

static void start_over(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    ln_release_partitions(segment);
    ln_arena_rewind(&segment->arena);
    segment->step_count = 0;
    segment->plan = (ln_plan){
        .arena = &segment->arena, .err = err, .by_tensor = frame->plan_entries, .references = segment->plan.references};
}

static void forget_places(ln_frame *frame, ln_segment *segment) {
    ln_arena_rewind(&segment->notes);
    memset(frame->places + segment->first, 0, (segment->end - segment->first) * sizeof *frame->places);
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

/* Each further attempt has fewer nodes on the device, so there is a last one. */
static linnet_status compile_partitions(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    for (size_t moved = 1; moved;) {
        moved = 0;
        start_over(frame, segment, err);
        ln_place_nodes(frame, segment);
        LN_TRY(cut_partitions(frame, segment, err));
        for (size_t i = 0; i < segment->partition_count && !moved; i++)
            if (segment->partitions[i].owner)
                LN_TRY(compile_partition(frame, segment, &segment->partitions[i], &moved));
    }
    for (size_t n = segment->first; !segment->warned && n < segment->end; n++)
        if (frame->places[n].fallback)
            log_fallback(frame, &frame->graph.nodes[n], &frame->places[n]);
    segment->warned = true;
    return plan_memory(frame, segment, err);
}

/* The old plan's weights stay until the new plan has taken those that it needs too, and also if there is no new plan.
 */
static linnet_status compile_segment(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    ln_references old = segment->plan.references;
    segment->plan.references = (ln_references){0};
    linnet_status status = compile_partitions(frame, segment, err);
    if (status == LINNET_OK) {
        ln_release_references(&old);
    } else {
        ln_release_references(&segment->plan.references);
        segment->plan.references = old;
    }
    return status;
}

static linnet_status list_steps(ln_segment *segment, linnet_error *err) {
    LN_NEW(segment->steps, &segment->arena, segment->plan.step_count, err);
    size_t position = segment->step_count = segment->plan.step_count;
    for (ln_step_link *link = segment->plan.steps; link; link = link->next)
        segment->steps[--position] = &link->step;
    return LINNET_OK;
}

linnet_status ln_prepare_segment(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    start_over(frame, segment, err);
    forget_places(frame, segment);
    if (segment->eager) {
        LN_TRY(list_eager_step(frame, segment));
    } else {
        LN_TRY(infer_nodes(frame, segment, err));
        LN_TRY(compile_segment(frame, segment, err));
    }
    return list_steps(segment, err);
}

static bool has_offered_values(const ln_segment *segment, const ln_node *node) {
    for (size_t i = 0; i < node->in_count; i++)
        if (segment->offered_values[i] &&
            memcmp(segment->offered_values[i], node->in[i]->data, node->in[i]->bytes) != 0)
            return false;
    return true;
}

linnet_status ln_offer_to_device(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    const ln_node *node = &frame->graph.nodes[segment->first];
    uint64_t stamp = ln_segment_stamp(segment);
    if (segment->partition_count && stamp == segment->offered_stamp && has_offered_values(segment, node))
        return LINNET_OK;
    forget_places(frame, segment);
    ln_place_nodes(frame, segment);
    if (!place_of(frame, node)->owner->backend->device)
        return segment->partition_count ? ln_prepare_segment(frame, segment, err) : LINNET_OK;
    LN_TRY(compile_segment(frame, segment, err));
    segment->offered_stamp = stamp;
    LN_NEW(segment->offered_values, &segment->arena, node->in_count, err);
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && ln_reads_value(node, i)) {
            segment->offered_values[i] = ln_arena_text(&segment->arena, node->in[i]->data, node->in[i]->bytes, err);
            if (!segment->offered_values[i])
                return LINNET_OUT_OF_MEMORY;
        }
    return list_steps(segment, err);
}
