/* The inputs and attributes of LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM.
 *
 * With input x, previous output h and cell state c, and `act` the activation:
 *     gate g = f(W[g] x + R[g] h + P[g] * c + bias[g]), where f is `act` for the cell gate and else the logistic
 *     c = clip(forget gate * c + input gate * cell gate); the output gate sees this new c
 *     h = output gate * act(c), then, if there is a projection, clip(projection h + its bias)
 * Without weights of its own, the input gate is 1 - forget gate. With layer normalization, a gate's sum is normalized
 * and multiplied by its coefficients before the bias is added. */
#ifndef LN_OPS_LSTM_H
#define LN_OPS_LSTM_H

#include "ops/op.h"

enum { LN_GATE_INPUT, LN_GATE_FORGET, LN_GATE_CELL, LN_GATE_OUTPUT, LN_GATE_COUNT };

/* Positions among the inputs of the one-way operators. Add a gate to those that come in fours. */
enum {
    LN_LSTM_INPUT = 0,         /* [batch, inputs]; a sequence is [batch, time, inputs] or, time-major, the reverse. */
    LN_LSTM_INPUT_WEIGHTS = 1, /* Four of [cells, inputs]; the input gate's is optional. */
    LN_LSTM_RECURRENT_WEIGHTS = 5, /* Four of [cells, outputs], or of [cells] if diagonal. */
    LN_LSTM_PEEPHOLES = 9,         /* Optional: [cells] for the input, forget and output gates. */
    LN_LSTM_BIASES = 12,           /* Four of [cells]. */
    LN_LSTM_PROJECTION = 16,       /* Optional: [outputs, cells]. */
    LN_LSTM_PROJECTION_BIAS = 17,  /* Optional: [outputs]. */
    LN_LSTM_OUTPUT_STATE = 18,     /* A variable of batch * outputs elements. */
    LN_LSTM_CELL_STATE = 19,       /* A variable of batch * cells elements. */
    LN_LSTM_LAYER_NORMS = 20,      /* Optional: four of [cells]. */
    LN_LSTM_INPUT_COUNT = 24
};

enum { LN_LSTM_KERNEL_FULL, LN_LSTM_KERNEL_BASIC };

typedef struct ln_lstm_attrs {
    int32_t activation, kernel_type;
    float cell_clip, proj_clip; /* 0 for none. */
    bool time_major, merge_outputs, asymmetric_quantize_inputs, diagonal_recurrent_tensors;
} ln_lstm_attrs;

/* Whether a checked one-way node is all float32, with four gates of full matrices and nothing optional. */
bool ln_lstm_is_plain(const ln_node *node);

#endif
