#include "mock_host.h"

#include <linnet/graph.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As TFLite 2.11 declares it. */
typedef struct old_registration {
    void *functions[5];
    int32_t builtin_code;
    const char *custom_name;
    int32_t version;
    void *external;
} old_registration;

static void *allocate(size_t size) {
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        abort();
    return memory;
}

static void *move(void *memory, size_t size) {
    void *moved = memcpy(allocate(size), memory, size);
    free(memory);
    return moved;
}

static tfl_node *node_at(const mock_host *host, int32_t index) {
    return (tfl_node *)(host->nodes + (size_t)index * (sizeof(tfl_node) + host->registration_size));
}

/* A copy, since an old host's is too short to be read in place. */
static tfl_registration registration_of(const mock_host *host, int32_t index) {
    tfl_registration registration = {0};
    memcpy(&registration, node_at(host, index) + 1, host->registration_size);
    return registration;
}

static bool contains(const tfl_ints *list, int32_t value) {
    for (int32_t i = 0; i < list->size; i++)
        if (list->data[i] == value)
            return true;
    return false;
}

static tfl_ints *new_list(void) { return allocate((MOCK_CAPACITY + 1) * sizeof(int32_t)); }

static void append(tfl_ints *list, int32_t value) {
    if (!contains(list, value))
        list->data[list->size++] = value;
}

static size_t bytes_of(const tfl_tensor *tensor) {
    linnet_type type;
    tfl_to_linnet_type(tensor->type, &type);
    size_t bytes = linnet_type_bits(type) / 8;
    for (int32_t i = 0; i < tensor->dims->size; i++)
        bytes *= (size_t)tensor->dims->data[i];
    return bytes;
}

/* ---- What the context offers ---- */

static mock_host *delegating_host(const tfl_context *context) {
    mock_host *host = context->host;
    assert_true(host->is_delegating);
    return host;
}

static tfl_status get_execution_plan(tfl_context *context, tfl_ints **plan) {
    *plan = delegating_host(context)->plan;
    return TFL_OK;
}

static tfl_status get_node(tfl_context *context, int index, tfl_node **node, tfl_registration **registration) {
    mock_host *host = delegating_host(context);
    assert_in_range(index, 0, host->node_count - 1);
    *node = node_at(host, index);
    *registration = (tfl_registration *)(*node + 1);
    return TFL_OK;
}

static tfl_status resize_tensor(tfl_context *context, tfl_tensor *tensor, tfl_ints *dims) {
    (void)context;
    size_t before = tensor->bytes;
    free(tensor->dims);
    tensor->dims = dims;
    tensor->bytes = bytes_of(tensor);
    if (tensor->memory == TFL_DYNAMIC || tensor->bytes != before) {
        free(tensor->data);
        tensor->data = tensor->memory == TFL_DYNAMIC ? allocate(tensor->bytes) : NULL;
    }
    return TFL_OK;
}

static void report_error(tfl_context *context, const char *format, ...) {
    mock_host *host = context->host;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(host->message, sizeof host->message, format, arguments);
    va_end(arguments);
}

/* Makes one kernel of the graph's nodes from `first` to before `end`. */
static void add_kernel(mock_host *host, const void *registration, int32_t first, int32_t end, tfl_delegate *delegate) {
    tfl_partition partition = {delegate, new_list(), new_list(), new_list()};
    tfl_ints *made = new_list();
    for (int32_t n = first; n < end; n++) {
        const tfl_node *node = node_at(host, n);
        append(partition.nodes, n);
        for (int32_t i = 0; i < node->inputs->size; i++)
            if (node->inputs->data[i] >= 0 && !contains(made, node->inputs->data[i]))
                append(partition.inputs, node->inputs->data[i]);
        int32_t output = node->outputs->data[0];
        append(made, output);
        for (int32_t later = end; later <= host->own_nodes; later++)
            if (later < host->own_nodes ? contains(node_at(host, later)->inputs, output) : output == host->output)
                append(partition.outputs, output);
    }
    int32_t index = host->node_count++;
    tfl_node *kernel = node_at(host, index);
    memcpy(kernel + 1, registration, host->registration_size);
    *kernel = (tfl_node){.inputs = partition.inputs, .outputs = partition.outputs};
    kernel->user_data = registration_of(host, index).init(host->context, (const char *)&partition, 0);
    append(host->plan, index);
    free(partition.nodes);
    free(made);
}

static tfl_status replace(tfl_context *context, const void *kernel, const tfl_ints *nodes, tfl_delegate *delegate) {
    mock_host *host = delegating_host(context);
    free(host->plan);
    host->plan = new_list();
    for (int32_t first = 0, end; first < host->own_nodes; first = end) {
        for (end = first; contains(nodes, end);)
            end++;
        if (end > first)
            add_kernel(host, kernel, first, end, delegate);
        else
            append(host->plan, end++);
    }
    return TFL_OK;
}

static tfl_status replace_nodes(tfl_context *context, tfl_registration kernel, const tfl_ints *nodes,
                                tfl_delegate *delegate) {
    return replace(context, &kernel, nodes, delegate);
}

static tfl_status replace_nodes_of_old(tfl_context *context, old_registration kernel, const tfl_ints *nodes,
                                       tfl_delegate *delegate) {
    return replace(context, &kernel, nodes, delegate);
}

/* ---- Building ---- */

mock_host *mock_create(host_age age) {
    mock_host *host = allocate(sizeof *host);
    host->version = 1;
    tfl_context context = {.get_execution_plan = get_execution_plan,
                           .tensors = allocate(MOCK_CAPACITY * sizeof(tfl_tensor)),
                           .host = host,
                           .resize_tensor = resize_tensor,
                           .report_error = report_error,
                           .get_node = get_node,
                           .replace_nodes = replace_nodes,
                           .recommended_threads = 1};
    if (age == OLD_HOST)
        context.replace_nodes = (__typeof__(context.replace_nodes))(void (*)(void))replace_nodes_of_old;
    size_t context_size = age == OLD_HOST ? offsetof(tfl_context, acquire_subgraph) : sizeof context;
    host->context = memcpy(allocate(context_size), &context, context_size);
    host->registration_size = age == OLD_HOST ? sizeof(old_registration) : sizeof(tfl_registration);
    host->nodes = allocate(MOCK_CAPACITY * (sizeof(tfl_node) + host->registration_size));
    host->plan = new_list();
    return host;
}

int32_t mock_tensor(mock_host *host, linnet_type type, const int32_t *dims, size_t rank) {
    int32_t index = (int32_t)host->context->tensor_count++;
    tfl_tensor *tensor = mock_at(host, index);
    *tensor = (tfl_tensor){.type = tfl_from_linnet_type(type), .dims = tfl_new_ints(dims, rank), .memory = TFL_ARENA};
    tensor->bytes = bytes_of(tensor);
    return index;
}

int32_t mock_constant(mock_host *host, linnet_type type, const void *data, const int32_t *dims, size_t rank) {
    int32_t index = mock_tensor(host, type, dims, rank);
    tfl_tensor *tensor = mock_at(host, index);
    host->constants[index] = allocate(4 + tensor->bytes);
    tensor->data = memcpy((char *)host->constants[index] + 4, data, tensor->bytes);
    tensor->memory = TFL_CONSTANT;
    return index;
}

int32_t mock_node(mock_host *host, const char *op, const int32_t *inputs, size_t input_count, const void *settings,
                  size_t settings_size) {
    tfl_registration registration = {.builtin_code = TFL_OP_CUSTOM, .custom_name = op, .version = 1};
    for (int32_t code = 0; linnet_builtin_operator_name(code); code++)
        if (strcmp(op, linnet_builtin_operator_name(code)) == 0)
            registration = (tfl_registration){.builtin_code = code, .version = host->version};
    host->output = mock_tensor(host, LINNET_FLOAT32, NULL, 0);
    tfl_node *node = node_at(host, host->own_nodes);
    *node = (tfl_node){.inputs = tfl_new_ints(inputs, input_count), .outputs = tfl_new_ints(&host->output, 1)};
    node->builtin_data = settings ? memcpy(allocate(settings_size), settings, settings_size) : NULL;
    memcpy(node + 1, &registration, host->registration_size);
    append(host->plan, host->own_nodes);
    host->node_count = ++host->own_nodes;
    return host->output;
}

/* ---- Delegating ---- */

tfl_status mock_delegate(mock_host *host, tfl_delegate *delegate) {
    host->is_delegating = true;
    tfl_status status = delegate->prepare(host->context, delegate);
    host->is_delegating = false;
    if (status != TFL_OK)
        mock_undo_delegate(host);
    return status;
}

static void free_last_node(mock_host *host) {
    int32_t index = --host->node_count;
    tfl_node *node = node_at(host, index);
    if (index >= host->own_nodes)
        registration_of(host, index).free(host->context, node->user_data);
    free(node->inputs);
    free(node->outputs);
    free(node->builtin_data);
}

void mock_undo_delegate(mock_host *host) {
    while (host->node_count > host->own_nodes)
        free_last_node(host);
    for (host->plan->size = 0; host->plan->size < host->own_nodes;)
        append(host->plan, host->plan->size);
}

void mock_forget_settings(mock_host *host) {
    for (int32_t i = 0; i < host->own_nodes; i++) {
        free(node_at(host, i)->builtin_data);
        node_at(host, i)->builtin_data = NULL;
    }
}

int32_t mock_kernel_count(const mock_host *host) { return host->node_count - host->own_nodes; }

void mock_destroy(mock_host *host) {
    while (host->node_count)
        free_last_node(host);
    for (int32_t i = 0; i < (int32_t)host->context->tensor_count; i++) {
        free(host->constants[i] ? host->constants[i] : mock_at(host, i)->data);
        free(mock_at(host, i)->dims);
    }
    free(host->context->tensors);
    free(host->context);
    free(host->nodes);
    free(host->plan);
    free(host);
}

/* ---- Running ---- */

void mock_resize(mock_host *host, int32_t tensor, const int32_t *dims, size_t rank) {
    resize_tensor(host->context, mock_at(host, tensor), tfl_new_ints(dims, rank));
}

static tfl_status step(mock_host *host, int32_t index, bool is_run) {
    tfl_node *node = node_at(host, index);
    tfl_registration registration = registration_of(host, index);
    if (index >= host->own_nodes)
        return (is_run ? registration.invoke : registration.prepare)(host->context, node);
    assert_int_equal(registration.builtin_code, TFL_OP_CUSTOM);
    const tfl_tensor *in = mock_at(host, node->inputs->data[0]), *out = mock_at(host, node->outputs->data[0]);
    if (!is_run)
        mock_resize(host, node->outputs->data[0], in->dims->data, (size_t)in->dims->size);
    for (size_t i = 0; is_run && i < in->bytes / sizeof(float); i++)
        ((float *)out->data)[i] = -((const float *)in->data)[i];
    return TFL_OK;
}

static tfl_status step_through_plan(mock_host *host, bool is_run) {
    tfl_status status = TFL_OK;
    for (int32_t i = 0; status == TFL_OK && i < host->plan->size; i++)
        status = step(host, host->plan->data[i], is_run);
    return status;
}

static bool is_outside_partitions(const mock_host *host, int32_t tensor) {
    for (int32_t i = 0; i < host->plan->size; i++) {
        const tfl_node *node = node_at(host, host->plan->data[i]);
        if (contains(node->inputs, tensor) || contains(node->outputs, tensor))
            return true;
    }
    return false;
}

tfl_status mock_allocate(mock_host *host) {
    int32_t count = (int32_t)host->context->tensor_count;
    for (int32_t i = 0; i < count; i++)
        if (!host->constants[i]) {
            free(mock_at(host, i)->data);
            mock_at(host, i)->data = NULL;
        }
    for (int pass = 0; pass < 2; pass++)
        if (step_through_plan(host, false) != TFL_OK)
            return TFL_ERROR;
    for (int32_t i = 0; i < count; i++)
        if (!mock_at(host, i)->data && is_outside_partitions(host, i))
            mock_at(host, i)->data = allocate(mock_at(host, i)->bytes);
    return TFL_OK;
}

tfl_status mock_invoke(mock_host *host) {
    host->context->tensors = move(host->context->tensors, MOCK_CAPACITY * sizeof(tfl_tensor));
    for (int32_t i = 0; i < (int32_t)host->context->tensor_count; i++)
        if (!host->constants[i] && mock_at(host, i)->data)
            mock_at(host, i)->data = move(mock_at(host, i)->data, mock_at(host, i)->bytes);
    return step_through_plan(host, true);
}
