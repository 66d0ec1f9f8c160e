/* INSTANCE_NORM and RMS_NORM, as reductions and element-wise steps. */
#include "backends/cpu/steps/reduce.h"
#include "ops/circle.h"

static const char *declines(const ln_node *node) {
    return ln_is(node, LN_OP_RMS_NORM) || node->in[0]->shape.rank == 4
               ? NULL
               : "there is no CPU kernel for channels that come first";
}

/* For the cost estimates. */
enum { FACTOR_CYCLES = 10 };

/* Below this, a mean of squares may have lost terms to underflow. */
static const float least_accurate_mean = 0x1p-100f;

static const ln_row_params unbounded = {.range = {-INFINITY, INFINITY}};

/* Replaces the first operand with the result, which has the shape of `like`. */
static linnet_status apply(ln_lowering *l, ln_row_op op, ln_value *value, const ln_value *other, const ln_value *like) {
    const ln_value in[] = {*value, other ? *other : *value};
    LN_TRY(ln_new_value(l, like->pixels, like->channels, sizeof(float), value));
    return ln_add_broadcast(l, op, &unbounded, in, other ? 2 : 1, value);
}

/* Replaces a value by its means: over each pixel's channels for RMS_NORM, else over each image's pixels. */
static linnet_status take_mean(ln_lowering *l, const ln_node *node, ln_value *value) {
    const ln_value in = *value;
    const bool by_image = ln_is(node, LN_OP_INSTANCE_NORM);
    const int32_t images = by_image ? node->in[0]->shape.dims[0] : 1;
    const ln_shape shape = {3, {images, (int32_t)in.pixels / images, (int32_t)in.channels}};
    const ln_reduction mean = {
        .how = LN_COMBINE_SUM, .type = LINNET_FLOAT32, .averages = true, .range = unbounded.range};
    LN_TRY(ln_new_value(l, by_image ? (size_t)images : in.pixels, by_image ? in.channels : 1, in.size, value));
    return ln_add_reduction(l, &mean, &shape, 1u << (by_image ? 1 : 2), in, value);
}

/* Turns each mean of squares into the factor that normalizes its values. Its inputs are the means and those values. */
typedef struct factor_step {
    ln_step step;
    float epsilon;
    bool along_rows;
} factor_step;

static double mean_square(const factor_step *norm, ln_source values, size_t pixel, size_t channel) {
    const ln_value *all = &norm->step.in[1].value;
    size_t height = all->pixels / norm->step.pixels, width = norm->along_rows ? all->channels : 1;
    double sum = 0;
    for (size_t y = 0; y < height; y++) {
        const float *row = (const float *)ln_source_at(values, pixel * height + y) + channel;
        for (size_t x = 0; x < width; x++)
            sum += (double)row[x] * row[x];
    }
    return sum / (double)(height * width);
}

static void run_factors(const ln_step *step, const ln_tile *tile) {
    const factor_step *norm = (const factor_step *)step;
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++) {
        const float *means = (const float *)ln_source_at(tile->in[0], pixel);
        float *factors = (float *)ln_target_from(tile->out, pixel).data;
        for (size_t channel = 0; channel < step->channels; channel++) {
            float total = means[channel] + norm->epsilon;
            if (total > least_accurate_mean && total < INFINITY)
                factors[channel] = 1 / sqrtf(total);
            else /* The squares left the range of float32, so they are summed again as doubles. */
                factors[channel] = (float)(1 / sqrt(mean_square(norm, tile->in[1], pixel, channel) + norm->epsilon));
        }
    }
}

static linnet_status find_factors(ln_lowering *l, const ln_node *node, const ln_value *values, ln_value *factors) {
    ln_value means = *values;
    LN_TRY(apply(l, LN_ROW_SQUARE, &means, NULL, values));
    LN_TRY(take_mean(l, node, &means));
    LN_TRY(ln_new_value(l, means.pixels, means.channels, means.size, factors));
    factor_step *norm;
    LN_ADD_STEP(norm, l, "norm factors f32", run_factors, factors);
    norm->epsilon = ((const ln_norm_attrs *)node->attrs)->epsilon;
    norm->along_rows = ln_is(node, LN_OP_RMS_NORM);
    norm->step.in[0] = (ln_operand){means, LN_SAME_PIXELS, false};
    norm->step.in[1] = (ln_operand){*values, norm->along_rows ? LN_SAME_PIXELS : LN_ALL_PIXELS, false};
    norm->step.cycles = FACTOR_CYCLES * (double)(means.pixels * means.channels);
    return LINNET_OK;
}

static linnet_status read_row(ln_lowering *l, const ln_tensor *tensor, ln_value *row) {
    LN_TRY(ln_read_dense(l, tensor, row));
    *row = ln_with_channels(*row, ln_count(tensor));
    return LINNET_OK;
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_norm_attrs *attrs = node->attrs;
    ln_value x, factor, operand, out;
    LN_TRY(ln_read_value(l, node->in[0], &x));
    const ln_value whole = x;
    if (ln_is(node, LN_OP_INSTANCE_NORM)) {
        operand = x;
        LN_TRY(take_mean(l, node, &operand));
        LN_TRY(apply(l, LN_ROW_SUB, &x, &operand, &whole));
    }
    LN_TRY(find_factors(l, node, &x, &factor));
    LN_TRY(apply(l, LN_ROW_MUL, &x, &factor, &whole));

    const ln_tensor *beta = ln_input(node, 2);
    LN_TRY(read_row(l, node->in[1], &operand));
    if (beta) {
        LN_TRY(apply(l, LN_ROW_MUL, &x, &operand, &whole));
        LN_TRY(read_row(l, beta, &operand));
    }
    LN_TRY(ln_write_value(l, node->out[0], &out));
    return ln_add_broadcast(l, beta ? LN_ROW_ADD : LN_ROW_MUL,
                            &(ln_row_params){.range = ln_activation_range(attrs->activation)},
                            (const ln_value[]){x, operand}, 2, &out);
}

const ln_rule ln_norm_rule = {declines, lower, NULL};
