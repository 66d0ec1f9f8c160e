#include "backends/cpu/steps/product.h"

enum {
    USUAL_BLOCK = 96,
    Q16_GROUPS = 252,      /* 504 products of int16 by int8 cannot overflow 32 bits. */
    JOINED_TAP_BYTES = 64, /* Shorter taps are joined into rows, even if that means copies at the borders. */
    OVERRUN_PIXELS = 4
};

typedef struct product_step {
    ln_step step;
    ln_product_kind kind;
    ln_packed packed;
    ln_window window; /* With several copies, `x` is that of their common window. */
    size_t width;     /* The real pixels in a row of the output. */
    size_t copies, columns;
    size_t runs, taps_per_run, tap_bytes, run_bytes, padded_run_bytes;
    size_t element_size;
    int32_t zero;
    bool thin, wide, pointwise, by_rows, by_batches;
    size_t in_offset, in_pitch, in_batch_pitch; /* The last two only where the input's own pitch is not the pixels'. */
    size_t out_first, out_pixel, out_row, out_batch; /* In pixels. */
    size_t block, table_pitch, chunk_groups;
    size_t block_groups;                                     /* Of blockwise weights, whose blocks are the chunks. */
    size_t zeros_at, patches_at, terms_at, sums_at, wide_at; /* In the scratch memory, behind the table. */
    const int8_t *offset_panel; /* One column of the weights' zero point, negated; see make_offset_panel. */
    ln_range range;
    ln_rounding rounding;
} product_step;

ln_window ln_matrix_window(size_t batches, size_t rows) {
    return (ln_window){
        .batches = (int32_t)batches, .y = {1, 1, 1, 1, 1, 0}, .x = {(int32_t)rows, (int32_t)rows, 1, 1, 1, 0}};
}

/* ---- Pointing at the input ---- */

typedef struct gatherer {
    const product_step *p;
    const char **table;
    const char *zeros;
    char *patches;
    ln_source in;
    ln_window window; /* Moved along x to where a group of pixels starts. */
} gatherer;

static void fill_with_zero(const product_step *p, char *to, int32_t zero) {
    if (p->element_size == 2 && zero)
        for (size_t i = 0; i < p->padded_run_bytes / 2; i++)
            ((int16_t *)to)[i] = (int16_t)zero;
    else
        memset(to, zero, p->padded_run_bytes);
}

/* A run that is not wholly inside its row: zeros, or a copy with zeros around it. */
static const char *border_run(gatherer *g, const char *row, size_t x, size_t first_tap) {
    const product_step *p = g->p;
    int64_t start = ln_tap_position(&g->window.x, x, first_tap);
    int64_t first = ln_clamp(start, 0, p->window.x.in),
            end = ln_clamp(start + (int64_t)p->taps_per_run, 0, p->window.x.in);
    if (first == end)
        return g->zeros;
    char *patch = g->patches;
    g->patches += p->padded_run_bytes;
    memcpy(patch, g->zeros, p->padded_run_bytes);
    memcpy(patch + (size_t)(first - start) * p->tap_bytes, row + (size_t)first * g->in.pitch,
           (size_t)(end - first) * p->tap_bytes);
    return patch;
}

static void gather_piece(gatherer *g, const ln_row_piece *piece, size_t at) {
    const product_step *p = g->p;
    const ln_window *w = &g->window;
    size_t row_pitch = (size_t)w->x.in * g->in.pitch, step = (size_t)w->x.stride * g->in.pitch;
    size_t batch_pitch = p->in_batch_pitch ? p->in_batch_pitch : (size_t)w->y.in * row_pitch;
    size_t runs_x = (size_t)w->x.filter / p->taps_per_run;
    for (size_t run_x = 0; run_x < runs_x; run_x++) {
        ln_span inner = ln_intersect(piece->x, ln_inner_outputs(&w->x, run_x, run_x + p->taps_per_run - 1));
        for (size_t tap_y = 0; tap_y < (size_t)w->y.filter; tap_y++) {
            const char **entry = g->table + (tap_y * runs_x + run_x) * p->table_pitch + at;
            int64_t y = ln_tap_position(&w->y, piece->y, tap_y);
            if (y < 0 || y >= w->y.in) {
                for (size_t x = piece->x.first; x < piece->x.end; x++)
                    *entry++ = g->zeros;
                continue;
            }
            const char *row =
                (const char *)((uintptr_t)g->in.data + piece->batch * batch_pitch + (size_t)y * row_pitch);
            for (size_t x = piece->x.first; x < inner.first; x++)
                *entry++ = border_run(g, row, x, run_x);
            uintptr_t next = (uintptr_t)row + (size_t)ln_tap_position(&w->x, inner.first, run_x) * g->in.pitch;
            for (size_t x = inner.first; x < inner.end; x++, next += step)
                *entry++ = (const char *)next;
            for (size_t x = inner.end; x < piece->x.end; x++)
                *entry++ = border_run(g, row, x, run_x);
        }
    }
}

/* The kernel reads whole groups, so a run that ends within a group of the input's end is read from a copy. */
static void protect_end(gatherer *g, size_t rows, uintptr_t end) {
    const product_step *p = g->p;
    for (size_t run = 0; run < p->runs; run++)
        for (const char **entry = g->table + run * p->table_pitch, **last = entry + rows; entry < last; entry++) {
            size_t room = end - (uintptr_t)*entry;
            if (room >= p->run_bytes && room < p->padded_run_bytes) {
                *entry = memcpy(g->patches, *entry, p->run_bytes);
                g->patches += p->padded_run_bytes;
            }
        }
}

static ln_span reach(const ln_step *step, ln_span pixels) {
    const product_step *p = (const product_step *)step;
    ln_window window = p->window;
    window.x.out = (int32_t)p->width;
    return ln_window_reach(&window, pixels);
}

/* Fills the table for some pixels, which with several copies lie in one row. Gives its rows. */
static size_t gather(const product_step *p, const ln_tile *tile, ln_span pixels, int32_t zero) {
    ln_source in = {(const char *)((uintptr_t)tile->in[0].data + p->in_offset),
                    p->in_pitch ? p->in_pitch : tile->in[0].pitch};
    gatherer g = {
        p, (const char **)tile->scratch, tile->scratch + p->zeros_at, tile->scratch + p->patches_at, in, p->window};
    size_t rows = 0;
    if (p->pointwise) {
        for (; rows < ln_length(pixels); rows++)
            g.table[rows] = ln_source_at(in, pixels.first + rows);
    } else {
        fill_with_zero(p, tile->scratch + p->zeros_at, zero);
        ln_row_piece piece;
        for (ln_span rest = pixels; ln_next_piece(&rest, (size_t)p->window.y.out, p->width, &piece);) {
            if (p->copies > 1) {
                size_t group = piece.x.first / p->copies;
                g.window.x.pad =
                    p->window.x.pad - (int32_t)(piece.x.first % p->copies) * (p->window.x.stride / (int32_t)p->copies);
                piece.x = (ln_span){group, group + ln_div_up(ln_length(piece.x), p->copies)};
            }
            gather_piece(&g, &piece, rows);
            rows += ln_length(piece.x);
        }
    }
    /* A hybrid product's input has room behind each row. */
    if (p->run_bytes != p->padded_run_bytes && p->kind != LN_PRODUCT_HYBRID) {
        size_t last = (p->pointwise ? tile->pixels.end : reach(&p->step, tile->pixels).end) - 1;
        protect_end(&g, rows, (uintptr_t)ln_source_at(in, last) + p->tap_bytes);
    }
    for (size_t run = 0; run < p->runs; run++)
        for (size_t i = 0; i < LN_GEMM_OVERRUN; i++)
            g.table[run * p->table_pitch + rows + i] = g.table[run * p->table_pitch];
    return rows;
}

/* ---- Multiplying ---- */

/* One block of rows, against the tile's columns. */
typedef struct block {
    size_t first_row, rows; /* In the table. */
    ln_span columns;
    const char *weights, *column_data;
    ln_target out;
    ln_source residual, row_scales;
} block;

/* Long columns are taken in chunks, so that a chunk of the panel stays in cache while the rows pass by. */
static bool next_chunk(const product_step *p, size_t *done, ln_gemm *gemm, const char *const *table) {
    size_t groups = p->packed.groups, run = *done / groups, start = *done % groups;
    if (run == p->runs)
        return false;
    gemm->rows = table + run * p->table_pitch;
    gemm->skip = 4 * start;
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
static void finish_sums(const product_step *p, const ln_gemm *gemm, const int64_t *bias, const float *scales,
                        ln_target out, const int64_t *wide) {
    ln_finish finish = {{gemm->out.data, gemm->out.pitch}, out, wide ? 1 : gemm->m, gemm->n, scales, bias, p->rounding};
    for (size_t i = 0; i < gemm->m; i += finish.rows) {
        finish.wide_bias = wide ? wide + i * LN_MAX_PANEL : bias;
        p->step.kernels->finish_q16(&finish);
        finish.sums = ln_source_from(finish.sums, 1);
        finish.out = ln_target_from(finish.out, 1);
    }
}

static const int32_t no_bias[LN_MAX_PANEL];

/* Each block of blockwise weights is a chunk with scales of its own, and adds to the results of those before. */
static void aim_hybrid(const product_step *p, const block *b, size_t column, size_t done, ln_gemm *gemm) {
    const ln_packed *packed = &p->packed;
    gemm->row_scales = b->row_scales;
    gemm->scales = (p->block_groups ? ln_block_scales(packed, b->column_data, done / p->block_groups)
                                    : ln_packed_scales(b->column_data)) +
                   column;
    gemm->weight_sums = p->block_groups ? (const int32_t *)gemm->scales + packed->padded_columns
                                        : ln_packed_sums(packed, b->weights) + column;
    gemm->float_bias = done ? (const float *)no_bias : (const float *)ln_packed_bias(packed, b->column_data) + column;
    gemm->residual = done ? (ln_source){gemm->out.data, gemm->out.pitch} : gemm->residual;
}

static void multiply_panel(const product_step *p, char *scratch, const block *b, size_t column, ln_gemm *gemm) {
    const ln_packed *packed = &p->packed;
    size_t width = ln_min(packed->gemm->panel, packed->padded_columns - column), total = p->runs * packed->groups;
    assert(total > 0);
    size_t relative = (column - b->columns.first) * p->step.out.size;
    const char *panel = b->weights + column * packed->column_bytes, *bias = ln_packed_bias(packed, b->column_data);
    const float *scales = ln_packed_scales(b->column_data) + column;
    ln_target out = {b->out.data + relative, b->out.pitch};
    bool hybrid = p->kind == LN_PRODUCT_HYBRID, shorts = p->kind == LN_PRODUCT_Q16;
    int64_t *wide = shorts && total > p->chunk_groups ? (int64_t *)(scratch + p->wide_at) : NULL;

    gemm->group_pitch = width * packed->column_bytes / total;
    gemm->n = ln_min(width, b->columns.end - column);
    gemm->out = shorts ? (ln_target){scratch + p->sums_at, LN_MAX_PANEL * sizeof(int32_t)} : out;
    gemm->scales = p->kind == LN_PRODUCT_Q8 ? scales : NULL;
    for (size_t done = 0, before = 0; next_chunk(p, &done, gemm, (const char *const *)scratch + b->first_row);
         before = done) {
        bool last = done == total, adds_residual = b->residual.data && (hybrid ? !before : last);
        gemm->panel = panel + before * gemm->group_pitch;
        gemm->bias = hybrid || shorts ? (const void *)no_bias : before ? NULL : bias + column * sizeof(float);
        gemm->range = last ? p->range : (ln_range){-INFINITY, INFINITY};
        gemm->residual = (ln_source){adds_residual ? b->residual.data + relative : NULL, b->residual.pitch};
        if (hybrid)
            aim_hybrid(p, b, column, before, gemm);
        packed->gemm->run(gemm);
        if (wide && !last)
            accumulate_wide(wide, gemm, before ? NULL : (const int64_t *)bias + column);
    }
    if (shorts)
        finish_sums(p, gemm, (const int64_t *)bias + column, scales, out, wide);
}

static const int32_t *find_row_terms(const product_step *p, ln_gemm gemm, int32_t *terms) {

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

static void multiply(const product_step *p, char *scratch, const block *b) {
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
static void multiply_copies(const product_step *p, char *scratch, block *b, size_t pixels) {
    b->out.pitch *= p->copies;
    b->residual.pitch *= p->copies;
    b->rows = pixels / p->copies;
    b->columns = (ln_span){0, p->copies * p->columns};
    if (b->rows)
        multiply(p, scratch, b);
    if (pixels % p->copies == 0)
        return;
    b->out = ln_target_from(b->out, b->rows);
    b->residual = ln_source_from(b->residual, b->rows);
    b->first_row = b->rows;
    b->rows = 1;
    b->columns.end = pixels % p->copies * p->columns;
    multiply(p, scratch, b);
}

static void run(const ln_step *step, const ln_tile *tile) {
    const product_step *p = (const product_step *)step;
    size_t height = (size_t)p->window.y.out, batch_pixels = height * p->width;
    for (size_t pixel = tile->pixels.first, count; pixel < tile->pixels.end; pixel += count) {
        size_t batch = p->by_batches ? pixel / batch_pixels : 0, x = p->by_rows ? pixel % p->width : 0;
        size_t end = p->by_rows ? pixel - x + p->width : p->by_batches ? (batch + 1) * batch_pixels : SIZE_MAX;
        size_t available = ln_min(end, tile->pixels.end) - pixel;
        count = ln_min(available, ln_next_block(ln_div_up(available, p->copies), p->block) * p->copies);

        size_t matrix = p->packed.weights.pixels > 1 ? batch : 0;
        block b = {.columns = tile->channels,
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
        b.rows = gather(p, tile, (ln_span){pixel, pixel + count}, zero);
        if (p->copies > 1)
            multiply_copies(p, tile->scratch, &b, count);
        else
            multiply(p, tile->scratch, &b);
    }
}

/* ---- Lowering ---- */

/* Cycles for a pixel. Each run and each result has a cost of its own. */
static double pixel_cycles(const ln_lowering *l, const ln_product_job *job, size_t copies) {
    const ln_window_axis *x = &job->window.x;
    size_t depth = ((size_t)x->filter + (copies - 1) * (size_t)x->stride) * job->filter.depth,
           columns = copies * job->filter.columns, layout;
    double vectors = (double)ln_div_up(columns, l->kernels->lanes);
    double run =
        job->product.kind == LN_PRODUCT_FLOAT
            ? (double)depth * ln_term_cycles(l->kernels, columns, depth, job->product.weights->constant, &layout)
            : (double)ln_div_up(depth, l->kernels->gemm_q8.group) * fmax(vectors, 1.6) / 2;
    return ((run + 2) * job->window.y.filter + 3 * vectors) / (double)copies;
}

static double thin_pixel_cycles(const ln_lowering *l, const ln_product_job *job, bool joined) {
    size_t taps = joined ? (size_t)job->window.x.filter : 1, columns = job->filter.columns;
    if (job->product.kind != LN_PRODUCT_FLOAT || columns > l->kernels->thin_f32.panel)
        return INFINITY;
    double groups = (double)ln_div_up(taps * job->filter.depth, l->kernels->lanes);
    return (groups * fmax((double)columns / 2, 1.2) + 2) * (double)ln_filter_runs(&job->filter) / (double)taps +
           3.0 * (double)columns;
}

/* With few output channels, most lanes would idle. Computing several neighbouring pixels side by side fills them, at
 * the price of a longer window that is partly zeros. */
static size_t best_copies(const ln_lowering *l, const ln_product_job *job) {
    enum { MOST_COPIES = 16 };
    size_t best = 1, most = ln_min(ln_min(MOST_COPIES, 3 * l->kernels->lanes / job->filter.columns),
                                   (size_t)job->window.x.out / 8);
    for (size_t copies = 2; copies <= most; copies++)
        if (pixel_cycles(l, job, copies) < 0.9 * pixel_cycles(l, job, best))
            best = copies;
    return best;
}

static void shape_runs(const ln_lowering *l, const ln_product_job *job, product_step *p, ln_filter *filter) {
    ln_window_axis *x = &p->window.x;
    size_t pitch = p->in_pitch ? p->in_pitch : job->in.pitch;
    bool joinable = x->dilation == 1 && pitch == p->tap_bytes && !filter->blank &&
                    (filter->runs_x == 1 || filter->x_stride == (ptrdiff_t)(filter->depth * filter->element_stride));
    bool offset_weights = job->product.kind == LN_PRODUCT_Q8 &&
                          (ln_zero(job->product.weights) || job->product.weights->type == LINNET_UINT8);
    bool dense_results = ln_is_dense(&job->out) && (!job->residual.storage || ln_is_dense(&job->residual));
    if (joinable && dense_results && !offset_weights && !job->scatter.pixel_stride && job->product.weights->constant &&
        filter->batches == 1 && (job->product.kind != LN_PRODUCT_HYBRID || p->in_batch_pitch))
        filter->copies = best_copies(l, job);
    p->thin = thin_pixel_cycles(l, job, joinable) < pixel_cycles(l, job, filter->copies);
    filter->copies = p->thin ? 1 : filter->copies;
    bool padded = ln_length(ln_inner_outputs(x, 0, (size_t)x->filter - 1)) < (size_t)x->out;
    p->taps_per_run = 1;
    if (joinable && (filter->copies > 1 || p->thin || !padded || p->tap_bytes < JOINED_TAP_BYTES)) {
        filter->shift = filter->copies > 1 ? (size_t)x->stride * filter->depth : 0;
        filter->depth *= filter->runs_x;
        filter->runs_x = 1;
        x->filter += (int32_t)(filter->copies - 1) * x->stride;
        x->stride *= (int32_t)filter->copies;
        x->out = (int32_t)ln_div_up(p->width, filter->copies);
        p->taps_per_run = (size_t)x->filter;
    }
    p->copies = filter->copies;
    if (p->thin)
        filter->layout = LN_THIN;
    else if (p->kind == LN_PRODUCT_FLOAT)
        ln_term_cycles(l->kernels, ln_filter_columns(filter), ln_filter_depth(filter), job->product.weights->constant,
                       &filter->layout);
    p->wide = filter->layout == LN_WIDE;
    p->runs = ln_filter_runs(filter);
    p->run_bytes = p->taps_per_run * p->tap_bytes;
    p->padded_run_bytes = ln_round_up(p->run_bytes, 4);
}

static size_t reserve(size_t *used, size_t count, size_t size) {
    size_t start = *used;
    *used = ln_round_up(ln_min(ln_size_add(start, ln_size_mul(count, size)), SIZE_MAX / 2), LN_ALIGNMENT);
    return start;
}

static void size_blocks(const ln_lowering *l, product_step *p) {
    const ln_window_axis *x = &p->window.x;
    size_t cache = l->cpu->cache_bytes, total = p->runs * p->packed.groups;
    /* Every panel passes over a block's inputs, which should stay in cache meanwhile. */
    size_t fitting = cache / 2 / ln_max(p->tap_bytes * (size_t)x->stride, 1) / LN_GEMM_ROWS * LN_GEMM_ROWS;
    p->block = ln_max(ln_min(USUAL_BLOCK, fitting), LN_GEMM_ROWS);
    size_t most_groups = !p->wide                      ? total
                         : p->kind == LN_PRODUCT_FLOAT ? cache / 8 / (4 * p->packed.gemm->panel)
                         : p->kind == LN_PRODUCT_Q16   ? Q16_GROUPS
                                                       : total;
    p->chunk_groups = p->packed.groups > most_groups
                          ? ln_div_up(p->packed.groups, ln_div_up(p->packed.groups, most_groups))
                          : most_groups;

    p->chunk_groups = p->block_groups ? p->block_groups : p->chunk_groups;

    size_t rows = ln_min(ln_largest_block(p->block), p->step.pixels), used = 0;
    size_t border = p->taps_per_run > 1 ? (size_t)x->out - ln_length(ln_inner_outputs(x, 0, (size_t)x->filter - 1)) : 0;
    size_t patches = ln_min(rows, (border + (p->copies > 1)) * (rows / (size_t)x->out + 2)) +
                     (p->run_bytes != p->padded_run_bytes ? rows + OVERRUN_PIXELS : 0);

    p->table_pitch = rows + LN_GEMM_OVERRUN;
    reserve(&used, p->runs, p->table_pitch * sizeof(const char *));
    p->zeros_at = reserve(&used, !p->pointwise, p->padded_run_bytes);
    p->terms_at = reserve(&used, p->table_pitch, sizeof(int32_t));
    p->sums_at = reserve(&used, p->kind == LN_PRODUCT_Q16 ? rows : 0, LN_MAX_PANEL * sizeof(int32_t));
    p->wide_at = reserve(&used, p->kind == LN_PRODUCT_Q16 ? rows : 0, LN_MAX_PANEL * sizeof(int64_t));
    p->patches_at = reserve(&used, ln_size_mul(patches, p->runs), p->padded_run_bytes);
    p->step.scratch_bytes = used;
}

static const char *name_of(const product_step *p, const ln_filter *filter) {
#define NAMES(type)                                                                                                    \
    {                                                                                                                  \
        {"matmul " type, "matmul " type ", rows side by side"}, { "conv " type, "conv " type ", pixels side by side" } \
    }
    static const char *const names[][2][2] = {[LN_PRODUCT_FLOAT] = NAMES("f32"),
                                              [LN_PRODUCT_Q8] = NAMES("q8"),
                                              [LN_PRODUCT_Q16] = NAMES("q16"),
                                              [LN_PRODUCT_HYBRID] = NAMES("hybrid")};
    if (p->block_groups)
        return "matmul hybrid, blockwise";
    bool windowed = ln_filter_runs(filter) > 1 || (!p->pointwise && p->copies == 1);
    return !p->thin ? names[p->kind][windowed][p->copies > 1] : windowed ? "conv f32, thin" : "matmul f32, thin";
}

static bool is_identity(const ln_window_axis *axis) {
    return axis->filter == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

static void describe_step(const ln_lowering *l, const ln_product_job *job, product_step *p) {
    ln_step *step = &p->step;
    step->name = name_of(p, &job->filter);
    step->reach = reach;
    step->in[0] = (ln_operand){job->in,
                               p->pointwise        ? LN_SAME_PIXELS
                               : p->in_batch_pitch ? LN_ALL_PIXELS
                                                   : LN_SOME_PIXELS,
                               false};
    step->in[1] = (ln_operand){job->residual, LN_SAME_PIXELS, true};
    step->in[2] = (ln_operand){p->packed.weights, LN_ALL_PIXELS, false};
    step->in[3] = (ln_operand){p->packed.columns, LN_ALL_PIXELS, false};
    step->opaque = job->scatter.pixel_stride;
    step->pixels = (size_t)p->window.batches * (size_t)p->window.y.out * p->width;
    step->channel_granule = p->copies > 1 ? 0 : p->packed.gemm->panel;
    step->row_pixels = p->pointwise ? 0 : p->width;

    step->weight_bytes = p->packed.weights.channels;
    double vectors = (double)step->pixels / (double)p->copies * (double)p->packed.padded_columns /
                     (p->thin ? 0.6 : (double)l->kernels->lanes);
    step->cycles = vectors * ((double)(p->runs * p->packed.groups) * (p->packed.gemm->group != 2 ? 0.5
                                                                      : p->wide                  ? 0.6
                                                                                                 : 1) +
                              2) +
                   (double)step->weight_bytes / 32;
}

/* Short rows are summed faster as one more column of the product than across the lanes of a vector. */
static linnet_status make_offset_panel(ln_lowering *l, product_step *p) {
    enum { MOST_GROUPS = 12 };
    size_t group = p->packed.gemm->group, pitch = l->kernels->lanes * group, count = p->run_bytes / p->element_size;
    if (!p->packed.weight_zero || p->packed.weight_zero == INT8_MIN || p->runs * p->packed.groups > MOST_GROUPS)
        return LINNET_OK;
    int8_t *panel;
    LN_NEW(panel, l->arena, p->runs * p->packed.groups * pitch, l->err);
    for (size_t run = 0; run < p->runs; run++)
        for (size_t k = 0; k < count; k++)
            panel[(run * p->packed.groups + k / group) * pitch + k % group] = (int8_t)-p->packed.weight_zero;
    p->offset_panel = panel;
    return LINNET_OK;
}

linnet_status ln_add_product(ln_lowering *l, const ln_product_job *job) {
    const ln_product *product = &job->product;
    bool hybrid = product->kind == LN_PRODUCT_HYBRID, whole_images = hybrid && product->run != job->filter.depth;
    whole_images |=
        hybrid && job->in.pixels != (size_t)job->window.batches * (size_t)job->window.y.in * (size_t)job->window.x.in;
    whole_images |= hybrid && !(is_identity(&job->window.x) && is_identity(&job->window.y));
    product_step plan = {.kind = product->kind,
                         .window = job->window,
                         .width = (size_t)job->window.x.out,
                         .columns = job->filter.columns,
                         .zero = product->kind == LN_PRODUCT_Q8 ? ln_native_zero(product->input) : 0,
                         .range = ln_activation_range(product->activation)};
    plan.element_size = hybrid ? 4 / l->kernels->gemm_q8.group : job->in.size;
    plan.tap_bytes = job->filter.depth * plan.element_size;
    plan.in_offset = job->first_input_channel * plan.element_size;
    if (whole_images) {
        plan.in_pitch = ln_shape_last(&product->input->shape) * plan.element_size;
        plan.in_batch_pitch = job->in.pitch;
    }
    if (product->kind == LN_PRODUCT_Q8 || product->kind == LN_PRODUCT_Q16)
        plan.rounding = ln_native_rounding(job->output, product->activation);

    ln_filter filter = job->filter;
    shape_runs(l, job, &plan, &filter);
    LN_TRY(ln_pack(l, product, job->output, &filter, NULL, &plan.packed));
    plan.block_groups = filter.block / plan.packed.gemm->group;
    plan.by_rows = plan.copies > 1 || job->scatter.pixel_stride;
    plan.by_batches = plan.by_rows || whole_images || filter.batches > 1;
    plan.pointwise = is_identity(&plan.window.x) && is_identity(&plan.window.y) && !whole_images && !plan.by_rows;
    plan.out_first = job->scatter.first;
    plan.out_pixel = job->scatter.pixel_stride;
    plan.out_row = job->scatter.row_stride;
    plan.out_batch = job->scatter.batch_stride;

    product_step *p;
    LN_ADD_STEP(p, l, NULL, run, &job->out);
    plan.step = p->step;
    *p = plan;
    describe_step(l, job, p);
    size_blocks(l, p);
    return make_offset_panel(l, p);
}
