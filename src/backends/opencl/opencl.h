/* The OpenCL backend, as the runtime sees it. */
#ifndef LN_BACKENDS_OPENCL_OPENCL_H
#define LN_BACKENDS_OPENCL_OPENCL_H

#include "backends/backend.h"
#include "linnet/devices.h"

extern const ln_backend ln_opencl_backend;

typedef struct ln_device_list {
    size_t count;
    linnet_device *devices;
    linnet_error problem; /* Why the list is empty. */
} ln_device_list;

/* Fails only for want of memory. */
linnet_status ln_opencl_list(ln_device_list *list, ln_arena *arena, linnet_error *err);
/* `wanted` is the option `device`. LINNET_SYSTEM_ERROR if the machine is at fault, and not the option. */
linnet_status ln_choose_device(const ln_device_list *list, const char *wanted, size_t *index, linnet_error *err);
const linnet_device *ln_opencl_device(const void *state);

typedef struct ln_tuner {
    linnet_tuning_progress progress;
    linnet_tuning_fn *report;
    void *user;
    ln_arena arena;
    struct ln_cl_verdict *verdicts;
} ln_tuner;

static inline linnet_status ln_report_progress(const ln_tuner *tuner, linnet_error *err) {
    bool goes_on = !tuner->report || tuner->report(tuner->user, &tuner->progress);
    return goes_on ? LINNET_OK : ln_fail(err, LINNET_CANCELLED, "tuning was stopped");
}

/* How many of a compiled partition's launches have a choice of tiles. */
size_t ln_opencl_tunable(const ln_partition *partition);
linnet_status ln_opencl_tune(void *state, const ln_partition *partition, ln_tuner *tuner, linnet_error *err);

#endif
