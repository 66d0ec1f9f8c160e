/* The reference arithmetic of products, for every kind. The operators say only which inputs meet which weights:
 *
 *     ln_dot dot = ln_dot_begin(node, input);
 *     for each channel:  ln_dot_load_channel(&dot, channel, 0);
 *         for each output:  ln_dot_add(...) for each run of inputs;  ln_dot_store(...);
 *
 * Operands are first made float32, or int16 less their zero points, so two loops serve all types. */
#ifndef LN_OPS_DOT_H
#define LN_OPS_DOT_H

#include "ops/product.h"

typedef struct ln_dot {
    ln_product product;
    ln_tensor *output;
    bool is_real, is_hybrid;
    size_t depth;
    const void *inputs;
    void *weights; /* The `depth` weights of one channel. */
    float *run_scales;
    size_t channel;
    float multiplier;
    ln_range range;
    ln_rounding rounding;
    double real_sum;
    uint64_t integer_sum;
} ln_dot;

/* What ln_dot_begin takes from the front of the node's scratch memory; a multiple of 8. `depth` is the number of
 * weights that meet in one output. */
size_t ln_dot_scratch_bytes(const ln_node *node, size_t depth);
/* `input` is the node's, or a rearranged copy of it. */
ln_dot ln_dot_begin(const ln_node *node, const ln_tensor *input, size_t depth);
/* `first` is where the matrix or filter starts in the weight tensor. */
void ln_dot_load_channel(ln_dot *dot, size_t channel, size_t first);
void ln_dot_add(ln_dot *dot, size_t first_input, size_t first_weight, size_t count);
/* Finishes an output whose inputs lie in the given run, and clears the sum. */
void ln_dot_store(ln_dot *dot, size_t run, size_t output_index);

double ln_dot_floats(const float *a, const float *b, size_t count);
/* Modulo 2^32. */
uint32_t ln_dot_steps(const int16_t *a, const int16_t *b, size_t count);

/* An element of hybrid weights without zero points. */
static inline int16_t ln_hybrid_weight(const ln_tensor *weights, size_t index) {
    return (int16_t)(ln_type_in(weights->type, LN_BYTE_TYPES) ? ((const int8_t *)weights->data)[index]
                                                              : ln_get_int(weights, index));
}

/* An element of float or hybrid weights as a real number. They have one scale, one for each row, or one for each
 * block. `offset` is as ln_product's `offset_weights`. */
double ln_weight_value(const ln_tensor *weights, bool offset, size_t row, size_t index);

/* A fused activation, TANH and SIGN_BIT included. */
float ln_activate(float x, int32_t activation);

#endif
