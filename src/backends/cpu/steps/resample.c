/* Steps in which each output pixel comes from input pixels that two tables name, one for rows and one for columns:
 * padding, mirroring and both kinds of resize. */
#include "backends/cpu/lower.h"
#include "backends/cpu/steps/geometry.h"
#include "ops/movement.h"
#include "ops/resize.h"

enum { OUTSIDE = -1 };

/* For the cost estimates. */
enum { COPIED_BYTES_PER_CYCLE = 24, LARGE_PIXEL_BYTES = 16, LARGE_PIXEL_CYCLES = 6 };
enum { BILINEAR_OPERATIONS = 6, BILINEAR_Q8_OPERATIONS = 30 };

typedef struct resample_step {
    ln_step step;
    size_t in_height, in_width, height, width;
    ln_resize_tap *rows, *columns; /* `low` is OUTSIDE in padding. */
    ln_span straight;              /* Columns that follow each other in the input too. */
    size_t channels_before;
    const char *filler; /* One output pixel of padding. */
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

/* For a few bytes, two moves that overlap are faster than a call. */
static inline void copy_pixel(char *to, const char *from, size_t bytes) {
#define BOTH_ENDS(size) (memcpy(to, from, size), memcpy(to + bytes - (size), from + bytes - (size), size))
    if (bytes > 64 || bytes < 4)
        memcpy(to, from, bytes);
    else if (bytes >= 32)
        BOTH_ENDS(32);
    else if (bytes >= 16)
        BOTH_ENDS(16);
    else if (bytes >= 8)
        BOTH_ENDS(8);
    else
        BOTH_ENDS(4);
}

static void copy_piece(const resample_step *resample, const ln_tile *tile, const ln_row_piece *piece) {
    const size_t size = resample->step.out.size, bytes = resample->step.channels * size,
                 in_bytes = resample->step.in[0].value.channels * size;
    const size_t pitch = tile->in[0].pitch, out_pitch = tile->out.pitch, lead = resample->channels_before * size;
    const ln_resize_tap *columns = resample->columns;
    int32_t y = resample->rows[piece->y].low;
    const char *row = y == OUTSIDE ? NULL : input_row(resample, tile, piece->batch, y), *filler = resample->filler;
    char *to = ln_target_from(tile->out, piece->pixel).data;
    bool repeats_row_above = out_pitch == bytes && piece->y && resample->rows[piece->y - 1].low == y &&
                             piece->pixel >= tile->pixels.first + resample->width;
    if (repeats_row_above) {
        memcpy(to, to - resample->width * bytes, ln_length(piece->x) * bytes);
        return;
    }
    ln_span straight = ln_intersect(piece->x, resample->straight);
    bool contiguous = row && ln_length(straight) && pitch == bytes && out_pitch == bytes && in_bytes == bytes;
    for (size_t x = piece->x.first, end = piece->x.end; x < end; x++, to += out_pitch) {
        int32_t column = columns[x].low;
        if (contiguous && x == straight.first) {
            memcpy(to, row + (size_t)column * pitch, ln_length(straight) * bytes);
            to += (ln_length(straight) - 1) * bytes;
            x = straight.end - 1;
            continue;
        }
        bool inside = row && column != OUTSIDE;
        if (!inside || in_bytes != bytes)
            copy_pixel(to, filler, bytes);
        if (inside)
            copy_pixel(to + lead, row + (size_t)column * pitch, in_bytes);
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
} stretched_rows;

static void run_dense(const ln_kernels *kernels, ln_row_op op, ln_rows block, size_t in_size, size_t out_size) {
    if (block.a.pitch == block.columns * in_size && block.out.pitch == block.columns * out_size) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    kernels->rows[op](&block);
}

static const char *stretch(const resample_step *resample, const ln_tile *tile, stretched_rows *kept, size_t batch,
                           int32_t y, size_t slot) {
    size_t channels = ln_length(tile->channels);
    ln_source in = {input_row(resample, tile, batch, y), tile->in[0].pitch};
    if (kept->sources[slot] == in.data)
        return (const char *)kept->rows[slot];
    kept->sources[slot] = in.data;
    size_t size = resample->step.out.size;
    if (size < sizeof(float)) {
        ln_target floats = {(char *)kept->spare, channels * sizeof(float)};
        ln_row_params params = {.alpha = 1, .zero_a = resample->rounding.zero};
        run_dense(resample->step.kernels, ln_dequantize_op(size),
                  (ln_rows){.a = in, .out = floats, .rows = resample->in_width, .columns = channels, .params = &params},
                  size, sizeof(float));
        in = (ln_source){floats.data, floats.pitch};
    }
    resample->step.kernels->lerp(&(ln_lerp){in, resample->columns, resample->width, channels, kept->rows[slot]});
    return (const char *)kept->rows[slot];
}

static size_t row_floats(const resample_step *resample) {
    return ln_round_up(ln_max(resample->width, resample->in_width) * resample->step.channels, LN_MAX_LANES);
}

static void run_bilinear(const ln_step *step, const ln_tile *tile) {
    const resample_step *resample = (const resample_step *)step;
    float *scratch = (float *)tile->scratch;
    stretched_rows kept = {.rows = {scratch, scratch + row_floats(resample)},
                           .spare = scratch + 2 * row_floats(resample)};
    size_t channels = ln_length(tile->channels), pitch = channels * sizeof(float);
    bool quantized = step->out.size < sizeof(float);
    ln_row_piece piece;
    for (ln_span rest = tile->pixels; ln_next_piece(&rest, resample->height, resample->width, &piece);) {
        ln_resize_tap y = resample->rows[piece.y];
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
    LN_NEW(resample->columns, l->arena, resample->width, l->err);
    resample->step.reach = reach;
    resample->step.in[0] = (ln_operand){*in, LN_SOME_PIXELS, false};
    resample->step.row_pixels = resample->width;
    resample->step.cycles =
        (double)ln_value_bytes(out) / COPIED_BYTES_PER_CYCLE +
        (in->channels * in->size < LARGE_PIXEL_BYTES ? 0 : LARGE_PIXEL_CYCLES * (double)out->pixels);
    *added = resample;
    return LINNET_OK;
}

static linnet_status lower_resize(ln_lowering *l, const ln_node *node) {
    const ln_tensor *input = node->in[0];
    bool bilinear = ln_is(node, LN_OP_RESIZE_BILINEAR);
    ln_value in, out;
    resample_step *resample;
    LN_TRY(ln_read_value(l, input, &in));
    LN_TRY(ln_write_value(l, node->out[0], &out));
    LN_TRY(add_step(l, bilinear ? "bilinear resize" : "nearest resize", &in, &out, input->shape.dims,
                    node->out[0]->shape.dims, &resample));
    for (int axis = 1; axis <= 2; axis++)
        for (int32_t i = 0; i < node->out[0]->shape.dims[axis]; i++) {
            ln_resize_tap *tap = &(axis == 1 ? resample->rows : resample->columns)[i];
            *tap = ln_resize_tap_of(node, axis, i);
            tap->high = bilinear ? tap->high : tap->low;
        }
    if (!bilinear)
        return LINNET_OK;
    resample->step.run = run_bilinear;
    resample->step.scratch_bytes = ln_size_mul(row_floats(resample), 3 * sizeof(float));
    bool quantized = input->type != LINNET_FLOAT32;
    if (quantized)
        resample->rounding = ln_native_rounding(input, LN_ACT_NONE);
    resample->step.in[0].same_channels = true;
    resample->step.channel_granule = ln_vector_bytes(l->kernels) / in.size;
    resample->step.cycles = ln_vector_cycles(l, &out, quantized ? BILINEAR_Q8_OPERATIONS : BILINEAR_OPERATIONS);
    return LINNET_OK;
}

/* A padding as one of [batches, height, width, channels]. */
typedef struct padding {
    int32_t from[4], to[4], before[4];
} padding;

/* Unpadded leading dims join the batches. Below rank 4, a padded last dim becomes the width of one channel. */
static bool padding_of(const ln_node *node, padding *pad) {
    const ln_shape *from = &node->in[0]->shape, *to = &node->out[0]->shape;
    int rank = from->rank, lead = 4 - rank - (rank && rank < 4 && from->dims[rank - 1] != to->dims[rank - 1]);
    *pad = (padding){{1, 1, 1, 1}, {1, 1, 1, 1}, {0}};
    for (int d = 0; d < rank; d++) {
        int place = d + lead < 0 ? 0 : d + lead;
        int64_t before = ln_get_int(node->in[1], 2 * (size_t)d), after = ln_get_int(node->in[1], 2 * (size_t)d + 1);
        if (before < 0 || after < 0 ||
            (before + after && (place == 0 || (place == 3 && ln_is(node, LN_OP_MIRROR_PAD)))))
            return false;
        pad->from[place] *= from->dims[d];
        pad->to[place] *= to->dims[d];
        pad->before[place] = (int32_t)before;
    }
    return true;
}

static int32_t padded_source(const ln_node *node, int32_t position, int32_t extent) {
    if (position >= 0 && position < extent)
        return position;
    if (!ln_is(node, LN_OP_MIRROR_PAD))
        return OUTSIDE;
    int32_t repeats_edge = ((const ln_mirror_pad_attrs *)node->attrs)->mode == LN_MIRROR_SYMMETRIC;
    return position < 0 ? -position - repeats_edge : extent - 2 + repeats_edge - (position - extent);
}

static linnet_status make_filler(ln_lowering *l, const ln_node *node, resample_step *resample) {
    ln_tensor pixel = *node->out[0];
    pixel.shape = (ln_shape){1, {(int32_t)resample->step.channels}};
    pixel.bytes = resample->step.channels * ln_type_size(pixel.type);
    uint8_t *bytes;
    LN_NEW(bytes, l->arena, pixel.bytes, l->err);
    pixel.data = bytes;
    resample->filler = (const char *)bytes;
    ln_fill(&pixel, ln_input(node, 2));
    if (ln_in_half(l))
        ln_narrow_floats(l->kernels, bytes, pixel.data, resample->step.channels);
    for (size_t i = 0; ln_is_flipped(&pixel) && i < pixel.bytes; i++)
        bytes[i] ^= 0x80;
    return LINNET_OK;
}

static linnet_status lower_padding(ln_lowering *l, const ln_node *node) {
    padding pad;
    padding_of(node, &pad);
    bool regrouped = (size_t)pad.from[3] != ln_shape_last(&node->in[0]->shape) ||
                     (size_t)pad.to[3] != ln_shape_last(&node->out[0]->shape);
    ln_value in, out;
    LN_TRY((regrouped ? ln_read_dense : ln_read_value)(l, node->in[0], &in));
    LN_TRY((regrouped ? ln_write_dense : ln_write_value)(l, node->out[0], &out));
    if (regrouped) {
        in = ln_with_channels(in, (size_t)pad.from[3]);
        out = ln_with_channels(out, (size_t)pad.to[3]);
    }
    resample_step *resample;
    LN_TRY(add_step(l, "pad", &in, &out, pad.from, pad.to, &resample));
    for (int axis = 1; axis <= 2; axis++)
        for (int32_t i = 0; i < pad.to[axis]; i++) {
            int32_t source = padded_source(node, i - pad.before[axis], pad.from[axis]);
            (axis == 1 ? resample->rows : resample->columns)[i] = (ln_resize_tap){source, source, 0};
        }
    resample->straight = (ln_span){(size_t)pad.before[2], (size_t)pad.before[2] + resample->in_width};
    resample->channels_before = (size_t)pad.before[3];
    return make_filler(l, node, resample);
}

static const char *declines_remap(const ln_node *node) {
    padding pad;
    if (ln_is(node, LN_OP_RESIZE_NEAREST_NEIGHBOR))
        return NULL;
    if (ln_input(node, 2) && !node->in[2]->constant)
        return "the padding value is not constant";
    return padding_of(node, &pad) ? NULL : "there is no CPU kernel that pads these axes";
}

static linnet_status lower_remap(ln_lowering *l, const ln_node *node) {
    return (ln_is(node, LN_OP_RESIZE_NEAREST_NEIGHBOR) ? lower_resize : lower_padding)(l, node);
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
const ln_rule ln_bilinear_rule = {declines_bilinear, lower_resize, NULL};
