/* A runner's inputs and outputs: finding, resizing, filling and binding them. */
#include "runtime/runner.h"

static ln_tensor *tensor_at(const linnet_runner *runner, int32_t index) {
    return &runner->entry->frame->graph.tensors[index];
}

static ln_slot *slot_of(const ln_entry *entry, const ln_tensor *tensor) { return &entry->frame->slots[tensor->index]; }

size_t linnet_runner_input_count(const linnet_runner *runner) { return runner ? runner->signature->input_count : 0; }
size_t linnet_runner_output_count(const linnet_runner *runner) { return runner ? runner->signature->output_count : 0; }

const linnet_tensor *linnet_runner_input(const linnet_runner *runner, size_t input) {
    return input < linnet_runner_input_count(runner) ? tensor_at(runner, runner->signature->inputs[input]) : NULL;
}

const linnet_tensor *linnet_runner_output(const linnet_runner *runner, size_t output) {
    return output < linnet_runner_output_count(runner) ? tensor_at(runner, runner->signature->outputs[output]) : NULL;
}

const linnet_tensor *linnet_runner_tensor(const linnet_runner *runner, size_t index) {
    return runner && index < runner->entry->frame->graph.tensor_count ? tensor_at(runner, (int32_t)index) : NULL;
}

bool linnet_runner_output_is_dynamic(const linnet_runner *runner, size_t output) {
    const ln_tensor *tensor = linnet_runner_output(runner, output);
    if (!tensor || tensor->type == LINNET_STRING)
        return tensor != NULL;
    const ln_frame *frame = runner->entry->frame;
    for (const ln_segment *segment = frame->segments; segment < frame->segments + frame->segment_count; segment++)
        for (size_t n = segment->first; segment->deferred && n < segment->end; n++)
            for (size_t i = 0; i < frame->graph.nodes[n].out_count; i++)
                if (frame->graph.nodes[n].out[i] == tensor)
                    return true;
    return false;
}

int linnet_runner_updated_input(const linnet_runner *runner, size_t output) {
    ln_tensor *tensor = (ln_tensor *)linnet_runner_output(runner, output);
    const ln_tensor *replaced = tensor ? ln_memory_owner(tensor)->replaces : NULL;
    for (size_t i = 0; replaced && i < linnet_runner_input_count(runner); i++)
        if (linnet_runner_input(runner, i) == replaced)
            return (int)i;
    return -1;
}

static int find(const linnet_runner *runner, const char *name, const char *const *names, const int32_t *tensors,
                size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return (int)i;
    for (size_t i = 0; i < count; i++)
        if (strcmp(tensor_at(runner, tensors[i])->name, name) == 0)
            return (int)i;
    return -1;
}

int linnet_runner_find_input(const linnet_runner *runner, const char *name) {
    const linnet_signature *s = runner && name ? runner->signature : NULL;
    return s ? find(runner, name, s->input_names, s->inputs, s->input_count) : -1;
}

int linnet_runner_find_output(const linnet_runner *runner, const char *name) {
    const linnet_signature *s = runner && name ? runner->signature : NULL;
    return s ? find(runner, name, s->output_names, s->outputs, s->output_count) : -1;
}

static linnet_status writable_input(linnet_runner *runner, size_t input, ln_tensor **tensor, linnet_error *err) {
    *tensor = (ln_tensor *)linnet_runner_input(runner, input);
    if (!*tensor)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "there is no input %zu; the runner has %zu", input,
                       linnet_runner_input_count(runner));
    return LINNET_OK;
}

linnet_status ln_reshape_input(ln_entry *entry, ln_tensor *input, const ln_shape *shape, linnet_error *err) {
    size_t capacity = slot_of(entry, input)->own.capacity;
    LN_TRY(ln_frame_size_tensor(entry->frame, input, shape, 0, err));
    bool untouched = input->uncleared || slot_of(entry, input)->own.capacity != capacity;
    input->uncleared = untouched && input->type != LINNET_STRING ? input->data : NULL;
    if (!input->uncleared)
        ln_clear_tensor(input);
    entry->prepared = false;
    return LINNET_OK;
}

linnet_status linnet_runner_resize(linnet_runner *runner, size_t input, const int32_t *dims, size_t rank,
                                   linnet_error *error) {
    LN_ENSURE_ERROR(error);
    ln_tensor *tensor;
    LN_TRY(writable_input(runner, input, &tensor, error));
    if (rank && !dims)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the dims are NULL");
    if (rank > LINNET_MAX_RANK)
        return ln_fail(error, LINNET_BAD_INPUT, "rank %zu is above the limit of %d", rank, LINNET_MAX_RANK);
    ln_shape shape = {.rank = (int32_t)rank};
    ln_copy(shape.dims, dims, rank * sizeof *dims);
    if (ln_shape_equal(&shape, &tensor->shape))
        return LINNET_OK;
    linnet_status status = ln_reshape_input(runner->entry, tensor, &shape, error);
    if (status == LINNET_BAD_MODEL)
        status = error->status = LINNET_BAD_INPUT;
    return status;
}

void *linnet_runner_input_data(linnet_runner *runner, size_t input) {
    linnet_error ignored;
    ln_tensor *tensor;
    if (writable_input(runner, input, &tensor, &ignored) != LINNET_OK || tensor->type == LINNET_STRING)
        return NULL;
    tensor->data = slot_of(runner->entry, tensor)->own.data;
    /* The caller may only want the address, and then bind a buffer of its own. */
    if (tensor->uncleared && !ln_is_quantized(tensor) &&
        ln_zero_lazily(&runner->program->heap, tensor->data, tensor->bytes))
        tensor->uncleared = NULL;
    return ln_touch_tensor(tensor);
}

static linnet_status check_buffer(const ln_tensor *tensor, size_t input, const void *data, size_t size,
                                  linnet_error *err) {
    if (tensor->type == LINNET_STRING)
        return ln_fail(err, LINNET_BAD_INPUT, "input %zu '%s' holds strings: use linnet_runner_write_strings", input,
                       tensor->name);
    if (size != tensor->bytes)
        return ln_fail(err, LINNET_BAD_INPUT, "input %zu '%s' is %s %s, which is %zu bytes, but %zu were given", input,
                       tensor->name, linnet_type_name(tensor->type), ln_shape_text(&tensor->shape).text, tensor->bytes,
                       size);
    return data || !size ? LINNET_OK : ln_fail(err, LINNET_BAD_ARGUMENT, "the data is NULL");
}

static linnet_status check_alignment(const ln_tensor *tensor, const void *data, linnet_error *err) {
    if ((uintptr_t)data % ln_type_alignment(tensor->type) == 0)
        return LINNET_OK;
    return ln_fail(err, LINNET_BAD_ARGUMENT, "the buffer for '%s' is not aligned for %s", tensor->name,
                   linnet_type_name(tensor->type));
}

static linnet_status write_packed_strings(ln_frame *frame, ln_tensor *tensor, const void *data, size_t size,
                                          linnet_error *err) {
    if (!data)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "the data is NULL");
    LN_TRY(ln_frame_size_tensor(frame, tensor, &tensor->shape, size, err));
    memmove(tensor->data, data, size); /* Before the check, since the caller's bytes need not be aligned. */
    tensor->bytes = size;
    if (ln_check_strings(tensor, err) == LINNET_OK)
        return LINNET_OK;
    ln_clear_tensor(tensor);
    return err->status = LINNET_BAD_INPUT;
}

linnet_status linnet_runner_write_input(linnet_runner *runner, size_t input, const void *data, size_t size,
                                        linnet_error *error) {
    LN_ENSURE_ERROR(error);
    ln_tensor *tensor;
    LN_TRY(writable_input(runner, input, &tensor, error));
    if (tensor->type == LINNET_STRING)
        return write_packed_strings(runner->entry->frame, tensor, data, size, error);
    LN_TRY(check_buffer(tensor, input, data, size, error));
    tensor->data = slot_of(runner->entry, tensor)->own.data;
    tensor->uncleared = NULL;
    if (size)
        memmove(tensor->data, data, size);
    return LINNET_OK;
}

linnet_status linnet_runner_write_strings(linnet_runner *runner, size_t input, const char *const *strings,
                                          const size_t *lengths, size_t count, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    ln_tensor *tensor;
    LN_TRY(writable_input(runner, input, &tensor, error));
    if (tensor->type != LINNET_STRING || count != ln_count(tensor))
        return ln_fail(error, LINNET_BAD_INPUT, "input %zu '%s' is %s %s, but %zu strings were given", input,
                       tensor->name, linnet_type_name(tensor->type), ln_shape_text(&tensor->shape).text, count);
    size_t characters = 0;
    const ln_buffer *own = &slot_of(runner->entry, tensor)->own;
    bool overlaps = false;
    for (size_t i = 0; i < count; i++) {
        if (!strings || (!strings[i] && (!lengths || lengths[i])))
            return ln_fail(error, LINNET_BAD_ARGUMENT, "string %zu is NULL", i);
        characters = ln_size_add(characters, lengths ? lengths[i] : strlen(strings[i]));
        overlaps |= (uintptr_t)strings[i] - (uintptr_t)own->data < own->capacity;
    }
    ln_frame *frame = runner->entry->frame;
    ln_buffer old = {0};
    size_t bytes = ln_string_bytes(count, characters);
    LN_TRY(overlaps ? ln_frame_move_tensor(frame, tensor, &tensor->shape, bytes, &old, error)
                    : ln_frame_size_tensor(frame, tensor, &tensor->shape, bytes, error));
    ln_start_strings(tensor);
    for (size_t i = 0; i < count; i++)
        ln_set_string(tensor, i, (ln_string){strings[i], lengths ? lengths[i] : strlen(strings[i])});
    ln_buffer_free(&old, frame->heap);
    return LINNET_OK;
}

linnet_status linnet_runner_bind_input(linnet_runner *runner, size_t input, const void *data, size_t size,
                                       linnet_error *error) {
    LN_ENSURE_ERROR(error);
    ln_tensor *tensor;
    LN_TRY(writable_input(runner, input, &tensor, error));
    if (data) {
        LN_TRY(check_buffer(tensor, input, data, size, error));
        LN_TRY(check_alignment(tensor, data, error));
        if (tensor->variable)
            return ln_fail(error, LINNET_BAD_INPUT, "input %zu '%s' is a variable, which runs write to", input,
                           tensor->name);
    }
    runner->entry->has_bindings = true;
    slot_of(runner->entry, tensor)->overwritten = NULL;
    tensor->data = data ? (void *)data : slot_of(runner->entry, tensor)->own.data;
    return LINNET_OK;
}

/* Whether each run writes the tensor afresh, so that it can do so straight into the caller's buffer. */
static bool is_computed_by_each_run(const ln_frame *frame, const ln_tensor *tensor) {
    return !frame->slots[tensor->index].is_input && !frame->settled[tensor->index] && !tensor->variable &&
           tensor->type != LINNET_STRING;
}

/* A tensor may be listed as an output more than once. This finds the listing that a signature's output stands for. */
static ln_binding *binding_of(const linnet_runner *runner, size_t output) {
    const ln_subgraph *graph = &runner->entry->frame->graph;
    const int32_t *outputs = runner->signature->outputs;
    size_t repeats = 0;
    for (size_t i = 0; i < output; i++)
        repeats += outputs[i] == outputs[output];
    for (size_t i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == outputs[output] && repeats-- == 0)
            return &runner->entry->outputs[i];
    return NULL;
}

linnet_status linnet_runner_bind_output(linnet_runner *runner, size_t output, void *data, size_t size,
                                        linnet_error *error) {
    LN_ENSURE_ERROR(error);
    ln_tensor *tensor = (ln_tensor *)linnet_runner_output(runner, output);
    ln_binding *binding = tensor ? binding_of(runner, output) : NULL;
    if (!binding)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "there is no output %zu to bind; the runner has %zu", output,
                       linnet_runner_output_count(runner));
    LN_TRY(check_alignment(tensor, data, error));
    *binding = (ln_binding){data, size, is_computed_by_each_run(runner->entry->frame, tensor)};
    runner->entry->has_bindings = true;
    if (binding->direct)
        ln_frame_aim(runner->entry->frame, tensor, data, size);
    return LINNET_OK;
}
