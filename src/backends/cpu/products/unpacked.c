/* Bytes are multiplied as floats, less their zero points. In a short sum that is exact. */
#include "backends/cpu/products/unpacked.h"

enum { MOST_ROWS = 8, MOST_EXACT_TERMS = 256 };
enum { BLOCK_ROWS = 64, BLOCK_COLUMNS = 64 };
enum { INPUT, RESIDUAL, WEIGHTS, BIAS };

typedef struct unpacked_step {
    ln_step step;
    ln_filter filter;
    size_t batch_rows;
    bool by_columns;
    ln_range range;
    /* For bytes. */
    int32_t input_zero, weight_zero;
    float multiplier;
    ln_rounding rounding;
} unpacked_step;

bool ln_is_better_unpacked(const ln_product_job *job) {
    const ln_product *p = &job->product;
    const ln_filter *f = &job->filter;
    if (p->weights->constant || job->window.x.out > MOST_ROWS || (f->element_stride != 1 && f->column_stride != 1))
        return false;
    if (p->kind == LN_PRODUCT_FLOAT)
        return p->weights->type == LINNET_FLOAT32;
    return p->kind == LN_PRODUCT_Q8 && ln_is_bytes(p->weights) && p->weights->quant.count == 1 && !p->bias &&
           f->depth <= MOST_EXACT_TERMS;
}

static bool has_bytes(const unpacked_step *s) { return s->step.out.size == 1; }

/* Rows of bytes as floats in `room`; floats stay where they are. */
static ln_source as_floats(const unpacked_step *s, ln_source rows, size_t count, size_t length, int32_t zero,
                           char *room) {
    if (!has_bytes(s))
        return rows;
    const bool dense = rows.pitch == length;
    s->step.kernels->rows[LN_ROW_DEQUANTIZE](&(ln_rows){.a = rows,
                                                        .out = {room, length * sizeof(float)},
                                                        .rows = dense ? 1 : count,
                                                        .columns = dense ? count * length : length,
                                                        .params = &(ln_row_params){.alpha = 1, .zero_a = zero}});
    return (ln_source){room, length * sizeof(float)};
}

static ln_source weights_of(const unpacked_step *s, const ln_tile *tile, size_t batch, ln_span columns, char *room) {
    const ln_filter *f = &s->filter;
    const size_t size = s->step.in[WEIGHTS].value.size;
    const char *first = tile->in[WEIGHTS].data + ln_strip_start(f, batch, columns.first, 0) * size;
    return s->by_columns ? as_floats(s, (ln_source){first, f->column_stride * size}, ln_length(columns), f->depth,
                                     s->weight_zero, room)
                         : as_floats(s, (ln_source){first, f->element_stride * size}, f->depth, ln_length(columns),
                                     s->weight_zero, room);
}

/* Takes a block from its sums to its results. */
static void finish(const unpacked_step *s, const ln_tile *tile, ln_span rows, ln_span columns, ln_target sums) {
    void (*const *kernels)(const ln_rows *) = s->step.kernels->rows;
    const size_t skipped = (columns.first - tile->channels.first) * s->step.out.size;
    ln_row_params params = {.range = {-INFINITY, INFINITY}, .rounding = s->rounding};
    ln_rows block = {.a = {sums.data, sums.pitch},
                     .out = sums,
                     .rows = ln_length(rows),
                     .columns = ln_length(columns),
                     .params = &params};
    if (has_bytes(s)) {
        ln_rows scaling = block;
        scaling.b = (ln_source){(const char *)&s->multiplier, 0};
        scaling.b_uniform = true;
        kernels[LN_ROW_MUL](&scaling);
    }
    if (tile->in[BIAS].data) {
        block.b = (ln_source){tile->in[BIAS].data + columns.first * sizeof(float), 0};
        kernels[LN_ROW_ADD](&block);
    }
    if (tile->in[RESIDUAL].data) {
        block.b = (ln_source){ln_source_at(tile->in[RESIDUAL], rows.first) + skipped, tile->in[RESIDUAL].pitch};
        kernels[LN_ROW_ADD](&block);
    }
    params.range = s->range;
    block.out = (ln_target){ln_target_from(tile->out, rows.first).data + skipped, tile->out.pitch};
    kernels[has_bytes(s) ? LN_ROW_QUANTIZE_EVEN : LN_ROW_CLAMP](&block);
}

/* The thread's memory holds the sums, and for bytes then the inputs and the weights. */
static void run_block(const unpacked_step *s, const ln_tile *tile, ln_span rows, ln_span columns) {
    const size_t depth = s->filter.depth;
    const ln_target sums = {tile->scratch, ln_padded_floats(ln_length(columns)) * sizeof(float)};
    char *input_room = tile->scratch + sizeof(float[BLOCK_ROWS][BLOCK_COLUMNS]);
    char *weight_room = has_bytes(s) ? input_room + BLOCK_ROWS * depth * sizeof(float) : NULL;
    const ln_source inputs =
        as_floats(s, ln_source_from(tile->in[INPUT], rows.first), ln_length(rows), depth, s->input_zero, input_room);
    memset(sums.data, 0, ln_length(rows) * sums.pitch);
    for (size_t batch = rows.first / s->batch_rows, first = rows.first, end; first < rows.end; batch++, first = end) {
        end = ln_min(rows.end, (batch + 1) * s->batch_rows);
        s->step.kernels->multiply_few_rows(&(ln_few_rows){.row_count = end - first,
                                                          .columns = ln_length(columns),
                                                          .depth = depth,
                                                          .rows = ln_source_from(inputs, first - rows.first),
                                                          .matrix = weights_of(s, tile, batch, columns, weight_room),
                                                          .by_columns = s->by_columns,
                                                          .out = ln_target_from(sums, first - rows.first)});
    }
    finish(s, tile, rows, columns, sums);
}

/* Small matrices share a block. A large one is gone through alone, in the order in which it lies. */
static void run(const ln_step *step, const ln_tile *tile) {
    const unpacked_step *s = (const unpacked_step *)step;
    const size_t block_rows = step->channels > BLOCK_COLUMNS ? s->batch_rows : BLOCK_ROWS;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row += block_rows)
        for (size_t column = tile->channels.first; column < tile->channels.end; column += BLOCK_COLUMNS)
            run_block(s, tile, (ln_span){row, ln_min(row + block_rows, tile->pixels.end)},
                      (ln_span){column, ln_min(column + BLOCK_COLUMNS, tile->channels.end)});
}

linnet_status ln_add_unpacked_product(ln_lowering *l, const ln_product_job *job) {
    enum { BATCH_CYCLES = 80, FETCH_OPERATIONS = 4 };
    const ln_product *p = &job->product;
    const ln_filter *f = &job->filter;
    ln_value weights, bias = {0};
    LN_TRY(ln_read_dense(l, p->weights, &weights));
    if (p->bias)
        LN_TRY(ln_read_dense(l, p->bias, &bias));
    const bool bytes = p->kind == LN_PRODUCT_Q8;
    unpacked_step *s;
    LN_ADD_STEP(s, l, bytes ? "matmul q8, unpacked" : "matmul f32, unpacked", run, &job->out);
    s->filter = *f;
    s->batch_rows = (size_t)job->window.x.out;
    s->by_columns = f->element_stride == 1;
    s->range = ln_activation_range(p->activation);
    s->step.scratch_bytes = sizeof(float[BLOCK_ROWS][BLOCK_COLUMNS]);
    if (bytes) {
        s->input_zero = ln_native_zero(p->input);
        s->weight_zero = ln_native_zero(p->weights);
        s->multiplier = ln_multiplier(ln_scale(p->input), ln_scale(p->weights), ln_scale(job->output));
        s->rounding = ln_native_rounding(job->output, p->activation);
        s->step.scratch_bytes += (BLOCK_ROWS + BLOCK_COLUMNS) * f->depth * sizeof(float);
    }
    s->step.in[INPUT] = (ln_operand){job->in, LN_SAME_PIXELS, false};
    s->step.in[RESIDUAL] = (ln_operand){job->residual, LN_SAME_PIXELS, true};
    s->step.in[WEIGHTS] = (ln_operand){weights, LN_ALL_PIXELS, false};
    s->step.in[BIAS] = (ln_operand){bias, LN_ALL_PIXELS, false};
    s->step.channel_granule = BLOCK_COLUMNS;
    s->step.tile_rows = s->batch_rows;
    double vectors = (double)f->columns * (double)f->depth / (double)l->kernels->lanes;
    s->step.cycles = (double)f->batches * (BATCH_CYCLES + vectors * (double)(s->batch_rows + FETCH_OPERATIONS) / 2);
    return LINNET_OK;
}
