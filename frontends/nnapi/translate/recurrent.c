/* Recurrent layers. TFLite's keep their state in variables, while NNAPI's take it and give it back as operands, which
 * anything may compute. So they are written out here in products and element-wise nodes, one step after the other. */
#include "translate/operations.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATE_COUNT };
/* Positions among an LSTM's inputs. */
enum { WEIGHTS = 1, RECURRENT_WEIGHTS = 5, PEEPHOLES = 9, BIASES = 12, PROJECTION = 16, PROJECTION_BIAS, LSTM_STATES };
/* These are not fuse codes: there are two more. */
enum { ACTIVATION_TANH = 4, ACTIVATION_SIGMOID = 6 };

#define REAL PLAIN(FLOAT32)

typedef struct gate {
    tensor weights, auxiliary_weights, recurrent_weights, peephole, norm, bias;
    tensor grid; /* In a quantized layer, what each term of the sum is rounded to. */
} gate;

/* An RNN has only the cell gate, and no cell state. An LSTM without an input gate couples it to the forget gate. */
typedef struct layer {
    gate gates[GATE_COUNT];
    tensor projection, projection_bias;
    int32_t cells, activation;
    float cell_clip, projection_clip;
    tensor cell_grid, hidden_grid; /* For a quantized layer, what these values are rounded to. */
    tensor output, cell;           /* The state, which each step replaces. */
    tensor opened[GATE_COUNT];     /* The gates' values in the last step. */
} layer;

/* ---- Operands. The nodes of a step broadcast, so they would take many wrong shapes without these checks. ---- */

static shape vector(int32_t length) { return (shape){1, {length}}; }
static shape matrix(int32_t rows, int32_t columns) { return (shape){2, {rows, columns}}; }
static int32_t step_batches(translator *t) { return input_shape(t, 0, 2).dims[0]; }
static int32_t sequence_batches(translator *t, bool time_major) { return input_shape(t, 0, 3).dims[time_major]; }

/* Their columns are checked by the product. */
static tensor optional_weights(translator *t, size_t position, int32_t rows) {
    if (has_input(t, position))
        expect_shape(t, position, matrix(rows, input_dim(t, position, 1)));
    return weights_input(t, position);
}

static tensor required_weights(translator *t, size_t position, int32_t rows) {
    input(t, position);
    return optional_weights(t, position, rows);
}

static tensor optional_of_shape(translator *t, size_t position, shape wanted) {
    expect_shape(t, position, wanted);
    return optional_input(t, position);
}

static tensor required_of_shape(translator *t, size_t position, shape wanted) {
    expect_shape(t, position, wanted);
    return input(t, position);
}

/* For optional inputs that mean something only together. */
static void expect_along_with(translator *t, size_t position, size_t other) {
    if (has_input(t, position) != has_input(t, other))
        reject(t, "%s and %s must both be given, or both be omitted", input_label(t->op, position).text,
               input_label(t->op, other).text);
}

/* ---- One step ---- */

static tensor plus(translator *t, tensor a, tensor b) { return b.exists ? APPLY(t, "ADD", REAL, a, b) : a; }
static tensor times(translator *t, tensor a, tensor b) { return b.exists ? APPLY(t, "MUL", REAL, a, b) : NO_TENSOR; }

/* Without keep_num_dims, an input of the wrong depth would be cut into other rows and not refused. */
static tensor product(translator *t, tensor x, tensor weights, tensor bias) {
    tensor y = APPLY(t, "FULLY_CONNECTED", REAL, x, weights, bias);
    set_int(t, "keep_num_dims", true);
    return y;
}

static tensor activated(translator *t, tensor x, int32_t activation) {
    static const char *const ops[] = {NULL, "RELU", "RELU_N1_TO_1", "RELU6", "TANH", NULL, "LOGISTIC"};
    if (activation == LINNET_ACTIVATION_NONE)
        return x;
    if (activation > 0 && (size_t)activation < COUNT(ops) && ops[activation])
        return APPLY(t, ops[activation], REAL, x);
    reject(t, "there is no activation %d", activation);
    return x;
}

static tensor clipped(translator *t, tensor x, float limit) { return limit > 0 ? clamped(t, x, -limit, limit) : x; }
static tensor rounded(translator *t, tensor x, tensor grid) {
    return x.exists && grid.scale > 0 ? as_real(t, converted(t, x, grid)) : x;
}

/* What does not depend on the state, for any number of steps at once. The bias comes behind a normalization. */
static tensor input_sum(translator *t, const gate *g, tensor x, tensor auxiliary) {
    tensor sum = rounded(t, product(t, x, g->weights, g->norm.exists ? NO_TENSOR : g->bias), g->grid);
    return g->auxiliary_weights.exists ? plus(t, sum, product(t, auxiliary, g->auxiliary_weights, NO_TENSOR)) : sum;
}

static tensor open_gate(translator *t, layer *l, int which, const tensor *sums, int32_t activation) {
    const gate *g = &l->gates[which];
    tensor sum = plus(t, sums[which], rounded(t, product(t, l->output, g->recurrent_weights, NO_TENSOR), g->grid));
    sum = plus(t, sum, rounded(t, times(t, l->cell, g->peephole), g->grid));
    if (g->norm.exists)
        sum = plus(t, times(t, standardized(t, sum, INTS(t, 1), 1e-8f), g->norm), g->bias);
    return l->opened[which] = activated(t, sum, activation);
}

static void step(translator *t, layer *l, const tensor *sums) {
    tensor candidate = open_gate(t, l, CELL_GATE, sums, l->activation);
    if (!l->cell.exists) {
        l->output = candidate;
        return;
    }
    tensor keep = open_gate(t, l, FORGET_GATE, sums, ACTIVATION_SIGMOID);
    tensor admit = l->gates[INPUT_GATE].weights.exists ? open_gate(t, l, INPUT_GATE, sums, ACTIVATION_SIGMOID)
                                                       : APPLY(t, "SUB", REAL, scalar(t, REAL, 1), keep);
    tensor kept = times(t, l->cell, keep);
    l->cell = rounded(t, clipped(t, plus(t, kept, times(t, candidate, admit)), l->cell_clip), l->cell_grid);
    tensor show = open_gate(t, l, OUTPUT_GATE, sums, ACTIVATION_SIGMOID);
    l->output = rounded(t, times(t, activated(t, l->cell, l->activation), show), l->hidden_grid);
    if (l->projection.exists)
        l->output = clipped(t, product(t, l->output, l->projection, l->projection_bias), l->projection_clip);
}

static void input_sums(translator *t, const layer *l, tensor x, tensor auxiliary, tensor *sums) {
    for (int g = 0; g < GATE_COUNT; g++)
        sums[g] = l->gates[g].weights.exists ? input_sum(t, &l->gates[g], x, auxiliary) : NO_TENSOR;
}

static void single_step(translator *t, layer *l, tensor x) {
    tensor sums[GATE_COUNT];
    input_sums(t, l, x, NO_TENSOR, sums);
    step(t, l, sums);
}

/* ---- Sequences ---- */

typedef struct sequence {
    tensor x, auxiliary;
    bool time_major, backward;
} sequence;

static tensor reshaped(translator *t, tensor x, tensor size) { return APPLY(t, "RESHAPE", x, x, size); }

static tensor time_first(translator *t, tensor x, bool is_so) {
    return is_so || !x.exists ? x : APPLY(t, "TRANSPOSE", x, x, INTS(t, 1, 0, 2));
}

/* Gives the outputs of all steps, laid out as the input is. */
static tensor unroll(translator *t, layer *l, sequence s) {
    shape size = input_shape(t, 0, 3);
    int32_t steps = size.dims[!s.time_major], batches = size.dims[s.time_major];
    if (!steps || (int64_t)steps * batches > INT32_MAX)
        reject(t, "it cannot take a sequence of the shape %s", text_of_shape(&size).text);
    tensor all[GATE_COUNT], *outputs = temporary_array(t, (size_t)steps, sizeof *outputs);
    if (!outputs)
        return NO_TENSOR;
    input_sums(t, l, time_first(t, s.x, s.time_major), time_first(t, s.auxiliary, s.time_major), all);
    for (int g = 0; g < GATE_COUNT; g++)
        all[g] = all[g].exists ? reshaped(t, all[g], INTS(t, steps * batches, -1)) : NO_TENSOR;
    tensor extent = INTS(t, batches, -1);
    for (int32_t i = 0; i < steps && !t->halted; i++) {
        int32_t time = s.backward ? steps - 1 - i : i;
        tensor sums[GATE_COUNT], start = INTS(t, time * batches, 0);
        for (int g = 0; g < GATE_COUNT; g++)
            sums[g] = all[g].exists ? APPLY(t, "SLICE", REAL, all[g], start, extent) : NO_TENSOR;
        step(t, l, sums);
        outputs[time] = l->output;
    }
    tensor result = apply(t, "PACK", REAL, outputs, (size_t)steps);
    set_int(t, "axis", !s.time_major);
    free(outputs);
    return result;
}

/* Sets the outputs of a bidirectional layer: its results, merged or not, and then perhaps its states. */
static void unroll_both(translator *t, layer layers[2], size_t auxiliary_position, bool time_major, bool merges) {
    tensor x = input(t, 0), auxiliary = optional_input(t, auxiliary_position);
    if (auxiliary.exists) {
        shape size = input_shape(t, 0, 3);
        size.dims[2] = input_dim(t, auxiliary_position, 2);
        expect_shape(t, auxiliary_position, size);
    }
    /* Without weights of its own, an auxiliary input is what the backward direction reads. */
    bool replaces = auxiliary.exists && !layers[1].gates[CELL_GATE].auxiliary_weights.exists;
    tensor forward = unroll(t, &layers[0], (sequence){x, auxiliary, time_major, false});
    tensor backward = unroll(t, &layers[1], (sequence){replaces ? auxiliary : x, auxiliary, time_major, true});
    size_t next = 0, results = merges ? 1 : 2, states = layers[0].cell.exists ? 4 : 2;
    if (t->op->outputs.count != results && t->op->outputs.count != results + states)
        reject(t, "it has %u outputs, but must have %zu or %zu", t->op->outputs.count, results, results + states);
    if (merges) {
        set_output(t, next++, APPLY(t, "CONCATENATION", REAL, forward, backward));
        set_int(t, "axis", 2);
    } else {
        set_output(t, next++, forward);
        set_output(t, next++, backward);
    }
    for (const layer *l = layers; l < layers + 2; l++) {
        set_output(t, next++, l->output);
        if (l->cell.exists)
            set_output(t, next++, l->cell);
    }
}

/* ---- RNN ---- */

/* From `first` on come the weights, the recurrent weights, the bias and the state. */
static layer read_rnn(translator *t, size_t first, size_t activation_position, int32_t batches) {
    int32_t cells = input_dim(t, first, 0);
    layer l = {.activation = int_input(t, activation_position), .cells = cells};
    l.gates[CELL_GATE].weights = required_weights(t, first, cells);
    l.gates[CELL_GATE].recurrent_weights = required_weights(t, first + 1, cells);
    l.gates[CELL_GATE].bias = required_of_shape(t, first + 2, vector(cells));
    l.output = required_of_shape(t, first + 3, matrix(batches, cells));
    return l;
}

void translate_rnn(translator *t) {
    layer l = read_rnn(t, 1, 5, step_batches(t));
    single_step(t, &l, input(t, 0));
    set_output(t, 0, l.output);
    set_output(t, 1, l.output);
}

void translate_sequence_rnn(translator *t) {
    int32_t order = int_input(t, 6);
    if (order != 0 && order != 1)
        reject(t, "time_major is %d, but must be 0 or 1", order);
    bool time_major = order;
    layer l = read_rnn(t, 1, 5, sequence_batches(t, time_major));
    set_output(t, 0, unroll(t, &l, (sequence){.x = input(t, 0), .time_major = time_major}));
    set_output(t, 1, l.output);
}

void translate_bidirectional_rnn(translator *t) {
    enum { AUXILIARY_INPUT = 9, AUXILIARY_WEIGHTS, ACTIVATION = 12, TIME_MAJOR, MERGES };
    bool time_major = flag_input(t, TIME_MAJOR);
    layer layers[2];
    for (size_t d = 0; d < 2; d++) {
        layers[d] = read_rnn(t, 1 + 4 * d, ACTIVATION, sequence_batches(t, time_major));
        layers[d].gates[CELL_GATE].auxiliary_weights = optional_weights(t, AUXILIARY_WEIGHTS + d, layers[d].cells);
    }
    expect_along_with(t, AUXILIARY_WEIGHTS, AUXILIARY_WEIGHTS + 1);
    unroll_both(t, layers, AUXILIARY_INPUT, time_major, flag_input(t, MERGES));
}

/* ---- LSTM ---- */

/* `first` is the position of the input gate's tensor. Either all gates of the layer have one, or none. */
static void expect_for_all_gates_or_none(translator *t, size_t first, bool has_input_gate) {
    if (has_input_gate)
        expect_along_with(t, first + INPUT_GATE, first + FORGET_GATE);
    else if (has_input(t, first + INPUT_GATE))
        reject(t, "%s is for the input gate, whose weights are omitted", input_label(t->op, first + INPUT_GATE).text);
    expect_along_with(t, first + FORGET_GATE, first + CELL_GATE);
    expect_along_with(t, first + FORGET_GATE, first + OUTPUT_GATE);
}

static void check_optional_lstm_inputs(translator *t, size_t shift, size_t norms) {
    bool has_input_gate = has_input(t, shift + WEIGHTS + INPUT_GATE);
    expect_for_all_gates_or_none(t, shift + RECURRENT_WEIGHTS, has_input_gate);
    expect_for_all_gates_or_none(t, shift + BIASES, has_input_gate);
    expect_for_all_gates_or_none(t, norms, has_input_gate);
    /* The cell gate has no peephole. Android lets a layer keep that of an input gate which it lacks. */
    expect_along_with(t, shift + PEEPHOLES + 1, shift + PEEPHOLES + 2);
    if (has_input_gate)
        expect_along_with(t, shift + PEEPHOLES, shift + PEEPHOLES + 1);
    if (has_input(t, shift + PROJECTION_BIAS) && !has_input(t, shift + PROJECTION))
        reject(t, "it has a projection's bias, but no weights for it");
}

/* The weights lie `shift` behind their usual positions. */
static layer read_lstm(translator *t, size_t shift, size_t states, size_t norms, int32_t batches) {
    check_optional_lstm_inputs(t, shift, norms);
    int32_t cells = input_dim(t, shift + WEIGHTS + OUTPUT_GATE, 0);
    int32_t outputs = has_input(t, shift + PROJECTION) ? input_dim(t, shift + PROJECTION, 0) : cells;
    layer l = {.cells = cells};
    for (size_t i = has_input(t, shift + WEIGHTS + INPUT_GATE) ? INPUT_GATE : FORGET_GATE; i < GATE_COUNT; i++) {
        gate *g = &l.gates[i];
        g->weights = required_weights(t, shift + WEIGHTS + i, cells);
        g->recurrent_weights = required_weights(t, shift + RECURRENT_WEIGHTS + i, cells);
        if (i != CELL_GATE)
            g->peephole =
                as_real(t, optional_of_shape(t, shift + PEEPHOLES + (i == OUTPUT_GATE ? 2 : i), vector(cells)));
        g->norm = as_real(t, optional_of_shape(t, norms + i, vector(cells)));
        g->bias = required_of_shape(t, shift + BIASES + i, vector(cells));
    }
    l.projection = optional_weights(t, shift + PROJECTION, outputs);
    l.projection_bias = optional_of_shape(t, shift + PROJECTION_BIAS, vector(outputs));
    l.output = as_real(t, required_of_shape(t, states, matrix(batches, outputs)));
    l.cell = as_real(t, required_of_shape(t, states + 1, matrix(batches, cells)));
    return l;
}

/* 0 stands for no clipping. */
static float clip_input(translator *t, size_t position) {
    float limit = float_input(t, position);
    if (!(limit >= 0))
        reject(t, "it cannot clip at %g", limit);
    return limit;
}

/* The activation, then the two clips. */
static void read_lstm_options(translator *t, layer *l, size_t position) {
    l->activation = int_input(t, position);
    l->cell_clip = clip_input(t, position + 1);
    l->projection_clip = clip_input(t, position + 2);
}

void translate_lstm(translator *t) {
    enum { OPTIONS = 20, NORMS = 23 };
    layer l = read_lstm(t, 0, LSTM_STATES, NORMS, step_batches(t));
    read_lstm_options(t, &l, OPTIONS);
    single_step(t, &l, input(t, 0));
    /* The first output is scratch space, of which only the shape is specified. */
    size_t coupled = !l.gates[INPUT_GATE].weights.exists;
    set_output(t, 0, apply(t, "CONCATENATION", REAL, l.opened + coupled, GATE_COUNT - coupled));
    set_int(t, "axis", 1);
    set_output(t, 1, l.output);
    set_output(t, 2, l.cell);
    set_output(t, 3, l.output);
}

void translate_sequence_lstm(translator *t) {
    enum { OPTIONS = 20, TIME_MAJOR = 23, NORMS };
    bool time_major = flag_input(t, TIME_MAJOR);
    layer l = read_lstm(t, 0, LSTM_STATES, NORMS, sequence_batches(t, time_major));
    read_lstm_options(t, &l, OPTIONS);
    set_output(t, 0, unroll(t, &l, (sequence){.x = input(t, 0), .time_major = time_major}));
    set_output(t, 1, l.output);
    set_output(t, 2, l.cell);
}

void translate_bidirectional_lstm(translator *t) {
    enum { STATES = 35, AUXILIARY_INPUT = 39, AUXILIARY_WEIGHTS, OPTIONS = 48, MERGES = 51, TIME_MAJOR, NORMS };
    bool time_major = flag_input(t, TIME_MAJOR);
    int32_t batches = sequence_batches(t, time_major);
    layer layers[2];
    for (size_t d = 0; d < 2; d++) {
        layer *l = &layers[d];
        *l = read_lstm(t, d * PROJECTION_BIAS, STATES + 2 * d, NORMS + GATE_COUNT * d, batches);
        read_lstm_options(t, l, OPTIONS);
        size_t auxiliary_weights = AUXILIARY_WEIGHTS + GATE_COUNT * d;
        expect_for_all_gates_or_none(t, auxiliary_weights, l->gates[INPUT_GATE].weights.exists);
        for (size_t g = 0; g < GATE_COUNT; g++)
            l->gates[g].auxiliary_weights = optional_weights(t, auxiliary_weights + g, l->cells);
    }
    expect_along_with(t, AUXILIARY_WEIGHTS + CELL_GATE, AUXILIARY_WEIGHTS + GATE_COUNT + CELL_GATE);
    unroll_both(t, layers, AUXILIARY_INPUT, time_major, flag_input(t, MERGES));
}

static tensor real_bias(translator *t, tensor stored, double scale) {
    if (stored.exists && !(scale > 0))
        reject(t, "its weights must each have one scale, from which the biases take theirs");
    return stored.exists ? times(t, APPLY(t, "CAST", REAL, stored), scalar(t, REAL, scale)) : NO_TENSOR;
}

/* It is computed in floats, and rounded wherever NNAPI gives a value a scale. */
void translate_quantized_lstm(translator *t) {
    enum { NORMS = 20, CELL_CLIP = 24, PROJECTION_CLIP, SUM_SCALES, HIDDEN_ZERO_POINT = 30, HIDDEN_SCALE };
    tensor x = input(t, 0);
    layer l = read_lstm(t, 0, LSTM_STATES, NORMS, step_batches(t));
    l.activation = ACTIVATION_TANH;
    l.cell_clip = has_input(t, CELL_CLIP) ? clip_input(t, CELL_CLIP) : 0;
    l.projection_clip = has_input(t, PROJECTION_CLIP) ? clip_input(t, PROJECTION_CLIP) : 0;
    l.cell_grid = output_type(t, 1);
    l.hidden_grid = (tensor){.type = LINNET_INT8, .scale = float_input(t, HIDDEN_SCALE)};
    l.hidden_grid.zero_point = int_input(t, HIDDEN_ZERO_POINT);
    if (!(l.hidden_grid.scale > 0))
        reject(t, "its hidden state cannot have the scale %g", l.hidden_grid.scale);
    for (size_t i = 0; i < GATE_COUNT; i++) {
        gate *g = &l.gates[i];
        /* A normalized sum is kept in steps of 1/1024. */
        double scale = g->norm.exists ? input_type(t, NORMS + i)->scale / 1024.0 : (double)x.scale * g->weights.scale;
        g->bias = real_bias(t, g->bias, scale);
        g->grid = (tensor){.type = LINNET_INT16, .scale = g->norm.exists ? float_input(t, SUM_SCALES + i) : 0x1p-12f};
        g->weights = as_real(t, g->weights);
        g->recurrent_weights = as_real(t, g->recurrent_weights);
    }
    l.projection_bias = real_bias(t, l.projection_bias, (double)l.hidden_grid.scale * l.projection.scale);
    l.projection = as_real(t, l.projection);
    single_step(t, &l, as_real(t, x));
    /* Without a projection, the output has the hidden state's bytes, whatever scale it declares. */
    tensor output = converted(t, l.output, l.projection.exists ? output_type(t, 0) : l.hidden_grid);
    set_output(t, 0, APPLY(t, "CAST", output_type(t, 0), output));
    set_output(t, 1, converted(t, l.cell, output_type(t, 1)));
    set_output(t, 2, APPLY(t, "CAST", output_type(t, 2), output));
}

static tensor stacked_gates(translator *t, size_t first) {
    static const int order[GATE_COUNT] = {INPUT_GATE, CELL_GATE, FORGET_GATE, OUTPUT_GATE};
    tensor parts[GATE_COUNT];
    for (int i = 0; i < GATE_COUNT; i++) {
        size_t position = first + (size_t)order[i];
        parts[i] = required_of_shape(t, position, input_shape(t, first, 0));
        if (!same_elements(input_type(t, position), input_type(t, first)))
            reject(t, "%s and %s must be quantized alike", input_label(t->op, first).text,
                   input_label(t->op, position).text);
    }
    tensor like = parts[0];
    like.scale = input_type(t, first)->scale; /* This kernel reads a bias's too. */
    return apply(t, "CONCATENATION", like, parts, GATE_COUNT);
}

static void expect_quantization(translator *t, operand_list operands, size_t position, float scale,
                                int32_t zero_point) {
    const operand_type *type = &operand_in(t->model, operands, position)->type;
    if (type->scale != scale || type->zero_point != zero_point)
        reject(t, "operand %u must have the scale %g and the zero point %d", operands.items[position], scale,
               zero_point);
}

/* TFLite's basic kernel does take its state as inputs. It has one matrix for all gates. */
void translate_16_bit_lstm(translator *t) {
    enum { GATE_BIASES = 9, CELL = 13, OUTPUT, BASIC_KERNEL = 1 };
    /* NNAPI prescribes these, and the kernel counts on them. */
    const float value_scale = 0x1p-7f, cell_scale = 0x1p-11f;
    expect_quantization(t, t->op->inputs, 0, value_scale, 128);
    expect_quantization(t, t->op->inputs, OUTPUT, value_scale, 128);
    expect_quantization(t, t->op->outputs, 1, value_scale, 128);
    expect_quantization(t, t->op->inputs, CELL, cell_scale, 0);
    expect_quantization(t, t->op->outputs, 0, cell_scale, 0);
    check_bias_scale(t, GATE_BIASES);
    tensor x = input(t, 0), previous = input(t, OUTPUT), cell = input(t, CELL), bias = stacked_gates(t, GATE_BIASES);
    tensor direct = stacked_gates(t, WEIGHTS), recurrent = stacked_gates(t, RECURRENT_WEIGHTS);
    /* Android puts the recurrent weights first, although the input comes first in what they multiply. TFLite's delegate
     * cuts its matrix to suit that. */
    tensor weights = APPLY(t, "CONCATENATION", direct, recurrent, direct);
    set_int(t, "axis", 1);
    tensor results[] = {output_type(t, 1), output_type(t, 0), x, {.type = LINNET_INT16, .scale = 0x1p-12f}};
    add_node(t, "LSTM", (tensor[]){x, previous, weights, bias, cell}, 5, results, COUNT(results));
    set_int(t, "kernel_type", BASIC_KERNEL);
    set_int(t, "fused_activation_function", LINNET_ACTIVATION_TANH);
    set_output(t, 0, results[1]);
    set_output(t, 1, results[0]);
}

/* ---- SVDF ---- */

/* Each filter's state holds its earlier features, oldest first, and then a free place for the new one. */
void translate_svdf(translator *t) {
    shape time = input_shape(t, 2, 2);
    int32_t filters = time.dims[0], memory = time.dims[1], rank = int_input(t, 5);
    if (rank < 1 || filters % rank || (int64_t)filters * memory > INT32_MAX)
        reject(t, "the time weights %s do not suit rank %d", text_of_shape(&time).text, rank);
    if (t->halted)
        return;
    tensor x = input(t, 0), features = product(t, x, required_weights(t, 1, filters), NO_TENSOR);
    tensor state = required_of_shape(t, 4, matrix(step_batches(t), filters * memory));
    state = reshaped(t, state, INTS(t, -1, filters, memory));
    tensor earlier = APPLY(t, "SLICE", REAL, state, INTS(t, 0, 0, 0), INTS(t, -1, -1, memory - 1));
    tensor recent = APPLY(t, "CONCATENATION", REAL, earlier, reshaped(t, features, INTS(t, -1, filters, 1)));
    set_int(t, "axis", 2);

    tensor kept = APPLY(t, "SLICE", REAL, recent, INTS(t, 0, 0, 1), INTS(t, -1, -1, -1));
    tensor free_place = constant(t, PLAIN(INT32), (shape){2, {3, 2}}, (int32_t[]){0, 0, 0, 0, 0, 1});
    set_output(t, 0, reshaped(t, APPLY(t, "PAD", REAL, kept, free_place), INTS(t, -1, filters * memory)));

    tensor weighed = times(t, recent, as_real(t, input(t, 2)));
    tensor sums = APPLY(t, "SUM", REAL, reshaped(t, weighed, INTS(t, -1, filters / rank, rank * memory)), INTS(t, 2));
    tensor biased = plus(t, sums, optional_of_shape(t, 3, vector(filters / rank)));
    set_output(t, 1, activated(t, biased, int_input(t, 6)));
}
