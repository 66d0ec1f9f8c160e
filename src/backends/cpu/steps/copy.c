/* Operators that only move elements. Where a tensor can be a part of another's memory, they cost nothing. */
#include "backends/cpu/steps/copy.h"

#include "backends/cpu/steps/moves.h"
#include "ops/rescale.h"
#include "ops/view_algebra.h"

enum { COPY_OPERATIONS = 3 }; /* For the cost estimate. */

static void run_rows(const ln_step *step, const ln_tile *tile) {
    ln_copy_elements(ln_target_from(tile->out, tile->pixels.first).data, (ptrdiff_t)tile->out.pitch,
                     ln_source_at(tile->in[0], tile->pixels.first), (ptrdiff_t)tile->in[0].pitch,
                     ln_length(tile->pixels), ln_length(tile->channels) * step->out.size);
}

linnet_status ln_add_copy(ln_lowering *l, const ln_value *in, const ln_value *out) {
    ln_step *step;
    LN_ADD_STEP(step, l, "copy", run_rows, out);
    step->in[0] = (ln_operand){*in, LN_SAME_PIXELS, true};
    step->channel_granule = LN_ALIGNMENT;
    step->cycles = ln_vector_cycles(l, out, COPY_OPERATIONS);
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
    ln_part_cursor cursor = {0};
    for (size_t i = 0; i < node->out_count; i++) {
        ln_view view;
        const ln_tensor *source;
        ln_next_view(node, i, &cursor, &view, &source);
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
