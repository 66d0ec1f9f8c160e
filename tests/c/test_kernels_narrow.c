/* The formats that keep weights of 2, 4 or 8 bits as narrow as the file has them, against the reference. */
#include <math.h>
#include <stdlib.h>

#include "support/trial.h"

typedef enum use { BY_HYBRID, BY_INT8, BY_FLOATS, USE_COUNT } use;
static const flavour flavours[] = {HYBRID, INT8, FLOAT32};
static const char *const matmul_names[] = {"matmul hybrid, narrow weights", "matmul q8, narrow weights",
                                           "matmul f32, narrow weights"};

typedef struct narrow {
    use use;
    linnet_type type;
    int32_t block; /* 0 for a scale for each channel. */
    bool zero_points;
} narrow;

static int32_t narrow_weights(trial *t, narrow n, int channel_axis, const int32_t *dims, size_t rank) {
    size_t count = 1, bits = linnet_type_bits(n.type), channels = (size_t)dims[channel_axis];
    for (size_t i = 0; i < rank; i++)
        count *= (size_t)dims[i];
    size_t bytes = (count * bits + 7) / 8, groups = n.block ? count / (size_t)n.block : channels;
    uint8_t *data = malloc(bytes);
    float *scales = malloc(groups * sizeof *scales);
    int32_t *zeros = malloc(groups * sizeof *zeros);
    for (size_t i = 0; i < bytes; i++)
        data[i] = t->extreme_bytes ? (uint8_t)(bits == 2   ? 0x55
                                               : bits == 4 ? 0x77
                                                           : 0x7f)
                                   : (uint8_t)trial_random(t, 256);
    int32_t values = 1 << bits, lowest = n.type == LINNET_UINT4 || n.type == LINNET_UINT8 ? 0 : -values / 2;
    float scale = 2 / sqrtf((float)count / (float)channels) / (float)values;
    for (size_t i = 0; i < groups; i++) {
        scales[i] = scale * (1 + (float)trial_random(t, 100) / 100);
        zeros[i] = n.use == BY_INT8 ? -1 : lowest + (int32_t)trial_random(t, (uint32_t)values);
    }
    int32_t weights = sketch_tensor(t->builder, n.type, dims, rank);
    linnet_builder_set_constant(t->builder, weights, data, bytes, NULL);
    linnet_builder_set_quantization(t->builder, weights, scales, n.zero_points ? zeros : NULL, groups,
                                    n.block ? 0 : channel_axis, n.block, NULL);
    free(data);
    free(scales);
    free(zeros);
    return n.use == BY_FLOATS ? sketch_node(t->builder, "DEQUANTIZE", LINNET_FLOAT32, INTS(weights)) : weights;
}

static void check_dense_layer(trial t, narrow n, int32_t rows, int32_t depth, int32_t columns) {
    t.cache_bytes = 64 << 10;
    int32_t x = trial_input(&t, INTS(rows, depth)), w = narrow_weights(&t, n, 0, INTS(columns, depth));
    int32_t y = trial_node(&t, "FULLY_CONNECTED", INTS(x, w, trial_bias(&t, columns)));
    trial_set(&t, "fused_activation_function", columns % 3 ? LINNET_ACTIVATION_NONE : LINNET_ACTIVATION_RELU);
    trial_check(&t, y, matmul_names[n.use], "%s, block %d, %s zero points, %d x %d x %d", linnet_type_name(n.type),
                n.block, n.zero_points ? "with" : "no", rows, depth, columns);
}

static void channels_match_for_one_row_and_for_many_at_ragged_sizes(void **state) {
    (void)state;
    static const linnet_type types[] = {LINNET_INT2, LINNET_INT4};
    for (use u = 0; u < USE_COUNT; u++)
        for (size_t type = 0; type < 2; type++)
            for (int32_t rows = 1; rows <= 9; rows++) {
                const narrow n = {u, types[type], 0, rows % 2 == 0};
                check_dense_layer(trial_begin(flavours[u]), n, rows, 64 + 13 * (rows - 1), 1 + rows * 17 % 80);
                check_dense_layer(trial_begin(flavours[u]), n, rows * rows, 1301, 66);
            }
}

static void bytes_stay_bytes_if_they_have_zero_points_or_stand_for_floats(void **state) {
    (void)state;
    for (int32_t rows = 1; rows <= 7; rows += 3)
        for (int is_unsigned = 0; is_unsigned < 2; is_unsigned++) {
            linnet_type type = is_unsigned ? LINNET_UINT8 : LINNET_INT8;
            check_dense_layer(trial_begin(HYBRID), (narrow){BY_HYBRID, type, 0, true}, rows, 5 + 30 * rows, 37);
            check_dense_layer(trial_begin(FLOAT32), (narrow){BY_FLOATS, type, 0, rows > 1}, rows, 65 + rows, 37);
        }
}

static void blocks_of_any_length_match(void **state) {
    (void)state;
    static const linnet_type types[] = {LINNET_INT2, LINNET_INT4, LINNET_UINT4, LINNET_INT8};
    static const int32_t blocks[] = {32, 128, 16, 3, 40};
    for (use u = BY_HYBRID; u < USE_COUNT; u += BY_FLOATS)
        for (size_t type = 0; type < 4; type++)
            for (size_t b = 0; b < 5; b++) {
                const narrow n = {u, types[type], blocks[b], (type + b) % 2};
                int32_t depth = blocks[b] * (2 + 64 / blocks[b]);
                check_dense_layer(trial_begin(flavours[u]), n, 1, depth, 35);
                check_dense_layer(trial_begin(flavours[u]), n, 6, depth, 70);
            }
}

/* Without byte dot products, 32 terms are summed in 16 bits. */
static void the_greatest_weights_and_inputs_do_not_overflow(void **state) {
    (void)state;
    static const linnet_type types[] = {LINNET_INT2, LINNET_INT4, LINNET_INT8};
    for (size_t type = 0; type < 3; type++)
        for (int32_t rows = 1; rows <= 4; rows += 3) {
            trial t = trial_begin(HYBRID);
            t.extreme_bytes = true;
            t.least_input = 1.999f;
            check_dense_layer(t, (narrow){BY_HYBRID, types[type], 64, false}, rows, 128, 20);
        }
}

static void convolutions_match_at_their_borders(void **state) {
    (void)state;
    static const char *const names[] = {"conv hybrid, narrow weights", "conv q8, narrow weights", "conv f32"};
    for (use u = 0; u < USE_COUNT; u++)
        for (int32_t depth = 9; depth <= 32; depth += 23) {
            trial t = trial_begin(flavours[u]);
            int32_t x = trial_input(&t, INTS(2, 7, 9, depth));
            int32_t w = narrow_weights(&t, (narrow){u, LINNET_INT4, 0, depth % 2}, 0, INTS(21, 3, 3, depth));
            int32_t y = trial_node(&t, "CONV_2D", INTS(x, w, trial_bias(&t, 21)));
            trial_set(&t, "stride_h", 2);
            trial_set(&t, "stride_w", 1);
            trial_check(&t, y, names[u], "depth %d", depth);
        }
}

static void batched_products_match_either_way_round(void **state) {
    (void)state;
    for (use u = 0; u < USE_COUNT; u++)
        for (int transposed = 0; transposed < 2; transposed++) {
            trial t = trial_begin(flavours[u]);
            const narrow n = {u, LINNET_INT4, 0, false};
            int32_t x = trial_input(&t, INTS(3, 5, 71));
            int32_t w =
                transposed ? narrow_weights(&t, n, 1, INTS(3, 19, 71)) : narrow_weights(&t, n, 2, INTS(3, 71, 19));
            int32_t y = trial_node(&t, "BATCH_MATMUL", INTS(x, w));
            trial_set(&t, "adj_y", transposed);
            trial_check(&t, y, matmul_names[u], "transposed: %d", transposed);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(channels_match_for_one_row_and_for_many_at_ragged_sizes),
        cmocka_unit_test(bytes_stay_bytes_if_they_have_zero_points_or_stand_for_floats),
        cmocka_unit_test(blocks_of_any_length_match),
        cmocka_unit_test(the_greatest_weights_and_inputs_do_not_overflow),
        cmocka_unit_test(convolutions_match_at_their_borders),
        cmocka_unit_test(batched_products_match_either_way_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
