/* RNN and its sequence forms: state = activation(W x + R state + bias), which is also the output. */
#include "ops/recurrent_layer.h"

typedef struct rnn_attrs {
    int32_t activation;
    bool time_major, merge_outputs, asymmetric_quantize_inputs;
} rnn_attrs;

/* The inputs. The bidirectional operator repeats four of them for its backward direction. */
enum { INPUT, WEIGHTS, RECURRENT_WEIGHTS, BIAS, STATE, DIRECTION_INPUTS = 4, AUXILIARY_INPUT = 9, AUXILIARY_WEIGHTS };

static size_t width(const ln_tensor *t) { return t ? ln_shape_last(&t->shape) : 0; }

static ln_recurrent_layer layer_of(const ln_node *node, size_t direction) {
    const rnn_attrs *attrs = node->attrs;
    ln_tensor *const *in = node->in + direction * DIRECTION_INPUTS;
    ln_recurrent_layer l = {.kind = LN_RNN_CELL,
                            .input = node->in[INPUT],
                            .gates = {{.weights = in[WEIGHTS],
                                       .auxiliary_weights = ln_input(node, AUXILIARY_WEIGHTS + direction),
                                       .recurrent_weights = in[RECURRENT_WEIGHTS],
                                       .bias = in[BIAS]}},
                            .output_state = in[STATE],
                            .backward = direction == 1,
                            .symmetric = !attrs->asymmetric_quantize_inputs,
                            .activation = attrs->activation};
    /* Without weights of its own, an auxiliary input is what the backward direction reads. */
    const ln_tensor *auxiliary = ln_input(node, AUXILIARY_INPUT);
    if (l.gates->auxiliary_weights)
        l.auxiliary_input = auxiliary;
    else if (auxiliary && direction)
        l.input = auxiliary;
    return l;
}

ln_recurrent_layer ln_rnn_layer_of(const ln_node *node, size_t direction) {
    ln_recurrent_layer l = layer_of(node, direction);
    l.sequence = ln_sequence_of(node->in[INPUT], ((const rnn_attrs *)node->attrs)->time_major);
    l.cells = l.outputs = ln_count(l.gates->bias);
    return l;
}

static linnet_status rnn_check(const ln_node *node, linnet_error *err) {
    const rnn_attrs *attrs = node->attrs;
    LN_TRY(ln_expect_activation(attrs->activation, err));
    size_t outputs = attrs->merge_outputs ? 1 : ln_directions(node);
    if (node->out_count != outputs)
        return ln_fail(err, LINNET_BAD_MODEL, "it has %zu outputs but needs %zu", node->out_count, outputs);
    for (size_t direction = 0; direction < ln_directions(node); direction++) {
        ln_recurrent_layer l = layer_of(node, direction);
        uint32_t matrices = UINT32_C(1) << l.gates->weights->type;
        LN_TRY(ln_expect_type(node->out[direction % outputs], LN_TYPE(FLOAT32), "the output", err));
        LN_TRY(ln_expect_type(l.input, LN_TYPE(FLOAT32), "the auxiliary input", err));
        LN_TRY(ln_expect_input(l.gates->weights, LN_TYPE(FLOAT32) | LN_HYBRID_WEIGHTS, "the weight matrix", err));
        LN_TRY(ln_expect_input(l.gates->recurrent_weights, matrices, "the recurrent weight matrix", err));
        LN_TRY(ln_expect_type(l.gates->bias, LN_TYPE(FLOAT32), "the bias", err));
        LN_TRY(ln_expect_state(l.output_state, LN_TYPE(FLOAT32), "the state", err));
        if (l.gates->auxiliary_weights) {
            LN_TRY(ln_expect_input(l.gates->auxiliary_weights, matrices, "the auxiliary weight matrix", err));
            LN_TRY(ln_expect_input(l.auxiliary_input, LN_TYPE(FLOAT32), "the auxiliary input", err));
        }
    }
    return LINNET_OK;
}

static linnet_status rnn_infer(ln_node *node, linnet_error *err) {
    int rank = ln_is(node, LN_OP_RNN) ? 2 : 3;
    LN_TRY(ln_expect_rank(node->in[INPUT], rank, rank, "the input", err));
    LN_TRY(ln_expect_same_steps(ln_input(node, AUXILIARY_INPUT), node->in[INPUT], err));
    size_t batches = ln_sequence_of(node->in[INPUT], ((const rnn_attrs *)node->attrs)->time_major).batches;
    size_t widths[2] = {0};
    for (size_t direction = 0; direction < ln_directions(node); direction++) {
        ln_recurrent_layer l = layer_of(node, direction);
        size_t units = widths[direction] = ln_count(l.gates->bias), extras = width(l.auxiliary_input);
        if (!units)
            return ln_fail(err, LINNET_BAD_MODEL, "it has no units");
        LN_TRY(ln_expect_matrix(l.gates->weights, units, width(l.input), "the weight matrix", err));
        LN_TRY(ln_expect_matrix(l.gates->recurrent_weights, units, units, "the recurrent weight matrix", err));
        LN_TRY(ln_expect_matrix(l.gates->auxiliary_weights, units, extras, "the auxiliary weight matrix", err));
        LN_TRY(ln_expect_count(l.output_state, ln_size_mul(batches, units), "the state", err));
        size_t steps = ln_size_add(width(l.input) + extras, units);
        node->scratch_bytes = ln_max(node->scratch_bytes, ln_size_mul(steps, sizeof(int16_t)));
    }
    return ln_shape_recurrent_outputs(node, widths[0], widths[1], err);
}

static void step(const ln_node *node, const ln_recurrent_layer *l, size_t batch, size_t row, float *output) {
    const rnn_attrs *attrs = node->attrs;
    bool symmetric = !attrs->asymmetric_quantize_inputs;
    size_t units = ln_count(l->gates->bias), inputs = width(l->input), extras = width(l->auxiliary_input);
    int16_t *room = node->scratch;
    ln_factor previous = ln_factor_of(l->output_state, batch, units, l->gates->weights, symmetric, room);
    ln_factor input = ln_factor_of(l->input, row, inputs, l->gates->weights, symmetric, room + units), auxiliary = {0};
    if (extras)
        auxiliary = ln_factor_of(l->auxiliary_input, row, extras, l->gates->weights, symmetric, room + units + inputs);
    for (size_t i = 0; i < units; i++) {
        double sum = ln_get_real(l->gates->bias, i) + ln_row_product(l->gates->weights, i, &input) +
                     ln_row_product(l->gates->auxiliary_weights, i, &auxiliary) +
                     ln_row_product(l->gates->recurrent_weights, i, &previous);
        output[i] = ln_activate((float)sum, attrs->activation);
    }
    memcpy((float *)l->output_state->data + batch * units, output, units * sizeof(float));
}

static linnet_status rnn_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    ln_sequence sequence = ln_sequence_of(node->in[INPUT], ((const rnn_attrs *)node->attrs)->time_major);
    for (size_t direction = 0; direction < ln_directions(node); direction++) {
        ln_recurrent_layer l = layer_of(node, direction);
        const ln_tensor *output = node->out[direction % node->out_count];
        size_t column = direction ? width(output) - ln_count(l.gates->bias) : 0;
        for (size_t batch = 0; batch < sequence.batches; batch++)
            for (size_t t = 0; t < sequence.steps; t++) {
                if (!ln_spend(node->watch, (uint64_t)ln_count(l.gates->weights) + ln_count(l.gates->recurrent_weights)))
                    return LINNET_OK;
                size_t row = ln_sequence_row(sequence, batch, direction ? sequence.steps - 1 - t : t);
                step(node, &l, batch, row, (float *)output->data + row * width(output) + column);
            }
    }
    return LINNET_OK;
}

#define ATTR(name, kind, member) LN_ATTR(name, kind, rnn_attrs, member, 0)

static const ln_attr step_attrs[] = {
    ATTR("fused_activation_function", ENUM, activation),
    ATTR("asymmetric_quantize_inputs", BOOL, asymmetric_quantize_inputs),
    {0},
};

static const ln_attr one_way_attrs[] = {
    ATTR("time_major", BOOL, time_major),
    ATTR("fused_activation_function", ENUM, activation),
    ATTR("asymmetric_quantize_inputs", BOOL, asymmetric_quantize_inputs),
    {0},
};

static const ln_attr two_way_attrs[] = {
    ATTR("time_major", BOOL, time_major),
    ATTR("fused_activation_function", ENUM, activation),
    ATTR("merge_outputs", BOOL, merge_outputs),
    ATTR("asymmetric_quantize_inputs", BOOL, asymmetric_quantize_inputs),
    {0},
};

#define RNN                                                                                                            \
    .traits = LN_STATEFUL, .weight_inputs = LN_INPUT(WEIGHTS) | LN_INPUT(RECURRENT_WEIGHTS),                           \
    .types = LN_TYPE(FLOAT32), .check = rnn_check, .infer = rnn_infer, .reference = rnn_reference,                     \
    .multiply_adds = ln_recurrent_multiply_adds

const ln_op ln_op_rnn = {.code = LN_OP_RNN, LN_ARITY(5, 5, 1), RNN, LN_ATTRS(LN_RNNOptions, rnn_attrs, step_attrs)};

const ln_op ln_op_unidirectional_sequence_rnn = {
    .code = LN_OP_UNIDIRECTIONAL_SEQUENCE_RNN,
    LN_ARITY(5, 5, 1),
    RNN,
    LN_ATTRS(LN_SequenceRNNOptions, rnn_attrs, one_way_attrs),
};

const ln_op ln_op_bidirectional_sequence_rnn = {
    .code = LN_OP_BIDIRECTIONAL_SEQUENCE_RNN,
    .min_inputs = 9,
    .max_inputs = 12,
    .min_outputs = 1,
    .max_outputs = 2,
    RNN,
    LN_ATTRS(LN_BidirectionalSequenceRNNOptions, rnn_attrs, two_way_attrs),
};
