/* Lowers the two 3-D convolutions to products. */
#include "backends/cpu/products/product.h"
#include "backends/cpu/steps/moves.h"

static const char *declines(const ln_node *node) {
    ln_product product = ln_product_of(node);
    return product.kind == LN_PRODUCT_FLOAT ? ln_declines_product(&product)
                                            : "there is no CPU kernel for these weights";
}

/* The product sees each slice of the output as an image, and the lines of all the window's slices as one window's. The
 * weights are [depth, height, width, inputs, outputs]. */
static linnet_status lower_convolution(ln_lowering *l, const ln_node *node) {
    ln_product_job job = {.product = ln_product_of(node), .window = ln_window_of(node)};
    const int32_t *dims = job.product.weights->shape.dims;
    job.window.batches *= job.window.z.out;
    job.filter = ln_plain_filter((size_t)dims[4], (size_t)dims[3]);
    job.filter.column_stride = 1;
    job.filter.element_stride = job.filter.columns;
    job.filter.strips_y = (size_t)dims[0] * (size_t)dims[1];
    job.filter.strips_x = (size_t)dims[2];
    job.filter.x_stride = (ptrdiff_t)dims[3] * dims[4];
    job.filter.y_stride = job.filter.x_stride * dims[2];
    LN_TRY(ln_read_dense(l, job.product.input, &job.in));
    LN_TRY(ln_write_product_output(l, node, &job));
    LN_TRY(ln_read_product_input(l, &job));
    return ln_add_product(l, &job);
}

/* ---- Transposed ----
 *
 * The weights, [depth, height, width, outputs, inputs], are a matrix that gives each input pixel its share of every
 * tap. A second step (col2im) adds up the shares that meet in each output pixel. */

enum { SHARES, BIAS };

typedef struct col2im_step {
    ln_step step;
    ln_window window;
} col2im_step;

/* The input whose tap meets an output; negative if there is none. */
static int64_t input_at(const ln_window_axis *axis, size_t output, int32_t tap) {
    int64_t spread = (int64_t)output + axis->pad - (int64_t)tap * axis->dilation;
    return spread % axis->stride || spread / axis->stride >= axis->in ? -1 : spread / axis->stride;
}

/* The first input whose tap meets that output or a later one; `axis->in` if there is none. */
static size_t first_input_from(const ln_window_axis *axis, size_t output, int32_t tap) {
    int64_t spread = (int64_t)output + axis->pad - (int64_t)tap * axis->dilation;
    return (size_t)ln_clamp((spread + axis->stride - 1) / axis->stride, 0, axis->in);
}

static ln_span reach(const ln_step *step, ln_span pixels) {
    const ln_window *w = &((const col2im_step *)step)->window;
    size_t out_slice = (size_t)w->y.out * (size_t)w->x.out, in_slice = (size_t)w->y.in * (size_t)w->x.in;
    size_t front = pixels.first / out_slice, back = (pixels.end - 1) / out_slice, depth = (size_t)w->z.out;
    size_t first = front / depth * (size_t)w->z.in + first_input_from(&w->z, front % depth, w->z.filter - 1);
    size_t end = back / depth * (size_t)w->z.in + first_input_from(&w->z, back % depth + 1, 0);
    return (ln_span){first * in_slice, end * in_slice};
}

/* Adds what one line of the window, whose taps are `first_tap` on, makes of one row of the input. */
static void add_line(const col2im_step *s, const ln_tile *tile, const ln_row_piece *piece, size_t input_row,
                     size_t first_tap) {
    const ln_window_axis *x = &s->window.x;
    size_t channels = s->step.channels;
    for (int32_t tap = 0; tap < x->filter; tap++) {
        ln_span inputs = {first_input_from(x, piece->x.first, tap), first_input_from(x, piece->x.end, tap)};
        if (!ln_length(inputs))
            continue;
        size_t output = piece->pixel + (size_t)ln_tap_position(x, inputs.first, (size_t)tap) - piece->x.first;
        ln_source shares = ln_source_from(tile->in[SHARES], input_row * (size_t)x->in + inputs.first);
        shares.data += (first_tap + (size_t)tap) * channels * sizeof(float);
        ln_target sums = {ln_target_from(tile->out, output).data, tile->out.pitch * (size_t)x->stride};
        s->step.kernels->add_rows(sums, shares, ln_length(inputs), channels);
    }
}

static void run_col2im(const ln_step *step, const ln_tile *tile) {
    const col2im_step *s = (const col2im_step *)step;
    const ln_window *w = &s->window;
    ln_row_piece piece;
    for (ln_span rest = tile->pixels; ln_next_piece(&rest, (size_t)w->y.out, (size_t)w->x.out, &piece);) {
        ln_copy_elements(ln_target_from(tile->out, piece.pixel).data, (ptrdiff_t)tile->out.pitch, tile->in[BIAS].data,
                         0, ln_length(piece.x), step->channels * sizeof(float));
        size_t first_slice = piece.batch / (size_t)w->z.out * (size_t)w->z.in;
        for (int32_t tap_z = 0; tap_z < w->z.filter; tap_z++) {
            int64_t z = input_at(&w->z, piece.batch % (size_t)w->z.out, tap_z);
            for (int32_t tap_y = 0; z >= 0 && tap_y < w->y.filter; tap_y++) {
                int64_t y = input_at(&w->y, piece.y, tap_y);
                if (y >= 0)
                    add_line(s, tile, &piece, (first_slice + (size_t)z) * (size_t)w->y.in + (size_t)y,
                             ((size_t)tap_z * (size_t)w->y.filter + (size_t)tap_y) * (size_t)w->x.filter);
            }
        }
    }
}

static linnet_status add_shares(ln_lowering *l, const ln_node *node, ln_value *shares) {
    ln_product_job job = {.product = ln_product_of(node), .output = node->out[0], .is_matrix = true};
    job.product.bias = NULL;
    job.product.activation = LN_ACT_NONE;
    LN_TRY(ln_read_value(l, job.product.input, &job.in));
    job.window = ln_matrix_window(1, job.in.pixels);
    job.filter = ln_plain_filter(ln_count(job.product.weights) / job.in.channels, job.in.channels);
    LN_TRY(ln_new_value(l, job.in.pixels, job.filter.columns, sizeof(float), &job.out));
    *shares = job.out;
    LN_TRY(ln_read_product_input(l, &job));
    return ln_add_product(l, &job);
}

static linnet_status read_bias(ln_lowering *l, const ln_tensor *bias, size_t channels, ln_value *value) {
    if (bias)
        return ln_read_dense(l, bias, value);
    float *zeros;
    LN_NEW(zeros, l->arena, channels, l->err);
    return ln_fixed_value(l, zeros, channels * sizeof *zeros, value);
}

static linnet_status lower_transposed(ln_lowering *l, const ln_node *node) {
    enum { SHARE_OPERATIONS = 4 };
    ln_product product = ln_product_of(node);
    ln_value shares, bias, out;
    LN_TRY(ln_write_value(l, node->out[0], &out));
    LN_TRY(read_bias(l, product.bias, out.channels, &bias));
    LN_TRY(add_shares(l, node, &shares));
    ln_value sums = out;
    if (product.activation != LN_ACT_NONE)
        LN_TRY(ln_new_value(l, out.pixels, out.channels, out.size, &sums));
    col2im_step *s;
    LN_ADD_STEP(s, l, "col2im f32", run_col2im, &sums);
    s->window = ln_window_of(node);
    s->step.reach = reach;
    s->step.in[SHARES] = (ln_operand){shares, LN_SOME_PIXELS, false};
    s->step.in[BIAS] = (ln_operand){bias, LN_ALL_PIXELS, false};
    s->step.row_pixels = (size_t)s->window.x.out;
    s->step.cycles = ln_vector_cycles(l, &shares, SHARE_OPERATIONS) + ln_vector_cycles(l, &sums, 1);
    if (product.activation == LN_ACT_NONE)
        return LINNET_OK;
    return ln_add_unary(l, LN_ROW_CLAMP, &(ln_row_params){.range = ln_activation_range(product.activation)}, &sums,
                        &out);
}

const ln_rule ln_convolution_3d_rule = {.declines = declines, .lower = lower_convolution};
const ln_rule ln_transposed_3d_rule = {.declines = declines, .lower = lower_transposed};
