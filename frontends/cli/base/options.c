#include "base/options.h"

#include "base/arguments.h"
#include "base/console.h"
#include "base/job.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/scope.h"

#include <string.h>

const flag engine_flags[] = {
    {"signature", "KEY", "the signature to use (default: the first subgraph)", 0},
    {"backends", "LIST", "backends in order of preference, such as opencl,cpu or reference", 0},
    {"threads", "N", "threads to compute on", 0},
    {"isa", "NAME", "the best instruction set to use, such as portable or avx2", 0},
    {"precision", "NAME", "fp32 or fp16", 0},
    {"option", "NAME=VALUE", "set one of the library's options", 0},
    {0},
};

void set_option(linnet_options *options, const char *name, const char *value) {
    linnet_error error;
    if (linnet_options_set(options, name, value, &error) != LINNET_OK)
        fail_usage("%s", error.message);
}

void apply_setting(linnet_options *options, const char *setting) {
    const char *equals = strchr(setting, '=');
    if (!equals)
        fail_usage("an option is set as NAME=VALUE, not as '%s'", setting);
    set_option(options, format_text("%.*s", (int)(equals - setting), setting), equals + 1);
}

static void log_message(void *user, linnet_log_level level, const char *message) {
    (void)user;
    if (level == LINNET_LOG_WARNING)
        note_once("warning: %s", message);
    else
        note("%s", message);
}

static void release_options(void *options) { linnet_options_destroy(options); }

static void apply_once(linnet_options *options, const char *setting, json_t *settings) {
    apply_setting(options, setting);
    const char *name = format_text("%.*s", (int)strcspn(setting, "="), setting), *earlier = text_at(settings, name);
    if (earlier && strcmp(earlier, setting) != 0)
        fail_usage("%s has no effect, since %s is given too", earlier, setting);
    put(settings, name, json_string_nocheck(setting));
}

linnet_options *make_options(const arguments *args) {
    static const char *const shorthands[] = {"backends", "threads", "isa", "precision"};
    linnet_options *options;
    linnet_error error;
    check(linnet_options_create(&options, &error), &error);
    defer(release_options, options);
    linnet_options_set_log(options, log_message, NULL);
    json_t *settings = json_temporary(json_object());
    for (size_t i = 0; i < COUNT(shorthands); i++)
        if (flag_text(args, shorthands[i]))
            apply_once(options, format_text("%s=%s", shorthands[i], flag_text(args, shorthands[i])), settings);
    for (size_t i = 0; flag_repeat(args, "option", i); i++)
        apply_once(options, flag_repeat(args, "option", i), settings);
    return options;
}

static bool uses_backend(const job *self, const char *name) {
    for (size_t i = 0; self && linnet_program_backend(self->program, i); i++)
        if (strcmp(linnet_program_backend(self->program, i), name) == 0)
            return true;
    return false;
}

static bool asks_for(const arguments *args, const char *flag_name, const char *start) {
    for (size_t i = 0; flag_repeat(args, flag_name, i); i++)
        if (strncmp(flag_repeat(args, flag_name, i), start, strlen(start)) == 0)
            return true;
    return false;
}

void require_engine_effects(const arguments *args, const job *self, const job *other) {
    static const char *const device_options[] = {"device=", "verify="};
    bool on_cpu = uses_backend(self, "cpu") || uses_backend(other, "cpu");
    bool in_half = may_use_half(self) || (other && may_use_half(other));
    require_effect(args, "isa", on_cpu, "the cpu backend");
    require_effect(args, "threads", on_cpu, "the cpu backend");
    require_effect(args, "precision", in_half || !asks_for(args, "precision", "fp16"),
                   "a backend and a processor that compute in float16");
    /* A backend that was asked for and is missing gets the library's warning. */
    const char *backends = flag_text(args, "backends");
    bool on_device =
        uses_backend(self, "opencl") || uses_backend(other, "opencl") || (backends && strstr(backends, "opencl"));
    for (size_t i = 0; i < COUNT(device_options); i++)
        require_effect(args, "option", on_device || !asks_for(args, "option", device_options[i]),
                       format_text("the opencl backend, which alone reads %s...", device_options[i]));
}
