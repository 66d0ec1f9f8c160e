/* One direction of an LSTM: its tensors by role, wherever the operator keeps them, and the cell that runs it. */
#ifndef LN_OPS_LSTM_LAYER_H
#define LN_OPS_LSTM_LAYER_H

#include "ops/lstm.h"
#include "ops/recurrent.h"

typedef struct ln_lstm_gate {
    const ln_tensor *weights, *auxiliary_weights, *recurrent_weights, *peephole, *norm, *bias;
} ln_lstm_gate;

typedef struct ln_lstm_layer {
    const ln_tensor *input, *auxiliary_input, *projection, *projection_bias;
    ln_lstm_gate gates[LN_GATE_COUNT];
    ln_tensor *output_state, *cell_state;
    bool backward;
} ln_lstm_layer;

static inline size_t ln_lstm_cells(const ln_lstm_layer *layer) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `check` demands these weights.
    return (size_t)layer->gates[LN_GATE_FORGET].weights->shape.dims[0];
}

static inline size_t ln_lstm_outputs(const ln_lstm_layer *layer) {
    return layer->projection ? (size_t)layer->projection->shape.dims[0] : ln_lstm_cells(layer);
}

/* An integer LSTM's intermediates give the scales inside the cell. Five describe the four gates' sums and the value
 * before the projection. Twelve describe, for each gate, its sum and the 8-bit input and recurrent terms. */
enum { LN_LSTM_WIDE_INTERMEDIATES = 5, LN_LSTM_NARROW_INTERMEDIATES = 12 };
const ln_tensor *ln_lstm_intermediate(const ln_node *node, size_t index);

size_t ln_lstm_scratch_bytes(const ln_lstm_layer *layer);
/* Runs the whole sequence, writing each step's result to the columns of `output` from `first_column` on. */
void ln_lstm_run(const ln_node *node, const ln_lstm_layer *layer, ln_tensor *output, size_t first_column);

#endif
