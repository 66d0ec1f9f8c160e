/* What the machine can run models on, and tuning for its OpenCL device. */
#ifndef LINNET_DEVICES_H
#define LINNET_DEVICES_H

#include "linnet/linnet.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The CPU's features that kernels can use, such as "avx2" or "dotprod", one for each index; then NULL. */
LINNET_API const char *linnet_cpu_feature(size_t index);

typedef struct linnet_device {
    const char *name, *vendor, *platform;
    const char *version, *driver_version;
    const char *type;    /* "gpu", "cpu", "accelerator" or "other". */
    const char *problem; /* Why Linnet cannot use it; NULL if it can. */
    uint64_t memory_size;
    size_t compute_units;
    bool shares_memory; /* With the host. */
} linnet_device;

/* The OpenCL devices, in the order by which the option `device` numbers them. */
typedef struct linnet_devices linnet_devices;

/* Having no driver is no failure: the list is then empty. */
LINNET_API linnet_status linnet_devices_create(linnet_devices **devices, linnet_error *error);
LINNET_API void linnet_devices_destroy(linnet_devices *devices);
LINNET_API size_t linnet_devices_count(const linnet_devices *devices);
LINNET_API const linnet_device *linnet_devices_at(const linnet_devices *devices, size_t index);
/* The device that a program with these options would take. With none, the error says why. */
LINNET_API linnet_status linnet_devices_choose(const linnet_devices *devices, const linnet_options *options,
                                               size_t *index, linnet_error *error);

/* NULL if the program has no OpenCL device. */
LINNET_API const linnet_device *linnet_program_device(const linnet_program *program);

typedef struct linnet_tuning_progress {
    size_t done, total; /* Kernel launches that have a choice of tiles. */
    size_t improved;    /* Those, among the done ones, that have found a better tile than the default. */
    uint64_t default_nanoseconds, tuned_nanoseconds; /* The time that the done ones take. */
} linnet_tuning_progress;

/* Called before the first measurement and after each launch. Returning false stops with LINNET_CANCELLED, and keeps
 * what has been found. It must not call into the program or its runners. */
typedef bool linnet_tuning_fn(void *user, const linnet_tuning_progress *progress);

/* Measures tiles for the selected signature at its current shapes. The runner uses the best ones from then on, and
 * they are kept in `cache_dir` for every later program on that device. Steps behind a size that depends on data are
 * tuned only if a run has reached them. `report` may be NULL. */
LINNET_API linnet_status linnet_runner_tune(linnet_runner *runner, linnet_tuning_fn *report, void *user,
                                            linnet_error *error);

#ifdef __cplusplus
}
#endif
#endif
