/* Describes a host's tensor to the builder: its type and shape, its quantization and its values. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "host_graph.h"
#include "values.h"

static size_t size_of(const tfl_ints *array) { return array ? (size_t)array->size : 0; }
static const int32_t *items_of(const tfl_ints *array) { return array ? array->data : NULL; }

static linnet_status set_affine(const tfl_tensor *tensor, linnet_builder *builder, int32_t number,
                                linnet_error *error) {
    const tfl_affine *affine = tensor->quantization;
    size_t count = affine->scales ? (size_t)affine->scales->size : 0, given = size_of(affine->zero_points);
    if (given > 1 && given != count)
        return FAIL(error, LINNET_BAD_MODEL, "a tensor has %zu scales but %zu zero points", count, given);
    tfl_ints *zero_points = tfl_new_ints(NULL, count);
    if (!zero_points)
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; given && i < count; i++)
        zero_points->data[i] = affine->zero_points->data[given > 1 ? i : 0];
    /* Some converters gave a bias the axis of its filter. */
    int32_t axis = size_of(tensor->dims) == 1 ? 0 : affine->axis;
    linnet_status status = linnet_builder_set_quantization(builder, number, count ? affine->scales->data : NULL,
                                                           zero_points->data, count, axis, 0, error);
    free(zero_points);
    return status;
}

/* A constant that holds scales or zero points. */
typedef struct parameters {
    linnet_type type;
    size_t count;
    const char *data;
} parameters;

static linnet_status find_parameters(const tfl_context *context, int32_t index, parameters *found,
                                     linnet_error *error) {
    const tfl_tensor *tensor = index >= 0 && (size_t)index < context->tensor_count ? &context->tensors[index] : NULL;
    if (!tensor || !is_constant(tensor) || !tfl_to_linnet_type(tensor->type, &found->type) ||
        linnet_type_bits(found->type) < 8 || tensor->bytes * 8 < linnet_type_bits(found->type))
        return FAIL(error, LINNET_UNSUPPORTED, "the scales or zero points of its blocks are not plain constants");
    found->count = tensor->bytes / (linnet_type_bits(found->type) / 8);
    found->data = tensor->data;
    return LINNET_OK;
}

static linnet_status read_blocks(const tfl_context *context, const tfl_blockwise *blocks, size_t *count, float **scales,
                                 int32_t **zero_points, linnet_error *error) {
    parameters given_scales, given_zeros = {LINNET_INT8, 1, ""};
    TRY(find_parameters(context, blocks->scales, &given_scales, error));
    if (blocks->zero_points != -1)
        TRY(find_parameters(context, blocks->zero_points, &given_zeros, error));
    *count = given_scales.count;
    if (given_zeros.count != 1 && given_zeros.count != *count)
        return FAIL(error, LINNET_BAD_MODEL, "a tensor has %zu scales but %zu zero points", *count, given_zeros.count);
    *scales = calloc(*count, sizeof **scales);
    *zero_points = calloc(*count, sizeof **zero_points);
    if (!*scales || !*zero_points)
        return OUT_OF_MEMORY(error);
    for (size_t i = 0; i < *count; i++) {
        double scale = load_value(given_scales.type, given_scales.data, i);
        double zero = load_value(given_zeros.type, given_zeros.data, i % given_zeros.count);
        if (!(fabs(scale) <= FLT_MAX) || !(fabs(zero) <= INT32_MAX) || zero != floor(zero))
            return FAIL(error, LINNET_UNSUPPORTED, "the scales or zero points of its blocks are of an unknown kind");
        (*scales)[i] = (float)scale;
        (*zero_points)[i] = (int32_t)zero;
    }
    return LINNET_OK;
}

/* Of quantization along several axes, Linnet has the layouts that equal one axis, or blocks along the last. */
static linnet_status simplify_axes(const tfl_tensor *tensor, int32_t *axis, int32_t *block_size, linnet_error *error) {
    const tfl_ints *axes = ((const tfl_multi_axis *)tensor->quantization)->axes;
    size_t count = size_of(axes), rank = size_of(tensor->dims), leading = 0;
    while (leading < count && axes->data[leading] == (int32_t)leading)
        leading++;
    bool each_row = leading == count && count + 1 == rank;
    if (*block_size && count && (each_row || (size_t)axes->data[count - 1] + 1 == rank))
        return LINNET_OK;
    if (!*block_size && count == 1)
        *axis = axes->data[0];
    else if (!*block_size && each_row)
        *block_size = tensor->dims->data[rank - 1];
    else
        return FAIL(error, LINNET_UNSUPPORTED, "a tensor is quantized along several axes in a way that Linnet lacks");
    return LINNET_OK;
}

/* Whether the tensor of scales or zero points has a value for each block of `size` in each row. */
static bool covers_rows(const tfl_context *context, int32_t index, const tfl_ints *dims, int32_t size) {
    const tfl_ints *grid = index >= 0 && (size_t)index < context->tensor_count ? context->tensors[index].dims : NULL;
    bool covers = grid && size_of(grid) == size_of(dims);
    for (size_t d = 0; covers && d < size_of(dims); d++)
        covers = (int64_t)grid->data[d] * (d + 1 == size_of(dims) ? size : 1) == dims->data[d];
    return covers;
}

/* The builder has only blocks along the last axis. */
static linnet_status simplify_block_shape(const tfl_context *context, const tfl_tensor *tensor, int32_t *block_size,
                                          linnet_error *error) {
    const tfl_shaped_blocks *given = tensor->quantization;
    size_t rank = size_of(given->block_shape);
    bool along_rows = rank && rank == size_of(tensor->dims);
    for (size_t d = 0; along_rows && d + 1 < rank; d++)
        along_rows = given->block_shape->data[d] == 1;
    *block_size = along_rows ? given->block_shape->data[rank - 1] : 0;
    int32_t zero_points = given->blocks.zero_points;
    if (along_rows && covers_rows(context, given->blocks.scales, tensor->dims, *block_size) &&
        (zero_points == -1 || covers_rows(context, zero_points, tensor->dims, *block_size)))
        return LINNET_OK;
    return FAIL(error, LINNET_UNSUPPORTED, "a tensor's block_shape does not give each row equal blocks of its own");
}

static linnet_status set_blockwise(const tfl_context *context, const tfl_tensor *tensor, linnet_builder *builder,
                                   int32_t number, linnet_error *error) {
    const tfl_blockwise *blocks = tensor->quantization;
    int32_t axis = 0, block_size = blocks->block_size, *zero_points = NULL;
    if (tensor->quantization_kind == TFL_MULTI_AXIS)
        TRY(simplify_axes(tensor, &axis, &block_size, error));
    if (tensor->quantization_kind == TFL_SHAPED_BLOCKS)
        TRY(simplify_block_shape(context, tensor, &block_size, error));
    float *scales = NULL;
    size_t count = 0;
    linnet_status status = read_blocks(context, blocks, &count, &scales, &zero_points, error);
    if (status == LINNET_OK)
        status = linnet_builder_set_quantization(builder, number, scales, zero_points, count, axis, block_size, error);
    free(scales);
    free(zero_points);
    return status;
}

static linnet_status set_quantization(const tfl_context *context, const tfl_tensor *tensor, linnet_builder *builder,
                                      int32_t number, linnet_error *error) {
    switch (tensor->quantization ? tensor->quantization_kind : TFL_NOT_QUANTIZED) {
    case TFL_NOT_QUANTIZED:
        return linnet_builder_set_quantization(builder, number, &tensor->scale.scale, &tensor->scale.zero_point,
                                               tensor->scale.scale != 0, 0, 0, error);
    case TFL_AFFINE: return set_affine(tensor, builder, number, error);
    case TFL_BLOCKWISE:
    case TFL_SHAPED_BLOCKS:
    case TFL_MULTI_AXIS: return set_blockwise(context, tensor, builder, number, error);
    default: return FAIL(error, LINNET_UNSUPPORTED, "quantization of kind %d is unknown", tensor->quantization_kind);
    }
}

static linnet_status set_sparse_values(const tfl_tensor *tensor, linnet_builder *builder, int32_t number,
                                       linnet_error *error) {
    const tfl_sparsity *sparsity = tensor->sparsity;
    linnet_sparse_level levels[2 * LINNET_MAX_RANK];
    size_t count = size_of(sparsity->order);
    if (count > sizeof levels / sizeof *levels || count != (size_t)sparsity->level_count)
        return FAIL(error, LINNET_BAD_MODEL, "the levels of a sparse tensor do not match their order");
    for (size_t i = 0; i < count; i++) {
        const tfl_sparse_level *given = &sparsity->levels[i];
        levels[i] = (linnet_sparse_level){.dim = sparsity->order->data[i], .dense_size = given->dense_size};
        if (!given->compressed)
            continue; /* Its arrays are not initialized. */
        levels[i].segments = items_of(given->segments);
        levels[i].segment_count = size_of(given->segments);
        levels[i].indices = items_of(given->indices);
        levels[i].index_count = size_of(given->indices);
    }
    return linnet_builder_set_sparse_constant(builder, number, tensor->data, tensor->bytes, levels, count,
                                              items_of(sparsity->blocked_dims), size_of(sparsity->blocked_dims), error);
}

linnet_status describe_tensor(const tfl_context *context, int32_t index, linnet_builder *builder, int32_t *number,
                              linnet_error *error) {
    const tfl_tensor *tensor = &context->tensors[index];
    linnet_type type;
    if (!tfl_to_linnet_type(tensor->type, &type) || type == LINNET_VARIANT)
        return FAIL(error, LINNET_UNSUPPORTED, "Linnet lacks the type of tensor %d", index);
    TRY(linnet_builder_add_tensor(builder, tensor->name, type, items_of(tensor->dims), size_of(tensor->dims), number,
                                  error));
    TRY(set_quantization(context, tensor, builder, *number, error));
    if (!is_constant(tensor))
        return tensor->is_variable ? linnet_builder_set_variable(builder, *number, error) : LINNET_OK;
    if (tensor->sparsity)
        return set_sparse_values(tensor, builder, *number, error);
    return linnet_builder_borrow_constant(builder, *number, tensor->data, tensor->bytes, error);
}
