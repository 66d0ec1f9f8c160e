/* Operations on images, whose channels NNAPI lets come first and whose padding may be any four numbers. */
#include <math.h>

#include "translate/operations.h"

enum { CODED_FORM, EXPLICIT_FORM };
enum { Y, X, AXES };

typedef struct window {
    bool is_explicit;
    int32_t padding; /* As Linnet's attribute; VALID if it is explicit. */
    int32_t before[AXES], after[AXES], stride[AXES];
    size_t rest; /* The position of the input behind the strides. */
} window;

/* Reads the padding and the strides, from `position` on. NNAPI gives widths before heights. */
static window read_window(translator *t, size_t position) {
    window w = {.is_explicit = t->op->form == EXPLICIT_FORM, .padding = LINNET_PADDING_VALID};
    for (int axis = X; w.is_explicit && axis >= Y; axis--) {
        w.before[axis] = int_input(t, position++);
        w.after[axis] = int_input(t, position++);
        if (w.before[axis] < 0 || w.after[axis] < 0)
            reject(t, "its padding is negative");
    }
    if (!w.is_explicit) {
        int32_t code = int_input(t, position++);
        if (code != NN_PADDING_SAME && code != NN_PADDING_VALID)
            reject(t, "there is no padding code %d", code);
        w.padding = code == NN_PADDING_SAME ? LINNET_PADDING_SAME : LINNET_PADDING_VALID;
    }
    w.stride[X] = int_input(t, position++);
    w.stride[Y] = int_input(t, position++);
    if (w.stride[X] < 1 || w.stride[Y] < 1)
        reject(t, "its strides must be positive");
    w.rest = position;
    return w;
}

static void set_window(translator *t, const window *w) {
    set_int(t, "padding", w->padding);
    set_int(t, "stride_w", w->stride[X]);
    set_int(t, "stride_h", w->stride[Y]);
}

static bool has_pads(const window *w) { return w->before[Y] || w->after[Y] || w->before[X] || w->after[X]; }

/* With zeros, unless there is a `filler`. */
static tensor padded(translator *t, tensor x, const window *w, tensor filler) {
    if (!has_pads(w))
        return x;
    const int32_t sizes[] = {0, 0, w->before[Y], w->after[Y], w->before[X], w->after[X], 0, 0};
    tensor pads = constant(t, PLAIN(INT32), (shape){2, {4, 2}}, sizes);
    return filler.exists ? APPLY(t, "PADV2", x, x, pads, filler) : APPLY(t, "PAD", x, x, pads);
}

static int32_t image_size(translator *t, bool channels_first, int axis) {
    return input_dim(t, 0, (uint32_t)(1 + channels_first + axis));
}

/* ---- Convolutions ---- */

/* Linnet folds the PAD into the convolution, and finds groups and multipliers from the shapes. */
static void convolve(translator *t, const char *op, const window *w, size_t activation_position) {
    bool channels_first = flag_input(t, activation_position + 1);
    tensor x = padded(t, image_input(t, channels_first), w, NO_TENSOR);
    tensor filter = weights_input(t, 1), bias = optional_input(t, 2);
    check_bias_scale(t, 2);
    tensor y = APPLY(t, op, output_type(t, 0), x, filter, bias);
    set_window(t, w);
    set_fused_activation(t, activation_position);
    set_int(t, "dilation_w_factor", int_input_or(t, activation_position + 2, 1));
    set_int(t, "dilation_h_factor", int_input_or(t, activation_position + 3, 1));
    set_image_output(t, channels_first, y);
}

/* The channels of the input and of the filter's last axis must be in this ratio. Linnet would take any other
 * that divides as groups or a multiplier. */
static void check_channels(translator *t, size_t layout_position, int32_t input_share, int32_t filter_share) {
    int32_t inputs = input_dim(t, 0, flag_input(t, layout_position) ? 1 : 3), taken = input_dim(t, 1, 3);
    if (input_share < 1 || filter_share < 1 || (int64_t)inputs * filter_share != (int64_t)taken * input_share)
        reject(t, "a filter of depth %d does not suit an input of %d channels and its groups or multiplier", taken,
               inputs);
}

void translate_convolution(translator *t) {
    window w = read_window(t, 3);
    check_channels(t, w.rest + 1, 1, 1);
    convolve(t, "CONV_2D", &w, w.rest);
}

void translate_depthwise(translator *t) {
    window w = read_window(t, 3);
    check_channels(t, w.rest + 2, 1, int_input(t, w.rest));
    convolve(t, "DEPTHWISE_CONV_2D", &w, w.rest + 1);
}

void translate_grouped(translator *t) {
    window w = read_window(t, 3);
    check_channels(t, w.rest + 2, int_input(t, w.rest), 1);
    convolve(t, "CONV_2D", &w, w.rest + 1);
}

/* The shape of a transposed convolution's output before any padding is cut from it. */
static shape uncut_shape(translator *t, const window *w, bool channels_first) {
    shape size = {4, {input_dim(t, 0, 0), 0, 0, input_dim(t, 1, 0)}};
    for (int axis = Y; axis < AXES; axis++) {
        int64_t steps = image_size(t, channels_first, axis) - 1;
        int64_t length = steps * w->stride[axis] + input_dim(t, 1, (uint32_t)(1 + axis));
        if (length > INT32_MAX || length < (int64_t)w->before[axis] + w->after[axis])
            reject(t, "its output would be %lld long, less %d and %d", (long long)length, w->before[axis],
                   w->after[axis]);
        size.dims[1 + axis] = t->halted ? 0 : (int32_t)length;
    }
    return size;
}

void translate_transposed(translator *t) {
    window w = read_window(t, t->op->form == EXPLICIT_FORM ? 3 : 4);
    bool channels_first = flag_input(t, w.rest + 1);
    shape uncut = w.is_explicit ? uncut_shape(t, &w, channels_first) : (shape){0};
    tensor size = w.is_explicit ? int_vector(t, uncut.dims, uncut.rank) : input(t, 3);
    if (channels_first && !w.is_explicit) {
        expect_shape(t, 3, (shape){1, {4}});
        size = APPLY(t, "GATHER", size, size, INTS(t, 0, 2, 3, 1));
    }
    tensor x = image_input(t, channels_first), filter = weights_input(t, 1), bias = optional_input(t, 2);
    check_bias_scale(t, 2);
    tensor y = APPLY(t, "TRANSPOSE_CONV", output_type(t, 0), size, filter, x, bias);
    set_window(t, &w);
    set_fused_activation(t, w.rest);
    if (has_pads(&w) && !t->halted) {
        int32_t height = uncut.dims[1] - w.before[Y] - w.after[Y], width = uncut.dims[2] - w.before[X] - w.after[X];
        y = APPLY(t, "SLICE", y, y, INTS(t, 0, w.before[Y], w.before[X], 0), INTS(t, -1, height, width, -1));
    }
    set_image_output(t, channels_first, y);
}

/* ---- Pools ---- */

typedef struct pool {
    window window;
    int32_t filter[AXES], size[AXES];
} pool;

static int64_t positions(const pool *p, int axis) {
    int64_t spare = (int64_t)p->size[axis] + p->window.before[axis] + p->window.after[axis] - p->filter[axis];
    return spare < 0 ? 0 : spare / p->window.stride[axis] + 1;
}

/* Whether SAME padding puts every window in the same place. */
static bool is_like_same_padding(const pool *p) {
    for (int axis = Y; axis < AXES; axis++) {
        int64_t stride = p->window.stride[axis], count = (p->size[axis] + stride - 1) / stride;
        int64_t overhang = (count - 1) * stride + p->filter[axis] - p->size[axis];
        if (count != positions(p, axis) || p->window.before[axis] != (overhang > 0 ? overhang / 2 : 0))
            return false;
    }
    return true;
}

static tensor pooled(translator *t, const pool *p, tensor x, tensor like) {
    tensor y = APPLY(t, counterpart(t), like, x);
    set_window(t, &p->window);
    set_int(t, "filter_width", p->filter[X]);
    set_int(t, "filter_height", p->filter[Y]);
    return y;
}

/* A mean leaves the padding out. These factors, one for each position along an axis, mend one that has counted it. */
static tensor corrections(translator *t, const pool *p, int axis, bool of_squares) {
    int64_t count = positions(p, axis);
    if (count > INT32_MAX || count > (int64_t)p->size[axis] + UINT16_MAX) /* No memory limit covers the factors. */
        decline(t, "its padding is too large");
    float *factors = temporary_array(t, (size_t)count, sizeof *factors);
    for (int64_t i = 0; factors && i < count; i++) {
        int64_t start = i * p->window.stride[axis] - p->window.before[axis], end = start + p->filter[axis];
        int64_t inside = (end < p->size[axis] ? end : p->size[axis]) - (start > 0 ? start : 0);
        double factor = inside > 0 ? (double)p->filter[axis] / (double)inside : 0;
        factors[i] = (float)(of_squares ? sqrt(factor) : factor);
    }
    shape size = {4, {1, 1, 1, 1}};
    size.dims[1 + axis] = (int32_t)count;
    tensor result = constant(t, PLAIN(FLOAT32), size, factors);
    free(factors);
    return result;
}

static tensor mean_pool_with_pads(translator *t, const pool *p, tensor x, size_t activation_position) {
    tensor y = pooled(t, p, padded(t, as_real(t, x), &p->window, NO_TENSOR), PLAIN(FLOAT32));
    for (int axis = Y; axis < AXES; axis++)
        y = APPLY(t, "MUL", y, y, corrections(t, p, axis, strcmp(counterpart(t), "L2_POOL_2D") == 0));
    set_fused_activation(t, activation_position);
    return converted(t, y, output_type(t, 0));
}

static tensor lowest_value(translator *t, tensor like) {
    return scalar(t, like, like.type == LINNET_FLOAT32 ? -INFINITY : like.type == LINNET_INT8 ? INT8_MIN : 0);
}

void translate_pool(translator *t) {
    pool p = {.window = read_window(t, 1)};
    window *w = &p.window;
    p.filter[X] = int_input(t, w->rest);
    p.filter[Y] = int_input(t, w->rest + 1);
    bool channels_first = flag_input(t, w->rest + 3), takes_greatest = strcmp(counterpart(t), "MAX_POOL_2D") == 0;
    for (int axis = Y; has_pads(w) && axis < AXES; axis++) {
        if (w->before[axis] >= p.filter[axis] || w->after[axis] >= p.filter[axis])
            reject(t, "its padding is as large as its window");
        p.size[axis] = image_size(t, channels_first, axis);
    }
    tensor x = image_input(t, channels_first);
    if (t->halted)
        return;
    if (has_pads(w) && is_like_same_padding(&p))
        *w = (window){.padding = LINNET_PADDING_SAME, .stride = {w->stride[Y], w->stride[X]}, .rest = w->rest};
    if (has_pads(w) && !takes_greatest) {
        set_image_output(t, channels_first, mean_pool_with_pads(t, &p, x, w->rest + 2));
        return;
    }
    if (takes_greatest)
        x = padded(t, converted(t, x, output_type(t, 0)), w, lowest_value(t, output_type(t, 0)));
    tensor y = pooled(t, &p, x, x);
    set_fused_activation(t, w->rest + 2);
    set_image_output(t, channels_first, converted(t, y, output_type(t, 0)));
}

/* ---- The rest ---- */

static int32_t resized(translator *t, bool channels_first, int axis) {
    size_t position = axis == X ? 1 : 2;
    double size = input_type(t, position)->code == NN_INT32
                      ? int_input(t, position)
                      : (double)floorf((float)image_size(t, channels_first, axis) * float_input(t, position));
    if (!(size >= 1 && size <= INT32_MAX))
        reject(t, "its output's %s would be %g", axis == X ? "width" : "height", size);
    return t->halted ? 0 : (int32_t)size;
}

void translate_resize(translator *t) {
    bool channels_first = flag_input(t, 3);
    int32_t height = resized(t, channels_first, Y), width = resized(t, channels_first, X);
    tensor x = image_input(t, channels_first), y = APPLY(t, counterpart(t), x, x, INTS(t, height, width));
    set_int(t, "align_corners", flag_input(t, 4));
    set_int(t, "half_pixel_centers", flag_input(t, 5));
    set_image_output(t, channels_first, converted(t, y, output_type(t, 0)));
}

void translate_blocks(translator *t) {
    bool channels_first = flag_input(t, 2);
    tensor x = image_input(t, channels_first), y = APPLY(t, counterpart(t), x, x);
    set_int(t, "block_size", int_input(t, 1));
    set_image_output(t, channels_first, converted(t, y, output_type(t, 0)));
}

static void move_batches(translator *t, bool channels_first, tensor margins) {
    tensor x = image_input(t, channels_first), y = APPLY(t, counterpart(t), x, x, input(t, 1), margins);
    set_image_output(t, channels_first, converted(t, y, output_type(t, 0)));
}

void translate_batch_to_space(translator *t) {
    tensor no_crops = constant(t, PLAIN(INT32), (shape){2, {AXES, 2}}, (int32_t[AXES * 2]){0});
    move_batches(t, flag_input(t, 2), no_crops);
}

void translate_space_to_batch(translator *t) {
    tensor pads = input(t, 2);
    move_batches(t, flag_input(t, 3), pads);
}

void translate_instance_normalization(translator *t) {
    if (input_rank(t, 0) != 4)
        reject(t, "its input must have rank 4");
    tensor x = input(t, 0), pixels = flag_input(t, 4) ? INTS(t, 2, 3) : INTS(t, 1, 2);
    tensor y = standardized(t, x, pixels, float_input(t, 3));
    y = APPLY(t, "MUL", x, y, input(t, 1));
    set_output(t, 0, APPLY(t, "ADD", x, y, input(t, 2)));
}
