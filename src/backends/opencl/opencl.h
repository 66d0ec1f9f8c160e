/* The OpenCL backend, as the runtime sees it. */
#ifndef LN_BACKENDS_OPENCL_OPENCL_H
#define LN_BACKENDS_OPENCL_OPENCL_H

#include "backends/backend.h"

extern const ln_backend ln_opencl_backend;

#endif
