/* Stands in for the backend in a build without it, which then behaves like a machine without a driver. */
#include "backends/opencl/opencl.h"

static linnet_status create(const ln_host *host, void **state, linnet_error *err) {
    (void)host, (void)state;
    return ln_fail(err, LINNET_SYSTEM_ERROR,
                   "no OpenCL driver can be used: this build of Linnet has no OpenCL support");
}

const ln_backend ln_opencl_backend = {.name = "opencl", .create = create};
