/* Operators that need whole rows: softmax, ARG_MAX and ARG_MIN, and the Fourier transform. */
#include "backends/cpu/lower.h"
#include "ops/movement.h"
#include "ops/softmax.h"

/* For the cost estimates. Operations are counted for each vector. */
enum {
    ROW_CYCLES = 10,
    SOFTMAX_OPERATIONS = 18,
    SOFTMAX_Q8_ROW_CYCLES = 30,
    SOFTMAX_Q8_ELEMENT_CYCLES = 3,
    ARG_ELEMENT_CYCLES = 2,
    FFT_STAGE_OPERATIONS = 8,
};

typedef struct row_step {
    ln_step step;
    void (*kernel)(const ln_rows *block);
    ln_row_params params;
} row_step;

static void run_rows(const ln_step *step, const ln_tile *tile) {
    const row_step *rowwise = (const row_step *)step;
    rowwise->kernel(&(ln_rows){.a = ln_source_from(tile->in[0], tile->pixels.first),
                               .out = ln_target_from(tile->out, tile->pixels.first),
                               .rows = ln_length(tile->pixels),
                               .columns = step->in[0].value.channels,
                               .params = &rowwise->params});
}

linnet_status ln_add_row_step(ln_lowering *l, const char *name, void (*kernel)(const ln_rows *),
                              const ln_row_params *params, const ln_value *in, const ln_value *out, double operations) {
    row_step *rowwise;
    LN_ADD_STEP(rowwise, l, name, run_rows, out);
    rowwise->kernel = kernel;
    rowwise->params = *params;
    rowwise->step.in[0] = (ln_operand){*in, LN_SAME_PIXELS, false};
    rowwise->step.cycles = ln_vector_cycles(l, in, operations) + ROW_CYCLES * (double)in->pixels;
    return LINNET_OK;
}

/* ---- Softmax ---- */

enum { DISTANCE_COUNT = 256 }; /* Between two bytes. */

typedef struct softmax_step {
    ln_step step;
    const ln_node *node;
    const int32_t *weights; /* By the distance from the row's greatest value. */
    ln_rounding rounding;
} softmax_step;

static void run_softmax_q8(const ln_step *step, const ln_tile *tile) {
    const softmax_step *softmax = (const softmax_step *)step;
    float *unrounded = (float *)tile->scratch;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row++) {
        const ln_q8 *in = (const ln_q8 *)ln_source_at(tile->in[0], row);
        ln_q8 greatest = in[0];
        uint64_t sum = 0;
        for (size_t i = 1; i < step->channels; i++)
            greatest = in[i] > greatest ? in[i] : greatest;
        for (size_t i = 0; i < step->channels; i++)
            sum += (uint32_t)softmax->weights[greatest - in[i]];
        float multiplier = ln_softmax_multiplier(softmax->node, sum);
        for (size_t i = 0; i < step->channels; i++)
            unrounded[i] = (float)softmax->weights[greatest - in[i]] * multiplier;
        ln_row_params params = {.rounding = softmax->rounding};
        step->kernels->rows[LN_ROW_QUANTIZE_EVEN](&(ln_rows){.a.data = tile->scratch,
                                                             .out = ln_target_from(tile->out, row),
                                                             .rows = 1,
                                                             .columns = step->channels,
                                                             .params = &params});
    }
}

static linnet_status fill_softmax_weights(const void *node, void *memory, linnet_error *err) {
    (void)err;
    for (int32_t distance = 0; distance < DISTANCE_COUNT; distance++)
        ((int32_t *)memory)[distance] = ln_softmax_weight(node, distance);
    return LINNET_OK;
}

static const char *declines_softmax(const ln_node *node) {
    float beta = ((const ln_softmax_attrs *)node->attrs)->beta;
    bool floats = node->in[0]->type == LINNET_FLOAT32 && node->out[0]->type == LINNET_FLOAT32;
    if (!floats && !(ln_is_bytes(node->in[0]) && ln_is_bytes(node->out[0])))
        return "there is no CPU kernel for this type";
    return beta > 0 && isfinite(beta) ? NULL : "beta is not positive";
}

static linnet_status lower_softmax(ln_lowering *l, const ln_node *node) {
    ln_value in, out;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    LN_TRY(ln_write_value(l, node->out[0], &out));
    ln_row_params params = {.alpha = ((const ln_softmax_attrs *)node->attrs)->beta};
    if (!ln_is_bytes(node->in[0]))
        return ln_add_row_step(l, "softmax f32", l->kernels->rows[LN_ROW_SOFTMAX], &params, &in, &out,
                               SOFTMAX_OPERATIONS);
    softmax_step *softmax;
    LN_ADD_STEP(softmax, l, "softmax q8", run_softmax_q8, &out);
    const float factors[] = {params.alpha, ln_scale(node->in[0])};
    softmax->node = node;
    softmax->weights = ln_stored(l, &(ln_request){.format = "softmax weights",
                                                  .layout = {LN_WORDS(factors)},
                                                  .bytes = DISTANCE_COUNT * sizeof(int32_t),
                                                  .fill = fill_softmax_weights,
                                                  .context = node});
    softmax->rounding = ln_native_rounding(node->out[0], LN_ACT_NONE);
    softmax->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    softmax->step.scratch_bytes = ln_size_mul(in.channels, sizeof(float));
    softmax->step.cycles =
        (double)in.pixels * (SOFTMAX_Q8_ROW_CYCLES + SOFTMAX_Q8_ELEMENT_CYCLES * (double)in.channels);
    return softmax->weights ? LINNET_OK : LINNET_OUT_OF_MEMORY;
}

/* ---- ARG_MAX and ARG_MIN. An input pixel spans the axis and all later dims, and gives a row of indices. ---- */

typedef struct arg_step {
    ln_step step;
    bool least;
} arg_step;

/* The search starts at the first value that is not NaN. Comparisons with NaN are false, so later ones never win. */
static size_t first_number(const float *values, size_t length, size_t stride) {
    for (size_t i = 0; i < length; i++)
        if (!isnan(values[i * stride]))
            return i;
    return 0;
}

#define FIND_BEST_INDEX(type, better)                                                                                  \
    do {                                                                                                               \
        const type *values = (const type *)row + column;                                                               \
        type best = values[best_index * inner];                                                                        \
        for (size_t i = best_index + 1; i < length; i++)                                                               \
            if (values[i * inner] better best) {                                                                       \
                best = values[i * inner];                                                                              \
                best_index = i;                                                                                        \
            }                                                                                                          \
    } while (0)

static void run_arg(const ln_step *step, const ln_tile *tile) {
    bool least = ((const arg_step *)step)->least, bytes = step->in[0].value.size == 1;
    size_t inner = step->channels, length = step->in[0].value.channels / inner;
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++)
        for (size_t column = 0; column < inner; column++) {
            const void *row = ln_source_at(tile->in[0], pixel);
            void *out = ln_target_from(tile->out, pixel).data;
            size_t best_index = bytes ? 0 : first_number((const float *)row + column, length, inner);
            if (bytes && least)
                FIND_BEST_INDEX(ln_q8, <);
            else if (bytes)
                FIND_BEST_INDEX(ln_q8, >);
            else if (least)
                FIND_BEST_INDEX(float, <);
            else
                FIND_BEST_INDEX(float, >);
            if (step->out.size == sizeof(int64_t))
                ((int64_t *)out)[column] = (int64_t)best_index;
            else
                ((int32_t *)out)[column] = (int32_t)best_index;
        }
}

static const char *declines_arg(const ln_node *node) {
    bool known = (node->in[0]->type == LINNET_FLOAT32 || ln_is_bytes(node->in[0])) &&
                 ln_type_in(node->out[0]->type, LN_INDEX_TYPES);
    return known ? NULL : "there is no CPU kernel for this type";
}

static linnet_status lower_arg(ln_lowering *l, const ln_node *node) {
    const ln_shape *shape = &node->in[0]->shape;
    int axis;
    ln_value in, out;
    LN_TRY(ln_read_axis(node->in[1], shape->rank, &axis, l->err));
    LN_TRY(ln_read_dense(l, node->in[0], &in));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    out = ln_with_channels(out, ln_shape_product(shape, axis + 1, shape->rank));
    arg_step *arg;
    LN_ADD_STEP(arg, l, "place of extreme", run_arg, &out);
    arg->least = ln_is(node, LN_OP_ARG_MIN);
    arg->step.in[0] =
        (ln_operand){ln_with_channels(in, ln_shape_product(shape, axis, shape->rank)), LN_SAME_PIXELS, false};
    arg->step.cycles = ARG_ELEMENT_CYCLES * (double)ln_count(node->in[0]);
    return LINNET_OK;
}

/* ---- RFFT2D along rows alone, which is how converters write a one-dimensional transform. ---- */

typedef struct fft_step {
    ln_step step;
    size_t length;
    const float *roots;
} fft_step;

static void run_fft(const ln_step *step, const ln_tile *tile) {
    const fft_step *fft = (const fft_step *)step;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row += step->kernels->lanes)
        step->kernels->real_fft(&(ln_real_fft){ln_source_from(tile->in[0], row), ln_target_from(tile->out, row),
                                               ln_min(step->kernels->lanes, tile->pixels.end - row),
                                               ln_min(step->in[0].value.channels, fft->length), fft->length, fft->roots,
                                               tile->scratch},
                                step->kernels);
}

static linnet_status fill_roots(const void *context, void *memory, linnet_error *err) {
    (void)err;
    size_t length = *(const size_t *)context;
    for (size_t k = 0; k < length / 2; k++) {
        ((float *)memory)[2 * k] = (float)cos(2 * M_PI * (double)k / (double)length);
        ((float *)memory)[2 * k + 1] = (float)-sin(2 * M_PI * (double)k / (double)length);
    }
    return LINNET_OK;
}

static const char *declines_fft(const ln_node *node) {
    enum { SHORTEST_LENGTH = 4 };
    const ln_shape *shape = &node->in[0]->shape;
    bool along_rows = shape->dims[shape->rank - 2] == 1 && ln_get_int(node->in[1], 0) == 1 &&
                      ln_get_int(node->in[1], 1) >= SHORTEST_LENGTH;
    return along_rows ? NULL : "there is no CPU kernel for a transform in two dimensions";
}

static linnet_status lower_fft(ln_lowering *l, const ln_node *node) {
    ln_value in, out;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    LN_TRY(ln_write_value(l, node->out[0], &out));
    fft_step *fft;
    LN_ADD_STEP(fft, l, "real fft", run_fft, &out);
    fft->length = (size_t)ln_get_int(node->in[1], 1);
    fft->roots = ln_stored(l, &(ln_request){.format = "roots of unity",
                                            .bytes = ln_size_mul(fft->length, sizeof(float)),
                                            .fill = fill_roots,
                                            .context = &fft->length});
    fft->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    fft->step.row_pixels = l->kernels->lanes;
    fft->step.scratch_bytes = ln_size_mul(fft->length + 2, l->kernels->lanes * sizeof(float));
    fft->step.cycles = ln_vector_cycles(l, &in, FFT_STAGE_OPERATIONS * log2((double)fft->length));
    return fft->roots ? LINNET_OK : LINNET_OUT_OF_MEMORY;
}

const ln_rule ln_softmax_rule = {declines_softmax, lower_softmax, NULL};
const ln_rule ln_arg_rule = {declines_arg, lower_arg, NULL};
const ln_rule ln_fft_rule = {declines_fft, lower_fft, NULL};
