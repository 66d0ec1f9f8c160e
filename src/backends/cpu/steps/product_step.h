/* The product step, between the three files that plan it, point it at its input, and multiply. */
#ifndef LN_BACKENDS_CPU_STEPS_PRODUCT_STEP_H
#define LN_BACKENDS_CPU_STEPS_PRODUCT_STEP_H

#include "backends/cpu/steps/product.h"

typedef struct ln_product_step {
    ln_step step;
    ln_product_kind kind;
    ln_packed packed;
    ln_window window; /* With several copies, `x` is that of their common window. */
    size_t width;     /* The real pixels in a row of the output. */
    size_t copies, columns;
    size_t runs, taps_per_run, tap_bytes, run_bytes, padded_run_bytes;
    size_t element_size;
    int32_t zero;
    bool thin, wide, pointwise, by_rows, by_batches, narrow_sums;
    size_t in_offset, in_pitch, in_batch_pitch; /* The last two only where the input's own pitch is not the pixels'. */
    size_t out_first, out_pixel, out_row, out_batch; /* In pixels. */
    size_t block, table_pitch, chunk_groups;
    size_t block_groups;                                     /* Of blockwise weights, whose blocks are the chunks. */
    size_t zeros_at, patches_at, terms_at, sums_at, wide_at; /* In the scratch memory, behind the table. */
    const int8_t *offset_panel;    /* One column of the weights' zero point, negated; see make_offset_panel. */
    const ln_column_group *groups; /* Unless results cannot need ln_repair_pixels. */
    size_t group_count, own_taps_at, repaired_at;
    ln_range range;
    ln_rounding rounding;
} ln_product_step;

/* One block of rows, against the tile's columns. */
typedef struct ln_product_block {
    size_t first_row, rows; /* In the table. */
    ln_span columns;
    const char *weights, *column_data;
    ln_target out;
    ln_source residual, row_scales;
} ln_product_block;

ln_span ln_product_reach(const ln_step *step, ln_span pixels);
/* Fills the table at the start of the scratch memory for some pixels, which with several copies lie in one row. Gives
 * the table's rows. `zero` is what padding holds. */
size_t ln_gather_rows(const ln_product_step *p, const ln_tile *tile, ln_span pixels, int32_t zero);
void ln_multiply_block(const ln_product_step *p, char *scratch, const ln_product_block *b);
void ln_repair_pixels(const ln_product_step *p, const ln_tile *tile, const ln_product_block *done, ln_span pixels);
void ln_run_product(const ln_step *step, const ln_tile *tile);

#endif
