/* GATHER, GATHER_ND and EMBEDDING_LOOKUP. The step's pixels are the items that are picked. */
#include "backends/cpu/steps/moves.h"
#include "backends/cpu/steps/positions.h"
#include "ops/lookup.h"
#include "ops/quantize.h"

enum { POSITIONS, TABLE };

typedef struct gather_step {
    ln_step step;
    ln_indexing indexing;
    ln_tensor table;        /* A constant one is read here, and is no operand: most of it is never touched. */
    ln_scale_groups groups; /* Of a table that is dequantized. */
} gather_step;

static const uint32_t *positions_of_row(const gather_step *s, const ln_tile *tile, size_t row) {
    return (const uint32_t *)tile->in[POSITIONS].data + row / s->indexing.rows * s->indexing.picks;
}

static void run_copy(const ln_step *step, const ln_tile *tile) {
    /* With few picks in a row, the inner loop goes down a band of rows instead. */
    enum { FEW_PICKS = 16, BAND_BYTES = 8192 };
    const gather_step *s = (const gather_step *)step;
    const ln_indexing *ix = &s->indexing;
    const char *table = s->table.constant ? s->table.data : tile->in[TABLE].data;
    size_t size = tile->out.pitch, row_bytes = ix->extent * size, band = ln_max(BAND_BYTES / row_bytes, FEW_PICKS);
    for (size_t item = tile->pixels.first, count; item < tile->pixels.end; item += count) {
        size_t row = item / ix->picks, first = item % ix->picks, left = tile->pixels.end - item;
        const uint32_t *positions = positions_of_row(s, tile, row);
        ln_source from = {table + row * row_bytes, size};
        ln_target to = ln_target_from(tile->out, item);
        size_t rows = ix->picks < FEW_PICKS && !first ? ln_min(left / ix->picks, ix->rows - row % ix->rows) : 0;
        if (rows > ix->picks) {
            rows = ln_min(rows, band);
            for (size_t i = 0; i < ix->picks; i++)
                ln_copy_elements(to.data + i * size, (ptrdiff_t)(ix->picks * size), ln_source_at(from, positions[i]),
                                 (ptrdiff_t)row_bytes, rows, size);
            count = rows * ix->picks;
        } else {
            count = ln_min(left, ix->picks - first);
            ln_pick_elements(to, from, positions + first, count, size);
        }
    }
}

/* For elements that share a scale. */
static void dequantize(const gather_step *s, float *to, size_t first, size_t count, ln_group_scale group) {
    const ln_tensor *table = &s->table;
    size_t done = 0;
    if (table->type == LINNET_INT8)
        done = s->step.kernels->dequantize_weights(to, (const char *)table->data + first, 8, count, group.scale,
                                                   group.zero);
    else if (table->type == LINNET_INT4 && first % 2 == 0)
        done = s->step.kernels->dequantize_weights(to, (const char *)table->data + first / 2, 4, count, group.scale,
                                                   group.zero);
    if (done < count)
        ln_dequantize_run(to + done, table, first + done, count - done, group.scale, group.zero);
}

static void widen_item(const gather_step *s, float *to, size_t first, size_t count) {
    if (s->table.type == LINNET_FLOAT16) {
        ln_source halves = {(const char *)s->table.data + first * sizeof(uint16_t), 0};
        s->step.kernels->mix(to, halves, true, &(float){1}, 1, count);
        return;
    }
    size_t group = first / s->groups.inner % s->groups.count, room = s->groups.inner - first % s->groups.inner;
    for (size_t done = 0, length; done < count; done += length, room = s->groups.inner) {
        length = ln_min(count - done, room);
        dequantize(s, to + done, first + done, length, ln_table_scale(&s->table, group));
        group = group + 1 < s->groups.count ? group + 1 : 0;
    }
}

static void run_widening(const ln_step *step, const ln_tile *tile) {
    const gather_step *s = (const gather_step *)step;
    const ln_indexing *ix = &s->indexing;
    for (size_t item = tile->pixels.first; item < tile->pixels.end; item++) {
        size_t row = item / ix->picks, position = positions_of_row(s, tile, row)[item % ix->picks];
        widen_item(s, (float *)ln_target_from(tile->out, item).data, (row * ix->extent + position) * ix->item_elements,
                   ix->item_elements);
    }
}

static bool widens(const ln_node *node) { return ln_main_tensor(node)->type != node->out[0]->type; }

static const char *declines(const ln_node *node) {
    const ln_tensor *table = ln_main_tensor(node);
    bool can_widen = table->constant && node->out[0]->type == LINNET_FLOAT32 &&
                     (table->type == LINNET_FLOAT16 || ln_is_quantized(table));
    return widens(node) && !can_widen ? "there is no CPU kernel that converts such a table" : ln_declines_indices(node);
}

static linnet_status add_gather(ln_lowering *l, const ln_node *node, const ln_value *table, ln_value out) {
    enum { ITEM_CYCLES = 2, BYTES_PER_CYCLE = 16 };
    ln_indexing ix = ln_indexing_of(node);
    ln_value positions;
    LN_TRY(ln_add_positions(l, node, &positions));
    ln_step *vetting = l->last_step;
    out = ln_with_channels(out, ix.item_elements);
    gather_step *s;
    LN_ADD_STEP(s, l, widens(node) ? "gather and dequantize" : "gather", widens(node) ? run_widening : run_copy, &out);
    vetting->listed_with = &s->step;
    s->indexing = ix;
    s->table = ln_table_of(node);
    s->groups = ln_scale_groups_of(&s->table);
    s->step.opaque = true;
    s->step.in[POSITIONS] = (ln_operand){positions, LN_ALL_PIXELS, false};
    s->step.in[TABLE] = (ln_operand){*table, LN_ALL_PIXELS, false};
    s->step.cycles = ITEM_CYCLES * (double)out.pixels + (double)ln_value_bytes(&out) / BYTES_PER_CYCLE;
    return LINNET_OK;
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    ln_tensor *table = node->in[node->op->main_input];
    ln_value in = {0}, out;
    if (!table->constant)
        LN_TRY(ln_read_dense(l, table, &in));
    else if (!ln_is_read_by_rows(node, node->op->main_input))
        LN_TRY(ln_keep_values(table, l->err));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    assert(!table->constant || !ln_holds_flipped(l, node->out[0])); /* Constants are taken as they are stored. */
    return add_gather(l, node, &in, out);
}

const ln_rule ln_gather_rule = {.declines = declines, .lower = lower};
