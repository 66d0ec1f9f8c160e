/* The scheduler groups consecutive steps into stages, and runs them. In reading order:
 *
 *   stage.h     what a stage is
 *   link.c      whether some steps can form one, and which of their outputs stay inside it
 *   cut.c       the ways of cutting it into tiles
 *   cost.c      the cycles that a cut is estimated to take, from the constants in cores.c
 *   search.c    the cheapest cut of each stage, and the cheapest division of all steps into stages
 *   layout.c    where the chosen stages keep their values
 *   execute.c   running them
 *
 * A schedule decides speed and memory, never a result. */
#ifndef LN_BACKENDS_CPU_SCHEDULE_SCHEDULE_H
#define LN_BACKENDS_CPU_SCHEDULE_SCHEDULE_H

#include "backends/cpu/schedule/cores.h"
#include "backends/cpu/step.h"

typedef struct ln_machine {
    size_t threads;
    size_t cache_bytes; /* Of the largest cache that a core has to itself. */
    const ln_core_costs *core;
    bool chain; /* Whether a stage may have several steps. */
} ln_machine;

typedef struct ln_schedule {
    size_t stage_count;
    struct ln_stage *stages;
    bool parallel; /* Whether any stage is. */
    double cycles; /* Of all steps, on one core. */
} ln_schedule;

/* Groups steps into the stages that are estimated to run fastest, and plans their memory. Logs each stage and the
 * terms of its cost. */
linnet_status ln_schedule_steps(ln_schedule *schedule, ln_step *first, const ln_machine *machine, ln_plan *plan,
                                const ln_logger *logger);
linnet_status ln_run_schedule(const ln_schedule *schedule, linnet_pool *pool, const ln_run *run);

#endif
