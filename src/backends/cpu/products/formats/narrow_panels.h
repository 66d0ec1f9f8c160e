/* Panels in the layout of ln_narrow_layout, which the formats for narrow weights share. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_FORMATS_NARROW_PANELS_H
#define LN_BACKENDS_CPU_PRODUCTS_FORMATS_NARROW_PANELS_H

#include "backends/cpu/products/format.h"

/* What the weights of a column add up to, less their zero points. One for each column lies behind the panels. */
typedef union ln_narrow_sum {
    int32_t plain; /* For a quantized product. */
    float scaled;  /* For the others. */
} ln_narrow_sum;

static inline ln_narrow_sum *ln_narrow_sums(const ln_packed *packed, const char *weights) {
    return (ln_narrow_sum *)ln_behind_panels(packed, weights);
}

void ln_pack_narrow_panel(const ln_packer *packer, const ln_panel *panel);
/* ln_pack, for a packing whose panels those are. It also gives the step's gemm their layout. */
linnet_status ln_pack_narrow(ln_lowering *l, ln_packer *packer, const ln_packing *packing, ln_product_step *step);

#endif
