/* Decides which backend runs each node of a plan. */
#include "runtime/plan.h"
#include "runtime/runner.h"

/* In multiply-adds or bytes touched, which a core gets through at similar rates: what it costs to send a byte to a
 * device or back, and the least that is worth a round trip. Both err on the side of the device, which the user chose.
 */
enum { WORK_FOR_A_BYTE = 4, WORK_FOR_A_TRIP = 16384 };

const char *ln_refusal(const ln_node *node, const ln_place *place, const ln_backend_instance *instance) {
    const char *reason = instance->backend->declines(instance->state, node);
    if (!reason && instance->backend != &ln_reference_backend && node->out_count && node->out[0]->replaces)
        return "it works in place, which needs no kernel";
    return reason || !instance->backend->device ? reason : place->kept_off_device;
}

static bool takes_a_part(const ln_node *node, const ln_place *place, const ln_backend_instance *instance) {
    for (size_t p = 0; p < node->part_count; p++)
        if (!ln_refusal(&node->parts[p], place, instance) || takes_a_part(&node->parts[p], place, instance))
            return true;
    return false;
}

/* Appends a node to the plan, on the first backend that takes it. If an earlier one would take a part of it, the parts
 * are placed instead: fusing must not move work to a backend that the user likes less. */
static void append(const ln_frame *frame, ln_segment_plan *plan, ln_node *node, const char *kept_off_device) {
    ln_place place = {.kept_off_device = kept_off_device};
    for (const ln_backend_instance *each = frame->program->backends; !ln_is_early(frame, node) && !place.owner;
         each++) {
        const char *reason = ln_refusal(node, &place, each);
        if (!reason) {
            place.owner = each;
        } else if (takes_a_part(node, &place, each)) {
            for (size_t p = 0; p < node->part_count; p++)
                append(frame, plan, &node->parts[p], kept_off_device);
            return;
        }
        place.fallback = place.fallback ? place.fallback : reason;
    }
    plan->nodes[plan->node_count] = node;
    plan->places[plan->node_count++] = place;
}

/* What passes between the parts of a fused node is last read within that node. */
static void note_outputs(ln_frame *frame, const ln_node *node, size_t position) {
    for (size_t p = 0; p < node->part_count; p++)
        note_outputs(frame, &node->parts[p], position);
    for (size_t i = 0; i < node->out_count; i++)
        frame->last_reader[node->out[i]->index] = node->out[i]->transient ? position : SIZE_MAX;
}

static void find_last_readers(ln_frame *frame, const ln_segment_plan *plan) {
    for (size_t n = 0; n < plan->node_count; n++) {
        const ln_node *node = plan->nodes[n];
        for (size_t i = 0; !ln_is_early(frame, node) && i < node->in_count; i++)
            if (node->in[i] && node->in[i]->transient)
                frame->last_reader[node->in[i]->index] = n;
        note_outputs(frame, node, n);
    }
}

/* The lists move to the end of their room and are built again from the front, which parts cannot catch up with. */
static void place_all(ln_frame *frame, ln_segment_plan *plan) {
    size_t first = plan->node_capacity - plan->node_count;
    memmove(plan->nodes + first, plan->nodes, plan->node_count * sizeof(ln_node *));
    memmove(plan->places + first, plan->places, plan->node_count * sizeof(ln_place));
    plan->node_count = 0;
    for (size_t n = first; n < plan->node_capacity; n++)
        append(frame, plan, plan->nodes[n], plan->places[n].kept_off_device);
    find_last_readers(frame, plan);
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

/* Gives whether there were any. */
static bool keep_cheap_islands_off_device(const ln_frame *frame, const ln_segment *segment, ln_segment_plan *plan) {
    bool any = false;
    for (size_t first = 0, end; first < plan->node_count; first = end + 1) {
        for (end = first; end < plan->node_count && !is_on_host(&plan->places[end]);)
            end++;
        /* Then nothing else can be meant by asking for the device. */
        if (end - first == plan->node_count && is_all_that_the_user_runs(frame, segment))
            return false;
        if (end == first || is_worth_the_trip(frame, plan, first, end))
            continue;
        for (size_t n = first; n < end; n++)
            plan->places[n].kept_off_device = "it does too little to pay for the trip to the device and back";
        any = true;
    }
    return any;
}

void ln_place_nodes(ln_frame *frame, const ln_segment *segment, ln_segment_plan *plan) {
    place_all(frame, plan);
    if (ln_lists_several_backends(frame->program) && keep_cheap_islands_off_device(frame, segment, plan))
        place_all(frame, plan);
    ln_note_sites(frame, segment, plan);
}
