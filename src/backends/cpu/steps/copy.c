/* Operators that only move elements. Where a tensor can be a part of another's memory, they cost nothing. */
#include "backends/cpu/steps/copy.h"

#include "ops/rescale.h"
#include "ops/view_algebra.h"

/* The transpose kernels move elements of up to 4 bytes, in squares whose sides have this many bytes. */
enum { TRANSPOSE_SIDE_BYTES = 16 };
/* A block with fewer columns is copied column by column, which makes the inner loop the longer one. */
enum { FEW_COLUMNS = 8 };
/* Models from PyTorch start by interleaving the planes of a picture. */
enum { PICTURE_PLANES = 3 };

/* For the cost estimates. */
enum { COPY_OPERATIONS = 3, VIEW_BYTES_PER_CYCLE = 16 };
static const double view_element_cycles = 1.5;

/* The last two dims of the view are copied as a block. The step's pixels are the rows of all blocks. */
typedef struct view_step {
    ln_step step;
    int rank;
    size_t dims[2 * LINNET_MAX_RANK + 1];
    ptrdiff_t from[2 * LINNET_MAX_RANK + 1], to[2 * LINNET_MAX_RANK + 1]; /* Strides in bytes. */
    size_t offset, size;
    void (*transpose)(ln_target to, ln_source from, size_t rows, size_t columns); /* NULL if blocks need none. */
    bool interleaves; /* A block is a picture's planes, of elements that the transpose kernels could move. */
} view_step;

#define COPY_ELEMENTS(size)                                                                                            \
    case size:                                                                                                         \
        for (size_t i = 0; i < count; i++)                                                                             \
            memcpy(to + (ptrdiff_t)i * to_step, from + (ptrdiff_t)i * from_step, size);                                \
        break

static void copy_elements(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, size_t count,
                          size_t size) {
    if (to_step == (ptrdiff_t)size && from_step == to_step) {
        memcpy(to, from, count * size);
        return;
    }
    switch (size) {
        COPY_ELEMENTS(1);
        COPY_ELEMENTS(2);
        COPY_ELEMENTS(4);
        COPY_ELEMENTS(8);
        COPY_ELEMENTS(16);
        COPY_ELEMENTS(32);
    default:
        for (size_t i = 0; i < count; i++)
            memcpy(to + (ptrdiff_t)i * to_step, from + (ptrdiff_t)i * from_step, size);
    }
}

static inline void interleave(char *to, const char *from, ptrdiff_t plane_bytes, size_t pixels, size_t size) {
    for (size_t i = 0; i < pixels; i++, from += size, to += PICTURE_PLANES * size) {
        memcpy(to, from, size);
        memcpy(to + size, from + plane_bytes, size);
        memcpy(to + 2 * size, from + 2 * plane_bytes, size);
    }
}

/* Constant sizes make single moves. */
static void interleave_planes(char *to, const char *from, ptrdiff_t plane_bytes, size_t pixels, size_t size) {
    if (size == 1)
        interleave(to, from, plane_bytes, pixels, 1);
    else if (size == 2)
        interleave(to, from, plane_bytes, pixels, 2);
    else
        interleave(to, from, plane_bytes, pixels, 4);
}

static void run_rows(const ln_step *step, const ln_tile *tile) {
    copy_elements(ln_target_from(tile->out, tile->pixels.first).data, (ptrdiff_t)tile->out.pitch,
                  ln_source_at(tile->in[0], tile->pixels.first), (ptrdiff_t)tile->in[0].pitch, ln_length(tile->pixels),
                  ln_length(tile->channels) * step->out.size);
}

linnet_status ln_add_copy(ln_lowering *l, const ln_value *in, const ln_value *out) {
    ln_step *step;
    LN_ADD_STEP(step, l, "copy", run_rows, out);
    step->in[0] = (ln_operand){*in, LN_SAME_PIXELS, true};
    step->channel_granule = LN_ALIGNMENT;
    step->cycles = ln_vector_cycles(l, out, COPY_OPERATIONS);
    return LINNET_OK;
}

static void run_view(const ln_step *step, const ln_tile *tile) {
    const view_step *copy = (const view_step *)step;
    int row = copy->rank - 2, column = copy->rank - 1;
    for (size_t pixel = tile->pixels.first, rows; pixel < tile->pixels.end; pixel += rows) {
        rows = ln_min(tile->pixels.end - pixel, copy->dims[row] - pixel % copy->dims[row]);
        const char *from = tile->in[0].data + copy->offset;
        char *to = tile->out.data;
        size_t rest = pixel;
        for (int d = row; d >= 0; rest /= copy->dims[d], d--) {
            from += (ptrdiff_t)(rest % copy->dims[d]) * copy->from[d];
            to += (ptrdiff_t)(rest % copy->dims[d]) * copy->to[d];
        }
        if (copy->transpose)
            copy->transpose((ln_target){to, (size_t)copy->to[row]}, (ln_source){from, (size_t)copy->from[column]},
                            copy->dims[column], rows);
        else if (copy->interleaves)
            interleave_planes(to, from, copy->from[column], rows, copy->size);
        else if (copy->dims[column] < FEW_COLUMNS && rows > copy->dims[column])
            for (ptrdiff_t i = 0; i < (ptrdiff_t)copy->dims[column]; i++)
                copy_elements(to + i * copy->to[column], copy->to[row], from + i * copy->from[column], copy->from[row],
                              rows, copy->size);
        else
            for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++)
                copy_elements(to + i * copy->to[row], copy->to[column], from + i * copy->from[row], copy->from[column],
                              copy->dims[column], copy->size);
    }
}

static void swap_dims(view_step *copy, int a, int b) {
    view_step old = *copy;
    copy->dims[a] = old.dims[b], copy->from[a] = old.from[b], copy->to[a] = old.to[b];
    copy->dims[b] = old.dims[a], copy->from[b] = old.from[a], copy->to[b] = old.to[a];
}

linnet_status ln_add_view_copy(ln_lowering *l, const ln_value *in, const ln_view *whole, const ln_value *out) {
    view_step *copy;
    LN_ADD_STEP(copy, l, "strided copy", run_view, out);
    ln_view view = ln_simplified_view(whole);
    copy->offset = view.offset * in->size;
    copy->size = in->size;
    if (view.rank > 1 && view.strides[view.rank - 1] == 1) /* A contiguous run is one large element. */
        copy->size *= view.dims[--view.rank];
    copy->rank = view.rank < 2 ? 2 : view.rank;
    ptrdiff_t stride = (ptrdiff_t)copy->size;
    for (int d = copy->rank - 1, source = view.rank - 1; d >= 0; stride *= (ptrdiff_t)copy->dims[d], d--, source--) {
        copy->dims[d] = source >= 0 ? view.dims[source] : 1;
        copy->from[d] = source >= 0 ? view.strides[source] * (ptrdiff_t)in->size : 0;
        copy->to[d] = stride;
    }
    /* The dim that is contiguous in the source becomes the block's rows, so that both sides use whole cache lines. */
    int row = copy->rank - 2;
    for (int d = 0; d < row; d++)
        if (copy->from[d] == (ptrdiff_t)copy->size)
            swap_dims(copy, d, row);
    bool turns = (copy->size == 1 || copy->size == 2 || copy->size == 4) && copy->from[row] == (ptrdiff_t)copy->size;
    bool transposes = turns && copy->from[row + 1] > 0 &&
                      ln_min(copy->dims[row], copy->dims[row + 1]) * copy->size >= TRANSPOSE_SIDE_BYTES;
    copy->interleaves =
        turns && copy->dims[row + 1] == PICTURE_PLANES && copy->to[row] == PICTURE_PLANES * copy->from[row];
    if (transposes)
        copy->transpose = copy->size == 4 ? l->kernels->transpose : l->kernels->transpose_narrow[copy->size - 1];
    size_t elements = ln_value_bytes(out) / copy->size;
    copy->step.name = transposes ? "transpose" : copy->step.name;
    copy->step.in[0] = (ln_operand){*in, LN_ALL_PIXELS, false};
    copy->step.opaque = true;
    copy->step.pixels = elements / copy->dims[row + 1];
    copy->step.row_pixels = transposes ? TRANSPOSE_SIDE_BYTES / copy->size : 0;
    copy->step.cycles =
        (double)ln_value_bytes(out) / VIEW_BYTES_PER_CYCLE + (transposes ? 0 : view_element_cycles * (double)elements);
    return LINNET_OK;
}

linnet_status ln_rearrange(ln_lowering *l, ln_value *value, const ln_view *view, size_t channels) {
    size_t count = 1;
    for (int d = 0; d < view->rank; d++)
        count = ln_size_mul(count, view->dims[d]);
    ln_value in = *value;
    LN_TRY(ln_new_value(l, count / channels, channels, in.size, value));
    return ln_add_view_copy(l, &in, view, value);
}

/* ---- Views ---- */

/* Whether a view is whole rows of the output at one pitch, and so needs no copy. */
static bool view_in_place(const ln_view *whole, const ln_tensor *output, ln_value *value) {
    ln_view view = ln_simplified_view(whole);
    size_t channels = ln_shape_last(&output->shape), count = ln_count(output);
    bool contiguous = view.rank == 0 || (view.rank == 1 && view.strides[0] == 1);
    bool rows = view.rank == 2 && view.strides[1] == 1 && view.dims[1] == channels &&
                view.strides[0] > (ptrdiff_t)channels && channels * value->size >= LN_ALIGNMENT;
    if (!contiguous && !rows)
        return false;
    *value = (ln_value){value->storage,
                        value->offset + view.offset * value->size,
                        (contiguous ? channels : (size_t)view.strides[0]) * value->size,
                        value->size,
                        count / channels,
                        channels};
    return true;
}

linnet_status ln_add_view(ln_lowering *l, const ln_tensor *source, const ln_view *view, const ln_tensor *output) {
    ln_value in, out;
    LN_TRY(ln_read_dense(l, source, &in));
    out = in;
    /* A variable may change before the view is read, so a view of one is always copied. */
    if (!source->variable && view_in_place(view, output, &out)) {
        ln_alias_value(l, output, &out);
        return LINNET_OK;
    }
    LN_TRY(ln_write_dense(l, output, &out));
    return ln_add_view_copy(l, &in, view, &out);
}

static linnet_status lower_view(ln_lowering *l, const ln_node *node) {
    for (size_t i = 0; i < node->out_count; i++) {
        if (!ln_spend(node->watch, node->out_count)) /* To find one part, SPLIT_V reads the sizes of all. */
            return ln_check_watch(node->watch, l->err);
        ln_view view;
        const ln_tensor *source;
        ln_view_of(node, i, &view, &source);
        LN_TRY(ln_add_view(l, source, &view, node->out[i]));
    }
    return LINNET_OK;
}

static const char *declines_reshape(const ln_node *node) {
    return node->in[0]->type == node->out[0]->type ? NULL : "there is no CPU kernel that changes the type";
}

static linnet_status lower_reshape(ln_lowering *l, const ln_node *node) {
    ln_view view = ln_dense_view(&node->in[0]->shape);
    return ln_add_view(l, node->in[0], &view, node->out[0]);
}

/* ---- Concatenation ---- */

static const char *declines_join(const ln_node *node) {
    if (((const ln_join_attrs *)node->attrs)->activation != LN_ACT_NONE)
        return "there is no CPU kernel for a concatenation with an activation";
    if (ln_rescales(node) && (!ln_is_bytes(node->out[0]) || !ln_is(node, LN_OP_CONCATENATION)))
        return "the inputs have other scales than the output";
    return NULL;
}

static linnet_status add_rescaling(ln_lowering *l, const ln_tensor *part, const ln_tensor *whole, const ln_value *in,
                                   const ln_value *out) {
    uint8_t *table;
    LN_NEW(table, l->arena, UINT8_MAX + 1, l->err);
    float multiplier = ln_multiplier(ln_scale(part), 1, ln_scale(whole));
    ln_rounding rounding = ln_native_rounding(whole, LN_ACT_NONE);
    for (int32_t stored = LN_Q8_MIN; stored <= LN_Q8_MAX; stored++)
        table[(uint8_t)stored] = (uint8_t)ln_round_away((float)(stored - ln_native_zero(part)) * multiplier, rounding);
    return ln_add_unary(l, LN_ROW_TABLE, &(ln_row_params){.table = table}, in, out);
}

static linnet_status lower_join(ln_lowering *l, const ln_node *node) {
    const ln_tensor *output = node->out[0];
    int axis = ln_join_axis(node);
    size_t outer = ln_shape_product(&output->shape, 0, axis), first_channel = 0;
    bool along_channels = axis == output->shape.rank - 1 && ln_is(node, LN_OP_CONCATENATION);
    bool rescales = ln_rescales(node);
    ln_value whole;
    LN_TRY((along_channels ? ln_write_value : ln_write_dense)(l, output, &whole));
    if (!along_channels)
        whole = ln_with_channels(whole, ln_count(output) / outer);
    for (size_t i = 0; i < node->in_count; i++) {
        size_t channels = ln_count(node->in[i]) / outer;
        ln_value in, place = ln_channel_slice(whole, first_channel, channels);
        first_channel += channels;
        LN_TRY((along_channels ? ln_read_value : ln_read_dense)(l, node->in[i], &in));
        if (!along_channels)
            in = ln_with_channels(in, channels);
        if (rescales && ln_scales_differ(node->in[i], output))
            LN_TRY(add_rescaling(l, node->in[i], output, &in, &place));
        else if (in.storage != place.storage || in.offset != place.offset)
            LN_TRY(ln_add_copy(l, &in, &place));
    }
    return LINNET_OK;
}

const ln_rule ln_view_rule = {NULL, lower_view, ln_moves_halves};
const ln_rule ln_reshape_rule = {declines_reshape, lower_reshape, ln_moves_halves};
const ln_rule ln_join_rule = {declines_join, lower_join, ln_moves_halves};
