/* SOFTMAX, over the last axis. */
#ifndef LN_OPS_SOFTMAX_H
#define LN_OPS_SOFTMAX_H

#include "ops/quant.h"

typedef struct ln_softmax_attrs {
    float beta;
} ln_softmax_attrs;

/* 1 for any other operator. */
static inline float ln_softmax_beta(const ln_node *node) {
    return ln_is(node, LN_OP_SOFTMAX) ? ((const ln_softmax_attrs *)node->attrs)->beta : 1;
}

enum { LN_SOFTMAX_ONE = 1 << 23 };

/* The weight of a quantized input that is `distance` steps below its row's greatest: its exponential, in units of
 * 1 / LN_SOFTMAX_ONE. For 8 bits, 256 of them make the whole table. */
int32_t ln_softmax_weight(const ln_node *node, int32_t distance);

/* An output is ln_round_even((float)weight * multiplier, ...), where `sum` is the exact sum of the row's weights. */
static inline float ln_softmax_multiplier(float output_scale, uint64_t sum) {
    return ln_multiplier(1, 1, (double)sum * output_scale);
}

#endif
