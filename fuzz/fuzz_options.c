/* A list of settings, each taken as one of Linnet's options and as one of Arm NN's. */
#include <stdlib.h>
#include <string.h>

#include "common/armnn_options.h"
#include "common/setting_list.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size), *rest = text;
    linnet_options *options = bounded_options("cpu");
    linnet_error error;
    armnn_setting setting;
    for (const char *name, *value; text && next_setting(&rest, '=', &name, &value);) {
        succeeded(linnet_options_set(options, name, value, &error), &error);
        if (value && succeeded(translate_armnn_option(name, value, &setting, &error), &error) && setting.name)
            succeeded(linnet_options_set(options, setting.name, setting.value, &error), &error);
    }
    linnet_options_destroy(options);
    free(text);
    return 0;
}
