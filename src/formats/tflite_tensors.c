/* The tensors of a .tflite file: shapes, constants and quantization. */
#include "formats/tflite_reader.h"

/* Fields and union members of the schema. */
enum {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SHAPE_SIGNATURE,
    TENSOR_EXTERNAL_BUFFER = 10,
    TENSOR_CIRCLE_COMPRESSION = 10
};
enum { QUANT_SCALES = 2, QUANT_ZERO_POINTS, QUANT_DETAILS, QUANT_AXIS = 6 };
enum { DETAILS_BLOCKWISE = 2, DETAILS_MULTI_AXIS };
enum { DETAIL_SCALES, DETAIL_ZERO_POINTS, DETAIL_BLOCK_SIZE, DETAIL_AXES };

static linnet_status blame(const ln_tensor *tensor, linnet_status status, linnet_error *err) {
    if (status != LINNET_OK)
        ln_prefix_error(err, "tensor %d '%.100s'", tensor->index, tensor->name);
    return status;
}

/* A scalar if there are too many dims. */
static ln_shape read_shape(ln_fb_vector dims) {
    ln_shape shape = {.rank = dims.count <= LINNET_MAX_RANK ? (int32_t)dims.count : 0};
    ln_copy(shape.dims, dims.items, (size_t)shape.rank * sizeof shape.dims[0]);
    return shape;
}

static linnet_status attach_buffer(ln_reader *r, ln_tensor *tensor, ln_file_buffer *buffer) {
    r->buffer_of[tensor->index] = buffer;
    tensor->constant = true;
    tensor->bytes = buffer->size;
    tensor->data = (void *)buffer->data;
    if ((uintptr_t)buffer->data % ln_type_alignment(tensor->type) == 0) {
        tensor->file = r->fb.file;
        return LINNET_OK;
    }
    if (!buffer->aligned_copy) {
        LN_TRY(ln_spend_budget(r, buffer->size));
        buffer->aligned_copy = ln_arena_alloc_bulk(r->arena, buffer->size, r->err);
        if (!buffer->aligned_copy)
            return LINNET_OUT_OF_MEMORY;
        LN_TRY(ln_borrow_bytes(r->fb.file, buffer->data, buffer->size, r->err));
        memcpy(buffer->aligned_copy, buffer->data, buffer->size);
        ln_give_back_bytes(r->fb.file, buffer->data, buffer->size);
    }
    tensor->data = buffer->aligned_copy;
    return LINNET_OK;
}

/* Checks and rewrites read small constants and vectors without asking for them. Weights are neither. */
static bool may_stay_in_file(const ln_tensor *tensor) {
    enum { FEWEST_ELEMENTS = 1024 };
    return tensor->shape.rank > 1 && ln_count(tensor) >= FEWEST_ELEMENTS && tensor->type != LINNET_STRING;
}

/* circle counts its own types downwards. */
static linnet_status read_type(ln_reader *r, ln_fb_table table, ln_tensor *tensor) {
    static const char *const lacking[] = {"GGML_Q4_0", "GGML_Q4_1", "GGML_Q8_0", "GGML_Q8_1", "MXFP4", "MXINT8"};
    int64_t type = ln_fb_int(table, TENSOR_TYPE, 1);
    if (r->circle && type < -1 && -2 - type < (int64_t)LN_COUNT(lacking))
        return ln_fail(r->err, LINNET_UNSUPPORTED, "its type is %s, which Linnet lacks", lacking[-2 - type]);
    type = r->circle && type == -1 ? LINNET_UINT4 : (uint8_t)type;
    if (type >= LN_TYPE_COUNT)
        return ln_fail(r->err, LINNET_UNSUPPORTED, "its type, number %d, is unknown", (int)type);
    tensor->type = (linnet_type)type;
    return LINNET_OK;
}

static linnet_status read_tensor(ln_reader *r, ln_fb_table table, ln_tensor *tensor, bool is_input) {
    uint64_t buffer = ln_fb_uint(table, TENSOR_BUFFER, 4);
    LN_TRY(read_type(r, table, tensor));
    tensor->variable = ln_fb_uint(table, TENSOR_IS_VARIABLE, 1);
    if (r->circle && ln_fb_uint(table, TENSOR_CIRCLE_COMPRESSION, 1))
        return ln_fail(r->err, LINNET_UNSUPPORTED, "its values are compressed; export without compression");
    if (!r->circle && ln_fb_uint(table, TENSOR_EXTERNAL_BUFFER, 4))
        return ln_fail(r->err, LINNET_UNSUPPORTED, "its values are in another file; export with the weights embedded");
    if (buffer && buffer >= r->buffer_count)
        return ln_fail(r->err, LINNET_BAD_MODEL, "its buffer %llu does not exist", (unsigned long long)buffer);
    /* Buffer 0 stands for none. Values stored for an input are only a sample: the caller supplies the real ones. */
    if (buffer && r->buffers[buffer].size && !is_input)
        LN_TRY(attach_buffer(r, tensor, &r->buffers[buffer]));

    ln_fb_vector dims = ln_fb_items(table, TENSOR_SHAPE, 4), declared = ln_fb_items(table, TENSOR_SHAPE_SIGNATURE, 4);
    if (dims.count > LINNET_MAX_RANK && (is_input || tensor->constant || tensor->variable))
        return ln_fail(r->err, LINNET_UNSUPPORTED, "its rank is %zu, above the limit of %d", dims.count,
                       LINNET_MAX_RANK);
    tensor->shape = read_shape(dims);
    tensor->declared = declared.count ? read_shape(declared) : tensor->shape;

    ln_fb_table sparsity = ln_fb_child(table, TENSOR_SPARSITY);
    if (sparsity.at || !may_stay_in_file(tensor))
        LN_TRY(ln_keep_values(tensor, r->err));
    return sparsity.at && tensor->constant ? ln_read_sparse_tensor(r, sparsity, tensor) : LINNET_OK;
}

/* `stored` has no values, one for all the scales, or one for each. It is NULL for none. */
static linnet_status set_zero_points(ln_reader *r, linnet_quantization *quant, const ln_tensor *stored) {
    size_t count = stored ? ln_count(stored) : 0, first_nonzero = 0;
    if (count > 1 && count != quant->count)
        return ln_fail(r->err, LINNET_BAD_MODEL, "it has %zu scales but %zu zero points", quant->count, count);
    while (first_nonzero < count && ln_get_int(stored, first_nonzero) == 0)
        first_nonzero++;
    if (first_nonzero == count) {
        if (quant->count > r->zero_count) {
            r->zero_count = ln_max(quant->count, 2 * r->zero_count);
            LN_NEW(r->zeros, r->arena, r->zero_count, r->err);
        }
        quant->zero_points = r->zeros;
        return LINNET_OK;
    }
    int32_t *zero_points;
    LN_NEW(zero_points, r->arena, quant->count, r->err);
    for (size_t i = 0; i < quant->count; i++)
        zero_points[i] = (int32_t)ln_clamp(ln_get_int(stored, count > 1 ? i : 0), INT32_MIN, INT32_MAX);
    quant->zero_points = zero_points;
    return LINNET_OK;
}

static linnet_status read_affine(ln_reader *r, ln_fb_table table, ln_tensor *tensor) {
    ln_fb_vector scales = ln_fb_items(table, QUANT_SCALES, 4), zeros = ln_fb_items(table, QUANT_ZERO_POINTS, 8);
    if (!scales.count)
        return LINNET_OK;
    linnet_quantization *quant = &tensor->quant;
    quant->count = scales.count;
    /* Some converters gave a bias the axis of its filter. */
    quant->axis = tensor->shape.rank == 1 ? 0 : (int32_t)ln_fb_int(table, QUANT_AXIS, 4);
    quant->scales = ln_fb_array(scales, r->arena, r->err);
    ln_tensor stored = {.type = LINNET_INT64, .shape = {1, {(int32_t)ln_min(zeros.count, INT32_MAX)}}};
    stored.data = (void *)ln_fb_array(zeros, r->scratch, r->err);
    return quant->scales && stored.data ? set_zero_points(r, quant, &stored) : LINNET_OUT_OF_MEMORY;
}

/* One of the constants that hold the parameters of blockwise quantization. */
static linnet_status find_parameters(ln_reader *r, const ln_subgraph *subgraph, int64_t index, uint32_t types,
                                     const char *role, ln_tensor *found) {
    if (index < 0 || (uint64_t)index >= subgraph->tensor_count)
        return ln_fail(r->err, LINNET_BAD_MODEL, "the tensor of its %s does not exist", role);
    *found = subgraph->tensors[index];
    if (!found->constant || !ln_type_in(found->type, types))
        return ln_fail(r->err, LINNET_UNSUPPORTED, "its %s are not a constant of a suitable type", role);
    size_t stored = found->bytes;
    found->quant.count = 0;
    LN_TRY(ln_size_tensor(found, r->err));
    if (found->bytes > stored)
        return ln_fail(r->err, LINNET_BAD_MODEL, "the file holds fewer %s than it declares", role);
    LN_TRY(ln_spend_budget(r, found->bytes));
    return ln_keep_values(found, r->err);
}

static linnet_status widen_scales(ln_reader *r, const ln_tensor *scales, const float **result) {
    ln_file_buffer *buffer = r->buffer_of[scales->index];
    size_t count = ln_count(scales);
    if (buffer->widened_from != scales->type || buffer->widened_count < count) {
        float *widened;
        LN_NEW(widened, r->arena, count, r->err);
        for (size_t i = 0; i < count; i++)
            widened[i] = (float)ln_get_real(scales, i);
        buffer->widened = widened;
        buffer->widened_count = count;
        buffer->widened_from = scales->type;
    }
    *result = buffer->widened;
    return LINNET_OK;
}

static linnet_status read_blockwise(ln_reader *r, ln_fb_table details, const ln_subgraph *subgraph, ln_tensor *tensor) {
    ln_tensor scales, zeros;
    int64_t zeros_index = ln_fb_int(details, DETAIL_ZERO_POINTS, 4);
    LN_TRY(find_parameters(r, subgraph, ln_fb_int(details, DETAIL_SCALES, 4), LN_FLOAT_TYPES, "scales", &scales));
    if (zeros_index != -1)
        LN_TRY(find_parameters(r, subgraph, zeros_index, LN_INTEGER_TYPES | LN_PACKED_TYPES, "zero points", &zeros));
    linnet_quantization *quant = &tensor->quant;
    quant->count = ln_count(&scales);
    quant->block_size = (int32_t)ln_fb_int(details, DETAIL_BLOCK_SIZE, 4);
    quant->scales = scales.data;
    if (scales.type != LINNET_FLOAT32)
        LN_TRY(widen_scales(r, &scales, &quant->scales));
    return set_zero_points(r, quant, zeros_index != -1 ? &zeros : NULL);
}

/* Takes the layouts that equal one axis, or blocks along the last. */
static linnet_status read_axes(ln_reader *r, ln_fb_vector axes, ln_tensor *tensor) {
    size_t leading = 0, rank = (size_t)tensor->shape.rank;
    while (leading < axes.count && ln_fb_int_at(axes, leading) == (int64_t)leading)
        leading++;
    bool each_row = leading == axes.count && leading + 1 == rank;
    if (tensor->quant.block_size) {
        if (axes.count && (each_row || ln_fb_int_at(axes, axes.count - 1) + 1 == (int64_t)rank))
            return LINNET_OK;
    } else if (axes.count == 1) {
        tensor->quant.axis = (int32_t)ln_fb_int_at(axes, 0);
        return LINNET_OK;
    } else if (each_row) {
        tensor->quant.block_size = (int32_t)ln_shape_last(&tensor->shape);
        return LINNET_OK;
    }
    return ln_fail(r->err, LINNET_UNSUPPORTED, "it is quantized along several axes in a way that Linnet lacks");
}

static linnet_status read_quantization(ln_reader *r, ln_fb_table table, const ln_subgraph *subgraph,
                                       ln_tensor *tensor) {
    ln_fb_table blockwise = ln_fb_union(table, QUANT_DETAILS, DETAILS_BLOCKWISE);
    ln_fb_table multi_axis = ln_fb_union(table, QUANT_DETAILS, DETAILS_MULTI_AXIS);
    if (r->circle && (blockwise.at || multi_axis.at))
        return ln_fail(r->err, LINNET_UNSUPPORTED, "it has MX quantization, which Linnet lacks");
    if (blockwise.at)
        return read_blockwise(r, blockwise, subgraph, tensor);
    if (!multi_axis.at)
        return read_affine(r, table, tensor);
    LN_TRY(read_blockwise(r, multi_axis, subgraph, tensor));
    return read_axes(r, ln_fb_items(multi_axis, DETAIL_AXES, 4), tensor);
}

linnet_status ln_read_tensors(ln_reader *r, ln_fb_vector tables, ln_subgraph *subgraph) {
    bool *is_input;
    LN_NEW(is_input, r->scratch, tables.count, r->err);
    for (size_t i = 0; i < subgraph->input_count; i++)
        if ((uint32_t)subgraph->inputs[i] < tables.count)
            is_input[subgraph->inputs[i]] = true;
    LN_NEW(r->buffer_of, r->scratch, tables.count, r->err);
    LN_NEW(subgraph->tensors, r->arena, tables.count, r->err);
    subgraph->tensor_count = tables.count;
    for (size_t i = 0; i < tables.count; i++) {
        ln_fb_table table = ln_fb_table_at(tables, i);
        ln_tensor *tensor = &subgraph->tensors[i];
        tensor->index = (int32_t)i;
        tensor->name = ln_fb_text(table, TENSOR_NAME);
        LN_TRY(blame(tensor, read_tensor(r, table, tensor, is_input[i]), r->err));
    }
    /* Only now, because scales may be in a later tensor. */
    for (size_t i = 0; i < tables.count; i++) {
        ln_fb_table table = ln_fb_child(ln_fb_table_at(tables, i), TENSOR_QUANTIZATION);
        LN_TRY(blame(&subgraph->tensors[i], read_quantization(r, table, subgraph, &subgraph->tensors[i]), r->err));
    }
    return LINNET_OK;
}
