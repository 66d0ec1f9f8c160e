#include "backends/cpu/steps/depthwise_weights.h"

#include "backends/cpu/products/formats/byte_panels.h"
#include "base/half.h"

static bool suits_byte_kernel(const ln_depthwise_layout *layout, const ln_depthwise_kernel *kernel) {
    const ln_tensor *weights = layout->product.weights;
    if (!kernel->run || ln_zero(weights) != (weights->type == LINNET_UINT8 ? 128 : 0))
        return false;
    int lowest = weights->type == LINNET_UINT8 ? 0 : 0x80;
    return !kernel->planar || !ln_is_bytes(weights) ||
           (weights->constant && !memchr(weights->data, lowest, weights->bytes));
}

ln_depthwise_layout ln_choose_depthwise_layout(const ln_lowering *l, const ln_node *node, const ln_window *window) {
    enum { LONGEST_PERIOD = 9 }; /* In blocks. */
    enum { FEWEST_PERIODS = 3 }; /* In a row of the output. */
    ln_depthwise_layout layout = {.product = ln_product_of(node),
                                  .output = node->out[0],
                                  .lanes = l->kernels->lanes,
                                  .real_size = l->kernels->real_size};
    layout.taps = (size_t)window->y.filter * (size_t)window->x.filter;
    layout.period = layout.channels = ln_shape_last(&layout.output->shape);
    layout.block_channels = layout.lanes;
    if (layout.product.kind != LN_PRODUCT_Q8) {
        layout.form = layout.product.kind == LN_PRODUCT_Q16 ? LN_SHORTS : LN_FLOATS;
        layout.block_bytes = ln_size_mul(layout.taps + (layout.form == LN_FLOATS), ln_vector_bytes(l->kernels));
        if (layout.form == LN_SHORTS || 2 * layout.channels > layout.lanes)
            return layout;
    } else {
        layout.form = suits_byte_kernel(&layout, &l->kernels->depthwise_q8) ? LN_BYTES_BY_FOUR : LN_BYTES_BY_TWO;
        layout.planar =
            (layout.form == LN_BYTES_BY_FOUR ? l->kernels->depthwise_q8 : l->kernels->depthwise_q8_wide).planar;
        layout.block_channels = 4 * layout.lanes;
        layout.block_bytes =
            (2 + ln_div_up(layout.taps, layout.form == LN_BYTES_BY_FOUR ? 4 : 2)) * layout.block_channels * 4;
    }
    /* The weights repeat until they fill whole blocks, so that no lanes are idle. */
    size_t period = layout.channels;
    while (period % layout.block_channels)
        period += layout.channels;
    if (window->x.stride == 1 && period <= LONGEST_PERIOD * layout.block_channels &&
        (size_t)window->x.out * layout.channels >= FEWEST_PERIODS * period)
        layout.period = period;
    return layout;
}

/* 16-bit layers keep their scales, and then their biases, behind the blocks. */
static size_t packed_bytes(const ln_depthwise_layout *layout) {
    size_t behind = layout->form == LN_SHORTS ? layout->lanes * (sizeof(float) + sizeof(int64_t)) : 0;
    return ln_size_mul(ln_depthwise_blocks(layout), ln_size_add(layout->block_bytes, behind));
}

/* A CONV_2D has the channels first. */
static size_t weight_index(const ln_depthwise_layout *layout, size_t tap, size_t channel) {
    return layout->product.channel_axis == 0 ? channel * layout->taps + tap : tap * layout->channels + channel;
}

/* A quantized weight less its zero point. */
static int32_t centered_weight(const ln_depthwise_layout *layout, const ln_tensor *weights, size_t tap,
                               size_t channel) {
    bool has_zero_point = layout->product.kind != LN_PRODUCT_HYBRID || layout->product.offset_weights;
    return ln_integer_weight(&layout->product, weights, weight_index(layout, tap, channel)) -
           (has_zero_point ? ln_channel_zero(weights, channel) : 0);
}

static float output_multiplier(const ln_depthwise_layout *layout, size_t channel) {
    return ln_multiplier(ln_scale(layout->product.input), ln_channel_scale(layout->product.weights, channel),
                         ln_scale(layout->output));
}

static void put_real(const ln_depthwise_layout *layout, void *packed, size_t index, float value) {
    if (layout->real_size == sizeof(float))
        ((float *)packed)[index] = value;
    else
        ((uint16_t *)packed)[index] = ln_to_float16(value);
}

static void pack_floats(const ln_depthwise_layout *layout, const ln_tensor *weights, const ln_tensor *bias,
                        void *packed) {
    for (size_t place = 0; place < layout->period; place++) {
        size_t channel = place % layout->channels,
               first = place / layout->lanes * (layout->taps + 1) * layout->lanes + place % layout->lanes;
        put_real(layout, packed, first, bias ? (float)ln_get_real(bias, channel) : 0);
        for (size_t tap = 0; tap < layout->taps; tap++)
            put_real(layout, packed, first + (tap + 1) * layout->lanes,
                     layout->product.kind == LN_PRODUCT_HYBRID
                         ? (float)centered_weight(layout, weights, tap, channel) * ln_channel_scale(weights, channel)
                         : (float)ln_get_real(weights, weight_index(layout, tap, channel)));
    }
}

static void pack_q16(const ln_depthwise_layout *layout, const ln_tensor *weights, const ln_tensor *bias,
                     int32_t *packed) {
    size_t padded = ln_depthwise_blocks(layout) * layout->lanes;
    float *scales = (float *)(packed + padded * layout->taps);
    for (size_t channel = 0; channel < layout->channels; channel++) {
        scales[channel] = output_multiplier(layout, channel);
        ((int64_t *)(scales + padded))[channel] = bias ? ln_get_int(bias, channel) : 0;
        for (size_t tap = 0; tap < layout->taps; tap++)
            packed[(channel / layout->lanes * layout->taps + tap) * layout->lanes + channel % layout->lanes] =
                centered_weight(layout, weights, tap, channel);
    }
}

static void pack_q8(const ln_depthwise_layout *layout, const ln_tensor *weights, const ln_tensor *bias, char *packed) {
    size_t words = layout->block_channels, group = layout->form == LN_BYTES_BY_FOUR ? 4 : 2;
    for (size_t block = 0; block < ln_depthwise_blocks(layout); block++)
        for (size_t word = 0; word < words; word++) {
            size_t place = block * words + ln_spread_channel(word / layout->lanes, word % layout->lanes),
                   channel = place % layout->channels;
            if (place >= layout->period)
                continue;
            int32_t *to = (int32_t *)(packed + block * layout->block_bytes) + word, sum = 0;
            for (size_t tap = 0; tap < layout->taps; tap++) {
                int32_t weight = centered_weight(layout, weights, tap, channel),
                        *slots = to - word + (2 + tap / group) * words;
                sum += weight;
                bool is_alone_in_group = group == 4 && tap + 1 == layout->taps && tap % 4 == 0;
                size_t at = layout->planar ? tap % group * words + word
                                           : word * group + (is_alone_in_group ? word / layout->lanes : tap % group);
                if (group == 2)
                    ((int16_t *)slots)[at] = (int16_t)weight;
                else
                    ((int8_t *)slots)[at] = (int8_t)weight;
            }
            to[0] = (int32_t)((uint32_t)(bias ? ln_get_int(bias, channel) : 0) -
                              (uint32_t)(sum * ln_native_zero(layout->product.input)));
            memcpy(to + words, &(float){output_multiplier(layout, channel)}, sizeof(float));
        }
}

static void pack(const ln_depthwise_layout *layout, const char *weight_data, const char *bias_data, void *packed) {
    ln_tensor weights = ln_tensor_at(layout->product.weights, weight_data), moved_bias, *bias = NULL;
    if (layout->product.bias) {
        moved_bias = ln_tensor_at(layout->product.bias, bias_data);
        bias = &moved_bias;
    }
    memset(packed, 0, packed_bytes(layout));
    if (layout->form == LN_FLOATS)
        pack_floats(layout, &weights, bias, packed);
    else if (layout->form == LN_SHORTS)
        pack_q16(layout, &weights, bias, packed);
    else
        pack_q8(layout, &weights, bias, packed);
}

static linnet_status fill_constant(const void *context, void *memory, linnet_error *err) {
    (void)err;
    pack(context, NULL, NULL, memory);
    return LINNET_OK;
}

typedef struct pack_step {
    ln_step step;
    ln_depthwise_layout layout;
} pack_step;

static void run_pack(const ln_step *step, const ln_tile *tile) {
    pack(&((const pack_step *)step)->layout, tile->in[0].data, tile->in[1].data, tile->out.data);
}

linnet_status ln_pack_depthwise(ln_lowering *l, const ln_depthwise_layout *layout, ln_value *packed) {
    const ln_product *product = &layout->product;
    if (product->weights->constant && (!product->bias || product->bias->constant)) {
        const size_t key[] = {product->kind, product->offset_weights, layout->form,   layout->planar,
                              layout->taps,  layout->channels,        layout->period, (size_t)product->channel_axis};
        const void *data =
            ln_stored(l, &(ln_request){.format = "depthwise weights",
                                       .layout = {LN_WORDS(key)},
                                       .values = {product->weights, product->bias},
                                       .quantizations = {product->input, product->weights, layout->output},
                                       .bytes = packed_bytes(layout),
                                       .fill = fill_constant,
                                       .context = layout});
        return data ? ln_fixed_value(l, data, packed_bytes(layout), packed) : l->err->status;
    }
    ln_operand weights, bias;
    LN_TRY(ln_read_unless_constant(l, product->weights, &weights));
    LN_TRY(ln_read_unless_constant(l, product->bias, &bias));
    LN_TRY(ln_new_value(l, 1, packed_bytes(layout), 1, packed));
    pack_step *packing;
    LN_ADD_STEP(packing, l, "pack weights", run_pack, packed);
    packing->layout = *layout;
    packing->step.in[0] = weights;
    packing->step.in[1] = bias;
    packing->step.opaque = true;
    return LINNET_OK;
}
