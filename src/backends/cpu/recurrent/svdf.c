/* SVDF. The product step gives the new features. This step puts them into the state, and weighs that over time. */
#include "ops/svdf.h"
#include "backends/cpu/recurrent/matrices.h"

/* Its pixels are the batches, and its channels the outputs. */
typedef struct svdf_step {
    ln_step step;
    size_t rank, memory;
    const void *time_weights; /* Floats, or int16 in an integer layer. */
    const void *biases;       /* Floats, or uint32_t with the state's zero point taken out. */
    int32_t activation;

    /* For an integer layer. */
    const float *feature_multipliers;
    float multiplier;
    ln_rounding state_rounding, rounding;
} svdf_step;

enum { FEATURES, STATE };

/* Moves the features of some filters one place towards the oldest, and gives the first filter's. Each one's newest is
 * then left to be replaced. */
static void *forget_oldest(const svdf_step *s, const ln_tile *tile, size_t batch, ln_span filters) {
    size_t size = s->step.in[STATE].value.size;
    char *state = (char *)ln_source_at(tile->in[STATE], batch) + filters.first * s->memory * size;
    return memmove(state, state + size, (ln_length(filters) * s->memory - 1) * size);
}

static ln_span filters_of(const svdf_step *s, const ln_tile *tile) {
    return (ln_span){tile->channels.first * s->rank, tile->channels.end * s->rank};
}

static void run_floats(const ln_step *step, const ln_tile *tile) {
    const svdf_step *s = (const svdf_step *)step;
    const ln_span filters = filters_of(s, tile), units = tile->channels;
    const ln_range range = ln_activation_range(s->activation);
    const float *biases = s->biases, *weights = (const float *)s->time_weights + filters.first * s->memory;
    for (size_t batch = tile->pixels.first; batch < tile->pixels.end; batch++) {
        const float *features = (const float *)ln_source_at(tile->in[FEATURES], batch) + filters.first;
        float *state = forget_oldest(s, tile, batch, filters), *out = (float *)ln_target_from(tile->out, batch).data;
        for (size_t i = 0; i < ln_length(filters); i++)
            state[(i + 1) * s->memory - 1] = features[i];
        step->kernels->recurrent.dots_f32(out + units.first, state, weights, ln_length(units), s->rank * s->memory);
        for (size_t i = units.first; i < units.end; i++)
            out[i] = s->activation < LN_ACT_TANH ? ln_clamp_float(out[i] + biases[i], range)
                                                 : ln_activate(out[i] + biases[i], s->activation);
    }
}

/* Gives the filters' state as int16. One of int8 is widened into `room`. */
static const int16_t *remember_integers(const svdf_step *s, const ln_tile *tile, size_t batch, int32_t *steps,
                                        int16_t *room) {
    const ln_span filters = filters_of(s, tile);
    const size_t memory = s->memory, count = ln_length(filters);
    s->step.kernels->recurrent.requantize_sums(steps,
                                               (const double *)ln_source_at(tile->in[FEATURES], batch) + filters.first,
                                               s->feature_multipliers + filters.first, count, s->state_rounding);
    void *state = forget_oldest(s, tile, batch, filters);
    if (s->step.in[STATE].value.size == sizeof(int16_t)) {
        for (size_t i = 0; i < count; i++)
            ((int16_t *)state)[(i + 1) * memory - 1] = (int16_t)steps[i];
        return state;
    }
    for (size_t i = 0; i < count; i++)
        ((int8_t *)state)[(i + 1) * memory - 1] = (int8_t)steps[i];
    for (size_t i = 0; i < count * memory; i++)
        room[i] = (int16_t)((const int8_t *)state)[i];
    return room;
}

static void run_integers(const ln_step *step, const ln_tile *tile) {
    const svdf_step *s = (const svdf_step *)step;
    const size_t first = tile->channels.first, count = ln_length(tile->channels), length = s->rank * s->memory;
    int32_t *words = (int32_t *)tile->scratch;
    int16_t *room = (int16_t *)(words + step->channels * s->rank);
    for (size_t batch = tile->pixels.first; batch < tile->pixels.end; batch++) {
        const int16_t *state = remember_integers(s, tile, batch, words, room);
        step->kernels->recurrent.dots_i16((uint32_t *)words, state, (const int16_t *)s->time_weights + first * length,
                                          count, length);
        step->kernels->recurrent.requantize_dots((ln_q8 *)ln_target_from(tile->out, batch).data + first, words,
                                                 (const int32_t *)s->biases + first, count, s->multiplier, s->rounding);
    }
}

static linnet_status prepare_floats(ln_lowering *l, const ln_node *node, svdf_step *s) {
    const ln_tensor *time = node->in[LN_SVDF_TIME_WEIGHTS], *bias = node->in[LN_SVDF_BIAS];
    float *weights, *biases;
    LN_NEW(weights, l->arena, ln_count(time), l->err);
    LN_NEW(biases, l->arena, s->step.channels, l->err);
    for (size_t i = 0, count = ln_count(time); i < count; i++)
        weights[i] = (float)ln_recurrent_weight(time, i / s->memory, i);
    if (bias)
        memcpy(biases, bias->data, bias->bytes);
    s->time_weights = weights;
    s->biases = biases;
    return LINNET_OK;
}

static linnet_status prepare_integers(ln_lowering *l, const ln_node *node, svdf_step *s) {
    const ln_tensor *time = node->in[LN_SVDF_TIME_WEIGHTS], *bias = node->in[LN_SVDF_BIAS];
    const ln_tensor *state = node->in[LN_SVDF_STATE];
    size_t units = s->step.channels, filters = units * s->rank, length = s->rank * s->memory;
    int16_t *weights;
    uint32_t *biases;
    float *multipliers;
    LN_NEW(weights, l->arena, ln_count(time), l->err);
    LN_NEW(biases, l->arena, units, l->err);
    LN_NEW(multipliers, l->arena, filters, l->err);
    for (size_t unit = 0; unit < units; unit++) {
        biases[unit] = bias ? (uint32_t)ln_get_int(bias, unit) : 0;
        for (size_t i = unit * length; i < (unit + 1) * length; i++) {
            weights[i] = (int16_t)ln_get_int(time, i);
            biases[unit] -= (uint32_t)(ln_zero(state) * weights[i]);
        }
    }
    for (size_t i = 0; i < filters; i++)
        multipliers[i] = ln_multiplier(ln_scale(node->in[LN_SVDF_INPUT]),
                                       ln_channel_scale(node->in[LN_SVDF_FEATURE_WEIGHTS], i), ln_scale(state));
    s->time_weights = weights;
    s->biases = biases;
    s->feature_multipliers = multipliers;
    s->multiplier = ln_multiplier(ln_scale(state), ln_scale(time), ln_scale(node->out[0]));
    s->state_rounding = ln_rounding_for(state, LN_ACT_NONE);
    s->rounding = ln_native_rounding(node->out[0], LN_ACT_NONE);
    s->step.scratch_bytes = filters * sizeof(int32_t) + ln_count(time) * sizeof(int16_t);
    return LINNET_OK;
}

static ln_matrices feature_matrix(const ln_node *node) {
    const ln_tensor *weights = node->in[LN_SVDF_FEATURE_WEIGHTS];
    return (ln_matrices){.input = node->in[LN_SVDF_INPUT],
                         .symmetric = !((const ln_svdf_attrs *)node->attrs)->asymmetric_quantize_inputs,
                         .columns = (size_t)weights->shape.dims[0],
                         .each = {{.weights = weights}},
                         .count = 1,
                         .name = node->out[0]->type == LINNET_FLOAT32 ? "svdf f32" : "svdf q8"};
}

static const char *declines(const ln_node *node) {
    const ln_tensor *bias = node->in[LN_SVDF_BIAS];
    if (!node->in[LN_SVDF_TIME_WEIGHTS]->constant || (bias && !bias->constant))
        return "its weights are not constant";
    const ln_matrices features = feature_matrix(node);
    return ln_declines_matrices(&features);
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    enum { FILTER_CYCLES = 6, UNIT_GRANULE = 64 };
    const ln_svdf_attrs *attrs = node->attrs;
    const ln_matrices matrix = feature_matrix(node);
    const ln_tensor *time = node->in[LN_SVDF_TIME_WEIGHTS];
    bool is_float = matrix.input->type == LINNET_FLOAT32;
    ln_value in, features, state, out;
    LN_TRY(ln_read_value(l, matrix.input, &in));
    LN_TRY(ln_multiply_by_matrices(l, &matrix, &in, NULL, &features));
    LN_TRY(ln_update_variable(l, node->in[LN_SVDF_STATE], ln_count(time), &state));
    LN_TRY(ln_write_value(l, node->out[0], &out));

    svdf_step *s;
    LN_ADD_STEP(s, l, matrix.name, is_float ? run_floats : run_integers, &out);
    s->step.in[FEATURES] = (ln_operand){features, LN_ALL_PIXELS, false};
    s->step.in[STATE] = (ln_operand){state, LN_ALL_PIXELS, false};
    s->step.opaque = true;
    s->step.channel_granule = UNIT_GRANULE;
    s->step.weight_bytes = time->bytes;
    s->step.cycles = ln_vector_cycles(l, &state, 4) + FILTER_CYCLES * (double)(features.pixels * features.channels);
    s->rank = (size_t)attrs->rank;
    s->memory = ln_shape_last(&time->shape);
    s->activation = attrs->activation;
    return is_float ? prepare_floats(l, node, s) : prepare_integers(l, node, s);
}

const ln_rule ln_svdf_rule = {declines, lower, NULL};
