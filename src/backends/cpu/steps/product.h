/* The one step behind convolutions, transposed convolutions, fully connected layers and batched products. It points
 * the matrix kernel at each pixel's runs of taps where they lie, and copies only those that cross a border. */
#ifndef LN_BACKENDS_CPU_STEPS_PRODUCT_H
#define LN_BACKENDS_CPU_STEPS_PRODUCT_H

#include "backends/cpu/steps/geometry.h"
#include "backends/cpu/steps/pack.h"

/* Some output channels, and the taps of the window for which they have weights. */
typedef struct ln_column_group {
    ln_span columns, taps_y, taps_x;
} ln_column_group;

typedef struct ln_product_job {
    ln_product product;
    const ln_tensor *output;
    ln_window window;
    ln_filter filter; /* With one run for each tap; they are joined where that is better. */
    ln_value in, out;
    ln_value residual;          /* Added before the activation, if it has a storage. For float results only. */
    size_t first_input_channel; /* A group reads `filter.depth` channels from here on. */
    /* If not 0, the window's outputs are not all of `out`, but every `stride`th pixel of every `stride`th row. */
    struct {
        size_t first, pixel_stride, row_stride, batch_stride;
    } scatter;
    const ln_column_group *groups; /* NULL if all channels have all taps. */
    size_t group_count;
} ln_product_job;

/* A matrix of `rows` as a window: one row of pixels for each batch. */
ln_window ln_matrix_window(size_t batches, size_t rows);

/* For weights [columns, height, width, depth]. */
ln_filter ln_window_filter(const ln_tensor *weights);
/* Describes a plain or transposed convolution, with its input as it is stored and no place for its output yet. */
linnet_status ln_start_convolution(ln_lowering *l, const ln_node *node, ln_product_job *job);
/* Roughly what one pixel of a job costs, to choose between jobs. */
double ln_pixel_cycles(const ln_lowering *l, const ln_product_job *job);

/* Reads the product's input as the kernels want it: widened, or quantized for a hybrid product. */
linnet_status ln_read_product_input(ln_lowering *l, const ln_product *product, ln_value *in);
/* Finds where the result goes. If the product has an epilogue, the job gets its residual and activation. */
linnet_status ln_write_product_output(ln_lowering *l, const ln_node *node, ln_product_job *job);
linnet_status ln_add_product(ln_lowering *l, const ln_product_job *job);
/* For a convolution with the weights in the file's order. Leaves `*added` false if the direct algorithm is better. */
linnet_status ln_try_winograd(ln_lowering *l, const ln_product_job *job, bool *added);

/* A hybrid product's input has a row for each run that is quantized together, and its ln_row_scale at the row's end. */
static inline size_t ln_row_scale_offset(const ln_value *quantized) {
    return quantized->channels - sizeof(ln_row_scale);
}
/* Quantizes each `run` of a dense float value. With `restore` the result is float again, in the same shape. */
linnet_status ln_add_dynamic_quantize(ln_lowering *l, const ln_product *product, bool restore, ln_value *value);

#endif
