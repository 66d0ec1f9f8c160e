#include "subgraph.h"

#include <stdlib.h>

#include "recurrent_state.h"

#define EACH(handle, self) for (tensor_handle * (handle) = (self)->handles; (handle); (handle) = (handle)->next)

/* All subgraphs share one runner. */
static linnet_status enter(const subgraph *self, linnet_error *error) {
    return linnet_runner_select(self->runner, self->key, error);
}

static linnet_status add_handle(subgraph *self, const linnet_tensor *source, tensor_handle **added,
                                linnet_error *error) {
    tensor_handle **place = &self->by_index[linnet_tensor_index(source)];
    if (!*place && (*place = create_handle(source))) {
        (*place)->next = self->handles;
        self->handles = *place;
    }
    *added = *place;
    return *added ? LINNET_OK : OUT_OF_MEMORY(error);
}

static linnet_status show_all(subgraph *self, linnet_error *error) {
    EACH(handle, self)
        if (handle->input >= 0)
            show_input(handle, self->runner);
    EACH(handle, self)
        if (handle->input < 0)
            TRY(show_result(handle, error));
    return LINNET_OK;
}

static linnet_status add_inputs_and_outputs(subgraph *self, linnet_error *error) {
    tensor_handle *handle;
    for (size_t i = 0; i < linnet_runner_input_count(self->runner); i++) {
        TRY(add_handle(self, linnet_runner_input(self->runner, i), &handle, error));
        handle->input = handle->shown.memory == TFL_CONSTANT ? -1 : (int)i;
    }
    for (size_t i = 0; i < linnet_runner_output_count(self->runner); i++) {
        TRY(add_handle(self, linnet_runner_output(self->runner, i), &handle, error));
        handle->output = handle->output < 0 ? (int)i : handle->output;
        /* The runner has no memory for it before a run, but programs take its address as soon as they can. */
        if (handle->input < 0 && handle->shown.memory == TFL_ARENA && linnet_runner_output_is_dynamic(self->runner, i))
            handle->shown.memory = TFL_DYNAMIC;
    }
    return show_all(self, error);
}

linnet_status open_subgraph(linnet_runner *runner, const linnet_model *model, const char *key, subgraph **opened,
                            linnet_error *error) {
    subgraph *self = *opened = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    size_t count = linnet_model_tensor_count(model, linnet_model_find_signature(model, key)->subgraph);
    *self = (subgraph){runner, key, count, .by_index = calloc(count + 1, sizeof(tensor_handle *))};
    if (!self->by_index)
        return OUT_OF_MEMORY(error);
    TRY(enter(self, error));
    return add_inputs_and_outputs(self, error);
}

void close_subgraph(subgraph *self) {
    if (!self)
        return;
    for (tensor_handle *next; self->handles; self->handles = next) {
        next = self->handles->next;
        destroy_handle(self->handles);
    }
    free((void *)self->by_index);
    free(self);
}

static tensor_handle *existing_handle(const subgraph *self, int32_t index) {
    return (size_t)index < self->tensor_count ? self->by_index[index] : NULL;
}

tfl_tensor *find_tensor(subgraph *self, int32_t index) {
    tensor_handle *handle = existing_handle(self, index);
    linnet_error error;
    if (!handle && (size_t)index < self->tensor_count && enter(self, &error) == LINNET_OK &&
        add_handle(self, linnet_runner_tensor(self->runner, (size_t)index), &handle, &error) == LINNET_OK)
        show_result(handle, &error);
    return handle ? &handle->shown : NULL;
}

linnet_status resize_input(subgraph *self, int32_t index, const int *dims, int32_t rank, linnet_error *error) {
    tensor_handle *handle = existing_handle(self, index);
    if (!handle || handle->input < 0 || rank < 0)
        return FAIL(error, LINNET_BAD_ARGUMENT, "cannot resize: %s",
                    rank < 0 ? "the rank is negative" : "there is no such input");
    TRY(enter(self, error));
    TRY(linnet_runner_resize(self->runner, (size_t)handle->input, dims, (size_t)rank, error));
    if (tfl_has_shape_of(&handle->shown, handle->source))
        return LINNET_OK;
    self->is_allocated = false;
    return show_all(self, error);
}

linnet_status use_custom_memory(subgraph *self, int32_t index, const tfl_allocation *memory, linnet_error *error) {
    tensor_handle *handle = existing_handle(self, index);
    if (!handle || (handle->input < 0 && handle->output < 0) || handle->shown.is_variable ||
        handle->shown.type == TFL_STRING || handle->shown.memory == TFL_CONSTANT)
        return FAIL(error, LINNET_UNSUPPORTED,
                    "tensor %d cannot lie in custom memory: only plain inputs and outputs can", index);
    if (!memory || !memory->data)
        return FAIL(error, LINNET_BAD_ARGUMENT, "the custom memory for tensor %d is NULL", index);
    TRY(enter(self, error));
    if (handle->input < 0)
        TRY(linnet_runner_bind_output(self->runner, (size_t)handle->output, memory->data, memory->bytes, error));
    if (handle->shown.memory == TFL_DYNAMIC)
        free(handle->shown.data);
    handle->shown.memory = TFL_CUSTOM_MEMORY;
    handle->shown.data = memory->data;
    handle->capacity = memory->bytes;
    return LINNET_OK;
}

static linnet_status check_custom_memory(const subgraph *self, linnet_error *error) {
    EACH(handle, self)
        if (handle->shown.memory == TFL_CUSTOM_MEMORY && handle->shown.bytes > handle->capacity)
            return FAIL(error, LINNET_BAD_INPUT, "'%.100s' takes %zu bytes, but its custom memory has %zu",
                        handle->shown.name, handle->shown.bytes, handle->capacity);
    return LINNET_OK;
}

/* A runner that refuses shapes goes back to ones that worked. TFLite keeps them, so that a program may go on to resize
 * another input to match. */
static void keep_requested_shapes(const subgraph *self) {
    EACH(handle, self)
        if (handle->input >= 0 && !tfl_has_shape_of(&handle->shown, handle->source))
            linnet_runner_resize(self->runner, (size_t)handle->input, handle->shown.dims->data,
                                 (size_t)handle->shown.dims->size, NULL);
}

linnet_status allocate_tensors(subgraph *self, linnet_error *error) {
    if (self->is_allocated)
        return check_custom_memory(self, error);
    TRY(enter(self, error));
    linnet_error cause;
    linnet_status status = linnet_runner_prepare(self->runner, &cause);
    if (status != LINNET_OK)
        keep_requested_shapes(self);
    TRY(show_all(self, error)); /* After a failure, too: the inputs have moved. */
    if (status != LINNET_OK)
        return FAIL(error, status, "%s", cause.message);
    clear_recurrent_state(self->runner);
    self->is_allocated = true;
    return check_custom_memory(self, error);
}

linnet_status invoke_subgraph(subgraph *self, linnet_error *error) {
    if (!self->is_allocated)
        return FAIL(error, LINNET_BAD_ARGUMENT, "the model is not ready: allocate its tensors first");
    TRY(check_custom_memory(self, error));
    TRY(enter(self, error));
    /* Programs also point an input's `data` at a buffer of their own. */
    EACH(handle, self)
        if (handle->input >= 0)
            TRY(tfl_feed_input(self->runner, (size_t)handle->input, &handle->shown, error));
    EACH(handle, self)
        if (handle->input < 0)
            bind_redirected_output(handle, self->runner);
    linnet_status status = linnet_runner_run(self->runner, error);
    EACH(handle, self)
        if (handle->input < 0 && deliver_result(handle, self->runner, error) != LINNET_OK)
            status = error->status;
    return status;
}

linnet_status reset_variable_tensors(subgraph *self, linnet_error *error) {
    TRY(enter(self, error));
    clear_recurrent_state(self->runner);
    return LINNET_OK;
}
