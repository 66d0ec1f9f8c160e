/* The host owns a partition's inputs, outputs and variables, and may move them at any time. So only their indices are
 * kept, and each run looks up where they are. */
#include "kernel.h"

#include <stdlib.h>
#include <string.h>

#include "host_version.h"

typedef struct partition {
    plugin *owner;
    description described;
    const tfl_context *initializer;
    /* Made by the first `prepare`, so that a subgraph which never runs is never packed. */
    linnet_runner *runner;
} partition;

static void free_partition(tfl_context *context, void *user_data) {
    (void)context;
    partition *self = user_data;
    if (!self)
        return;
    linnet_runner_destroy(self->runner);
    free_description(&self->described);
    release_plugin(self->owner);
    free(self);
}

static void *init_partition(tfl_context *context, const char *buffer, size_t length) {
    (void)length;
    const tfl_partition *given = (const tfl_partition *)buffer;
    plugin *owner = given->delegate->data;
    host_graph *graph = owner->in_progress;
    if (!graph)
        return NULL;
    if (!owner->registration_size) { /* A graph of one node now has a second: this kernel. */
        measure_host(owner, context);
        graph->is_current = is_current_host(owner, context);
    }
    partition *self = calloc(1, sizeof *self);
    linnet_error error = {LINNET_OUT_OF_MEMORY, "out of memory"};
    if (self) {
        self->owner = retain_plugin(owner);
        self->initializer = graph->initializer ? graph->initializer->context : NULL;
        if (describe_nodes(graph, given->nodes->data, (size_t)given->nodes->size, given->outputs, &self->described,
                           &error) == LINNET_OK)
            return self;
    }
    graph->kernel_failure = error;
    free_partition(context, self);
    return NULL;
}

static tfl_tensor *host_input(const partition *self, const tfl_context *context, size_t input) {
    return &context->tensors[self->described.inputs->data[input]];
}

static tfl_tensor *host_output(const partition *self, const tfl_context *context, size_t output) {
    return &context->tensors[self->described.outputs->data[output]];
}

static linnet_status adopt_input_shapes(partition *self, const tfl_context *context, bool *changed,
                                        linnet_error *error) {
    for (size_t i = 0; i < linnet_runner_input_count(self->runner); i++) {
        const tfl_tensor *given = host_input(self, context, i);
        const linnet_tensor *own = linnet_runner_input(self->runner, i);
        if (given->type != tfl_from_linnet_type(linnet_tensor_type(own)))
            return FAIL(error, LINNET_BAD_MODEL, "the model declares '%.100s' as %s, but the host gives another type",
                        linnet_tensor_name(own), linnet_type_name(linnet_tensor_type(own)));
        if (!given->dims || tfl_has_shape_of(given, own))
            continue;
        *changed = true;
        TRY(linnet_runner_resize(self->runner, i, given->dims->data, (size_t)given->dims->size, error));
    }
    return LINNET_OK;
}

static linnet_status resize(tfl_context *context, tfl_tensor *tensor, const int32_t *dims, size_t rank,
                            linnet_error *error) {
    tfl_ints *shape = tfl_new_ints(dims, rank);
    if (!shape || context->resize_tensor(context, tensor, shape) != TFL_OK)
        return FAIL(error, LINNET_OUT_OF_MEMORY, "the host could not resize '%.100s'",
                    tensor->name ? tensor->name : "");
    return LINNET_OK;
}

/* The host then allocates it on each resize, and prepares the nodes that follow only after this one has run. */
static void make_dynamic(tfl_tensor *tensor) {
    if (tensor->memory == TFL_CUSTOM_MEMORY)
        return;
    if (tensor->memory != TFL_DYNAMIC && tensor->memory != TFL_PERSISTENT_READ_ONLY)
        tensor->data = NULL;
    tensor->memory = TFL_DYNAMIC;
}

static linnet_status announce_output(const partition *self, tfl_context *context, size_t output, linnet_error *error) {
    tfl_tensor *tensor = host_output(self, context, output);
    const linnet_tensor *own = linnet_runner_output(self->runner, output);
    bool is_dynamic = linnet_runner_output_is_dynamic(self->runner, output);
    /* Later nodes would read a persistent tensor as they prepare, before it has its values. */
    if (is_dynamic || tensor->memory == TFL_PERSISTENT_READ_ONLY)
        make_dynamic(tensor);
    /* Until it has run, a dynamic output has memory for the shape that the file records: programs hold on to it. */
    if (is_dynamic && (tensor->data || !tensor->dims))
        return LINNET_OK;
    if (is_dynamic)
        return resize(context, tensor, tensor->dims->data, (size_t)tensor->dims->size, error);
    return resize(context, tensor, linnet_tensor_dims(own), linnet_tensor_rank(own), error);
}

static linnet_status prepare(partition *self, tfl_context *context, linnet_error *error) {
    if (!self->runner)
        TRY(compile_for_host(self->owner, context, self->described.model, &self->runner, error));
    bool changed = false;
    TRY(adopt_input_shapes(self, context, &changed, error));
    TRY(linnet_runner_prepare(self->runner, error));
    for (size_t i = 0; i < linnet_runner_output_count(self->runner); i++)
        TRY(announce_output(self, context, i, error));
    return LINNET_OK;
}

/* Whether the run can write straight into the host's tensor. */
static bool fits_in_place(const tfl_tensor *tensor, const linnet_tensor *own) {
    return tensor->memory != TFL_DYNAMIC && tensor->type != TFL_STRING && tfl_has_shape_of(tensor, own) &&
           tensor->bytes == linnet_tensor_byte_size(own);
}

/* The host's resize gives no memory to strings, so they pose as bytes to get it from the host's own allocator. */
static linnet_status reserve_strings(tfl_context *context, tfl_tensor *tensor, size_t size, linnet_error *error) {
    tensor->type = TFL_UINT8;
    linnet_status status = resize(context, tensor, &(int32_t){(int32_t)size}, 1, error);
    tensor->type = TFL_STRING;
    return status;
}

static linnet_status deliver_output(tfl_context *context, tfl_tensor *tensor, const linnet_tensor *own,
                                    linnet_error *error) {
    size_t size = linnet_tensor_byte_size(own);
    if (!tfl_has_shape_of(tensor, own) || tensor->bytes != size || (size && !tensor->data)) {
        if (tensor->memory == TFL_CUSTOM_MEMORY)
            return FAIL(error, LINNET_BAD_INPUT, "'%.100s' has changed its shape, but lies in the application's memory",
                        linnet_tensor_name(own));
        make_dynamic(tensor);
        if (tensor->type == TFL_STRING)
            TRY(reserve_strings(context, tensor, size, error));
        TRY(resize(context, tensor, linnet_tensor_dims(own), linnet_tensor_rank(own), error));
    }
    if (size && tensor->data != linnet_tensor_data(own))
        memcpy(tensor->data, linnet_tensor_data(own), size);
    return LINNET_OK;
}

static linnet_status invoke(partition *self, tfl_context *context, linnet_error *error) {
    linnet_runner *runner = self->runner;
    if (!runner)
        return FAIL(error, LINNET_BAD_ARGUMENT, "the host runs a kernel that it has not prepared");
    /* The host does not prepare again after every change of shape: that of a string tensor goes unnoticed. */
    bool changed = false;
    TRY(adopt_input_shapes(self, context, &changed, error));
    if (changed)
        TRY(linnet_runner_prepare(runner, error));
    size_t inputs = linnet_runner_input_count(runner), outputs = linnet_runner_output_count(runner);
    for (size_t i = 0; i < inputs; i++)
        TRY(tfl_feed_input(runner, i, host_input(self, context, i), error));
    for (size_t i = 0; i < outputs; i++) {
        tfl_tensor *tensor = host_output(self, context, i);
        if (!fits_in_place(tensor, linnet_runner_output(runner, i)) ||
            linnet_runner_bind_output(runner, i, tensor->data, tensor->bytes, error) != LINNET_OK)
            TRY(linnet_runner_bind_output(runner, i, NULL, 0, error));
    }
    TRY(linnet_runner_run(runner, error));
    for (size_t i = 0; i < outputs; i++)
        TRY(deliver_output(context, host_output(self, context, i), linnet_runner_output(runner, i), error));
    /* State stays in the host's variables, since the host resets them without notice. */
    for (size_t i = 0; i < inputs; i++) {
        tfl_tensor *tensor = host_input(self, context, i);
        if (tensor->is_variable && tensor->bytes)
            memcpy(tensor->data, linnet_tensor_data(linnet_runner_input(runner, i)), tensor->bytes);
    }
    return LINNET_OK;
}

static tfl_status call(linnet_status step(partition *, tfl_context *, linnet_error *), tfl_context *context,
                       const tfl_node *node) {
    linnet_error error;
    if (node->user_data && step(node->user_data, context, &error) == LINNET_OK)
        return TFL_OK;
    context->report_error(context, "Linnet: %s", node->user_data ? error.message : "this kernel could not be made");
    return TFL_ERROR;
}

static tfl_status prepare_partition(tfl_context *context, tfl_node *node) { return call(prepare, context, node); }
static tfl_status invoke_partition(tfl_context *context, tfl_node *node) { return call(invoke, context, node); }

const tfl_registration partition_kernel = {
    .init = init_partition,
    .free = free_partition,
    .prepare = prepare_partition,
    .invoke = invoke_partition,
    .builtin_code = TFL_OP_DELEGATE,
    .custom_name = "LinnetDelegate",
    .version = 1,
};

bool runs_initializer(host_node node, const tfl_context *subgraph) {
    const partition *self = node.registration->invoke == invoke_partition ? node.node->user_data : NULL;
    return self && self->initializer == subgraph;
}
