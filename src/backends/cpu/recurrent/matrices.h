/* The matrix products of recurrent layers, all on the product step. Float and hybrid weights give floats. With integer
 * inputs they give their exact sums in float64, without the bias. */
#ifndef LN_BACKENDS_CPU_RECURRENT_MATRICES_H
#define LN_BACKENDS_CPU_RECURRENT_MATRICES_H

#include "backends/cpu/products/format.h"

typedef struct ln_matrix {
    const ln_tensor *weights, *bias; /* Without weights, its place in the results is left empty. */
    size_t first_row;
} ln_matrix;

/* Matrices of one type that multiply the same rows, such as one for each gate. */
typedef struct ln_matrices {
    const ln_tensor *input; /* For its type and quantization. It must last as long as the plan. */
    bool symmetric;
    size_t columns;
    ln_matrix each[LN_GATE_COUNT];
    size_t count;
    const char *name; /* Of the layer's step. Users see a node as its costliest step, which may be a product. */
} ln_matrices;

static inline size_t ln_result_size(const ln_tensor *input) {
    return input->type == LINNET_FLOAT32 ? sizeof(float) : sizeof(double);
}

/* NULL if the product step takes them, else the reason. */
const char *ln_declines_matrices(const ln_matrices *matrices);
/* Gives a new value, with each matrix's results side by side. `addend` is NULL, or floats in the same layout. */
linnet_status ln_multiply_by_matrices(ln_lowering *l, const ln_matrices *matrices, const ln_value *in,
                                      const ln_value *addend, ln_value *out);

/* Products that are not scheduled, because another step runs them on every turn. Their data is in that step's scratch
 * memory. */
typedef struct ln_inner_products {
    const ln_step *conversion; /* Brings the input into the form that the kernels read; may be NULL. */
    const ln_step *products[LN_GATE_COUNT];
    size_t in_at, converted_at, out_at[LN_GATE_COUNT], scratch_at;
    size_t in_pitch, out_pitch;
    size_t channel_granule, weight_bytes; /* As in ln_step. */
} ln_inner_products;

/* For up to `rows` rows of `depth`. It adds to `scratch_bytes`. */
linnet_status ln_plan_inner_products(ln_lowering *l, const ln_matrices *matrices, size_t rows, size_t depth,
                                     size_t *scratch_bytes, ln_inner_products *inner);

static inline char *ln_inner_input(const ln_inner_products *inner, char *scratch, size_t row) {
    return scratch + inner->in_at + row * inner->in_pitch;
}

/* It has room for whole vectors. NULL for a matrix without weights. */
static inline char *ln_inner_result(const ln_inner_products *inner, char *scratch, size_t matrix, size_t row) {
    return inner->products[matrix] ? scratch + inner->out_at[matrix] + row * inner->out_pitch : NULL;
}

/* Computes some columns of each product. `reversed` takes the last matrix first. */
void ln_run_inner_products(const ln_inner_products *inner, char *scratch, size_t rows, ln_span columns, bool reversed);

/* The format behind the exact sums, for 8-bit and 16-bit inputs by int8 weights. */
extern const ln_format ln_exact_sums_format;

#endif
