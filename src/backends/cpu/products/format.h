/* A format says how a product's weights and inputs are stored for the kernels, and calls those kernels. Each has a file
 * in formats/. The shared code cuts tiles into blocks of rows and panels of columns, and knows no number type. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_FORMAT_H
#define LN_BACKENDS_CPU_PRODUCTS_FORMAT_H

#include "backends/cpu/products/product_step.h"

/* Entries whose `run` is NULL are passed over. */
typedef struct ln_kernel_list {
    const ln_gemm_kernel *kernels;
    size_t count;
} ln_kernel_list;

struct ln_format {
    const char *name;
    /* Replaces the job's `in` by what the kernels read, and says in `input` how that lies. */
    linnet_status (*read_input)(ln_lowering *l, ln_product_job *job);
    /* The kernels that could multiply. The cheapest for the layer's shape is taken. */
    ln_kernel_list (*kernels)(const ln_kernels *kernels, const ln_product_job *job);
    /* Whether its weights can be packed as copies, with zeros between them; see ln_filter. NULL for never. */
    bool (*packs_copies)(const ln_product_job *job);
    bool inputs_may_be_nan; /* Then even a weight of zero can spoil a sum. */
    /* Packs the weights, and sets what else the step needs. `packer` comes with all but its packing. */
    linnet_status (*prepare)(ln_lowering *l, const ln_product_job *job, ln_packer *packer, ln_product_step *step);

    /* The rest is called during a run, in this order. All but the last may be NULL. */

    /* Says more about a block that begins at a pixel, before its rows are gathered. */
    void (*describe_block)(const ln_product_step *step, const ln_tile *tile, size_t pixel, ln_product_block *block);
    /* Does what all panels of a block share. */
    void (*begin_block)(const ln_product_step *step, const ln_product_block *block, ln_gemm *gemm);
    /* May compute the block's first panels in a way of its own. Gives the first column that is left. */
    size_t (*multiply_ahead)(const ln_product_step *step, const ln_product_block *block, const ln_gemm *gemm);
    /* `gemm` comes with the block's whole rows, the panel that starts at `column`, and the place of the results. */
    void (*multiply_panel)(const ln_product_step *step, const ln_product_block *block, size_t column, ln_gemm *gemm);
};

extern const ln_format ln_float32_format, ln_float16_format, ln_weight_only_format, ln_int8_format, ln_int16x8_format,
    ln_int16x16_format, ln_hybrid_format, ln_narrow_int8_format, ln_narrow_hybrid_format;

/* For a `read_input` that converts nothing, and a `packs_copies` that always can. */
linnet_status ln_take_input_as_it_is(ln_lowering *l, ln_product_job *job);
bool ln_always_packs_copies(const ln_product_job *job);

/* A bias for any panel, of any type. */
extern const int32_t ln_zero_bias[LN_MAX_PANEL];

#endif
