/* Lowers convolutions and transposed convolutions to products. */
#include "backends/cpu/steps/product.h"
#include "ops/elementwise.h"

linnet_status ln_read_product_input(ln_lowering *l, const ln_product *product, ln_value *in) {
    if (product->kind == LN_PRODUCT_HYBRID)
        return ln_add_dynamic_quantize(l, product, false, in);
    if (product->kind != LN_PRODUCT_Q8 || l->kernels->gemm_q8.input_size == 1)
        return LINNET_OK;
    ln_value bytes = *in;
    LN_TRY(ln_new_value(l, bytes.pixels, bytes.channels, sizeof(int16_t), in));
    return ln_add_unary(l, LN_ROW_WIDEN, &(ln_row_params){0}, &bytes, in);
}

/* The other operand of a float ADD that alone reads the product, if it is there already and needs no broadcast. */
static const ln_tensor *find_residual(ln_lowering *l, const ln_tensor *output, const ln_node *add) {
    if (!add || !ln_is(add, LN_OP_ADD))
        return NULL;
    const ln_tensor *other = add->in[add->in[0] == output];
    bool same_layout = ln_count(other) == ln_count(output) && ln_count(add->out[0]) == ln_count(output) &&
                       ln_shape_last(&other->shape) == ln_shape_last(&output->shape);
    return same_layout && ln_is_ready(l, other) ? other : NULL;
}

linnet_status ln_write_product_output(ln_lowering *l, const ln_node *node, ln_product_job *job) {
    job->output = node->out[0];
    const ln_node *add = ln_sole_reader(l, job->output);
    bool plain = job->output->type == LINNET_FLOAT32 && job->product.activation == LN_ACT_NONE;
    const ln_tensor *residual = plain ? find_residual(l, job->output, add) : NULL;
    if (residual) {
        LN_TRY(ln_read_value(l, residual, &job->residual));
        job->product.activation = ((const ln_binary_attrs *)add->attrs)->activation;
        job->output = add->out[0];
        ln_absorb(l, add);
    }
    return ln_write_value(l, job->output, &job->out);
}

static const char *declines(const ln_node *node) {
    ln_product product = ln_product_of(node);
    return ln_declines_product(&product);
}

/* For weights [columns, height, width, depth]. */
static ln_filter filter_of(const ln_tensor *weights) {
    const int32_t *dims = weights->shape.dims;
    ln_filter filter = ln_plain_filter((size_t)dims[0], (size_t)dims[3]);
    filter.runs_y = (size_t)dims[1];
    filter.runs_x = (size_t)dims[2];
    filter.x_stride = dims[3];
    filter.y_stride = filter.x_stride * dims[2];
    filter.column_stride = (size_t)filter.y_stride * filter.runs_y;
    return filter;
}

static linnet_status start_job(ln_lowering *l, const ln_node *node, ln_product_job *job) {
    *job = (ln_product_job){.product = ln_product_of(node), .window = ln_window_of(node), .output = node->out[0]};
    job->filter = filter_of(job->product.weights);
    bool narrow = ln_shape_last(&job->product.input->shape) < 8; /* Then rows of taps must be contiguous to run well. */
    LN_TRY((narrow || job->product.kind == LN_PRODUCT_HYBRID ? ln_read_dense : ln_read_value)(l, job->product.input,
                                                                                              &job->in));
    return ln_read_product_input(l, &job->product, &job->in);
}

static linnet_status lower_convolution(ln_lowering *l, const ln_node *node) {
    ln_product_job job;
    LN_TRY(start_job(l, node, &job));
    LN_TRY(ln_write_product_output(l, node, &job));
    size_t groups = ln_shape_last(&job.product.input->shape) / job.filter.depth, columns = job.filter.columns / groups;
    bool added = false;
    if (groups == 1)
        LN_TRY(ln_try_winograd(l, &job, &added));
    for (size_t group = 0; !added && group < groups; group++) {
        ln_product_job part = job;
        part.filter.columns = columns;
        part.filter.first_channel = group * columns;
        part.filter.first = part.filter.first_channel * job.filter.column_stride;
        part.first_input_channel = group * job.filter.depth;
        part.out = ln_channel_slice(job.out, group * columns, columns);
        if (job.residual.storage)
            part.residual = ln_channel_slice(job.residual, group * columns, columns);
        LN_TRY(ln_add_product(l, &part));
    }
    return LINNET_OK;
}

/* The outputs phase, phase + stride, ... of a transposed convolution are a plain convolution with every stride-th tap,
 * taken backwards. Gives its axis and the last of those taps; no taps leave a filter of 0. */
static ln_window_axis phase_axis(const ln_window_axis *whole, int32_t phase, int32_t *last_tap) {
    int32_t stride = whole->stride, first_tap = (int32_t)((((int64_t)phase + whole->pad) % stride + stride) % stride);
    int32_t taps = first_tap < whole->filter ? (whole->filter - 1 - first_tap) / stride + 1 : 0;
    *last_tap = taps ? first_tap + (taps - 1) * stride : 0;
    int32_t pad = (int32_t)(((int64_t)*last_tap - phase - whole->pad) / stride);
    return (ln_window_axis){whole->in, (whole->out - 1 - phase) / stride + 1, taps, 1, 1, pad};
}

static linnet_status add_phase(ln_lowering *l, const ln_product_job *whole, int32_t phase_y, int32_t phase_x) {
    const ln_window *w = &whole->window;
    ln_product_job job = *whole;
    int32_t last_y, last_x;
    job.window.y = phase_axis(&w->y, phase_y, &last_y);
    job.window.x = phase_axis(&w->x, phase_x, &last_x);
    job.filter.blank = !job.window.y.filter || !job.window.x.filter;
    if (job.filter.blank)
        job.window.y.filter = job.window.x.filter = 1;
    job.filter.first = (size_t)(last_y * job.filter.y_stride + last_x * job.filter.x_stride);
    job.filter.runs_y = (size_t)job.window.y.filter;
    job.filter.runs_x = (size_t)job.window.x.filter;
    job.filter.y_stride *= job.filter.runs_y > 1 ? -w->y.stride : 0;
    job.filter.x_stride *= job.filter.runs_x > 1 ? -w->x.stride : 0;
    size_t width = (size_t)w->x.out;
    job.scatter.first = (size_t)phase_y * width + (size_t)phase_x;
    job.scatter.pixel_stride = (size_t)w->x.stride;
    job.scatter.row_stride = (size_t)w->y.stride * width;
    job.scatter.batch_stride = (size_t)w->y.out * width;
    return ln_add_product(l, &job);
}

static const char *declines_transposed(const ln_node *node) {
    enum { MOST_PHASES = 256 };
    ln_window window = ln_window_of(node);
    return (int64_t)window.y.stride * window.x.stride > MOST_PHASES ? "the strides are too large" : declines(node);
}

static linnet_status lower_transposed(ln_lowering *l, const ln_node *node) {
    ln_product_job job;
    LN_TRY(start_job(l, node, &job));
    LN_TRY(ln_write_value(l, job.output, &job.out));
    for (int32_t y = 0; y < job.window.y.stride && y < job.window.y.out; y++)
        for (int32_t x = 0; x < job.window.x.stride && x < job.window.x.out; x++)
            LN_TRY(add_phase(l, &job, y, x));
    return LINNET_OK;
}

const ln_rule ln_convolution_rule = {declines, lower_convolution, ln_multiplies_halves};
const ln_rule ln_transposed_rule = {declines_transposed, lower_transposed, ln_multiplies_halves};
