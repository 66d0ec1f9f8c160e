/* Lowers FULLY_CONNECTED and BATCH_MATMUL to products. */
#include "backends/cpu/products/product.h"
#include "backends/cpu/steps/copy.h"

static size_t batch_count(const ln_tensor *matrices) {
    return ln_shape_product(&matrices->shape, 0, matrices->shape.rank - 2);
}

static const char *declines(const ln_node *node) {
    ln_product product = ln_product_of(node);
    if (ln_is(node, LN_OP_BATCH_MATMUL) && batch_count(product.weights) > 1 &&
        batch_count(product.weights) != batch_count(node->out[0]))
        return "the second input is broadcast along some batch dims but not all";
    return ln_declines_product(&product);
}

/* Brings the first input of a batched product to one untransposed matrix for each of the output's. */
static linnet_status transpose_and_broadcast(ln_lowering *l, const ln_node *node, size_t depth, ln_value *in) {
    const ln_shape *from = &node->in[0]->shape, *to = &node->out[0]->shape;
    bool transposed = ((const ln_batch_matmul_attrs *)node->attrs)->adj_x;
    if (!transposed && batch_count(node->in[0]) == batch_count(node->out[0]))
        return LINNET_OK;
    ln_view dense = ln_dense_view(from), view = {.rank = to->rank};
    for (int i = 0, lead = to->rank - from->rank; i < to->rank; i++) {
        int source = transposed && i >= to->rank - 2 ? 2 * to->rank - 3 - i - lead : i - lead;
        view.dims[i] = i == to->rank - 1 ? depth : (size_t)to->dims[i];
        view.strides[i] = source >= 0 && dense.dims[source] > 1 ? dense.strides[source] : 0;
    }
    LN_TRY(ln_read_dense(l, node->in[0], in));
    return ln_rearrange(l, in, &view, depth);
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    ln_product_job job = {.product = ln_product_of(node), .is_matrix = true};
    const ln_tensor *input = job.product.input, *weights = job.product.weights;
    bool batched = ln_is(node, LN_OP_BATCH_MATMUL);
    size_t batches = batched ? batch_count(weights) : 1, columns = ln_shape_last(&node->out[0]->shape);
    size_t depth = ln_count(weights) / batches / columns;
    job.filter = ln_plain_filter(columns, depth);
    job.filter.batches = batches;
    job.filter.batch_stride = batches > 1 ? columns * depth : 0;
    if (batched && !((const ln_batch_matmul_attrs *)node->attrs)->adj_y) {
        job.filter.column_stride = 1;
        job.filter.element_stride = columns;
    }
    job.window = ln_matrix_window(batches, ln_count(node->out[0]) / columns / batches);

    bool is_in_rows = ln_shape_last(&input->shape) == depth && job.product.kind != LN_PRODUCT_HYBRID;
    LN_TRY((is_in_rows ? ln_read_value : ln_read_dense)(l, input, &job.in));
    if (!is_in_rows)
        job.in = ln_with_channels(job.in, depth);
    if (batched)
        LN_TRY(transpose_and_broadcast(l, node, depth, &job.in));
    LN_TRY(ln_read_product_input(l, &job));
    LN_TRY(ln_write_product_output(l, node, &job));
    return ln_add_product(l, &job);
}

const ln_rule ln_matmul_rule = {declines, lower, ln_multiplies_halves};
