/* SVDF: each filter takes a feature from the input, remembers its last few, and weighs those over time. An output is
 * the sum of `rank` filters. */
#ifndef LN_OPS_SVDF_H
#define LN_OPS_SVDF_H

#include "ops/recurrent.h"

typedef struct ln_svdf_attrs {
    int32_t rank, activation;
    bool asymmetric_quantize_inputs;
} ln_svdf_attrs;

enum {
    LN_SVDF_INPUT,           /* [batch, inputs] */
    LN_SVDF_FEATURE_WEIGHTS, /* [filters, inputs] */
    LN_SVDF_TIME_WEIGHTS,    /* [filters, memory] */
    LN_SVDF_BIAS,            /* Optional: [filters / rank] */
    LN_SVDF_STATE            /* A variable of batch * filters * memory elements, the oldest feature first. */
};

#endif
