/* What decides whether a float32 node may run in float16. */
#include "backends/cpu/lower.h"

#include "ops/product.h"

ln_half_use ln_moves_halves(const ln_kernels *half, const ln_node *node) {
    return (void)half, (void)node, LN_HALF_FOLLOWS;
}

ln_half_use ln_multiplies_halves(const ln_kernels *half, const ln_node *node) {
    (void)half;
    ln_product product = ln_product_of(node);
    bool constant = product.weights->constant && (!product.bias || product.bias->constant);
    return product.kind == LN_PRODUCT_FLOAT && constant ? LN_HALF_ALWAYS : LN_HALF_NEVER;
}

typedef struct inspection {
    const ln_cpu *cpu;
    const ln_tensor *constant;
} inspection;

static linnet_status inspect(const void *context, void *memory, linnet_error *err) {
    const inspection *job = context;
    LN_TRY(ln_borrow_values(job->constant, err));
    ln_range range = job->cpu->kernels.extremes(job->constant->data, ln_count(job->constant));
    float largest = fmaxf(-range.low, range.high);
    *(bool *)memory = largest == 0 || (largest >= 0x1p-14f && largest <= 65504);
    ln_give_back_values(job->constant);
    return LINNET_OK;
}

/* The answer is kept, or every resize would read all weights from the file again. */
linnet_status ln_fits_half(ln_lowering *l, const ln_tensor *constant, bool *fits) {
    const bool *kept = ln_stored(l, &(ln_request){.format = "fits float16",
                                                  .values = {constant},
                                                  .bytes = sizeof *kept,
                                                  .fill = inspect,
                                                  .context = &(inspection){l->cpu, constant}});
    *fits = kept && *kept;
    return kept ? LINNET_OK : l->err->status;
}

void ln_narrow_floats(const ln_kernels *half, void *to, const float *from, size_t count) {
    half->rows[LN_ROW_TO_HALF](&(ln_rows){.a.data = (const char *)from, .out.data = to, .rows = 1, .columns = count});
}
