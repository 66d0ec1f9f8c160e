/* Finds an OpenCL driver at run time, and its devices. */
#ifndef LN_BACKENDS_OPENCL_DRIVER_H
#define LN_BACKENDS_OPENCL_DRIVER_H

#include <CL/cl.h>

#include "backends/opencl/opencl.h"

/* clang-format off */
#define LN_CL_CALLS(F) F(clGetPlatformIDs) F(clGetPlatformInfo) F(clGetDeviceIDs) F(clGetDeviceInfo) \
    F(clCreateContext) F(clReleaseContext) F(clCreateCommandQueue) F(clReleaseCommandQueue) \
    F(clCreateProgramWithSource) F(clCreateProgramWithBinary) F(clBuildProgram) F(clGetProgramInfo) \
    F(clGetProgramBuildInfo) F(clReleaseProgram) F(clCreateKernel) F(clGetKernelWorkGroupInfo) F(clSetKernelArg) \
    F(clReleaseKernel) F(clCreateBuffer) F(clReleaseMemObject) F(clEnqueueNDRangeKernel) F(clEnqueueWriteBuffer) \
    F(clEnqueueReadBuffer) F(clEnqueueMapBuffer) F(clEnqueueUnmapMemObject) F(clFlush) F(clFinish) \
    F(clGetEventInfo) F(clWaitForEvents) F(clReleaseEvent)
/* clang-format on */

enum { LN_CL_LONGEST_ANSWER = 1024 }; /* Of the texts that describe a device. */

typedef struct ln_cl_api {
#define LN_CL_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses): a declarator.
    LN_CL_CALLS(LN_CL_MEMBER)
#undef LN_CL_MEMBER
} ln_cl_api;

/* What the backend needs to know of a device, beyond what users see. */
typedef struct ln_cl_device {
    cl_platform_id platform;
    cl_device_id id;
    size_t group_size, group_sides[2];
    cl_ulong buffer_bytes;
    cl_uint vector_width; /* The floats in a register of one work item. */
} ln_cl_device;

typedef struct ln_cl_driver {
    ln_cl_api api;
    ln_device_list list;
    ln_cl_device *devices; /* In the list's order. */
} ln_cl_driver;

/* Fails only for want of memory. The driver stays loaded for good, since many crash when they are unloaded. */
linnet_status ln_cl_open_driver(ln_cl_driver *driver, ln_arena *arena, linnet_error *err);

/* Turns a call's result into a status. */
linnet_status ln_cl_status(cl_int code, const char *call, linnet_error *err);
#define LN_CL(api, err, call, ...) ln_cl_status((api)->call(__VA_ARGS__), #call, err)

#endif
