#include "ops/dot.h"

/* The inner loops have a fixed length, so that compilers vectorize them without reordering a sum. */
double ln_dot_floats(const float *a, const float *b, size_t count) {
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (size_t j = 0; j < 4; j++)
            sums[j] += (double)a[i + j] * b[i + j] + (double)a[i + j + 4] * b[i + j + 4];
    double sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

uint32_t ln_dot_steps(const int16_t *a, const int16_t *b, size_t count) {
    uint32_t sum = 0;
    size_t whole = count & ~(size_t)7;
    for (size_t i = 0; i < whole; i++)
        sum += (uint32_t)(a[i] * b[i]);
    for (size_t i = whole; i < count; i++)
        sum += (uint32_t)(a[i] * b[i]);
    return sum;
}

double ln_weight_value(const ln_tensor *weights, bool offset, size_t row, size_t index) {
    const linnet_quantization *q = &weights->quant;
    if (ln_type_in(weights->type, LN_FLOAT_TYPES))
        return ln_get_real(weights, index);
    if (!q->block_size)
        return (offset ? ln_get_int(weights, index) - ln_channel_zero(weights, row)
                       : ln_hybrid_weight(weights, index)) *
               (double)ln_channel_scale(weights, row);
    size_t block = index / (size_t)q->block_size;
    return (ln_get_real(weights, index) - q->zero_points[block]) * q->scales[block];
}

float ln_activate(float x, int32_t activation) {
    switch (activation) {
    case LN_ACT_TANH: return tanhf(x);
    case LN_ACT_SIGN_BIT: return signbit(x) ? 1 : 0;
    default: return ln_clamp_float(x, ln_activation_range(activation));
    }
}

static bool is_real(const ln_product *p) { return p->kind == LN_PRODUCT_FLOAT || p->kind == LN_PRODUCT_HALF; }
static bool is_hybrid(const ln_product *p) { return !is_real(p) && p->input->type == LINNET_FLOAT32; }
static size_t run_count(const ln_product *p) { return is_hybrid(p) && p->run ? ln_count(p->input) / p->run : 0; }
static size_t room_for(size_t count, size_t size) { return ln_size_mul(ln_div_up(count, 8), 8 * size); }

static size_t input_bytes(const ln_product *p) {
    return p->kind == LN_PRODUCT_FLOAT ? 0 : room_for(ln_count(p->input), is_real(p) ? sizeof(float) : sizeof(int16_t));
}

size_t ln_dot_scratch_bytes(const ln_node *node, size_t depth) {
    ln_product p = ln_product_of(node);
    size_t floats = ln_size_add(room_for(depth, sizeof(float)), room_for(run_count(&p), sizeof(float)));
    return ln_size_add(floats, input_bytes(&p));
}

/* A product with an int32 output sums the stored values. */
static bool is_plain_sum(const ln_dot *dot) { return dot->output->type == LINNET_INT32; }

static void stage_inputs(ln_dot *dot, const ln_tensor *input, void *staged) {
    const ln_product *p = &dot->product;
    size_t count = ln_count(input);
    int16_t *steps = staged;
    if (dot->is_real) {
        for (size_t i = 0; i < count; i++)
            ((float *)staged)[i] = (float)ln_get_real(input, i);
    } else if (dot->is_hybrid) {
        for (size_t i = 0; i < count; i += p->run)
            dot->run_scales[i / p->run] =
                ln_quantize_dynamically((const float *)input->data + i, p->run, p->symmetric, steps + i);
    } else {
        int32_t zero = is_plain_sum(dot) ? 0 : ln_zero(input);
        for (size_t i = 0; i < count; i++)
            steps[i] = (int16_t)(ln_get_int(input, i) - zero);
    }
    dot->inputs = staged;
}

ln_dot ln_dot_begin(const ln_node *node, const ln_tensor *input, size_t depth) {
    ln_product p = ln_product_of(node);
    ln_dot dot = {.product = p, .output = node->out[0], .depth = depth, .inputs = input->data};
    dot.is_real = is_real(&p);
    dot.is_hybrid = is_hybrid(&p);
    dot.range = ln_activation_range(p.activation);
    if (ln_type_in(dot.output->type, LN_QUANTIZED_TYPES))
        dot.rounding = ln_rounding_for(dot.output, p.activation);
    if (!depth) /* There is no scratch memory, and every sum is empty. */
        return dot;
    dot.weights = node->scratch;
    dot.run_scales = (float *)node->scratch + ln_round_up(depth, 8);
    if (p.kind != LN_PRODUCT_FLOAT)
        stage_inputs(&dot, input, dot.run_scales + ln_round_up(run_count(&p), 8));
    return dot;
}

static int16_t weight_steps(const ln_dot *dot, size_t index) {
    const ln_tensor *w = dot->product.weights;
    if (w->quant.block_size)
        return (int16_t)(ln_get_int(w, index) - w->quant.zero_points[index / (size_t)w->quant.block_size]);
    if (dot->is_hybrid && !dot->product.offset_weights)
        return ln_hybrid_weight(w, index);
    return (int16_t)(ln_get_int(w, index) - (is_plain_sum(dot) ? 0 : ln_channel_zero(w, dot->channel)));
}

void ln_dot_load_channel(ln_dot *dot, size_t channel, size_t first) {
    const ln_product *p = &dot->product;
    const ln_shape *shape = &p->weights->shape;
    size_t channels = (size_t)shape->dims[p->channel_axis];
    size_t inner = ln_shape_product(shape, p->channel_axis + 1, shape->rank);
    dot->channel = channel;
    for (size_t k = 0, from = first + channel * inner; k < dot->depth; k += inner, from += channels * inner) {
        if (p->weights->type == LINNET_FLOAT32 && inner > 1)
            memcpy((float *)dot->weights + k, (const float *)p->weights->data + from, inner * sizeof(float));
        else if (p->weights->stands_for_floats)
            for (size_t i = 0; i < inner; i++)
                ((float *)dot->weights)[k + i] = (float)ln_weight_value(p->weights, true, channel, from + i);
        else if (dot->is_real)
            for (size_t i = 0; i < inner; i++)
                ((float *)dot->weights)[k + i] = (float)ln_get_real(p->weights, from + i);
        else
            for (size_t i = 0; i < inner; i++)
                ((int16_t *)dot->weights)[k + i] = weight_steps(dot, from + i);
    }
    if (dot->is_real || is_plain_sum(dot))
        return;
    float scale = p->weights->quant.block_size ? 1 : ln_channel_scale(p->weights, channel);
    dot->multiplier = dot->is_hybrid ? scale : ln_multiplier(ln_scale(p->input), scale, ln_scale(dot->output));
}

void ln_dot_add(ln_dot *dot, size_t first_input, size_t first_weight, size_t count) {
    if (!count)
        return;
    if (dot->is_real) {
        dot->real_sum +=
            ln_dot_floats((const float *)dot->inputs + first_input, (const float *)dot->weights + first_weight, count);
        return;
    }
    const int16_t *x = (const int16_t *)dot->inputs + first_input, *w = (const int16_t *)dot->weights + first_weight;
    if (dot->product.weights->quant.block_size) {
        const linnet_quantization *q = &dot->product.weights->quant;
        size_t block = (size_t)q->block_size, row = dot->channel * dot->depth + first_weight;
        for (size_t i = 0; i < count; i += block)
            dot->real_sum += (int32_t)ln_dot_steps(x + i, w + i, block) * (double)q->scales[(row + i) / block];
    } else if (dot->product.input->type == LINNET_INT16) {
        for (size_t i = 0; i < count; i++)
            dot->integer_sum += (uint64_t)((int64_t)x[i] * w[i]);
    } else {
        dot->integer_sum += ln_dot_steps(x, w, count);
    }
}

void ln_dot_store(ln_dot *dot, size_t run, size_t output_index) {
    const ln_product *p = &dot->product;
    if (dot->is_real || dot->is_hybrid) {
        double sum = dot->real_sum;
        if (dot->is_hybrid && dot->depth) {
            float steps = p->weights->quant.block_size ? (float)sum : (float)(int32_t)dot->integer_sum;
            sum = steps * (dot->run_scales[run] * dot->multiplier);
        }
        float value = (float)(sum + (p->bias ? ln_get_real(p->bias, dot->channel) : 0));
        value =
            p->kind == LN_PRODUCT_HYBRID_TANH ? ln_activate(value, p->activation) : ln_clamp_float(value, dot->range);
        ln_set_real(dot->output, output_index, value);
    } else {
        uint64_t sum = dot->integer_sum + (uint64_t)(p->bias ? ln_get_int(p->bias, dot->channel) : 0);
        int64_t total = p->input->type == LINNET_INT16 ? (int64_t)sum : (int32_t)sum;
        ln_set_int(dot->output, output_index,
                   is_plain_sum(dot) ? total : ln_round_even((float)total * dot->multiplier, dot->rounding));
    }
    dot->real_sum = 0;
    dot->integer_sum = 0;
}
