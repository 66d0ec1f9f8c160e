/* Runs a model stage by stage. IF and WHILE lie between stages, where each execution can apply its own timeouts. */
#ifndef LINNET_NNAPI_RUN_RUN_H
#define LINNET_NNAPI_RUN_RUN_H

#include "run/stage.h"

typedef struct run {
    stage_cache *stages;
    uint64_t deadline, loop_timeout; /* In nanoseconds. */
} run;

/* Each of `outputs` may offer room. The caller drops them, even after a failure. */
int run_model(const run *context, const nn_model *model, const value *inputs, value *outputs);

#endif
