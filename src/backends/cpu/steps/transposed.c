/* Lowers a transposed convolution to plain ones: one for each phase of the stride, or one for all phases. */
#include "backends/cpu/products/product.h"
#include "backends/cpu/steps/copy.h"

/* ---- Phase by phase ---- */

/* The outputs phase, phase + stride, ... of a transposed convolution are a plain convolution with every stride-th tap,
 * taken backwards. Gives its axis and the last of those taps; no taps leave a filter of 0. */
static ln_window_axis phase_axis(const ln_window_axis *whole, int32_t phase, int32_t *last_tap) {
    int32_t stride = whole->stride, first_tap = (int32_t)((((int64_t)phase + whole->pad) % stride + stride) % stride);
    int32_t taps = first_tap < whole->filter ? (whole->filter - 1 - first_tap) / stride + 1 : 0;
    *last_tap = taps ? first_tap + (taps - 1) * stride : 0;
    int32_t pad = (int32_t)(((int64_t)*last_tap - phase - whole->pad) / stride);
    return (ln_window_axis){whole->in, (whole->out - 1 - phase) / stride + 1, taps, 1, 1, pad};
}

static ln_product_job phase_job(const ln_product_job *whole, int32_t phase_y, int32_t phase_x) {
    const ln_window *w = &whole->window;
    ln_product_job job = *whole;
    int32_t last_y, last_x;
    job.window.y = phase_axis(&w->y, phase_y, &last_y);
    job.window.x = phase_axis(&w->x, phase_x, &last_x);
    job.filter.blank = !job.window.y.filter || !job.window.x.filter;
    if (job.filter.blank)
        job.window.y.filter = job.window.x.filter = 1;
    job.filter.first = (size_t)(last_y * job.filter.y_stride + last_x * job.filter.x_stride);
    job.filter.strips_y = (size_t)job.window.y.filter;
    job.filter.strips_x = (size_t)job.window.x.filter;
    job.filter.y_stride *= job.filter.strips_y > 1 ? -w->y.stride : 0;
    job.filter.x_stride *= job.filter.strips_x > 1 ? -w->x.stride : 0;
    size_t width = (size_t)w->x.out;
    job.scatter.first = (size_t)phase_y * width + (size_t)phase_x;
    job.scatter.pixel_stride = (size_t)w->x.stride;
    job.scatter.row_stride = (size_t)w->y.stride * width;
    job.scatter.batch_stride = (size_t)w->y.out * width;
    return job;
}

static linnet_status add_phases(ln_lowering *l, ln_product_job *whole) {
    const ln_window *w = &whole->window;
    LN_TRY(ln_write_value(l, whole->output, &whole->out));
    for (int32_t y = 0; y < w->y.stride && y < w->y.out; y++)
        for (int32_t x = 0; x < w->x.stride && x < w->x.out; x++) {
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
    const merger *m = context;
    const ln_window *w = &m->whole->window;
    const ln_filter *f = &m->whole->filter;
    ln_tensor merged = ln_tensor_at(&m->weights, memory);
    LN_TRY(ln_borrow_values(m->whole->product.weights, err));
    ln_fill(&merged, NULL);
    size_t at = 0;
    for (int32_t phase = 0; phase < w->y.stride * w->x.stride; phase++)
        for (size_t channel = 0; channel < f->columns; channel++)
            for (int32_t y = 0; y < m->window.y.filter; y++)
                for (int32_t x = 0; x < m->window.x.filter; x++, at += f->depth) {
                    int64_t tap_y = original_tap(&w->y, &m->window.y, phase / w->x.stride, y),
                            tap_x = original_tap(&w->x, &m->window.x, phase % w->x.stride, x);
                    size_t first = channel * f->column_stride + (size_t)(tap_y * f->y_stride + tap_x * f->x_stride);
                    if (tap_y >= 0 && tap_x >= 0)
                        ln_copy_run(&merged, at, m->whole->product.weights, first, 1, f->depth);
                }
    ln_give_back_values(m->whole->product.weights);
    return LINNET_OK;
}

static bool can_merge(const ln_lowering *l, const ln_product_job *whole) {
    enum { MOST_TERMS = 8192 }; /* Merging keeps a copy of the weights, with zeros between them. */
    const ln_window *w = &whole->window;
    const ln_tensor *weights = whole->product.weights;
    return whole->filter.columns < l->kernels->lanes && whole->filter.column_stride <= MOST_TERMS &&
           w->y.stride * w->x.stride > 1 && w->y.filter >= w->y.stride && w->x.filter >= w->x.stride &&
           w->y.out % w->y.stride == 0 && w->x.out % w->x.stride == 0 && weights->constant &&
           ln_type_in(weights->type, LN_PLAIN_TYPES) && whole->product.kind != LN_PRODUCT_HYBRID;
}

/* The job has no weights and no output yet. */
static ln_product_job merged_job(const ln_product_job *whole, merger *m) {
    const ln_window *w = &whole->window;
    *m = (merger){whole, {w->batches, merged_axis(&w->y), merged_axis(&w->x), w->z}, *whole->product.weights};
    m->weights.file = NULL;
    m->weights.shape.dims[0] *= w->y.stride * w->x.stride;
    m->weights.shape.dims[1] = m->window.y.filter;
    m->weights.shape.dims[2] = m->window.x.filter;
    m->weights.bytes = ln_count(&m->weights) * ln_type_size(m->weights.type);
    ln_product_job job = *whole;
    job.window = m->window;
    job.filter = ln_window_filter(&m->weights);
    job.filter.channels = whole->filter.columns;
    return job;
}

static bool is_faster_merged(const ln_lowering *l, const ln_product_job *whole, const ln_product_job *merged) {
    enum { PASS_CYCLES = 4, COPY_CYCLES = 2 }; /* To come to a pixel once more, and to move a row of its phases. */
    const ln_window *w = &whole->window;
    double apart = 0;
    for (int32_t y = 0; y < w->y.stride; y++)
        for (int32_t x = 0; x < w->x.stride; x++) {
            ln_product_job job = phase_job(whole, y, x);
            apart += ln_pixel_cycles(l, &job) + PASS_CYCLES;
        }
    double vectors = (double)ln_div_up((size_t)w->x.stride * whole->filter.columns, l->kernels->lanes);
    return ln_pixel_cycles(l, merged) + PASS_CYCLES + COPY_CYCLES * vectors * w->y.stride < apart;
}

static linnet_status add_merged(ln_lowering *l, ln_product_job *job, merger *m) {
    const ln_window *w = &m->whole->window;
    const int32_t phases_layout[] = {w->y.filter, w->x.filter, w->y.stride, w->x.stride, w->y.pad, w->x.pad};
    ln_tensor *weights;
    LN_NEW(weights, l->arena, 1, l->err);
    *weights = m->weights;
    weights->data = (void *)ln_stored(l, &(ln_request){.format = "merged phases",
                                                       .layout = {LN_WORDS(m->whole->filter), LN_WORDS(phases_layout)},
                                                       .values = {job->product.weights},
                                                       .quantizations = {job->product.weights},
                                                       .bytes = weights->bytes,
                                                       .fill = merge_weights,
                                                       .context = m});
    if (!weights->data)
        return l->err->status;
    job->product.weights = weights;

    ln_column_group *phases;
    job->column_group_count = (size_t)w->y.stride * (size_t)w->x.stride;
    LN_NEW(phases, l->arena, job->column_group_count, l->err);
    for (size_t i = 0, channels = m->whole->filter.columns; i < job->column_group_count; i++)
        phases[i] = (ln_column_group){{i * channels, (i + 1) * channels},
                                      taps_of_phase(&w->y, &m->window.y, (int32_t)i / w->x.stride),
                                      taps_of_phase(&w->x, &m->window.x, (int32_t)i % w->x.stride)};
    job->column_groups = phases;

    size_t rows = (size_t)w->batches * (size_t)m->window.y.out, width = (size_t)m->window.x.out;
    size_t columns = job->filter.columns, run = columns / (size_t)w->y.stride;
    ln_value out;
    LN_TRY(ln_write_dense(l, job->output, &out));
    LN_TRY(ln_new_value(l, rows * width, columns, out.size, &job->out));
    LN_TRY(ln_add_product(l, job));
    ln_view spread = {4,
                      {rows, (size_t)w->y.stride, width, run},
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
    merger m;
    ln_product_job merged = merged_job(&whole, &m);
    return is_faster_merged(l, &whole, &merged) ? add_merged(l, &merged, &m) : add_phases(l, &whole);
}

const ln_rule ln_transposed_rule = {declines, lower, ln_multiplies_halves};
