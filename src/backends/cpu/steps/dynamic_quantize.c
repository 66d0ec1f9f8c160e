/* Quantizes the input of a hybrid product, with a scale for each run that follows from its values. */
#include "backends/cpu/steps/product.h"

typedef struct quantize_step {
    ln_step step;
    size_t run;
    bool symmetric;
    ln_row_op second; /* What becomes of the bytes: widened, made float again, or with LN_ROW_OP_COUNT kept. */
} quantize_step;

static void quantize_row(const quantize_step *q, const ln_tile *tile, size_t row, ln_dynamic_scale scale) {
    const ln_kernels *kernels = q->step.kernels;
    char *out = ln_target_from(tile->out, row).data, *bytes = q->second == LN_ROW_OP_COUNT ? out : tile->scratch;
    scale.rounding.zero += LN_Q8_MIN - INT8_MIN;
    ln_row_params params = {.alpha = scale.inverse, .zero_a = scale.rounding.zero, .rounding = scale.rounding};
    ln_rows block = {
        .a = {ln_source_at(tile->in[0], row), 0}, .out = {bytes, 0}, .rows = 1, .columns = q->run, .params = &params};
    kernels->rows[LN_ROW_QUANTIZE](&block);
    params.alpha = scale.scale;
    block.a.data = bytes;
    block.out.data = out;
    if (q->second != LN_ROW_OP_COUNT)
        kernels->rows[q->second](&block);
    if (q->second != LN_ROW_DEQUANTIZE)
        *(ln_row_scale *)(out + ln_row_scale_offset(&q->step.out)) = (ln_row_scale){scale.scale, scale.rounding.zero};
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

linnet_status ln_add_dynamic_quantize(ln_lowering *l, const ln_product *product, bool restore, ln_value *value) {
    ln_value in = ln_with_channels(*value, product->run), out;
    size_t size = l->kernels->gemm_q8.input_size;
    ln_row_op second = restore ? LN_ROW_DEQUANTIZE : size > 1 ? LN_ROW_WIDEN : LN_ROW_OP_COUNT;
    const quantize_step *twin = find_twin(l, &in, product->symmetric, second);
    if (twin) {
        *value = restore ? ln_with_channels(twin->step.out, value->channels) : twin->step.out;
        return LINNET_OK;
    }
    if (restore)
        LN_TRY(ln_new_value(l, in.pixels, in.channels, sizeof(float), &out));
    else
        LN_TRY(ln_new_value(l, in.pixels, ln_round_up(product->run * size + sizeof(ln_row_scale), 16), 1, &out));
    quantize_step *q;
    LN_ADD_STEP(q, l, "quantize by range", run, &out);
    q->run = product->run;
    q->symmetric = product->symmetric;
    q->second = second;
    in.storage->quantizer = &q->step;
    q->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    q->step.scratch_bytes = q->second == LN_ROW_OP_COUNT ? 0 : q->run;
    q->step.cycles = ln_vector_cycles(l, &in, 10) + 80.0 * (double)in.pixels;
    *value = restore ? ln_with_channels(out, value->channels) : out;
    return LINNET_OK;
}
