/* Stands in for the backend in a build without it, which then behaves like a machine without a driver. */
#include "backends/opencl/opencl.h"

static linnet_status absent(linnet_error *err) {
    return ln_fail(err, LINNET_SYSTEM_ERROR,
                   "no OpenCL driver can be used: this build of Linnet has no OpenCL support");
}

static linnet_status create(const ln_host *host, void **state, linnet_error *err) {
    (void)host, (void)state;
    return absent(err);
}

const ln_backend ln_opencl_backend = {.name = "opencl", .create = create};

linnet_status ln_opencl_list(ln_device_list *list, ln_arena *arena, linnet_error *err) {
    (void)arena, (void)err;
    *list = (ln_device_list){0};
    absent(&list->problem);
    return LINNET_OK;
}

linnet_status ln_choose_device(const ln_device_list *list, const char *wanted, size_t *index, linnet_error *err) {
    (void)list, (void)wanted, (void)index;
    return absent(err);
}

/* The backend never starts, so nothing reaches the rest. */
const linnet_device *ln_opencl_device(const void *state) {
    (void)state;
    return NULL;
}

size_t ln_opencl_tunable(const ln_partition *partition) {
    (void)partition;
    return 0;
}

linnet_status ln_opencl_tune(void *state, const ln_partition *partition, ln_tuner *tuner, linnet_error *err) {
    (void)state, (void)partition, (void)tuner;
    return absent(err);
}
