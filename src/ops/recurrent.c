#include "ops/recurrent.h"

ln_sequence ln_sequence_of(const ln_tensor *input, bool time_major) {
    const int32_t *dims = input->shape.dims;
    if (input->shape.rank == 2)
        return (ln_sequence){(size_t)dims[0], 1, time_major};
    return (ln_sequence){(size_t)dims[time_major], (size_t)dims[!time_major], time_major};
}

ln_factor ln_factor_of(const ln_tensor *tensor, size_t row, size_t count, const ln_tensor *weights, bool symmetric,
                       int16_t *room) {
    ln_factor x = {.count = count, .steps = room, .scale = ln_scale(tensor)};
    if (tensor->type != LINNET_FLOAT32) {
        for (size_t i = 0; i < count; i++)
            room[i] = (int16_t)(ln_get_int(tensor, row * count + i) - ln_zero(tensor));
    } else if (count) {
        x.floats = (const float *)tensor->data + row * count;
        if (weights->type != LINNET_FLOAT32)
            x.scale = ln_quantize_dynamically(x.floats, count, symmetric, room);
    }
    return x;
}

int64_t ln_row_steps(const ln_tensor *weights, size_t row, const ln_factor *x) {
    enum { CHUNK = 32 }; /* A fixed length vectorizes, and its sum fits 32 bits. */
    int64_t sum = 0;
    size_t i = 0, first = row * x->count;
    if (ln_has_row_offsets(weights) && (ln_channel_zero(weights, row) || weights->type == LINNET_UINT8))
        for (; i < x->count; i++)
            sum += (ln_get_int(weights, first + i) - ln_channel_zero(weights, row)) * x->steps[i];
    for (; ln_type_in(weights->type, LN_BYTE_TYPES) && i + CHUNK <= x->count; i += CHUNK) {
        const int8_t *w = (const int8_t *)weights->data + first + i;
        int32_t part = 0;
        for (size_t j = 0; j < CHUNK; j++)
            part += w[j] * x->steps[i + j];
        sum += part;
    }
    for (; i < x->count; i++)
        sum += (int64_t)ln_hybrid_weight(weights, first + i) * x->steps[i];
    return sum;
}

double ln_row_product(const ln_tensor *weights, size_t row, const ln_factor *x) {
    if (!x->count)
        return 0;
    if (weights->type == LINNET_FLOAT32)
        return ln_dot_floats((const float *)weights->data + row * x->count, x->floats, x->count);
    return (double)ln_row_steps(weights, row, x) * ((double)x->scale * ln_channel_scale(weights, row));
}

ln_grid ln_grid_of(const ln_tensor *tensor) {
    ln_range steps = ln_rounding_for(tensor, LN_ACT_NONE).steps;
    return (ln_grid){ln_scale(tensor), steps.low, steps.high};
}

double ln_grid_steps(double value, ln_grid grid) { return fmin(fmax(round(value / grid.step), grid.low), grid.high); }

void ln_store_value(ln_tensor *tensor, size_t index, double value) {
    if (tensor->type == LINNET_FLOAT32)
        ((float *)tensor->data)[index] = (float)value;
    else
        ln_set_int(tensor, index, (int64_t)ln_grid_steps(value, ln_grid_of(tensor)) + ln_zero(tensor));
}

linnet_status ln_expect_input(const ln_tensor *tensor, uint32_t types, const char *role, linnet_error *err) {
    if (!tensor)
        return ln_fail(err, LINNET_BAD_MODEL, "%s is omitted", role);
    LN_TRY(ln_expect_type(tensor, types, role, err));
    if (ln_type_in(tensor->type, LN_TYPE(FLOAT32) | LN_INDEX_TYPES))
        return LINNET_OK;
    if (!tensor->quant.count || tensor->quant.block_size)
        return ln_fail(err, LINNET_BAD_MODEL, "%s is %s and needs a scale", role, linnet_type_name(tensor->type));
    return LINNET_OK;
}

linnet_status ln_expect_state(const ln_tensor *tensor, uint32_t types, const char *role, linnet_error *err) {
    LN_TRY(ln_expect_input(tensor, types, role, err));
    if (!tensor->variable || tensor->constant)
        return ln_fail(err, LINNET_BAD_MODEL, "%s is not a variable tensor", role);
    return tensor->type == LINNET_FLOAT32 ? LINNET_OK : ln_expect_quantized(tensor, role, err);
}

static linnet_status expect_scales(const ln_tensor *tensor, const char *role, linnet_error *err) {
    if (tensor->quant.count > 1 && (!tensor->shape.rank || tensor->quant.count != (size_t)tensor->shape.dims[0]))
        return ln_fail(err, LINNET_BAD_MODEL, "%s has the shape %s but %zu scales", role,
                       ln_shape_text(&tensor->shape).text, tensor->quant.count);
    return LINNET_OK;
}

linnet_status ln_expect_matrix(const ln_tensor *tensor, size_t rows, size_t columns, const char *role,
                               linnet_error *err) {
    if (!tensor)
        return LINNET_OK;
    const ln_shape *shape = &tensor->shape;
    if (shape->rank != 2 || (size_t)shape->dims[0] != rows || (size_t)shape->dims[1] != columns)
        return ln_fail(err, LINNET_BAD_MODEL, "%s has the shape %s but must have [%zu, %zu]", role,
                       ln_shape_text(shape).text, rows, columns);
    return expect_scales(tensor, role, err);
}

linnet_status ln_expect_vector(const ln_tensor *tensor, size_t count, const char *role, linnet_error *err) {
    if (!tensor)
        return LINNET_OK;
    LN_TRY(ln_expect_count(tensor, count, role, err));
    return expect_scales(tensor, role, err);
}

linnet_status ln_expect_same_steps(const ln_tensor *auxiliary, const ln_tensor *input, linnet_error *err) {
    if (!auxiliary)
        return LINNET_OK;
    const ln_shape *a = &auxiliary->shape, *b = &input->shape;
    if (a->rank != b->rank || memcmp(a->dims, b->dims, (size_t)(b->rank - 1) * sizeof a->dims[0]) != 0)
        return ln_fail(err, LINNET_BAD_MODEL, "the auxiliary input %s lacks the batches and steps of the input %s",
                       ln_shape_text(a).text, ln_shape_text(b).text);
    return LINNET_OK;
}

linnet_status ln_shape_recurrent_outputs(ln_node *node, size_t forward, size_t backward, linnet_error *err) {
    for (size_t i = 0; i < node->out_count; i++) {
        int64_t width = node->out_count == 1 ? (int64_t)forward + (int64_t)backward : (int64_t)(i ? backward : forward);
        node->out[i]->shape = node->in[0]->shape;
        node->out[i]->shape.rank--;
        LN_TRY(ln_push_dim(&node->out[i]->shape, width, err));
    }
    return LINNET_OK;
}

uint64_t ln_recurrent_multiply_adds(const ln_node *node) {
    const ln_shape *input = &node->in[0]->shape;
    uint64_t weights = 0;
    for (size_t i = 1; i < node->in_count; i++)
        if (node->in[i] && node->in[i]->shape.rank == 2 && !node->in[i]->variable)
            weights += ln_count(node->in[i]);
    return weights * ln_shape_product(input, 0, input->rank - 1);
}
