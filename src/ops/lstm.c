/* The LSTM operators: where each keeps its tensors, and what they must be. */
#include "ops/lstm_layer.h"

/* BIDIRECTIONAL_SEQUENCE_LSTM lists inputs 1 to 17 for each direction, then these. */
enum {
    DIRECTION_INPUTS = 17,
    BOTH_STATES = 35,
    AUXILIARY_INPUT = 39,
    AUXILIARY_WEIGHTS = 40,
    BIDIRECTIONAL_INPUTS = 48
};

static bool is_basic(const ln_node *node) {
    return ((const ln_lstm_attrs *)node->attrs)->kernel_type == LN_LSTM_KERNEL_BASIC;
}

static ln_recurrent_layer layer_of(const ln_node *node, size_t direction) {
    const ln_lstm_attrs *attrs = node->attrs;
    bool two_way = ln_directions(node) == 2;
    size_t shift = direction * DIRECTION_INPUTS, states = two_way ? BOTH_STATES + 2 * direction : LN_LSTM_OUTPUT_STATE;
    ln_recurrent_layer layer = {
        .kind = LN_LSTM_CELL,
        .input = node->in[LN_LSTM_INPUT],
        .projection = ln_input(node, shift + LN_LSTM_PROJECTION),
        .projection_bias = ln_input(node, shift + LN_LSTM_PROJECTION_BIAS),
        .output_state = ln_input(node, states),
        .cell_state = ln_input(node, states + 1),
        .backward = direction == 1,
        .symmetric = !attrs->asymmetric_quantize_inputs,
        .activation = attrs->activation,
        .cell_clip = attrs->cell_clip,
        .projection_clip = attrs->proj_clip,
    };
    bool coupled = !ln_input(node, shift + LN_LSTM_INPUT_WEIGHTS + LN_GATE_INPUT);
    for (size_t g = coupled ? LN_GATE_FORGET : LN_GATE_INPUT; g < LN_GATE_COUNT; g++)
        layer.gates[g] = (ln_gate_tensors){
            .weights = ln_input(node, shift + LN_LSTM_INPUT_WEIGHTS + g),
            .auxiliary_weights = ln_input(node, AUXILIARY_WEIGHTS + direction * LN_GATE_COUNT + g),
            .recurrent_weights = ln_input(node, shift + LN_LSTM_RECURRENT_WEIGHTS + g),
            .peephole = g == LN_GATE_CELL ? NULL : ln_input(node, shift + LN_LSTM_PEEPHOLES + ln_min(g, 2)),
            .norm = two_way ? NULL : ln_input(node, LN_LSTM_LAYER_NORMS + g),
            .bias = ln_input(node, shift + LN_LSTM_BIASES + g),
        };
    /* Without weights of its own, an auxiliary input is what the backward direction reads. */
    const ln_tensor *auxiliary = ln_input(node, AUXILIARY_INPUT);
    if (layer.gates[LN_GATE_FORGET].auxiliary_weights)
        layer.auxiliary_input = auxiliary;
    else if (auxiliary && layer.backward)
        layer.input = auxiliary;
    return layer;
}

/* LSTM has no attribute for it, and reads a sequence as time-major. */
static ln_sequence sequence_of(const ln_node *node) {
    bool time_major = ((const ln_lstm_attrs *)node->attrs)->time_major || ln_is(node, LN_OP_LSTM);
    return ln_sequence_of(node->in[LN_LSTM_INPUT], time_major);
}

ln_recurrent_layer ln_lstm_layer_of(const ln_node *node, size_t direction) {
    ln_recurrent_layer layer = layer_of(node, direction);
    layer.sequence = sequence_of(node);
    layer.cells = ln_lstm_cells(&layer);
    layer.outputs = ln_lstm_outputs(&layer);
    return layer;
}

bool ln_lstm_is_plain(const ln_node *node) {
    if (is_basic(node) || ln_directions(node) == 2)
        return false;
    ln_recurrent_layer layer = layer_of(node, 0);
    bool plain = layer.input->type == LINNET_FLOAT32 && !layer.projection;
    for (const ln_gate_tensors *gate = layer.gates; gate < layer.gates + LN_GATE_COUNT; gate++)
        plain = plain && gate->weights && gate->weights->type == LINNET_FLOAT32 && !gate->peephole && !gate->norm &&
                gate->recurrent_weights->shape.rank == 2;
    return plain;
}

static linnet_status check_gate(const ln_recurrent_layer *layer, const ln_gate_tensors *gate, linnet_error *err) {
    const ln_gate_tensors *forget = &layer->gates[LN_GATE_FORGET], *output = &layer->gates[LN_GATE_OUTPUT];
    bool integer = layer->input->type != LINNET_FLOAT32;
    uint32_t matrices = UINT32_C(1) << forget->weights->type;
    uint32_t vectors = LN_TYPE(FLOAT32) | LN_TYPE(INT16) | LN_HYBRID_WEIGHTS;
    LN_TRY(ln_expect_input(gate->weights, matrices, "an input weight matrix", err));
    LN_TRY(ln_expect_input(gate->recurrent_weights, matrices | (integer ? 0 : LN_TYPE(FLOAT32)),
                           "a recurrent weight matrix", err));
    LN_TRY(ln_expect_input(gate->bias, integer ? LN_INDEX_TYPES : LN_TYPE(FLOAT32), "a gate's bias", err));
    if (gate->auxiliary_weights || forget->auxiliary_weights || output->auxiliary_weights) {
        LN_TRY(ln_expect_input(gate->auxiliary_weights, matrices, "an auxiliary weight matrix", err));
        LN_TRY(ln_expect_input(layer->auxiliary_input, LN_TYPE(FLOAT32), "the auxiliary input", err));
    }
    if (gate != &layer->gates[LN_GATE_CELL] && (gate->peephole || forget->peephole || output->peephole))
        LN_TRY(ln_expect_input(gate->peephole, vectors, "a peephole", err));
    if (gate->norm || forget->norm || output->norm)
        LN_TRY(ln_expect_input(gate->norm, vectors, "a layer normalization", err));
    return LINNET_OK;
}

static linnet_status check_intermediates(const ln_node *node, const ln_recurrent_layer *layer, linnet_error *err) {
    size_t count = node->intermediates.count;
    bool narrow = count == LN_LSTM_NARROW_INTERMEDIATES;
    if (!narrow && count != LN_LSTM_WIDE_INTERMEDIATES)
        return ln_fail(err, LINNET_BAD_MODEL, "an integer LSTM needs 5 or 12 intermediates, but it has %zu", count);
    if (narrow && !layer->projection)
        return ln_fail(err, LINNET_BAD_MODEL, "an LSTM with 12 intermediates needs a projection");
    for (size_t i = 0; i < count; i++) {
        const ln_tensor *t = ln_lstm_intermediate(node, i);
        bool used = narrow ? layer->gates[i / 3].weights != NULL : i == LN_GATE_COUNT || layer->gates[i].norm;
        int32_t reach = layer->input->type == LINNET_INT16 ? 0 : 128;
        bool sound = t->quant.count && ln_scale(t) > 0 && isfinite(ln_scale(t));
        if (used && !(sound && ln_zero(t) >= -reach && ln_zero(t) <= reach))
            return ln_fail(err, LINNET_BAD_MODEL, "intermediate %zu has no sound scale and zero point", i);
    }
    return LINNET_OK;
}

static linnet_status check_layer(const ln_node *node, const ln_recurrent_layer *layer, linnet_error *err) {
    bool integer = node->in[0]->type != LINNET_FLOAT32;
    uint32_t activations = UINT32_C(1) << node->in[0]->type;
    uint32_t matrices = integer ? LN_TYPE(INT8) : LN_TYPE(FLOAT32) | LN_HYBRID_WEIGHTS;
    LN_TRY(ln_expect_type(layer->input, activations, "the auxiliary input", err));
    LN_TRY(ln_expect_input(layer->gates[LN_GATE_FORGET].weights, matrices, "an input weight matrix", err));
    for (size_t g = layer->gates[LN_GATE_INPUT].weights ? 0 : 1; g < LN_GATE_COUNT; g++)
        LN_TRY(check_gate(layer, &layer->gates[g], err));
    if (layer->projection || layer->projection_bias)
        LN_TRY(ln_expect_input(layer->projection, matrices, "the projection", err));
    if (layer->projection_bias)
        LN_TRY(ln_expect_type(layer->projection_bias, integer ? LN_INDEX_TYPES : activations, "its bias", err));
    LN_TRY(ln_expect_state(layer->output_state, activations, "the output state", err));
    LN_TRY(ln_expect_state(layer->cell_state, integer ? LN_TYPE(INT16) : activations, "the cell state", err));
    if (!integer)
        return LINNET_OK;
    LN_TRY(ln_expect_quantized(layer->input, "the input", err));
    if (layer->input->type == LINNET_INT16 && (ln_zero(layer->input) || ln_zero(layer->output_state)))
        return ln_fail(err, LINNET_UNSUPPORTED, "an int16 input or state has a zero point other than 0");
    return check_intermediates(node, layer, err);
}

static linnet_status lstm_check(const ln_node *node, linnet_error *err) {
    const ln_lstm_attrs *attrs = node->attrs;
    if (is_basic(node))
        return ln_basic_lstm_check(node, err);
    if (attrs->kernel_type != LN_LSTM_KERNEL_FULL)
        return ln_fail(err, LINNET_UNSUPPORTED, "kernel type %d is unknown", attrs->kernel_type);
    LN_TRY(ln_expect_activation(attrs->activation, err));
    if (!(attrs->cell_clip >= 0 && attrs->proj_clip >= 0))
        return ln_fail(err, LINNET_BAD_MODEL, "its clips are %g and %g", attrs->cell_clip, attrs->proj_clip);
    size_t outputs = attrs->merge_outputs ? 1 : ln_directions(node);
    if (node->out_count != outputs)
        return ln_fail(err, LINNET_BAD_MODEL, "it has %zu outputs but needs %zu", node->out_count, outputs);
    LN_TRY(ln_expect_type(node->in[0], LN_TYPE(FLOAT32) | LN_TYPE(INT8) | LN_TYPE(INT16), "the input", err));
    for (size_t i = 0; i < outputs; i++)
        LN_TRY(ln_expect_same_type(node->out[i], node->in[0], "the output", err));
    for (size_t direction = 0; direction < ln_directions(node); direction++) {
        ln_recurrent_layer layer = layer_of(node, direction);
        LN_TRY(check_layer(node, &layer, err));
    }
    return LINNET_OK;
}

static linnet_status vet_gate(const ln_recurrent_layer *layer, const ln_gate_tensors *gate, linnet_error *err) {
    size_t cells = ln_lstm_cells(layer), outputs = ln_lstm_outputs(layer);
    size_t extras = layer->auxiliary_input ? ln_shape_last(&layer->auxiliary_input->shape) : 0;
    LN_TRY(ln_expect_matrix(gate->weights, cells, ln_shape_last(&layer->input->shape), "an input weight matrix", err));
    LN_TRY(ln_expect_matrix(gate->auxiliary_weights, cells, extras, "an auxiliary weight matrix", err));
    if (gate->recurrent_weights->shape.rank == 1 && outputs == cells)
        LN_TRY(ln_expect_vector(gate->recurrent_weights, cells, "a recurrent diagonal", err));
    else
        LN_TRY(ln_expect_matrix(gate->recurrent_weights, cells, outputs, "a recurrent weight matrix", err));
    LN_TRY(ln_expect_vector(gate->peephole, cells, "a peephole", err));
    LN_TRY(ln_expect_vector(gate->norm, cells, "a layer normalization", err));
    return ln_expect_vector(gate->bias, cells, "a gate's bias", err);
}

static linnet_status vet_layer(const ln_node *node, const ln_recurrent_layer *layer, linnet_error *err) {
    const ln_gate_tensors *forget = &layer->gates[LN_GATE_FORGET];
    LN_TRY(ln_expect_rank(forget->weights, 2, 2, "an input weight matrix", err));
    if (layer->projection)
        LN_TRY(ln_expect_rank(layer->projection, 2, 2, "the projection", err));
    size_t cells = ln_lstm_cells(layer), outputs = ln_lstm_outputs(layer);
    if (!cells || !outputs)
        return ln_fail(err, LINNET_BAD_MODEL, "it has %zu cells and %zu outputs", cells, outputs);
    for (const ln_gate_tensors *gate = layer->gates; gate < layer->gates + LN_GATE_COUNT; gate++) {
        if (!gate->weights)
            continue;
        LN_TRY(vet_gate(layer, gate, err));
        if (gate->recurrent_weights->shape.rank == 2)
            LN_TRY(ln_expect_same_type(gate->recurrent_weights, forget->weights, "a recurrent weight matrix", err));
    }
    LN_TRY(ln_expect_matrix(layer->projection, outputs, cells, "the projection", err));
    LN_TRY(ln_expect_vector(layer->projection_bias, outputs, "the projection's bias", err));
    size_t batches = sequence_of(node).batches;
    LN_TRY(ln_expect_count(layer->output_state, ln_size_mul(batches, outputs), "the output state", err));
    return ln_expect_count(layer->cell_state, ln_size_mul(batches, cells), "the cell state", err);
}

static linnet_status lstm_infer(ln_node *node, linnet_error *err) {
    if (is_basic(node))
        return ln_basic_lstm_infer(node, err);
    LN_TRY(ln_expect_rank(node->in[0], 2, 3, "the input", err));
    LN_TRY(ln_expect_same_steps(ln_input(node, AUXILIARY_INPUT), node->in[0], err));
    size_t widths[2] = {0};
    for (size_t direction = 0; direction < ln_directions(node); direction++) {
        ln_recurrent_layer layer = layer_of(node, direction);
        LN_TRY(vet_layer(node, &layer, err));
        widths[direction] = ln_lstm_outputs(&layer);
        node->scratch_bytes = ln_max(node->scratch_bytes, ln_lstm_scratch_bytes(&layer));
    }
    return ln_shape_recurrent_outputs(node, widths[0], widths[1], err);
}

static linnet_status lstm_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    if (is_basic(node)) {
        ln_basic_lstm_run(node);
        return LINNET_OK;
    }
    for (size_t direction = 0, column = 0; direction < ln_directions(node); direction++) {
        ln_recurrent_layer layer = ln_lstm_layer_of(node, direction);
        ln_lstm_run(node, &layer, node->out[direction % node->out_count], column);
        column = node->out_count == 1 ? ln_lstm_outputs(&layer) : 0;
    }
    return LINNET_OK;
}

#define ATTR(name, kind, member, fallback) LN_ATTR(name, kind, ln_lstm_attrs, member, fallback)
#define COMMON_ATTRS                                                                                                   \
    ATTR("fused_activation_function", ENUM, activation, 0), ATTR("cell_clip", FLOAT, cell_clip, 0),                    \
        ATTR("proj_clip", FLOAT, proj_clip, 0)

static const ln_attr lstm_attrs[] = {
    COMMON_ATTRS,
    ATTR("kernel_type", ENUM, kernel_type, 0),
    ATTR("asymmetric_quantize_inputs", BOOL, asymmetric_quantize_inputs, 0),
    {0},
};

static const ln_attr one_way_attrs[] = {
    COMMON_ATTRS,
    ATTR("time_major", BOOL, time_major, 0),
    ATTR("asymmetric_quantize_inputs", BOOL, asymmetric_quantize_inputs, 0),
    ATTR("diagonal_recurrent_tensors", BOOL, diagonal_recurrent_tensors, 0),
    {0},
};

static const ln_attr two_way_attrs[] = {
    COMMON_ATTRS,
    ATTR("merge_outputs", BOOL, merge_outputs, 0),
    ATTR("time_major", BOOL, time_major, 1),
    ATTR("asymmetric_quantize_inputs", BOOL, asymmetric_quantize_inputs, 0),
    {0},
};

/* Of one direction. */
#define MATRICES                                                                                                       \
    ((LN_INPUT(LN_LSTM_RECURRENT_WEIGHTS + LN_GATE_COUNT) - LN_INPUT(LN_LSTM_INPUT_WEIGHTS)) |                         \
     LN_INPUT(LN_LSTM_PROJECTION))

/* Which inputs may be omitted depends on the others, so `check` decides. */
#define LSTM(inputs, outputs)                                                                                          \
    .min_inputs = 1, .max_inputs = (inputs), .min_outputs = 1, .max_outputs = (outputs), .traits = LN_STATEFUL,        \
    .check = lstm_check, .infer = lstm_infer, .reference = lstm_reference, .multiply_adds = ln_recurrent_multiply_adds

const ln_op ln_op_lstm = {
    .code = LN_OP_LSTM,
    .weight_inputs = MATRICES,
    LSTM(LN_LSTM_INPUT_COUNT, 4),
    .types = LN_TYPE(FLOAT32) | LN_QUANTIZED_TYPES,
    LN_ATTRS(LN_LSTMOptions, ln_lstm_attrs, lstm_attrs),
};

const ln_op ln_op_unidirectional_sequence_lstm = {
    .code = LN_OP_UNIDIRECTIONAL_SEQUENCE_LSTM,
    .weight_inputs = MATRICES,
    LSTM(LN_LSTM_INPUT_COUNT, 1),
    .types = LN_TYPE(FLOAT32) | LN_TYPE(INT8) | LN_TYPE(INT16),
    LN_ATTRS(LN_UnidirectionalSequenceLSTMOptions, ln_lstm_attrs, one_way_attrs),
};

const ln_op ln_op_bidirectional_sequence_lstm = {
    .code = LN_OP_BIDIRECTIONAL_SEQUENCE_LSTM,
    .weight_inputs = MATRICES | MATRICES << DIRECTION_INPUTS,
    LSTM(BIDIRECTIONAL_INPUTS, 2),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_BidirectionalSequenceLSTMOptions, ln_lstm_attrs, two_way_attrs),
};
