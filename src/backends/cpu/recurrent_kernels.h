/* What the kernels of recurrent layers are given. Reals are float32, and float64 in an integer layer. */
#ifndef LN_BACKENDS_CPU_RECURRENT_KERNELS_H
#define LN_BACKENDS_CPU_RECURRENT_KERNELS_H

#include "backends/cpu/operands.h"
#include "ops/lstm_layer.h"

/* Makes reals of an integer product's sums: sum * scale + bias. Both have a real for each column. */
typedef struct ln_sum_scaling {
    const double *scales, *biases;
} ln_sum_scaling;

typedef struct ln_cell_gate {
    /* A real for each cell, or NULL. The bias is the one that follows a normalization. */
    const void *peephole, *norm, *bias;
    ln_sum_scaling input, recurrent;
} ln_cell_gate;

/* All that is constant about a layer's cells. */
typedef struct ln_cells {
    ln_cell_gate gates[LN_GATE_COUNT];
    bool is_tanh; /* Else the activation is a clamp to `range`. */
    ln_range range, state_range;

    /* For an integer LSTM. */
    ln_lstm_grids grids;
    size_t hidden_size;  /* Of what the cells give: ln_q8 or int16. */
    int32_t hidden_zero; /* As it is stored. */
} ln_cells;

/* One time step of one batch, for the cells from `first` up to `end`, which are all cells if gates are normalized. Each
 * pointer is where cell 0 is. */
typedef struct ln_cell_row {
    size_t first, end;
    const void *from_input[LN_GATE_COUNT]; /* Each gate's product with the input; NULL for a gate that is absent. */
    void *from_state[LN_GATE_COUNT];       /* Its product with the previous output. The kernel overwrites it. */
    const float *previous;
    void *cell_state, *out;
} ln_cell_row;

/* The projection of an integer LSTM, from its sums to its output. */
typedef struct ln_projected {
    ln_sum_scaling scaling;
    ln_grid grid; /* With the projection's clip. */
    int32_t zero;
    size_t size;
} ln_projected;

typedef struct ln_recurrent_kernels {
    void (*advance[LN_CELL_KINDS])(const ln_cells *cells, const ln_cell_row *row);
    void (*advance_integers)(const ln_cells *cells, const ln_cell_row *row);
    void (*store_projected)(const ln_projected *projected, const double *sums, size_t count, void *out);
    /* Sets or adds to totals. `sums` has room for a whole last vector. */
    void (*add_sums)(double *totals, const int32_t *sums, size_t count, bool is_first);

    /* For SVDF. The two give ln_round_even(float(sum) * multiplier), the second with a bias in the sum. */
    void (*requantize_sums)(int32_t *out, const double *sums, const float *multipliers, size_t count,
                            ln_rounding rounding);
    void (*requantize_dots)(ln_q8 *out, const int32_t *dots, const int32_t *biases, size_t count, float multiplier,
                            ln_rounding rounding);
    /* Cuts `a` and `b` into `count` rows of `length`, and gives the dot product of each pair. Integers wrap. */
    void (*dots_f32)(float *dots, const float *a, const float *b, size_t count, size_t length);
    void (*dots_i16)(uint32_t *dots, const int16_t *a, const int16_t *b, size_t count, size_t length);
} ln_recurrent_kernels;

#endif
