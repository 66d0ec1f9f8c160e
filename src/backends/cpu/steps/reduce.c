/* Pools and reductions. A reduction over any axes but the last is a pool whose window is a run of pixels. */
#include "ops/reduce.h"
#include "backends/cpu/lower.h"
#include "backends/cpu/steps/geometry.h"

/* Long float sums are made in levels. That bounds their rounding error, and gives threads something to share. */
enum { PIXELS_PER_PARTIAL_SUM = 256 };

/* For the cost estimates: operations on each vector. A sum of bytes must be widened, and requantized at the end. */
enum { TAP_OPERATIONS = 2, OUTPUT_OPERATIONS = 2, ROW_OPERATIONS = 2 };
enum { BYTE_SUM_TAP_OPERATIONS = 3, BYTE_SUM_OUTPUT_OPERATIONS = 14 };

typedef struct pool_step {
    ln_step step;
    ln_window window;
    void (*kernel)(const ln_pool *row);
    ln_pool constants;
    double in_scale, out_scale;
    bool narrow;                  /* The input is one dense column of pixels that are narrower than a vector. */
    bool averages;                /* Over the taps that fall inside the input. */
    size_t most_taps_to_multiply; /* The average of more taps needs an exact division. */
} pool_step;

/* Narrow pixels would leave lanes idle. So the first pass takes `lanes` neighbouring pixels as one wide pixel, and the
 * second combines the parts of its result with the pixels that were left over. */
static void run_narrow_column(const pool_step *pool, ln_pool row, char *scratch) {
    size_t together = pool->step.kernels->lanes, rest = row.height % together, bytes = row.row_pitch;
    for (; row.pixels; row.pixels--, row.first += row.step, row.out.data += row.out.pitch) {
        pool->kernel(&(ln_pool){.first = row.first,
                                .height = row.height / together,
                                .width = 1,
                                .row_pitch = together * bytes,
                                .pixels = 1,
                                .channels = together * row.channels,
                                .out.data = scratch,
                                .scale = 1,
                                .range = {-INFINITY, INFINITY}});
        memcpy(scratch + together * bytes, row.first + (row.height - rest) * bytes, rest * bytes);
        ln_pool across = row;
        across.first = scratch;
        across.height = together + rest;
        across.pixels = 1;
        pool->kernel(&across);
    }
}

static void run_pool(const ln_step *step, const ln_tile *tile) {
    enum { FEWEST_WIDE_PIXELS = 4 }; /* With fewer, the two passes over a narrow column do not pay. */
    const pool_step *pool = (const pool_step *)step;
    const ln_window *window = &pool->window;
    ln_pool row = pool->constants;
    row.column_pitch = tile->in[0].pitch;
    row.row_pitch = row.column_pitch * (size_t)window->x.in;
    row.step = row.column_pitch * (size_t)window->x.stride;
    row.channels = ln_length(tile->channels);
    ln_span whole = ln_inner_outputs(&window->x, 0, (size_t)window->x.filter - 1);
    ln_row_piece piece;
    for (ln_span rest = tile->pixels; ln_next_piece(&rest, (size_t)window->y.out, (size_t)window->x.out, &piece);) {
        ln_span taps_y = ln_inner_taps(&window->y, piece.y), inner = ln_intersect(piece.x, whole);
        size_t top = piece.batch * (size_t)window->y.in + (size_t)ln_tap_position(&window->y, piece.y, taps_y.first);
        for (size_t x = piece.x.first; x < piece.x.end; x += row.pixels) {
            ln_span taps_x = ln_inner_taps(&window->x, x);
            row.pixels = x == inner.first && ln_length(inner) ? ln_length(inner) : 1;
            row.height = ln_length(taps_y);
            row.width = ln_length(taps_x);
            row.first = ln_source_at(tile->in[0],
                                     top * (size_t)window->x.in + (size_t)ln_tap_position(&window->x, x, taps_x.first));
            row.out = ln_target_from(tile->out, piece.pixel + x - piece.x.first);
            size_t terms = pool->averages ? row.height * row.width : 1;
            row.divisor = terms > pool->most_taps_to_multiply ? (int32_t)terms : 0;
            row.scale = row.divisor ? 1 : ln_multiplier(pool->in_scale, 1, pool->out_scale * (double)terms);
            if (pool->narrow && row.height >= FEWEST_WIDE_PIXELS * step->kernels->lanes)
                run_narrow_column(pool, row, tile->scratch);
            else
                pool->kernel(&row);
        }
    }
}

static ln_span reach(const ln_step *step, ln_span pixels) {
    return ln_window_reach(&((const pool_step *)step)->window, pixels);
}

static linnet_status add_pool(ln_lowering *l, ln_combine how, const ln_window *window, const ln_value *in,
                              const ln_value *out, pool_step **added) {
    static const char *const names[][LN_COMBINE_COUNT] = {{"sum pool q8", "max pool q8", "min pool q8"},
                                                          {"sum pool q16", "max pool q16", "min pool q16"},
                                                          {"sum pool f32", "max pool f32", "min pool f32"}};
    bool bytes = in->size == 1, reals = in->size == l->kernels->real_size;
    pool_step *pool;
    LN_ADD_STEP(pool, l, names[reals ? 2 : !bytes][how], run_pool, out);
    pool->window = *window;
    pool->kernel = (bytes ? l->kernels->pool_q8 : reals ? l->kernels->pool_f32 : l->kernels->pool_i16)[how];
    pool->narrow =
        reals && window->x.in == 1 && in->channels < l->kernels->lanes && in->pitch == in->channels * in->size;
    pool->step.scratch_bytes = pool->narrow ? 2 * l->kernels->lanes * in->pitch : 0;
    pool->constants.range = ln_activation_range(LN_ACT_NONE);
    pool->in_scale = pool->out_scale = 1;
    pool->most_taps_to_multiply = SIZE_MAX;
    pool->step.reach = reach;
    pool->step.in[0] = (ln_operand){*in, LN_SOME_PIXELS, true};
    assert(in->size > 0);
    pool->step.channel_granule = ln_vector_bytes(l->kernels) / in->size;
    pool->step.row_pixels = (size_t)window->x.out;
    double taps = fmin(window->y.filter, window->y.in) * fmin(window->x.filter, window->x.in);
    pool->step.cycles =
        ln_vector_cycles(l, out,
                         bytes && how == LN_COMBINE_SUM ? BYTE_SUM_TAP_OPERATIONS * taps + BYTE_SUM_OUTPUT_OPERATIONS
                                                        : TAP_OPERATIONS * taps + OUTPUT_OPERATIONS);
    *added = pool;
    return LINNET_OK;
}

/* AVERAGE_POOL_2D averages stored values, with ties away from zero. A multiplier that is 2^-22 too large carries each
 * tie outwards. With the rounding errors it adds at most 6 * 2^-24 of the quotient. No other quotient is nearer to a
 * tie than 1 / (2 * taps), so none of them is carried across as long as quotient * taps is at most 2^20. */
static void average_stored_values(pool_step *pool, const ln_tensor *output, int32_t activation) {
    ln_range steps = ln_rounding_for(output, activation).steps;
    float zero = (float)ln_zero(output);
    pool->constants.zero = ln_flip_offset(output);
    pool->constants.rounding = (ln_rounding){{steps.low + zero, steps.high + zero}, ln_flip_offset(output)};
    pool->in_scale = 1 + 0x1p-22;
    pool->most_taps_to_multiply = ((size_t)1 << 20) / (ln_is_bytes(output) ? 256 : 32768);
}

static void set_types(pool_step *pool, const ln_node *node, int32_t activation) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    pool->constants.range = ln_activation_range(activation);
    if (input->type == LINNET_FLOAT32)
        return;
    if (ln_is(node, LN_OP_AVERAGE_POOL_2D)) {
        average_stored_values(pool, output, activation);
        return;
    }
    pool->constants.zero = ln_native_zero(input);
    pool->constants.rounding = ln_native_rounding(output, activation);
    pool->in_scale = ln_scale(input);
    pool->out_scale = ln_scale(output);
}

/* Windows of `length` pixels that follow each other down a single column; the last may be shorter. */
static ln_window column_windows(size_t batches, size_t pixels, size_t length) {
    return (ln_window){
        .batches = (int32_t)batches,
        .y = {(int32_t)pixels, (int32_t)ln_div_up(pixels, length), (int32_t)length, (int32_t)length, 1, 0},
        .x = {1, 1, 1, 1, 1, 0}};
}

linnet_status ln_add_column_reduction(ln_lowering *l, const ln_node *node, ln_combine how, bool averages,
                                      int32_t activation, ln_value in, const ln_value *out) {
    size_t count = in.pixels / out->pixels, pixels = count;
    pool_step *pool;
    while (in.size == sizeof(float) && pixels >= (size_t)2 * PIXELS_PER_PARTIAL_SUM) {
        ln_window window = column_windows(out->pixels, pixels, PIXELS_PER_PARTIAL_SUM);
        ln_value whole = in;
        pixels = (size_t)window.y.out;
        LN_TRY(ln_new_value(l, out->pixels * pixels, in.channels, in.size, &in));
        LN_TRY(add_pool(l, how, &window, &whole, &in, &pool));
    }
    ln_window window = column_windows(out->pixels, pixels, pixels);
    LN_TRY(add_pool(l, how, &window, &in, out, &pool));
    set_types(pool, node, activation);
    /* After partial sums, the window's taps are fewer than the terms, so the division goes into the scale instead. */
    pool->averages = averages && pixels == count;
    pool->out_scale *= averages && pixels != count ? (double)count : 1;
    return LINNET_OK;
}

static const char *declines_type(const ln_node *node, size_t terms) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    if (input->type == LINNET_FLOAT32 && output->type == LINNET_FLOAT32)
        return NULL;
    if (!ln_type_in(input->type, LN_QUANTIZED_TYPES) || output->type != input->type || input->quant.count != 1 ||
        output->quant.count != 1)
        return "there is no CPU kernel for this type";
    return terms < (size_t)1 << (31 - linnet_type_bits(input->type)) ? NULL : "the sums are too long for 32 bits";
}

static const char *declines_pool(const ln_node *node) {
    ln_window window = ln_window_of(node);
    return declines_type(node, ln_min((size_t)window.y.filter, (size_t)window.y.in) *
                                   ln_min((size_t)window.x.filter, (size_t)window.x.in));
}

static bool covers_whole_input(const ln_window_axis *axis) {
    return axis->out == 1 && ln_length(ln_inner_taps(axis, 0)) == (size_t)axis->in;
}

static linnet_status lower_pool(ln_lowering *l, const ln_node *node) {
    ln_window window = ln_window_of(node);
    bool averages = ln_is(node, LN_OP_AVERAGE_POOL_2D);
    ln_combine how = averages ? LN_COMBINE_SUM : LN_COMBINE_MAX;
    int32_t activation = ((const ln_window_attrs *)node->attrs)->activation;
    ln_value in, out;
    LN_TRY(ln_read_value(l, node->in[0], &in));
    LN_TRY(ln_write_value(l, node->out[0], &out));
    if (covers_whole_input(&window.y) && covers_whole_input(&window.x))
        return ln_add_column_reduction(l, node, how, averages, activation, in, &out);
    pool_step *pool;
    LN_TRY(add_pool(l, how, &window, &in, &out, &pool));
    set_types(pool, node, activation);
    pool->averages = averages;
    return LINNET_OK;
}

enum { OUTER, REDUCED, INNER, PART_COUNT };

/* The input as [outer, reduced, inner]. False if the reduced axes do not stand together. */
static bool split_axes(const ln_node *node, size_t parts[PART_COUNT]) {
    const ln_shape *shape = &node->in[0]->shape;
    uint32_t axes = ln_reduced_axes(node);
    size_t part = OUTER;
    parts[OUTER] = parts[REDUCED] = parts[INNER] = 1;
    for (int d = 0; d < shape->rank; d++) {
        bool reduced = axes >> d & 1;
        if (shape->dims[d] == 1)
            continue;
        if (reduced && part == INNER)
            return false;
        part = reduced ? REDUCED : part != OUTER ? INNER : OUTER;
        parts[part] *= (size_t)shape->dims[d];
    }
    return true;
}

static ln_combine combination_of(const ln_node *node) {
    return ln_is(node, LN_OP_REDUCE_MAX)   ? LN_COMBINE_MAX
           : ln_is(node, LN_OP_REDUCE_MIN) ? LN_COMBINE_MIN
                                           : LN_COMBINE_SUM;
}

static const char *declines_reduction(const ln_node *node) {
    size_t parts[PART_COUNT];
    if (!split_axes(node, parts))
        return "the reduced axes do not stand together";
    return declines_type(node, parts[REDUCED]);
}

static linnet_status reduce_quantized_rows(ln_lowering *l, const ln_node *node, const ln_value *in,
                                           const ln_value *out) {
    const ln_tensor *input = node->in[0], *output = node->out[0];
    const char *name = in->size == 1 ? "reduce rows q8" : "reduce rows q16";
    ln_combine how = combination_of(node);
    if (how != LN_COMBINE_SUM) { /* An extreme keeps its stored value. */
        ln_range stored = in->size == 1 ? (ln_range){LN_Q8_MIN, LN_Q8_MAX} : (ln_range){INT16_MIN, INT16_MAX};
        return ln_add_quantized_row_step(
            l, name, LN_ROW_SUM + how, &(ln_row_params){.alpha = 1, .rounding.steps = stored}, in, out, ROW_OPERATIONS);
    }
    double terms = ln_is(node, LN_OP_MEAN) ? (double)in->channels : 1;
    ln_row_params params = {.alpha = ln_multiplier(ln_scale(input), 1, ln_scale(output) * terms),
                            .zero_a = ln_native_zero(input),
                            .rounding = ln_native_rounding(output, LN_ACT_NONE)};
    return ln_add_quantized_row_step(l, name, LN_ROW_SUM_STEPS, &params, in, out, ROW_OPERATIONS);
}

static linnet_status lower_reduction(ln_lowering *l, const ln_node *node) {
    size_t parts[PART_COUNT];
    split_axes(node, parts);
    ln_combine how = combination_of(node);
    bool averages = ln_is(node, LN_OP_MEAN), along_rows = parts[INNER] == 1;
    size_t channels = along_rows ? parts[REDUCED] : parts[INNER];
    bool in_rows = channels == ln_shape_last(&node->in[0]->shape),
         out_rows = parts[INNER] == ln_shape_last(&node->out[0]->shape);
    ln_value in, out;
    LN_TRY((in_rows ? ln_read_value : ln_read_dense)(l, node->in[0], &in));
    LN_TRY((out_rows ? ln_write_value : ln_write_dense)(l, node->out[0], &out));
    in = in_rows ? in : ln_with_channels(in, channels);
    out = out_rows ? out : ln_with_channels(out, parts[INNER]);
    if (!along_rows)
        return ln_add_column_reduction(l, node, how, averages, LN_ACT_NONE, in, &out);
    if (node->in[0]->type != LINNET_FLOAT32)
        return reduce_quantized_rows(l, node, &in, &out);
    ln_row_params params = {.alpha = averages ? 1 / (float)parts[REDUCED] : 1};
    return ln_add_row_step(l, "reduce rows f32", l->kernels->rows[LN_ROW_SUM + how], &params, &in, &out,
                           ROW_OPERATIONS);
}

static ln_half_use pools_halves(const ln_kernels *half, const ln_node *node) {
    (void)half;
    return ln_is(node, LN_OP_MAX_POOL_2D) ? LN_HALF_FOLLOWS : LN_HALF_NEVER;
}

const ln_rule ln_pool_rule = {declines_pool, lower_pool, pools_halves};
const ln_rule ln_reduce_rule = {declines_reduction, lower_reduction, NULL};
