/* Other tools' names for options, inputs and outputs. */
#include "base/console.h"
#include "base/job.h"
#include "base/options.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/armnn_options.h"
#include "foreign/foreign.h"

#include <string.h>

void set_foreign_option(linnet_options *options, const char *name, const char *value) {
    if (!is_armnn_option(name)) {
        set_option(options, name, value);
        return;
    }
    armnn_setting setting;
    linnet_error error;
    if (translate_armnn_option(name, value, &setting, &error) != LINNET_OK)
        fail_usage("%s", error.message);
    if (*setting.warning)
        note_once("warning: %s", setting.warning);
    /* There is no host here to fall back to. */
    if (setting.name && strcmp(setting.name, ARMNN_NO_FALLBACK) != 0)
        set_option(options, setting.name, setting.value);
}

size_t *ports_in_order(const job *self, side which, const char *names, size_t *count) {
    char **listed = split(names, ',', count);
    *count = *listed ? *count : port_count(self, which);
    size_t *ports = temporary(*count, sizeof *ports);
    for (size_t i = 0; i < *count; i++)
        ports[i] = *listed ? require_port(self, which, listed[i]) : i;
    return ports;
}
