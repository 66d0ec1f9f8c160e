/* The library's observer, made safe for code that fails, and with a name for each value that it sees. */
#ifndef LINNET_CLI_BASE_WATCHER_H
#define LINNET_CLI_BASE_WATCHER_H

#include "base/job.h"
#include "base/scope.h"

#include <jansson.h>
#include <linnet/linnet.h>

/* A temporary: "tensor7" or "subgraph1_tensor7", and the second time that it is computed, "tensor7_2". */
const char *tensor_key(size_t subgraph, size_t tensor, size_t visit);

/* One value of a tensor during a run. */
typedef struct sighting {
    size_t subgraph, node; /* The node is SIZE_MAX for an input. */
    const linnet_tensor *tensor;
    const char *key;
} sighting;

typedef struct watcher {
    void (*see)(void *user, const sighting *seen); /* It may fail, and its temporaries last for the call. */
    void *user;
    json_t *visits;
    sighting current;
    linnet_runner *running;
    bool failed;
    failure why;
} watcher;

/* Programs compiled with these options from now on show every tensor that has values to `see`. */
watcher *watch_tensors(linnet_options *options, void (*see)(void *user, const sighting *seen), void *user);
void run_watched(watcher *self, const job *running);
void restart_keys(const watcher *self); /* The next run counts as the first. */

#endif
