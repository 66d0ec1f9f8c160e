/* The geometry that 2-D convolutions, transposed convolutions and pools share. */
#ifndef LN_OPS_WINDOW_H
#define LN_OPS_WINDOW_H

#include "ops/op.h"

enum { LN_PADDING_SAME, LN_PADDING_VALID };

/* The attributes of all those operators. Members that an operator lacks are 0; a dilation of 0 then counts as 1.
 * MediaPipe's custom operators number the paddings from 1, so take the geometry from ln_window_of. */
typedef struct ln_window_attrs {
    int32_t padding, activation;
    int32_t stride_h, stride_w, dilation_h, dilation_w;
    int32_t filter_h, filter_w;   /* Pools only. */
    int32_t depth_multiplier;     /* Unreliable in real files; the filter's shape decides. */
    int32_t stride_d, dilation_d; /* 3-D convolutions only. */
    /* Zeros around the input, before `padding` applies. Only the pass that merges a PAD into a convolution sets them.
     */
    int32_t pad_top, pad_bottom, pad_left, pad_right;
} ln_window_attrs;

/* Output o and tap t meet input o * stride + t * dilation - pad.
 * In a transposed convolution, input i and tap t meet output i * stride + t - pad. Some outputs may meet no input. */
typedef struct ln_window_axis {
    int32_t in, out, filter, stride, dilation, pad;
} ln_window_axis;

typedef struct ln_window {
    int32_t batches;
    ln_window_axis y, x;
    ln_window_axis z; /* The depth of a 3-D convolution; elsewhere one tap on one element. */
} ln_window;

/* For a node whose shapes have been inferred. No coordinate that the formulas above give overflows int32_t. */
ln_window ln_window_of(const ln_node *node);

/* Whether the node spreads each input over a window of outputs. */
bool ln_is_transposed(const ln_node *node);

/* For `check`: vets the padding, strides and dilations. */
linnet_status ln_check_window(const ln_node *node, linnet_error *err);
/* For `infer`, once the ranks are vetted: gives output 0 its shape, with that many channels. */
linnet_status ln_infer_window(ln_node *node, int32_t channels, linnet_error *err);

#endif
