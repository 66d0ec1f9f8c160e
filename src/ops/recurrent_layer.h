/* One direction of an LSTM, an RNN or a GRU: its tensors by role, wherever the operator keeps them. */
#ifndef LN_OPS_RECURRENT_LAYER_H
#define LN_OPS_RECURRENT_LAYER_H

#include "ops/lstm.h"
#include "ops/recurrent.h"

/* An RNN has one gate. A GRU has these, and an LSTM those of lstm.h. */
enum { LN_GRU_UPDATE, LN_GRU_RESET, LN_GRU_CANDIDATE, LN_GRU_GATES };

/* What a layer lacks is NULL. */
typedef struct ln_gate_tensors {
    const ln_tensor *weights, *auxiliary_weights, *recurrent_weights, *peephole, *norm, *bias, *recurrent_bias;
    size_t first_row; /* Of the matrices and the biases, which a GRU's gates share. */
} ln_gate_tensors;

typedef enum ln_cell_kind { LN_LSTM_CELL, LN_RNN_CELL, LN_GRU_CELL, LN_CELL_KINDS } ln_cell_kind;

typedef struct ln_recurrent_layer {
    ln_cell_kind kind;
    const ln_tensor *input, *auxiliary_input, *projection, *projection_bias;
    ln_gate_tensors gates[LN_GATE_COUNT];
    ln_tensor *output_state, *cell_state; /* A GRU only reads its state. */
    bool backward;
    bool symmetric; /* How a hybrid layer quantizes its inputs. */
    int32_t activation;
    float cell_clip, projection_clip; /* 0 for none. */

    /* These hold only for an inferred node. */
    ln_sequence sequence;
    size_t cells, outputs;
} ln_recurrent_layer;

static inline size_t ln_directions(const ln_node *node) {
    return ln_is(node, LN_OP_BIDIRECTIONAL_SEQUENCE_LSTM) || ln_is(node, LN_OP_BIDIRECTIONAL_SEQUENCE_RNN) ? 2 : 1;
}

/* For inferred nodes. An LSTM must not have the basic kernel. */
ln_recurrent_layer ln_lstm_layer_of(const ln_node *node, size_t direction);
ln_recurrent_layer ln_rnn_layer_of(const ln_node *node, size_t direction);
ln_recurrent_layer ln_gru_layer_of(const ln_node *node);

#endif
