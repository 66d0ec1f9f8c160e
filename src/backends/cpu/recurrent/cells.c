#include "backends/cpu/recurrent/cells.h"

static bool is_integer(const ln_recurrent_layer *layer) { return layer->input->type != LINNET_FLOAT32; }

/* A peephole's or a normalization's coefficients as reals. */
static linnet_status widen(ln_lowering *l, const ln_recurrent_layer *layer, const ln_tensor *vector, const void **out) {
    if (!vector)
        return LINNET_OK;
    ln_tensor reals = {.type = is_integer(layer) ? LINNET_FLOAT64 : LINNET_FLOAT32};
    *out = reals.data = ln_arena_alloc(l->arena, layer->cells, ln_type_size(reals.type), l->err);
    if (!reals.data)
        return LINNET_OUT_OF_MEMORY;
    for (size_t i = 0; i < layer->cells; i++)
        ln_set_real(&reals, i, ln_recurrent_weight(vector, i, i));
    return LINNET_OK;
}

/* An integer bias counts steps of the sums that it is added to. */
static linnet_status find_scaling(ln_lowering *l, double input_scale, const ln_tensor *weights, const ln_tensor *bias,
                                  size_t count, ln_sum_scaling *scaling) {
    double *scales;
    LN_NEW(scales, l->arena, bias ? 2 * count : count, l->err);
    *scaling = (ln_sum_scaling){scales, bias ? scales + count : NULL};
    for (size_t i = 0; i < count; i++) {
        scales[i] = input_scale * ln_channel_scale(weights, i);
        if (bias)
            scales[count + i] = ln_get_real(bias, i) * scales[i];
    }
    return LINNET_OK;
}

static linnet_status describe_gate(ln_lowering *l, const ln_recurrent_layer *layer, const ln_gate_tensors *tensors,
                                   ln_cell_gate *gate) {
    LN_TRY(widen(l, layer, tensors->peephole, &gate->peephole));
    LN_TRY(widen(l, layer, tensors->norm, &gate->norm));
    if (!is_integer(layer)) {
        gate->bias = tensors->norm ? tensors->bias->data : NULL;
        return LINNET_OK;
    }
    if (tensors->norm) {
        ln_sum_scaling normalized;
        LN_TRY(find_scaling(l, LN_LSTM_NORMALIZED_STEP, tensors->norm, tensors->bias, layer->cells, &normalized));
        gate->bias = normalized.biases;
    }
    LN_TRY(find_scaling(l, ln_scale(layer->input), tensors->weights, tensors->norm ? NULL : tensors->bias, layer->cells,
                        &gate->input));
    return find_scaling(l, ln_scale(layer->output_state), tensors->recurrent_weights, NULL, layer->cells,
                        &gate->recurrent);
}

linnet_status ln_describe_cells(ln_lowering *l, const ln_recurrent_layer *layer, ln_cells *cells, ln_tensor *hidden) {
    float clip = layer->cell_clip > 0 ? layer->cell_clip : INFINITY;
    *cells = (ln_cells){.is_tanh = layer->activation == LN_ACT_TANH,
                        .range = ln_activation_range(layer->activation),
                        .state_range = {-clip, clip}};
    *hidden = (ln_tensor){.type = layer->input->type};
    for (size_t g = 0; g < LN_GATE_COUNT; g++)
        if (layer->gates[g].weights)
            LN_TRY(describe_gate(l, layer, &layer->gates[g], &cells->gates[g]));
    if (!is_integer(layer))
        return LINNET_OK;
    cells->grids = ln_lstm_integer_grids(l->node, layer);
    if (layer->projection) /* It reads steps, without a zero point. */
        hidden->type = LINNET_INT16;
    else
        cells->hidden_zero = cells->grids.hidden_zero + ln_flip_offset(hidden);
    cells->hidden_size = ln_type_size(hidden->type);
    return LINNET_OK;
}

linnet_status ln_describe_projection(ln_lowering *l, const ln_recurrent_layer *layer, const ln_cells *cells,
                                     ln_projected *projected) {
    const ln_tensor *state = layer->output_state;
    ln_grid grid = ln_grid_of(state);
    double limit = ln_lstm_stored_limit(layer);
    if (limit > 0) {
        grid.low = fmax(grid.low, -limit - ln_zero(state));
        grid.high = fmin(grid.high, limit - ln_zero(state));
    }
    *projected = (ln_projected){.grid = grid, .zero = ln_native_zero(state), .size = ln_type_size(state->type)};
    return find_scaling(l, cells->grids.hidden.step, layer->projection, layer->projection_bias, layer->outputs,
                        &projected->scaling);
}
