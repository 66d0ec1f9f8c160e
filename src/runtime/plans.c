/* A segment's last few plans: finding the one for its shapes, going back to it, and dropping those that must go. */
#include "runtime/plan.h"
#include "runtime/runner.h"

enum { MOST_PLANS = 8 };

/* What a plan assumes of a tensor that its segment reads and does not compute. */
typedef struct ln_assumption {
    ln_shape shape;
    uint64_t origin;
} ln_assumption;

/* What inference found for a tensor that the segment computes. */
typedef struct ln_inferred {
    ln_shape shape;
    size_t bytes, scratch_bytes; /* The second is its node's. */
    void *values;                /* Of a settled tensor. */
} ln_inferred;

void ln_release_partitions(ln_segment_plan *plan) {
    for (size_t i = 0; i < plan->partition_count; i++) {
        const ln_placed_partition *placed = &plan->partitions[i];
        const ln_backend_instance *owner = placed->places->owner;
        if (placed->partition.compiled && owner->backend->device)
            owner->backend->device->release(owner->state, &placed->partition);
    }
    plan->partition_count = 0;
}

static void drop(ln_segment_plan **link) {
    ln_segment_plan *plan = *link;
    *link = plan->older;
    ln_release_partitions(plan);
    ln_release_references(&plan->needs.references);
    ln_arena_free(&plan->attempt);
    ln_arena arena = plan->arena;
    ln_arena_free(&arena);
}

bool ln_drop_plans(ln_segment *segment, size_t spared) {
    ln_segment_plan **link = &segment->kept;
    for (; *link && spared; spared--)
        link = &(*link)->older;
    bool any = *link;
    while (*link)
        drop(link);
    return any;
}

static bool uses_device(const ln_segment_plan *plan) {
    for (size_t i = 0; i < plan->partition_count; i++)
        if (plan->partitions[i].places->owner && plan->partitions[i].places->owner->backend->device)
            return true;
    return false;
}

/* A device's memory is too scarce for plans that are not in use. Such a plan is never found again, and stays only
 * until the next one has taken the weights that both need. */
static void make_current(ln_segment *segment, ln_segment_plan *plan) {
    ln_segment_plan *previous = segment->kept;
    if (previous && uses_device(previous)) {
        ln_release_partitions(previous);
        previous->assumptions = NULL;
    }
    plan->older = previous;
    segment->plan = segment->kept = plan;
    segment->workspace = NULL;
}

/* Drops the older plans that can never be used again. */
static void drop_spent(ln_segment *segment) {
    for (ln_segment_plan **link = &segment->plan->older; *link;)
        if ((*link)->assumptions)
            link = &(*link)->older;
        else
            drop(link);
}

linnet_status ln_start_plan(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    ln_arena arena = {.heap = frame->heap};
    ln_segment_plan *plan;
    LN_NEW(plan, &arena, 1, err);
    *plan = (ln_segment_plan){.serial = ++frame->plan_count, .arena = arena, .attempt.heap = frame->heap};
    make_current(segment, plan);
    return LINNET_OK;
}

void ln_finish_plan(ln_frame *frame, ln_segment *segment) {
    segment->plan->compiled = frame->runner->has_grown = true;
    drop_spent(segment);
    ln_drop_plans(segment, MOST_PLANS);
}

void ln_abandon_plan(ln_segment *segment) {
    if (segment->plan && !segment->plan->compiled)
        drop(&segment->kept);
    segment->plan = NULL;
}

static linnet_status remember(const ln_frame *frame, const ln_segment *segment, linnet_error *err) {
    ln_segment_plan *plan = segment->plan;
    const ln_node *first = &frame->graph.nodes[segment->first], *end = &frame->graph.nodes[segment->end];
    size_t outputs = 0;
    for (const ln_node *node = first; node < end; node++)
        outputs += node->out_count;
    LN_NEW(plan->inferred, &plan->arena, outputs, err);
    ln_inferred *next = plan->inferred;
    for (const ln_node *node = first; node < end; node++)
        for (size_t i = 0; i < node->out_count; i++)
            *next++ = (ln_inferred){node->out[i]->shape, node->out[i]->bytes, node->scratch_bytes, node->out[i]->data};
    LN_NEW(plan->assumptions, &plan->arena, segment->watched_count, err);
    for (size_t i = 0; i < segment->watched_count; i++)
        plan->assumptions[i] = (ln_assumption){segment->watched[i]->announced, segment->watched[i]->origin};
    return LINNET_OK;
}

static linnet_status restore(ln_frame *frame, const ln_segment *segment, linnet_error *err) {
    const ln_inferred *next = segment->plan->inferred;
    for (size_t n = segment->first; n < segment->end; n++) {
        ln_node *node = &frame->graph.nodes[n];
        /* The user's operator is promised a call whenever shapes change. */
        if (ln_is(node, LN_OP_CUSTOM) && !frame->early[n] && ln_infer_node(node, err) != LINNET_OK)
            return ln_blame_node(node, err);
        for (size_t i = 0; i < node->out_count; i++, next++) {
            node->scratch_bytes = next->scratch_bytes;
            node->out[i]->shape = next->shape;
            node->out[i]->bytes = next->bytes;
            if (frame->early[n])
                ln_frame_settle(frame, node->out[i], next->values, segment->plan->serial);
            else
                LN_TRY(ln_frame_take_shape(frame, node->out[i], err));
        }
    }
    return LINNET_OK;
}

static bool fits(const ln_segment_plan *plan, const ln_segment *segment) {
    for (size_t i = 0; plan->assumptions && i < segment->watched_count; i++)
        if (plan->assumptions[i].origin != segment->watched[i]->origin ||
            !ln_shape_equal(&plan->assumptions[i].shape, &segment->watched[i]->announced))
            return false;
    return plan->assumptions && ln_references_are_intact(&plan->needs.references);
}

linnet_status ln_choose_plan(ln_frame *frame, ln_segment *segment, linnet_error *err) {
    ln_abandon_plan(segment);
    ln_segment_plan **link = &segment->kept;
    while (*link && !fits(*link, segment))
        link = &(*link)->older;
    ln_segment_plan *found = *link;
    if (found && !ln_references_are_intact(&found->needs.references)) {
        found->assumptions = NULL;
    } else if (found) {
        *link = found->older;
        make_current(segment, found);
        drop_spent(segment);
        LN_TRY(restore(frame, segment, err));
        return ln_frame_reserve(frame, &frame->workspace, found->workspace_bytes, err);
    }
    LN_TRY(ln_start_plan(frame, segment, err));
    if (segment->eager)
        return LINNET_OK;
    LN_TRY(ln_infer_segment(frame, segment, err));
    return remember(frame, segment, err);
}
