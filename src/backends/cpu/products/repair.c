/* Pixels side by side, and the merged phases of a transposed convolution, share one window, and have zero weights for
 * the taps that are not their own. Zero times NaN or infinity is NaN, which must not reach a result whose own taps are
 * all finite. Such results are computed again, from copies of their own taps alone. */
#include "backends/cpu/products/product_step.h"

linnet_status ln_guard_against_nan(ln_lowering *l, const ln_product_job *job, ln_product_step *p) {
    if (!job->column_groups && p->rows.copies == 1)
        return LINNET_OK;
    ln_column_group *all;
    LN_NEW(all, l->arena, 1, l->err);
    *all = (ln_column_group){{0, p->columns}, {0, job->filter.strips_y}, {0, (size_t)job->window.x.filter}};
    p->repair.groups = job->column_groups ? job->column_groups : all;
    p->repair.group_count = job->column_groups ? job->column_group_count : 1;
    p->repair.taps_at = ln_reserve_scratch(p, p->rows.strips, p->rows.read_bytes);
    p->repair.results_at = ln_reserve_scratch(p, p->columns, job->out.size);
    return LINNET_OK;
}

/* Points the first row of the table at copies of its strips, in which the other taps are zero. */
static void keep_own_taps(const ln_product_step *p, char *scratch, const ln_column_group *group) {
    const ln_indirection *rows = &p->rows;
    const char **table = (const char **)scratch;
    size_t strips_x = (size_t)rows->window.x.filter / rows->taps_per_strip;
    for (size_t strip = 0; strip < rows->strips; strip++, table += rows->table_pitch) {
        char *copy = memset(scratch + p->repair.taps_at + strip * rows->read_bytes, 0, rows->read_bytes);
        size_t y = strip / strips_x, x = strip % strips_x * rows->taps_per_strip;
        ln_span own = ln_intersect((ln_span){x, x + rows->taps_per_strip}, group->taps_x);
        size_t offset = (own.first - x) * rows->tap_bytes;
        if (y >= group->taps_y.first && y < group->taps_y.end)
            memcpy(copy + offset, *table + offset, ln_length(own) * rows->tap_bytes);
        for (size_t i = 0; i <= LN_GEMM_OVERRUN; i++)
            table[i] = copy;
    }
}

void ln_repair_pixels(const ln_product_step *p, const ln_tile *tile, const ln_product_block *done, ln_span pixels) {
    const ln_repair *repair = &p->repair;
    size_t size = p->step.out.size, width = ln_length(tile->channels);
    if (done->out.pitch == width * size && !p->step.kernels->has_nan(done->out.data, ln_length(pixels) * width))
        return;
    for (size_t i = 0; i < ln_length(pixels); i++)
        for (const ln_column_group *group = repair->groups; group < repair->groups + repair->group_count; group++) {
            ln_span columns = ln_intersect(group->columns, tile->channels);
            size_t offset = (columns.first - tile->channels.first) * size;
            char *out = ln_target_from(done->out, i).data + offset;
            if (!ln_length(columns) || !p->step.kernels->has_nan(out, ln_length(columns)))
                continue;
            ln_product_block again = *done;
            again.rows = ln_gather_rows(p, tile, (ln_span){pixels.first + i, pixels.first + i + 1}, 0, 0);
            again.out.data = tile->scratch + repair->results_at;
            again.residual = ln_source_from(done->residual, i);
            keep_own_taps(p, tile->scratch, group);
            ln_multiply_block(p, &again);
            memcpy(out, again.out.data + offset, ln_length(columns) * size);
        }
}
