/* Arm NN's options, in Linnet's terms. The names are those of Arm NN's delegate, such as "number-of-threads". */
#ifndef LINNET_COMMON_ARMNN_OPTIONS_H
#define LINNET_COMMON_ARMNN_OPTIONS_H

#include <linnet/linnet.h>

/* It concerns the host and not the library, so it is translated to itself, with the value "true" or "false". */
#define ARMNN_NO_FALLBACK "disable-tflite-runtime-fallback"

/* Arguments for linnet_options_set. */
typedef struct armnn_setting {
    const char *name; /* NULL if the option has no meaning in Linnet. */
    char value[4200];
    char warning[200]; /* What was ignored, to tell the user; else empty. */
} armnn_setting;

/* Whether Arm NN has an option of this name. Only "backends" is also Linnet's, and its value may mix both kinds. */
bool is_armnn_option(const char *name);

/* Fails with LINNET_BAD_ARGUMENT if Arm NN has no such option, or the value is malformed. `error` must not be NULL. */
linnet_status translate_armnn_option(const char *name, const char *value, armnn_setting *setting, linnet_error *error);

#endif
