/* The operators that only ONE's .circle format has. All are float32. */
#include "ops/circle.h"

#include "ops/broadcast.h"
#include "ops/elementary.h"
#include "ops/recurrent_layer.h"

static linnet_status check_floats(const ln_node *node, linnet_error *err) {
    for (size_t i = 1; i < node->in_count; i++)
        if (node->in[i])
            LN_TRY(ln_expect_same_type(node->in[i], node->in[0], "an operand", err));
    return ln_expect_same_type(node->out[0], node->in[0], "the output", err);
}

/* ---- Normalizations ---- */

/* The input as [groups, length, width]. Each column of a group is normalized by itself. */
typedef struct columns {
    size_t groups, length, width, channels;
} columns;

/* INSTANCE_NORM takes [batches, height, width, channels], or else [batches, channels, length]. */
static columns columns_of(const ln_node *node) {
    const ln_shape *shape = &node->in[0]->shape;
    size_t last = ln_shape_last(shape);
    if (ln_is(node, LN_OP_INSTANCE_NORM) && shape->rank == 4)
        return (columns){(size_t)shape->dims[0], ln_shape_product(shape, 1, 3), last, last};
    return (columns){ln_shape_product(shape, 0, shape->rank - 1), last, 1,
                     ln_is(node, LN_OP_RMS_NORM) ? last : (size_t)shape->dims[1]};
}

static linnet_status instance_norm_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_clamp(((const ln_norm_attrs *)node->attrs)->activation, err));
    return check_floats(node, err);
}

static linnet_status norm_infer(ln_node *node, linnet_error *err) {
    bool rms = ln_is(node, LN_OP_RMS_NORM);
    LN_TRY(ln_expect_rank(node->in[0], rms ? 1 : 3, rms ? LINNET_MAX_RANK : 4, "the input", err));
    for (size_t i = 1; i < node->in_count; i++)
        if (node->in[i] && ln_count(node->in[i]) != 1)
            LN_TRY(ln_expect_count(node->in[i], columns_of(node).channels, i == 1 ? "gamma" : "beta", err));
    return ln_infer_same_shape(node, err);
}

static double of_channel(const ln_tensor *tensor, size_t channel) {
    return tensor ? ((const float *)tensor->data)[ln_count(tensor) > 1 ? channel : 0] : 0;
}

static linnet_status norm_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_norm_attrs *attrs = node->attrs;
    const columns c = columns_of(node);
    const bool rms = ln_is(node, LN_OP_RMS_NORM);
    for (size_t column = 0; column < c.groups * c.width; column++) {
        size_t first = column / c.width * c.length * c.width + column % c.width;
        const float *x = (const float *)node->in[0]->data + first;
        float *y = (float *)node->out[0]->data + first;
        double mean = 0, variance = 0;
        for (size_t i = 0; !rms && i < c.length; i++)
            mean += x[i * c.width] / (double)c.length;
        for (size_t i = 0; i < c.length; i++)
            variance += (x[i * c.width] - mean) * (x[i * c.width] - mean) / (double)c.length;
        for (size_t i = 0; i < c.length; i++) {
            size_t channel = rms ? i : column % c.channels;
            double result =
                (x[i * c.width] - mean) / sqrt(variance + attrs->epsilon) * of_channel(node->in[1], channel) +
                of_channel(ln_input(node, 2), channel);
            y[i * c.width] = ln_clamp_float((float)result, ln_activation_range(attrs->activation));
        }
    }
    return LINNET_OK;
}

static const ln_attr instance_attr_table[] = {
    LN_ATTR("epsilon", FLOAT, ln_norm_attrs, epsilon, 0),
    LN_ATTR("fused_activation_function", ENUM, ln_norm_attrs, activation, 0),
    {0},
};

const ln_op ln_op_instance_norm = {
    .code = LN_OP_INSTANCE_NORM,
    LN_ARITY(3, 3, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_InstanceNormOptions, ln_norm_attrs, instance_attr_table),
    .check = instance_norm_check,
    .infer = norm_infer,
    .reference = norm_reference,
};

static const ln_attr rms_attr_table[] = {LN_ATTR("epsilon", FLOAT, ln_norm_attrs, epsilon, 0), {0}};

const ln_op ln_op_rms_norm = {
    .code = LN_OP_RMS_NORM,
    LN_ARITY(2, 3, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_RmsNormOptions, ln_norm_attrs, rms_attr_table),
    .check = check_floats,
    .infer = norm_infer,
    .reference = norm_reference,
};

/* ---- Rotary position embedding. The inputs are the values, the sines and the cosines. ---- */

enum { ROPE_HALVES, ROPE_NEIGHBOURS };

typedef struct rope_attrs {
    int32_t mode;
} rope_attrs;

static linnet_status rope_check(const ln_node *node, linnet_error *err) {
    int32_t mode = ((const rope_attrs *)node->attrs)->mode;
    if (mode != ROPE_HALVES && mode != ROPE_NEIGHBOURS)
        return ln_fail(err, LINNET_UNSUPPORTED, "its mode, number %d, is unknown", mode);
    return check_floats(node, err);
}

static linnet_status rope_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[0], 1, LINNET_MAX_RANK, "the input", err));
    if (ln_shape_last(&node->in[0]->shape) % 2)
        return ln_fail(err, LINNET_BAD_MODEL, "it rotates pairs, but the input's last dim is odd");
    LN_TRY(ln_infer_broadcast(node, err));
    if (!ln_shape_equal(&node->out[0]->shape, &node->in[0]->shape))
        return ln_fail(err, LINNET_BAD_MODEL, "its tables are larger than its input");
    return LINNET_OK;
}

static linnet_status rope_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const float *x = node->in[0]->data, *sines = node->in[1]->data, *cosines = node->in[2]->data;
    float *y = node->out[0]->data;
    size_t half = ln_max(ln_shape_last(&node->in[0]->shape) / 2, 1);
    size_t distance = ((const rope_attrs *)node->attrs)->mode == ROPE_HALVES ? half : 1;
    for (ln_walk walk = ln_walk_inputs(node); ln_walk_next(&walk);)
        for (size_t i = 0, at = walk.row.out; i < walk.row.length; i++, at++) {
            float partner = at / distance % 2 ? x[at - distance] : -x[at + distance];
            y[at] = x[at] * cosines[ln_row_at(&walk.row, 2, i)] + partner * sines[ln_row_at(&walk.row, 1, i)];
        }
    return LINNET_OK;
}

static const ln_attr rope_attr_table[] = {LN_ATTR("mode", INT, rope_attrs, mode, ROPE_HALVES), {0}};

const ln_op ln_op_rope = {
    .code = LN_OP_ROPE,
    LN_ARITY(3, 3, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_RoPEOptions, rope_attrs, rope_attr_table),
    .check = rope_check,
    .infer = rope_infer,
    .reference = rope_reference,
};

/* ---- GRU. Rows of weights are the update gate's, the reset gate's and then the candidate's, as in Keras. ---- */

enum { GRU_INPUT, GRU_INPUT_WEIGHTS, GRU_INPUT_BIAS, GRU_STATE_WEIGHTS, GRU_STATE_BIAS, GRU_STATE, GRU_OPERANDS };

typedef struct gru_attrs {
    int32_t activation;
    bool return_sequences, time_major;
} gru_attrs;

typedef struct gru_sizes {
    size_t steps, batches, features, cells;
    int time_axis;
} gru_sizes;

static size_t gru_batches(const ln_node *node) {
    const ln_shape *state = &node->in[GRU_STATE]->shape;
    return ln_shape_product(state, 0, state->rank - 1);
}

enum { EITHER_AXIS = -1 };

/* ONE's tools put time first without setting `time_major`, so without it the shapes must tell. The time axis is the
 * input's that is not the state's batch. Failing that, it is the one that the file's output has reduced to one step. */
static int gru_time_axis(const ln_node *node) {
    const size_t batches = gru_batches(node);
    const gru_attrs *attrs = node->attrs;
    const ln_shape *input = &node->in[GRU_INPUT]->shape, *output = &node->out[0]->declared;
    if (attrs->time_major || (size_t)input->dims[0] != batches)
        return 0;
    if ((size_t)input->dims[1] != batches || batches <= 1)
        return 1;
    if (attrs->return_sequences || output->rank != 3 || (output->dims[0] == 1) == (output->dims[1] == 1))
        return EITHER_AXIS;
    return output->dims[1] == 1;
}

/* For a node whose time axis is known. */
static gru_sizes gru_sizes_of(const ln_node *node) {
    const ln_shape *input = &node->in[GRU_INPUT]->shape, *state = &node->in[GRU_STATE]->shape;
    int time_axis = gru_time_axis(node) == 1;
    return (gru_sizes){(size_t)input->dims[time_axis], gru_batches(node), ln_shape_last(input), ln_shape_last(state),
                       time_axis};
}

ln_recurrent_layer ln_gru_layer_of(const ln_node *node) {
    const gru_sizes s = gru_sizes_of(node);
    ln_recurrent_layer layer = {.kind = LN_GRU_CELL,
                                .input = node->in[GRU_INPUT],
                                .output_state = node->in[GRU_STATE],
                                .activation = LN_ACT_TANH,
                                .sequence = {s.batches, s.steps, s.time_axis == 0},
                                .cells = s.cells,
                                .outputs = s.cells};
    for (size_t g = 0; g < LN_GRU_GATES; g++)
        layer.gates[g] = (ln_gate_tensors){.weights = node->in[GRU_INPUT_WEIGHTS],
                                           .recurrent_weights = node->in[GRU_STATE_WEIGHTS],
                                           .bias = node->in[GRU_INPUT_BIAS],
                                           .recurrent_bias = node->in[GRU_STATE_BIAS],
                                           .first_row = g * s.cells};
    return layer;
}

static linnet_status gru_check(const ln_node *node, linnet_error *err) {
    int32_t activation = ((const gru_attrs *)node->attrs)->activation;
    if (activation != LN_ACT_NONE && activation != LN_ACT_TANH)
        return ln_fail(err, LINNET_UNSUPPORTED, "its only activation is tanh");
    return check_floats(node, err);
}

static linnet_status expect_matrix(const ln_tensor *weights, size_t cells, size_t depth, const char *role,
                                   linnet_error *err) {
    LN_TRY(ln_expect_rank(weights, 2, 2, role, err));
    if ((uint64_t)weights->shape.dims[0] != 3 * (uint64_t)cells || ln_shape_last(&weights->shape) != depth)
        return ln_fail(err, LINNET_BAD_MODEL, "%s must be 3 x %zu rows of %zu", role, cells, depth);
    return LINNET_OK;
}

static linnet_status gru_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[GRU_INPUT], 3, 3, "the input", err));
    LN_TRY(ln_expect_rank(node->in[GRU_STATE], 1, 3, "the state", err));
    if (gru_time_axis(node) == EITHER_AXIS)
        return ln_fail(err, LINNET_UNSUPPORTED,
                       "the input %s has as many steps as batches, and nothing says which axis is time; set "
                       "time_major, with time first",
                       ln_shape_text(&node->in[GRU_INPUT]->shape).text);
    const gru_sizes s = gru_sizes_of(node);
    ln_shape *shape = &node->out[0]->shape;
    *shape = node->in[GRU_INPUT]->shape;
    if ((size_t)shape->dims[!s.time_axis] != s.batches)
        return ln_fail(err, LINNET_BAD_MODEL, "the input has %d batches but the state %zu", shape->dims[!s.time_axis],
                       s.batches);
    LN_TRY(expect_matrix(node->in[GRU_INPUT_WEIGHTS], s.cells, s.features, "the input's weights", err));
    LN_TRY(expect_matrix(node->in[GRU_STATE_WEIGHTS], s.cells, s.cells, "the state's weights", err));
    for (size_t i = GRU_INPUT_BIAS; i <= GRU_STATE_BIAS; i += 2)
        if (node->in[i])
            LN_TRY(ln_expect_count(node->in[i], 3 * s.cells, "a bias", err));
    shape->dims[2] = (int32_t)s.cells;
    if (!((const gru_attrs *)node->attrs)->return_sequences)
        shape->dims[s.time_axis] = 1;
    node->scratch_bytes = ln_size_mul(s.cells, 2 * sizeof(float));
    return LINNET_OK;
}

/* One row of the weights at `operand`, with the bias behind them. */
static double gate_term(const ln_node *node, size_t operand, size_t row, const float *values) {
    size_t depth = ln_shape_last(&node->in[operand]->shape);
    const float *weights = (const float *)node->in[operand]->data + row * depth;
    double sum = of_channel(node->in[operand + 1], row);
    for (size_t i = 0; i < depth; i++)
        sum += (double)weights[i] * values[i];
    return sum;
}

static linnet_status gru_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const gru_sizes s = gru_sizes_of(node);
    const bool sequences = ((const gru_attrs *)node->attrs)->return_sequences;
    const size_t bytes = s.cells * sizeof(float);
    float *state = node->scratch, *next = state + s.cells, *y = node->out[0]->data;
    for (size_t batch = 0; batch < s.batches; batch++) {
        memcpy(state, (const float *)node->in[GRU_STATE]->data + batch * s.cells, bytes);
        for (size_t step = 0; step < s.steps; step++) {
            if (!ln_spend(node->watch, 3 * (uint64_t)s.cells * (s.features + s.cells)))
                return LINNET_OK;
            size_t place = s.time_axis ? batch * s.steps + step : step * s.batches + batch;
            const float *x = (const float *)node->in[GRU_INPUT]->data + place * s.features;
            for (size_t cell = 0; cell < s.cells; cell++) {
                double from_input[3], from_state[3];
                for (size_t gate = 0; gate < 3; gate++) {
                    from_input[gate] = gate_term(node, GRU_INPUT_WEIGHTS, gate * s.cells + cell, x);
                    from_state[gate] = gate_term(node, GRU_STATE_WEIGHTS, gate * s.cells + cell, state);
                }
                double update = ln_logistic(from_input[0] + from_state[0]),
                       reset = ln_logistic(from_input[1] + from_state[1]);
                next[cell] =
                    (float)(update * state[cell] + (1 - update) * ln_tanh(from_input[2] + reset * from_state[2]));
            }
            memcpy(state, next, bytes);
            if (sequences)
                memcpy(y + place * s.cells, state, bytes);
        }
        if (!sequences)
            memcpy(y + batch * s.cells, state, bytes);
    }
    return LINNET_OK;
}

static uint64_t gru_multiply_adds(const ln_node *node) {
    const gru_sizes s = gru_sizes_of(node);
    return (uint64_t)s.steps * s.batches * 3 * s.cells * (s.features + s.cells);
}

static const ln_attr gru_attr_table[] = {
    LN_ATTR("fused_activation_function", ENUM, gru_attrs, activation, 0),
    LN_ATTR("return_sequences", BOOL, gru_attrs, return_sequences, 0),
    LN_ATTR("time_major", BOOL, gru_attrs, time_major, 0),
    {0},
};

const ln_op ln_op_gru = {
    .code = LN_OP_GRU,
    LN_ARITY(GRU_OPERANDS, GRU_OPERANDS, 1),
    .optional_inputs = LN_INPUT(GRU_INPUT_BIAS) | LN_INPUT(GRU_STATE_BIAS),
    .weight_inputs = LN_INPUT(GRU_INPUT_WEIGHTS) | LN_INPUT(GRU_STATE_WEIGHTS),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_GRUOptions, gru_attrs, gru_attr_table),
    .check = gru_check,
    .infer = gru_infer,
    .reference = gru_reference,
    .multiply_adds = gru_multiply_adds,
};
