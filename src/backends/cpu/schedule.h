/* Stages: runs of steps that share one walk over tiles, and one meeting of the threads at its end.
 *
 * Within a stage, a value that nothing else reads is local: only the part that the current tile needs exists, in the
 * thread's own memory. A stage is cut into bands of pixels, where a window's overlap with the band before is
 * kept and not computed again, or into blocks of channels, which suits layers whose weights outweigh their pixels, or
 * both. */
#ifndef LN_BACKENDS_CPU_SCHEDULE_H
#define LN_BACKENDS_CPU_SCHEDULE_H

#include "backends/cpu/step.h"

enum { LN_STAGE_STEPS = 12 };

typedef struct ln_member {
    ln_step *step;
    int producers[LN_STEP_INPUTS]; /* The member that computes each input, or -1. */
    bool aligned;                  /* Computes just the stage's tile; else what later members reach for. */
    bool local;
    size_t offset, pitch; /* Of a local output, in a thread's memory. */
    size_t ring;          /* If not 0, pixel p is at p modulo this, and what is kept never moves. */
} ln_member;

/* `extent` items, in granules, dealt evenly into `count` parts. */
typedef struct ln_cut {
    size_t extent, granule, count;
} ln_cut;

static inline ln_span ln_cut_part(ln_cut cut, size_t i) {
    if (cut.count == 1)
        return (ln_span){0, cut.extent};
    uint64_t granules = ln_div_up(cut.extent, cut.granule);
    return (ln_span){(size_t)(granules * i / cut.count) * cut.granule,
                     ln_min((size_t)(granules * (i + 1) / cut.count) * cut.granule, cut.extent)};
}

/* What a thread's local buffers hold from its last tile. */
typedef struct ln_held {
    _Alignas(LN_ALIGNMENT) uint64_t serial;
    size_t next_task;
    ln_span pixels[LN_STAGE_STEPS];
} ln_held;

typedef struct ln_stage {
    size_t member_count;
    ln_member *members;
    ln_cut pixels, channels;
    bool parallel, sliding;
    size_t scratch_offset, thread_bytes;
    void *memory; /* `thread_bytes` for each thread. */
    ln_held *held;
    uint64_t serial; /* Counts runs, so that nothing held from an earlier one is used. */
    size_t round;
    const ln_run *run;
} ln_stage;

typedef struct ln_schedule {
    size_t stage_count;
    ln_stage *stages;
    bool parallel;
} ln_schedule;

typedef struct ln_machine {
    size_t threads, cache_bytes;
    bool chain; /* Whether a stage may have several steps. */
} ln_machine;

/* Groups steps into the stages that are estimated to run fastest, and plans their memory. */
linnet_status ln_schedule_steps(ln_schedule *schedule, ln_step *first, const ln_machine *machine, ln_plan *plan);
linnet_status ln_run_schedule(const ln_schedule *schedule, linnet_pool *pool, const ln_run *run);

/* The pixels that each member must hold for a tile, and of those the ones still to compute. `held` may be NULL. */
void ln_trace_tile(const ln_stage *stage, ln_span tile, const ln_span *held, ln_span *needed, ln_span *missing);

#endif
