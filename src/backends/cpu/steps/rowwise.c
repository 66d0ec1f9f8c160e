/* Operators that need whole rows: softmax, ARG_MAX and ARG_MIN, and the Fourier transform. */
#include "backends/cpu/lower.h"
#include "ops/movement.h"
#include "ops/softmax.h"

/* For the cost estimates. Operations are counted for each vector. */
enum {
    ROW_CYCLES = 10,
    SOFTMAX_OPERATIONS = 18,
    QUANTIZED_SOFTMAX_OPERATIONS = 48,
    CONVERSION_OPERATIONS = 8,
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

/* ---- Quantized rows. A few at a time become floats, go through the kernel there, and are rounded again. ---- */

typedef struct quantized_row_step {
    ln_step step;
    void (*kernel)(const ln_rows *block);
    ln_row_params params, conversions;
    size_t rows_at_once;
} quantized_row_step;

static void convert(const quantized_row_step *rowwise, ln_row_op op, ln_rows block, size_t in_size, size_t out_size) {
    if (block.a.pitch == block.columns * in_size && block.out.pitch == block.columns * out_size) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    block.params = &rowwise->conversions;
    rowwise->step.kernels->rows[op](&block);
}

static void run_quantized_rows(const ln_step *step, const ln_tile *tile) {
    const quantized_row_step *rowwise = (const quantized_row_step *)step;
    const ln_value *in = &step->in[0].value, *out = &step->out;
    const ln_target inputs = {tile->scratch, in->channels * sizeof(float)};
    const ln_target results = {ln_target_from(inputs, rowwise->rows_at_once).data, out->channels * sizeof(float)};
    for (size_t first = tile->pixels.first; first < tile->pixels.end; first += rowwise->rows_at_once) {
        ln_rows block = {.a = ln_source_from(tile->in[0], first),
                         .out = inputs,
                         .rows = ln_min(rowwise->rows_at_once, tile->pixels.end - first),
                         .columns = in->channels,
                         .params = &rowwise->params};
        convert(rowwise, ln_dequantize_op(in->size), block, in->size, sizeof(float));
        block.a = (ln_source){inputs.data, inputs.pitch};
        block.out = results;
        rowwise->kernel(&block);
        block.a = (ln_source){results.data, results.pitch};
        block.out = ln_target_from(tile->out, first);
        block.columns = out->channels;
        convert(rowwise, ln_quantize_even_op(out->size), block, sizeof(float), out->size);
    }
}

linnet_status ln_add_quantized_row_step(ln_lowering *l, const char *name, ln_row_op op, const ln_row_params *params,
                                        const ln_value *in, const ln_value *out, double operations) {
    enum { FLOATS_AT_ONCE = 2048 };
    quantized_row_step *rowwise;
    LN_ADD_STEP(rowwise, l, name, run_quantized_rows, out);
    rowwise->kernel = l->kernels->rows[op];
    rowwise->params = *params;
    rowwise->conversions = (ln_row_params){.alpha = 1, .zero_a = params->zero_a, .rounding = params->rounding};
    rowwise->rows_at_once = ln_min(ln_div_up(FLOATS_AT_ONCE, in->channels), in->pixels);
    rowwise->step.in[0] = (ln_operand){*in, LN_SAME_PIXELS, false};
    rowwise->step.scratch_bytes =
        ln_size_mul(ln_size_add(in->channels, out->channels), rowwise->rows_at_once * sizeof(float));
    double vectors = (double)ln_div_up(in->channels, l->kernels->lanes);
    rowwise->step.cycles = (double)in->pixels * (vectors * (operations + CONVERSION_OPERATIONS) / 2 + ROW_CYCLES);
    return LINNET_OK;
}

/* ---- Softmax ---- */

/* Enough for every distance whose weight is not 0, and one more. */
static size_t count_softmax_weights(const ln_node *node) {
    size_t count = 2, distances = (size_t)1 << linnet_type_bits(node->in[0]->type);
    while (count <= distances && ln_softmax_weight(node, (int32_t)count - 1))
        count += count / 4 + 1;
    return ln_min(count, distances + 1);
}

static linnet_status fill_softmax_weights(const void *node, void *memory, linnet_error *err) {
    (void)err;
    int32_t *weights = memory, last = (int32_t)count_softmax_weights(node) - 1;
    for (int32_t distance = 0; distance < last; distance++)
        weights[distance] = ln_softmax_weight(node, distance);
    weights[last] = 0;
    return LINNET_OK;
}

static const char *declines_softmax(const ln_node *node) {
    float beta = ((const ln_softmax_attrs *)node->attrs)->beta;
    bool floats = node->in[0]->type == LINNET_FLOAT32 && node->out[0]->type == LINNET_FLOAT32;
    if (!floats && !ln_type_in(node->in[0]->type, LN_QUANTIZED_TYPES))
        return "there is no CPU kernel for this type";
    return beta > 0 && isfinite(beta) ? NULL : "beta is not positive";
}

static linnet_status lower_softmax(ln_lowering *l, const ln_node *node) {
    ln_value in, out;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    LN_TRY(ln_write_value(l, node->out[0], &out));
    ln_row_params params = {.alpha = ((const ln_softmax_attrs *)node->attrs)->beta};
    if (node->in[0]->type == LINNET_FLOAT32)
        return ln_add_row_step(l, "softmax f32", l->kernels->rows[LN_ROW_SOFTMAX], &params, &in, &out,
                               SOFTMAX_OPERATIONS);
    const float factors[] = {params.alpha, ln_scale(node->in[0])};
    params = (ln_row_params){.alpha = ln_scale(node->out[0]),
                             .rounding = ln_native_rounding(node->out[0], LN_ACT_NONE),
                             .softmax.count = count_softmax_weights(node)};
    params.softmax.weights = ln_stored(l, &(ln_request){.format = "softmax weights",
                                                        .layout = {LN_WORDS(factors), LN_WORDS(params.softmax.count)},
                                                        .bytes = params.softmax.count * sizeof(int32_t),
                                                        .fill = fill_softmax_weights,
                                                        .context = node});
    if (!params.softmax.weights)
        return l->err->status;
    return ln_add_quantized_row_step(l, in.size == 1 ? "softmax q8" : "softmax q16", LN_ROW_SOFTMAX_STEPS, &params, &in,
                                     &out, QUANTIZED_SOFTMAX_OPERATIONS);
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
