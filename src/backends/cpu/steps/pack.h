/* Lays weights out for the matrix kernels: once if they are constant, else in a step of every run. */
#ifndef LN_BACKENDS_CPU_STEPS_PACK_H
#define LN_BACKENDS_CPU_STEPS_PACK_H

#include "backends/cpu/lower.h"
#include "ops/product.h"

enum { LN_WIDE, LN_THIN, LN_PAIRED, LN_POINTS };

/* Where a matrix's elements are within a tensor of weights. It is part of a request to the store, so it has words only.
 */
typedef struct ln_filter {
    size_t first, columns, column_stride;
    size_t first_channel; /* Of column 0, among the biases and scales. */
    size_t channels;      /* If not 0, the columns go through so many biases and scales over and over. */
    /* A column is `runs_y` by `runs_x` runs of `depth` elements. */
    size_t runs_y, runs_x, depth, element_stride;
    ptrdiff_t y_stride, x_stride;
    /* With more than one copy, the columns repeat for that many neighbouring pixels. Each copy's runs start `shift`
     * elements later, and all are filled up with zeros to the length of the last. */
    size_t copies, shift;
    /* For Winograd's points: each element is a weighted sum of `terms`, with factors that depend on the run's y. */
    size_t terms, term_stride;
    size_t block;  /* If not 0, each stretch of so many weights in a column has a scale of its own. */
    size_t layout; /* LN_WIDE; for floats also LN_THIN or LN_PAIRED; for 8-bit weights with terms LN_POINTS. */
    size_t blank;  /* Not 0 if all weights are to be zero. */
    size_t batches, batch_stride;
} ln_filter;

/* Rows of `depth` weights, one after another. */
ln_filter ln_plain_filter(size_t columns, size_t depth);

static inline size_t ln_filter_columns(const ln_filter *f) { return f->copies * f->columns; }
static inline size_t ln_filter_runs(const ln_filter *f) { return f->runs_y * f->runs_x; }
static inline size_t ln_filter_depth(const ln_filter *f) { return f->depth + (f->copies - 1) * f->shift; }

/* A packed matrix. Each value has one pixel for each batch. */
typedef struct ln_packed {
    const ln_gemm_kernel *gemm;
    size_t padded_columns, groups; /* `groups` make one run. */
    size_t column_bytes;           /* The panel that starts at column c is c times this far into `weights`. */
    int32_t weight_zero;           /* Of the int8 weights as they are packed. */
    ln_value weights;              /* The panels, then for integers the sum of each column. */
    ln_value columns;              /* The scale of each column, then its bias, both padded. */
} ln_packed;

/* Roughly the cycles for one row of a float product, for each of `depth` terms, and the layout that gives them. */
double ln_term_cycles(const ln_kernels *kernels, size_t columns, size_t depth, bool constant, size_t *layout);

/* NULL if the matrix kernels take a product's types and quantization, else the reason. */
const char *ln_declines_product(const ln_product *product);

/* Whether a 16-bit layer's sums of so many terms fit 32 bits together with its bias, whatever the input. */
bool ln_sums_are_narrow(const ln_product *product, size_t terms);

/* `factors` has `terms` numbers for each of `runs_y`, if there are terms. `output` gives the scale of the results. */
linnet_status ln_pack(ln_lowering *l, const ln_product *product, const ln_tensor *output, const ln_filter *filter,
                      const float *factors, ln_packed *packed);

static inline const float *ln_packed_scales(const char *columns) { return (const float *)columns; }
static inline const char *ln_packed_bias(const ln_packed *packed, const char *columns) {
    return columns + packed->padded_columns * sizeof(float);
}
/* With blocks, `columns` goes on with the scales and then the sums of each block in turn. */
static inline const float *ln_block_scales(const ln_packed *packed, const char *columns, size_t block) {
    return (const float *)columns + 2 * (1 + block) * packed->padded_columns;
}
static inline const int32_t *ln_packed_sums(const ln_packed *packed, const char *weights) {
    return (const int32_t *)(weights + packed->padded_columns * packed->column_bytes);
}

/* Behind the sums is ln_gemm's `extreme_weights` for each panel, if the kernel cares. */
static inline bool ln_notes_extremes(const ln_gemm_kernel *gemm) { return gemm->group == 2 && gemm->input_size == 1; }
static inline const bool *ln_packed_extremes(const ln_packed *packed, const char *weights) {
    return (const bool *)(ln_packed_sums(packed, weights) + packed->padded_columns);
}

/* A product's weights or bias as some step reads them: the tensor, with its data where that step has it. */
ln_tensor ln_tensor_at(const ln_tensor *tensor, const char *data);
/* The value to read them from: none for a constant, which is read where it is, with its own signedness. */
linnet_status ln_read_unless_constant(ln_lowering *l, const ln_tensor *tensor, ln_operand *operand);
/* One integer weight as the number that it stands for, zero point included. `flipped` says how the data is held. */
int32_t ln_integer_weight(const ln_product *product, const ln_tensor *weights, size_t index, bool flipped);

#endif
