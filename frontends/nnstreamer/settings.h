/* tensor_filter's `custom` and `accelerator`, read as NNStreamer's own TFLite subplugin does, with Linnet's options
 * beside. */
#ifndef LINNET_NNSTREAMER_SETTINGS_H
#define LINNET_NNSTREAMER_SETTINGS_H

#include "host.h"

typedef struct settings {
    char *custom;
    bool prefers_gpu;
} settings;

linnet_status read_settings(settings *self, const nns_properties *properties, linnet_error *error);
linnet_status copy_settings(settings *to, const settings *from, linnet_error *error);
void clear_settings(settings *self);
bool same_settings(const settings *a, const settings *b);

linnet_status compile_model(const char *path, const settings *wanted, linnet_program **program, linnet_error *error);

#endif
