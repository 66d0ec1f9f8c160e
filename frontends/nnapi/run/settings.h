/* Linnet's options for a compilation: what NNAPI can say, and then what LINNET_OPTIONS says. */
#ifndef LINNET_NNAPI_RUN_SETTINGS_H
#define LINNET_NNAPI_RUN_SETTINGS_H

#include "base.h"

typedef struct settings {
    linnet_options *options; /* The caller destroys them, even after a failure. */
    size_t threads;
    bool logs_runs;
} settings;

int choose_settings(settings *chosen, int32_t preference, bool relaxed);
/* By the option `log_level`. */
bool is_logged(linnet_log_level level);

#endif
