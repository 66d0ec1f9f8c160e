/* The sparse layout of the .tflite format, whether it comes from a file or from a builder.
 *
 * It is a tree with one level for each dim, in any order, and one more for each dim that is cut into blocks. A dense
 * level has all its children; a compressed one lists those that it has, as in CSR. */
#ifndef LN_FORMATS_TFLITE_SPARSE_H
#define LN_FORMATS_TFLITE_SPARSE_H

#include "formats/flatbuffer.h"
#include "graph/graph.h"

enum { LN_MAX_SPARSE_LEVELS = 2 * LINNET_MAX_RANK };

typedef struct ln_sparse_level {
    size_t dim; /* From the tensor's rank on, it counts in `blocked_dims`. */
    bool compressed;
    size_t size;   /* Needs to be given only for the inside of a block. */
    size_t stride; /* Is worked out, in elements of the dense tensor. */
    ln_fb_vector segments, indices;
} ln_sparse_level;

typedef struct ln_sparse_layout {
    ln_sparse_level levels[LN_MAX_SPARSE_LEVELS];
    size_t depth; /* One that is above the limit is refused. */
    ln_fb_vector blocked_dims;
} ln_sparse_layout;

/* Checks the layout, and replaces the stored values in a constant's `data` and `bytes` with all its values. */
linnet_status ln_densify(const ln_sparse_layout *layout, ln_tensor *tensor, ln_arena *arena, linnet_error *err);

#endif
