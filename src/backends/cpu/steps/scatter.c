/* SCATTER_ND and UNSORTED_SEGMENT_SUM. A tile is some items of the output. It goes through all updates in order and
 * adds those that are its own, so no sum depends on the threads. */
#include "backends/cpu/steps/positions.h"

enum { UPDATES, POSITIONS };

typedef struct scatter_step {
    ln_step step;
    linnet_type type;
} scatter_step;

/* Integers wrap. */
static void add_item(const scatter_step *s, char *sums, const char *terms, size_t count) {
    if (s->type == LINNET_FLOAT32 && count == 1)
        *(float *)sums += *(const float *)terms;
    else if (s->type == LINNET_FLOAT32)
        s->step.kernels->add_rows((ln_target){sums, 0}, (ln_source){terms, 0}, 1, count);
    else if (s->type == LINNET_INT32)
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)sums)[i] += ((const uint32_t *)terms)[i];
    else
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)sums)[i] += ((const uint64_t *)terms)[i];
}

static void run(const ln_step *step, const ln_tile *tile) {
    const uint32_t *positions = (const uint32_t *)tile->in[POSITIONS].data;
    memset(ln_target_from(tile->out, tile->pixels.first).data, 0, ln_length(tile->pixels) * tile->out.pitch);
    for (size_t i = 0; i < step->in[UPDATES].value.pixels; i++)
        if (positions[i] >= tile->pixels.first && positions[i] < tile->pixels.end)
            add_item((const scatter_step *)step, ln_target_from(tile->out, positions[i]).data,
                     ln_source_at(tile->in[UPDATES], i), step->channels);
}

static const char *declines(const ln_node *node) {
    if (!ln_type_in(node->out[0]->type, LN_TYPE(FLOAT32) | LN_INDEX_TYPES))
        return "there is no CPU kernel for this type";
    return ln_declines_indices(node);
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    enum { UPDATE_OPERATIONS = 6 };
    size_t item_elements = ln_indexing_of(node).item_elements;
    ln_value updates, positions, out;
    LN_TRY(ln_read_dense(l, ln_main_tensor(node), &updates));
    LN_TRY(ln_add_positions(l, node, &positions));
    ln_step *vetting = l->last_step;
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    updates = ln_with_channels(updates, item_elements);
    out = ln_with_channels(out, item_elements);
    scatter_step *s;
    LN_ADD_STEP(s, l, "scatter", run, &out);
    vetting->listed_with = &s->step;
    s->type = node->out[0]->type;
    s->step.opaque = true;
    s->step.in[UPDATES] = (ln_operand){updates, LN_ALL_PIXELS, false};
    s->step.in[POSITIONS] = (ln_operand){positions, LN_ALL_PIXELS, false};
    s->step.cycles = ln_vector_cycles(l, &updates, UPDATE_OPERATIONS) + ln_vector_cycles(l, &out, 1);
    return LINNET_OK;
}

const ln_rule ln_scatter_rule = {.declines = declines, .lower = lower};
