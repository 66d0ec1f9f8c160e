/* The kernels that keep channels apart, against the reference. Vectors hold up to 64 channels, so counts from 1 to 65
 * meet every remainder. */
#include "base/base.h"
#include "support/trial.h"

static const flavour flavours[] = {FLOAT32, INT8, UINT8, INT16};
#define EACH_PLAIN_FLAVOUR(f) for (const flavour *(f) = flavours; *(f) != INT16; (f)++)
#define EACH_FLAVOUR(f) for (const flavour *(f) = flavours; (f) < flavours + LN_COUNT(flavours); (f)++)

static void depthwise_matches_on_every_remainder(void **state) {
    (void)state;
    static const trial_window windows[] = {{3, 3, 1, 1, true},  {3, 3, 2, 1, true}, {5, 5, 1, 1, true},
                                           {5, 5, 2, 1, false}, {3, 3, 1, 2, true}, {2, 3, 1, 1, false},
                                           {1, 7, 2, 1, true},  {7, 7, 1, 1, true}, {7, 7, 2, 1, true}};
    for (flavour f = 0; f < FLAVOUR_COUNT; f++)
        for (int32_t channels = 2; channels <= 71; channels += f == FLOAT16_WEIGHTS || f == HYBRID ? 9 : 1) {
            trial t = trial_begin(f);
            t.weights_are_inputs = channels % 10 == 0 && f != FLOAT16_WEIGHTS;
            int32_t width = 5 + (int32_t)trial_random(&t, 8),
                    x = trial_input(&t, INTS(1 + channels % 2, 6, width, channels));
            int32_t y = trial_depthwise(&t, x, windows[(size_t)channels % LN_COUNT(windows)], channels);
            trial_set(&t, "fused_activation_function", channels % 3 ? LINNET_ACTIVATION_NONE : LINNET_ACTIVATION_RELU);
            trial_check(&t, y, "depthwise", "%d channels", channels);
        }
}

static void depthwise_takes_long_rows_and_multipliers(void **state) {
    (void)state;
    static const int32_t channels[][2] = {{2, 2}, {8, 8}, {24, 24}, {96, 96}, {5, 15}, {1, 20}};
    for (flavour f = 0; f < FLAVOUR_COUNT; f++)
        for (size_t i = 0; i < LN_COUNT(channels); i++) {
            trial t = trial_begin(f);
            int32_t x = trial_input(&t, INTS(1, 4, 37, channels[i][0]));
            int32_t y = trial_depthwise(&t, x, (trial_window){3, 3, 1, 1, true}, channels[i][1]);
            trial_check(&t, y, channels[i][0] == 1 ? "conv" : "depthwise", "%d to %d channels", channels[i][0],
                        channels[i][1]);
        }
}

static void a_product_and_its_sum_are_one_step(void **state) {
    (void)state;
    for (int32_t channels = 33; channels <= 50; channels++) {
        trial t = trial_begin(FLOAT32);
        int32_t a = trial_input(&t, INTS(5, channels % 3 == 1 ? 1 : channels)),
                b = trial_input(&t, INTS(channels % 2 ? 5 : 1, channels % 3 == 2 ? 1 : channels));
        int32_t c = trial_input(&t, INTS(channels % 4 ? 5 : 1, channels)),
                y = trial_node(&t, "ADD", INTS(c, trial_node(&t, "MUL", INTS(a, b))));
        trial_set(&t, "fused_activation_function", LINNET_ACTIVATION_RELU);
        trial_check(&t, y, "multiply-add", "%d channels", channels);
    }
}

static void short_rows_match_against_one_that_stays(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t channels = 2; channels <= 24; channels += channels < 8 ? 1 : 8) {
            trial t = trial_begin(*f);
            int32_t many = trial_input(&t, INTS(400 + channels, channels)), one = trial_input(&t, INTS(channels));
            trial_check(&t, trial_node(&t, "SUB", INTS(channels % 2 ? many : one, channels % 2 ? one : many)), "",
                        "%d channels", channels);
        }
    }
}

static void a_swish_is_one_step(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        trial t = trial_begin(*f);
        t.absent_kernel = "multiply";
        t.least_input = -12;
        int32_t x = trial_input(&t, INTS(3, 700)), gate = trial_node(&t, "LOGISTIC", INTS(x));
        trial_check(&t, trial_node(&t, "TANH", INTS(trial_node(&t, "MUL", INTS(gate, x)))),
                    *f == FLOAT32 ? "swish" : "table", "swish");
    }
}

/* Tables are shared through their description, which must tell these apart. */
static void wide_tables_differ_by_constants_attributes_and_order(void **state) {
    (void)state;
    trial t = trial_begin(INT16);
    t.absent_kernel = "add";
    int32_t x = trial_input(&t, INTS(1, 1100)), parts[4];
    for (int32_t i = 0; i < 4; i++) {
        int32_t constant = sketch_constant(t.builder, LINNET_INT16, &(int16_t){i == 1 ? 900 : 5000}, NO_INTS);
        linnet_builder_set_quantization(t.builder, constant, &(float){0x1p-14f}, NULL, 1, 0, 0, NULL);
        parts[i] =
            trial_move(&t, "GELU", INTS(trial_move(&t, "SUB", INTS(i == 2 ? constant : x, i == 2 ? x : constant))));
        trial_set(&t, "approximate", i == 3);
    }
    trial_check(&t, trial_move(&t, "CONCATENATION", parts, LN_COUNT(parts)), "table q16", "four tables");
}

static void binary_operators_match_with_every_broadcast(void **state) {
    (void)state;
    static const char *const ops[] = {"ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "PRELU", "DIV", "SQUARED_DIFFERENCE"};
    EACH_FLAVOUR(f) {
        for (size_t op = 0; op < LN_COUNT(ops) - (*f == INT16); op++)
            for (int32_t channels = 1; channels <= 65; channels += op ? 7 : 1) {
                trial t = trial_begin(*f);
                t.least_input = op == 6 ? 0.25f : -2;
                int32_t dims[2][4] = {{2, 3, 2, channels}, {2, 3, 2, channels}};
                for (size_t d = 0; d < 4; d++)
                    if (trial_random(&t, 3) == 0)
                        dims[op == 5 ? 1 : trial_random(&t, 2)][d] = 1;
                int32_t a = trial_input(&t, dims[0], 4), b = trial_input(&t, dims[1], 4);
                int32_t y = (op == 3 || op == 4 ? trial_move : trial_node)(&t, ops[op], INTS(a, b));
                trial_check(&t, y, "", "%s on %d channels", ops[op], channels);
            }
    }
}

static void selections_match_with_every_broadcast(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t channels = 1; channels <= 131; channels += 5) {
            trial t = trial_begin(*f);
            int32_t dims[3][2] = {{3, channels}, {3, channels}, {3, channels}};
            for (size_t d = 0; d < 2; d++)
                dims[trial_random(&t, 3)][d] = trial_random(&t, 3) ? 1 : dims[0][d];
            uint8_t conditions[3 * 131];
            for (size_t i = 0; i < LN_COUNT(conditions); i++)
                conditions[i] = (uint8_t)(i < 2 ? i : trial_random(&t, 2) * trial_random(&t, 256));
            int32_t condition = sketch_constant(t.builder, LINNET_BOOL, conditions, dims[0], 2);
            int32_t a = trial_input(&t, dims[1], 2), b = trial_input(&t, dims[2], 2);
            trial_check(&t, trial_move(&t, "SELECT_V2", INTS(condition, a, b)), "select", "%d channels", channels);
        }
    }
}

static void functions_of_one_value_match(void **state) {
    (void)state;
    static const char *const ops[] = {"HARD_SWISH", "RELU",   "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "GELU", "GELU",
                                      "EXP",        "SQUARE", "NEG",   "ABS",        "LOG",      "SQRT", "RSQRT"};
    EACH_FLAVOUR(f) {
        for (size_t op = 0; op < (*f == FLOAT32 || *f == INT16 ? LN_COUNT(ops) : 12); op++)
            for (int32_t count = op ? 1027 : 1; count <= (op ? 1027 : 65); count++) {
                trial t = trial_begin(*f);
                t.least_input = op >= 12 ? 1e-3f : -12;
                int32_t x = trial_input(&t, INTS(count)), y = trial_node(&t, ops[op], INTS(x));
                if (op == 3)
                    linnet_builder_set_float(t.builder, "alpha", 0.3f, NULL);
                if (op == 7)
                    trial_set(&t, "approximate", 1);
                const char *for_shorts = op == 1 || op == 2 ? "requantize" : op ? "table" : "function";
                trial_check(&t, y, *f == FLOAT32 ? "" : *f == INT16 ? for_shorts : "table", "%s of %d", ops[op], count);
            }
    }
}

static void conversions_match_on_every_remainder(void **state) {
    (void)state;
    for (flavour f = INT8; f <= INT16; f++)
        for (int32_t count = 1; count <= 65; count++) {
            trial t = trial_begin(FLOAT32);
            t.least_input = -5;
            int32_t x = trial_input(&t, INTS(count));
            t.flavour = f;
            trial_check(&t, trial_node(&t, "QUANTIZE", INTS(x)), "quantize", "%d values", count);
            t = trial_begin(f);
            x = trial_input(&t, INTS(count));
            t.flavour = f == INT16 && count % 2 ? INT8 : INT16;
            trial_check(&t, trial_node(&t, "QUANTIZE", INTS(x)), f == t.flavour ? "requantize" : "quantize",
                        "%d integers", count);
            t = trial_begin(f);
            x = trial_input(&t, INTS(count));
            trial_check(&t, sketch_node(t.builder, "DEQUANTIZE", LINNET_FLOAT32, INTS(x)), "dequantize", "%d values",
                        count);
        }
}

static void resizes_match_on_every_remainder(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t channels = 1; channels <= 70; channels++) {
            trial t = trial_begin(*f);
            bool nearest = channels > 65;
            int32_t x = trial_input(&t, INTS(2, 3, 4, channels)),
                    size = trial_ints(&t, INTS(2 + channels % 5, 2 + channels % 7));
            int32_t y = trial_move(&t, nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR", INTS(x, size));
            trial_set(&t, channels % 2 ? "align_corners" : "half_pixel_centers", channels % 3 > 0);
            trial_check(&t, y, nearest ? "nearest" : "bilinear", "%d channels", channels);
        }
    }
}

static void transposes_match_on_every_remainder(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t rows = 2; rows <= 135; rows += rows < 34 ? 1 : 13) {
            trial t = trial_begin(*f);
            int32_t columns = rows == 33 ? 133 : 4 + rows % 29, x = trial_input(&t, INTS(rows, 2, columns)),
                    order = trial_ints(&t, INTS(2, 1, 0));
            x = trial_move(&t, "TRANSPOSE", INTS(x, order));
            int32_t side = *f == FLOAT32 ? 4 : *f == INT16 ? 8 : 16;
            trial_check(&t, x, rows >= side && columns >= side ? "transpose" : "", "%d rows", rows);
        }
    }
}

/* From channels last to channels first and back, as exporters put them around an operator. */
static void transposes_cancel_around_a_function(void **state) {
    (void)state;
    EACH_FLAVOUR(f) {
        for (int32_t form = 0; form < 4; form++) {
            trial t = trial_begin(*f);
            int32_t width = form & 1 ? 30 : 4, x = trial_input(&t, INTS(2, 3, width, 17));
            x = trial_move(&t, "TRANSPOSE", INTS(x, trial_ints(&t, INTS(0, 3, 1, 2))));
            x = trial_move(&t, "RESHAPE", INTS(x, trial_ints(&t, INTS(2, 17, 3 * width))));
            x = trial_move(&t, "TANH", INTS(x));
            x = trial_move(&t, "TRANSPOSE", INTS(x, trial_ints(&t, INTS(form & 2 ? 2 : 0, form & 2 ? 0 : 2, 1))));
            t.absent_kernel = form & 2 ? "transpose" : "strided";
            trial_check(&t, x, form & 2 ? "strided copy" : "", "form %d", form);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(depthwise_matches_on_every_remainder),
        cmocka_unit_test(depthwise_takes_long_rows_and_multipliers),
        cmocka_unit_test(a_product_and_its_sum_are_one_step),
        cmocka_unit_test(short_rows_match_against_one_that_stays),
        cmocka_unit_test(a_swish_is_one_step),
        cmocka_unit_test(wide_tables_differ_by_constants_attributes_and_order),
        cmocka_unit_test(binary_operators_match_with_every_broadcast),
        cmocka_unit_test(selections_match_with_every_broadcast),
        cmocka_unit_test(functions_of_one_value_match),
        cmocka_unit_test(conversions_match_on_every_remainder),
        cmocka_unit_test(resizes_match_on_every_remainder),
        cmocka_unit_test(transposes_match_on_every_remainder),
        cmocka_unit_test(transposes_cancel_around_a_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
