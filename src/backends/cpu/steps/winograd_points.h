/* What Winograd's algorithm makes of a filter, and whether an 8-bit layer stays exact under it. */
#ifndef LN_BACKENDS_CPU_STEPS_WINOGRAD_POINTS_H
#define LN_BACKENDS_CPU_STEPS_WINOGRAD_POINTS_H

#include "backends/cpu/products/product.h"

/* The points of a tile along each axis; 1 where it is not transformed. */
typedef struct ln_points {
    size_t y, x;
} ln_points;

/* The greatest magnitude that a sum of an 8-bit layer can have before its bias, or some bound that any tile allows. */
linnet_status ln_bound_sums(ln_lowering *l, const ln_product_job *job, uint64_t *bound);
bool ln_points_are_exact(const ln_product_job *job, ln_points points, uint64_t bound);
/* The matrix kernel that multiplies the points. */
const ln_gemm_kernel *ln_kernel_for_points(const ln_lowering *l, const ln_product_job *job);
/* The strips are the points in turn, each with the taps of the axes that are not transformed. */
linnet_status ln_pack_points(ln_lowering *l, const ln_product_job *job, ln_points points, ln_packed *packed);

#endif
