#include "base/watcher.h"

#include "base/job.h"
#include "base/json.h"
#include "base/scope.h"
#include "common/values.h"

const char *tensor_key(size_t subgraph, size_t tensor, size_t visit) {
    return format_text("%stensor%zu%s", subgraph ? format_text("subgraph%zu_", subgraph) : "", tensor,
                       visit > 1 ? format_text("_%zu", visit) : "");
}

static void show_current(void *context) {
    watcher *self = context;
    sighting *seen = &self->current;
    const char *name = tensor_key(seen->subgraph, linnet_tensor_index(seen->tensor), 1);
    size_t visit = (size_t)number_at(self->visits, name) + 1;
    put(self->visits, name, json_size(visit));
    seen->key = tensor_key(seen->subgraph, linnet_tensor_index(seen->tensor), visit);
    self->see(self->user, seen);
}

static void observe(void *user, size_t subgraph, size_t node, const linnet_tensor *tensor) {
    watcher *self = user;
    if (self->failed || !has_values(tensor))
        return;
    self->current = (sighting){.subgraph = subgraph, .node = node, .tensor = tensor};
    self->failed = !attempt(show_current, self, &self->why);
    if (self->failed)
        linnet_runner_cancel(self->running);
}

watcher *watch_tensors(linnet_options *options, void (*see)(void *user, const sighting *seen), void *user) {
    watcher *self = temporary(1, sizeof *self);
    *self = (watcher){.see = see, .user = user, .visits = json_temporary(json_object())};
    linnet_options_set_observer(options, observe, self);
    return self;
}

void run_watched(watcher *self, const job *running) {
    self->running = running->runner;
    self->failed = false;
    for (size_t i = 0; i < port_count(running, INPUT); i++)
        observe(self, running->entry->subgraph, SIZE_MAX, port_tensor(running, INPUT, i));
    linnet_error error;
    linnet_status status = self->failed ? LINNET_CANCELLED : linnet_runner_run(running->runner, &error);
    if (self->failed)
        fail("%s", self->why.message);
    if (status != LINNET_OK)
        fail("%s: %s", running->path, error.message);
}

void restart_keys(const watcher *self) { json_object_clear(self->visits); }
