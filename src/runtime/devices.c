/* The API of linnet/devices.h. */
#include "backends/opencl/opencl.h"
#include "base/cpu.h"
#include "runtime/plan.h"
#include "runtime/runner.h"

const char *linnet_cpu_feature(size_t index) {
    static const struct {
        unsigned bit;
        const char *name;
    } features[] = {{LN_CPU_AVX2, "avx2"},
                    {LN_CPU_AVXVNNI, "avxvnni"},
                    {LN_CPU_AVX512, "avx512"},
                    {LN_CPU_AVX512VNNI, "avx512vnni"},
                    {LN_CPU_AVX512VBMI, "avx512vbmi"},
                    {LN_CPU_NEON, "neon"},
                    {LN_CPU_DOTPROD, "dotprod"},
                    {LN_CPU_I8MM, "i8mm"},
                    {LN_CPU_FP16, "fp16"}};
    unsigned present = ln_cpu_features();
    for (size_t i = 0; i < LN_COUNT(features); i++)
        if (present & features[i].bit && index-- == 0)
            return features[i].name;
    return NULL;
}

struct linnet_devices {
    ln_heap heap; /* First, for ln_alloc_owner. */
    ln_arena arena;
    ln_device_list list;
};

linnet_status linnet_devices_create(linnet_devices **out, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!out)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the place for the devices is NULL");
    linnet_devices *devices = *out = ln_alloc_owner(&(ln_allocator){0}, 0, sizeof *devices, error);
    if (!devices)
        return LINNET_OUT_OF_MEMORY;
    devices->arena.heap = &devices->heap;
    linnet_status status = ln_opencl_list(&devices->list, &devices->arena, error);
    if (status != LINNET_OK) {
        linnet_devices_destroy(devices);
        *out = NULL;
    }
    return status;
}

void linnet_devices_destroy(linnet_devices *devices) {
    if (!devices)
        return;
    ln_arena_free(&devices->arena);
    ln_free_owner(&devices->heap, sizeof *devices);
}

size_t linnet_devices_count(const linnet_devices *devices) { return devices ? devices->list.count : 0; }

const linnet_device *linnet_devices_at(const linnet_devices *devices, size_t index) {
    return index < linnet_devices_count(devices) ? &devices->list.devices[index] : NULL;
}

linnet_status linnet_devices_choose(const linnet_devices *devices, const linnet_options *options, size_t *index,
                                    linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!devices || !index)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the devices or the place for the index is NULL");
    linnet_options chosen = ln_options_or_defaults(options);
    return ln_choose_device(&devices->list, chosen.tuning.device, index, error);
}

const linnet_device *linnet_program_device(const linnet_program *program) {
    const ln_backend_instance *instance = program ? ln_device_backend(program) : NULL;
    return instance ? ln_opencl_device(instance->state) : NULL;
}

/* Without `measuring` it only counts. */
static linnet_status tune_frame(const ln_frame *frame, ln_tuner *tuner, bool measuring, linnet_error *err) {
    for (size_t s = 0; frame && s < frame->segment_count; s++)
        for (size_t p = 0; frame->segments[s].plan && p < frame->segments[s].plan->partition_count; p++) {
            const ln_placed_partition *placed = &frame->segments[s].plan->partitions[p];
            const ln_backend_instance *owner = placed->places->owner;
            if (!owner || !owner->backend->device)
                continue;
            if (measuring)
                LN_TRY(ln_opencl_tune(owner->state, &placed->partition, tuner, err));
            else
                tuner->progress.total += ln_opencl_tunable(&placed->partition);
        }
    return LINNET_OK;
}

static linnet_status tune_frames(const linnet_runner *runner, ln_tuner *tuner, bool measuring, linnet_error *err) {
    LN_TRY(tune_frame(runner->entry->frame, tuner, measuring, err));
    for (size_t i = 0; i < runner->program->graph.subgraph_count; i++)
        LN_TRY(tune_frame(runner->callees[i], tuner, measuring, err));
    return measuring ? LINNET_OK : ln_report_progress(tuner, err);
}

linnet_status linnet_runner_tune(linnet_runner *runner, linnet_tuning_fn *report, void *user, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    LN_TRY(linnet_runner_prepare(runner, error));
    if (!ln_device_backend(runner->program))
        return ln_fail(error, LINNET_BAD_ARGUMENT,
                       "only the opencl backend is tuned, and the program does not have it");
    ln_tuner tuner = {.report = report, .user = user, .arena.heap = &runner->program->heap};
    LN_TRY(tune_frames(runner, &tuner, false, error));
    linnet_status status = tune_frames(runner, &tuner, true, error);
    ln_arena_free(&tuner.arena);
    return status;
}
