#include "run/settings.h"

#include <pthread.h>
#include <strings.h>

/* A host may cut one model into dozens of compilations. With a pool each, the workers of one would still be spinning
 * when the next needs the cores. So the process has one, which is replaced if another size is asked for. */
static linnet_status use_shared_pool(const settings *s, linnet_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static linnet_pool *pool;
    static size_t pool_threads;
    linnet_status status = LINNET_OK;
    pthread_mutex_lock(&lock);
    if (!pool || pool_threads != s->threads) {
        linnet_pool_destroy(pool);
        status = linnet_pool_create(s->threads, &pool, error);
        pool_threads = s->threads;
    }
    linnet_options_set_pool(s->options, pool);
    pthread_mutex_unlock(&lock);
    return status;
}

static linnet_status set_option(void *user, const char *name, const char *text, linnet_error *error) {
    settings *s = user;
    TRY(linnet_options_set(s->options, name, text, error));
    if (strcasecmp(name, "threads") == 0)
        s->threads = strtoul(text, NULL, 10);
    return LINNET_OK;
}

static linnet_status note_log_level(void *least, const char *name, const char *text, linnet_error *error) {
    (void)error;
    for (linnet_log_level level = LINNET_LOG_DEBUG; level <= LINNET_LOG_ERROR; level++)
        if (strcasecmp(name, "log_level") == 0 && strcasecmp(text, log_level_name(level)) == 0)
            *(linnet_log_level *)least = level;
    return LINNET_OK;
}

bool is_logged(linnet_log_level level) {
    linnet_log_level least = LINNET_LOG_WARNING;
    linnet_error ignored; /* A compilation reports it. */
    visit_environment_options(note_log_level, &least, &ignored);
    return level >= least;
}

static linnet_status choose(settings *s, int32_t preference, bool relaxed, linnet_error *error) {
    TRY(linnet_options_create(&s->options, error));
    linnet_options_set_log(s->options, print_log, NULL);
    s->logs_runs = is_logged(LINNET_LOG_DEBUG);
    if (preference == NN_PREFER_LOW_POWER)
        TRY(set_option(s, "threads", "1", error));
    if (relaxed)
        TRY(set_option(s, "precision", "fp16", error));
    TRY(visit_environment_options(set_option, s, error));
    return s->threads == 1 ? LINNET_OK : use_shared_pool(s, error);
}

int choose_settings(settings *chosen, int32_t preference, bool relaxed) {
    linnet_error error;
    return choose(chosen, preference, relaxed, &error) == LINNET_OK ? NN_NO_ERROR : report(&error, NN_OP_FAILED);
}
