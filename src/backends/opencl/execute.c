/* Runs a compiled partition: enqueues the uploads, the launches and the downloads, and then waits once.
 *
 * Where the device shares the host's memory, the buffers for inputs and outputs stay mapped between runs. A run unmaps
 * them, and ends by mapping them again, which costs no wait of its own. */
#include "backends/opencl/schedule.h"
#include "base/half.h"

enum { STEPS_IN_A_BATCH = 8 };

static linnet_status map(const ln_cl *cl, ln_cl_buffer *buffer, cl_bool blocking, linnet_error *err) {
    if (buffer->mapped)
        return LINNET_OK;
    cl_map_flags flags = buffer->host_access == CL_MAP_WRITE ? CL_MAP_WRITE_INVALIDATE_REGION : buffer->host_access;
    cl_int code;
    void *mapped =
        cl->api.clEnqueueMapBuffer(cl->queue, buffer->memory, blocking, flags, 0, buffer->bytes, 0, NULL, NULL, &code);
    LN_TRY(ln_cl_status(code, "clEnqueueMapBuffer", err));
    buffer->mapped = mapped;
    return mapped ? LINNET_OK : ln_fail(err, LINNET_SYSTEM_ERROR, "the OpenCL driver maps a buffer to NULL");
}

static linnet_status unmap_each(const ln_cl *cl, const ln_cl_placed_tensor *list, linnet_error *err) {
    for (; list; list = list->next) {
        ln_cl_buffer *buffer = list->value.buffer;
        if (buffer->mapped)
            LN_TRY(LN_CL(&cl->api, err, clEnqueueUnmapMemObject, cl->queue, buffer->memory, buffer->mapped, 0, NULL,
                         NULL));
        buffer->mapped = NULL;
    }
    return LINNET_OK;
}

static linnet_status upload(const ln_cl *cl, const ln_cl_schedule *schedule, linnet_error *err) {
    for (const ln_cl_placed_tensor *input = schedule->uploads; input; input = input->next) {
        ln_cl_buffer *buffer = input->value.buffer;
        if (cl->about->shares_memory) {
            LN_TRY(map(cl, buffer, CL_TRUE, err));
            ln_copy(buffer->mapped, input->tensor->data, buffer->bytes);
        } else {
            LN_TRY(LN_CL(&cl->api, err, clEnqueueWriteBuffer, cl->queue, buffer->memory, CL_FALSE, 0, buffer->bytes,
                         input->tensor->data, 0, NULL, NULL));
        }
    }
    LN_TRY(unmap_each(cl, schedule->uploads, err));
    return unmap_each(cl, schedule->downloads, err);
}

static linnet_status start_downloads(const ln_cl *cl, const ln_cl_schedule *schedule, linnet_error *err) {
    for (const ln_cl_placed_tensor *output = schedule->downloads; output; output = output->next) {
        ln_cl_buffer *buffer = output->value.buffer;
        LN_TRY(cl->about->shares_memory ? map(cl, buffer, CL_FALSE, err)
                                        : LN_CL(&cl->api, err, clEnqueueReadBuffer, cl->queue, buffer->memory, CL_FALSE,
                                                0, buffer->bytes, output->tensor->data, 0, NULL, NULL));
    }
    for (const ln_cl_placed_tensor *input = schedule->uploads; input && cl->about->shares_memory; input = input->next)
        LN_TRY(map(cl, input->value.buffer, CL_FALSE, err));
    return LINNET_OK;
}

/* Brings any value into its tensor's own form and memory. */
static linnet_status fetch(const ln_cl *cl, const ln_cl_placed_tensor *result, linnet_error *err) {
    const ln_tensor *tensor = result->tensor;
    const ln_cl_value *value = &result->value;
    size_t bytes = value->buffer->bytes, size = ln_type_size(tensor->type), row = ln_shape_last(&tensor->shape);
    char *stored = ln_alloc(cl->host->heap, bytes, err), *to = tensor->data;
    if (!stored)
        return LINNET_OUT_OF_MEMORY;
    linnet_status status = ln_cl_wait(cl,
                                      LN_CL(&cl->api, err, clEnqueueReadBuffer, cl->queue, ln_cl_memory(value->buffer),
                                            CL_FALSE, 0, bytes, stored, 0, NULL, NULL),
                                      err);
    for (size_t i = 0, count = status == LINNET_OK ? ln_count(tensor) : 0; i < count; i++) {
        size_t at = value->pitch ? value->offset + i / row * value->pitch + i % row : i;
        if (value->size == size)
            memcpy(to + i * size, stored + at * size, size);
        else
            ((float *)to)[i] = ln_from_float16(((const uint16_t *)stored)[at]);
    }
    ln_free(cl->host->heap, stored, bytes);
    return status;
}

/* Only a profile waits for each step. */
static linnet_status clock_step(const ln_cl *cl, linnet_step *listing, uint64_t *start, const ln_run *run) {
    if (!run->profile)
        return LINNET_OK;
    LN_TRY(ln_cl_wait(cl, LINNET_OK, run->err));
    uint64_t now = ln_now();
    listing->nanoseconds += now - *start;
    *start = now;
    return LINNET_OK;
}

static linnet_status submit(const ln_cl *cl, const ln_cl_schedule *schedule, bool *shown, uint64_t *start,
                            const ln_run *run) {
    LN_TRY(upload(cl, schedule, run->err));
    LN_TRY(clock_step(cl, schedule->upload_listing, start, run));
    size_t submitted = 0;
    for (const ln_cl_step *step = schedule->steps; step; step = step->next) {
        LN_TRY(ln_poll(run));
        for (const ln_cl_launch *launch = step->launches; launch; launch = launch->next)
            LN_TRY(ln_cl_enqueue(cl, launch, run->err));
        LN_TRY(clock_step(cl, step->listing, start, run));
        for (const ln_cl_placed_tensor *result = step->results; shown && result; result = result->next) {
            LN_TRY(fetch(cl, result, run->err));
            shown[result->tensor->index] = true;
        }
        /* The device starts on one batch while the host enqueues the next. What it has been given cannot be taken back,
         * so a run with a deadline waits for each. */
        if (++submitted % STEPS_IN_A_BATCH == 0)
            LN_TRY(run->watch->deadline ? ln_cl_wait(cl, LINNET_OK, run->err)
                                        : LN_CL(&cl->api, run->err, clFlush, cl->queue));
    }
    return start_downloads(cl, schedule, run->err);
}

linnet_status ln_cl_execute(const ln_cl *cl, const ln_cl_schedule *schedule, bool *shown, const ln_run *run) {
    uint64_t start = run->profile ? ln_now() : 0;
    LN_TRY(ln_cl_wait(cl, submit(cl, schedule, shown, &start, run), run->err));
    LN_TRY(ln_poll(run));
    for (const ln_cl_placed_tensor *output = schedule->downloads; output; output = output->next)
        if (output->value.buffer->mapped)
            memcpy(output->tensor->data, output->value.buffer->mapped, output->tensor->bytes);
    for (const ln_cl_step *step = schedule->steps; step && !shown; step = step->next)
        if (step->vet && step->vet(step->nodes[0], run->err) != LINNET_OK)
            return ln_blame_node(step->nodes[0], run->err);
    return clock_step(cl, schedule->download_listing, &start, run);
}
