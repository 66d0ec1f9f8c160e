#include "sharing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_alone.h"

/* The program that was last compiled from a model, kept for the next filter with the same settings. */
typedef struct compiled {
    linnet_program *program;
    settings settings;
} compiled;

typedef struct path_list {
    struct path_list *next;
    char path[];
} path_list;

typedef struct group {
    struct group *next;
    char *key; /* NULL if no other filter may join. */
    /* The model's, and behind it those of earlier models. The host tells only one filter of a reload, so another that
     * it closes and opens again, as `suspend` does, still names an earlier one. */
    path_list *paths;
    compiled compiled;
    filter *members;
} group;

/* The host hands a subplugin nothing that its filters have in common, so these are the process's. The lock comes before
 * that of any filter, and frames never wait for it. */
static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static group *groups;

/* ---- Programs ---- */

static void clear_compiled(compiled *self) {
    linnet_program_destroy(self->program);
    self->program = NULL;
    clear_settings(&self->settings);
}

static linnet_status open_runner(stream_runner *runner, compiled *kept, const char *path, const settings *wanted,
                                 linnet_error *error) {
    if (!kept->program || !same_settings(&kept->settings, wanted)) {
        clear_compiled(kept);
        TRY(copy_settings(&kept->settings, wanted, error));
        TRY(compile_model(path, wanted, &kept->program, error));
    }
    return open_stream_runner(runner, kept->program, error);
}

/* ---- Groups ---- */

static path_list *new_path(const char *path) {
    path_list *entry = calloc(1, sizeof *entry + strlen(path) + 1);
    if (entry)
        memcpy(entry->path, path, strlen(path) + 1);
    return entry;
}

/* The link to that entry, or else the last link, which is NULL. */
static path_list **find_path(group *self, const char *path) {
    path_list **link = &self->paths;
    while (*link && strcmp((*link)->path, path) != 0)
        link = &(*link)->next;
    return link;
}

static void put_path_first(group *self, path_list *entry) {
    path_list **link = find_path(self, entry->path), *same = *link;
    if (same)
        *link = same->next;
    free(same);
    entry->next = self->paths;
    self->paths = entry;
}

static void free_group(group *self) {
    for (path_list *entry = self->paths, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    clear_compiled(&self->compiled);
    free(self->key);
    free(self);
}

static group *add_group(const char *key, const char *path) {
    group *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    *self = (group){.next = groups, .key = key ? strdup(key) : NULL, .paths = new_path(path)};
    if (!self->paths || (key && !self->key)) {
        free_group(self);
        return NULL;
    }
    return groups = self;
}

/* As with NNStreamer's TFLite subplugin, a filter that names another model than its key has runs that model alone. */
static group *find_or_add_group(const char *key, const char *path) {
    for (group *other = groups; key && other; other = other->next) {
        if (!other->key || strcmp(other->key, key) != 0)
            continue;
        if (*find_path(other, path))
            return other;
        char message[512];
        snprintf(message, sizeof message, "%.200s is not shared, since the key '%.50s' stands for %.200s", path, key,
                 other->paths->path);
        print_log(NULL, LINNET_LOG_WARNING, message);
        return add_group(NULL, path);
    }
    return add_group(key, path);
}

static linnet_status join_group(filter *self, const nns_properties *properties, linnet_error *error) {
    const char *key = properties->shared_key && *properties->shared_key ? properties->shared_key : NULL;
    group *joined = self->group = find_or_add_group(key, properties->models[0]);
    if (!joined)
        return OUT_OF_MEMORY(error);
    self->next = joined->members;
    joined->members = self;
    TRY(open_runner(&self->runner, &joined->compiled, joined->paths->path, &self->settings, error));
    return follow_properties(&self->runner, properties, error);
}

static void leave_group(filter *self) {
    group *left = self->group;
    if (!left)
        return;
    self->group = NULL;
    filter **member = &left->members;
    while (*member != self)
        member = &(*member)->next;
    *member = self->next;
    if (left->members)
        return;
    group **link = &groups;
    while (*link != left)
        link = &(*link)->next;
    *link = left->next;
    free_group(left);
}

linnet_status load_filter(filter *self, const nns_properties *properties, linnet_error *error) {
    TRY(read_settings(&self->settings, properties, error));
    pthread_mutex_lock(&groups_lock);
    linnet_status status = join_group(self, properties, error);
    if (status != LINNET_OK) /* At once, or a reload could meet a member that has no runner. */
        leave_group(self);
    pthread_mutex_unlock(&groups_lock);
    return status;
}

void unload_filter(filter *self) {
    pthread_mutex_lock(&groups_lock);
    leave_group(self);
    pthread_mutex_unlock(&groups_lock);
    close_stream_runner(&self->runner);
    clear_settings(&self->settings);
}

/* ---- Reloading, of a group's members from `first` up to `end` ---- */

/* All or none. */
static linnet_status swap_in_spares(filter *first, const filter *end, linnet_error *error) {
    linnet_status status = LINNET_OK;
    for (filter *member = first; member != end; member = member->next) {
        pthread_mutex_lock(&member->lock);
        if (status == LINNET_OK)
            status = follow_runner(&member->spare, &member->runner, error);
    }
    for (filter *member = first; member != end; member = member->next) {
        if (status == LINNET_OK) {
            stream_runner old = member->runner;
            member->runner = member->spare;
            member->spare = old;
        }
        pthread_mutex_unlock(&member->lock);
    }
    return status;
}

static linnet_status reload(group *self, filter *first, const filter *end, const char *path, linnet_error *error) {
    compiled fresh = {0};
    linnet_status status = LINNET_OK;
    for (filter *member = first; status == LINNET_OK && member != end; member = member->next)
        status = open_runner(&member->spare, &fresh, path, &member->settings, error);
    if (status == LINNET_OK)
        status = swap_in_spares(first, end, error);
    for (filter *member = first; member != end; member = member->next)
        close_stream_runner(&member->spare);
    clear_compiled(status == LINNET_OK ? &self->compiled : &fresh);
    if (status == LINNET_OK)
        self->compiled = fresh;
    return status;
}

linnet_status change_model(filter *self, const char *path, linnet_error *error) {
    path_list *entry = new_path(path);
    if (!entry)
        return OUT_OF_MEMORY(error);
    pthread_mutex_lock(&groups_lock);
    linnet_status status = reload(self->group, self->group->members, NULL, path, error);
    if (status == LINNET_OK)
        put_path_first(self->group, entry);
    else
        free(entry);
    pthread_mutex_unlock(&groups_lock);
    return status;
}

linnet_status change_settings(filter *self, const nns_properties *properties, linnet_error *error) {
    settings wanted;
    TRY(read_settings(&wanted, properties, error));
    pthread_mutex_lock(&groups_lock);
    settings before = self->settings;
    self->settings = wanted;
    linnet_status status = reload(self->group, self, self->next, self->group->paths->path, error);
    if (status != LINNET_OK)
        self->settings = before;
    pthread_mutex_unlock(&groups_lock);
    clear_settings(status == LINNET_OK ? &before : &wanted);
    return status;
}
