/* A stage is a few consecutive steps, its members, that are computed together one tile at a time. Threads meet only
 * at its end.
 *
 * A tile is a band of pixels by a block of channels. Blocks suit layers whose weights outweigh their pixels.
 *
 * An output that only the stage reads is local: just the part that the current tile needs exists, in the thread's own
 * memory. If a window reads it, that part is larger than the tile, and the excess is its halo:
 *
 *     member                  rows for band 0    rows for band 1
 *     1x1 convolution         0 1 2 3 4          3 4 5 6 7 8        local, with a halo
 *     3x3 depthwise           0 1 2 3              4 5 6 7          local
 *     1x1 convolution         0 1 2 3              4 5 6 7          written to its tensor
 *
 * A thread that goes on from band 0 to band 1 keeps rows 3 and 4. One that starts at band 1 computes them again. */
#ifndef LN_BACKENDS_CPU_SCHEDULE_STAGE_H
#define LN_BACKENDS_CPU_SCHEDULE_STAGE_H

#include "backends/cpu/schedule/schedule.h"

enum { LN_STAGE_STEPS = 12, LN_FROM_OUTSIDE = -1 };

typedef struct ln_member {
    ln_step *step;
    int producers[LN_STEP_INPUTS]; /* The member that computes each input, or LN_FROM_OUTSIDE. */
    bool local;
    bool has_halo;        /* It computes the pixels that later members need, and not simply the tile's. */
    size_t offset, pitch; /* Of a local output, in a thread's memory. */
    /* If not 0, that output is a ring buffer: pixel p is in slot p modulo this, so a halo that is kept never moves. */
    size_t ring_pixels;
} ln_member;

/* `extent` items, divided evenly into `count` parts that each start at a multiple of `granule`. */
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
    _Alignas(LN_ALIGNMENT) uint64_t serial; /* The stage's, when that tile ran. */
    size_t next_task;                       /* The task that can use it. */
    ln_span pixels[LN_STAGE_STEPS];
} ln_held;

typedef struct ln_stage {
    size_t member_count;
    ln_member *members;
    ln_cut bands, blocks; /* Of the last member's pixels and channels. */
    bool parallel;

    void *memory; /* `thread_bytes` for each thread: the local outputs, and then the steps' scratch memory. */
    size_t thread_bytes, scratch_offset;
    struct ln_call *calls; /* If not NULL, one for each member, which together compute the stage. */
    ln_held *held;         /* One for each thread; NULL if no halo passes from band to band. */

    /* These change while it runs. */
    uint64_t serial; /* Counts runs, so that nothing held from an earlier one is used. */
    size_t round;
    const ln_run *run;
} ln_stage;

static inline const ln_step *ln_last_step(const ln_stage *stage) {
    return stage->members[stage->member_count - 1].step;
}

/* Only an opaque step has several, and it is alone in its stage. */
static inline size_t ln_round_count(const ln_stage *stage) { return stage->members[0].step->rounds; }

/* The pixels of each member's output that a band involves. */
typedef struct ln_trace {
    ln_span needed[LN_STAGE_STEPS];
    ln_span missing[LN_STAGE_STEPS]; /* Those of `needed` that are not held, and must be computed. */
} ln_trace;

/* `held` is NULL if the thread holds nothing. */
void ln_trace_band(const ln_stage *stage, size_t band, const ln_held *held, ln_trace *trace);

/* calls.c: for a stage that has been laid out, sets `calls` if it has just one tile. */
linnet_status ln_plan_calls(ln_stage *stage, ln_plan *plan);
void ln_make_calls(const ln_stage *stage);

#endif
