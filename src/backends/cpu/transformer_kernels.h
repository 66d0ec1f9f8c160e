/* What the kernels of attention, normalization and rotary embedding are given. Pitches count bytes. */
#ifndef LN_BACKENDS_CPU_TRANSFORMER_KERNELS_H
#define LN_BACKENDS_CPU_TRANSFORMER_KERNELS_H

#include "backends/cpu/operands.h"
#include "ops/transformer.h"

/* One turn of a running softmax. Scores become weights, which are relative to the greatest score so far. If that has
 * grown, the sums of the earlier weights and the totals of the earlier values shrink to match. */
typedef struct ln_score_block {
    size_t queries, keys, depth;
    float *scores;
    float cap;         /* Unless it is 0, a score s first becomes cap * tanh(s). */
    const float *mask; /* Lies like the scores, and is added to them. May be NULL. */
    bool mask_selects; /* Then all bits of a mask's element are set where `fill` replaces the score, and else none. */
    float fill;
    float *greatest, *sums; /* One for each query. */
    float *totals;          /* `depth` for each query. */
} ln_score_block;

typedef struct ln_attention_kernels {
    /* Scores and totals have a padded row for each query. */
    void (*weigh_rows)(const ln_score_block *block);
    /* They have a column for each query, and the queries fill whole vectors. */
    void (*weigh_columns)(const ln_score_block *block);
} ln_attention_kernels;

/* See ln_op_normalization. */
typedef struct ln_norm_rows {
    ln_source in;
    ln_target out;
    size_t rows, first_row; /* The second counts from the tensor's start. */
    const ln_normalization_attrs *attrs;
    const float *gain, *bias; /* May be NULL. */
} ln_norm_rows;

/* See ln_op_rotary. */
typedef struct ln_rotation {
    ln_source in, cosines, sines;
    ln_target out;
    size_t rows, half;
    size_t high_angles; /* Where in a row of cosines or sines those of the high half start. */
} ln_rotation;

#endif
