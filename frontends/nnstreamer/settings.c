#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "setting_list.h"
#include "stand_alone.h"

static linnet_status prefer_gpu(linnet_options *options, linnet_error *error) {
    return linnet_options_set(options, "backends", "opencl,cpu", error);
}

static const char *option_named(const char *name) {
    for (size_t i = 0; i < linnet_option_count(); i++)
        if (strcasecmp(name, linnet_option_at(i)->name) == 0)
            return linnet_option_at(i)->name;
    return NULL;
}

static linnet_status apply(linnet_options *options, const char *name, const char *value, linnet_error *error) {
    bool delegate = value && strcasecmp(name, "Delegate") == 0;
    if (value && strcasecmp(name, "NumThreads") == 0) /* -1 leaves the choice to TFLite. */
        return strcmp(value, "-1") == 0 ? LINNET_OK : linnet_options_set(options, "threads", value, error);
    if (delegate && strcasecmp(value, "GPU") == 0)
        return prefer_gpu(options, error);
    if (value && option_named(name))
        return linnet_options_set(options, option_named(name), value, error);
    if (!delegate || strcasecmp(value, "XNNPACK") != 0) {
        char message[256];
        snprintf(message, sizeof message, "the custom setting '%.80s%s%.80s' is ignored", name, value ? ":" : "",
                 value ? value : "");
        print_log(NULL, LINNET_LOG_WARNING, message);
    }
    return LINNET_OK;
}

static linnet_status apply_all(linnet_options *options, const settings *wanted, linnet_error *error) {
    if (wanted->prefers_gpu)
        TRY(prefer_gpu(options, error));
    char *text = strdup(wanted->custom), *rest = text;
    linnet_status status = text ? LINNET_OK : OUT_OF_MEMORY(error);
    for (const char *name, *value; status == LINNET_OK && next_setting(&rest, ':', &name, &value);)
        status = apply(options, name, value, error);
    free(text);
    return status;
}

linnet_status read_settings(settings *self, const nns_properties *properties, linnet_error *error) {
    self->prefers_gpu = properties->hardware && properties->hardware_count > 0 && properties->hardware[0] == NNS_GPU;
    self->custom = strdup(properties->custom ? properties->custom : "");
    return self->custom ? LINNET_OK : OUT_OF_MEMORY(error);
}

linnet_status copy_settings(settings *to, const settings *from, linnet_error *error) {
    *to = (settings){strdup(from->custom), from->prefers_gpu};
    return to->custom ? LINNET_OK : OUT_OF_MEMORY(error);
}

void clear_settings(settings *self) {
    free(self->custom);
    *self = (settings){0};
}

bool same_settings(const settings *a, const settings *b) {
    return a->prefers_gpu == b->prefers_gpu && strcmp(a->custom, b->custom) == 0;
}

linnet_status compile_model(const char *path, const settings *wanted, linnet_program **program, linnet_error *error) {
    linnet_options *options;
    TRY(linnet_options_create(&options, error));
    linnet_options_set_log(options, print_log, NULL);
    linnet_model *model = NULL;
    linnet_status status = apply_all(options, wanted, error);
    if (status == LINNET_OK)
        status = linnet_model_open(path, options, &model, error);
    if (status == LINNET_OK)
        status = linnet_program_create(model, options, program, error);
    linnet_model_close(model);
    linnet_options_destroy(options);
    return status;
}
