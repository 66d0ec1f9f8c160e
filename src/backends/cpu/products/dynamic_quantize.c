#include "backends/cpu/products/dynamic_quantize.h"

#define KEEP_BYTES LN_ROW_OP_COUNT

typedef struct quantize_step {
    ln_step step;
    size_t run;
    bool symmetric;
    ln_row_op second; /* What becomes of the bytes: LN_ROW_WIDEN, LN_ROW_DEQUANTIZE or KEEP_BYTES. */
} quantize_step;

static size_t row_scale_offset(const ln_value *quantized) { return quantized->channels - sizeof(ln_row_scale); }

static void quantize_row(const quantize_step *q, const ln_tile *tile, size_t row, ln_dynamic_scale scale) {
    const ln_kernels *kernels = q->step.kernels;
    char *out = ln_target_from(tile->out, row).data, *bytes = q->second == KEEP_BYTES ? out : tile->scratch;
    scale.rounding.zero += LN_Q8_MIN - INT8_MIN;
    ln_row_params params = {.alpha = scale.inverse, .zero_a = scale.rounding.zero, .rounding = scale.rounding};
    ln_rows block = {
        .a = {ln_source_at(tile->in[0], row), 0}, .out = {bytes, 0}, .rows = 1, .columns = q->run, .params = &params};
    kernels->rows[LN_ROW_QUANTIZE](&block);
    params.alpha = scale.scale;
    block.a.data = bytes;
    block.out.data = out;
    if (q->second != KEEP_BYTES)
        kernels->rows[q->second](&block);
    if (q->second != LN_ROW_DEQUANTIZE)
        *(ln_row_scale *)(out + row_scale_offset(&q->step.out)) = (ln_row_scale){scale.scale, scale.rounding.zero};
}

/* A row's three parts wait for each other, so each is done for several rows in turn. */
static void run(const ln_step *step, const ln_tile *tile) {
    enum { TOGETHER = 4 };
    const quantize_step *q = (const quantize_step *)step;
    for (size_t first = tile->pixels.first; first < tile->pixels.end; first += TOGETHER) {
        size_t rows = ln_min(TOGETHER, tile->pixels.end - first);
        ln_range extremes[TOGETHER];
        ln_dynamic_scale scales[TOGETHER];
        for (size_t i = 0; i < rows; i++)
            extremes[i] = step->kernels->extremes((const float *)ln_source_at(tile->in[0], first + i), q->run);
        for (size_t i = 0; i < rows; i++)
            scales[i] = ln_dynamic_scale_for(extremes[i].low, extremes[i].high, q->symmetric);
        for (size_t i = 0; i < rows; i++)
            quantize_row(q, tile, first + i, scales[i]);
    }
}

/* Attention's three projections, for one, quantize the same input. */
static const quantize_step *find_twin(const ln_lowering *l, const ln_value *in, bool symmetric, ln_row_op second) {
    const quantize_step *q = (const quantize_step *)in->storage->quantizer;
    bool same = q && q->symmetric == symmetric && q->second == second && ln_same_value(&q->step.in[0].value, in);
    return same && l->cpu->host->tuning->fuse && !(in->storage->tensor && in->storage->tensor->variable) ? q : NULL;
}

/* The result has a row for each run that is quantized together. */
static linnet_status add_step(ln_lowering *l, const ln_product *product, ln_row_op second, const ln_value *floats,
                              ln_value *out) {
    enum { ROW_ALIGNMENT = 16, VECTOR_OPERATIONS = 10, ROW_CYCLES = 80 };
    const ln_value in = ln_with_channels(*floats, product->run);
    const quantize_step *twin = find_twin(l, &in, product->symmetric, second);
    if (twin) {
        *out = twin->step.out;
        return LINNET_OK;
    }
    size_t row_bytes = product->run * (second == LN_ROW_WIDEN ? sizeof(int16_t) : 1) + sizeof(ln_row_scale);
    if (second == LN_ROW_DEQUANTIZE)
        LN_TRY(ln_new_value(l, in.pixels, in.channels, sizeof(float), out));
    else
        LN_TRY(ln_new_value(l, in.pixels, ln_round_up(row_bytes, ROW_ALIGNMENT), 1, out));
    quantize_step *q;
    LN_ADD_STEP(q, l, "quantize by range", run, out);
    q->run = product->run;
    q->symmetric = product->symmetric;
    q->second = second;
    in.storage->quantizer = &q->step;
    q->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    q->step.scratch_bytes = second == KEEP_BYTES ? 0 : q->run;
    q->step.cycles = ln_vector_cycles(l, &in, VECTOR_OPERATIONS) + ROW_CYCLES * (double)in.pixels;
    return LINNET_OK;
}

linnet_status ln_quantize_product_input(ln_lowering *l, ln_product_job *job, size_t element_size) {
    const ln_value floats = job->in;
    bool pixel_by_pixel = job->product.run == job->filter.depth && ln_is_pointwise(&job->window);
    job->input = (ln_input_layout){.element_size = element_size,
                                   .pixel_pitch = pixel_by_pixel ? 0 : floats.channels * element_size,
                                   .has_room_behind_rows = true};
    return add_step(l, &job->product, element_size > 1 ? LN_ROW_WIDEN : KEEP_BYTES, &floats, &job->in);
}

void ln_find_row_scales(const ln_product_step *step, const ln_tile *tile, size_t pixel, ln_product_block *block) {
    const ln_source input = tile->in[LN_PRODUCT_INPUT];
    size_t offset = row_scale_offset(&step->step.in[LN_PRODUCT_INPUT].value);
    if (!step->rows.input.pixel_pitch) {
        block->row_scales = (ln_source){ln_source_at(input, pixel) + offset, input.pitch};
        return;
    }
    size_t image = pixel / ((size_t)step->rows.window.y.out * step->rows.width);
    block->row_scales = (ln_source){ln_source_at(input, image) + offset, 0};
    block->padding = ((const ln_row_scale *)block->row_scales.data)->zero;
}

linnet_status ln_round_to_quantized(ln_lowering *l, const ln_product *product, ln_value *value) {
    ln_value rounded;
    LN_TRY(add_step(l, product, LN_ROW_DEQUANTIZE, value, &rounded));
    *value = ln_with_channels(rounded, value->channels);
    return LINNET_OK;
}
