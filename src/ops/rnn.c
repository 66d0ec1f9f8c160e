/* RNN and its sequence forms: state = activation(W x + R state + bias), which is also the output. */
#include "ops/recurrent.h"

typedef struct rnn_attrs {
    int32_t activation;
    bool time_major, merge_outputs, asymmetric_quantize_inputs;
} rnn_attrs;

/* The inputs. The bidirectional operator repeats four of them for its backward direction. */
enum { INPUT, WEIGHTS, RECURRENT_WEIGHTS, BIAS, STATE, DIRECTION_INPUTS = 4, AUXILIARY_INPUT = 9, AUXILIARY_WEIGHTS };

typedef struct layer {
    const ln_tensor *input, *weights, *recurrent_weights, *bias, *auxiliary_input, *auxiliary_weights;
    ln_tensor *state;
} layer;

static size_t directions(const ln_node *node) { return ln_is(node, LN_OP_BIDIRECTIONAL_SEQUENCE_RNN) ? 2 : 1; }
static size_t width(const ln_tensor *t) { return t ? ln_shape_last(&t->shape) : 0; }

static layer layer_of(const ln_node *node, size_t direction) {
    ln_tensor *const *in = node->in + direction * DIRECTION_INPUTS;
    layer l = {.input = node->in[INPUT], .weights = in[WEIGHTS], .recurrent_weights = in[RECURRENT_WEIGHTS]};
    l.bias = in[BIAS];
    l.state = in[STATE];
    l.auxiliary_weights = ln_input(node, AUXILIARY_WEIGHTS + direction);
    /* Without weights of its own, an auxiliary input is what the backward direction reads. */
    const ln_tensor *auxiliary = ln_input(node, AUXILIARY_INPUT);
    if (l.auxiliary_weights)
        l.auxiliary_input = auxiliary;
    else if (auxiliary && direction)
        l.input = auxiliary;
    return l;
}

static linnet_status rnn_check(const ln_node *node, linnet_error *err) {
    const rnn_attrs *attrs = node->attrs;
    LN_TRY(ln_expect_activation(attrs->activation, err));
    size_t outputs = attrs->merge_outputs ? 1 : directions(node);
    if (node->out_count != outputs)
        return ln_fail(err, LINNET_BAD_MODEL, "it has %zu outputs but needs %zu", node->out_count, outputs);
    for (size_t direction = 0; direction < directions(node); direction++) {
        layer l = layer_of(node, direction);
        uint32_t matrices = UINT32_C(1) << l.weights->type;
        LN_TRY(ln_expect_type(node->out[direction % outputs], LN_TYPE(FLOAT32), "the output", err));
        LN_TRY(ln_expect_type(l.input, LN_TYPE(FLOAT32), "the auxiliary input", err));
        LN_TRY(ln_expect_input(l.weights, LN_TYPE(FLOAT32) | LN_HYBRID_WEIGHTS, "the weight matrix", err));
        LN_TRY(ln_expect_input(l.recurrent_weights, matrices, "the recurrent weight matrix", err));
        LN_TRY(ln_expect_type(l.bias, LN_TYPE(FLOAT32), "the bias", err));
        LN_TRY(ln_expect_state(l.state, LN_TYPE(FLOAT32), "the state", err));
        if (l.auxiliary_weights) {
            LN_TRY(ln_expect_input(l.auxiliary_weights, matrices, "the auxiliary weight matrix", err));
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
    for (size_t direction = 0; direction < directions(node); direction++) {
        layer l = layer_of(node, direction);
        size_t units = widths[direction] = ln_count(l.bias), extras = width(l.auxiliary_input);
        if (!units)
            return ln_fail(err, LINNET_BAD_MODEL, "it has no units");
        LN_TRY(ln_expect_matrix(l.weights, units, width(l.input), "the weight matrix", err));
        LN_TRY(ln_expect_matrix(l.recurrent_weights, units, units, "the recurrent weight matrix", err));
        LN_TRY(ln_expect_matrix(l.auxiliary_weights, units, extras, "the auxiliary weight matrix", err));
        LN_TRY(ln_expect_count(l.state, ln_size_mul(batches, units), "the state", err));
        size_t steps = ln_size_add(width(l.input) + extras, units);
        node->scratch_bytes = ln_max(node->scratch_bytes, ln_size_mul(steps, sizeof(int16_t)));
    }
    return ln_shape_recurrent_outputs(node, widths[0], widths[1], err);
}

static void step(const ln_node *node, const layer *l, size_t batch, size_t row, float *output) {
    const rnn_attrs *attrs = node->attrs;
    bool symmetric = !attrs->asymmetric_quantize_inputs;
    size_t units = ln_count(l->bias), inputs = width(l->input), extras = width(l->auxiliary_input);
    int16_t *room = node->scratch;
    ln_operand previous = ln_operand_of(l->state, batch, units, l->weights, symmetric, room);
    ln_operand input = ln_operand_of(l->input, row, inputs, l->weights, symmetric, room + units), auxiliary = {0};
    if (extras)
        auxiliary = ln_operand_of(l->auxiliary_input, row, extras, l->weights, symmetric, room + units + inputs);
    for (size_t i = 0; i < units; i++) {
        double sum = ln_get_real(l->bias, i) + ln_row_product(l->weights, i, &input) +
                     ln_row_product(l->auxiliary_weights, i, &auxiliary) +
                     ln_row_product(l->recurrent_weights, i, &previous);
        output[i] = ln_activate((float)sum, attrs->activation);
    }
    memcpy((float *)l->state->data + batch * units, output, units * sizeof(float));
}

static linnet_status rnn_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    ln_sequence sequence = ln_sequence_of(node->in[INPUT], ((const rnn_attrs *)node->attrs)->time_major);
    for (size_t direction = 0; direction < directions(node); direction++) {
        layer l = layer_of(node, direction);
        const ln_tensor *output = node->out[direction % node->out_count];
        size_t column = direction ? width(output) - ln_count(l.bias) : 0;
        for (size_t batch = 0; batch < sequence.batches; batch++)
            for (size_t t = 0; t < sequence.steps; t++) {
                if (!ln_spend(node->watch, (uint64_t)ln_count(l.weights) + ln_count(l.recurrent_weights)))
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
    .traits = LN_STATEFUL, .types = LN_TYPE(FLOAT32), .check = rnn_check, .infer = rnn_infer,                          \
    .reference = rnn_reference, .multiply_adds = ln_recurrent_multiply_adds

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
