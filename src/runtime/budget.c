/* Bounds the memory that is kept only in case earlier shapes return: old plans, the weights that only they use, and
 * the room in buffers that have been larger. All else is needed. A program may hold a seventh more than the most that
 * it has ever needed. */
#include "runtime/plan.h"
#include "runtime/runner.h"

enum { ALLOWANCE_DIVISOR = 7 };

typedef struct spare {
    size_t plan_bytes, buffer_bytes;
    size_t most_plans; /* That any one segment has. */
} spare;

static size_t room_beyond(const ln_buffer *buffer, size_t bytes) {
    return buffer->capacity - ln_min(buffer->capacity, bytes);
}

static size_t room_in_buffers(const ln_frame *frame) {
    size_t room = 0, workspace_bytes = 0;
    for (const ln_node *node = frame->graph.nodes; node < frame->graph.nodes + frame->graph.node_count; node++)
        for (size_t i = 0; i < node->out_count; i++)
            room += room_beyond(&frame->slots[node->out[i]->index].own, node->out[i]->bytes);
    for (const ln_segment *segment = frame->segments; segment < frame->segments + frame->segment_count; segment++)
        workspace_bytes = ln_max(workspace_bytes, segment->kept ? segment->kept->workspace_bytes : 0);
    return room + room_beyond(&frame->workspace, workspace_bytes);
}

static void count_old_plans(const ln_segment *segment, spare *found, const ln_references **references) {
    size_t count = 1;
    for (ln_segment_plan *plan = segment->kept; plan && (plan = plan->older); count++) {
        found->plan_bytes += ln_arena_bytes(&plan->arena) + ln_arena_bytes(&plan->attempt);
        plan->needs.references.next = *references;
        *references = &plan->needs.references;
    }
    found->most_plans = ln_max(found->most_plans, count);
}

static spare find_spare(const linnet_runner *runner) {
    spare found = {0};
    const ln_references *references = NULL;
    for (size_t place = 0; place < ln_frame_places(runner); place++) {
        const ln_frame *frame = ln_frame_at(runner, place);
        for (size_t i = 0; frame && i < frame->segment_count; i++)
            count_old_plans(&frame->segments[i], &found, &references);
        found.buffer_bytes += frame ? room_in_buffers(frame) : 0;
    }
    if (references)
        found.plan_bytes += ln_bytes_held_only_by(runner->program->host.store, references);
    return found;
}

/* Brings the program's figures up to date, and gives the bytes that it holds over its budget. While other threads
 * prepare runners of their own, the figures are only close. */
static size_t find_excess(linnet_runner *runner, spare *found) {
    linnet_program *program = runner->program;
    *found = find_spare(runner);
    size_t bytes = found->plan_bytes + found->buffer_bytes, change = bytes - runner->spare_bytes;
    size_t all_spare = atomic_fetch_add(&program->spare_bytes, change) + change,
           used = linnet_program_memory_used(program);
    runner->spare_bytes = bytes;
    size_t largest = ln_max(atomic_load(&program->largest_need), used - ln_min(used, all_spare));
    atomic_store(&program->largest_need, largest);
    return used - ln_min(used, ln_size_add(largest, largest / ALLOWANCE_DIVISOR));
}

static bool drop_old_plans(const linnet_runner *runner, size_t spared) {
    bool any = false;
    for (size_t place = 0; place < ln_frame_places(runner); place++) {
        const ln_frame *frame = ln_frame_at(runner, place);
        for (size_t i = 0; frame && i < frame->segment_count; i++)
            any |= ln_drop_plans(&frame->segments[i], spared);
    }
    return any;
}

bool ln_give_way(linnet_runner *runner) { return drop_old_plans(runner, 1); }

bool ln_has_oversized_buffers(linnet_runner *runner) {
    spare found;
    size_t excess = runner->has_grown ? find_excess(runner, &found) : 0;
    return excess && excess > found.plan_bytes && found.buffer_bytes;
}

void ln_keep_to_budget(linnet_runner *runner) {
    spare found;
    while (runner->has_grown && find_excess(runner, &found) && found.most_plans > 1)
        drop_old_plans(runner, found.most_plans - 1);
    runner->has_grown = false;
}
