/* Runs a compiled partition: enqueues the uploads, the launches and the downloads, and then waits once.
 *
 * Where the device shares the host's memory, the buffers for inputs and outputs stay mapped between runs. A run unmaps
 * them, and ends by mapping them again, which costs no wait of its own. */
#include "backends/opencl/schedule.h"
#include "base/half.h"

enum { STEPS_IN_A_BATCH = 8 };

static linnet_status map(ln_cl_commands *commands, ln_cl_buffer *buffer, cl_bool blocking, linnet_error *err) {
    if (buffer->mapped)
        return LINNET_OK;
    cl_map_flags flags = buffer->host_access == CL_MAP_WRITE ? CL_MAP_WRITE_INVALIDATE_REGION : buffer->host_access;
    const ln_cl *cl = commands->cl;
    cl_int code;
    void *mapped = cl->api.clEnqueueMapBuffer(cl->queue, buffer->memory, blocking, flags, 0, buffer->bytes, 0, NULL,
                                              ln_cl_next_event(commands), &code);
    LN_TRY(ln_cl_record(commands, code, "clEnqueueMapBuffer", err));
    buffer->mapped = mapped;
    return mapped ? LINNET_OK : ln_fail(err, LINNET_SYSTEM_ERROR, "the OpenCL driver maps a buffer to NULL");
}

static linnet_status unmap_each(ln_cl_commands *commands, const ln_cl_placed_tensor *list, linnet_error *err) {
    for (; list; list = list->next) {
        ln_cl_buffer *buffer = list->value.buffer;
        if (buffer->mapped)
            LN_TRY(LN_CL_ENQUEUE(commands, err, clEnqueueUnmapMemObject, buffer->memory, buffer->mapped));
        buffer->mapped = NULL;
    }
    return LINNET_OK;
}

static linnet_status upload(ln_cl_commands *commands, const ln_cl_schedule *schedule, linnet_error *err) {
    for (const ln_cl_placed_tensor *input = schedule->uploads; input; input = input->next) {
        ln_cl_buffer *buffer = input->value.buffer;
        if (commands->cl->about->shares_memory) {
            LN_TRY(map(commands, buffer, CL_TRUE, err));
            ln_copy(buffer->mapped, input->tensor->data, buffer->bytes);
        } else {
            LN_TRY(LN_CL_ENQUEUE(commands, err, clEnqueueWriteBuffer, buffer->memory, CL_FALSE, 0, buffer->bytes,
                                 input->tensor->data));
        }
    }
    LN_TRY(unmap_each(commands, schedule->uploads, err));
    return unmap_each(commands, schedule->downloads, err);
}

static linnet_status start_downloads(ln_cl_commands *commands, const ln_cl_schedule *schedule, linnet_error *err) {
    for (const ln_cl_placed_tensor *output = schedule->downloads; output; output = output->next) {
        ln_cl_buffer *buffer = output->value.buffer;
        LN_TRY(commands->cl->about->shares_memory ? map(commands, buffer, CL_FALSE, err)
                                                  : LN_CL_ENQUEUE(commands, err, clEnqueueReadBuffer, buffer->memory,
                                                                  CL_FALSE, 0, buffer->bytes, output->tensor->data));
    }
    for (const ln_cl_placed_tensor *input = schedule->uploads; input && commands->cl->about->shares_memory;
         input = input->next)
        LN_TRY(map(commands, input->value.buffer, CL_FALSE, err));
    return LINNET_OK;
}

/* Brings any value into its tensor's own form and memory. */
static linnet_status fetch(ln_cl_commands *commands, const ln_cl_placed_tensor *result, linnet_error *err) {
    const ln_tensor *tensor = result->tensor;
    const ln_cl_value *value = &result->value;
    size_t bytes = value->buffer->bytes, size = ln_type_size(tensor->type), row = ln_shape_last(&tensor->shape);
    char *stored = ln_alloc(commands->cl->host->heap, bytes, err), *to = tensor->data;
    if (!stored)
        return LINNET_OUT_OF_MEMORY;
    linnet_status status = ln_cl_read_buffer(commands, value->buffer, stored, err);
    for (size_t i = 0, count = status == LINNET_OK ? ln_count(tensor) : 0; i < count; i++) {
        size_t at = value->pitch ? value->offset + i / row * value->pitch + i % row : i;
        if (value->size == size)
            memcpy(to + i * size, stored + at * size, size);
        else
            ((float *)to)[i] = ln_from_float16(((const uint16_t *)stored)[at]);
    }
    ln_free(commands->cl->host->heap, stored, bytes);
    return status;
}

/* Only a profile waits for each step. */
static linnet_status clock_step(ln_cl_commands *commands, linnet_step *listing, uint64_t *start, const ln_run *run) {
    if (!run->profile)
        return LINNET_OK;
    LN_TRY(ln_cl_wait(commands, LINNET_OK, run->err));
    uint64_t now = ln_now();
    listing->nanoseconds += now - *start;
    *start = now;
    return LINNET_OK;
}

static linnet_status submit(ln_cl_commands *commands, const ln_cl_schedule *schedule, bool *shown, uint64_t *start,
                            const ln_run *run) {
    LN_TRY(upload(commands, schedule, run->err));
    LN_TRY(clock_step(commands, schedule->upload_listing, start, run));
    size_t submitted = 0;
    for (const ln_cl_step *step = schedule->steps; step; step = step->next) {
        LN_TRY(ln_poll(run));
        for (const ln_cl_launch *launch = step->launches; launch; launch = launch->next)
            LN_TRY(ln_cl_enqueue(commands, launch, run->err));
        LN_TRY(clock_step(commands, step->listing, start, run));
        for (const ln_cl_placed_tensor *result = step->results; shown && result; result = result->next) {
            LN_TRY(fetch(commands, result, run->err));
            shown[result->tensor->index] = true;
        }
        /* The device starts on one batch while the host enqueues the next. What it has been given cannot be taken back,
         * so a run with a deadline waits for each. */
        if (++submitted % STEPS_IN_A_BATCH == 0)
            LN_TRY(run->watch->deadline ? ln_cl_wait(commands, LINNET_OK, run->err)
                                        : LN_CL(&commands->cl->api, run->err, clFlush, commands->cl->queue));
    }
    return start_downloads(commands, schedule, run->err);
}

/* A mapping whose command failed shows nothing of its buffer, so the next run makes all of them anew. */
static void drop_mappings(ln_cl_commands *commands, const ln_cl_schedule *schedule) {
    linnet_error ignored;
    unmap_each(commands, schedule->uploads, &ignored);
    unmap_each(commands, schedule->downloads, &ignored);
    ln_cl_wait(commands, LINNET_OK, &ignored);
}

linnet_status ln_cl_execute(const ln_cl *cl, const ln_cl_schedule *schedule, bool *shown, const ln_run *run) {
    uint64_t start = run->profile ? ln_now() : 0;
    ln_cl_commands commands = {.cl = cl};
    linnet_status status = ln_cl_wait(&commands, submit(&commands, schedule, shown, &start, run), run->err);
    if (status != LINNET_OK) {
        drop_mappings(&commands, schedule);
        return status;
    }
    LN_TRY(ln_poll(run));
    for (const ln_cl_placed_tensor *output = schedule->downloads; output; output = output->next)
        if (output->value.buffer->mapped)
            memcpy(output->tensor->data, output->value.buffer->mapped, output->tensor->bytes);
    for (const ln_cl_step *step = schedule->steps; step && !shown; step = step->next)
        if (step->vet && step->vet(step->node, run->err) != LINNET_OK)
            return ln_blame_node(step->node, run->err);
    return clock_step(&commands, schedule->download_listing, &start, run);
}
