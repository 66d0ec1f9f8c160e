#ifndef LINNET_NNSTREAMER_FILTER_H
#define LINNET_NNSTREAMER_FILTER_H

#include "host.h"

#define FILTER_NAME "linnet"

/* The host writes to it. */
extern nns_framework linnet_framework;

/* From tensor_filter's `custom` and `accelerator` properties. `custom` may be NULL. */
linnet_status apply_settings(linnet_options *options, const char *custom, const int *hardware, int hardware_count,
                             linnet_error *error);

#endif
