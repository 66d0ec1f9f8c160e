/* Runs a product: block by block of pixels, panel by panel of columns, chunk by chunk of the sums. */
#include "backends/cpu/steps/product_step.h"

/* Long columns are taken in chunks, so that a chunk of the panel stays in cache while the rows pass by. */
static bool next_chunk(const ln_product_step *p, size_t *done, ln_gemm *gemm, const char *const *table) {
    size_t groups = p->packed.groups, run = *done / groups, start = *done % groups;
    if (run == p->runs)
        return false;
    gemm->rows = table + run * p->table_pitch;
    gemm->skip = start * ln_group_bytes(p->packed.gemm);
    gemm->runs = ln_min(ln_max(p->chunk_groups / groups, 1), p->runs - run);
    gemm->depth = ln_min(p->chunk_groups, groups - start);
    *done += gemm->runs * gemm->depth;
    return true;
}

static void accumulate_wide(int64_t *wide, const ln_gemm *gemm, const int64_t *start) {
    for (size_t i = 0; i < gemm->m; i++)
        for (size_t j = 0; j < gemm->n; j++) {
            int64_t *sum = &wide[i * LN_MAX_PANEL + j];
            *sum = (int64_t)((uint64_t)(start ? start[j] : *sum) +
                             (uint64_t)((const int32_t *)gemm->out.data)[i * LN_MAX_PANEL + j]);
        }
}

/* For 16-bit layers. `wide` holds the bias and the earlier chunks, if there were any. */
static void finish_sums(const ln_product_step *p, const ln_gemm *gemm, const int64_t *bias, const float *scales,
                        ln_target out, const int64_t *wide) {
    ln_finish finish = {{gemm->out.data, gemm->out.pitch}, out,        wide ? 1 : gemm->m, gemm->n, scales, bias,
                        p->narrow_sums && !wide,           p->rounding};
    for (size_t i = 0; i < gemm->m; i += finish.rows) {
        finish.wide_bias = wide ? wide + i * LN_MAX_PANEL : bias;
        p->step.kernels->finish_q16(&finish);
        finish.sums = ln_source_from(finish.sums, 1);
        finish.out = ln_target_from(finish.out, 1);
    }
}

static const int32_t no_bias[LN_MAX_PANEL];

/* Each block of blockwise weights is a chunk with scales of its own. */
static void aim_hybrid(const ln_product_step *p, const ln_product_block *b, size_t column, size_t done, ln_gemm *gemm) {
    const ln_packed *packed = &p->packed;
    gemm->row_scales = b->row_scales;
    gemm->scales = (p->block_groups ? ln_block_scales(packed, b->column_data, done / p->block_groups)
                                    : ln_packed_scales(b->column_data)) +
                   column;
    gemm->weight_sums = p->block_groups ? (const int32_t *)gemm->scales + packed->padded_columns
                                        : ln_packed_sums(packed, b->weights) + column;
    gemm->float_bias = done ? (const float *)no_bias : (const float *)ln_packed_bias(packed, b->column_data) + column;
}

static void multiply_panel(const ln_product_step *p, char *scratch, const ln_product_block *b, size_t column,
                           ln_gemm *gemm) {
    const ln_packed *packed = &p->packed;
    size_t width = ln_min(packed->gemm->panel, packed->padded_columns - column), total = p->runs * packed->groups;
    assert(total > 0);
    size_t relative = (column - b->columns.first) * p->step.out.size;
    const char *panel = b->weights + column * packed->column_bytes, *bias = ln_packed_bias(packed, b->column_data);
    const float *scales = ln_packed_scales(b->column_data) + column;
    ln_target out = {b->out.data + relative, b->out.pitch};
    bool hybrid = p->kind == LN_PRODUCT_HYBRID, shorts = p->kind == LN_PRODUCT_Q16;
    /* Each chunk then has a sum of its own, which is added to the results of those before. */
    bool apart = hybrid || p->step.kernels->real_size < sizeof(float);
    int64_t *wide = shorts && total > p->chunk_groups ? (int64_t *)(scratch + p->wide_at) : NULL;

    gemm->group_pitch = width * packed->column_bytes / total;
    gemm->n = ln_min(width, b->columns.end - column);
    gemm->out = shorts ? (ln_target){scratch + p->sums_at, LN_MAX_PANEL * sizeof(int32_t)} : out;
    gemm->scales = p->kind == LN_PRODUCT_Q8 ? scales : NULL;
    gemm->extreme_weights =
        ln_notes_extremes(packed->gemm) && ln_packed_extremes(packed, b->weights)[column / packed->gemm->panel];
    for (size_t done = 0, before = 0; next_chunk(p, &done, gemm, (const char *const *)scratch + b->first_row);
         before = done) {
        bool last = done == total, adds_residual = b->residual.data && (apart ? !before : last);
        gemm->panel = panel + before * gemm->group_pitch;
        gemm->bias = hybrid || shorts || (apart && before) ? (const void *)no_bias
                     : before                              ? NULL
                                                           : bias + column * p->step.kernels->real_size;
        gemm->range = last ? p->range : (ln_range){-INFINITY, INFINITY};
        gemm->residual = (ln_source){adds_residual ? b->residual.data + relative : NULL, b->residual.pitch};
        if (apart && before)
            gemm->residual = (ln_source){out.data, out.pitch};
        if (hybrid)
            aim_hybrid(p, b, column, before, gemm);
        packed->gemm->run(gemm);
        if (wide && !last)
            accumulate_wide(wide, gemm, before ? NULL : (const int64_t *)bias + column);
    }
    if (shorts)
        finish_sums(p, gemm, (const int64_t *)bias + column, scales, out, wide);
}

static const int32_t *find_row_terms(const ln_product_step *p, ln_gemm gemm, int32_t *terms) {
    if (!p->offset_panel) {
        p->step.kernels->row_terms(terms, &gemm, p->run_bytes, -p->packed.weight_zero);
        return terms;
    }
    gemm.depth = p->packed.groups;
    gemm.n = 1;
    gemm.panel = p->offset_panel;
    gemm.group_pitch = p->step.kernels->lanes * p->packed.gemm->group;
    gemm.bias = no_bias;
    gemm.out = (ln_target){(char *)terms, sizeof *terms};
    p->packed.gemm->run(&gemm);
    return terms;
}

void ln_multiply_block(const ln_product_step *p, char *scratch, const ln_product_block *b) {
    ln_gemm gemm = {.rows = (const char *const *)scratch + b->first_row,
                    .rows_per_run = p->table_pitch,
                    .runs = p->runs,
                    .last_group =
                        !p->wide ? p->run_bytes / sizeof(float) - (p->packed.groups - 1) * p->packed.gemm->group : 0,
                    .m = b->rows,
                    .rounding = p->rounding};
    if (p->packed.weight_zero)
        gemm.row_terms = find_row_terms(p, gemm, (int32_t *)(scratch + p->terms_at));
    for (size_t column = b->columns.first; column < b->columns.end; column += p->packed.gemm->panel)
        multiply_panel(p, scratch, b, column, &gemm);
}

/* Where each row of the table stands for several pixels, the row's end may have fewer. */
static void multiply_copies(const ln_product_step *p, char *scratch, ln_product_block block, size_t pixels) {
    ln_product_block *b = &block;
    b->out.pitch *= p->copies;
    b->residual.pitch *= p->copies;
    b->rows = pixels / p->copies;
    b->columns = (ln_span){0, p->copies * p->columns};
    if (b->rows)
        ln_multiply_block(p, scratch, b);
    if (pixels % p->copies == 0)
        return;
    b->out = ln_target_from(b->out, b->rows);
    b->residual = ln_source_from(b->residual, b->rows);
    b->first_row = b->rows;
    b->rows = 1;
    b->columns.end = pixels % p->copies * p->columns;
    ln_multiply_block(p, scratch, b);
}

void ln_run_product(const ln_step *step, const ln_tile *tile) {
    const ln_product_step *p = (const ln_product_step *)step;
    size_t height = (size_t)p->window.y.out, batch_pixels = height * p->width;
    for (size_t pixel = tile->pixels.first, count; pixel < tile->pixels.end; pixel += count) {
        size_t batch = p->by_batches ? pixel / batch_pixels : 0, x = p->by_rows ? pixel % p->width : 0;
        size_t end = p->by_rows ? pixel - x + p->width : p->by_batches ? (batch + 1) * batch_pixels : SIZE_MAX;
        size_t available = ln_min(end, tile->pixels.end) - pixel;
        count = ln_min(available, ln_next_block(ln_div_up(available, p->copies), p->block) * p->copies);

        size_t matrix = p->packed.weights.pixels > 1 ? batch : 0;
        ln_product_block b = {.columns = tile->channels,
                              .weights = ln_source_at(tile->in[2], matrix),
                              .column_data = ln_source_at(tile->in[3], matrix),
                              .out = ln_target_from(tile->out, pixel),
                              .residual = ln_source_from(tile->in[1], pixel)};
        if (step->opaque) {
            size_t place =
                p->out_first + batch * p->out_batch + pixel / p->width % height * p->out_row + x * p->out_pixel;
            b.out = (ln_target){ln_target_from(tile->out, place).data + tile->channels.first * step->out.size,
                                tile->out.pitch * p->out_pixel};
        }
        int32_t zero = p->zero;
        if (p->kind == LN_PRODUCT_HYBRID) {
            b.row_scales = (ln_source){ln_source_at(tile->in[0], p->in_batch_pitch ? batch : pixel) +
                                           ln_row_scale_offset(&step->in[0].value),
                                       p->in_batch_pitch ? 0 : tile->in[0].pitch};
            zero = ((const ln_row_scale *)b.row_scales.data)->zero;
        }
        b.rows = ln_gather_rows(p, tile, (ln_span){pixel, pixel + count}, zero);
        if (p->copies > 1)
            multiply_copies(p, tile->scratch, b, count);
        else
            ln_multiply_block(p, tile->scratch, &b);
        if (p->groups)
            ln_repair_pixels(p, tile, &b, (ln_span){pixel, pixel + count});
    }
}
