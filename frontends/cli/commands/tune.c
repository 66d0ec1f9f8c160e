/* linnet tune */
#include "base/arguments.h"
#include "base/console.h"
#include "base/job.h"
#include "base/json.h"
#include "base/options.h"
#include "base/scope.h"
#include "commands/commands.h"
#include "inputs/feed.h"
#include "inputs/plan.h"

#include <linnet/devices.h>

static void release_devices(void *devices) { linnet_devices_destroy(devices); }

/* A program would run on the CPU instead, and there would be nothing to tune. */
static void require_device(const linnet_options *options) {
    linnet_devices *devices;
    linnet_error error;
    size_t index;
    check(linnet_devices_create(&devices, &error), &error);
    defer(release_devices, devices);
    check(linnet_devices_choose(devices, options, &index, &error), &error);
}

static bool follow(void *user, const linnet_tuning_progress *progress) {
    *(linnet_tuning_progress *)user = *progress;
    if (progress->total)
        show_progress("tuning", progress->done, progress->total);
    return true;
}

static void print_report(const json_t *report) {
    print_line("model         %s", text_at(report, "model"));
    print_line("device        %s", text_at(report, "device"));
    if (number_at(report, "launches") == 0) {
        print_line("nothing to tune: no convolution or matrix product of this model runs on the device");
        return;
    }
    print_line("better tiles  for %.0f of %.0f launches", number_at(report, "improved"), number_at(report, "launches"));
    print_line("their time    %.3f ms with the default tiles, %.3f ms tuned", number_at(report, "default_ms"),
               number_at(report, "tuned_ms"));
}

static int tune(const arguments *args) {
    linnet_options *options = make_options(args);
    if (!flag_text(args, "backends"))
        set_option(options, "backends", "opencl,cpu");
    job *self = open_model(args->model, flag_text(args, "signature"), options);
    require_device(options);
    compile_job(self, options);
    require_engine_effects(args, self, NULL);
    feed_given_inputs(self, args);
    run_job(self); /* It reaches the steps whose shapes depend on data. */

    linnet_tuning_progress found = {0};
    linnet_error error;
    linnet_status status = linnet_runner_tune(self->runner, follow, &found, &error);
    end_progress();
    check(status, &error);

    json_t *report = json_temporary(json_object());
    describe_job(report, self);
    put(report, "device", json_name(linnet_program_device(self->program)->name));
    put(report, "launches", json_size(found.total));
    put(report, "improved", json_size(found.improved));
    put(report, "default_ms", json_real((double)found.default_nanoseconds / 1e6));
    put(report, "tuned_ms", json_real((double)found.tuned_nanoseconds / 1e6));
    (args->json ? print_json : print_report)(report);
    return 0;
}

const command tune_command = {
    .name = "tune",
    .operands = "MODEL [[NAME=]INPUT...]",
    .summary = "Measures which OpenCL tiles are fastest for a model on this device.",
    .details = "The results go to the cache folder, where every later run on this device and driver finds them. They "
               "hold for one shape of the inputs and one precision, so give those that you will use. Inputs are as for "
               "'linnet run'. Stopping early keeps what has been found.",
    .flags = {pixel_flags, input_flags, engine_flags},
    .examples = {"model.tflite", "model.tflite --precision fp16 --option cache_dir=/var/cache/linnet"},
    .run = tune,
};
