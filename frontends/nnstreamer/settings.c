/* Reads tensor_filter's properties as NNStreamer's own TFLite subplugin does, and takes Linnet's options beside. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "filter.h"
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

linnet_status apply_settings(linnet_options *options, const char *custom, const int *hardware, int hardware_count,
                             linnet_error *error) {
    if (hardware && hardware_count > 0 && hardware[0] == NNS_GPU)
        TRY(prefer_gpu(options, error));
    char *text = strdup(custom ? custom : ""), *rest = text;
    linnet_status status = text ? LINNET_OK : OUT_OF_MEMORY(error);
    for (const char *name, *value; status == LINNET_OK && next_setting(&rest, ':', &name, &value);)
        status = apply(options, name, value, error);
    free(text);
    return status;
}
