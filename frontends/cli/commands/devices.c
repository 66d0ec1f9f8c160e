/* linnet devices */
#include "base/arguments.h"
#include "base/console.h"
#include "base/json.h"
#include "base/options.h"
#include "base/scope.h"
#include "base/text.h"
#include "commands/commands.h"

#include <linnet/devices.h>
#include <string.h>

static const flag devices_flags[] = {
    {"option", "NAME=VALUE", "device=N, the only one of the library's options that counts here", 0}, {0}};

static void release_devices(void *devices) { linnet_devices_destroy(devices); }

static json_t *describe_device(const linnet_device *device, size_t index, bool chosen) {
    json_t *entry = json_object();
    put(entry, "index", json_size(index));
    put(entry, "name", json_name(device->name));
    put(entry, "type", json_name(device->type));
    put(entry, "vendor", json_name(device->vendor));
    put(entry, "platform", json_name(device->platform));
    put(entry, "version", json_name(device->version));
    put(entry, "driver_version", json_name(device->driver_version));
    put(entry, "compute_units", json_size(device->compute_units));
    put(entry, "memory_bytes", json_size(device->memory_size));
    put(entry, "shares_memory", json_boolean(device->shares_memory));
    put(entry, "problem", json_name(device->problem));
    put(entry, "chosen", json_boolean(chosen));
    return entry;
}

static json_t *make_report(const arguments *args) {
    linnet_options *options = make_options(args);
    const char *setting;
    for (size_t i = 0; (setting = flag_repeat(args, "option", i)); i++)
        require_effect(args, "option", strncmp(setting, "device=", strlen("device=")) == 0,
                       "a model, except for device=...");
    json_t *report = json_temporary(json_pack("{s:[], s:[]}", "cpu_features", "opencl_devices"));
    for (size_t i = 0; linnet_cpu_feature(i); i++)
        append(at(report, "cpu_features"), json_name(linnet_cpu_feature(i)));

    linnet_devices *devices;
    linnet_error error;
    check(linnet_devices_create(&devices, &error), &error);
    defer(release_devices, devices);
    size_t chosen;
    linnet_status status = linnet_devices_choose(devices, options, &chosen, &error);
    if (status == LINNET_BAD_ARGUMENT)
        fail("%s", error.message);
    for (size_t i = 0; i < linnet_devices_count(devices); i++)
        append(at(report, "opencl_devices"),
               describe_device(linnet_devices_at(devices, i), i, status == LINNET_OK && i == chosen));
    put(report, "opencl_problem", json_name(status == LINNET_OK ? NULL : error.message));
    return report;
}

static void print_report(const json_t *report) {
    const json_t *features = at(report, "cpu_features"), *devices = at(report, "opencl_devices");
    print_line("CPU       %s",
               json_array_size(features) ? list_text(features) : "no vector instructions that Linnet uses");
    if (!json_array_size(devices))
        print_line("OpenCL    %s", text_at(report, "opencl_problem"));
    EACH(device, devices) {
        size_t units = (size_t)number_at(device, "compute_units");
        print_line("OpenCL %-2zu %s (%s%s)", device_index, text_at(device, "name"), text_at(device, "type"),
                   json_is_true(at(device, "chosen")) ? ", chosen" : "");
        print_line("          %s, driver %s", text_at(device, "platform"), text_at(device, "driver_version"));
        print_line("          %s", text_at(device, "version"));
        print_line("          %zu compute unit%s, %s%s", units, plural(units),
                   size_text(number_at(device, "memory_bytes")),
                   json_is_true(at(device, "shares_memory")) ? " shared with the host" : "");
        if (text_at(device, "problem"))
            print_line("          cannot be used: %s", text_at(device, "problem"));
    }
}

static int list_devices(const arguments *args) {
    (args->json ? print_json : print_report)(make_report(args));
    return 0;
}

const command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "Lists the CPU's features and the OpenCL devices.",
    .details = "'--backends opencl,cpu' runs a model on the device that is marked as chosen. '--option device=N' picks "
               "another, by its number or a part of its name.",
    .flags = {devices_flags},
    .examples = {"--json", "--option device=mali"},
    .run = list_devices,
};
