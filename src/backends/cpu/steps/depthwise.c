/* Depthwise convolution. A row of the output is cut into stretches whose taps all meet the input or all miss it; those
 * that miss read a row of zeros. */
#include "backends/cpu/products/dynamic_quantize.h"
#include "backends/cpu/products/formats/byte_panels.h"
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/depthwise_weights.h"

enum { MOST_TAPS = 500 }; /* As many products of int16 by int8 as 32 bits hold. */

typedef struct depthwise_step {
    ln_step step;
    ln_depthwise_layout layout;
    ln_window window;
    void (*kernel)(const ln_depthwise *row);
    void (*sliding)(const ln_sliding *row);
    const char *zeros;
    ln_span inner;           /* The outputs of a row whose taps all meet the input. */
    size_t rows_at, sums_at; /* In the scratch memory, behind the taps. */
    bool sums_fit_32_bits;
    ln_range range;
    ln_rounding rounding;
} depthwise_step;

/* ---- Running ---- */

static const char *input_row(const depthwise_step *d, const ln_tile *tile, const ln_row_piece *piece, size_t tap) {
    const ln_window *w = &d->window;
    int64_t y = ln_tap_position(&w->y, piece->y, tap);
    return y < 0 || y >= w->y.in ? NULL
                                 : ln_input_row(tile, (piece->batch * (size_t)w->y.in + (size_t)y) * (size_t)w->x.in);
}

static const char *first_block(const depthwise_step *d, const ln_tile *tile) {
    return tile->in[1].data + tile->channels.first / d->layout.block_channels * d->layout.block_bytes;
}

/* With a dilation, every dilation-th pixel of the row makes an undilated convolution of its own. */
static void slide_piece(const depthwise_step *d, const ln_tile *tile, const ln_row_piece *piece) {
    const ln_window_axis *x = &d->window.x;
    size_t dilation = (size_t)x->dilation, pitch = tile->in[0].pitch;
    ln_sliding row = {.step = pitch * dilation,
                      .channels = ln_length(tile->channels),
                      .weights = first_block(d, tile),
                      .range = d->range};
    for (size_t phase = 0; phase < ln_min(dilation, ln_length(piece->x)); phase++) {
        int64_t start = ln_tap_position(x, piece->x.first + phase, 0);
        size_t lead = (size_t)((start % x->dilation + x->dilation) % x->dilation);
        for (size_t tap = 0; tap < (size_t)x->filter; tap++) {
            const char *input = input_row(d, tile, piece, tap);
            row.rows[tap] = input ? input + lead * pitch : d->zeros;
        }
        row.first_column = (ptrdiff_t)((start - (int64_t)lead) / x->dilation);
        row.width = lead < (size_t)x->in ? ln_div_up((size_t)x->in - lead, dilation) : 0;
        row.pixels = ln_div_up(ln_length(piece->x) - phase, dilation);
        row.out = (ln_target){ln_target_from(tile->out, piece->pixel + phase).data, tile->out.pitch * dilation};
        d->sliding(&row);
    }
}

/* Dense pixels a step apart are one long row of channels, against weights that repeat. */
static void run_flat(const depthwise_step *d, ln_depthwise row, const char **taps) {
    size_t period = d->layout.period, total = row.pixels * row.channels, whole = total / period * period;
    size_t size = d->step.out.size;
    row.channels = period;
    row.step = row.out.pitch = period * size;
    row.pixels = total / period;
    if (whole)
        d->kernel(&row);
    if (whole == total)
        return;
    for (size_t t = 0; t < ln_round_up(row.tap_count, 4); t++)
        taps[t] += whole * size;
    row.out.data += whole * size;
    row.pixels = 1;
    row.channels = total - whole;
    d->kernel(&row);
}

static void finish_shorts(const depthwise_step *d, const ln_tile *tile, const ln_row_piece *piece, ln_target sums) {
    size_t padded = ln_depthwise_blocks(&d->layout) * d->layout.lanes;
    const float *scales = (const float *)tile->in[1].data + padded * d->layout.taps;
    ln_finish finish = {.sums = {sums.data, sums.pitch},
                        .out = ln_target_from(tile->out, piece->pixel),
                        .rows = ln_length(piece->x),
                        .columns = ln_length(tile->channels),
                        .scales = scales + tile->channels.first,
                        .earlier = {(const char *)((const int64_t *)(scales + padded) + tile->channels.first), 0},
                        .fits_32_bits = d->sums_fit_32_bits,
                        .rounding = d->rounding};
    d->step.kernels->finish_q16(&finish);
}

static void point_taps(const depthwise_step *d, const char *const *rows, size_t x, size_t pitch, const char **taps) {
    const ln_window_axis axis = d->window.x;
    const size_t width = (size_t)axis.filter, height = (size_t)d->window.y.filter;
    const char *const zeros = d->zeros;
    for (size_t tap_x = 0; tap_x < width; tap_x++) {
        uint64_t column = (uint64_t)ln_tap_position(&axis, x, tap_x);
        bool inside = column < (uint64_t)axis.in;
        for (size_t tap_y = 0; tap_y < height; tap_y++)
            taps[tap_y * width + tap_x] = inside && rows[tap_y] ? rows[tap_y] + (size_t)column * pitch : zeros;
    }
    for (size_t t = width * height; t % 4; t++)
        taps[t] = taps[0];
}

static void convolve_piece(const depthwise_step *d, const ln_tile *tile, const ln_row_piece *piece) {
    const ln_window *w = &d->window;
    const char **taps = (const char **)tile->scratch, **rows = (const char **)(tile->scratch + d->rows_at);
    size_t pitch = tile->in[0].pitch, channels = ln_length(tile->channels);
    ln_span inner = ln_intersect(piece->x, d->inner);
    bool flat = d->layout.period > d->layout.channels && channels == d->layout.channels &&
                pitch == channels * d->step.out.size && tile->out.pitch == pitch;
    ln_target out = d->layout.form == LN_SHORTS ? (ln_target){tile->scratch + d->sums_at, channels * sizeof(int32_t)}
                                                : ln_target_from(tile->out, piece->pixel);
    for (size_t tap_y = 0; tap_y < (size_t)w->y.filter; tap_y++)
        rows[tap_y] = input_row(d, tile, piece, tap_y);
    ln_depthwise row = {taps,     d->layout.taps, pitch * (size_t)w->x.stride, 0, channels, first_block(d, tile), out,
                        d->range, d->rounding};
    for (size_t x = piece->x.first; x < piece->x.end; x += row.pixels) {
        row.pixels = x == inner.first && ln_length(inner) ? ln_length(inner) : 1;
        row.out = ln_target_from(out, x - piece->x.first);
        point_taps(d, rows, x, pitch, taps);
        if (flat && row.pixels > 1)
            run_flat(d, row, taps);
        else
            d->kernel(&row);
    }
    if (d->layout.form == LN_SHORTS)
        finish_shorts(d, tile, piece, out);
}

static void run(const ln_step *step, const ln_tile *tile) {
    const depthwise_step *d = (const depthwise_step *)step;
    ln_row_piece piece;
    for (ln_span rest = tile->pixels; ln_next_piece(&rest, (size_t)d->window.y.out, (size_t)d->window.x.out, &piece);)
        (d->sliding ? slide_piece : convolve_piece)(d, tile, &piece);
}

static ln_span reach(const ln_step *step, ln_span pixels) {
    return ln_window_reach(&((const depthwise_step *)step)->window, pixels);
}

/* ---- Lowering ---- */

static const char *declines(const ln_node *node) {
    ln_product product = ln_product_of(node);
    const int32_t *dims = product.weights->shape.dims;
    if (product.kind != LN_PRODUCT_FLOAT && product.kind != LN_PRODUCT_HYBRID && (int64_t)dims[1] * dims[2] > MOST_TAPS)
        return "the filter has too many taps";
    return ln_declines_product(&product);
}

/* With one input channel, the filters are those of a plain convolution, stored the other way round. */
static linnet_status lower_as_convolution(ln_lowering *l, const ln_node *node, const ln_window *window) {
    ln_product_job job = {.product = ln_product_of(node), .window = *window};
    size_t columns = ln_shape_last(&node->out[0]->shape);
    job.filter = ln_plain_filter(columns, 1);
    job.filter.strips_y = (size_t)window->y.filter;
    job.filter.strips_x = (size_t)window->x.filter;
    job.filter.column_stride = 1;
    job.filter.element_stride = columns;
    job.filter.x_stride = (ptrdiff_t)columns;
    job.filter.y_stride = job.filter.x_stride * window->x.filter;
    LN_TRY(ln_read_dense(l, job.product.input, &job.in));
    LN_TRY(ln_read_product_input(l, &job));
    LN_TRY(ln_write_product_output(l, node, &job));
    return ln_add_product(l, &job);
}

/* Gives the input one channel for each of the output's, and for a hybrid layer the values that it quantizes to. */
static linnet_status read_input(ln_lowering *l, const ln_depthwise_layout *f, ln_value *in) {
    bool hybrid = f->product.kind == LN_PRODUCT_HYBRID;
    size_t multiplier = f->channels / ln_shape_last(&f->product.input->shape);
    LN_TRY((hybrid || multiplier > 1 ? ln_read_dense : ln_read_value)(l, f->product.input, in));
    if (hybrid)
        LN_TRY(ln_round_to_quantized(l, &f->product, in));
    ln_view repeated = {2, {in->pixels * in->channels, multiplier}, {1, 0}, 0};
    return multiplier > 1 ? ln_rearrange(l, in, &repeated, f->channels) : LINNET_OK;
}

static linnet_status fill_row(const void *context, void *memory, linnet_error *err) {
    (void)err;
    const size_t *key = context;
    memset(memory, (int)key[1], key[0]);
    return LINNET_OK;
}

/* Sizes are rounded to a power of two, so that layers, and the shapes of a resized model, share a few such rows. */
static const char *row_of(ln_lowering *l, size_t bytes, uint8_t value) {
    size_t key[] = {1024, value};
    while (key[0] < bytes)
        key[0] = ln_size_mul(key[0], 2);
    return ln_stored(l, &(ln_request){.format = "row of one value",
                                      .layout = {LN_WORDS(key)},
                                      .bytes = key[0],
                                      .fill = fill_row,
                                      .context = key});
}

static void choose_kernel(const ln_kernels *kernels, depthwise_step *d) {
    static const char *const names[] = {"depthwise f32", "depthwise q8", "depthwise q8, wide weights", "depthwise q16"};
    void (*const by_form[])(const ln_depthwise *) = {kernels->depthwise_f32, kernels->depthwise_q8.run,
                                                     kernels->depthwise_q8_wide.run, kernels->depthwise_i16};
    const ln_window_axis *x = &d->window.x;
    d->kernel = by_form[d->layout.form];
    d->step.name = names[d->layout.form];
    if (d->layout.form == LN_FLOATS && d->layout.period == d->layout.channels && x->filter == d->window.y.filter &&
        (x->filter == 3 || x->filter == 5 || x->filter == 7) &&
        (x->stride == 1 || (x->stride == 2 && x->dilation == 1))) {
        d->sliding = kernels->sliding_f32[x->filter / 2 - 1][x->stride - 1];
        d->step.name = d->sliding ? "depthwise f32, sliding" : d->step.name;
    }
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    ln_window window = ln_window_of(node);
    LN_TRY(ln_keep_inputs(node, l->err)); /* The weights are few, and choosing their layout reads them each time. */
    if (ln_shape_last(&node->in[0]->shape) == 1)
        return lower_as_convolution(l, node, &window);
    ln_depthwise_layout f = ln_choose_depthwise_layout(l, node, &window);
    ln_value in, out, packed;
    LN_TRY(ln_pack_depthwise(l, &f, &packed));
    LN_TRY(read_input(l, &f, &in));
    LN_TRY(ln_write_value(l, f.output, &out));
    /* The row of zeros is stepped through like any other. A block of channels may round the pitch up. */
    size_t zero_pitch = ln_max(in.pitch, ln_round_up(in.channels, LN_MAX_PANEL) * in.size);
    const char *zeros = row_of(l, ln_size_mul((size_t)window.x.in, zero_pitch),
                               f.product.kind == LN_PRODUCT_Q8 ? (uint8_t)ln_native_zero(f.product.input) : 0);
    if (!zeros)
        return LINNET_OUT_OF_MEMORY;

    depthwise_step *d;
    LN_ADD_STEP(d, l, NULL, run, &out);
    d->layout = f;
    d->window = window;
    d->zeros = zeros;
    d->range = ln_activation_range(f.product.activation);
    if (f.form != LN_FLOATS)
        d->rounding = ln_native_rounding(f.output, f.product.activation);
    choose_kernel(l->kernels, d);
    d->inner = ln_inner_outputs(&window.x, 0, (size_t)window.x.filter - 1);
    d->sums_fit_32_bits = f.form == LN_SHORTS && ln_sums_fit_32_bits(&f.product, f.taps);
    d->rows_at = (f.taps + 3) * sizeof(const char *);
    d->sums_at = ln_round_up(d->rows_at + (size_t)window.y.filter * sizeof(const char *), LN_ALIGNMENT);
    d->step.scratch_bytes =
        d->sums_at + (f.form == LN_SHORTS ? (size_t)window.x.out * f.channels * sizeof(int32_t) : 0);
    d->step.reach = reach;
    d->step.takes_ring = true;
    d->step.in[0] = (ln_operand){in, LN_SOME_PIXELS, true};
    d->step.in[1] = (ln_operand){packed, LN_ALL_PIXELS, false};
    d->step.channel_granule = f.block_channels;
    d->step.row_pixels = (size_t)window.x.out;
    d->step.cycles =
        ln_vector_cycles(l, &out, f.form == LN_FLOATS ? 1.3 * (double)f.taps + 2 : 2.0 * (double)f.taps + 10);
    return LINNET_OK;
}

const ln_rule ln_depthwise_rule = {declines, lower, ln_multiplies_halves};
