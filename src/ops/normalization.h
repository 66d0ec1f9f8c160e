/* L2 and local response normalization, over the last axis. */
#ifndef LN_OPS_NORMALIZATION_H
#define LN_OPS_NORMALIZATION_H

#include "ops/op.h"

/* A row with a smaller L2 norm is divided by this instead. */
#define LN_LEAST_NORM 1e-6

typedef struct ln_response_attrs {
    int32_t radius;
    float bias, alpha, beta;
} ln_response_attrs;

#endif
