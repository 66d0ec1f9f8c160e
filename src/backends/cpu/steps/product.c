/* Plans a product: how taps join into runs, which kernel takes them, and in what blocks. */
#include "backends/cpu/steps/product_step.h"

enum {
    USUAL_BLOCK = 96,
    HALF_TERMS = 256,      /* Longer sums in float16 are made in parts, or their late terms would be rounded away. */
    Q16_TERMS = 504,       /* So many products of int16 by int8 cannot overflow 32 bits. */
    JOINED_TAP_BYTES = 64, /* Shorter taps are joined into rows, even if that means copies at the borders. */
    OVERRUN_PIXELS = 4
};

ln_window ln_matrix_window(size_t batches, size_t rows) {
    return (ln_window){
        .batches = (int32_t)batches, .y = {1, 1, 1, 1, 1, 0}, .x = {(int32_t)rows, (int32_t)rows, 1, 1, 1, 0}};
}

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

double ln_pixel_cycles(const ln_lowering *l, const ln_product_job *job) {
    return fmin(pixel_cycles(l, job, 1), thin_pixel_cycles(l, job, false));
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

static void shape_runs(const ln_lowering *l, const ln_product_job *job, ln_product_step *p, ln_filter *filter) {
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
}

static size_t reserve(size_t *used, size_t count, size_t size) {
    size_t start = *used;
    *used = ln_round_up(ln_min(ln_size_add(start, ln_size_mul(count, size)), SIZE_MAX / 2), LN_ALIGNMENT);
    return start;
}

static void size_blocks(const ln_lowering *l, ln_product_step *p) {
    const ln_window_axis *x = &p->window.x;
    size_t cache = l->cpu->cache_bytes, total = p->runs * p->packed.groups;
    /* Every panel passes over a block's inputs, which should stay in cache meanwhile. */
    size_t fitting = cache / 2 / ln_max(p->tap_bytes * (size_t)x->stride, 1) / LN_GEMM_ROWS * LN_GEMM_ROWS;
    p->block = ln_max(ln_min(USUAL_BLOCK, fitting), LN_GEMM_ROWS);
    size_t most_groups = !p->wide                      ? total
                         : ln_in_half(l)               ? HALF_TERMS
                         : p->kind == LN_PRODUCT_FLOAT ? cache / 8 / (p->element_size * p->packed.gemm->panel)
                         : p->kind == LN_PRODUCT_Q16   ? Q16_TERMS / p->packed.gemm->group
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
    p->own_taps_at = reserve(&used, p->groups ? p->runs : 0, p->padded_run_bytes);
    p->repaired_at = reserve(&used, p->groups ? p->columns : 0, p->element_size);
    p->patches_at = reserve(&used, ln_size_mul(patches, p->runs), p->padded_run_bytes);
    p->step.scratch_bytes = used;
}

static const char *name_of(const ln_product_step *p, const ln_filter *filter) {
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
    if (!p->thin && !p->wide && p->copies == 1)
        return windowed ? "conv f32, paired" : "matmul f32, paired";
    return !p->thin ? names[p->kind][windowed][p->copies > 1] : windowed ? "conv f32, thin" : "matmul f32, thin";
}

static bool is_identity(const ln_window_axis *axis) {
    return axis->filter == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

static void describe_step(const ln_lowering *l, const ln_product_job *job, ln_product_step *p) {
    ln_step *step = &p->step;
    step->name = name_of(p, &job->filter);
    step->reach = ln_product_reach;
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
    step->cycles =
        vectors * ((double)(p->runs * p->packed.groups) * p->packed.gemm->cycles + 2) + (double)step->weight_bytes / 32;
}

/* Short rows are summed faster as one more column of the product than across the lanes of a vector. */
static linnet_status make_offset_panel(ln_lowering *l, ln_product_step *p) {
    enum { MOST_GROUPS = LN_Q8_MIN < 0 ? 6 : 12 }; /* Arm adds across lanes more cheaply. */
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

/* Integers have no NaN, and a hybrid product's inputs are integers. */
static linnet_status find_groups(ln_lowering *l, const ln_product_job *job, ln_product_step *p) {
    if (p->kind != LN_PRODUCT_FLOAT || (!job->groups && p->copies == 1))
        return LINNET_OK;
    ln_column_group *whole;
    LN_NEW(whole, l->arena, 1, l->err);
    *whole = (ln_column_group){{0, p->columns}, {0, (size_t)job->window.y.filter}, {0, (size_t)job->window.x.filter}};
    p->groups = job->groups ? job->groups : whole;
    p->group_count = job->groups ? job->group_count : 1;
    return LINNET_OK;
}

linnet_status ln_add_product(ln_lowering *l, const ln_product_job *job) {
    const ln_product *product = &job->product;
    bool hybrid = product->kind == LN_PRODUCT_HYBRID;
    /* A hybrid convolution's input has one row, and one scale, for each image. */
    bool whole_images = hybrid && product->run != job->filter.depth;
    whole_images |=
        hybrid && job->in.pixels != (size_t)job->window.batches * (size_t)job->window.y.in * (size_t)job->window.x.in;
    whole_images |= hybrid && !(is_identity(&job->window.x) && is_identity(&job->window.y));
    ln_product_step plan = {.kind = product->kind,
                            .window = job->window,
                            .width = (size_t)job->window.x.out,
                            .columns = job->filter.columns,
                            .zero = product->kind == LN_PRODUCT_Q8 ? ln_native_zero(product->input) : 0,
                            .range = ln_activation_range(product->activation)};
    plan.element_size = hybrid ? l->kernels->gemm_q8.input_size : job->in.size;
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
    plan.padded_run_bytes = plan.wide ? plan.packed.groups * ln_group_bytes(plan.packed.gemm) : plan.run_bytes;
    plan.block_groups = filter.block / plan.packed.gemm->group;
    plan.narrow_sums = ln_sums_are_narrow(product, ln_filter_runs(&filter) * filter.depth);
    plan.by_rows = plan.copies > 1 || job->scatter.pixel_stride;
    plan.by_batches = plan.by_rows || whole_images || filter.batches > 1;
    plan.pointwise = is_identity(&plan.window.x) && is_identity(&plan.window.y) && !whole_images && !plan.by_rows;
    plan.out_first = job->scatter.first;
    plan.out_pixel = job->scatter.pixel_stride;
    plan.out_row = job->scatter.row_stride;
    plan.out_batch = job->scatter.batch_stride;

    ln_product_step *p;
    LN_ADD_STEP(p, l, NULL, ln_run_product, &job->out);
    plan.step = p->step;
    *p = plan;
    describe_step(l, job, p);
    LN_TRY(find_groups(l, job, p));
    size_blocks(l, p);
    return make_offset_panel(l, p);
}
