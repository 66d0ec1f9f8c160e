/* The steps that move data, and the 3-D convolutions, against the reference. */
#include "base/base.h"
#include "base/cpu.h"
#include "support/trial.h"

static const flavour flavours[] = {FLOAT32, INT8, UINT8, INT16};
#define EACH_FLAVOUR(f) for (const flavour *(f) = flavours; (f) < flavours + LN_COUNT(flavours); (f)++)

#if LN_ARCH_X86
enum { WITH_SHUFFLES = LN_CPU_AVX2 };
#else
enum { WITH_SHUFFLES = LN_CPU_NEON };
#endif

static int32_t between(trial *t, int32_t low, int32_t high) {
    return low + (int32_t)trial_random(t, (uint32_t)(high - low + 1));
}

static int32_t shaped_ints(trial *t, const int32_t *values, const int32_t *dims, size_t rank) {
    return sketch_constant(t->builder, LINNET_INT32, values, dims, rank);
}

/* The lengths leave every kind of remainder behind the last whole repeat. */
static void small_elements_are_shuffled(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t form = 0; form < 24; form++) {
            trial t = trial_begin(*f);
            t.least_features = WITH_SHUFFLES;
            int32_t length = between(&t, 200, 300), few = 2 + form / 6 % 2, y;
            int32_t x = form % 6 ? trial_input(&t, INTS(2, length, few)) : trial_input(&t, INTS(2, few, length));
            if (form % 6 < 2)
                y = trial_move(&t, "TRANSPOSE", INTS(x, trial_ints(&t, INTS(0, 2, 1))));
            else if (form % 6 == 2)
                y = trial_move(&t, "REVERSE_V2", INTS(x, trial_ints(&t, INTS(2))));
            else if (form % 6 == 3)
                y = trial_move(&t, "REVERSE_V2", INTS(x, trial_ints(&t, INTS(1, 2))));
            else if (form % 6 == 4)
                y = trial_move(&t, "SLICE", INTS(x, trial_ints(&t, INTS(0, 0, 1)), trial_ints(&t, INTS(2, length, 1))));
            else
                y = trial_move(&t, "TILE",
                               INTS(trial_move(&t, "RESHAPE", INTS(x, trial_ints(&t, INTS(-1, 1)))),
                                    trial_ints(&t, INTS(1, 3 + form))));
            trial_check(&t, y, "strided copy, shuffled", "form %d, length %d", form, length);
        }
    }
}

static void any_slice_of_any_transpose_matches(void **state) {
    (void)state;
    enum { RANK = 4 };
    EACH_FLAVOUR(f) {
        for (int32_t round = 0; round < 60; round++) {
            trial t = trial_begin(*f);
            int32_t dims[RANK], order[RANK], begins[RANK], steps[RANK];
            for (int32_t d = 0; d < RANK; d++) {
                dims[d] = d == round % RANK ? between(&t, 20, 150) : between(&t, 1, d == round / RANK % RANK ? 15 : 4);
                int32_t other = between(&t, 0, d);
                order[d] = d;
                order[d] = order[other];
                order[other] = d;
                steps[d] = (const int32_t[]){1, 1, 1, -1, 2, -3}[trial_random(&t, 6)];
                begins[d] = steps[d] < 0 ? -1 : 0;
            }
            int32_t x = trial_input(&t, dims, RANK);
            if (round % 3)
                x = trial_move(&t, "TRANSPOSE", INTS(x, trial_ints(&t, order, RANK)));
            if (round % 3 < 2) {
                int32_t first = trial_ints(&t, begins, RANK);
                x = trial_move(&t, "STRIDED_SLICE", INTS(x, first, first, trial_ints(&t, steps, RANK)));
                trial_set(&t, "end_mask", (1 << RANK) - 1);
            }
            trial_check(&t, x, "", "round %d", round);
        }
    }
}

static void narrow_elements_are_transposed_in_small_squares(void **state) {
    (void)state;
    for (flavour f = INT8; f <= INT16; f++)
        for (int32_t side = f == INT16 ? 4 : 8, few = side; few < 2 * side; few++) {
            trial t = trial_begin(f);
            int32_t many = between(&t, side, 40);
            int32_t x = few % 2 ? trial_input(&t, INTS(few, 3, many)) : trial_input(&t, INTS(many, 3, few));
            x = trial_move(&t, "TRANSPOSE", INTS(x, trial_ints(&t, INTS(2, 1, 0))));
            trial_check(&t, x, "transpose", "%d by %d", few, many);
        }
}

static void any_axes_are_padded(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t round = 0; round < 40; round++) {
            trial t = trial_begin(*f);
            int32_t rank = 1 + round % 5, dims[5], margins[5][2];
            for (int32_t d = 0; d < rank; d++) {
                dims[d] = between(&t, 3, d == rank - 1 ? 20 : 5);
                bool padded = trial_random(&t, 2);
                margins[d][0] = padded ? between(&t, 0, 2) : 0;
                margins[d][1] = padded ? between(&t, 0, 2) : 0;
            }
            int32_t x = trial_input(&t, dims, (size_t)rank), list = shaped_ints(&t, margins[0], INTS(rank, 2));
            int32_t y = trial_move(&t, round % 2 ? "MIRROR_PAD" : "PAD", INTS(x, list));
            if (round % 2)
                trial_set(&t, "mode", round / 2 % 2);
            trial_check(&t, y, "pad", "round %d", round);
        }
    }
}

static void pictures_shrink(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t channels = 1; channels <= 70; channels += channels < 6 ? 1 : 16) {
            trial t = trial_begin(*f);
            int32_t x = trial_input(&t, INTS(2, 9, 47, channels)), size = trial_ints(&t, INTS(4, between(&t, 2, 11)));
            bool nearest = trial_random(&t, 3) == 0;
            int32_t y = trial_move(&t, nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR", INTS(x, size));
            trial_check(&t, y, nearest ? "nearest" : "bilinear", "%d channels", channels);
        }
    }
}

static void blocks_move_between_space_and_batch(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t round = 0; round < 16; round++) {
            trial t = trial_begin(*f);
            bool to_batch = round % 2;
            int32_t spatial = round % 8 < 2 ? 1 : 2, dims[4] = {2}, block[2], margins[2][2];
            for (int32_t i = 0; i < spatial; i++) {
                int32_t blocks = between(&t, 7, 9);
                block[i] = between(&t, 1, 3);
                margins[i][0] = between(&t, 0, 4);
                margins[i][1] = between(&t, 0, 2);
                dims[i + 1] = to_batch ? blocks * block[i] - margins[i][0] - margins[i][1] : blocks;
                dims[0] *= to_batch ? 1 : block[i];
            }
            dims[spatial + 1] = between(&t, 1, 20);
            int32_t x = trial_input(&t, dims, (size_t)spatial + 2), shape = trial_ints(&t, block, (size_t)spatial);
            int32_t y = trial_move(&t, to_batch ? "SPACE_TO_BATCH_ND" : "BATCH_TO_SPACE_ND",
                                   INTS(x, shape, shaped_ints(&t, margins[0], INTS(spatial, 2))));
            trial_check(&t, y, to_batch ? "space to batch" : "batch to space", "round %d", round);
        }
    }
}

enum { MOST_INDICES = 120 };

/* Each is below its entry of `limits`, which repeat. */
static int32_t random_indices(trial *t, const int32_t *limits, size_t depth, const int32_t *dims, size_t rank) {
    int32_t values[MOST_INDICES];
    for (size_t i = 0; i < MOST_INDICES; i++)
        values[i] = between(t, 0, limits[i % depth] - 1);
    return shaped_ints(t, values, dims, rank);
}

static void gathers_match_on_any_axis(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t round = 0; round < 30; round++) {
            trial t = trial_begin(*f);
            const int32_t dims[] = {2, between(&t, 2, 40), between(&t, 1, 5), between(&t, 1, round % 4 ? 9 : 70)};
            int32_t x = trial_input(&t, dims, 4), axis = 1 + round % 3, picks = between(&t, 1, round % 2 ? 4 : 30), y;
            if (round < 24) {
                y = trial_move(&t, "GATHER", INTS(x, random_indices(&t, dims + axis, 1, INTS(2, picks))));
                trial_set(&t, "axis", axis);
                trial_set(&t, "batch_dims", round / 12);
            } else {
                int32_t indices = random_indices(&t, dims, (size_t)axis + 1, INTS(picks, axis + 1));
                y = trial_move(&t, "GATHER_ND", INTS(x, indices));
            }
            trial_check(&t, y, "gather", "round %d", round);
        }
    }
}

/* Odd lengths start every other row of 4 bits within a byte. */
static void lookups_dequantize_rows_of_any_length(void **state) {
    (void)state;
    enum { ROWS = 5, LONGEST = 200 };
    for (int32_t length = 1; length <= LONGEST; length += 9)
        for (int narrow = 0; narrow < 2; narrow++) {
            trial t = trial_begin(FLOAT32);
            uint8_t bytes[ROWS * LONGEST];
            for (size_t i = 0; i < sizeof bytes; i++)
                bytes[i] = (uint8_t)trial_random(&t, 256);
            int32_t table = sketch_constant(t.builder, narrow ? LINNET_INT4 : LINNET_INT8, bytes, INTS(ROWS, length));
            linnet_builder_set_quantization(t.builder, table, (const float[ROWS]){0.5f, 0.25f, 0.3f, 1, 0.7f},
                                            (const int32_t[ROWS]){0, 3, -2, 0, 1}, ROWS, 0, 0, NULL);
            /* The trial's inputs are floats from -2 to 2, which makes ids from 0 to 4 that no pass can foresee. */
            int32_t ids = sketch_node(t.builder, "CAST", LINNET_INT32,
                                      INTS(trial_node(&t, "SQUARE", INTS(trial_input(&t, INTS(12))))));
            int32_t y = trial_node(&t, "EMBEDDING_LOOKUP", INTS(ids, table));
            trial_check(&t, y, "gather and dequantize", "rows of %d, %s", length, narrow ? "int4" : "int8");
        }
}

static void scatters_add_up_repeated_indices(void **state) {
    (void)state;
    for (int32_t length = 1; length <= 35; length++) {
        trial t = trial_begin(FLOAT32);
        int32_t updates = trial_input(&t, INTS(40, length)), y;
        if (length % 2) {
            int32_t indices = random_indices(&t, INTS(3, 5), INTS(40, 2));
            y = trial_move(&t, "SCATTER_ND", INTS(indices, updates, trial_ints(&t, INTS(3, 5, length))));
        } else {
            int32_t ids[40];
            for (size_t i = 0; i < LN_COUNT(ids); i++)
                ids[i] = between(&t, length % 4 ? 0 : -2, 8);
            y = trial_move(&t, "UNSORTED_SEGMENT_SUM",
                           INTS(updates, trial_ints(&t, ids, 40), trial_ints(&t, INTS(11))));
        }
        trial_check(&t, y, "scatter", "rows of %d", length);
    }
}

static void convolutions_match_in_three_dimensions(void **state) {
    (void)state;
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d_factor", "dilation_h_factor", "dilation_w_factor"};
    for (int32_t round = 0; round < 48; round++) {
        trial t = trial_begin(FLOAT32);
        t.weights_are_inputs = round % 7 == 0;
        t.cache_bytes = round % 3 ? 0 : 4096;
        bool transposed = round % 2, same = round / 2 % 2;
        int32_t inputs = between(&t, 1, 18), outputs = between(&t, 1, round % 5 ? 20 : 3);
        int32_t large[5] = {1 + round % 3 / 2}, small[5] = {large[0]}, filter[5], stride[3], dilation[3];
        for (int32_t d = 0; d < 3; d++) {
            filter[d] = round < 4 ? 1 : between(&t, 1, 3);
            stride[d] = round < 2 ? 1 : between(&t, 1, 2);
            dilation[d] = between(&t, 2, 4) / 2;
            large[d + 1] = between(&t, 5, d == 2 && round % 5 == 0 ? 30 : 7);
            small[d + 1] = (large[d + 1] - 1 - (same ? 0 : (filter[d] - 1) * dilation[d])) / stride[d] + 1;
        }
        filter[3] = large[4] = transposed ? outputs : inputs;
        filter[4] = small[4] = transposed ? inputs : outputs;
        int32_t x = trial_input(&t, transposed ? small : large, 5);
        int32_t weights = trial_weights(&t, transposed ? 3 : 4, 27 * inputs, filter, 5);
        int32_t bias = round % 3 ? trial_bias(&t, outputs) : -1;
        int32_t y = transposed ? trial_node(&t, "CONV_3D_TRANSPOSE", INTS(trial_ints(&t, large, 5), weights, x, bias))
                               : trial_node(&t, "CONV_3D", INTS(x, weights, bias));
        for (int32_t d = 0; d < 3; d++) {
            trial_set(&t, strides[d], stride[d]);
            trial_set(&t, dilations[d], dilation[d]);
        }
        trial_set(&t, "padding", !same);
        trial_set(&t, "fused_activation_function", round / 4 % 2 ? LINNET_ACTIVATION_RELU : LINNET_ACTIVATION_NONE);
        trial_check(&t, y, transposed ? "col2im" : "", "round %d", round);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_elements_are_shuffled),
        cmocka_unit_test(any_slice_of_any_transpose_matches),
        cmocka_unit_test(narrow_elements_are_transposed_in_small_squares),
        cmocka_unit_test(any_axes_are_padded),
        cmocka_unit_test(pictures_shrink),
        cmocka_unit_test(blocks_move_between_space_and_batch),
        cmocka_unit_test(gathers_match_on_any_axis),
        cmocka_unit_test(lookups_dequantize_rows_of_any_length),
        cmocka_unit_test(scatters_add_up_repeated_indices),
        cmocka_unit_test(convolutions_match_in_three_dimensions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
