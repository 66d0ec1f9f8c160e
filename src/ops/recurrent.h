/* What the recurrent layers share: sequences, state, and matrix-vector products in float, hybrid and integer form. */
#ifndef LN_OPS_RECURRENT_H
#define LN_OPS_RECURRENT_H

#include "ops/dot.h"

#define LN_HYBRID_WEIGHTS (LN_BYTE_TYPES | LN_TYPE(INT4) | LN_TYPE(INT2))

/* An input of rank 2 is one step. */
typedef struct ln_sequence {
    size_t batches, steps;
    bool time_major;
} ln_sequence;

ln_sequence ln_sequence_of(const ln_tensor *input, bool time_major);

static inline size_t ln_sequence_row(ln_sequence s, size_t batch, size_t step) {
    return s.time_major ? step * s.batches + batch : batch * s.steps + step;
}

/* A vector that matrices will multiply: floats for float32 weights, else steps of `scale`. */
typedef struct ln_factor {
    size_t count;
    const float *floats;
    const int16_t *steps;
    float scale;
} ln_factor;

/* One row of a tensor, in the form that suits `weights`. `room` holds `count` elements. */
ln_factor ln_factor_of(const ln_tensor *tensor, size_t row, size_t count, const ln_tensor *weights, bool symmetric,
                       int16_t *room);
/* LiteRT ignores the zero point of weights with one scale, and cannot run those with several. */
static inline bool ln_has_row_offsets(const ln_tensor *weights) {
    return weights->quant.count > 1 && (weights->type != LINNET_UINT8 || ln_has_zero_points(weights));
}

static inline double ln_recurrent_weight(const ln_tensor *weights, size_t row, size_t index) {
    return ln_weight_value(weights, ln_has_row_offsets(weights), row, index);
}

/* The exact sum of a row of integer weights times steps. */
int64_t ln_row_steps(const ln_tensor *weights, size_t row, const ln_factor *x);
/* A row of any weights times the vector, as a real number. */
double ln_row_product(const ln_tensor *weights, size_t row, const ln_factor *x);

/* An element of a float or quantized activation tensor, as a real number. */
static inline double ln_real_value(const ln_tensor *t, size_t index) {
    return ln_is_quantized(t) ? (ln_get_real(t, index) - ln_zero(t)) * ln_scale(t) : ln_get_real(t, index);
}

/* For `check`. These take NULL for an omitted input, which is an error. */
linnet_status ln_expect_input(const ln_tensor *tensor, uint32_t types, const char *role, linnet_error *err);
linnet_status ln_expect_state(const ln_tensor *tensor, uint32_t types, const char *role, linnet_error *err);
/* For `infer`. These accept NULL. Quantized weights must have one scale, or one for each row. */
linnet_status ln_expect_matrix(const ln_tensor *tensor, size_t rows, size_t columns, const char *role,
                               linnet_error *err);
linnet_status ln_expect_vector(const ln_tensor *tensor, size_t count, const char *role, linnet_error *err);
/* A second input, if there is one, must have the batches and steps of the first. */
linnet_status ln_expect_same_steps(const ln_tensor *auxiliary, const ln_tensor *input, linnet_error *err);
/* Shapes the outputs like the input, with the given widths. With one output, they lie side by side. */
linnet_status ln_shape_recurrent_outputs(ln_node *node, size_t forward, size_t backward, linnet_error *err);

/* Each row of the input meets every matrix once. */
uint64_t ln_recurrent_multiply_adds(const ln_node *node);

/* The LSTM kernel of early converters, with one matrix for all gates. */
linnet_status ln_basic_lstm_check(const ln_node *node, linnet_error *err);
linnet_status ln_basic_lstm_infer(ln_node *node, linnet_error *err);
void ln_basic_lstm_run(const ln_node *node);

/* The values that an integer LSTM can hold at some point: whole steps from `low` to `high`. */
typedef struct ln_grid {
    double step, low, high;
} ln_grid;

static inline ln_grid ln_int16_grid(double step) { return (ln_grid){step, INT16_MIN, INT16_MAX}; }
ln_grid ln_grid_of(const ln_tensor *tensor);
/* The nearest whole number of steps, with ties away from zero. NaN gives the lowest. */
double ln_grid_steps(double value, ln_grid grid);
/* The nearest value on the grid. A zeroed grid, as float layers have, changes nothing. */
static inline double ln_snap(double value, ln_grid grid) {
    return grid.step != 0 ? ln_grid_steps(value, grid) * grid.step : value;
}
/* Stores a real number in a float or quantized tensor. */
void ln_store_value(ln_tensor *tensor, size_t index, double value);

#endif
