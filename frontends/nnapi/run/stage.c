#include "run/stage.h"

#include "translate/translate.h"

/* How many versions of one stage are kept, for parameters or shapes that change between executions. */
enum { MOST_VERSIONS = 8 };

typedef struct worker {
    struct worker *next;
    linnet_runner *runner;
} worker;

typedef struct stage {
    struct stage *next;
    const nn_model *model;
    size_t first;
    translation translation;
    linnet_program *program;
    size_t users;
    worker *idle;
} stage;

static void free_stage(stage *s) {
    for (worker *next, *w = s->idle; w; w = next) {
        next = w->next;
        linnet_runner_destroy(w->runner);
        free(w);
    }
    linnet_program_destroy(s->program);
    free_translation(&s->translation);
    free(s);
}

void init_stage_cache(stage_cache *cache) { pthread_mutex_init(&cache->lock, NULL); }

void free_stage_cache(stage_cache *cache) {
    for (stage *next, *s = cache->stages; s; s = next) {
        next = s->next;
        free_stage(s);
    }
    linnet_options_destroy(cache->settings.options);
    pthread_mutex_destroy(&cache->lock);
}

/* ---- Finding and making stages, under the lock ---- */

static void forget_old_versions(stage *newest) {
    size_t versions = 1;
    for (stage **link = &newest->next; *link;) {
        stage *s = *link;
        if (s->model == newest->model && s->first == newest->first && ++versions > MOST_VERSIONS && !s->users) {
            *link = s->next;
            free_stage(s);
        } else {
            link = &s->next;
        }
    }
}

/* Puts the new stage at the front. Without values there may be none to make, which leaves the cache as it is. */
static linnet_status add_stage(stage_cache *cache, const nn_model *model, size_t first, const value *values,
                               linnet_error *error) {
    stage *s = malloc(sizeof *s);
    if (!s)
        return OUT_OF_MEMORY(error);
    *s = (stage){.next = cache->stages, .model = model, .first = first};
    linnet_status status = translate(model, first, values, &s->translation, error);
    if (status == LINNET_OK && s->translation.graph)
        status = linnet_program_create(s->translation.graph, cache->settings.options, &s->program, error);
    if (!s->program) {
        free_stage(s);
        return status;
    }
    cache->stages = s;
    forget_old_versions(s);
    return LINNET_OK;
}

static linnet_status bring_to_front(stage_cache *cache, const nn_model *model, size_t first, const value *values,
                                    linnet_error *error) {
    for (stage **link = &cache->stages; *link; link = &(*link)->next) {
        stage *s = *link;
        if (s->model == model && s->first == first && translation_suits(&s->translation, values)) {
            *link = s->next;
            s->next = cache->stages;
            cache->stages = s;
            return LINNET_OK;
        }
    }
    return add_stage(cache, model, first, values, error);
}

static linnet_status take_worker(stage *s, worker **taken, linnet_error *error) {
    worker *w = s->idle ? s->idle : calloc(1, sizeof *w);
    if (!w)
        return OUT_OF_MEMORY(error);
    if (!w->runner && linnet_runner_create(s->program, &w->runner, error) != LINNET_OK) {
        free(w);
        return error->status;
    }
    s->idle = w->next;
    s->users++;
    *taken = w;
    return LINNET_OK;
}

static void return_worker(stage *s, worker *w) {
    w->next = s->idle;
    s->idle = w;
    s->users--;
}

int compile_ahead(stage_cache *cache, const nn_model *model) {
    linnet_error error;
    worker *w = NULL;
    if (add_stage(cache, model, 0, NULL, &error) != LINNET_OK)
        return report(&error, NN_BAD_DATA);
    if (!cache->stages || !has_declared_inputs(model, &cache->stages->translation))
        return NN_NO_ERROR;
    /* Shapes that do not fit together are reported now, while a host can still fall back. */
    take_worker(cache->stages, &w, &error);
    if (!w)
        return report(&error, NN_OP_FAILED);
    linnet_status status = linnet_runner_prepare(w->runner, &error);
    return_worker(cache->stages, w);
    return status == LINNET_OK ? NN_NO_ERROR : report(&error, NN_BAD_DATA);
}

/* ---- Running ---- */

static linnet_status feed(const stage *s, linnet_runner *runner, const value *values, linnet_error *error) {
    operand_list inputs = s->translation.inputs;
    for (uint32_t i = 0; i < inputs.count; i++) {
        const value *v = &values[inputs.items[i]];
        TRY(linnet_runner_resize(runner, i, v->shape.dims, v->shape.rank, error));
        bool bound;
        TRY(bind_or_copy_input(runner, i, v->data, v->size, &bound, error));
    }
    return linnet_runner_prepare(runner, error);
}

/* Before the run, it has each result of known size computed where it will stay. After, it copies the others. */
static linnet_status collect(const stage *s, linnet_runner *runner, value *values, bool has_run, linnet_error *error) {
    operand_list outputs = s->translation.outputs;
    for (uint32_t i = 0; i < outputs.count; i++) {
        value *v = &values[outputs.items[i]];
        if (has_run ? v->state == VALUE_PRESENT : linnet_runner_output_is_dynamic(runner, i))
            continue;
        const linnet_tensor *result = linnet_runner_output(runner, i);
        shape size = shape_of_tensor(result);
        void *place = make_value(v, operand_in(s->model, outputs, i)->type.code, &size);
        if (!place)
            return OUT_OF_MEMORY(error);
        if (!has_run)
            TRY(linnet_runner_bind_output(runner, i, place, v->size, error));
        else if (v->size)
            memcpy(place, linnet_tensor_data(result), v->size);
    }
    return LINNET_OK;
}

/* Rounded up, and at least 1, since 0 is no limit. */
static uint32_t milliseconds_until(uint64_t deadline) {
    if (deadline == UINT64_MAX)
        return 0;
    uint64_t now = now_in_nanoseconds(), left = (deadline > now ? deadline - now : 0) / 1000000;
    return left < UINT32_MAX ? (uint32_t)left + 1 : UINT32_MAX;
}

static linnet_status run_on(const stage *s, linnet_runner *runner, value *values, uint64_t deadline,
                            linnet_error *error) {
    /* NNAPI has no state, so equal seeds must draw equal numbers each time. */
    linnet_runner_reset(runner);
    linnet_runner_set_timeout(runner, milliseconds_until(deadline));
    TRY(feed(s, runner, values, error));
    TRY(collect(s, runner, values, false, error));
    linnet_runner_set_timeout(runner, milliseconds_until(deadline));
    TRY(linnet_runner_run(runner, error));
    TRY(check_declarations(s->model, &s->translation, runner, error));
    return collect(s, runner, values, true, error);
}

int check_deadline(uint64_t deadline) {
    return now_in_nanoseconds() > deadline
               ? REFUSE(NN_MISSED_DEADLINE_TRANSIENT, "the execution has passed its timeout")
               : NN_NO_ERROR;
}

int run_stage(stage_cache *cache, const nn_model *model, size_t *next, value *values, uint64_t deadline) {
    linnet_error error;
    worker *w = NULL;
    pthread_mutex_lock(&cache->lock);
    linnet_status status = bring_to_front(cache, model, *next, values, &error);
    stage *s = cache->stages;
    if (status == LINNET_OK)
        take_worker(s, &w, &error);
    pthread_mutex_unlock(&cache->lock);
    if (!w)
        return report(&error, NN_OP_FAILED);

    status = run_on(s, w->runner, values, deadline, &error);
    unbind_all(w->runner);
    if (status == LINNET_OK && cache->settings.logs_runs)
        log_line(LINNET_LOG_DEBUG, "ran %zu operations", s->translation.end - s->first);
    *next = s->translation.end;

    pthread_mutex_lock(&cache->lock);
    return_worker(s, w);
    pthread_mutex_unlock(&cache->lock);
    if (status == LINNET_CANCELLED)
        NN_TRY(check_deadline(deadline));
    return status == LINNET_OK ? NN_NO_ERROR : report(&error, NN_OP_FAILED);
}
