/* The BASIC kernel of LSTM: one step, one matrix for all gates, and the state as inputs and outputs. Its uint8 form has
 * fixed scales: 1/128 for activations, 2^-12 for the gates' sums and 2^-11 for the cell. */
#include "ops/elementary.h"
#include "ops/recurrent.h"

enum { INPUT, PREVIOUS_OUTPUT, WEIGHTS, BIAS, PREVIOUS_CELL, INPUT_COUNT };
enum { OUTPUT, CELL, JOINED_INPUTS, SUMS, OUTPUT_COUNT };
enum { INPUT_GATE, CELL_GATE, FORGET_GATE, OUTPUT_GATE, GATE_COUNT };
enum { ACTIVATION_ZERO = 128 };

linnet_status ln_basic_lstm_check(const ln_node *node, linnet_error *err) {
    static const uint32_t in_types[] = {LN_TYPE(UINT8), LN_TYPE(UINT8), LN_TYPE(UINT8), LN_TYPE(INT32), LN_TYPE(INT16)};
    static const uint32_t out_types[] = {LN_TYPE(UINT8), LN_TYPE(INT16), LN_TYPE(UINT8), LN_TYPE(INT16)};
    if (node->in_count != INPUT_COUNT || node->out_count != OUTPUT_COUNT)
        return ln_fail(err, LINNET_BAD_MODEL, "the basic kernel needs 5 inputs and 4 outputs");
    bool real = node->in[INPUT]->type == LINNET_FLOAT32;
    for (size_t i = 0; i < INPUT_COUNT; i++)
        LN_TRY(ln_expect_input(node->in[i], real ? LN_TYPE(FLOAT32) : in_types[i], "an input", err));
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        LN_TRY(ln_expect_type(node->out[i], real ? LN_TYPE(FLOAT32) : out_types[i], "an output", err));
    if (!real && ln_scale(node->out[CELL]) != 0x1p-11f)
        return ln_fail(err, LINNET_UNSUPPORTED, "the cell state's scale is %g, not 2^-11", ln_scale(node->out[CELL]));
    return real ? LINNET_OK : ln_expect_quantized(node->in[WEIGHTS], "the weight matrix", err);
}

linnet_status ln_basic_lstm_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[INPUT], 2, 2, "the input", err));
    const ln_shape *input = &node->in[INPUT]->shape, *state = &node->in[PREVIOUS_OUTPUT]->shape;
    size_t batches = (size_t)input->dims[0], cells = ln_shape_last(state), sums = ln_size_mul(GATE_COUNT, cells);
    LN_TRY(ln_expect_matrix(node->in[PREVIOUS_OUTPUT], batches, cells, "the previous output", err));
    LN_TRY(ln_expect_matrix(node->in[PREVIOUS_CELL], batches, cells, "the cell state", err));
    LN_TRY(ln_expect_matrix(node->in[WEIGHTS], sums, ln_shape_last(input) + cells, "the weight matrix", err));
    LN_TRY(ln_expect_vector(node->in[BIAS], sums, "the bias", err));
    const int32_t *weights = node->in[WEIGHTS]->shape.dims;
    node->out[OUTPUT]->shape = node->out[CELL]->shape = *state;
    node->out[JOINED_INPUTS]->shape = (ln_shape){2, {input->dims[0], weights[1]}};
    node->out[SUMS]->shape = (ln_shape){2, {input->dims[0], weights[0]}};
    return LINNET_OK;
}

static void join_inputs(const ln_node *node, size_t batches) {
    char *to = node->out[JOINED_INPUTS]->data;
    for (size_t batch = 0; node->out[JOINED_INPUTS]->bytes && batch < batches; batch++)
        for (size_t i = INPUT; i <= PREVIOUS_OUTPUT; i++) {
            size_t bytes = node->in[i]->bytes / batches;
            if (bytes)
                to = (char *)memcpy(to, (const char *)node->in[i]->data + batch * bytes, bytes) + bytes;
        }
}

/* A float tensor holds the value, an integer one the nearest number of steps. */
static void put(ln_tensor *tensor, size_t index, double value, ln_grid grid, int32_t zero) {
    if (tensor->type == LINNET_FLOAT32)
        ln_set_real(tensor, index, value);
    else
        ln_set_int(tensor, index, (int64_t)ln_grid_steps(value, grid) + zero);
}

static double get(const ln_tensor *tensor, size_t index, ln_grid grid) {
    return ln_get_real(tensor, index) * (tensor->type == LINNET_FLOAT32 ? 1 : grid.step);
}

static double gate_sum(const ln_node *node, size_t batch, size_t row) {
    const ln_tensor *weights = node->in[WEIGHTS], *x = node->out[JOINED_INPUTS];
    size_t depth = ln_shape_last(&weights->shape);
    double sum = ln_get_real(node->in[BIAS], row);
    if (weights->type == LINNET_FLOAT32)
        return sum +
               ln_dot_floats((const float *)x->data + batch * depth, (const float *)weights->data + row * depth, depth);
    for (size_t i = 0; i < depth; i++)
        sum += (ln_get_real(x, batch * depth + i) - ACTIVATION_ZERO) *
               (ln_get_real(weights, row * depth + i) - ln_zero(weights));
    return sum * ln_scale(node->in[BIAS]);
}

void ln_basic_lstm_run(const ln_node *node) {
    const ln_grid sum_grid = ln_int16_grid(0x1p-12), cell_grid = ln_int16_grid(0x1p-11);
    const ln_grid output_grid = {0x1p-7, INT8_MIN, INT8_MAX};
    size_t batches = (size_t)node->in[INPUT]->shape.dims[0], cells = ln_shape_last(&node->out[CELL]->shape);
    join_inputs(node, batches);
    for (size_t at = 0; at < batches * cells; at++) {
        if (!ln_spend(node->watch, GATE_COUNT * (uint64_t)ln_shape_last(&node->in[WEIGHTS]->shape)))
            return;
        double gates[GATE_COUNT];
        for (size_t g = 0, batch = at / cells; g < GATE_COUNT; g++) {
            size_t row = g * cells + at % cells, index = batch * GATE_COUNT * cells + row;
            put(node->out[SUMS], index, gate_sum(node, batch, row), sum_grid, 0);
            double sum = get(node->out[SUMS], index, sum_grid);
            gates[g] = g == CELL_GATE ? ln_tanh(sum) : ln_logistic(sum);
        }
        double cell =
            gates[INPUT_GATE] * gates[CELL_GATE] + gates[FORGET_GATE] * get(node->in[PREVIOUS_CELL], at, cell_grid);
        put(node->out[CELL], at, cell, cell_grid, 0);
        put(node->out[OUTPUT], at, gates[OUTPUT_GATE] * ln_tanh(cell), output_grid, ACTIVATION_ZERO);
    }
    /* State that is a plain input is the caller's to feed back. */
    for (size_t i = OUTPUT; i <= CELL; i++) {
        ln_tensor *state = node->in[i == OUTPUT ? PREVIOUS_OUTPUT : PREVIOUS_CELL];
        if (state->variable && !state->constant)
            ln_copy(state->data, node->out[i]->data, state->bytes);
    }
}
