/* Decides which backend runs each node of a segment. */
#include "runtime/runner.h"

/* In multiply-adds or bytes touched, which a core gets through at similar rates: what it costs to send a byte to a
 * device or back, and the least that is worth a round trip. Both err on the side of the device, which the user chose.
 */
enum { WORK_FOR_A_BYTE = 4, WORK_FOR_A_TRIP = 16384 };

const char *ln_refusal(const ln_frame *frame, size_t position, const ln_backend_instance *instance) {
    const char *reason = instance->backend->declines(instance->state, &frame->graph.nodes[position]);
    return reason || !instance->backend->device ? reason : frame->places[position].kept_off_device;
}

static void place(ln_frame *frame, size_t position) {
    ln_place *found = &frame->places[position];
    found->fallback = NULL;
    for (found->owner = frame->program->backends;; found->owner++) {
        const char *reason = ln_refusal(frame, position, found->owner);
        if (!reason)
            return;
        found->fallback = found->fallback ? found->fallback : reason;
    }
}

static bool is_on_device(const ln_frame *frame, size_t position) {
    return frame->places[position].owner->backend->device;
}

static bool is_written_among(const ln_frame *frame, const ln_tensor *tensor, size_t first, size_t end) {
    for (size_t n = end; n-- > first;)
        for (size_t i = 0; i < frame->graph.nodes[n].out_count; i++)
            if (frame->graph.nodes[n].out[i] == tensor)
                return true;
    return false;
}

/* Whether some neighbouring nodes do enough to pay for their inputs' and outputs' way across the bus. If they are all
 * that the user runs, nothing else can be meant by asking for the device. */
static bool is_worth_the_trip(const ln_frame *frame, size_t first, size_t end) {
    uint64_t work = 0, crossing = 0;
    bool is_all = frame->runner->callees[frame->index] != frame;
    for (size_t n = 0; is_all && n < frame->graph.node_count; n++)
        is_all = frame->early[n] || (n >= first && n < end);
    for (size_t n = first; !is_all && n < end; n++) {
        const ln_node *node = &frame->graph.nodes[n];
        if (frame->early[n])
            continue;
        work += node->op->multiply_adds ? node->op->multiply_adds(node) : 0;
        for (size_t i = 0; i < node->in_count; i++) {
            const ln_tensor *input = node->in[i];
            if (input && !frame->settled[input->index]) {
                work += node->op->traits & LN_RESHAPES ? 0 : input->bytes;
                crossing += is_written_among(frame, input, first, n) ? 0 : input->bytes;
            }
        }
        for (size_t i = 0; i < node->out_count; i++) {
            work += node->op->traits & LN_RESHAPES ? 0 : node->out[i]->bytes;
            crossing += frame->last_reader[node->out[i]->index] >= end ? node->out[i]->bytes : 0;
        }
    }
    return is_all || work >= WORK_FOR_A_BYTE * crossing + WORK_FOR_A_TRIP;
}

void ln_place_nodes(ln_frame *frame, const ln_segment *segment) {
    for (size_t n = segment->first; n < segment->end; n++)
        if (!frame->early[n])
            place(frame, n);
    if (!ln_lists_several_backends(frame->program))
        return;
    for (size_t first = segment->first, end; first < segment->end; first = end + 1) {
        bool any = false;
        for (end = first; end < segment->end && (frame->early[end] || is_on_device(frame, end)); end++)
            any |= !frame->early[end];
        if (!any || is_worth_the_trip(frame, first, end))
            continue;
        for (size_t n = first; n < end; n++)
            if (!frame->early[n]) {
                frame->places[n].kept_off_device = "it does too little to pay for the trip to the device and back";
                place(frame, n);
            }
    }
}
