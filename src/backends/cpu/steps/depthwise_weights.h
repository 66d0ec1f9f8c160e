/* Lays out the weights of a depthwise convolution: once if they are constant, else in a step of every run. */
#ifndef LN_BACKENDS_CPU_STEPS_DEPTHWISE_WEIGHTS_H
#define LN_BACKENDS_CPU_STEPS_DEPTHWISE_WEIGHTS_H

#include "backends/cpu/products/product.h"

typedef enum ln_depthwise_form { LN_FLOATS, LN_BYTES_BY_FOUR, LN_BYTES_BY_TWO, LN_SHORTS } ln_depthwise_form;

/* How the weights are laid out; see ln_depthwise. */
typedef struct ln_depthwise_layout {
    ln_product product;
    const ln_tensor *output;
    ln_depthwise_form form;
    bool planar; /* As ln_depthwise_kernel has it. */
    size_t taps, channels, lanes, real_size;
    size_t period; /* The channels that are packed: they repeat until they fill whole blocks, if that is soon. */
    size_t block_channels, block_bytes;
} ln_depthwise_layout;

static inline size_t ln_depthwise_blocks(const ln_depthwise_layout *f) {
    return ln_div_up(f->period, f->block_channels);
}

ln_depthwise_layout ln_choose_depthwise_layout(const ln_lowering *l, const ln_node *node, const ln_window *window);
linnet_status ln_pack_depthwise(ln_lowering *l, const ln_depthwise_layout *f, ln_value *packed);

#endif
