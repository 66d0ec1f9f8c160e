/* Matrices of int16 by int16, as attention has them in a 16x8 model.
 *
 * Two such products can already overflow 32 bits. So a weight is taken as 256 * high + low + 128, where both parts are
 * int8. A panel holds all high parts and then all low ones, and 128 * sum(a) is a term of the row. */
#include "backends/cpu/products/formats/byte_panels.h"
#include "backends/cpu/products/formats/int16x8.h"

enum { LOW_OFFSET = 128 };

typedef int16_t shorts __attribute__((vector_size(16)));
typedef int8_t bytes __attribute__((vector_size(8)));

static inline void read_part(const ln_packer *p, const ln_panel *panel, size_t index, size_t count, int8_t *to,
                             bool high) {
    const int16_t *from = (const int16_t *)panel->weights->data + index;
    size_t at = 0, stride = p->filter.element_stride;
    for (; stride == 1 && at + sizeof(bytes) <= count; at += sizeof(bytes)) {
        shorts weights;
        memcpy(&weights, from + at, sizeof weights);
        bytes parts = __builtin_convertvector(high ? weights >> 8 : (weights & UINT8_MAX) - (int16_t)LOW_OFFSET, bytes);
        memcpy(to + at, &parts, sizeof parts);
    }
    for (; at < count; at++)
        to[at] = (int8_t)(high ? from[at * stride] >> 8 : (from[at * stride] & UINT8_MAX) - LOW_OFFSET);
}

static void read_high(const ln_packer *p, const ln_panel *panel, size_t strip, size_t index, size_t count, void *to) {
    (void)strip;
    read_part(p, panel, index, count, to, true);
}

static void read_low(const ln_packer *p, const ln_panel *panel, size_t strip, size_t index, size_t count, void *to) {
    (void)strip;
    read_part(p, panel, index, count, to, false);
}

static void pack_panel(const ln_packer *p, const ln_panel *panel) {
    ln_panel low = *panel;
    low.data += panel->width * p->packed.column_bytes / 2;
    ln_interleave_integers(p, panel, read_high, NULL, NULL);
    ln_interleave_integers(p, &low, read_low, NULL, NULL);
}

static const ln_packing packing = {.name = "16x16", pack_panel, ln_pack_wide_columns, sizeof(int64_t)};

static linnet_status prepare(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step) {
    ln_wide_sums *own = ln_prepare_wide_sums(l, job, step);
    if (!own)
        return LINNET_OUT_OF_MEMORY;
    own->row_terms_at = ln_reserve_scratch(step, step->most_rows, sizeof(int64_t));
    packer->packing = &packing;
    packer->packed.column_bytes = ln_size_mul(packer->packed.column_bytes, 2);
    return ln_pack(l, packer, &step->packed);
}

static int64_t sum_of(const int16_t *inputs, size_t count) {
    enum { STRIDE = 32 }; /* A fixed count lets the compiler use vectors. */
    int64_t sum = 0;
    size_t at = 0;
    for (; at + STRIDE <= count; at += STRIDE) {
        int32_t part = 0;
        for (size_t i = 0; i < STRIDE; i++)
            part += inputs[at + i];
        sum += part;
    }
    for (; at < count; at++)
        sum += inputs[at];
    return sum;
}

static int64_t *row_terms(const ln_product_step *step, const ln_product_block *block) {
    return (int64_t *)(block->scratch + ((const ln_wide_sums *)step->details)->row_terms_at);
}

/* A matrix has one strip. */
static void find_row_terms(const ln_product_step *step, const ln_product_block *block, ln_gemm *gemm) {
    for (size_t i = 0; i < gemm->m; i++)
        row_terms(step, block)[i] =
            LOW_OFFSET * sum_of((const int16_t *)gemm->rows[i], step->rows.strip_bytes / sizeof(int16_t));
}

static void multiply_panel(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm) {
    const char *panel = gemm->panel;
    ln_carry totals = ln_start_totals(step, block, column, gemm);
    totals.row_terms = row_terms(step, block);
    totals.are_high_bytes = true;
    ln_gemm high = *gemm;
    high.out = (ln_target){(char *)totals.sums.data, totals.sums.pitch};
    for (ln_chunk chunk = {0}; ln_next_chunk(step, block, &chunk, &high);) {
        high.panel = panel + chunk.first * high.group_pitch;
        step->packed.kernel->run(&high);
        ln_carry_chunk(step, &totals);
    }
    totals.are_high_bytes = false;
    gemm->panel = panel + step->packed.groups * gemm->group_pitch;
    ln_finish_totals(step, block, column, gemm, totals);
}

const ln_format ln_int16x16_format = {.name = "q16 by q16",
                                      .read_input = ln_take_input_as_it_is,
                                      .kernels = ln_int16_kernels,
                                      .prepare = prepare,
                                      .begin_block = find_row_terms,
                                      .multiply_panel = multiply_panel};
