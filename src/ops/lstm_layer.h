/* The cell of an LSTM: its sizes, the grids of an integer one, and the reference code that runs it. */
#ifndef LN_OPS_LSTM_LAYER_H
#define LN_OPS_LSTM_LAYER_H

#include "ops/recurrent_layer.h"

static inline size_t ln_lstm_cells(const ln_recurrent_layer *layer) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `check` demands these weights.
    return (size_t)layer->gates[LN_GATE_FORGET].weights->shape.dims[0];
}

static inline size_t ln_lstm_outputs(const ln_recurrent_layer *layer) {
    return layer->projection ? (size_t)layer->projection->shape.dims[0] : ln_lstm_cells(layer);
}

/* An integer LSTM's intermediates give the scales inside the cell. Five describe the four gates' sums and the value
 * before the projection. Twelve describe, for each gate, its sum and the 8-bit input and recurrent terms. */
enum { LN_LSTM_WIDE_INTERMEDIATES = 5, LN_LSTM_NARROW_INTERMEDIATES = 12 };
const ln_tensor *ln_lstm_intermediate(const ln_node *node, size_t index);

/* Where an integer LSTM rounds. All are zeroed in a float or hybrid layer. */
typedef struct ln_lstm_grids {
    ln_grid input_term[LN_GATE_COUNT], recurrent_term[LN_GATE_COUNT], sum[LN_GATE_COUNT];
    ln_grid argument, unit, cell, hidden;
    int32_t hidden_zero;
} ln_lstm_grids;

#define LN_LSTM_ARGUMENT_GRID ln_int16_grid(0x1p-12)
#define LN_LSTM_UNIT_GRID ln_int16_grid(0x1p-15)
#define LN_LSTM_NORMALIZED_STEP 0x1p-10
#define LN_LSTM_NORM_EPSILON 1e-8

ln_lstm_grids ln_lstm_integer_grids(const ln_node *node, const ln_recurrent_layer *layer);

/* LiteRT clips the stored integers of a projection to this, zero point and all; 0 for no clip. */
static inline double ln_lstm_stored_limit(const ln_recurrent_layer *layer) {
    return trunc((double)layer->projection_clip / ln_scale(layer->output_state));
}

typedef struct ln_moments {
    double mean, deviation;
} ln_moments;

/* What a layer normalization divides by includes its epsilon. */
ln_moments ln_gate_moments(const double *values, size_t count);

size_t ln_lstm_scratch_bytes(const ln_recurrent_layer *layer);
/* Runs the whole sequence, writing each step's result to the columns of `output` from `first_column` on. */
void ln_lstm_run(const ln_node *node, const ln_recurrent_layer *layer, ln_tensor *output, size_t first_column);

#endif
