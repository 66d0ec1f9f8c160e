/* Quantization by blocks of any shape becomes quantization by blocks along the last axis, so that nothing else has to
 * know of it. Each row repeats the scales of the blocks that it crosses:
 *
 *     block_shape [2, 4]      block_size 4
 *     a a a a b b b b         a b
 *     a a a a b b b b         a b
 *     c c c c d d d d         c d */
#include <math.h>

#include "formats/tflite_reader.h"

/* Each signature of a language model has its own tensors for the same weights, and all can share one result. */
typedef struct ln_expansion {
    ln_block_grid grid;
    ln_tensor stored, expanded;
} ln_expansion;

static bool is_same(const ln_tensor *a, const ln_tensor *b) {
    return a->data == b->data && a->type == b->type && ln_shape_equal(&a->shape, &b->shape);
}

static bool is_expansion_of(const ln_expansion *known, const ln_block_grid *grid, const ln_tensor *stored) {
    return is_same(&known->stored, stored) && ln_shape_equal(&known->grid.block, &grid->block) &&
           is_same(&known->grid.scales, &grid->scales) && is_same(&known->grid.zero_points, &grid->zero_points);
}

static linnet_status check_cover(const ln_shape *parameters, const char *role, const ln_shape *block,
                                 const ln_shape *shape, linnet_error *err) {
    bool covers = parameters->rank == shape->rank;
    for (int d = 0; covers && d < shape->rank; d++) {
        int64_t size = block->dims[d];
        covers = size > 0 && (parameters->dims[d] == 1 || parameters->dims[d] == (shape->dims[d] + size - 1) / size);
    }
    if (covers)
        return LINNET_OK;
    return ln_fail(err, LINNET_BAD_MODEL, "its %s of shape %s do not fit the shape %s with the block_shape %s", role,
                   ln_shape_text(parameters).text, ln_shape_text(shape).text, ln_shape_text(block).text);
}

/* The longest block into which rows divide evenly, and within which no scale or zero point changes. */
static size_t row_block_size(const ln_block_grid *grid, const ln_shape *shape) {
    size_t size = ln_shape_last(shape), other = ln_shape_last(&grid->block);
    if (ln_shape_last(&grid->scales.shape) == 1 && ln_shape_last(&grid->zero_points.shape) == 1)
        return ln_max(size, 1);
    while (other) { /* The greatest common divisor. */
        size_t rest = size % other;
        size = other;
        other = rest;
    }
    return size;
}

/* The scale or the zero point of one element. */
static double parameter_of(const ln_tensor *parameters, const ln_shape *block, const ln_shape *shape, size_t element) {
    size_t index = 0, stride = 1;
    for (int d = shape->rank - 1; d >= 0; d--) {
        size_t position = element % (size_t)shape->dims[d], extent = (size_t)parameters->shape.dims[d];
        index += extent == 1 ? 0 : position / (size_t)block->dims[d] * stride;
        stride *= extent;
        element /= (size_t)shape->dims[d];
    }
    return ln_get_real(parameters, index);
}

typedef enum zero_point_kind { ALL_ZERO, WHOLE, HALVES, OTHER } zero_point_kind;

static zero_point_kind classify(const ln_tensor *zero_points) {
    zero_point_kind kind = ALL_ZERO;
    for (size_t i = 0, count = zero_points->data ? ln_count(zero_points) : 0; i < count; i++) {
        double zero = ln_get_real(zero_points, i);
        if (!(fabs(zero) <= INT32_MAX / 2) || 2 * zero != floor(2 * zero))
            return OTHER;
        if (zero != floor(zero))
            kind = HALVES;
        else if (zero != 0 && kind == ALL_ZERO)
            kind = WHOLE;
    }
    return kind;
}

/* Weights of 2 bits are often centred by a zero point of -0.5. As scale * (q - zero) = scale / 2 * (2 q - 2 zero), the
 * next wider type holds the same values with a whole zero point. */
static linnet_status double_values(ln_reader *r, ln_tensor *tensor) {
    const ln_tensor stored = *tensor;
    tensor->type = stored.type == LINNET_INT2 ? LINNET_INT4 : LINNET_INT8;
    LN_TRY(ln_size_tensor(tensor, r->err));
    LN_TRY(ln_spend_budget(r, tensor->bytes));
    tensor->data = ln_arena_alloc(r->arena, tensor->bytes, 1, r->err);
    if (!tensor->data)
        return LINNET_OUT_OF_MEMORY;
    tensor->file = NULL;
    LN_TRY(ln_borrow_values(&stored, r->err));
    for (size_t i = 0, count = ln_count(tensor); i < count; i++)
        ln_set_int(tensor, i, 2 * ln_get_int(&stored, i));
    ln_give_back_values(&stored);
    return LINNET_OK;
}

static linnet_status expand(ln_reader *r, const ln_block_grid *grid, ln_tensor *tensor) {
    const ln_shape *shape = &tensor->shape;
    zero_point_kind zeros = classify(&grid->zero_points);
    if (zeros == OTHER || (zeros == HALVES && !(tensor->constant && ln_type_in(tensor->type, LN_PACKED_TYPES))))
        return ln_fail(r->err, LINNET_UNSUPPORTED,
                       "its zero points must be whole numbers, or halves for weights of 2 or 4 bits");
    if (zeros == HALVES)
        LN_TRY(double_values(r, tensor));
    double factor = zeros == HALVES ? 2 : 1;
    size_t size = row_block_size(grid, shape), count = ln_count(tensor) / size;
    float *scales;
    int32_t *zero_points = NULL;
    LN_TRY(ln_spend_budget(r, count));
    LN_NEW(scales, r->arena, count, r->err);
    if (zeros != ALL_ZERO)
        LN_NEW(zero_points, r->arena, count, r->err);
    for (size_t i = 0; i < count; i++) {
        scales[i] = (float)(parameter_of(&grid->scales, &grid->block, shape, i * size) / factor);
        if (zero_points)
            zero_points[i] = (int32_t)(parameter_of(&grid->zero_points, &grid->block, shape, i * size) * factor);
    }
    tensor->quant = (linnet_quantization){count, scales, zero_points, .block_size = (int32_t)size};
    return LINNET_OK;
}

linnet_status ln_expand_blocks(ln_reader *r, const ln_block_grid *grid, ln_tensor *tensor) {
    ln_file_buffer *buffer = r->buffer_of[tensor->index];
    if (buffer && buffer->expansion && is_expansion_of(buffer->expansion, grid, tensor)) {
        const ln_tensor *known = &buffer->expansion->expanded;
        tensor->type = known->type;
        tensor->data = known->data;
        tensor->bytes = known->bytes;
        tensor->file = known->file;
        tensor->quant = known->quant;
        return LINNET_OK;
    }
    const ln_tensor stored = *tensor;
    LN_TRY(ln_size_tensor(tensor, r->err));
    if (stored.constant && stored.bytes < tensor->bytes)
        return ln_fail(r->err, LINNET_BAD_MODEL, "the file holds fewer values than it declares");
    LN_TRY(check_cover(&grid->scales.shape, "scales", &grid->block, &tensor->shape, r->err));
    if (grid->zero_points.data)
        LN_TRY(check_cover(&grid->zero_points.shape, "zero points", &grid->block, &tensor->shape, r->err));
    LN_TRY(expand(r, grid, tensor));
    if (buffer) {
        ln_expansion *expansion;
        LN_NEW(expansion, r->scratch, 1, r->err);
        *expansion = (ln_expansion){*grid, stored, *tensor};
        buffer->expansion = expansion;
    }
    return LINNET_OK;
}
