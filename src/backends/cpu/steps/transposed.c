/* Lowers a transposed convolution to plain ones: one for each phase of the stride, or one for all phases. */
#include "backends/cpu/products/product.h"
#include "backends/cpu/steps/copy.h"

/* ---- Phase by phase ---- */

/* The outputs phase, phase + stride, ... of a transposed convolution are a plain convolution with every stride-th tap,
 * taken backwards. Gives that convolution's axis, and the last of those taps. A phase without taps has a filter of 0.
 */
static ln_window_axis phase_axis(const ln_window_axis *whole, int32_t phase, int32_t *last_tap) {
    int32_t stride = whole->stride, first_tap = (int32_t)((((int64_t)phase + whole->pad) % stride + stride) % stride);
    int32_t taps = first_tap < whole->filter ? (whole->filter - 1 - first_tap) / stride + 1 : 0;
    *last_tap = taps ? first_tap + (taps - 1) * stride : 0;
    int32_t pad = (int32_t)(((int64_t)*last_tap - phase - whole->pad) / stride);
    return (ln_window_axis){whole->in, (whole->out - 1 - phase) / stride + 1, taps, 1, 1, pad};
}

static ln_product_job phase_job(const ln_product_job *whole, int32_t phase_y, int32_t phase_x) {
    const ln_window *window = &whole->window;
    ln_product_job job = *whole;
    int32_t last_y, last_x;
    job.window.y = phase_axis(&window->y, phase_y, &last_y);
    job.window.x = phase_axis(&window->x, phase_x, &last_x);
    job.filter.blank = !job.window.y.filter || !job.window.x.filter;
    if (job.filter.blank)
        job.window.y.filter = job.window.x.filter = 1;
    job.filter.first = (size_t)(last_y * job.filter.y_stride + last_x * job.filter.x_stride);
    job.filter.strips_y = (size_t)job.window.y.filter;
    job.filter.strips_x = (size_t)job.window.x.filter;
    job.filter.y_stride *= job.filter.strips_y > 1 ? -window->y.stride : 0;
    job.filter.x_stride *= job.filter.strips_x > 1 ? -window->x.stride : 0;
    size_t width = (size_t)window->x.out;
    job.scatter.first = (size_t)phase_y * width + (size_t)phase_x;
    job.scatter.pixel_stride = (size_t)window->x.stride;
    job.scatter.row_stride = (size_t)window->y.stride * width;
    job.scatter.batch_stride = (size_t)window->y.out * width;
    return job;
}

static linnet_status add_phases(ln_lowering *l, ln_product_job *whole) {
    const ln_window *window = &whole->window;
    LN_TRY(ln_write_value(l, whole->output, &whole->out));
    for (int32_t y = 0; y < window->y.stride && y < window->y.out; y++)
        for (int32_t x = 0; x < window->x.stride && x < window->x.out; x++) {
            ln_product_job job = phase_job(whole, y, x);
            LN_TRY(ln_add_product(l, &job));
        }
    return LINNET_OK;
}

/* ---- All phases at once ----
 *
 * A phase with few channels leaves most lanes idle, and each reads the whole input again. So the phases become the
 * channels of one convolution, whose window covers all of theirs, and a copy then moves them to their pixels. */

static ln_window_axis merged_axis(const ln_window_axis *whole) {
    int64_t first = INT64_MAX, end = INT64_MIN;
    for (int32_t phase = 0, last_tap; phase < whole->stride; phase++) {
        ln_window_axis own = phase_axis(whole, phase, &last_tap);
        if (own.filter && -own.pad < first)
            first = -own.pad;
        if (own.filter && own.filter - own.pad > end)
            end = own.filter - own.pad;
    }
    return (ln_window_axis){whole->in, whole->out / whole->stride, (int32_t)(end - first), 1, 1, (int32_t)-first};
}

/* The filter's tap that a phase has at a tap of the merged window; -1 for none. */
static int64_t original_tap(const ln_window_axis *whole, const ln_window_axis *merged, int32_t phase, int32_t tap) {
    int64_t found = (int64_t)phase + whole->pad - ((int64_t)tap - merged->pad) * whole->stride;
    return found >= 0 && found < whole->filter ? found : -1;
}

static ln_span taps_of_phase(const ln_window_axis *whole, const ln_window_axis *merged, int32_t phase) {
    int32_t last_tap;
    ln_window_axis own = phase_axis(whole, phase, &last_tap);
    size_t first = (size_t)(merged->pad - own.pad);
    return (ln_span){first, first + (size_t)own.filter};
}

typedef struct merger {
    const ln_product_job *whole;
    ln_window window;
    ln_tensor weights; /* By phase and channel, then as a convolution's. */
} merger;

static linnet_status merge_weights(const void *context, void *memory, linnet_error *err) {
    const merger *merging = context;
    const ln_window *window = &merging->whole->window;
    const ln_filter *filter = &merging->whole->filter;
    ln_tensor merged = ln_tensor_at(&merging->weights, memory);
    LN_TRY(ln_borrow_values(merging->whole->product.weights, err));
    ln_fill(&merged, NULL);
    size_t at = 0;
    for (int32_t phase = 0; phase < window->y.stride * window->x.stride; phase++)
        for (size_t channel = 0; channel < filter->columns; channel++)
            for (int32_t y = 0; y < merging->window.y.filter; y++)
                for (int32_t x = 0; x < merging->window.x.filter; x++, at += filter->depth) {
                    int64_t tap_y = original_tap(&window->y, &merging->window.y, phase / window->x.stride, y),
                            tap_x = original_tap(&window->x, &merging->window.x, phase % window->x.stride, x);
                    size_t first =
                        channel * filter->column_stride + (size_t)(tap_y * filter->y_stride + tap_x * filter->x_stride);
                    if (tap_y >= 0 && tap_x >= 0)
                        ln_copy_run(&merged, at, merging->whole->product.weights, first, 1, filter->depth);
                }
    ln_give_back_values(merging->whole->product.weights);
    return LINNET_OK;
}

static bool can_merge(const ln_lowering *l, const ln_product_job *whole) {
    enum { MOST_TERMS = 8192 }; /* Merging keeps a copy of the weights, with zeros between them. */
    const ln_window *window = &whole->window;
    const ln_tensor *weights = whole->product.weights;
    return whole->filter.columns < l->kernels->lanes && whole->filter.column_stride <= MOST_TERMS &&
           window->y.stride * window->x.stride > 1 && window->y.filter >= window->y.stride &&
           window->x.filter >= window->x.stride && window->y.out % window->y.stride == 0 &&
           window->x.out % window->x.stride == 0 && weights->constant && ln_type_in(weights->type, LN_PLAIN_TYPES) &&
           whole->product.kind != LN_PRODUCT_HYBRID;
}

/* The convolution that computes all phases. Its weights and output are left to add_merged. */
static ln_product_job merged_job(const ln_product_job *whole, merger *merging) {
    const ln_window *window = &whole->window;
    *merging = (merger){
        whole, {window->batches, merged_axis(&window->y), merged_axis(&window->x), window->z}, *whole->product.weights};
    merging->weights.file = NULL;
    merging->weights.shape.dims[0] *= window->y.stride * window->x.stride;
    merging->weights.shape.dims[1] = merging->window.y.filter;
    merging->weights.shape.dims[2] = merging->window.x.filter;
    merging->weights.bytes = ln_count(&merging->weights) * ln_type_size(merging->weights.type);
    ln_product_job job = *whole;
    job.window = merging->window;
    job.filter = ln_window_filter(&merging->weights);
    job.filter.channels = whole->filter.columns;
    return job;
}

static bool is_faster_merged(const ln_lowering *l, const ln_product_job *whole, const ln_product_job *merged) {
    enum { PASS_CYCLES = 4 }; /* The overhead of each convolution, for one pixel. */
    enum { COPY_CYCLES = 2 }; /* To move one vector of merged results to its place. */
    const ln_window *window = &whole->window;
    double separate_cycles = 0;
    for (int32_t y = 0; y < window->y.stride; y++)
        for (int32_t x = 0; x < window->x.stride; x++) {
            ln_product_job job = phase_job(whole, y, x);
            separate_cycles += ln_pixel_cycles(l, &job) + PASS_CYCLES;
        }
    double vectors = (double)ln_div_up((size_t)window->x.stride * whole->filter.columns, l->kernels->lanes);
    return ln_pixel_cycles(l, merged) + PASS_CYCLES + COPY_CYCLES * vectors * window->y.stride < separate_cycles;
}

static linnet_status add_merged(ln_lowering *l, ln_product_job *job, merger *merging) {
    const ln_window *window = &merging->whole->window;
    const int32_t phases_layout[] = {window->y.filter, window->x.filter, window->y.stride,
                                     window->x.stride, window->y.pad,    window->x.pad};
    ln_tensor *weights;
    LN_NEW(weights, l->arena, 1, l->err);
    *weights = merging->weights;
    weights->data =
        (void *)ln_stored(l, &(ln_request){.format = "merged phases",
                                           .layout = {LN_WORDS(merging->whole->filter), LN_WORDS(phases_layout)},
                                           .values = {job->product.weights},
                                           .quantizations = {job->product.weights},
                                           .bytes = weights->bytes,
                                           .fill = merge_weights,
                                           .context = merging});
    if (!weights->data)
        return l->err->status;
    job->product.weights = weights;

    ln_column_group *phases;
    job->column_group_count = (size_t)window->y.stride * (size_t)window->x.stride;
    LN_NEW(phases, l->arena, job->column_group_count, l->err);
    for (size_t i = 0, channels = merging->whole->filter.columns; i < job->column_group_count; i++)
        phases[i] = (ln_column_group){{i * channels, (i + 1) * channels},
                                      taps_of_phase(&window->y, &merging->window.y, (int32_t)i / window->x.stride),
                                      taps_of_phase(&window->x, &merging->window.x, (int32_t)i % window->x.stride)};
    job->column_groups = phases;

    size_t rows = (size_t)window->batches * (size_t)merging->window.y.out, width = (size_t)merging->window.x.out;
    size_t columns = job->filter.columns, run = columns / (size_t)window->y.stride;
    ln_value out;
    LN_TRY(ln_write_dense(l, job->output, &out));
    LN_TRY(ln_new_value(l, rows * width, columns, out.size, &job->out));
    LN_TRY(ln_add_product(l, job));
    ln_view spread = {4,
                      {rows, (size_t)window->y.stride, width, run},
                      {(ptrdiff_t)(width * columns), (ptrdiff_t)run, (ptrdiff_t)columns, 1},
                      0};
    return ln_add_view_copy(l, &job->out, &spread, &out);
}

static const char *declines(const ln_node *node) {
    enum { MOST_PHASES = 256 };
    ln_window window = ln_window_of(node);
    ln_product product = ln_product_of(node);
    return (int64_t)window.y.stride * window.x.stride > MOST_PHASES ? "the strides are too large"
                                                                    : ln_declines_product(&product);
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    ln_product_job whole;
    LN_TRY(ln_start_convolution(l, node, &whole));
    LN_TRY(ln_read_product_input(l, &whole));
    if (!can_merge(l, &whole))
        return add_phases(l, &whole);
    merger merging;
    ln_product_job merged = merged_job(&whole, &merging);
    return is_faster_merged(l, &whole, &merged) ? add_merged(l, &merged, &merging) : add_phases(l, &whole);
}

const ln_rule ln_transposed_rule = {declines, lower, ln_multiplies_halves};
