/* Quantizes the input of a hybrid product, with a scale for each run that follows from its values. */
#include "backends/cpu/steps/product.h"

typedef struct quantize_step {
    ln_step step;
    size_t run;
    bool symmetric;
    ln_row_op second; /* What becomes of the bytes: widened, made float again, or with LN_ROW_OP_COUNT kept. */
} quantize_step;

static void run(const ln_step *step, const ln_tile *tile) {
    const quantize_step *q = (const quantize_step *)step;
    const ln_kernels *kernels = step->kernels;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row++) {
        const char *in = ln_source_at(tile->in[0], row);
        char *out = ln_target_from(tile->out, row).data, *bytes = q->second == LN_ROW_OP_COUNT ? out : tile->scratch;
        ln_range extremes = kernels->extremes((const float *)in, q->run);
        ln_dynamic_scale scale = ln_dynamic_scale_for(extremes.low, extremes.high, q->symmetric);
        scale.rounding.zero += LN_Q8_MIN - INT8_MIN;
        ln_row_params params = {.alpha = scale.inverse, .rounding = scale.rounding};
        kernels->rows[LN_ROW_QUANTIZE](
            &(ln_rows){.a.data = in, .out.data = bytes, .rows = 1, .columns = q->run, .params = &params});
        params = (ln_row_params){.alpha = scale.scale, .zero_a = scale.rounding.zero};
        if (q->second != LN_ROW_OP_COUNT)
            kernels->rows[q->second](
                &(ln_rows){.a.data = bytes, .out.data = out, .rows = 1, .columns = q->run, .params = &params});
        if (q->second != LN_ROW_DEQUANTIZE)
            *(ln_row_scale *)(out + ln_row_scale_offset(&step->out)) = (ln_row_scale){scale.scale, scale.rounding.zero};
    }
}

linnet_status ln_add_dynamic_quantize(ln_lowering *l, const ln_product *product, bool restore, ln_value *value) {
    ln_value in = ln_with_channels(*value, product->run), out;
    size_t size = 4 / l->kernels->gemm_q8.group;
    if (restore)
        LN_TRY(ln_new_value(l, in.pixels, in.channels, sizeof(float), &out));
    else
        LN_TRY(ln_new_value(l, in.pixels, ln_round_up(product->run * size + sizeof(ln_row_scale), 16), 1, &out));
    quantize_step *q;
    LN_ADD_STEP(q, l, "quantize by range", run, &out);
    q->run = product->run;
    q->symmetric = product->symmetric;
    q->second = restore ? LN_ROW_DEQUANTIZE : size > 1 ? LN_ROW_WIDEN : LN_ROW_OP_COUNT;
    q->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    q->step.scratch_bytes = q->second == LN_ROW_OP_COUNT ? 0 : q->run;
    q->step.cycles = ln_vector_cycles(l, &in, 10) + 80.0 * (double)in.pixels;
    *value = restore ? ln_with_channels(out, value->channels) : out;
    return LINNET_OK;
}
