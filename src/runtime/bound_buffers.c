/* Takes a run's inputs from, and its outputs to, buffers of the caller's that may overlap in any way. The result is as
 * if all inputs were read first, and the outputs were then written in their order. */
#include <stdlib.h>

#include "runtime/runner.h"

typedef enum region_kind {
    INPUT,
    OUTPUT_BINDING,
    OUTPUT_MEMORY, /* The runner's own for an output. An input may be bound to what the last run left there. */
    REGION_KINDS
} region_kind;

/* An entry has a region for each input, and then two for each output. Those that overlap, even if only by way of
 * others, form a cluster. */
typedef struct ln_region {
    uintptr_t start;
    size_t bytes;
    region_kind kind;
    size_t in_cluster[REGION_KINDS]; /* How many of each kind its cluster has, with itself. */
} ln_region;

static size_t region_count(const ln_entry *entry) {
    return entry->frame->graph.input_count + 2 * entry->frame->graph.output_count;
}

static ln_region *output_regions(const ln_entry *entry, size_t output) {
    return &entry->regions[entry->frame->graph.input_count + 2 * output];
}

linnet_status ln_list_regions(ln_entry *entry, ln_arena *arena, linnet_error *err) {
    LN_NEW(entry->regions, arena, region_count(entry), err);
    LN_NEW(entry->regions_by_address, arena, region_count(entry), err);
    for (size_t i = 0; i < region_count(entry); i++)
        entry->regions_by_address[i] = &entry->regions[i];
    return LINNET_OK;
}

static int lower_first(const void *left, const void *right) {
    uintptr_t a = (*(ln_region *const *)left)->start, b = (*(ln_region *const *)right)->start;
    return (a > b) - (a < b);
}

static void find_clusters(ln_region **regions, size_t count) {
    qsort((void *)regions, count, sizeof(ln_region *), lower_first);
    for (size_t first = 0, end; first < count; first = end) {
        size_t members[REGION_KINDS] = {0}, length = 0;
        for (end = first; end < count; end++) {
            size_t offset = regions[end]->start - regions[first]->start;
            if (end > first && offset >= length)
                break;
            length = ln_max(length, ln_size_add(offset, regions[end]->bytes));
            members[regions[end]->kind]++;
        }
        for (size_t i = first; i < end; i++)
            memcpy(regions[i]->in_cluster, members, sizeof members);
    }
}

/* Whether that changes it. Empty regions are all put at address 0, where they meet no other. */
static bool set_region(ln_region *region, region_kind kind, const void *data, size_t bytes) {
    uintptr_t start = bytes ? (uintptr_t)data : 0;
    bytes = start ? bytes : 0;
    bool changed = region->start != start || region->bytes != bytes;
    region->start = start;
    region->bytes = bytes;
    region->kind = kind;
    return changed;
}

static void update_regions(const ln_entry *entry) {
    const ln_frame *frame = entry->frame;
    bool changed = false;
    for (size_t i = 0; i < frame->graph.input_count; i++)
        changed |=
            set_region(&entry->regions[i], INPUT, ln_frame_input(frame, i)->data, ln_frame_input(frame, i)->bytes);
    for (size_t i = 0; i < frame->graph.output_count; i++) {
        ln_tensor *output = ln_frame_output(frame, i);
        const ln_buffer *own = &frame->slots[ln_memory_owner(output)->index].own;
        ln_region *regions = output_regions(entry, i);
        bool is_written = output->variable || !frame->slots[output->index].is_input;
        changed |= set_region(&regions[0], OUTPUT_BINDING, entry->outputs[i].data, entry->outputs[i].size);
        changed |= set_region(&regions[1], OUTPUT_MEMORY, own->data, is_written ? own->capacity : 0);
    }
    if (changed)
        find_clusters(entry->regions_by_address, region_count(entry));
}

/* Whether the run may write over an input that is still needed. A tensor that replaces it never does. */
static bool is_endangered(const ln_frame *frame, const ln_tensor *input, const ln_region *region) {
    size_t writers = region->in_cluster[OUTPUT_BINDING] + region->in_cluster[OUTPUT_MEMORY];
    const ln_tensor *heir = frame->slots[input->index].heir;
    if (writers != 1 || !heir)
        return writers > 0;
    const ln_slot *place = &frame->slots[heir->index];
    return input->data != (place->bound ? place->bound : place->own.data);
}

static linnet_status take_snapshot(ln_frame *frame, ln_tensor *input, linnet_error *err) {
    ln_slot *slot = &frame->slots[input->index];
    LN_TRY(ln_frame_reserve(frame, &slot->snapshot, input->bytes, err));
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

bool ln_is_fed_back(const ln_entry *entry) {
    update_regions(entry);
    for (size_t i = 0; i < entry->frame->graph.input_count; i++)
        if (entry->regions[i].in_cluster[OUTPUT_MEMORY] ||
            entry->frame->slots[entry->frame->graph.inputs[i]].overwritten)
            return true;
    return false;
}

linnet_status ln_separate_buffers(const ln_entry *entry, linnet_error *err) {
    ln_frame *frame = entry->frame;
    if (!entry->has_bindings)
        return LINNET_OK;
    for (size_t i = 0; i < frame->graph.input_count; i++)
        leave_snapshot(frame, ln_frame_input(frame, i));
    update_regions(entry);
    for (size_t i = 0; i < frame->graph.output_count; i++) {
        const ln_binding *binding = &entry->outputs[i];
        bool shared = output_regions(entry, i)->in_cluster[OUTPUT_BINDING] > 1;
        if (binding->direct && binding->data)
            ln_frame_aim(frame, ln_frame_output(frame, i), shared ? NULL : binding->data, binding->size);
    }
    for (size_t i = 0; i < frame->graph.input_count; i++) {
        ln_tensor *input = ln_frame_input(frame, i);
        /* Nodes update a variable where it is, so a snapshot would lose that. */
        if (!input->variable && is_endangered(frame, input, &entry->regions[i]))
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
