/* The one step behind LSTMs, RNNs and GRUs of every type. The inputs of all time steps are multiplied beforehand. Each
 * round of this step is then one time step of one direction:
 *
 *     previous output --recurrent matrices--> cells --projection, if any--> output
 *                         the input's products --^
 */
#include "backends/cpu/recurrent/cells.h"
#include "backends/cpu/recurrent/matrices.h"

enum { BATCHES_AT_ONCE = 4 * LN_USUAL_TILE_ROWS };

/* Its pixels are the batches, and its channels the cells. */
typedef struct recurrent_step {
    ln_step step;
    ln_sequence sequence;
    bool backward;
    ln_inner_products recurrent, projection;
    void (*advance)(const ln_cells *cells, const ln_cell_row *row);
    ln_cells cells;
    ln_tensor hidden;
    ln_projected projected;    /* For integers. */
    ln_range projection_range; /* For floats. */
} recurrent_step;

enum { INPUT_PRODUCTS, FIRST_OUTPUT, CELL_STATE };

/* ---- Running ---- */

static size_t row_of(const recurrent_step *r, size_t batch, size_t round) {
    return ln_sequence_row(r->sequence, batch, r->backward ? r->sequence.steps - 1 - round : round);
}

static char *output_of(const recurrent_step *r, const ln_tile *tile, size_t batch, size_t round) {
    return ln_target_from(tile->out, row_of(r, batch, round)).data;
}

static bool has_projection(const recurrent_step *r) { return r->projection.products[0]; }

static void multiply_previous_outputs(const recurrent_step *r, const ln_tile *tile, ln_span batches) {
    for (size_t batch = batches.first; batch < batches.end; batch++)
        memcpy(ln_inner_input(&r->recurrent, tile->scratch, batch - batches.first),
               tile->round ? output_of(r, tile, batch, tile->round - 1) : ln_source_at(tile->in[FIRST_OUTPUT], batch),
               r->recurrent.in_pitch);
    /* Odd rounds go in reverse, so that each round starts with weights that are still in cache. */
    ln_run_inner_products(&r->recurrent, tile->scratch, ln_length(batches), tile->channels, tile->round % 2);
}

static void advance_cells(const recurrent_step *r, const ln_tile *tile, ln_span batches) {
    size_t gate_bytes = r->step.channels * r->step.in[INPUT_PRODUCTS].value.size;
    for (size_t batch = batches.first, i = 0; batch < batches.end; batch++, i++) {
        ln_cell_row row = {.first = tile->channels.first,
                           .end = tile->channels.end,
                           .previous = (const float *)ln_inner_input(&r->recurrent, tile->scratch, i),
                           .cell_state = (void *)ln_source_from(tile->in[CELL_STATE], batch).data,
                           .out = has_projection(r) ? ln_inner_input(&r->projection, tile->scratch, i)
                                                    : output_of(r, tile, batch, tile->round)};
        const char *products = ln_source_at(tile->in[INPUT_PRODUCTS], row_of(r, batch, tile->round));
        for (size_t g = 0; g < LN_GATE_COUNT; g++) {
            row.from_state[g] = ln_inner_result(&r->recurrent, tile->scratch, g, i);
            row.from_input[g] = row.from_state[g] ? products + g * gate_bytes : NULL;
        }
        r->advance(&r->cells, &row);
    }
}

static void project(const recurrent_step *r, const ln_tile *tile, ln_span batches) {
    size_t outputs = r->step.out.channels;
    ln_run_inner_products(&r->projection, tile->scratch, ln_length(batches), (ln_span){0, outputs}, false);
    for (size_t batch = batches.first; batch < batches.end; batch++) {
        const void *results = ln_inner_result(&r->projection, tile->scratch, 0, batch - batches.first);
        void *out = output_of(r, tile, batch, tile->round);
        if (r->hidden.type == LINNET_FLOAT32)
            for (size_t i = 0; i < outputs; i++)
                ((float *)out)[i] = ln_clamp_float(((const float *)results)[i], r->projection_range);
        else
            r->step.kernels->recurrent.store_projected(&r->projected, results, outputs, out);
    }
}

static void run(const ln_step *step, const ln_tile *tile) {
    const recurrent_step *r = (const recurrent_step *)step;
    for (size_t first = tile->pixels.first; first < tile->pixels.end; first += BATCHES_AT_ONCE) {
        ln_span batches = {first, ln_min(first + BATCHES_AT_ONCE, tile->pixels.end)};
        multiply_previous_outputs(r, tile, batches);
        advance_cells(r, tile, batches);
        if (has_projection(r))
            project(r, tile, batches);
    }
}

/* ---- A layer's matrices ---- */

static ln_recurrent_layer layer_of(const ln_node *node, size_t direction) {
    switch (node->op->code) {
    case LN_OP_GRU: return ln_gru_layer_of(node);
    case LN_OP_RNN:
    case LN_OP_UNIDIRECTIONAL_SEQUENCE_RNN:
    case LN_OP_BIDIRECTIONAL_SEQUENCE_RNN: return ln_rnn_layer_of(node, direction);
    default: return ln_lstm_layer_of(node, direction);
    }
}

static const char *name_of(const ln_recurrent_layer *layer) {
    static const char *const names[LN_CELL_KINDS][2] = {[LN_LSTM_CELL] = {"lstm f32", "lstm hybrid"},
                                                        [LN_RNN_CELL] = {"rnn f32", "rnn hybrid"},
                                                        [LN_GRU_CELL] = {"gru f32"}};
    if (layer->input->type != LINNET_FLOAT32)
        return ln_is_bytes(layer->input) ? "lstm q8" : "lstm q16";
    const ln_gate_tensors *gate = &layer->gates[layer->kind == LN_LSTM_CELL ? LN_GATE_FORGET : 0];
    return names[layer->kind][gate->weights->type != LINNET_FLOAT32];
}

typedef struct layer_matrices {
    ln_matrices input, auxiliary, recurrent, projection;
} layer_matrices;

static layer_matrices matrices_of(const ln_recurrent_layer *layer, const ln_tensor *hidden) {
    layer_matrices m = {
        .input = {.input = layer->input, .symmetric = layer->symmetric, .columns = layer->cells},
        .auxiliary = {.input = layer->auxiliary_input, .symmetric = layer->symmetric, .columns = layer->cells},
        .recurrent = {.input = layer->output_state, .symmetric = layer->symmetric, .columns = layer->cells},
        .projection = {.input = hidden,
                       .symmetric = layer->symmetric,
                       .columns = layer->outputs,
                       .each = {{layer->projection, layer->projection_bias, 0}},
                       .count = 1}};
    m.input.name = m.auxiliary.name = name_of(layer);
    for (size_t g = 0; g < LN_GATE_COUNT; g++) {
        const ln_gate_tensors *gate = &layer->gates[g];
        m.input.each[g] = (ln_matrix){gate->weights, gate->norm ? NULL : gate->bias, gate->first_row};
        m.auxiliary.each[g] = (ln_matrix){gate->auxiliary_weights, NULL, 0};
        m.recurrent.each[g] = (ln_matrix){gate->recurrent_weights, gate->recurrent_bias, gate->first_row};
        if (gate->weights)
            m.input.count = m.auxiliary.count = m.recurrent.count = g + 1;
    }
    return m;
}

static bool varies(const ln_tensor *tensor) { return tensor && !tensor->constant; }

static const char *declines_layer(const ln_recurrent_layer *layer) {
    if (layer->activation == LN_ACT_SIGN_BIT)
        return "there is no CPU kernel for its activation";
    for (const ln_gate_tensors *gate = layer->gates; gate < layer->gates + LN_GATE_COUNT; gate++)
        if (varies(gate->peephole) || varies(gate->norm) || varies(gate->bias))
            return "its weights are not constant";
    if (layer->input->type != LINNET_FLOAT32 && ln_zero(layer->cell_state))
        return "its cell state has a zero point";
    if (layer->input == layer->output_state || layer->cell_state == layer->output_state)
        return "its state is also another of its inputs";
    const layer_matrices m = matrices_of(layer, layer->input);
    const ln_matrices *all[] = {&m.input, &m.auxiliary, &m.recurrent, &m.projection};
    const char *reason = NULL;
    for (size_t i = 0; !reason && i < LN_COUNT(all); i++)
        reason = ln_declines_matrices(all[i]);
    return reason;
}

static const char *declines(const ln_node *node) {
    if (ln_is(node, LN_OP_LSTM) && ((const ln_lstm_attrs *)node->attrs)->kernel_type == LN_LSTM_KERNEL_BASIC)
        return "there is no CPU kernel for the basic LSTM";
    const char *reason = NULL;
    for (size_t direction = 0; !reason && direction < ln_directions(node); direction++) {
        const ln_recurrent_layer layer = layer_of(node, direction);
        reason = declines_layer(&layer);
    }
    return reason;
}

/* ---- Lowering ---- */

static linnet_status multiply_inputs(ln_lowering *l, const layer_matrices *m, ln_value *products) {
    ln_value in, auxiliary;
    if (m->auxiliary.input) {
        LN_TRY(ln_read_value(l, m->auxiliary.input, &in));
        LN_TRY(ln_multiply_by_matrices(l, &m->auxiliary, &in, NULL, &auxiliary));
    }
    LN_TRY(ln_read_value(l, m->input.input, &in));
    return ln_multiply_by_matrices(l, &m->input, &in, m->auxiliary.input ? &auxiliary : NULL, products);
}

static linnet_status read_state(ln_lowering *l, const ln_tensor *state, size_t width, ln_value *value) {
    LN_TRY(ln_read_dense(l, state, value));
    *value = ln_with_channels(*value, width);
    return LINNET_OK;
}

static void describe_to_scheduler(const ln_lowering *l, const ln_recurrent_layer *layer, recurrent_step *r) {
    /* Either reading the weights or multiplying by them sets the pace. A cycle multiplies two vectors of weights. */
    enum { READ_BYTES_PER_CYCLE = 40, FLOAT_VECTOR_CYCLES = 80, INTEGER_VECTOR_CYCLES = 600 };
    ln_step *step = &r->step;
    double batches = (double)layer->sequence.batches;
    bool needs_all_cells = layer->projection || layer->gates[LN_GATE_FORGET].norm;
    step->opaque = true;
    step->pixels = layer->sequence.batches;
    step->channels = layer->cells;
    step->rounds = layer->sequence.steps;
    step->channel_granule = needs_all_cells ? 0 : r->recurrent.channel_granule;
    step->tile_rows = LN_USUAL_TILE_ROWS;
    step->weight_bytes = r->recurrent.weight_bytes + r->projection.weight_bytes;
    double products = (double)step->weight_bytes *
                      fmax(1.0 / READ_BYTES_PER_CYCLE, batches / (2 * (double)ln_vector_bytes(l->kernels)));
    double cells = batches * (double)ln_div_up(layer->cells, l->kernels->lanes) *
                   (r->hidden.type == LINNET_FLOAT32 ? FLOAT_VECTOR_CYCLES : INTEGER_VECTOR_CYCLES);
    step->cycles = (double)step->rounds * (products + cells);
}

/* `out` has a row for each batch and time step. */
static linnet_status add_layer(ln_lowering *l, const ln_recurrent_layer *layer, const ln_value *out) {
    layer_matrices m = matrices_of(layer, NULL);
    ln_value inputs[CELL_STATE + 1] = {0};
    LN_TRY(multiply_inputs(l, &m, &inputs[INPUT_PRODUCTS]));
    LN_TRY(read_state(l, layer->output_state, layer->outputs, &inputs[FIRST_OUTPUT]));
    if (layer->cell_state)
        LN_TRY(read_state(l, layer->cell_state, layer->cells, &inputs[CELL_STATE]));

    recurrent_step *r;
    LN_ADD_STEP(r, l, name_of(layer), run, out);
    for (size_t i = 0; i < LN_COUNT(inputs); i++)
        r->step.in[i] = (ln_operand){inputs[i], LN_ALL_PIXELS, false};
    bool is_integer = layer->input->type != LINNET_FLOAT32;
    size_t rows = ln_min(layer->sequence.batches, BATCHES_AT_ONCE);
    float clip = layer->projection_clip > 0 ? layer->projection_clip : INFINITY;
    r->sequence = layer->sequence;
    r->backward = layer->backward;
    r->advance = is_integer ? l->kernels->recurrent.advance_integers : l->kernels->recurrent.advance[layer->kind];
    r->projection_range = (ln_range){-clip, clip};
    LN_TRY(ln_describe_cells(l, layer, &r->cells, &r->hidden));
    LN_TRY(ln_plan_inner_products(l, &m.recurrent, rows, layer->outputs, &r->step.scratch_bytes, &r->recurrent));
    m.projection.input = &r->hidden;
    if (layer->projection)
        LN_TRY(ln_plan_inner_products(l, &m.projection, rows, layer->cells, &r->step.scratch_bytes, &r->projection));
    if (layer->projection && is_integer)
        LN_TRY(ln_describe_projection(l, layer, &r->cells, &r->projected));
    describe_to_scheduler(l, layer, r);
    return LINNET_OK;
}

/* Each batch's row of the time step that is computed last. */
static ln_value last_outputs(const ln_recurrent_layer *layer, ln_value out) {
    out.offset += ln_sequence_row(layer->sequence, 0, layer->backward ? 0 : layer->sequence.steps - 1) * out.pitch;
    out.pitch *= ln_sequence_row(layer->sequence, 1, 0);
    out.pixels = layer->sequence.batches;
    return out;
}

/* A GRU keeps no state, and may give only its last output. */
static linnet_status lower_gru(ln_lowering *l, const ln_node *node) {
    const ln_recurrent_layer layer = ln_gru_layer_of(node);
    size_t rows = layer.sequence.batches * layer.sequence.steps;
    ln_value out, all;
    LN_TRY(ln_write_value(l, node->out[0], &out));
    if (out.pixels == rows)
        return add_layer(l, &layer, &out);
    LN_TRY(ln_new_value(l, rows, layer.outputs, sizeof(float), &all));
    LN_TRY(add_layer(l, &layer, &all));
    all = last_outputs(&layer, all);
    return ln_add_copy(l, &all, &out);
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    for (size_t direction = 0; direction < ln_directions(node); direction++) {
        const ln_recurrent_layer layer = layer_of(node, direction);
        ln_value out;
        LN_TRY(ln_write_value(l, node->out[direction % node->out_count], &out));
        /* With one output, the directions lie side by side. */
        out = ln_channel_slice(out, direction ? out.channels - layer.outputs : 0, layer.outputs);
        LN_TRY(add_layer(l, &layer, &out));
        out = last_outputs(&layer, out);
        LN_TRY(ln_assign_variable(l, layer.output_state, &out));
    }
    return LINNET_OK;
}

const ln_rule ln_recurrent_rule = {declines, lower, NULL};
const ln_rule ln_gru_rule = {declines, lower_gru, NULL};
