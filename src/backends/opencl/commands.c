#include "backends/opencl/commands.h"

static cl_int read_state(const ln_cl_api *api, cl_event event) {
    cl_int state, code = api->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return code == CL_SUCCESS ? state : code;
}

/* Gives CL_SUCCESS or an error. A command that has not ended has a positive state. */
static cl_int outcome_of(const ln_cl_api *api, cl_event event) {
    cl_int state = read_state(api, event);
    if (state <= CL_COMPLETE)
        return state;
    cl_int code = api->clWaitForEvents(1, &event);
    return code == CL_SUCCESS ? read_state(api, event) : code;
}

static void retire_oldest(ln_cl_commands *commands, size_t count) {
    const ln_cl_api *api = &commands->cl->api;
    for (size_t i = 0; i < count; i++) {
        if (commands->failure == CL_SUCCESS)
            commands->failure = outcome_of(api, commands->events[i]);
        api->clReleaseEvent(commands->events[i]);
    }
    commands->count -= count;
    memmove(commands->events, commands->events + count, commands->count * sizeof(cl_event));
}

linnet_status ln_cl_record(ln_cl_commands *commands, cl_int code, const char *call, linnet_error *err) {
    LN_TRY(ln_cl_status(code, call, err));
    if (++commands->count == LN_CL_MOST_EVENTS) /* The newer half keeps the device busy meanwhile. */
        retire_oldest(commands, LN_CL_MOST_EVENTS / 2);
    return LINNET_OK;
}

linnet_status ln_cl_wait(ln_cl_commands *commands, linnet_status so_far, linnet_error *err) {
    const ln_cl *cl = commands->cl;
    cl_int code = cl->api.clFinish(cl->queue);
    if (code != CL_SUCCESS) { /* It may have failed without waiting. */
        cl->api.clFinish(cl->queue);
        commands->failure = code;
    }
    retire_oldest(commands, commands->count);
    cl_int failure = commands->failure;
    commands->failure = CL_SUCCESS;
    LN_TRY(so_far);
    return ln_cl_status(failure, code != CL_SUCCESS ? "clFinish" : "a command on the device", err);
}

linnet_status ln_cl_read_buffer(ln_cl_commands *commands, const ln_cl_buffer *buffer, void *to, linnet_error *err) {
    linnet_status status =
        LN_CL_ENQUEUE(commands, err, clEnqueueReadBuffer, ln_cl_memory(buffer), CL_FALSE, 0, buffer->bytes, to);
    return ln_cl_wait(commands, status, err);
}
