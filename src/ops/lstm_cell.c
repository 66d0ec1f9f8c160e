/* The one LSTM cell. It computes the formulas of lstm.h on real numbers. An integer LSTM is the same cell with each
 * value snapped to the grid on which LiteRT's fixed-point code holds it. */
#include "ops/elementary.h"
#include "ops/lstm_layer.h"

typedef struct cell {
    const ln_recurrent_layer *layer;
    bool integer, symmetric;
    size_t cells, outputs, batch;
    ln_lstm_grids grids;
    ln_factor input, auxiliary, previous;
    double *gates; /* [LN_GATE_COUNT][cells] */
    float *hidden;
    int16_t *steps;
} cell;

const ln_tensor *ln_lstm_intermediate(const ln_node *node, size_t index) {
    return &node->source->subgraphs[node->subgraph].tensors[((const int32_t *)node->intermediates.items)[index]];
}

ln_lstm_grids ln_lstm_integer_grids(const ln_node *node, const ln_recurrent_layer *layer) {
    ln_lstm_grids g = {.argument = LN_LSTM_ARGUMENT_GRID, .unit = LN_LSTM_UNIT_GRID};
    bool narrow = node->intermediates.count == LN_LSTM_NARROW_INTERMEDIATES;
    for (size_t i = layer->gates[LN_GATE_INPUT].weights ? 0 : 1; i < LN_GATE_COUNT; i++) {
        bool scaled = narrow || layer->gates[i].norm;
        g.sum[i] = scaled ? ln_int16_grid(ln_scale(ln_lstm_intermediate(node, narrow ? 3 * i : i))) : g.argument;
        g.input_term[i] = g.sum[i];
        g.recurrent_term[i] = (ln_grid){g.sum[i].step, INT32_MIN, INT32_MAX};
        for (size_t term = 1; narrow && term <= 2; term++) {
            const ln_tensor *t = ln_lstm_intermediate(node, 3 * i + term);
            ln_grid bytes = {ln_scale(t), INT8_MIN - (double)ln_zero(t), INT8_MAX - (double)ln_zero(t)};
            *(term == 1 ? &g.input_term[i] : &g.recurrent_term[i]) = bytes;
        }
    }
    g.cell = narrow ? g.unit : ln_grid_of(layer->cell_state);
    g.hidden = g.unit;
    if (!narrow) {
        /* Converters give this intermediate no reliable type; it has the output's. */
        ln_tensor hidden = *ln_lstm_intermediate(node, LN_GATE_COUNT);
        hidden.type = layer->output_state->type;
        g.hidden = ln_grid_of(&hidden);
        g.hidden_zero = ln_zero(&hidden);
    }
    return g;
}

static double activate(const cell *c, double x) {
    return c->integer || c->layer->activation == LN_ACT_TANH ? ln_tanh(x) : ln_activate((float)x, c->layer->activation);
}

static double clip(double x, double limit) { return limit <= 0 ? x : x > limit ? limit : x < -limit ? -limit : x; }

static double cell_value(const cell *c, size_t i) {
    return ln_get_real(c->layer->cell_state, c->batch * c->cells + i) * (c->integer ? c->grids.cell.step : 1);
}

/* An integer bias counts steps of whatever it is added to. */
static double bias_value(const cell *c, const ln_tensor *bias, size_t i, double step) {
    return bias ? ln_get_real(bias, i) * (c->integer ? step : 1) : 0;
}

static double gate_sum(const cell *c, size_t g, size_t i) {
    const ln_gate_tensors *gate = &c->layer->gates[g];
    const ln_lstm_grids *on = &c->grids;
    double input = ln_row_product(gate->weights, i, &c->input);
    if (!gate->norm)
        input += bias_value(c, gate->bias, i, (double)c->input.scale * ln_channel_scale(gate->weights, i));
    if (gate->auxiliary_weights)
        input += ln_row_product(gate->auxiliary_weights, i, &c->auxiliary);
    double recurrent = gate->recurrent_weights->shape.rank == 1
                           ? ln_recurrent_weight(gate->recurrent_weights, i, i) *
                                 ln_real_value(c->layer->output_state, c->batch * c->outputs + i)
                           : ln_row_product(gate->recurrent_weights, i, &c->previous);
    double sum = ln_snap(ln_snap(input, on->input_term[g]) + ln_snap(recurrent, on->recurrent_term[g]), on->sum[g]);
    return gate->peephole ? ln_snap(sum + ln_recurrent_weight(gate->peephole, i, i) * cell_value(c, i), on->sum[g])
                          : sum;
}

ln_moments ln_gate_moments(const double *values, size_t count) {
    double mean = 0, variance = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i];
    mean /= (double)count;
    for (size_t i = 0; i < count; i++)
        variance += (values[i] - mean) * (values[i] - mean);
    return (ln_moments){mean, sqrt(variance / (double)count + LN_LSTM_NORM_EPSILON)};
}

static void normalize(const cell *c, const ln_gate_tensors *gate, double *values) {
    const ln_moments moments = ln_gate_moments(values, c->cells);
    for (size_t i = 0; i < c->cells; i++) {
        double scaled = (values[i] - moments.mean) / moments.deviation * ln_recurrent_weight(gate->norm, i, i);
        double bias = bias_value(c, gate->bias, i, ln_channel_scale(gate->norm, i) * LN_LSTM_NORMALIZED_STEP);
        values[i] = ln_snap(scaled + bias, c->grids.argument);
    }
}

static const double *open_gate(const cell *c, size_t g) {
    double *values = c->gates + g * c->cells;
    for (size_t i = 0; i < c->cells; i++)
        values[i] = gate_sum(c, g, i);
    if (c->layer->gates[g].norm)
        normalize(c, &c->layer->gates[g], values);
    for (size_t i = 0; i < c->cells; i++)
        values[i] = ln_snap(g == LN_GATE_CELL ? activate(c, values[i]) : ln_logistic(values[i]), c->grids.unit);
    return values;
}

static void update_cell_state(const cell *c) {
    const double *input = c->layer->gates[LN_GATE_INPUT].weights ? open_gate(c, LN_GATE_INPUT) : NULL;
    const double *forget = open_gate(c, LN_GATE_FORGET), *candidate = open_gate(c, LN_GATE_CELL);
    for (size_t i = 0; i < c->cells; i++) {
        double kept = ln_snap(forget[i] * cell_value(c, i), c->grids.cell);
        double added = ln_snap((input ? input[i] : 1 - forget[i]) * candidate[i], c->grids.cell);
        double value = clip(kept + added, c->layer->cell_clip);
        if (c->integer)
            ln_set_int(c->layer->cell_state, c->batch * c->cells + i, (int64_t)ln_grid_steps(value, c->grids.cell));
        else
            ln_set_real(c->layer->cell_state, c->batch * c->cells + i, value);
    }
}

static void project(const cell *c) {
    const ln_recurrent_layer *layer = c->layer;
    ln_factor hidden = {.count = c->cells, .steps = c->steps, .scale = (float)c->grids.hidden.step};
    if (!c->integer)
        hidden = ln_factor_of(&(ln_tensor){.type = LINNET_FLOAT32, .data = c->hidden}, 0, c->cells, layer->projection,
                              c->symmetric, c->steps);
    for (size_t i = 0; i < c->outputs; i++) {
        double step = (double)hidden.scale * ln_channel_scale(layer->projection, i);
        double value = ln_row_product(layer->projection, i, &hidden) + bias_value(c, layer->projection_bias, i, step);
        size_t at = c->batch * c->outputs + i;
        ln_store_value(layer->output_state, at, c->integer ? value : clip(value, layer->projection_clip));
        if (c->integer)
            ln_set_int(layer->output_state, at,
                       (int64_t)clip(ln_get_real(layer->output_state, at), ln_lstm_stored_limit(layer)));
    }
}

static void update_output_state(const cell *c) {
    const ln_recurrent_layer *layer = c->layer;
    const double *gate = open_gate(c, LN_GATE_OUTPUT);
    for (size_t i = 0; i < c->cells; i++) {
        double value = gate[i] * ln_snap(activate(c, cell_value(c, i)), c->grids.unit);
        if (c->integer)
            c->steps[i] = (int16_t)ln_grid_steps(value, c->grids.hidden);
        else
            c->hidden[i] = (float)value;
    }
    if (layer->projection)
        project(c);
    else if (c->integer)
        for (size_t i = 0; i < c->cells; i++)
            ln_set_int(layer->output_state, c->batch * c->cells + i, c->steps[i] + c->grids.hidden_zero);
    else
        memcpy((float *)layer->output_state->data + c->batch * c->cells, c->hidden, c->cells * sizeof(float));
}

static size_t width(const ln_tensor *input) { return input ? ln_shape_last(&input->shape) : 0; }

size_t ln_lstm_scratch_bytes(const ln_recurrent_layer *layer) {
    size_t per_cell = LN_GATE_COUNT * sizeof(double) + sizeof(float) + sizeof(int16_t);
    size_t steps = ln_size_add(width(layer->input) + width(layer->auxiliary_input), ln_lstm_outputs(layer));
    return ln_size_add(ln_size_mul(ln_lstm_cells(layer), per_cell), ln_size_mul(steps, sizeof(int16_t)));
}

void ln_lstm_run(const ln_node *node, const ln_recurrent_layer *layer, ln_tensor *output, size_t first_column) {
    const ln_tensor *weights = layer->gates[LN_GATE_FORGET].weights;
    cell c = {.layer = layer, .cells = layer->cells, .outputs = layer->outputs};
    c.integer = layer->input->type != LINNET_FLOAT32;
    c.symmetric = layer->symmetric;
    if (c.integer)
        c.grids = ln_lstm_integer_grids(node, layer);
    c.gates = node->scratch;
    c.hidden = (float *)(c.gates + LN_GATE_COUNT * c.cells);
    c.steps = (int16_t *)(c.hidden + c.cells);
    size_t inputs = width(layer->input), extras = width(layer->auxiliary_input), size = ln_type_size(output->type);
    int16_t *room = c.steps + c.cells;
    const ln_sequence sequence = layer->sequence;
    for (c.batch = 0; c.batch < sequence.batches; c.batch++)
        for (size_t step = 0; step < sequence.steps; step++) {
            if (!ln_spend(node->watch, (uint64_t)LN_GATE_COUNT * c.cells * (inputs + extras + c.outputs)))
                return;
            size_t row = ln_sequence_row(sequence, c.batch, layer->backward ? sequence.steps - 1 - step : step);
            c.input = ln_factor_of(layer->input, row, inputs, weights, c.symmetric, room);
            if (extras)
                c.auxiliary = ln_factor_of(layer->auxiliary_input, row, extras, weights, c.symmetric, room + inputs);
            c.previous =
                ln_factor_of(layer->output_state, c.batch, c.outputs, weights, c.symmetric, room + inputs + extras);
            update_cell_state(&c);
            update_output_state(&c);
            memcpy((char *)output->data + (row * width(output) + first_column) * size,
                   (const char *)layer->output_state->data + c.batch * c.outputs * size, c.outputs * size);
        }
}
