/* The operators that Linnet runs. Each name stands for a `const ln_op ln_op_<name>` in its family's file. */
#include "ops/op.h"

/* clang-format off */
#define ELEMENTWISE(X)

/* Reductions, scans, sorting and transforms. */
#define REDUCTIONS(X)

/* Shapes, and copies in another order. */
#define MOVEMENT(X)

/* Gathers, scatters, lookups and generators. */
#define INDEXING(X)

/* Products, windows and normalizations. */
#define LAYERS(X) \
    X(conv_2d) X(depthwise_conv_2d) X(transpose_conv) X(conv_3d) X(conv_3d_transpose) X(fully_connected) \
    X(batch_matmul) X(average_pool_2d) X(max_pool_2d) X(l2_pool_2d) X(resize_bilinear) X(resize_nearest_neighbor)

/* Recurrent layers. */
#define RECURRENT(X)

/* Box suppression and other custom operators. */
#define DETECTION(X) \
    X(transpose_conv_bias) X(max_pool_argmax) X(max_unpool)

/* Control flow, variables and tables. */
#define CONTROL(X)

#define ALL(X) ELEMENTWISE(X) REDUCTIONS(X) MOVEMENT(X) INDEXING(X) LAYERS(X) RECURRENT(X) DETECTION(X) CONTROL(X)
/* clang-format on */

#define DECLARE(name) extern const ln_op ln_op_##name;
#define ADDRESS(name) &ln_op_##name,

ALL(DECLARE)
static const ln_op *const ops[] = {ALL(ADDRESS) NULL};

size_t ln_op_count(void) { return LN_COUNT(ops) - 1; }
const ln_op *ln_op_at(size_t index) { return ops[index]; }
