/* The life of a segment's plans. */
#include "runtime/plan.h"

void ln_release_partitions(ln_segment_plan *plan) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        const ln_placed_partition *placed = &plan->partitions[i];
        const ln_backend_instance *owner = placed->places->owner;
        if (placed->partition.compiled && owner->backend->device)
            owner->backend->device->release(owner->state, &placed->partition);
    }
    plan->partition_count = 0;
}

static void drop(ln_segment_plan *plan) {
    ln_release_partitions(plan);
    ln_release_references(&plan->needs.references);
    ln_arena_free(&plan->attempt);
    ln_arena arena = plan->arena;
    ln_arena_free(&arena);
}

void ln_drop_plans(ln_segment *segment) {
    while (segment->kept) {
        ln_segment_plan *plan = segment->kept;
        segment->kept = plan->older;
        drop(plan);
    }
    segment->plan = NULL;
}

linnet_status ln_replace_plan(ln_frame *frame, ln_segment *segment, ln_planner *fill, linnet_error *err) {
    ln_arena arena = {.heap = frame->heap};
    ln_segment_plan *plan, *old = segment->plan;
    segment->plan = NULL;
    LN_NEW(plan, &arena, 1, err);
    *plan = (ln_segment_plan){.arena = arena, .attempt.heap = frame->heap};
    plan->needs = (ln_plan){.arena = &plan->arena, .err = err};
    if (old)
        ln_release_partitions(old);
    linnet_status status = fill(frame, segment, plan, err);
    if (status != LINNET_OK) {
        drop(plan);
        return status;
    }
    ln_drop_plans(segment);
    segment->plan = segment->kept = plan;
    segment->workspace = NULL;
    return LINNET_OK;
}
