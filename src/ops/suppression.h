/* What the operators that suppress overlapping boxes share. */
#ifndef LN_OPS_SUPPRESSION_H
#define LN_OPS_SUPPRESSION_H

#include "ops/op.h"

typedef struct ln_box {
    float top, left, bottom, right;
} ln_box;

/* Intersection over union; 0 if either box has no area. */
float ln_overlap(ln_box a, ln_box b);

typedef struct ln_candidate {
    float score;
    int32_t box;
    int32_t compared; /* With how many of the chosen boxes, in soft suppression. */
} ln_candidate;

/* A binary heap that gives the highest score first, and among equal scores the lowest box. */
typedef struct ln_candidates {
    ln_candidate *items;
    size_t count;
} ln_candidates;

void ln_push_candidate(ln_candidates *heap, ln_candidate candidate);
ln_candidate ln_pop_candidate(ln_candidates *heap);

#endif
