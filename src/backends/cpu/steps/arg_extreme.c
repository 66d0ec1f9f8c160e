/* ARG_MAX and ARG_MIN. An input pixel spans the axis and all later dims, and gives a row of indices. */
#include "backends/cpu/steps/keys.h"
#include "ops/movement.h"

enum { LARGEST_TRANSPOSED_PIXEL = 256, COLUMNS_AT_ONCE = 256, KEY_OPERATIONS = 16 };

typedef struct arg_step {
    ln_step step;
    ln_keys constants;
    size_t length;
} arg_step;

typedef struct workspace {
    int32_t keys[LN_KEYS_AT_ONCE + LN_KEY_GRANULE], transposed[LN_KEYS_AT_ONCE];
    int32_t best[COLUMNS_AT_ONCE], places[COLUMNS_AT_ONCE];
} workspace;

static void make_keys(const arg_step *arg, ln_target keys, ln_source values, size_t rows, size_t columns) {
    ln_keys block = arg->constants;
    block.values = values;
    block.keys = keys;
    block.rows = rows;
    block.columns = columns;
    arg->step.kernels->lines.make_keys(&block);
}

static void run_columns(const ln_step *step, const ln_tile *tile) {
    const arg_step *arg = (const arg_step *)step;
    workspace *w = (workspace *)tile->scratch;
    const size_t size = step->in[0].value.size;
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++)
        for (size_t column = 0; column < step->channels; column += COLUMNS_AT_ONCE) {
            const size_t columns = ln_min(COLUMNS_AT_ONCE, step->channels - column);
            const size_t padded = ln_round_up(columns, LN_KEY_GRANULE), pitch = padded * sizeof(int32_t);
            const ln_source values = {ln_source_at(tile->in[0], pixel) + column * size, step->channels * size};
            for (size_t row = 0, rows; row < arg->length; row += rows) {
                rows = ln_min(LN_KEYS_AT_ONCE / padded, arg->length - row);
                make_keys(arg, (ln_target){(char *)w->keys, pitch}, ln_source_from(values, row), rows, columns);
                step->kernels->lines.keep_best(
                    &(ln_best_keys){{(char *)w->keys, pitch}, rows, columns, (int32_t)row, w->best, w->places});
            }
            ln_store_indices(ln_target_from(tile->out, pixel).data + column * step->out.size, step->out.size, w->places,
                             columns);
        }
}

/* The keys of a block of small pixels are transposed, so that each pixel has a column. */
static void run_small_pixels(const ln_step *step, const ln_tile *tile) {
    const arg_step *arg = (const arg_step *)step;
    workspace *w = (workspace *)tile->scratch;
    const size_t inner = step->channels, count = arg->length * inner;
    /* With small blocks, the next one's values arrive from memory while this one is searched. */
    const size_t most = ln_round_up(ln_div_up(COLUMNS_AT_ONCE, count), LN_MAX_LANES), pitch = most * sizeof(int32_t);
    for (size_t first = tile->pixels.first; first < tile->pixels.end; first += most) {
        const size_t pixels = ln_min(most, tile->pixels.end - first);
        make_keys(arg, (ln_target){(char *)w->keys, 0}, ln_source_from(tile->in[0], first), 1, pixels * count);
        step->kernels->transpose((ln_target){(char *)w->transposed, pitch},
                                 (ln_source){(char *)w->keys, count * sizeof(int32_t)}, pixels, count);
        for (size_t c = 0; c < inner; c++) {
            const ln_source keys = {(char *)(w->transposed + c * most), inner * pitch};
            step->kernels->lines.keep_best(&(ln_best_keys){keys, arg->length, pixels, 0, w->best, w->places});
            for (size_t i = 0; inner > 1 && i < pixels; i++) /* The keys are no longer needed. */
                w->keys[i * inner + c] = w->places[i];
        }
        ln_store_indices(ln_target_from(tile->out, first).data, step->out.size, inner > 1 ? w->keys : w->places,
                         pixels * inner);
    }
}

static int32_t search_row(const arg_step *arg, const char *row, int32_t *keys) {
    const ln_kernels *kernels = arg->step.kernels;
    int32_t best = INT32_MIN, greatest;
    size_t place = 0;
    for (size_t first = 0; first < arg->length; first += LN_KEYS_AT_ONCE) {
        const size_t count = ln_min(LN_KEYS_AT_ONCE, arg->length - first);
        make_keys(arg, (ln_target){(char *)keys, 0}, (ln_source){row + first * arg->step.in[0].value.size, 0}, 1,
                  count);
        kernels->reduce.integer_rows(&(ln_pool){.how = LN_COMBINE_MAX,
                                                .first = (char *)keys,
                                                .size = sizeof *keys,
                                                .width = count,
                                                .pixels = 1,
                                                .out.data = (char *)&greatest});
        if (greatest > best) {
            best = greatest;
            place = first + kernels->lines.first_above(keys, count, best - 1);
        }
    }
    return (int32_t)place;
}

static void run_long_rows(const ln_step *step, const ln_tile *tile) {
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++) {
        const int32_t place =
            search_row((const arg_step *)step, ln_source_at(tile->in[0], pixel), ((workspace *)tile->scratch)->keys);
        ln_store_indices(ln_target_from(tile->out, pixel).data, step->out.size, &place, 1);
    }
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_tensor *input = node->in[0];
    const ln_shape *shape = &input->shape;
    int axis;
    bool flipped;
    ln_value in, out;
    LN_TRY(ln_read_axis(node->in[1], shape->rank, &axis, l->err));
    LN_TRY(ln_read_either_sign(l, input, &in, &flipped));
    if (!ln_is_dense(&in))
        LN_TRY(ln_read_dense(l, input, &in));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    const size_t length = (size_t)shape->dims[axis], inner = ln_shape_product(shape, axis + 1, shape->rank);
    out = ln_with_channels(out, inner);
    const bool transposes =
        length * inner <= LARGEST_TRANSPOSED_PIXEL && inner < l->kernels->lanes && out.pixels >= l->kernels->lanes;
    arg_step *arg;
    LN_ADD_STEP(arg, l, "place of extreme",
                transposes  ? run_small_pixels
                : inner > 1 ? run_columns
                            : run_long_rows,
                &out);
    arg->constants = (ln_keys){
        .type = ln_type_as_read(input, flipped), .reversed = ln_is(node, LN_OP_ARG_MIN), .nan_key = INT32_MIN};
    arg->length = length;
    arg->step.in[0] = (ln_operand){ln_with_channels(in, length * inner), LN_SAME_PIXELS, false};
    arg->step.scratch_bytes = sizeof(workspace);
    arg->step.cycles = (double)ln_count(input) * KEY_OPERATIONS / 2 / (double)l->kernels->lanes;
    return LINNET_OK;
}

const ln_rule ln_arg_rule = {ln_declines_keys, lower, NULL};
