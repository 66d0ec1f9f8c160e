/* What backends need to know of the operators that only ONE's .circle format has. */
#ifndef LN_OPS_CIRCLE_H
#define LN_OPS_CIRCLE_H

#include "ops/quant.h"

/* For INSTANCE_NORM and RMS_NORM. Their inputs are the values, gamma and beta; RMS_NORM seldom has the last. */
typedef struct ln_norm_attrs {
    float epsilon;
    int32_t activation;
} ln_norm_attrs;

#endif
