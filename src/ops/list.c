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
#define LAYERS(X)

/* Recurrent layers. */
#define RECURRENT(X)

/* Box suppression and other custom operators. */
#define DETECTION(X)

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
