/* Decides which backend runs each node of a plan. */
#include "runtime/plan.h"
#include "runtime/runner.h"

/* In multiply-adds or bytes touched, which a core gets through at similar rates: what it costs to send a byte to a
 * device or back, and the least that is worth a round trip. Both err on the side of the device, which the user chose.
 */
enum { WORK_FOR_A_BYTE = 4, WORK_FOR_A_TRIP = 16384 };

const char *ln_refusal(const ln_segment_plan *plan, size_t position, const ln_backend_instance *instance) {
    const ln_node *node = plan->nodes[position];
    const char *reason = instance->backend->declines(instance->state, node);
    if (!reason && instance->backend != &ln_reference_backend && node->out_count && node->out[0]->replaces)
        return "it works in place, which needs no kernel";
    return reason || !instance->backend->device ? reason : plan->places[position].kept_off_device;
}

static void place(const ln_frame *frame, ln_segment_plan *plan, size_t position) {
    if (ln_is_early(frame, plan->nodes[position]))
        return;
    ln_place *found = &plan->places[position];
    found->fallback = NULL;
    for (found->owner = frame->program->backends;; found->owner++) {
        const char *reason = ln_refusal(plan, position, found->owner);
        if (!reason)
            return;
        found->fallback = found->fallback ? found->fallback : reason;
    }
}

static bool is_on_host(const ln_place *where) { return where->owner && !where->owner->backend->device; }

static bool is_written_among(const ln_segment_plan *plan, const ln_tensor *tensor, size_t first, size_t end) {
    for (size_t n = end; n-- > first;)
        for (size_t i = 0; i < plan->nodes[n]->out_count; i++)
            if (plan->nodes[n]->out[i] == tensor)
                return true;
    return false;
}

static bool is_all_that_the_user_runs(const ln_frame *frame, const ln_segment *segment) {
    bool is_all = frame->runner->callees[frame->index] != frame;
    for (size_t n = 0; is_all && n < frame->graph.node_count; n++)
        is_all = frame->early[n] || (n >= segment->first && n < segment->end);
    return is_all;
}

/* Whether some neighbouring nodes do enough to pay for their inputs' and outputs' way across the bus. */
static bool is_worth_the_trip(const ln_frame *frame, const ln_segment_plan *plan, size_t first, size_t end) {
    uint64_t work = 0, crossing = 0;
    for (size_t n = first; n < end; n++) {
        const ln_node *node = plan->nodes[n];
        if (ln_is_early(frame, node))
            continue;
        work += node->op->multiply_adds ? node->op->multiply_adds(node) : 0;
        for (size_t i = 0; i < node->in_count; i++) {
            const ln_tensor *input = node->in[i];
            if (input && !frame->settled[input->index]) {
                work += node->op->traits & LN_RESHAPES ? 0 : input->bytes;
                crossing += is_written_among(plan, input, first, n) ? 0 : input->bytes;
            }
        }
        for (size_t i = 0; i < node->out_count; i++) {
            work += node->op->traits & LN_RESHAPES ? 0 : node->out[i]->bytes;
            crossing += frame->last_reader[node->out[i]->index] >= end ? node->out[i]->bytes : 0;
        }
    }
    return work >= WORK_FOR_A_BYTE * crossing + WORK_FOR_A_TRIP;
}

void ln_place_nodes(const ln_frame *frame, const ln_segment *segment, ln_segment_plan *plan) {
    for (size_t n = 0; n < plan->node_count; n++)
        place(frame, plan, n);
    if (!ln_lists_several_backends(frame->program))
        return;
    for (size_t first = 0, end; first < plan->node_count; first = end + 1) {
        for (end = first; end < plan->node_count && !is_on_host(&plan->places[end]);)
            end++;
        /* Then nothing else can be meant by asking for the device. */
        if (end - first == plan->node_count && is_all_that_the_user_runs(frame, segment))
            return;
        if (is_worth_the_trip(frame, plan, first, end))
            continue;
        for (size_t n = first; n < end; n++) {
            plan->places[n].kept_off_device = "it does too little to pay for the trip to the device and back";
            place(frame, plan, n);
        }
    }
}
