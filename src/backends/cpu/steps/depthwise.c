/* Depthwise convolution. A row of the output is cut into stretches whose taps all meet the input or all miss it; those
 * that miss read a row of zeros. */
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/product.h"
#include "base/half.h"

enum { MOST_TAPS = 500 }; /* As many products of int16 by int8 as 32 bits hold. */

typedef enum form { FLOATS, BYTES_BY_FOUR, BYTES_BY_TWO, SHORTS } form;

/* How the weights are laid out; see ln_depthwise. */
typedef struct layout {
    ln_product product;
    const ln_tensor *output;
    form form;
    bool planar; /* As ln_depthwise_kernel has it. */
    size_t taps, channels, lanes, real_size;
    size_t period; /* The channels that are packed: they repeat until they fill whole blocks, if that is soon. */
    size_t block_channels, block_bytes;
} layout;

typedef struct depthwise_step {
    ln_step step;
    layout layout;
    ln_window window;
    void (*kernel)(const ln_depthwise *row);
    void (*sliding)(const ln_sliding *row);
    const char *zeros;
    size_t sums_at;
    ln_range range;
    ln_rounding rounding;
} depthwise_step;

/* ---- Weights ---- */

static size_t block_count(const layout *f) { return ln_div_up(f->period, f->block_channels); }

/* 16-bit layers keep their scales, and then their biases, behind the blocks. */
static size_t packed_bytes(const layout *f) {
    size_t behind = f->form == SHORTS ? f->lanes * (sizeof(float) + sizeof(int64_t)) : 0;
    return ln_size_mul(block_count(f), ln_size_add(f->block_bytes, behind));
}

static int32_t weight_steps(const layout *f, const ln_tensor *weights, size_t tap, size_t channel) {
    int32_t zero = f->product.kind == LN_PRODUCT_HYBRID ? 0 : ln_channel_zero(weights, channel);
    return ln_integer_weight(&f->product, weights, tap * f->channels + channel,
                             !weights->constant && ln_is_flipped(weights)) -
           zero;
}

static float output_multiplier(const layout *f, size_t channel) {
    return ln_multiplier(ln_scale(f->product.input), ln_channel_scale(f->product.weights, channel),
                         ln_scale(f->output));
}

static void put_real(const layout *f, void *packed, size_t index, float value) {
    if (f->real_size == sizeof(float))
        ((float *)packed)[index] = value;
    else
        ((uint16_t *)packed)[index] = ln_to_float16(value);
}

static void pack_floats(const layout *f, const ln_tensor *weights, const ln_tensor *bias, void *packed) {
    for (size_t place = 0; place < f->period; place++) {
        size_t c = place % f->channels, first = place / f->lanes * (f->taps + 1) * f->lanes + place % f->lanes;
        put_real(f, packed, first, bias ? (float)ln_get_real(bias, c) : 0);
        for (size_t t = 0; t < f->taps; t++)
            put_real(f, packed, first + (t + 1) * f->lanes,
                     f->product.kind == LN_PRODUCT_HYBRID
                         ? (float)weight_steps(f, weights, t, c) * ln_channel_scale(weights, c)
                         : (float)ln_get_real(weights, t * f->channels + c));
    }
}

static void pack_shorts(const layout *f, const ln_tensor *weights, const ln_tensor *bias, int32_t *packed) {
    size_t padded = block_count(f) * f->lanes;
    float *scales = (float *)(packed + padded * f->taps);
    for (size_t c = 0; c < f->channels; c++) {
        scales[c] = output_multiplier(f, c);
        ((int64_t *)(scales + padded))[c] = bias ? ln_get_int(bias, c) : 0;
        for (size_t t = 0; t < f->taps; t++)
            packed[(c / f->lanes * f->taps + t) * f->lanes + c % f->lanes] = weight_steps(f, weights, t, c);
    }
}

static void pack_bytes(const layout *f, const ln_tensor *weights, const ln_tensor *bias, char *packed) {
    size_t words = f->block_channels, group = f->form == BYTES_BY_FOUR ? 4 : 2;
    for (size_t block = 0; block < block_count(f); block++)
        for (size_t word = 0; word < words; word++) {
            size_t place = block * words + ln_spread_channel(word / f->lanes, word % f->lanes), c = place % f->channels;
            if (place >= f->period)
                continue;
            int32_t *to = (int32_t *)(packed + block * f->block_bytes) + word, sum = 0;
            for (size_t t = 0; t < f->taps; t++) {
                int32_t weight = weight_steps(f, weights, t, c), *slots = to - word + (2 + t / group) * words;
                sum += weight;
                bool lone = group == 4 && t + 1 == f->taps && t % 4 == 0;
                size_t at = f->planar ? t % group * words + word : word * group + (lone ? word / f->lanes : t % group);
                if (group == 2)
                    ((int16_t *)slots)[at] = (int16_t)weight;
                else
                    ((int8_t *)slots)[at] = (int8_t)weight;
            }
            to[0] = (int32_t)((uint32_t)(bias ? ln_get_int(bias, c) : 0) -
                              (uint32_t)(sum * ln_native_zero(f->product.input)));
            memcpy(to + words, &(float){output_multiplier(f, c)}, sizeof(float));
        }
}

static void pack(const layout *f, const char *weight_data, const char *bias_data, void *packed) {
    ln_tensor weights = ln_tensor_at(f->product.weights, weight_data), moved_bias, *bias = NULL;
    if (f->product.bias) {
        moved_bias = ln_tensor_at(f->product.bias, bias_data);
        bias = &moved_bias;
    }
    memset(packed, 0, packed_bytes(f));
    if (f->form == FLOATS)
        pack_floats(f, &weights, bias, packed);
    else if (f->form == SHORTS)
        pack_shorts(f, &weights, bias, packed);
    else
        pack_bytes(f, &weights, bias, packed);
}

static void fill_constant(const void *context, void *memory) { pack(context, NULL, NULL, memory); }

static void run_pack(const ln_step *step, const ln_tile *tile) {
    pack(&((const depthwise_step *)step)->layout, tile->in[0].data, tile->in[1].data, tile->out.data);
}

static linnet_status packed_weights(ln_lowering *l, const layout *f, ln_value *packed) {
    const ln_product *product = &f->product;
    if (product->weights->constant && (!product->bias || product->bias->constant)) {
        struct {
            ln_constants_key constants;
            size_t taps, channels, period, real_size;
        } key = {ln_key_of_constants(product, f->output), f->taps, f->channels, f->period, f->real_size};
        void *data = ln_cached(&l->cpu->packed, &key, sizeof key, packed_bytes(f), fill_constant, f, l->err);
        ln_release_pages(l->cpu->host->file, product->weights->data, product->weights->bytes);
        return data ? ln_fixed_value(l, data, packed_bytes(f), packed) : LINNET_OUT_OF_MEMORY;
    }
    ln_operand weights, bias;
    LN_TRY(ln_read_unless_constant(l, product->weights, &weights));
    LN_TRY(ln_read_unless_constant(l, product->bias, &bias));
    LN_TRY(ln_new_value(l, 1, packed_bytes(f), 1, packed));
    depthwise_step *d;
    LN_ADD_STEP(d, l, "pack weights", run_pack, packed);
    d->layout = *f;
    d->step.in[0] = weights;
    d->step.in[1] = bias;
    d->step.opaque = true;
    return LINNET_OK;
}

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
static void run_flat(const depthwise_step *d, ln_depthwise *row, const char **taps) {
    size_t period = d->layout.period, total = row->pixels * row->channels, whole = total / period * period;
    size_t size = d->step.out.size;
    row->channels = period;
    row->step = row->out.pitch = period * size;
    row->pixels = total / period;
    if (whole)
        d->kernel(row);
    if (whole == total)
        return;
    for (size_t t = 0; t < ln_round_up(row->tap_count, 4); t++)
        taps[t] += whole * size;
    row->out.data += whole * size;
    row->pixels = 1;
    row->channels = total - whole;
    d->kernel(row);
}

static void run_shorts(const depthwise_step *d, const ln_tile *tile, ln_depthwise *row) {
    size_t padded = block_count(&d->layout) * d->layout.lanes;
    const float *scales = (const float *)tile->in[1].data + padded * d->layout.taps;
    ln_target sums = {tile->scratch + d->sums_at, row->channels * sizeof(int32_t)};
    ln_finish finish = {.sums = {sums.data, sums.pitch},
                        .out = row->out,
                        .rows = row->pixels,
                        .columns = row->channels,
                        .scales = scales + tile->channels.first,
                        .wide_bias = (const int64_t *)(scales + padded) + tile->channels.first,
                        .rounding = d->rounding};
    row->out = sums;
    d->kernel(row);
    d->step.kernels->finish_q16(&finish);
}

static void convolve_piece(const depthwise_step *d, const ln_tile *tile, const ln_row_piece *piece) {
    const ln_window *w = &d->window;
    const char **taps = (const char **)tile->scratch;
    size_t pitch = tile->in[0].pitch, channels = ln_length(tile->channels), width = (size_t)w->x.filter;
    ln_span inner = ln_intersect(piece->x, ln_inner_outputs(&w->x, 0, width - 1));
    bool flat = d->layout.period > d->layout.channels && channels == d->layout.channels &&
                pitch == channels * d->step.out.size && tile->out.pitch == pitch;
    for (size_t x = piece->x.first, count; x < piece->x.end; x += count) {
        count = x == inner.first && ln_length(inner) ? ln_length(inner) : 1;
        for (size_t tap_y = 0, t = 0; tap_y < (size_t)w->y.filter; tap_y++) {
            const char *input = input_row(d, tile, piece, tap_y);
            for (size_t tap_x = 0; tap_x < width; tap_x++, t++) {
                uint64_t column = (uint64_t)ln_tap_position(&w->x, x, tap_x);
                taps[t] = input && column < (uint64_t)w->x.in ? input + (size_t)column * pitch : d->zeros;
            }
        }
        for (size_t t = d->layout.taps; t % 4; t++)
            taps[t] = taps[0];
        ln_depthwise row = {taps,
                            d->layout.taps,
                            pitch * (size_t)w->x.stride,
                            count,
                            channels,
                            first_block(d, tile),
                            ln_target_from(tile->out, piece->pixel + x - piece->x.first),
                            d->range,
                            d->rounding};
        if (d->layout.form == SHORTS)
            run_shorts(d, tile, &row);
        else if (flat && count > 1)
            run_flat(d, &row, taps);
        else
            d->kernel(&row);
    }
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

static bool suits_byte_kernel(const layout *f, const ln_depthwise_kernel *kernel) {
    const ln_tensor *weights = f->product.weights;
    if (!kernel->run || ln_zero(weights) != (weights->type == LINNET_UINT8 ? 128 : 0))
        return false;
    int lowest = weights->type == LINNET_UINT8 ? 0 : 0x80;
    return !kernel->planar || !ln_is_bytes(weights) ||
           (weights->constant && !memchr(weights->data, lowest, weights->bytes));
}

static layout choose_layout(const ln_lowering *l, const ln_node *node, const ln_window *window) {
    enum { LONGEST_PERIOD = 9 }; /* In blocks. */
    layout f = {.product = ln_product_of(node),
                .output = node->out[0],
                .lanes = l->kernels->lanes,
                .real_size = l->kernels->real_size};
    f.taps = (size_t)window->y.filter * (size_t)window->x.filter;
    f.period = f.channels = ln_shape_last(&f.output->shape);
    f.block_channels = f.lanes;
    if (f.product.kind != LN_PRODUCT_Q8) {
        f.form = f.product.kind == LN_PRODUCT_Q16 ? SHORTS : FLOATS;
        f.block_bytes = ln_size_mul(f.taps + (f.form == FLOATS), ln_vector_bytes(l->kernels));
        if (f.form == SHORTS || 2 * f.channels > f.lanes)
            return f;
    } else {
        f.form = suits_byte_kernel(&f, &l->kernels->depthwise_q8) ? BYTES_BY_FOUR : BYTES_BY_TWO;
        f.planar = (f.form == BYTES_BY_FOUR ? l->kernels->depthwise_q8 : l->kernels->depthwise_q8_wide).planar;
        f.block_channels = 4 * f.lanes;
        f.block_bytes = (2 + ln_div_up(f.taps, f.form == BYTES_BY_FOUR ? 4 : 2)) * f.block_channels * 4;
    }
    size_t period = f.channels;
    while (period % f.block_channels)
        period += f.channels;
    if (window->x.stride == 1 && period <= LONGEST_PERIOD * f.block_channels &&
        (size_t)window->x.out * f.channels >= 3 * period)
        f.period = period;
    return f;
}

/* With one input channel, the filters are those of a plain convolution, stored the other way round. */
static linnet_status lower_as_convolution(ln_lowering *l, const ln_node *node, const ln_window *window) {
    ln_product_job job = {.product = ln_product_of(node), .window = *window};
    size_t columns = ln_shape_last(&node->out[0]->shape);
    job.filter = ln_plain_filter(columns, 1);
    job.filter.runs_y = (size_t)window->y.filter;
    job.filter.runs_x = (size_t)window->x.filter;
    job.filter.column_stride = 1;
    job.filter.element_stride = columns;
    job.filter.x_stride = (ptrdiff_t)columns;
    job.filter.y_stride = job.filter.x_stride * window->x.filter;
    LN_TRY(ln_read_dense(l, job.product.input, &job.in));
    LN_TRY(ln_read_product_input(l, &job.product, &job.in));
    LN_TRY(ln_write_product_output(l, node, &job));
    return ln_add_product(l, &job);
}

/* Gives the input one channel for each of the output's, and for a hybrid layer the values that it quantizes to. */
static linnet_status read_input(ln_lowering *l, const layout *f, ln_value *in) {
    bool hybrid = f->product.kind == LN_PRODUCT_HYBRID;
    size_t multiplier = f->channels / ln_shape_last(&f->product.input->shape);
    LN_TRY((hybrid || multiplier > 1 ? ln_read_dense : ln_read_value)(l, f->product.input, in));
    if (hybrid)
        LN_TRY(ln_add_dynamic_quantize(l, &f->product, true, in));
    ln_view repeated = {2, {in->pixels * in->channels, multiplier}, {1, 0}, 0};
    return multiplier > 1 ? ln_rearrange(l, in, &repeated, f->channels) : LINNET_OK;
}

static void fill_row(const void *context, void *memory) {
    const size_t *key = context;
    memset(memory, (int)key[1], key[0]);
}

/* Sizes are rounded to a power of two, so that layers, and the shapes of a resized model, share a few such rows. */
static const char *row_of(ln_lowering *l, size_t bytes, uint8_t value) {
    size_t key[] = {1024, value};
    while (key[0] < bytes)
        key[0] = ln_size_mul(key[0], 2);
    return ln_cached(&l->cpu->packed, key, sizeof key, key[0], fill_row, key, l->err);
}

static void choose_kernel(const ln_kernels *kernels, depthwise_step *d) {
    static const char *const names[] = {"depthwise f32", "depthwise q8", "depthwise q8, wide weights", "depthwise q16"};
    void (*const by_form[])(const ln_depthwise *) = {kernels->depthwise_f32, kernels->depthwise_q8.run,
                                                     kernels->depthwise_q8_wide.run, kernels->depthwise_i16};
    const ln_window_axis *x = &d->window.x;
    d->kernel = by_form[d->layout.form];
    d->step.name = names[d->layout.form];
    if (d->layout.form == FLOATS && d->layout.period == d->layout.channels && x->filter == d->window.y.filter &&
        (x->filter == 3 || x->filter == 5 || x->filter == 7) &&
        (x->stride == 1 || (x->stride == 2 && x->dilation == 1))) {
        d->sliding = kernels->sliding_f32[x->filter / 2 - 1][x->stride - 1];
        d->step.name = d->sliding ? "depthwise f32, sliding" : d->step.name;
    }
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    ln_window window = ln_window_of(node);
    if (ln_shape_last(&node->in[0]->shape) == 1)
        return lower_as_convolution(l, node, &window);
    layout f = choose_layout(l, node, &window);
    ln_value in, out, packed;
    LN_TRY(packed_weights(l, &f, &packed));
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
    if (f.form != FLOATS)
        d->rounding = ln_native_rounding(f.output, f.product.activation);
    choose_kernel(l->kernels, d);
    d->sums_at = ln_round_up((f.taps + 3) * sizeof(const char *), LN_ALIGNMENT);
    d->step.scratch_bytes = d->sums_at + (f.form == SHORTS ? (size_t)window.x.out * f.channels * sizeof(int32_t) : 0);
    d->step.reach = reach;
    d->step.takes_ring = true;
    d->step.in[0] = (ln_operand){in, LN_SOME_PIXELS, true};
    d->step.in[1] = (ln_operand){packed, LN_ALL_PIXELS, false};
    d->step.channel_granule = f.block_channels;
    d->step.row_pixels = (size_t)window.x.out;
    d->step.cycles = ln_vector_cycles(l, &out, f.form == FLOATS ? 1.3 * (double)f.taps + 2 : 2.0 * (double)f.taps + 10);
    return LINNET_OK;
}

const ln_rule ln_depthwise_rule = {declines, lower, ln_multiplies_halves};
