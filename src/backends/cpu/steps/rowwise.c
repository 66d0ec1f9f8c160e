/* Operators that rescale whole rows: the softmaxes, and L2 and local response normalization.
 *
 * Their kernels take floats. A block of quantized rows is converted before and rounded after. A block of short rows is
 * transposed before and after, so that each lane has a row of its own. */
#include "backends/cpu/lower.h"
#include "ops/softmax.h"

enum { FLOATS_AT_ONCE = 2048, LARGEST_RADIUS = 1024 };

/* For the cost estimates. Operations are counted for each vector. */
enum { ROW_CYCLES = 10, CONVERSION_OPERATIONS = 8 };

static const struct {
    const char *names[3]; /* For 8, 16 and 32 bits. */
    double operations;
} kinds[LN_LINE_OP_COUNT] = {
    [LN_LINE_SOFTMAX] = {{[2] = "softmax f32"}, 18},
    [LN_LINE_LOG_SOFTMAX] = {{[2] = "log softmax f32"}, 18},
    [LN_LINE_QUANTIZED_SOFTMAX] = {{"softmax q8", "softmax q16"}, 48},
    [LN_LINE_QUANTIZED_LOG_SOFTMAX] = {{"log softmax q8", "log softmax q16"}, 80},
    [LN_LINE_L2_NORM] = {{"l2 norm q8", "l2 norm q16", "l2 norm f32"}, 12},
    [LN_LINE_RESPONSE_NORM] = {{[2] = "response norm f32"}, 60},
};

typedef struct row_step {
    ln_step step;
    ln_line_op op;
    ln_line_params params;
    ln_row_params conversions;
    bool transposes;
    size_t rows_at_once;
} row_step;

static void convert(const row_step *rowwise, ln_row_op op, ln_rows block, size_t in_size, size_t out_size) {
    if (block.a.pitch == block.columns * in_size && block.out.pitch == block.columns * out_size) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    block.params = &rowwise->conversions;
    rowwise->step.kernels->rows[op](&block);
}

/* `scratch` has room for two blocks. */
static void normalize_floats(const row_step *rowwise, ln_source in, ln_target out, size_t rows, float *scratch) {
    const ln_kernels *kernels = rowwise->step.kernels;
    const size_t length = rowwise->step.channels;
    if (!rowwise->transposes) {
        kernels->lines.normalize[rowwise->op](&(ln_lines){in, out, rows, length, false, &rowwise->params, scratch});
        return;
    }
    const size_t count = ln_round_up(rows, kernels->lanes), pitch = count * sizeof(float);
    char *inputs = (char *)scratch, *results = inputs + length * pitch;
    if (count > rows)
        memset(inputs, 0, length * pitch);
    kernels->transpose((ln_target){inputs, pitch}, in, rows, length);
    kernels->lines.normalize[rowwise->op](
        &(ln_lines){{inputs, pitch}, {results, pitch}, count, length, true, &rowwise->params, NULL});
    kernels->transpose(out, (ln_source){results, pitch}, length, rows);
}

static void normalize_quantized(const row_step *rowwise, ln_source in, ln_target out, size_t rows, float *scratch) {
    const ln_step *step = &rowwise->step;
    const size_t floats = rowwise->rows_at_once * step->channels, pitch = step->channels * sizeof(float);
    const size_t in_size = step->in[0].value.size, out_size = step->out.size;
    char *inputs = (char *)scratch, *results = (char *)(scratch + floats);
    convert(rowwise, ln_dequantize_op(in_size),
            (ln_rows){.a = in, .out = {inputs, pitch}, .rows = rows, .columns = step->channels}, in_size,
            sizeof(float));
    normalize_floats(rowwise, (ln_source){inputs, pitch}, (ln_target){results, pitch}, rows, scratch + 2 * floats);
    convert(rowwise, ln_quantize_even_op(out_size),
            (ln_rows){.a = {results, pitch}, .out = out, .rows = rows, .columns = step->channels}, sizeof(float),
            out_size);
}

static bool is_quantized(const ln_step *step) { return step->out.size < sizeof(float); }

static void run(const ln_step *step, const ln_tile *tile) {
    const row_step *rowwise = (const row_step *)step;
    for (size_t first = tile->pixels.first; first < tile->pixels.end; first += rowwise->rows_at_once)
        (is_quantized(step) ? normalize_quantized : normalize_floats)(
            rowwise, ln_source_from(tile->in[0], first), ln_target_from(tile->out, first),
            ln_min(rowwise->rows_at_once, tile->pixels.end - first), (float *)tile->scratch);
}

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

static linnet_status get_softmax_weights(ln_lowering *l, const ln_node *node, ln_line_params *params) {
    const float factors[] = {ln_softmax_beta(node), ln_scale(node->in[0])};
    params->weight_count = count_softmax_weights(node);
    params->weights = ln_stored(l, &(ln_request){.format = "softmax weights",
                                                 .layout = {LN_WORDS(factors), LN_WORDS(params->weight_count)},
                                                 .bytes = params->weight_count * sizeof(int32_t),
                                                 .fill = fill_softmax_weights,
                                                 .context = node});
    return params->weights ? LINNET_OK : l->err->status;
}

static ln_line_op operation_of(const ln_node *node) {
    const bool reals = node->in[0]->type == LINNET_FLOAT32;
    switch (node->op->code) {
    case LN_OP_SOFTMAX: return reals ? LN_LINE_SOFTMAX : LN_LINE_QUANTIZED_SOFTMAX;
    case LN_OP_LOG_SOFTMAX: return reals ? LN_LINE_LOG_SOFTMAX : LN_LINE_QUANTIZED_LOG_SOFTMAX;
    case LN_OP_L2_NORMALIZATION: return LN_LINE_L2_NORM;
    default: return LN_LINE_RESPONSE_NORM;
    }
}

/* With no more radius than the rows need. */
static ln_response_attrs response_of(const ln_node *node) {
    ln_response_attrs attrs = *(const ln_response_attrs *)node->attrs;
    attrs.radius = (int32_t)ln_min((size_t)attrs.radius, ln_shape_last(&node->in[0]->shape) - 1);
    return attrs;
}

static linnet_status set_params(ln_lowering *l, const ln_node *node, row_step *rowwise) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    if (rowwise->op == LN_LINE_RESPONSE_NORM)
        rowwise->params.response = response_of(node);
    if (input->type == LINNET_FLOAT32) {
        rowwise->params.in_scale = ln_softmax_beta(node);
        rowwise->params.out_scale = 1;
        return LINNET_OK;
    }
    rowwise->params.in_scale = ln_scale(input);
    rowwise->params.out_scale = ln_scale(output);
    rowwise->conversions = (ln_row_params){
        .alpha = 1, .zero_a = ln_native_zero(input), .rounding = ln_native_rounding(output, LN_ACT_NONE)};
    return rowwise->op == LN_LINE_L2_NORM ? LINNET_OK : get_softmax_weights(l, node, &rowwise->params);
}

static const char *declines(const ln_node *node) {
    if (node->in[0]->type == LINNET_FLOAT16)
        return "there is no CPU kernel for this type";
    if (operation_of(node) == LN_LINE_RESPONSE_NORM && response_of(node).radius > LARGEST_RADIUS)
        return "the radius is too large";
    return ln_softmax_beta(node) > 0 ? NULL : "beta is not positive";
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_line_op op = operation_of(node);
    ln_value in, out;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    LN_TRY(ln_write_value(l, node->out[0], &out));
    row_step *rowwise;
    LN_ADD_STEP(rowwise, l, kinds[op].names[in.size / 2], run, &out);
    ln_step *step = &rowwise->step;
    const size_t lanes = l->kernels->lanes;
    rowwise->op = op;
    rowwise->transposes =
        op != LN_LINE_RESPONSE_NORM && in.channels <= LN_LONGEST_TRANSPOSED_LINE && in.pixels >= lanes;
    rowwise->rows_at_once = in.pixels;
    if (rowwise->transposes || is_quantized(step))
        rowwise->rows_at_once = ln_min(ln_div_up(FLOATS_AT_ONCE, in.channels), in.pixels);
    if (rowwise->transposes)
        rowwise->rows_at_once = ln_round_up(rowwise->rows_at_once, lanes);
    const size_t blocks = (rowwise->transposes ? 2 : 0) + (is_quantized(step) ? 2 : 0);
    const size_t floats = op == LN_LINE_RESPONSE_NORM ? ln_size_add(ln_size_mul(in.channels, 3), lanes)
                                                      : ln_size_mul(in.channels, blocks * rowwise->rows_at_once);
    step->scratch_bytes = ln_size_mul(floats, sizeof(float));
    step->in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    LN_TRY(set_params(l, node, rowwise));
    const double operations =
        kinds[op].operations + (double)blocks * CONVERSION_OPERATIONS / 2 + 4.0 * rowwise->params.response.radius;
    step->cycles = (double)in.pixels * ((double)in.channels / (double)lanes * operations / 2 + ROW_CYCLES);
    return LINNET_OK;
}

const ln_rule ln_rowwise_rule = {declines, lower, NULL};
