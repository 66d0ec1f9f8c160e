/* Where the elements of a product's weight matrices lie within a tensor. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_FILTER_H
#define LN_BACKENDS_CPU_PRODUCTS_FILTER_H

#include "base/base.h"

/* Strides count elements. It is part of the key of packed weights, so it has words only. */
typedef struct ln_filter {
    size_t first, columns, column_stride;
    size_t first_channel; /* Of column 0, among the biases and scales. */
    size_t channels;      /* If not 0, the columns go through so many biases and scales over and over. */
    /* A column is `strips_y` by `strips_x` strips of `depth` elements. */
    size_t strips_y, strips_x, depth, element_stride;
    ptrdiff_t y_stride, x_stride;
    /* With more than one copy, the columns repeat for that many neighbouring pixels. Each copy's strips start `shift`
     * elements later, and all are filled up with zeros to the length of the last. */
    size_t copies, shift;
    size_t blank; /* Not 0 if all weights are to be zero. */
    size_t batches, batch_stride;
    /* Not 0 for a grouped convolution. Its copies and batches are groups, one after another: each has the next columns,
     * with their biases and scales. */
    size_t grouped;
} ln_filter;

/* Rows of `depth` weights, one after another. */
static inline ln_filter ln_plain_filter(size_t columns, size_t depth) {
    return (ln_filter){.columns = columns,
                       .column_stride = depth,
                       .strips_y = 1,
                       .strips_x = 1,
                       .depth = depth,
                       .element_stride = 1,
                       .copies = 1,
                       .batches = 1};
}

/* These three count the copies too. */
static inline size_t ln_filter_columns(const ln_filter *f) { return f->copies * f->columns; }
static inline size_t ln_filter_strips(const ln_filter *f) { return f->strips_y * f->strips_x; }
static inline size_t ln_filter_depth(const ln_filter *f) { return f->depth + (f->copies - 1) * f->shift; }

/* The weights that meet in one result. */
static inline size_t ln_filter_terms(const ln_filter *f) { return ln_filter_strips(f) * f->depth; }

/* Which column of the weights one of the copies' columns is. */
static inline size_t ln_source_column(const ln_filter *f, size_t column) {
    return column % (f->grouped ? ln_filter_columns(f) : f->columns);
}

static inline size_t ln_filter_channel(const ln_filter *f, size_t column) {
    return f->first_channel + (f->channels ? column % f->channels : ln_source_column(f, column));
}

static inline size_t ln_strip_start(const ln_filter *f, size_t batch, size_t column, size_t strip) {
    return f->first + batch * f->batch_stride + column * f->column_stride + strip / f->strips_x * (size_t)f->y_stride +
           strip % f->strips_x * (size_t)f->x_stride;
}

#endif
