/* A stage while it is being chosen, and what the scheduler's files do with it. */
#ifndef LN_BACKENDS_CPU_SCHEDULE_CANDIDATE_H
#define LN_BACKENDS_CPU_SCHEDULE_CANDIDATE_H

#include "backends/cpu/schedule/stage.h"

/* Sums over the members, for whole tensors. They do not depend on the cut. */
typedef struct ln_totals {
    double cycles;
    double weight_bytes;
    double output_bytes; /* Of the outputs that are not local. */
    double local_bytes, largest_local_bytes;
    double broadcast_bytes; /* Of the inputs from outside of which every block needs all channels. */
} ln_totals;

typedef struct ln_candidate {
    ln_stage stage;
    ln_member members[LN_STAGE_STEPS]; /* What `stage.members` points at. */
    bool allows_bands, allows_blocks;
    bool has_halo; /* Whether any member has. */
    ln_totals totals;
} ln_candidate;

/* ---- link.c ---- */

/* Notes in each storage which steps read and write it. Call it once, before linking any. */
void ln_note_accesses(ln_step *const *steps, size_t count);
/* Makes a candidate, not yet cut, of the steps from `first` up to `end`. False if they cannot share tiles. */
bool ln_link_stage(ln_candidate *candidate, ln_step *const *steps, size_t first, size_t end);

/* ---- cut.c ---- */

/* Both set the stage's bands and blocks. */
void ln_cut_into_bands(ln_candidate *candidate, const ln_machine *machine, size_t threads);
void ln_cut_into_blocks(ln_candidate *candidate, const ln_machine *machine, size_t threads);
/* Whether its tiles take so long that a run could not be stopped in good time. */
bool ln_has_overlong_tiles(const ln_candidate *candidate);

/* ---- cost.c ---- */

/* A stage's estimated time, in cycles. */
typedef struct ln_cost {
    /* Work that the threads divide. The busiest does `share` of it. */
    double compute; /* The steps' arithmetic. */
    double outputs; /* Writing the outputs that are not local, and reading them later. */
    double locals;  /* The same for local outputs, if a tile's overflow the first-level cache. */
    double halos;   /* Keeping halos from one band to the next. */
    double calls;   /* Starting each step on each tile. */
    double share;

    /* What the busiest thread spends besides. */
    double recompute; /* Computing the halo of a band at which it starts. */
    double weights;   /* Fetching the weights. */
    double broadcast; /* Fetching the inputs that every block reads whole. */
    double barrier;   /* Meeting the other threads. */

    double total;
} ln_cost;

ln_cost ln_estimate_cost(const ln_candidate *candidate, const ln_machine *machine, size_t threads);

/* ---- layout.c ---- */

/* Makes `stage` a lasting copy of the candidate's, and gives it its memory and its moment in the plan. */
linnet_status ln_lay_out_stage(ln_stage *stage, const ln_candidate *candidate, const ln_machine *machine,
                               ln_plan *plan);

#endif
