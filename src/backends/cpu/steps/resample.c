/* Steps in which each output pixel comes from input pixels that two tables name, one for rows and one for columns:
 * padding, mirroring and both kinds of resize. */
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/geometry.h"
#include "backends/cpu/steps/moves.h"
#include "ops/resize.h"

enum { OUTSIDE = -1 };

/* For the cost estimates. */
enum { COPIED_BYTES_PER_CYCLE = 24, LARGE_PIXEL_BYTES = 16, LARGE_PIXEL_CYCLES = 6 };
enum { BILINEAR_OPERATIONS = 6, BILINEAR_Q8_OPERATIONS = 30 };

typedef struct resample_step {
    ln_step step;
    size_t in_height, in_width, height, width;
    ln_resize_tap *rows; /* `low` is OUTSIDE in padding. */
    uint32_t *sources;   /* The input column of each output column; NULL if all but the straight ones are padding. */
    ln_span straight;    /* Columns that follow each other in the input too, from its first on. */
    size_t channels_before;
    const char *filler; /* One output pixel of padding. */
    /* A bilinear resize has taps. It may first pick the columns that `sources` lists: all low ones, then all high ones.
     * Its taps then count those, and with few channels give way to a fraction for each element. */
    ln_resize_tap *taps;
    size_t picks;
    float *fractions;
    bool flips_picks; /* The input is bytes of the other signedness. */
    ln_rounding rounding;
} resample_step;

static ln_span reach(const ln_step *step, ln_span pixels) {
    const resample_step *resample = (const resample_step *)step;
    ln_span rows = {SIZE_MAX, 0};
    for (size_t row = pixels.first / resample->width; row * resample->width < pixels.end; row++) {
        ln_resize_tap tap = resample->rows[row % resample->height];
        size_t base = row / resample->height * resample->in_height;
        if (tap.low != OUTSIDE)
            rows = (ln_span){ln_min(rows.first, base + (size_t)tap.low), ln_max(rows.end, base + (size_t)tap.high + 1)};
    }
    return rows.end ? (ln_span){rows.first * resample->in_width, rows.end * resample->in_width} : (ln_span){0, 0};
}

static const char *input_row(const resample_step *resample, const ln_tile *tile, size_t batch, int32_t y) {
    return ln_source_at(tile->in[0], (batch * resample->in_height + (size_t)y) * resample->in_width);
}

static void fill_pixels(const resample_step *resample, ln_target to, size_t count, size_t bytes) {
    ln_copy_elements(to.data, (ptrdiff_t)to.pitch, resample->filler, 0, count, bytes);
}

/* `to` is where column 0 is. */
static void copy_margin(const resample_step *resample, ln_target to, ln_source row, ln_span x) {
    size_t bytes = resample->step.channels * resample->step.out.size;
    if (ln_length(x) && resample->sources)
        ln_pick_elements(ln_target_from(to, x.first), row, resample->sources + x.first, ln_length(x), bytes);
    else if (ln_length(x))
        fill_pixels(resample, ln_target_from(to, x.first), ln_length(x), bytes);
}

static void copy_straight(const resample_step *resample, ln_target to, ln_source row, ln_span x) {
    const size_t size = resample->step.out.size, lead = resample->channels_before * size;
    const size_t copied = resample->step.in[0].value.channels * size,
                 trail = resample->step.channels * size - lead - copied;
    if (!ln_length(x))
        return;
    to = ln_target_from(to, x.first);
    ln_copy_elements(to.data + lead, (ptrdiff_t)to.pitch, ln_source_at(row, x.first - resample->straight.first),
                     (ptrdiff_t)row.pitch, ln_length(x), copied);
    fill_pixels(resample, to, ln_length(x), lead);
    fill_pixels(resample, (ln_target){to.data + lead + copied, to.pitch}, ln_length(x), trail);
}

static void copy_piece(const resample_step *resample, const ln_tile *tile, const ln_row_piece *piece) {
    const size_t bytes = resample->step.channels * resample->step.out.size;
    const int32_t y = resample->rows[piece->y].low;
    const ln_target first = ln_target_from(tile->out, piece->pixel);
    bool repeats_row_above = first.pitch == bytes && piece->y && resample->rows[piece->y - 1].low == y &&
                             piece->pixel >= tile->pixels.first + resample->width;
    if (repeats_row_above) {
        memcpy(first.data, first.data - resample->width * bytes, ln_length(piece->x) * bytes);
    } else if (y == OUTSIDE) {
        fill_pixels(resample, first, ln_length(piece->x), bytes);
    } else {
        const ln_target to = ln_target_from(tile->out, piece->pixel - piece->x.first);
        const ln_source row = {input_row(resample, tile, piece->batch, y), tile->in[0].pitch};
        const ln_span straight = ln_intersect(piece->x, resample->straight);
        copy_margin(resample, to, row, (ln_span){piece->x.first, straight.first});
        copy_straight(resample, to, row, straight);
        copy_margin(resample, to, row, (ln_span){straight.end, piece->x.end});
    }
}

static void run_copy(const ln_step *step, const ln_tile *tile) {
    const resample_step *resample = (const resample_step *)step;
    ln_row_piece piece;
    for (ln_span rest = tile->pixels; ln_next_piece(&rest, resample->height, resample->width, &piece);)
        copy_piece(resample, tile, &piece);
}

/* A bilinear resize first stretches input rows to the output's width, as floats, and keeps the last two. */
typedef struct stretched_rows {
    const char *sources[2];
    float *rows[2], *spare;
    char *picked;
} stretched_rows;

static void run_dense(const ln_kernels *kernels, ln_row_op op, ln_rows block, size_t in_size, size_t out_size) {
    if (block.a.pitch == block.columns * in_size && block.out.pitch == block.columns * out_size) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    kernels->rows[op](&block);
}

static size_t columns_read(const resample_step *resample) {
    return resample->picks ? resample->picks : resample->in_width;
}

static const char *stretch(const resample_step *resample, const ln_tile *tile, stretched_rows *kept, size_t batch,
                           int32_t y, size_t slot) {
    size_t channels = ln_length(tile->channels);
    ln_source in = {input_row(resample, tile, batch, y), tile->in[0].pitch};
    if (kept->sources[slot] == in.data)
        return (const char *)kept->rows[slot];
    kept->sources[slot] = in.data;
    size_t size = resample->step.out.size;
    if (resample->picks) {
        ln_pick_elements((ln_target){kept->picked, channels * size}, in, resample->sources, resample->picks,
                         channels * size);
        in = (ln_source){kept->picked, channels * size};
    }
    if (resample->flips_picks) {
        const ln_row_params none = {0};
        ln_rows all = {
            .a = in, .out = {kept->picked, 0}, .rows = 1, .columns = resample->picks * channels, .params = &none};
        resample->step.kernels->rows[LN_ROW_FLIP](&all);
    }
    if (size < sizeof(float)) {
        ln_target floats = {(char *)kept->spare, channels * sizeof(float)};
        ln_row_params params = {.alpha = 1, .zero_a = resample->rounding.zero};
        run_dense(
            resample->step.kernels, ln_dequantize_op(size),
            (ln_rows){.a = in, .out = floats, .rows = columns_read(resample), .columns = channels, .params = &params},
            size, sizeof(float));
        in = (ln_source){floats.data, floats.pitch};
    }
    const ln_kernels *kernels = resample->step.kernels;
    if (resample->fractions)
        kernels->interpolate(kept->rows[slot], (const float *)in.data, (const float *)ln_source_at(in, resample->width),
                             resample->fractions, resample->width * channels);
    else
        kernels->lerp(&(ln_lerp){in, resample->taps, resample->width, channels, kept->rows[slot]});
    return (const char *)kept->rows[slot];
}

/* Two rows that are read in step keep more cache misses in flight than one after the other. */
static void prefetch_taps(const resample_step *resample, const ln_tile *tile, size_t batch, ln_resize_tap y) {
    const char *upper = input_row(resample, tile, batch, y.low), *lower = input_row(resample, tile, batch, y.high);
    for (size_t x = 0; x < resample->width; x++) {
        ln_prefetch_line(upper, resample->sources[x] * tile->in[0].pitch);
        ln_prefetch_line(lower, resample->sources[x] * tile->in[0].pitch);
    }
}

static size_t row_floats(const resample_step *resample) {
    return ln_round_up(ln_max(resample->width, columns_read(resample)) * resample->step.channels, LN_MAX_LANES);
}

static void run_bilinear(const ln_step *step, const ln_tile *tile) {
    const resample_step *resample = (const resample_step *)step;
    float *scratch = (float *)tile->scratch;
    stretched_rows kept = {.rows = {scratch, scratch + row_floats(resample)},
                           .spare = scratch + 2 * row_floats(resample),
                           .picked = (char *)(scratch + 3 * row_floats(resample))};
    size_t channels = ln_length(tile->channels), pitch = channels * sizeof(float);
    bool quantized = step->out.size < sizeof(float);
    ln_row_piece piece;
    for (ln_span rest = tile->pixels; ln_next_piece(&rest, resample->height, resample->width, &piece);) {
        ln_resize_tap y = resample->rows[piece.y];
        if (resample->picks && resample->in_width > resample->picks)
            prefetch_taps(resample, tile, piece.batch, y);
        /* A row's parity chooses its slot, so two neighbouring rows never evict each other. */
        const char *upper = stretch(resample, tile, &kept, piece.batch, y.low, (size_t)y.low % 2);
        const char *lower = stretch(resample, tile, &kept, piece.batch, y.high, (size_t)y.high % 2);
        ln_row_params params = {.range = {-INFINITY, INFINITY}, .alpha = y.fraction, .rounding = resample->rounding};
        ln_target out = ln_target_from(tile->out, piece.pixel), floats = {(char *)kept.spare, pitch};
        ln_rows block = {.a = {upper + piece.x.first * pitch, pitch},
                         .b = {lower + piece.x.first * pitch, pitch},
                         .out = quantized ? floats : out,
                         .rows = ln_length(piece.x),
                         .columns = channels,
                         .params = &params};
        run_dense(step->kernels, LN_ROW_BLEND, block, sizeof(float), sizeof(float));
        block.a.data = floats.data;
        block.out = out;
        if (quantized)
            run_dense(step->kernels, ln_quantize_even_op(step->out.size), block, sizeof(float), step->out.size);
    }
}

/* `from` and `to` are [batches, height, width, channels]. */
static linnet_status add_step(ln_lowering *l, const char *name, const ln_value *in, const ln_value *out,
                              const int32_t *from, const int32_t *to, resample_step **added) {
    resample_step *resample;
    LN_ADD_STEP(resample, l, name, run_copy, out);
    resample->in_height = (size_t)from[1], resample->in_width = (size_t)from[2];
    resample->height = (size_t)to[1], resample->width = (size_t)to[2];
    LN_NEW(resample->rows, l->arena, resample->height, l->err);
    resample->step.reach = reach;
    resample->step.in[0] = (ln_operand){*in, LN_SOME_PIXELS, false};
    resample->step.row_pixels = resample->width;
    resample->step.cycles =
        (double)ln_value_bytes(out) / COPIED_BYTES_PER_CYCLE +
        (in->channels * in->size < LARGE_PIXEL_BYTES ? 0 : LARGE_PIXEL_CYCLES * (double)out->pixels);
    *added = resample;
    return LINNET_OK;
}

static linnet_status start_resize(ln_lowering *l, const ln_node *node, const char *name, const ln_value *in,
                                  resample_step **added) {
    ln_value out;
    LN_TRY(ln_write_value(l, node->out[0], &out));
    LN_TRY(add_step(l, name, in, &out, node->in[0]->shape.dims, node->out[0]->shape.dims, added));
    for (size_t y = 0; y < (*added)->height; y++)
        (*added)->rows[y] = ln_resize_tap_of(node, 1, (int32_t)y);
    return LINNET_OK;
}

static linnet_status lower_nearest(ln_lowering *l, const ln_node *node) {
    resample_step *resample;
    ln_value in;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    LN_TRY(start_resize(l, node, "nearest resize", &in, &resample));
    LN_NEW(resample->sources, l->arena, resample->width, l->err);
    for (size_t x = 0; x < resample->width; x++)
        resample->sources[x] = (uint32_t)ln_resize_tap_of(node, 2, (int32_t)x).low;
    return LINNET_OK;
}

/* Whether the taps leave out at least half of the input's columns. */
static bool skips_columns(const ln_node *node) { return node->in[0]->shape.dims[2] / 4 >= node->out[0]->shape.dims[2]; }

/* Picking fills the vectors where pixels have few channels, and spares the conversion of columns that no tap reads. */
static linnet_status plan_picks(ln_lowering *l, const ln_node *node, resample_step *resample) {
    size_t width = resample->width, channels = resample->step.channels;
    bool few_channels = channels < l->kernels->lanes, converts = resample->step.out.size < sizeof(float);
    if (!few_channels && !(converts && skips_columns(node)))
        return LINNET_OK;
    resample->picks = 2 * width;
    LN_NEW(resample->sources, l->arena, resample->picks, l->err);
    if (few_channels)
        LN_NEW(resample->fractions, l->arena, width * channels, l->err);
    for (size_t x = 0; x < width; x++) {
        ln_resize_tap *tap = &resample->taps[x];
        resample->sources[x] = (uint32_t)tap->low;
        resample->sources[width + x] = (uint32_t)tap->high;
        *tap = (ln_resize_tap){(int32_t)x, (int32_t)(width + x), tap->fraction};
        for (size_t c = 0; few_channels && c < channels; c++)
            resample->fractions[x * channels + c] = tap->fraction;
    }
    return LINNET_OK;
}

static linnet_status lower_bilinear(ln_lowering *l, const ln_node *node) {
    const ln_tensor *input = node->in[0];
    resample_step *resample;
    ln_value in;
    bool flipped = false;
    LN_TRY(skips_columns(node) ? ln_read_either_sign(l, input, &in, &flipped) : ln_read_value(l, input, &in));
    LN_TRY(start_resize(l, node, "bilinear resize", &in, &resample));
    resample->flips_picks = flipped;
    LN_NEW(resample->taps, l->arena, resample->width, l->err);
    for (size_t x = 0; x < resample->width; x++)
        resample->taps[x] = ln_resize_tap_of(node, 2, (int32_t)x);
    bool quantized = input->type != LINNET_FLOAT32;
    if (quantized)
        resample->rounding = ln_native_rounding(input, LN_ACT_NONE);
    LN_TRY(plan_picks(l, node, resample));
    ln_step *step = &resample->step;
    step->run = run_bilinear;
    step->scratch_bytes = ln_size_mul(row_floats(resample), 3 * sizeof(float) + (resample->picks ? step->out.size : 0));
    step->in[0].same_channels = true;
    step->channel_granule = ln_vector_bytes(l->kernels) / step->out.size;
    step->cycles = ln_vector_cycles(l, &step->out, quantized ? BILINEAR_Q8_OPERATIONS : BILINEAR_OPERATIONS);
    return LINNET_OK;
}

/* ---- Padding ----
 *
 * One step pads two neighbouring axes as its height and width. If just one axis follows them, a constant padding may
 * pad that too, as the channels. Any other padded axes take further steps. */

/* As [batches, height, width, channels]. */
typedef struct padding {
    int32_t from[4], to[4], before[4];
} padding;

static int32_t padded_source(const ln_node *node, int32_t position, int32_t extent) {
    if (position >= 0 && position < extent)
        return position;
    if (!ln_is(node, LN_OP_MIRROR_PAD))
        return OUTSIDE;
    int32_t repeats_edge = ((const ln_mirror_pad_attrs *)node->attrs)->mode == LN_MIRROR_SYMMETRIC;
    return position < 0 ? -position - repeats_edge : extent - 2 + repeats_edge - (position - extent);
}

linnet_status ln_make_padding(ln_lowering *l, const ln_tensor *output, const ln_tensor *value, size_t count,
                              const char **made) {
    ln_tensor pixel = *output;
    pixel.shape = (ln_shape){1, {(int32_t)count}};
    pixel.bytes = count * ln_type_size(pixel.type);
    uint8_t *bytes;
    LN_NEW(bytes, l->arena, pixel.bytes, l->err);
    pixel.data = bytes;
    *made = (const char *)bytes;
    ln_fill(&pixel, value);
    if (ln_in_half(l))
        ln_narrow_floats(l->kernels, bytes, pixel.data, count);
    for (size_t i = 0; ln_holds_flipped(l, output) && i < pixel.bytes; i++)
        bytes[i] ^= 0x80;
    return LINNET_OK;
}

static linnet_status add_padding(ln_lowering *l, const ln_node *node, const padding *pad, const ln_value *in,
                                 const ln_value *out) {
    resample_step *resample;
    LN_TRY(add_step(l, "pad", in, out, pad->from, pad->to, &resample));
    for (int32_t y = 0; y < pad->to[1]; y++) {
        int32_t source = padded_source(node, y - pad->before[1], pad->from[1]);
        resample->rows[y] = (ln_resize_tap){source, source, 0};
    }
    resample->straight = (ln_span){(size_t)pad->before[2], (size_t)pad->before[2] + resample->in_width};
    resample->channels_before = (size_t)pad->before[3];
    if (!ln_is(node, LN_OP_MIRROR_PAD))
        return ln_make_padding(l, node->out[0], ln_input(node, 2), out->channels, &resample->filler);
    LN_NEW(resample->sources, l->arena, resample->width, l->err);
    for (int32_t x = 0; x < pad->to[2]; x++)
        resample->sources[x] = (uint32_t)padded_source(node, x - pad->before[2], pad->from[2]);
    return LINNET_OK;
}

/* The next step for a tensor that has reached `shape`, which it updates. It takes the last axes that are still short.
 */
static padding next_padding(const ln_node *node, ln_shape *shape) {
    const ln_shape *padded = &node->out[0]->shape;
    int last = shape->rank - 1, width = last;
    while (width > 0 && shape->dims[width] == padded->dims[width])
        width--;
    bool pads_channels = width == last && shape->rank >= 4 && !ln_is(node, LN_OP_MIRROR_PAD);
    if (pads_channels || (shape->rank == 4 && width == 1 && shape->dims[0] == padded->dims[0]))
        width = last - 1; /* A picture keeps its pixels, so that the step can share the tiles of its neighbours. */
    padding pad = {{1, 1, 1, 1}, {1, 1, 1, 1}, {0}};
    for (int d = 0; d <= last; d++) {
        int place = (int)ln_clamp(d - width + 2, 0, 3);
        pad.from[place] *= shape->dims[d];
        if (place > 0 && shape->dims[d] != padded->dims[d]) {
            pad.before[place] = (int32_t)ln_get_int(node->in[1], 2 * (size_t)d);
            shape->dims[d] = padded->dims[d];
        }
        pad.to[place] *= shape->dims[d];
    }
    return pad;
}

static linnet_status lower_padding(ln_lowering *l, const ln_node *node) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    ln_shape shape = input->shape;
    padding pad = next_padding(node, &shape);
    ln_value in, out;
    bool regroups = (size_t)pad.from[3] != ln_shape_last(&input->shape);
    LN_TRY((regroups ? ln_read_dense : ln_read_value)(l, input, &in));
    in = regroups ? ln_with_channels(in, (size_t)pad.from[3]) : in;
    while (!ln_shape_equal(&shape, &output->shape)) {
        size_t channels = (size_t)pad.to[3];
        LN_TRY(ln_new_value(l, ln_shape_product(&shape, 0, shape.rank) / channels, channels, in.size, &out));
        LN_TRY(add_padding(l, node, &pad, &in, &out));
        pad = next_padding(node, &shape);
        in = ln_with_channels(out, (size_t)pad.from[3]);
    }
    regroups = (size_t)pad.to[3] != ln_shape_last(&output->shape);
    LN_TRY((regroups ? ln_write_dense : ln_write_value)(l, output, &out));
    out = regroups ? ln_with_channels(out, (size_t)pad.to[3]) : out;
    return add_padding(l, node, &pad, &in, &out);
}

static const char *declines_remap(const ln_node *node) {
    return ln_input(node, 2) && !node->in[2]->constant ? "the padding value is not constant" : NULL;
}

static linnet_status lower_remap(ln_lowering *l, const ln_node *node) {
    return (ln_is(node, LN_OP_RESIZE_NEAREST_NEIGHBOR) ? lower_nearest : lower_padding)(l, node);
}

static const char *declines_bilinear(const ln_node *node) {
    const ln_tensor *input = node->in[0];
    int32_t zero = ln_native_zero(input);
    bool bytes = ln_is_bytes(input) && zero >= LN_Q8_MIN && zero <= LN_Q8_MAX;
    return input->type == LINNET_FLOAT32 || bytes || (input->type == LINNET_INT16 && zero == 0)
               ? NULL
               : "there is no CPU kernel for this type";
}

const ln_rule ln_remap_rule = {declines_remap, lower_remap, ln_moves_halves};
const ln_rule ln_bilinear_rule = {declines_bilinear, lower_bilinear, NULL};
