/* Commands on their way through the queue. A driver may terminate one, as its watchdog does with a long kernel, and
 * still report success from clFinish. Only the command's own event shows that, so each has one. */
#ifndef LN_BACKENDS_OPENCL_COMMANDS_H
#define LN_BACKENDS_OPENCL_COMMANDS_H

#include "backends/opencl/device.h"

enum { LN_CL_MOST_EVENTS = 512 };

/* Those of one caller; the queue serves all threads. Start with only `cl` set, and end with ln_cl_wait. */
typedef struct ln_cl_commands {
    const ln_cl *cl;
    cl_event events[LN_CL_MOST_EVENTS]; /* The oldest first. */
    size_t count;
    cl_int failure; /* Of the first command that failed since the last wait. */
} ln_cl_commands;

/* Where the next command's event goes. ln_cl_record then takes the result of the call that enqueued it. */
static inline cl_event *ln_cl_next_event(ln_cl_commands *commands) { return &commands->events[commands->count]; }
linnet_status ln_cl_record(ln_cl_commands *commands, cl_int code, const char *call, linnet_error *err);

/* Takes the call's arguments between the queue and the list of events. */
#define LN_CL_ENQUEUE(commands, err, call, ...)                                                                        \
    ln_cl_record(commands,                                                                                             \
                 (commands)->cl->api.call((commands)->cl->queue, __VA_ARGS__, 0, NULL, ln_cl_next_event(commands)),    \
                 #call, err)

/* Waits for the queue, and fails if a command did. It also waits after an earlier failure, whose status it passes on,
 * since until then the device may touch the host's memory. */
linnet_status ln_cl_wait(ln_cl_commands *commands, linnet_status so_far, linnet_error *err);
/* Copies all of a buffer to the host, and waits. */
linnet_status ln_cl_read_buffer(ln_cl_commands *commands, const ln_cl_buffer *buffer, void *to, linnet_error *err);

#endif
