/* Plans a partition's memory on the device. Values share whole buffers and not parts of one, since a device limits the
 * size of a buffer far below that of its memory, and drivers keep track of what a kernel touches by the buffer. */
#include "backends/opencl/schedule.h"

/* The smallest idle home that is large enough, or else the largest idle one. */
static ln_cl_buffer *find_home(ln_cl_buffer *buffers, const ln_cl_buffer *guest) {
    ln_cl_buffer *best = NULL;
    for (ln_cl_buffer *home = buffers; home; home = home->next) {
        if (home->home != home || home->last >= guest->first)
            continue;
        bool fits = home->bytes >= guest->bytes;
        if (!best || (best->bytes < guest->bytes ? home->bytes > best->bytes : fits && home->bytes < best->bytes))
            best = home;
    }
    return best;
}

static linnet_status house(ln_cl_schedule *schedule, ln_cl_buffer *guest, ln_arena *arena, linnet_error *err) {
    ln_cl_buffer *home = find_home(schedule->buffers, guest);
    if (!home) {
        LN_NEW(home, arena, 1, err);
        *home = (ln_cl_buffer){.next = schedule->buffers, .home = home};
        schedule->buffers = home;
    }
    home->bytes = ln_max(home->bytes, guest->bytes);
    home->last = guest->last;
    guest->home = home;
    return LINNET_OK;
}

linnet_status ln_cl_plan_memory(const ln_cl *cl, ln_cl_schedule *schedule, ln_arena *arena, linnet_error *err) {
    for (const ln_cl_step *step = schedule->steps; step; step = step->next)
        for (const ln_cl_launch *launch = step->launches; launch; launch = launch->next) {
            ln_cl_buffer *written = launch->operands[LN_CL_Y];
            if (written->planned && !written->home)
                LN_TRY(house(schedule, written, arena, err));
        }
    for (ln_cl_buffer *buffer = schedule->buffers; buffer; buffer = buffer->next)
        if (!buffer->planned && !buffer->memory)
            LN_TRY(ln_cl_allocate(cl, buffer, NULL, err));
    return LINNET_OK;
}
