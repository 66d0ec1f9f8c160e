/* The option `verify`: runs a device's partition once on made-up inputs, and holds each of its steps against the CPU.
 *
 * The device runs the very launches that it will run later, and shows what each step computed. The CPU then computes
 * each of the file's nodes from the device's own values. So rounding does not add up, quantized results must be the
 * same bytes, and a node is not blamed for the fault of one before it. */
#include <math.h>

#include "backends/cpu/cpu.h"
#include "runtime/plan.h"

/* What a tensor was before it got memory of the check's own. */
typedef struct loan {
    bool taken, transient;
    void *data;
} loan;

typedef struct check {
    ln_frame *frame;
    const ln_partition *partition;
    ln_place *places;
    ln_arena arena, step_arena;
    loan *loans; /* These two by tensor index. */
    bool *shown;
    size_t position; /* Of the partition's node that is being checked. */
    void *cpu;
    ln_run run;
    size_t wrong;
} check;

/* The same values on each call. Wider integers are mostly indices, for which only 0 is sure to be valid. */
static void make_up(ln_tensor *tensor) {
    uint32_t random = (uint32_t)tensor->index + 1;
    bool real = ln_type_in(tensor->type, LN_FLOAT_TYPES);
    bool small = ln_type_in(tensor->type, LN_QUANTIZED_TYPES);
    memset(tensor->data, 0, tensor->bytes);
    for (size_t i = 0, count = ln_count(tensor); i < count; i++) {
        random = random * 1664525 + 1013904223;
        if (real)
            ln_set_real(tensor, i, (double)(random >> 8) / (1 << 23) - 1);
        else if (small || tensor->type == LINNET_BOOL)
            ln_set_int(tensor, i, random >> (small ? 16 : 31));
    }
}

/* Points a tensor at memory of the check's own, so that the runner's inputs and variables stay as they are. */
static linnet_status borrow(check *c, ln_tensor *tensor, bool is_input) {
    if (c->loans[tensor->index].taken || c->frame->settled[tensor->index])
        return LINNET_OK;
    void *data = ln_arena_alloc_bulk(&c->arena, tensor->bytes, c->run.err);
    if (!data)
        return LINNET_OUT_OF_MEMORY;
    c->loans[tensor->index] = (loan){true, tensor->transient, tensor->data};
    tensor->data = data;
    tensor->transient = false;
    if (is_input)
        make_up(tensor);
    return LINNET_OK;
}

static void give_back(check *c) {
    for (size_t i = 0; c->loans && i < c->frame->graph.tensor_count; i++)
        if (c->loans[i].taken) {
            c->frame->graph.tensors[i].data = c->loans[i].data;
            c->frame->graph.tensors[i].transient = c->loans[i].transient;
        }
}

static linnet_status borrow_for(check *c, const ln_node *node) {
    for (size_t p = 0; p < node->part_count; p++)
        LN_TRY(borrow_for(c, &node->parts[p]));
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && !ln_reads_value(node, i))
            LN_TRY(borrow(c, node->in[i], true));
    for (size_t i = 0; i < node->out_count; i++)
        LN_TRY(borrow(c, node->out[i], false));
    return LINNET_OK;
}

static linnet_status compile_and_run(check *c, const ln_backend *backend, ln_partition *partition, ln_plan *plan) {
    LN_TRY(backend->compile(c->cpu, partition, plan));
    for (const ln_plan_entry *entry = plan->entries; entry; entry = entry->next) {
        *entry->address = ln_arena_alloc_bulk(&c->step_arena, entry->lifetime.bytes, c->run.err);
        if (!*entry->address)
            return LINNET_OUT_OF_MEMORY;
    }
    return backend->run(c->cpu, partition, &c->run);
}

static linnet_status compute_on_cpu(check *c, ln_node *node) {
    const ln_backend *backend = ln_cpu_backend.declines(c->cpu, node) ? &ln_reference_backend : &ln_cpu_backend;
    ln_partition alone = *c->partition;
    alone.nodes = &node;
    alone.node_count = 1;
    alone.end = 0;
    ln_plan plan = {.arena = &c->step_arena, .err = c->run.err};
    linnet_status status = compile_and_run(c, backend, &alone, &plan);
    ln_release_references(&plan.references);
    return status;
}

/* The index of the first element that differs too much, or SIZE_MAX. */
static size_t first_difference(const ln_tensor *actual, const ln_tensor *expected, bool half) {
    size_t count = ln_count(expected), size = ln_type_size(expected->type);
    const float *got = actual->data, *wanted = expected->data;
    bool floats = expected->type == LINNET_FLOAT32;
    float largest = 0;
    for (size_t i = 0; floats && i < count; i++)
        largest = isfinite(wanted[i]) ? fmaxf(largest, fabsf(wanted[i])) : largest;
    float allowed = half ? largest * 1e-2f + 1e-4f : largest * 1e-3f + 1e-6f;
    for (size_t i = 0; i < count; i++) {
        bool close = floats && (fabsf(got[i] - wanted[i]) <= allowed || (isnan(got[i]) && isnan(wanted[i])));
        if (!close && memcmp((const char *)got + i * size, (const char *)wanted + i * size, size) != 0)
            return i;
    }
    return SIZE_MAX;
}

static void report(check *c, const ln_tensor *actual, const ln_tensor *expected, size_t at) {
    linnet_error finding;
    ln_set_error(&finding, LINNET_SYSTEM_ERROR, "the OpenCL device computes it wrongly, so it moves to the CPU");
    if (!ln_type_in(actual->type, LN_COMPLEX_TYPES))
        ln_append_error(&finding, ": element %zu is %g and should be %g", at, ln_get_real(actual, at),
                        ln_get_real(expected, at));
    c->places[c->position].kept_off_device = "the device's result for it failed verification";
    ln_blame_node(c->partition->nodes[c->position], &finding);
    /* A fault in one kernel tends to show in many nodes. */
    ln_log(&c->frame->program->options.logger, c->wrong++ ? LINNET_LOG_INFO : LINNET_LOG_WARNING, "%s",
           finding.message);
}

static linnet_status check_node(check *c, ln_node *node) {
    ln_tensor *actual;
    ln_arena_rewind(&c->step_arena);
    LN_NEW(actual, &c->step_arena, node->out_count, c->run.err);
    for (size_t i = 0; i < node->out_count; i++) {
        actual[i] = *node->out[i];
        if (c->shown[actual[i].index])
            node->out[i]->data = ln_arena_alloc_bulk(&c->step_arena, actual[i].bytes, c->run.err);
        if (!node->out[i]->data)
            return LINNET_OUT_OF_MEMORY;
    }
    linnet_status status = compute_on_cpu(c, node);
    for (size_t i = 0; i < node->out_count; i++) {
        bool compared = status == LINNET_OK && c->shown[actual[i].index];
        size_t at =
            compared ? first_difference(&actual[i], node->out[i], c->frame->program->options.tuning.half) : SIZE_MAX;
        if (at != SIZE_MAX)
            report(c, &actual[i], node->out[i], at);
        node->out[i]->data = actual[i].data;
    }
    /* Made-up values may be no valid indices, and then there is nothing to compare. */
    return status == LINNET_BAD_INPUT ? LINNET_OK : status;
}

/* The CPU may lack a fused operator, so it computes the parts. Only the last one's results can be compared. */
static linnet_status check_parts(check *c, ln_node *node) {
    for (size_t p = 0; p < node->part_count; p++)
        LN_TRY(check_parts(c, &node->parts[p]));
    return node->part_count ? LINNET_OK : check_node(c, node);
}

static linnet_status check_partition(check *c, const ln_backend_instance *owner) {
    size_t tensors = c->frame->graph.tensor_count;
    LN_NEW(c->loans, &c->arena, tensors, c->run.err);
    LN_NEW(c->shown, &c->arena, tensors, c->run.err);
    for (size_t n = 0; n < c->partition->node_count; n++)
        LN_TRY(borrow_for(c, c->partition->nodes[n]));
    LN_TRY(owner->backend->device->trace(owner->state, c->partition, c->shown, &c->run));
    for (size_t i = 0; i < tensors; i++) /* The device has advanced them. */
        if (c->loans[i].taken && c->frame->graph.tensors[i].variable)
            make_up(&c->frame->graph.tensors[i]);
    for (c->position = 0; c->position < c->partition->node_count; c->position++)
        LN_TRY(check_parts(c, c->partition->nodes[c->position]));
    return LINNET_OK;
}

linnet_status ln_verify(ln_frame *frame, const ln_placed_partition *placed, size_t *wrong, linnet_error *err) {
    ln_watch never = {0};
    check c = {frame,
               &placed->partition,
               placed->places,
               {.heap = frame->heap},
               {.heap = frame->heap},
               .run = {&never, false, err}};
    /* A state of its own computes in float32 by the direct method. */
    ln_tuning exact = frame->program->options.tuning;
    exact.half = exact.winograd = false;
    ln_host host = frame->program->host;
    host.tuning = &exact;
    LN_TRY(ln_cpu_backend.create(&host, &c.cpu, err));
    linnet_status status = check_partition(&c, placed->places->owner);
    give_back(&c);
    ln_cpu_backend.destroy(c.cpu);
    ln_arena_free(&c.arena);
    ln_arena_free(&c.step_arena);
    *wrong += c.wrong;
    return status;
}
