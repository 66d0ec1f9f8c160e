/* Turns variants into programs: from this state's own, else from the disk, else from source. The caller holds the lock.
 */
#ifndef LN_BACKENDS_OPENCL_PROGRAMS_H
#define LN_BACKENDS_OPENCL_PROGRAMS_H

#include "backends/opencl/device.h"
#include "backends/opencl/kernels.h"

typedef struct ln_cl_program {
    struct ln_cl_program *next;
    ln_cl_variant variant;
    cl_program program;
    size_t largest_group; /* It falls as a kernel needs more registers, and may be less than the variant's. */
} ln_cl_program;

bool ln_cl_same_variant(const ln_cl_variant *a, const ln_cl_variant *b);
linnet_status ln_cl_program_for(ln_cl *cl, const ln_cl_variant *variant, const ln_cl_program **program,
                                linnet_error *err);
void ln_cl_release_programs(ln_cl *cl);

/* A key for the disk cache, in the state's scratch memory. It names the device, its driver, and the variant's source,
 * behind a line that says what is stored. NULL if out of memory. */
const char *ln_cl_cache_key(ln_cl *cl, const char *subject, const ln_cl_variant *variant, linnet_error *err);

#endif
