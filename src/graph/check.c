#include "graph/check.h"

/* Where a tensor's values come from. */
typedef enum origin { NOWHERE, INPUT, CONSTANT, VARIABLE, NODE } origin;

/* Far outside any narrow type, yet small enough that subtracting it from a value cannot overflow. */
enum { MAX_ZERO_POINT = 1 << 16 };

static linnet_status bad_tensor(const ln_tensor *tensor, const char *complaint, linnet_error *err) {
    return ln_fail(err, LINNET_BAD_MODEL, "tensor %d '%.100s' %s", tensor->index, tensor->name, complaint);
}

static linnet_status check_quantization(const ln_tensor *tensor, linnet_error *err) {
    const linnet_quantization *quant = &tensor->quant;
    if (quant->block_size < 0 || (quant->block_size && !quant->count))
        return bad_tensor(tensor, "has blocks of a negative size, or with no scales", err);
    if (quant->count > 1 && !quant->block_size && (quant->axis < 0 || quant->axis >= LINNET_MAX_RANK))
        return bad_tensor(tensor, "is quantized along an axis that does not exist", err);
    if (ln_type_in(tensor->type, LN_QUANTIZED_TYPES | LN_PACKED_TYPES) && !tensor->late_scales)
        for (size_t i = 0; i < quant->count; i++)
            if (quant->zero_points[i] < -MAX_ZERO_POINT || quant->zero_points[i] > MAX_ZERO_POINT)
                return bad_tensor(tensor, "has a zero point far outside its type", err);
    return LINNET_OK;
}

/* The smallest shape that suits the tensor's scales. */
static ln_shape stand_in_shape(const linnet_quantization *quant) {
    if (quant->block_size)
        return (ln_shape){2, {(int32_t)quant->count, quant->block_size}};
    ln_shape shape = {0};
    if (quant->count > 1) {
        while (shape.rank < quant->axis)
            shape.dims[shape.rank++] = 1;
        shape.dims[shape.rank++] = (int32_t)quant->count;
    }
    return shape;
}

static linnet_status check_constant(ln_tensor *tensor, linnet_error *err) {
    size_t stored = tensor->bytes;
    if (tensor->variable)
        return bad_tensor(tensor, "is a variable, which cannot have stored values", err);
    if (tensor->type == LINNET_RESOURCE || tensor->type == LINNET_VARIANT)
        return bad_tensor(tensor, "is a resource or a variant, which cannot have stored values", err);
    LN_TRY(ln_size_constant(tensor, err));
    if (tensor->type == LINNET_STRING) {
        tensor->bytes = stored;
        return ln_check_strings(tensor, err);
    }
    if (stored < tensor->bytes)
        return ln_fail(err, LINNET_BAD_MODEL, "tensor %d '%.100s' has %zu bytes, but %s %s needs %zu", tensor->index,
                       tensor->name, stored, linnet_type_name(tensor->type), ln_shape_text(&tensor->shape).text,
                       tensor->bytes);
    return LINNET_OK;
}

static linnet_status check_tensor(ln_tensor *tensor, origin from, linnet_error *err) {
    LN_TRY(check_quantization(tensor, err));
    if (from == CONSTANT)
        return check_constant(tensor, err);
    for (int i = 0; i < tensor->shape.rank; i++)
        if (tensor->shape.dims[i] == -1)
            tensor->shape.dims[i] = 1;
    linnet_status status = ln_size_tensor(tensor, err);
    if (status == LINNET_OK || from != NOWHERE)
        return status;
    /* The shape of a computed tensor is only a hint. */
    tensor->shape = stand_in_shape(&tensor->quant);
    return ln_size_tensor(tensor, err);
}

static linnet_status check_indices(const ln_subgraph *subgraph, const int32_t *indices, size_t count, const char *role,
                                   linnet_error *err) {
    for (size_t i = 0; i < count; i++)
        if (indices[i] < 0 || (size_t)indices[i] >= subgraph->tensor_count)
            return ln_fail(err, LINNET_BAD_MODEL, "%s %zu is tensor %d, which does not exist", role, i, indices[i]);
    return LINNET_OK;
}

static linnet_status check_tensors(ln_subgraph *subgraph, origin *origins, linnet_error *err) {
    LN_TRY(check_indices(subgraph, subgraph->inputs, subgraph->input_count, "input", err));
    LN_TRY(check_indices(subgraph, subgraph->outputs, subgraph->output_count, "output", err));
    for (size_t i = 0; i < subgraph->input_count; i++) {
        const ln_tensor *input = &subgraph->tensors[subgraph->inputs[i]];
        if (origins[input->index] == INPUT)
            return bad_tensor(input, "is listed as an input twice", err);
        if (input->constant)
            return bad_tensor(input, "is both an input and a constant", err);
        origins[input->index] = INPUT;
    }
    for (size_t i = 0; i < subgraph->tensor_count; i++) {
        ln_tensor *tensor = &subgraph->tensors[i];
        if (tensor->constant || tensor->variable)
            origins[i] = tensor->constant ? CONSTANT : VARIABLE;
        LN_TRY(check_tensor(tensor, origins[i], err));
    }
    return LINNET_OK;
}

static linnet_status check_read(ln_tensor *tensor, origin *origins, linnet_error *err) {
    /* Serves as an empty tensor of any type, strings included. */
    static const _Alignas(16) int32_t nothing[] = {0, 2 * sizeof(int32_t)};
    if (origins[tensor->index] != NOWHERE)
        return LINNET_OK;
    if (ln_count(tensor))
        return bad_tensor(tensor, "is used before anything gives it values", err);
    /* A file cannot tell a constant without elements from a tensor without a buffer. */
    origins[tensor->index] = CONSTANT;
    tensor->constant = true;
    tensor->data = (void *)nothing;
    return LINNET_OK;
}

/* The operators of a model that was compiled for an NPU share working memory, in tensors that they read although
 * nothing has written them, or that each of them writes. Such a model is not damaged, but it cannot run here. */
static bool uses_working_memory(const ln_node *node, const origin *origins) {
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && origins[node->in[i]->index] == NOWHERE && ln_count(node->in[i]))
            return true;
    for (size_t i = 0; i < node->out_count; i++)
        if (node->out[i] && (origins[node->out[i]->index] == NODE || origins[node->out[i]->index] == VARIABLE))
            return true;
    return false;
}

static linnet_status check_node(const ln_subgraph *subgraph, ln_node *node, origin *origins, linnet_error *err) {
    static const char *const complaints[] = {
        [INPUT] = "is an input, which no node may write",
        [CONSTANT] = "is a constant, which no node may write",
        [VARIABLE] = "is a variable, which no node may have as an output",
        [NODE] = "is written twice",
    };
    LN_TRY(check_indices(subgraph, node->intermediates.items, node->intermediates.count, "intermediate", err));
    if (!node->op && uses_working_memory(node, origins))
        node->refusal = "it reads a tensor that has no values, or writes one that has";
    for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && !node->refusal)
            LN_TRY(check_read(node->in[i], origins, err));
    for (size_t i = 0; i < node->out_count; i++) {
        if (!node->out[i])
            return ln_fail(err, LINNET_BAD_MODEL, "output %zu is omitted", i);
        origin *from = &origins[node->out[i]->index];
        if (*from == NOWHERE)
            *from = NODE;
        else if (!node->refusal)
            return bad_tensor(node->out[i], complaints[*from], err);
    }
    return LINNET_OK;
}

static linnet_status check_output(ln_tensor *tensor, origin *origins, linnet_error *err) {
    if (ln_is_oversized(tensor))
        return bad_tensor(tensor, "is an output, and over the limit of 2^31 - 1 elements", err);
    return check_read(tensor, origins, err);
}

static linnet_status blame_subgraph(size_t index, linnet_error *err) {
    if (index)
        ln_prefix_error(err, "subgraph %zu", index);
    return err->status;
}

static linnet_status check_subgraph(ln_subgraph *subgraph, size_t index, ln_arena *scratch, linnet_error *err) {
    if (subgraph->node_count > LN_MAX_NODES || subgraph->tensor_count > LN_MAX_TENSORS)
        return ln_fail(err, LINNET_UNSUPPORTED,
                       "subgraph %zu has %zu nodes and %zu tensors, above the limits of %d and %d", index,
                       subgraph->node_count, subgraph->tensor_count, LN_MAX_NODES, LN_MAX_TENSORS);
    origin *origins;
    LN_NEW(origins, scratch, subgraph->tensor_count, err);
    if (check_tensors(subgraph, origins, err) != LINNET_OK)
        return blame_subgraph(index, err);
    for (size_t i = 0; i < subgraph->node_count; i++)
        if (check_node(subgraph, &subgraph->nodes[i], origins, err) != LINNET_OK)
            return ln_blame_node(&subgraph->nodes[i], err);
    for (size_t i = 0; i < subgraph->output_count; i++)
        if (check_output(&subgraph->tensors[subgraph->outputs[i]], origins, err) != LINNET_OK)
            return blame_subgraph(index, err);
    return LINNET_OK;
}

enum { UNVISITED = 0, IN_PROGRESS = UINT8_MAX };

/* Sets `heights[index]` to the length of the longest chain of subgraphs that begins there. */
/* It recurses at most LN_MAX_NESTING deep. */
static linnet_status measure_nesting(const ln_graph *graph, ln_callee_fn *callee, size_t index, size_t depth,
                                     uint8_t *heights, linnet_error *err) {
    if (heights[index] == IN_PROGRESS)
        return ln_fail(err, LINNET_BAD_MODEL, "subgraph %zu runs itself, directly or through others", index);
    if (depth + ln_max(heights[index], 1) > LN_MAX_NESTING)
        return ln_fail(err, LINNET_UNSUPPORTED, "subgraphs are nested more than %d deep", LN_MAX_NESTING);
    if (heights[index] != UNVISITED)
        return LINNET_OK;
    heights[index] = IN_PROGRESS;
    size_t tallest = 0;
    for (size_t i = 0; i < graph->subgraphs[index].node_count; i++) {
        const ln_node *node = &graph->subgraphs[index].nodes[i];
        for (size_t k = 0; !node->refusal && callee(node, k); k++) {
            int32_t target = *callee(node, k);
            if (target < 0 || (size_t)target >= graph->subgraph_count) {
                ln_set_error(err, LINNET_BAD_MODEL, "subgraph %d does not exist", target);
                return ln_blame_node(node, err);
            }
            LN_TRY(measure_nesting(graph, callee, (size_t)target, depth + 1, heights, err));
            tallest = ln_max(tallest, heights[target]);
        }
    }
    heights[index] = (uint8_t)(tallest + 1);
    return LINNET_OK;
}

linnet_status ln_check_graph(ln_graph *graph, ln_callee_fn *callee, ln_arena *scratch, linnet_error *err) {
    if (!graph->subgraph_count)
        return ln_fail(err, LINNET_BAD_MODEL, "the model has no subgraph");
    uint8_t *heights;
    LN_NEW(heights, scratch, graph->subgraph_count, err);
    for (size_t i = 0; i < graph->subgraph_count; i++) {
        LN_TRY(check_subgraph(&graph->subgraphs[i], i, scratch, err));
        LN_TRY(measure_nesting(graph, callee, i, 0, heights, err));
    }
    return LINNET_OK;
}

linnet_status ln_check_signature(const ln_graph *graph, const linnet_signature *signature, ln_arena *scratch,
                                 linnet_error *err) {
    if (signature->subgraph >= graph->subgraph_count)
        return ln_fail(err, LINNET_BAD_MODEL, "subgraph %zu does not exist", signature->subgraph);
    const ln_subgraph *subgraph = &graph->subgraphs[signature->subgraph];
    LN_TRY(check_indices(subgraph, signature->inputs, signature->input_count, "input", err));
    LN_TRY(check_indices(subgraph, signature->outputs, signature->output_count, "output", err));
    struct {
        bool input, output;
    } * roles;
    LN_NEW(roles, scratch, subgraph->tensor_count, err);
    for (size_t i = 0; i < subgraph->input_count; i++)
        roles[subgraph->inputs[i]].input = true;
    for (size_t i = 0; i < subgraph->output_count; i++)
        roles[subgraph->outputs[i]].output = true;
    for (size_t i = 0; i < signature->input_count; i++) {
        if (!roles[signature->inputs[i]].input)
            return bad_tensor(&subgraph->tensors[signature->inputs[i]], "is not an input, or is named twice", err);
        roles[signature->inputs[i]].input = false;
    }
    for (size_t i = 0; i < signature->output_count; i++)
        if (!roles[signature->outputs[i]].output)
            return bad_tensor(&subgraph->tensors[signature->outputs[i]], "is not an output", err);
    return LINNET_OK;
}
