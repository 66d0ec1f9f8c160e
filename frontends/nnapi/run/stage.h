/* A stage is a run of operations that is one Linnet program. Most models are a single stage.
 *
 * A compilation keeps the stages that it has made, with their runners. Executions on any thread share them. */
#ifndef LINNET_NNAPI_RUN_STAGE_H
#define LINNET_NNAPI_RUN_STAGE_H

#include <pthread.h>

#include "model.h"
#include "run/settings.h"

typedef struct stage_cache {
    settings settings;
    pthread_mutex_t lock;
    struct stage *stages; /* The most recently used come first. */
} stage_cache;

void init_stage_cache(stage_cache *cache);
void free_stage_cache(stage_cache *cache);

/* Compiles the model's first stage, unless that depends on what an execution gives. */
int compile_ahead(stage_cache *cache, const nn_model *model);
/* Runs operations from `*next` on, and moves it behind them. `values` has one for each operand. */
int run_stage(stage_cache *cache, const nn_model *model, size_t *next, value *values, uint64_t deadline);
/* A deadline is in nanoseconds, and UINT64_MAX for none. */
int check_deadline(uint64_t deadline);

#endif
