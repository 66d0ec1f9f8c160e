#include "backends/cpu/steps/depthwise_weights.h"

#include "backends/cpu/products/formats/byte_panels.h"
#include "base/half.h"

static bool suits_byte_kernel(const ln_depthwise_layout *f, const ln_depthwise_kernel *kernel) {
    const ln_tensor *weights = f->product.weights;
    if (!kernel->run || ln_zero(weights) != (weights->type == LINNET_UINT8 ? 128 : 0))
        return false;
    int lowest = weights->type == LINNET_UINT8 ? 0 : 0x80;
    return !kernel->planar || !ln_is_bytes(weights) ||
           (weights->constant && !memchr(weights->data, lowest, weights->bytes));
}

ln_depthwise_layout ln_choose_depthwise_layout(const ln_lowering *l, const ln_node *node, const ln_window *window) {
    enum { LONGEST_PERIOD = 9 }; /* In blocks. */
    ln_depthwise_layout f = {.product = ln_product_of(node),
                             .output = node->out[0],
                             .lanes = l->kernels->lanes,
                             .real_size = l->kernels->real_size};
    f.taps = (size_t)window->y.filter * (size_t)window->x.filter;
    f.period = f.channels = ln_shape_last(&f.output->shape);
    f.block_channels = f.lanes;
    if (f.product.kind != LN_PRODUCT_Q8) {
        f.form = f.product.kind == LN_PRODUCT_Q16 ? LN_SHORTS : LN_FLOATS;
        f.block_bytes = ln_size_mul(f.taps + (f.form == LN_FLOATS), ln_vector_bytes(l->kernels));
        if (f.form == LN_SHORTS || 2 * f.channels > f.lanes)
            return f;
    } else {
        f.form = suits_byte_kernel(&f, &l->kernels->depthwise_q8) ? LN_BYTES_BY_FOUR : LN_BYTES_BY_TWO;
        f.planar = (f.form == LN_BYTES_BY_FOUR ? l->kernels->depthwise_q8 : l->kernels->depthwise_q8_wide).planar;
        f.block_channels = 4 * f.lanes;
        f.block_bytes = (2 + ln_div_up(f.taps, f.form == LN_BYTES_BY_FOUR ? 4 : 2)) * f.block_channels * 4;
    }
    size_t period = f.channels;
    while (period % f.block_channels)
        period += f.channels;
    if (window->x.stride == 1 && period <= LONGEST_PERIOD * f.block_channels &&
        (size_t)window->x.out * f.channels >= 3 * period)
        f.period = period;
    return f;
}

/* 16-bit layers keep their scales, and then their biases, behind the blocks. */
static size_t packed_bytes(const ln_depthwise_layout *f) {
    size_t behind = f->form == LN_SHORTS ? f->lanes * (sizeof(float) + sizeof(int64_t)) : 0;
    return ln_size_mul(ln_depthwise_blocks(f), ln_size_add(f->block_bytes, behind));
}

static int32_t weight_steps(const ln_depthwise_layout *f, const ln_tensor *weights, size_t tap, size_t channel) {
    bool has_zero_point = f->product.kind != LN_PRODUCT_HYBRID || f->product.offset_weights;
    return ln_integer_weight(&f->product, weights, tap * f->channels + channel) -
           (has_zero_point ? ln_channel_zero(weights, channel) : 0);
}

static float output_multiplier(const ln_depthwise_layout *f, size_t channel) {
    return ln_multiplier(ln_scale(f->product.input), ln_channel_scale(f->product.weights, channel),
                         ln_scale(f->output));
}

static void put_real(const ln_depthwise_layout *f, void *packed, size_t index, float value) {
    if (f->real_size == sizeof(float))
        ((float *)packed)[index] = value;
    else
        ((uint16_t *)packed)[index] = ln_to_float16(value);
}

static void pack_floats(const ln_depthwise_layout *f, const ln_tensor *weights, const ln_tensor *bias, void *packed) {
    for (size_t place = 0; place < f->period; place++) {
        size_t c = place % f->channels, first = place / f->lanes * (f->taps + 1) * f->lanes + place % f->lanes;
        put_real(f, packed, first, bias ? (float)ln_get_real(bias, c) : 0);
        for (size_t t = 0; t < f->taps; t++)
            put_real(f, packed, first + (t + 1) * f->lanes,
                     f->product.kind == LN_PRODUCT_HYBRID
                         ? (float)weight_steps(f, weights, t, c) * ln_channel_scale(weights, c)
                         : (float)ln_get_real(weights, t * f->channels + c));
    }
}

static void pack_shorts(const ln_depthwise_layout *f, const ln_tensor *weights, const ln_tensor *bias,
                        int32_t *packed) {
    size_t padded = ln_depthwise_blocks(f) * f->lanes;
    float *scales = (float *)(packed + padded * f->taps);
    for (size_t c = 0; c < f->channels; c++) {
        scales[c] = output_multiplier(f, c);
        ((int64_t *)(scales + padded))[c] = bias ? ln_get_int(bias, c) : 0;
        for (size_t t = 0; t < f->taps; t++)
            packed[(c / f->lanes * f->taps + t) * f->lanes + c % f->lanes] = weight_steps(f, weights, t, c);
    }
}

static void pack_bytes(const ln_depthwise_layout *f, const ln_tensor *weights, const ln_tensor *bias, char *packed) {
    size_t words = f->block_channels, group = f->form == LN_BYTES_BY_FOUR ? 4 : 2;
    for (size_t block = 0; block < ln_depthwise_blocks(f); block++)
        for (size_t word = 0; word < words; word++) {
            size_t place = block * words + ln_spread_channel(word / f->lanes, word % f->lanes), c = place % f->channels;
            if (place >= f->period)
                continue;
            int32_t *to = (int32_t *)(packed + block * f->block_bytes) + word, sum = 0;
            for (size_t t = 0; t < f->taps; t++) {
                int32_t weight = weight_steps(f, weights, t, c), *slots = to - word + (2 + t / group) * words;
                sum += weight;
                bool lone = group == 4 && t + 1 == f->taps && t % 4 == 0;
                size_t at = f->planar ? t % group * words + word : word * group + (lone ? word / f->lanes : t % group);
                if (group == 2)
                    ((int16_t *)slots)[at] = (int16_t)weight;
                else
                    ((int8_t *)slots)[at] = (int8_t)weight;
            }
            to[0] = (int32_t)((uint32_t)(bias ? ln_get_int(bias, c) : 0) -
                              (uint32_t)(sum * ln_native_zero(f->product.input)));
            memcpy(to + words, &(float){output_multiplier(f, c)}, sizeof(float));
        }
}

static void pack(const ln_depthwise_layout *f, const char *weight_data, const char *bias_data, void *packed) {
    ln_tensor weights = ln_tensor_at(f->product.weights, weight_data), moved_bias, *bias = NULL;
    if (f->product.bias) {
        moved_bias = ln_tensor_at(f->product.bias, bias_data);
        bias = &moved_bias;
    }
    memset(packed, 0, packed_bytes(f));
    if (f->form == LN_FLOATS)
        pack_floats(f, &weights, bias, packed);
    else if (f->form == LN_SHORTS)
        pack_shorts(f, &weights, bias, packed);
    else
        pack_bytes(f, &weights, bias, packed);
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

linnet_status ln_pack_depthwise(ln_lowering *l, const ln_depthwise_layout *f, ln_value *packed) {
    const ln_product *product = &f->product;
    if (product->weights->constant && (!product->bias || product->bias->constant)) {
        const size_t layout[] = {product->kind, product->offset_weights, f->form, f->planar, f->taps, f->channels,
                                 f->period};
        const void *data = ln_stored(l, &(ln_request){.format = "depthwise weights",
                                                      .layout = {LN_WORDS(layout)},
                                                      .values = {product->weights, product->bias},
                                                      .quantizations = {product->input, product->weights, f->output},
                                                      .bytes = packed_bytes(f),
                                                      .fill = fill_constant,
                                                      .context = f});
        return data ? ln_fixed_value(l, data, packed_bytes(f), packed) : l->err->status;
    }
    ln_operand weights, bias;
    LN_TRY(ln_read_unless_constant(l, product->weights, &weights));
    LN_TRY(ln_read_unless_constant(l, product->bias, &bias));
    LN_TRY(ln_new_value(l, 1, packed_bytes(f), 1, packed));
    pack_step *d;
    LN_ADD_STEP(d, l, "pack weights", run_pack, packed);
    d->layout = *f;
    d->step.in[0] = weights;
    d->step.in[1] = bias;
    d->step.opaque = true;
    return LINNET_OK;
}
