/* Loading and reloading of filters. Those with the same `shared-tensor-filter-key` form a group, which has one model:
 * its members share the compiled program if their settings are equal, and each has its own sizes and state. A filter
 * without a key is a group of one. */
#ifndef LINNET_NNSTREAMER_SHARING_H
#define LINNET_NNSTREAMER_SHARING_H

#include <pthread.h>

#include "settings.h"
#include "stream_runner.h"

typedef struct filter {
    struct filter *itself; /* First, so that the filter can be read as a pointer to the filter. */
    pthread_mutex_t lock;  /* Of `runner`: it is replaced on the application's thread while frames arrive on another. */
    stream_runner runner;

    /* Only sharing.c uses these. */
    settings settings;
    stream_runner spare; /* During a reload. */
    struct group *group;
    struct filter *next; /* In the group. */
} filter;

/* Unload it even if this fails. */
linnet_status load_filter(filter *self, const nns_properties *properties, linnet_error *error);
void unload_filter(filter *self);

/* Frames go on during the load, and a failure changes no filter. The model changes for the whole group. */
linnet_status change_model(filter *self, const char *path, linnet_error *error);
linnet_status change_settings(filter *self, const nns_properties *properties, linnet_error *error);

#endif
