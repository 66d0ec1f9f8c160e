/* What pools, reductions and normalizations share. */
#ifndef LN_BACKENDS_CPU_STEPS_REDUCE_H
#define LN_BACKENDS_CPU_STEPS_REDUCE_H

#include "backends/cpu/lower.h"

/* For the cost estimates: operations on each vector of inputs, and on each vector of sums that is rounded. */
enum { LN_TAP_OPERATIONS = 3, LN_ROUNDING_OPERATIONS = 6 };

/* The arithmetic of a reduction, whatever it runs over. */
typedef struct ln_reduction {
    ln_combine how;
    linnet_type type; /* Of the inputs and the results. */
    bool averages;
    bool input_is_flipped, output_is_flipped; /* Their bytes do not have the signedness of ln_q8. */
    ln_range range;                           /* For floats and extremes. */

    /* Sums of 8 and 16 bits. */
    int32_t zero; /* That of the values which the kernels add. */
    double in_scale, out_scale;
    ln_rounding rounding;
    bool ties_away; /* The exact mean of the stored values, as AVERAGE_POOL_2D has it. */
} ln_reduction;

/* For a pool or a reduction of the node's first input into its first output. Gives their values too. */
linnet_status ln_begin_reduction(ln_lowering *l, const ln_node *node, ln_reduction *reduction, ln_value *in,
                                 ln_value *out);

/* Whether the kernels give int32 sums, which still have to be rounded. */
static inline bool ln_rounds_sums(const ln_reduction *r) {
    return r->how == LN_COMBINE_SUM && ln_type_in(r->type, LN_QUANTIZED_TYPES);
}

/* Sums of fewer terms fit 32 bits, with or without the zero point. */
static inline size_t ln_terms_for_32_bits(linnet_type type) { return (size_t)1 << (31 - linnet_type_bits(type)); }

/* The constants for a kernel that reads the reduction's input. */
ln_pool ln_pool_for(const ln_reduction *r, size_t size);
/* The constants for rounding sums of so many terms. */
ln_sum_block ln_sum_block_for(const ln_reduction *r, size_t terms);
/* Rounds a block, as one row if it can. */
void ln_round_sums(const ln_kernels *kernels, ln_sum_block block);

/* `in` holds the elements of `shape`, and bit i of `axes` is set if axis i is reduced. */
linnet_status ln_add_reduction(ln_lowering *l, const ln_reduction *r, const ln_shape *shape, uint32_t axes, ln_value in,
                               const ln_value *out);

#endif
