/* The recurrent step and SVDF against the reference backend. */
#include "ops/lstm.h"
#include "support/trial.h"

enum { COUPLED = 1, PEEPHOLES = 2, PROJECTION = 4, NORMS = 8, TIME_MAJOR = 16, CLIPS = 32 };

static const flavour lstm_flavours[] = {FLOAT32, HYBRID, INT8, INT16};

static bool is_integer(const trial *t) { return t->flavour == INT8 || t->flavour == INT16; }

static int32_t scaled(trial *t, int32_t tensor, float scale, int32_t zero) {
    if (is_integer(t))
        linnet_builder_set_quantization(t->builder, tensor, &scale, &zero, 1, 0, 0, NULL);
    return tensor;
}

/* `type` and the quantization are for an integer layer. */
static int32_t variable(trial *t, linnet_type type, float scale, int32_t zero, int32_t batches, int32_t width) {
    int32_t tensor = sketch_tensor(t->builder, is_integer(t) ? type : LINNET_FLOAT32, INTS(batches, width));
    linnet_builder_set_variable(t->builder, tensor, NULL);
    return scaled(t, tensor, scale, zero);
}

static int32_t matrix(trial *t, int32_t rows, int32_t depth) { return trial_weights(t, -1, depth, INTS(rows, depth)); }

typedef struct lstm_case {
    unsigned has;
    int32_t batches, steps, depth, cells;
} lstm_case;

static void set_intermediates(trial *t, float hidden_scale, int32_t hidden_zero) {
    int32_t tensors[LN_GATE_COUNT + 1];
    for (size_t i = 0; i < LN_GATE_COUNT; i++)
        tensors[i] = scaled(t, sketch_tensor(t->builder, LINNET_INT16, INTS(1)), 0.0003f, 0);
    tensors[LN_GATE_COUNT] = scaled(t, sketch_tensor(t->builder, LINNET_INT16, INTS(1)), hidden_scale, hidden_zero);
    linnet_builder_set_intermediates(t->builder, tensors, LN_COUNT(tensors), NULL);
}

static void check_lstm(flavour kind, lstm_case c) {
    trial t = trial_begin(kind);
    const int32_t outputs = c.has & PROJECTION ? c.cells / 2 + 1 : c.cells, zero = kind == INT8 ? -3 : 0;
    const float step = kind == INT8 ? 1.0f / 130 : 1.0f / 30000;
    int32_t in[LN_LSTM_INPUT_COUNT];
    memset(in, -1, sizeof in);
    in[LN_LSTM_INPUT] = c.has & TIME_MAJOR ? trial_input(&t, INTS(c.steps, c.batches, c.depth))
                                           : trial_input(&t, INTS(c.batches, c.steps, c.depth));
    for (size_t g = c.has & COUPLED ? LN_GATE_FORGET : LN_GATE_INPUT; g < LN_GATE_COUNT; g++) {
        in[LN_LSTM_INPUT_WEIGHTS + g] = matrix(&t, c.cells, c.depth);
        in[LN_LSTM_RECURRENT_WEIGHTS + g] = matrix(&t, c.cells, outputs);
        in[LN_LSTM_BIASES + g] = trial_bias(&t, c.cells);
        if (c.has & PEEPHOLES && g != LN_GATE_CELL)
            in[LN_LSTM_PEEPHOLES + ln_min(g, 2)] = trial_weights(&t, -1, 4, INTS(c.cells));
        if (c.has & NORMS)
            in[LN_LSTM_LAYER_NORMS + g] = trial_weights(&t, -1, 4, INTS(c.cells));
    }
    if (c.has & PROJECTION) {
        in[LN_LSTM_PROJECTION] = matrix(&t, outputs, c.cells);
        in[LN_LSTM_PROJECTION_BIAS] = trial_bias(&t, outputs);
    }
    in[LN_LSTM_OUTPUT_STATE] = variable(&t, kind == INT8 ? LINNET_INT8 : LINNET_INT16, step, zero, c.batches, outputs);
    in[LN_LSTM_CELL_STATE] = variable(&t, LINNET_INT16, 0x1p-11f, 0, c.batches, c.cells);
    int32_t y = trial_node(&t, "UNIDIRECTIONAL_SEQUENCE_LSTM", in, LN_COUNT(in));
    trial_set(&t, "fused_activation_function", LINNET_ACTIVATION_TANH);
    trial_set(&t, "time_major", !!(c.has & TIME_MAJOR));
    linnet_builder_set_float(t.builder, "cell_clip", c.has & CLIPS ? 0.5f : 0, NULL);
    linnet_builder_set_float(t.builder, "proj_clip", c.has & CLIPS ? 0.4f : 0, NULL);
    if (is_integer(&t))
        set_intermediates(&t, step, zero);
    trial_check(&t, y, "lstm", "features %u, %d batches, %d cells", c.has, c.batches, c.cells);
}

static void lstms_match_with_each_feature_and_with_all(void **state) {
    (void)state;
    static const unsigned features[] = {0, COUPLED, PEEPHOLES, PROJECTION, NORMS, TIME_MAJOR | CLIPS, 63};
    for (size_t f = 0; f < LN_COUNT(lstm_flavours); f++)
        for (size_t i = 0; i < LN_COUNT(features); i++)
            check_lstm(lstm_flavours[f], (lstm_case){features[i], 2, 3, 9, 13 + 3 * (int32_t)i});
}

/* A hybrid layer of this size would round some input the other way than the reference does. */
static void lstms_match_with_many_batches_and_with_many_cells(void **state) {
    (void)state;
    static const flavour exact[] = {FLOAT32, INT8};
    for (size_t f = 0; f < LN_COUNT(exact); f++) {
        check_lstm(exact[f], (lstm_case){PEEPHOLES, 1, 5, 9, 290});
        check_lstm(exact[f], (lstm_case){TIME_MAJOR, 27, 4, 9, 19});
        check_lstm(exact[f], (lstm_case){PROJECTION, 27, 4, 9, 19});
    }
}

static void long_sums_of_int16_are_taken_in_chunks(void **state) {
    (void)state;
    check_lstm(INT16, (lstm_case){0, 2, 2, 1101, 9});
}

static void both_directions_of_an_rnn_share_one_output(void **state) {
    (void)state;
    for (int form = 0; form < 4; form++) {
        trial t = trial_begin(form & 1 ? HYBRID : FLOAT32);
        int32_t in[9] = {trial_input(&t, INTS(3, 3, 7))}, *next = in + 1;
        for (int32_t units = 5; units < 20; units += 13) {
            *next++ = matrix(&t, units, 7);
            *next++ = matrix(&t, units, units);
            *next++ = trial_bias(&t, units);
            *next++ = variable(&t, LINNET_FLOAT32, 0, 0, 3, units);
        }
        int32_t y = trial_node(&t, "BIDIRECTIONAL_SEQUENCE_RNN", in, LN_COUNT(in));
        trial_set(&t, "merge_outputs", true);
        trial_set(&t, "time_major", form >> 1);
        trial_set(&t, "fused_activation_function", form >> 1 ? LINNET_ACTIVATION_TANH : LINNET_ACTIVATION_RELU6);
        trial_check(&t, y, "rnn", "form %d", form);
    }
}

static void a_gru_gives_all_its_outputs_or_the_last(void **state) {
    (void)state;
    for (int form = 0; form < 4; form++) {
        trial t = trial_begin(FLOAT32);
        const int32_t cells = form & 1 ? 70 : 11;
        int32_t x = trial_input(&t, INTS(form & 1 ? 4 : 2, form & 1 ? 2 : 4, 7));
        int32_t first = trial_input(&t, INTS(2, cells));
        int32_t weights = matrix(&t, 3 * cells, 7), recurrent = matrix(&t, 3 * cells, cells);
        int32_t bias = trial_bias(&t, 3 * cells), recurrent_bias = trial_bias(&t, 3 * cells);
        int32_t y = trial_node(&t, "GRU", INTS(x, weights, bias, recurrent, recurrent_bias, first));
        trial_set(&t, "time_major", form & 1);
        trial_set(&t, "return_sequences", form >> 1);
        trial_check(&t, y, "gru", "form %d", form);
    }
}

/* Two nodes share the state, so that the second weighs what the first has put there. */
static void check_svdf(flavour kind, linnet_type memory_type, int32_t units, int32_t rank, int32_t memory) {
    trial t = trial_begin(kind);
    const int32_t filters = units * rank;
    int32_t past = variable(&t, memory_type, memory_type == LINNET_INT8 ? 0x1p-5f : 0x1p-7f, 2, 2, filters * memory);
    int32_t y = trial_input(&t, INTS(2, units));
    for (int i = 0; i < 2; i++) {
        int32_t features = trial_weights(&t, 0, units, INTS(filters, units)), time = matrix(&t, filters, memory);
        y = trial_node(&t, "SVDF", INTS(y, features, time, trial_bias(&t, units), past));
        trial_set(&t, "rank", rank);
    }
    trial_check(&t, y, "svdf", "%d units, rank %d, memory %d", units, rank, memory);
}

static void svdf_matches_with_memories_of_any_length(void **state) {
    (void)state;
    static const int32_t sizes[][3] = {{1, 1, 1}, {7, 2, 3}, {21, 1, 8}, {70, 3, 11}};
    for (size_t i = 0; i < LN_COUNT(sizes); i++) {
        check_svdf(FLOAT32, LINNET_FLOAT32, sizes[i][0], sizes[i][1], sizes[i][2]);
        check_svdf(HYBRID, LINNET_FLOAT32, sizes[i][0], sizes[i][1], sizes[i][2]);
        check_svdf(INT8, LINNET_INT8, sizes[i][0], sizes[i][1], sizes[i][2]);
        check_svdf(INT8, LINNET_INT16, sizes[i][0], sizes[i][1], sizes[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lstms_match_with_each_feature_and_with_all),
        cmocka_unit_test(lstms_match_with_many_batches_and_with_many_cells),
        cmocka_unit_test(long_sums_of_int16_are_taken_in_chunks),
        cmocka_unit_test(both_directions_of_an_rnn_share_one_output),
        cmocka_unit_test(a_gru_gives_all_its_outputs_or_the_last),
        cmocka_unit_test(svdf_matches_with_memories_of_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
