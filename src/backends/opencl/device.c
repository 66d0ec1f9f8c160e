#include "backends/opencl/device.h"

#include "backends/opencl/commands.h"
#include "backends/opencl/programs.h"

linnet_status ln_cl_open(ln_cl *cl, const ln_host *host, linnet_error *err) {
    *cl = (ln_cl){.host = host,
                  .process = ln_process_id(),
                  .arena.heap = host->heap,
                  .scratch.heap = host->heap,
                  .nothing.bytes = LN_ALIGNMENT};
    ln_mutex_init(&cl->lock);
    ln_disk_cache_open(&cl->disk, host->tuning->cache_dir);
    ln_cl_driver driver;
    size_t index;
    LN_TRY(ln_cl_open_driver(&driver, &cl->arena, err));
    LN_TRY(ln_choose_device(&driver.list, host->tuning->device, &index, err));
    cl->api = driver.api;
    cl->about = &driver.list.devices[index];
    cl->device = &driver.devices[index];

    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)cl->device->platform, 0};
    cl_int code;
    cl_context context = cl->api.clCreateContext(properties, 1, &cl->device->id, NULL, NULL, &code);
    LN_TRY(ln_cl_status(code, "clCreateContext", err));
    cl->context = context;
    cl_command_queue queue = cl->api.clCreateCommandQueue(context, cl->device->id, 0, &code);
    LN_TRY(ln_cl_status(code, "clCreateCommandQueue", err));
    cl->queue = queue;
    ln_log(host->logger, LINNET_LOG_INFO, "OpenCL device: %s (%s)", cl->about->name, cl->about->platform);
    return ln_cl_allocate(cl, &cl->nothing, NULL, err);
}

void ln_cl_close(ln_cl *cl) {
    if (!ln_cl_is_inherited(cl)) {
        ln_cl_free(cl, &cl->nothing);
        ln_cl_release_programs(cl);
        if (cl->queue)
            cl->api.clReleaseCommandQueue(cl->queue);
        if (cl->context)
            cl->api.clReleaseContext(cl->context);
    }
    ln_arena_free(&cl->arena);
    ln_arena_free(&cl->scratch);
    ln_mutex_destroy(&cl->lock);
}

linnet_status ln_cl_expect_own(const ln_cl *cl, linnet_error *err) {
    return ln_cl_is_inherited(cl)
               ? ln_fail(err, LINNET_SYSTEM_ERROR,
                         "OpenCL cannot be used in the child of a fork; fork before the first use of OpenCL")
               : LINNET_OK;
}

linnet_status ln_cl_allocate(const ln_cl *cl, ln_cl_buffer *buffer, const void *data, linnet_error *err) {
    if (buffer->bytes > LN_CL_LARGEST_BUFFER || buffer->bytes > cl->device->buffer_bytes)
        return ln_fail(err, LINNET_UNSUPPORTED, "a buffer of %zu bytes is too large for the device", buffer->bytes);
    LN_TRY(ln_charge(cl->host->heap, buffer->bytes, err));
    cl_mem_flags flags = data ? CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    if (buffer->host_access && cl->about->shares_memory)
        flags |= CL_MEM_ALLOC_HOST_PTR;
    cl_int code;
    cl_mem memory = cl->api.clCreateBuffer(cl->context, flags, buffer->bytes, (void *)data, &code);
    if (code == CL_SUCCESS)
        buffer->memory = memory;
    else
        ln_refund(cl->host->heap, buffer->bytes);
    return ln_cl_status(code, "clCreateBuffer", err);
}

void ln_cl_free(const ln_cl *cl, ln_cl_buffer *buffers) {
    linnet_error ignored;
    for (ln_cl_buffer *buffer = buffers; buffer; buffer = buffer->next) {
        if (buffer->mapped) {
            ln_cl_commands commands = {.cl = cl};
            LN_CL_ENQUEUE(&commands, &ignored, clEnqueueUnmapMemObject, buffer->memory, buffer->mapped);
            ln_cl_wait(&commands, LINNET_OK, &ignored);
        }
        if (buffer->memory) {
            cl->api.clReleaseMemObject(buffer->memory);
            ln_refund(cl->host->heap, buffer->bytes);
        }
        buffer->memory = buffer->mapped = NULL;
    }
}
