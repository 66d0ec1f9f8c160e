/* Pixels side by side, and the merged phases of a transposed convolution, share one window, and have zero weights for
 * the taps that are not their own. Zero times NaN or infinity is NaN, which must not reach a result whose own taps are
 * all finite. Such results are computed again, from copies of their own taps alone. */
#include "backends/cpu/steps/product_step.h"

/* Points the first row of the table at copies of its runs, in which the other taps are zero. */
static void keep_own_taps(const ln_product_step *p, char *scratch, const ln_column_group *group) {
    const char **table = (const char **)scratch;
    size_t runs_x = (size_t)p->window.x.filter / p->taps_per_run;
    for (size_t run = 0; run < p->runs; run++, table += p->table_pitch) {
        char *copy = memset(scratch + p->own_taps_at + run * p->padded_run_bytes, 0, p->padded_run_bytes);
        size_t y = run / runs_x, x = run % runs_x * p->taps_per_run;
        ln_span own = ln_intersect((ln_span){x, x + p->taps_per_run}, group->taps_x);
        if (y >= group->taps_y.first && y < group->taps_y.end)
            memcpy(copy + (own.first - x) * p->tap_bytes, *table + (own.first - x) * p->tap_bytes,
                   ln_length(own) * p->tap_bytes);
        for (size_t i = 0; i <= LN_GEMM_OVERRUN; i++)
            table[i] = copy;
    }
}

void ln_repair_pixels(const ln_product_step *p, const ln_tile *tile, const ln_product_block *done, ln_span pixels) {
    size_t size = p->step.out.size, width = ln_length(tile->channels);
    if (done->out.pitch == width * size && !p->step.kernels->has_nan(done->out.data, ln_length(pixels) * width))
        return;
    for (size_t i = 0; i < ln_length(pixels); i++)
        for (const ln_column_group *group = p->groups; group < p->groups + p->group_count; group++) {
            ln_span columns = ln_intersect(group->columns, tile->channels);
            size_t offset = (columns.first - tile->channels.first) * size;
            char *out = ln_target_from(done->out, i).data + offset;
            if (!ln_length(columns) || !p->step.kernels->has_nan(out, ln_length(columns)))
                continue;
            ln_product_block again = *done;
            again.rows = ln_gather_rows(p, tile, (ln_span){pixels.first + i, pixels.first + i + 1}, 0);
            again.out.data = tile->scratch + p->repaired_at;
            again.residual = ln_source_from(done->residual, i);
            keep_own_taps(p, tile->scratch, group);
            ln_multiply_block(p, tile->scratch, &again);
            memcpy(out, again.out.data + offset, ln_length(columns) * size);
        }
}
