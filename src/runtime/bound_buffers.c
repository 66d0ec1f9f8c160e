/* Takes a run's inputs from, and its outputs to, buffers of the caller's that may overlap in any way. The result is as
 * if all inputs were read first, and the outputs were then written in their order. */
#include "runtime/runner.h"

static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    return a && b && a_bytes && b_bytes &&
           ((uintptr_t)a - (uintptr_t)b < b_bytes || (uintptr_t)b - (uintptr_t)a < a_bytes);
}

void ln_aim_output(const ln_entry *entry, ln_tensor *output, void *data, size_t size) {
    ln_slot *slot = &entry->frame->slots[output->index];
    slot->bound = data;
    slot->bound_size = size;
    if (output->data)
        output->data = data && output->bytes <= size ? data : slot->own.data;
}

static bool overlaps_another_output(const ln_entry *entry, size_t output) {
    const ln_binding *own = &entry->outputs[output];
    for (size_t i = 0; i < entry->frame->graph.output_count; i++)
        if (i != output && overlap(own->data, own->size, entry->outputs[i].data, entry->outputs[i].size))
            return true;
    return false;
}

/* An input may also be bound to what the last run left in an output's own memory. */
static bool is_overwritten(const ln_entry *entry, const ln_tensor *input) {
    for (size_t i = 0; i < entry->frame->graph.output_count; i++) {
        const ln_tensor *output = ln_frame_output(entry->frame, i);
        const ln_buffer *own = &entry->frame->slots[output->index].own;
        if (overlap(input->data, input->bytes, entry->outputs[i].data, entry->outputs[i].size) ||
            (output != input && overlap(input->data, input->bytes, own->data, own->capacity)))
            return true;
    }
    return false;
}

static linnet_status take_snapshot(ln_frame *frame, ln_tensor *input, linnet_error *err) {
    ln_slot *slot = &frame->slots[input->index];
    LN_TRY(ln_buffer_reserve(&slot->snapshot, frame->heap, input->bytes, err));
    slot->overwritten = input->data;
    input->data = memmove(slot->snapshot.data, input->data, input->bytes);
    return LINNET_OK;
}

static void leave_snapshot(ln_frame *frame, ln_tensor *input) {
    ln_slot *slot = &frame->slots[input->index];
    if (slot->overwritten && input->data == slot->snapshot.data)
        input->data = slot->overwritten;
    slot->overwritten = NULL;
}

linnet_status ln_separate_buffers(const ln_entry *entry, linnet_error *err) {
    ln_frame *frame = entry->frame;
    if (!entry->has_bindings)
        return LINNET_OK;
    for (size_t i = 0; i < frame->graph.output_count; i++) {
        const ln_binding *binding = &entry->outputs[i];
        if (binding->direct && binding->data)
            ln_aim_output(entry, ln_frame_output(frame, i), overlaps_another_output(entry, i) ? NULL : binding->data,
                          binding->size);
    }
    for (size_t i = 0; i < frame->graph.input_count; i++) {
        ln_tensor *input = ln_frame_input(frame, i);
        leave_snapshot(frame, input);
        /* Nodes update a variable where it is, so a snapshot would lose that. */
        if (!input->variable && is_overwritten(entry, input))
            LN_TRY(take_snapshot(frame, input, err));
    }
    return LINNET_OK;
}

/* An input that is also an output stays at its snapshot until the next run, since that holds the output's values. */
void ln_rebind_inputs(const ln_entry *entry) {
    ln_frame *frame = entry->frame;
    for (size_t i = 0; entry->has_bindings && i < frame->graph.input_count; i++)
        if (frame->slots[frame->graph.inputs[i]].last_reader != SIZE_MAX)
            leave_snapshot(frame, ln_frame_input(frame, i));
}

linnet_status ln_deliver_outputs(const ln_entry *entry, linnet_error *err) {
    for (size_t i = 0; i < entry->frame->graph.output_count; i++) {
        const ln_tensor *tensor = ln_frame_output(entry->frame, i);
        ln_binding binding = entry->outputs[i];
        if (!binding.data || binding.data == tensor->data || !tensor->data)
            continue;
        if (tensor->bytes > binding.size)
            return ln_fail(err, LINNET_BAD_INPUT, "output '%s' is %s, which is %zu bytes, but its buffer holds %zu",
                           tensor->name, ln_shape_text(&tensor->shape).text, tensor->bytes, binding.size);
        memmove(binding.data, tensor->data, tensor->bytes);
    }
    return LINNET_OK;
}
