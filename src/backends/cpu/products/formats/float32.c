/* Float32 inputs by float32 weights. Weights that the file has in a narrower form are widened as they are packed. */
#include "backends/cpu/products/formats/float32.h"

#include "backends/cpu/products/zero_skipping.h"

void ln_read_float_weights(const ln_packer *p, const ln_panel *panel, size_t strip, size_t index, size_t count,
                           void *to) {
    (void)strip;
    const ln_tensor *weights = panel->weights;
    if (p->filter.element_stride == 1)
        p->kernels->mix(to, (ln_source){(const char *)weights->data + index * ln_type_size(weights->type), 0},
                        weights->type == LINNET_FLOAT16, &(float){1}, 1, count);
    else
        for (size_t i = 0; i < count; i++)
            ((float *)to)[i] = (float)ln_get_real(weights, index + i * p->filter.element_stride);
}

static bool needs_only_a_new_order(const ln_packer *p, const ln_panel *panel) {
    const ln_filter *f = &p->filter;
    return panel->weights->type == LINNET_FLOAT32 && p->packed.kernel->group == 1 && f->copies == 1 && !f->blank &&
           panel->first_column + panel->width <= f->columns && (f->element_stride == 1 || f->column_stride == 1);
}

static void reorder_panel(const ln_packer *p, const ln_panel *panel) {
    const ln_filter *f = &p->filter;
    ln_target to = {panel->data, panel->width * sizeof(float)};
    for (size_t strip = 0; strip < ln_filter_strips(f); strip++, to = ln_target_from(to, f->depth)) {
        const float *from =
            (const float *)panel->weights->data + ln_strip_start(f, panel->batch, panel->first_column, strip);
        if (f->element_stride == 1)
            p->kernels->transpose(to, (ln_source){(const char *)from, f->column_stride * sizeof(float)}, panel->width,
                                  f->depth);
        else
            for (size_t term = 0; term < f->depth; term++)
                memcpy(ln_target_from(to, term).data, from + term * f->element_stride, to.pitch);
    }
}

static void pack_panel(const ln_packer *p, const ln_panel *panel) {
    if (needs_only_a_new_order(p, panel))
        reorder_panel(p, panel);
    else
        ln_interleave_panel(p, panel, ln_read_float_weights, NULL, NULL);
}

void ln_pack_float_biases(const ln_packer *p, const ln_tensor *bias, const char *matrix, char *columns) {
    (void)matrix;
    float *biases = ln_column_biases(&p->packed, columns);
    for (size_t c = 0; bias && c < ln_filter_columns(&p->filter); c++)
        biases[c] = (float)ln_get_real(bias, ln_filter_channel(&p->filter, c));
}

const ln_packing ln_float32_packing = {"float32", pack_panel, ln_pack_float_biases, sizeof(float),
                                       .wants_floats = true};

/* The kernels behind the first two have layouts that pay only if they are made once. */
static ln_kernel_list kernels_for(const ln_kernels *kernels, const ln_product_job *job) {
    return (ln_kernel_list){kernels->gemm_f32, job->product.weights->constant ? LN_FLOAT_KERNELS : LN_GEMM_THIN + 1};
}

size_t ln_float_chunk_terms(const ln_lowering *l, const ln_gemm_kernel *kernel) {
    return l->cpu->cache_bytes / 8 / (kernel->panel * sizeof(float));
}

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    const ln_gemm_kernel *kernel = packer->packed.kernel;
    if (kernel->starts_from_output)
        ln_limit_chunks(step, ln_float_chunk_terms(l, kernel) / kernel->group);
    LN_TRY(ln_guard_against_nan(l, job, step));
    packer->packing = &ln_float32_packing;
    ln_plan_zero_skipping(l, job, packer, step);
    return ln_pack(l, packer, &step->packed);
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    const char *panel = gemm->panel;
    gemm->bias = (const float *)ln_column_biases(&step->packed, block->column_data) + column;
    for (ln_chunk chunk = {0}; ln_next_chunk(step, block, &chunk, gemm);) {
        gemm->panel = panel + chunk.first * gemm->group_pitch;
        gemm->start = chunk.is_first ? LN_START_FROM_BIAS : LN_START_FROM_OUTPUT;
        gemm->epilogue = chunk.is_last ? ln_epilogue_at(step, block, column) : LN_NO_EPILOGUE;
        step->packed.kernel->run(gemm);
    }
}

const ln_format ln_float32_format = {.name = "f32",
                                     .read_input = ln_take_input_as_it_is,
                                     .kernels = kernels_for,
                                     .packs_copies = ln_always_packs_copies,
                                     .inputs_may_be_nan = true,
                                     .prepare = prepare,
                                     .multiply_ahead = ln_multiply_skipping_zeros,
                                     .multiply_panel = multiply_panel};
