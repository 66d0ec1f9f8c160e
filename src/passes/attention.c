/* Finds attention, in a composite's decomposition or spelled out:
 *
 *     product(Q, K) -> [scale] -> [tanh -> scale] -> [mask] -> softmax -> product(., V)
 *
 * Exporters differ mostly in the reshapes, transposes and repeats around these. So each operand is followed back to
 * where it lies, and its layout is whatever those nodes add up to. */
#include "ops/product.h"
#include "ops/softmax.h"
#include "ops/transformer.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"
#include "passes/trail.h"

typedef struct attention {
    const ln_editor *editor;
    ln_attention_attrs attrs;
    ln_tensor *inputs[LN_ATTENTION_INPUTS];
} attention;

/* ---- Products ---- */

/* out[b][i][j] is the sum over k of left[b][i][k] * right[b][j][k]. */
typedef struct product {
    size_t batches, rows, columns, depth;
    ln_trail left, right;
} product;

/* An input of BATCH_MATMUL, with the output's batch dims. */
static ln_trail batched_operand(const ln_node *node, size_t input, bool transposed) {
    ln_tensor *tensor = node->in[input];
    ln_shape shape = node->out[0]->shape;
    int row = shape.rank - 2, column = shape.rank - 1;
    shape.dims[row] = tensor->shape.dims[tensor->shape.rank - 2];
    shape.dims[column] = tensor->shape.dims[tensor->shape.rank - 1];
    const ln_view plain = ln_broadcast_view(&tensor->shape, &shape);
    ln_trail trail = {tensor, plain, 1};
    if (transposed) {
        trail.view.dims[row] = plain.dims[column], trail.view.strides[row] = plain.strides[column];
        trail.view.dims[column] = plain.dims[row], trail.view.strides[column] = plain.strides[row];
    }
    return trail;
}

/* With a single head, converters write a FULLY_CONNECTED whose weights vary. */
static bool read_product(const ln_node *node, product *p) {
    if (!ln_is_plain(node, LN_OP_BATCH_MATMUL) && !ln_is_plain(node, LN_OP_FULLY_CONNECTED))
        return false;
    const ln_tensor *weights = node->in[1], *out = node->out[0];
    if (weights->type != LINNET_FLOAT32 || !ln_count(weights) || !ln_count(out))
        return false;
    p->columns = ln_shape_last(&out->shape);
    if (ln_is(node, LN_OP_BATCH_MATMUL)) {
        const ln_batch_matmul_attrs *attrs = node->attrs;
        p->left = batched_operand(node, 0, attrs->adj_x);
        p->right = batched_operand(node, 1, !attrs->adj_y);
        p->batches = ln_shape_product(&out->shape, 0, out->shape.rank - 2);
    } else {
        if (ln_input(node, 2) || ln_product_of(node).activation != LN_ACT_NONE || weights->constant)
            return false;
        p->left = ln_start_trail(node->in[0], 1);
        p->right = ln_start_trail(node->in[1], 1);
        p->batches = 1;
    }
    p->rows = ln_count(out) / p->batches / p->columns;
    p->depth = p->right.view.dims[p->right.view.rank - 1];
    return true;
}

/* The same product with its factors exchanged. `places` says where its results go, and follows the exchange. */
static bool transpose_product(product *p, ln_view *places) {
    ln_view turned = {.rank = 3,
                      .dims = {p->batches, p->columns, p->rows},
                      .strides = {(ptrdiff_t)(p->rows * p->columns), 1, (ptrdiff_t)p->columns}};
    if (!ln_compose_views(&turned, places))
        return false;
    *places = turned;
    *p = (product){p->batches, p->columns, p->rows, p->depth, p->right, p->left};
    return true;
}

/* ---- Queries, keys and values ---- */

/* Steps back over one node. If `scale` is not NULL, that may multiply by a constant, which goes into it. */
static bool step_back_operand(const ln_editor *editor, ln_trail *trail, float *scale) {
    const ln_node *node = ln_next_on_trail(editor, trail);
    ln_tensor *source;
    float factor;
    if (ln_step_back(trail, node))
        return true;
    if (scale && ln_is_scaling(node, &source, &factor))
        *scale *= factor;
    else if (node && (ln_is(node, LN_OP_CAST) || ln_is(node, LN_OP_DEQUANTIZE)) && node->in[0]->type == LINNET_FLOAT16)
        source = node->in[0];
    else
        return false;
    trail->tensor = source;
    trail->reads = 1;
    return !source->variable;
}

/* Takes the furthest tensor on the trail that has a layout. */
static void find_queries(attention *a, ln_trail trail, size_t depth) {
    float scale = a->attrs.scale;
    size_t length = 0;
    do {
        ln_query_layout layout = {.starts = trail.view, .depth = depth};
        if (trail.tensor->type == LINNET_FLOAT32 && ln_take_axis(&layout.starts, depth, &layout.depth_stride)) {
            a->inputs[LN_QUERIES] = trail.tensor;
            a->attrs.queries = layout;
            a->attrs.scale = scale;
        }
    } while (length++ < LN_LONGEST_TRAIL && step_back_operand(a->editor, &trail, &scale));
}

/* The walk of keys has their depth last, and that of values has the keys last. */
static bool lay_out_keys(const ln_view *view, size_t input, size_t count, ln_key_layout *k) {
    k->starts = *view;
    bool has_strides =
        input == LN_KEYS
            ? ln_take_axis(&k->starts, k->depth, &k->depth_stride) && ln_take_axis(&k->starts, count, &k->key_stride)
            : ln_take_axis(&k->starts, count, &k->key_stride) && ln_take_axis(&k->starts, k->depth, &k->depth_stride);
    return has_strides && (k->key_stride == 1 || k->depth_stride == 1);
}

/* For LN_KEYS or LN_VALUES. The layout's `starts` are those of the product's batches. */
static void find_keys(attention *a, size_t input, ln_trail trail, size_t depth) {
    float scale = a->attrs.scale;
    size_t length = 0;
    do {
        ln_key_layout layout = {.depth = depth};
        if (lay_out_keys(&trail.view, input, a->attrs.key_count, &layout)) {
            a->inputs[input] = trail.tensor;
            *(input == LN_KEYS ? &a->attrs.keys : &a->attrs.values) = layout;
            a->attrs.scale = scale;
        }
    } while (length++ < LN_LONGEST_TRAIL && step_back_operand(a->editor, &trail, input == LN_KEYS ? &scale : NULL));
}

/* Turns the starts of batches into those of each batch's `rows`. Gives how many rows in a run have the same. */
static size_t repeat_for_rows(ln_view *starts, size_t rows) {
    if ((size_t)starts->rank == LN_COUNT(starts->dims))
        return 0;
    starts->dims[starts->rank] = rows;
    starts->strides[starts->rank++] = 0;
    *starts = ln_simplified_view(starts);
    return starts->rank && !starts->strides[starts->rank - 1] ? ln_inner_extent(starts) : 1;
}

/* Heads that share their keys and values become one group, so that those are read once for all. */
static bool form_groups(ln_attention_attrs *a, const product *scores, const product *results) {
    size_t share_keys = repeat_for_rows(&a->keys.starts, scores->rows), stride;
    size_t share_values = repeat_for_rows(&a->values.starts, results->rows);
    if (!share_keys || !share_values)
        return false;
    a->group_queries = ln_common_divisor(share_keys, share_values);
    a->groups = scores->batches * scores->rows / a->group_queries;
    return ln_take_axis(&a->keys.starts, a->group_queries, &stride) &&
           ln_take_axis(&a->values.starts, a->group_queries, &stride);
}

/* ---- The mask ---- */

static bool has_whole_rows(const ln_view *view, size_t key_count, ln_view *rows) {
    size_t stride;
    *rows = *view;
    bool whole = ln_take_axis(rows, key_count, &stride) && stride == 1 && rows->offset % key_count == 0;
    for (int d = 0; whole && d < rows->rank; d++)
        whole = (size_t)rows->strides[d] % key_count == 0;
    return whole;
}

/* Whether a node is SELECT_V2(condition, x, fill), or if `x_if_false` the same with its choices swapped. */
static bool read_selection(const ln_node *node, bool x_if_false, ln_mask *mask) {
    if (!ln_is(node, LN_OP_SELECT_V2) || !ln_read_scalar(node->in[x_if_false ? 1 : 2], &mask->fill))
        return false;
    mask->is_bool = true;
    mask->hiding_value = x_if_false;
    return true;
}

/* Whether a node turns a bool mask into one that is added, which `mask` then describes. */
static bool makes_added_mask(const ln_node *node, ln_mask *mask) {
    float zero;
    for (size_t i = 0; ln_is(node, LN_OP_SELECT_V2) && i < 2; i++)
        if (ln_read_scalar(node->in[1 + i], &zero) && zero == 0 && read_selection(node, i, mask))
            return true;
    return false;
}

/* To repeat a bool mask, exporters turn it into floats and back. Neither changes which elements are zero. */
static bool keeps_truth(const ln_node *node) {
    float zero;
    return ln_is(node, LN_OP_CAST) ? node->in[0]->type == LINNET_BOOL
                                   : ln_is(node, LN_OP_NOT_EQUAL) && ln_read_scalar(node->in[1], &zero) && zero == 0;
}

static bool step_back_mask(ln_trail *trail, const ln_node *node, ln_mask *mask) {
    if (!node || !(mask->is_bool ? keeps_truth(node) : makes_added_mask(node, mask)))
        return ln_step_back(trail, node);
    *trail = (ln_trail){node->in[0], trail->view, 1};
    return true;
}

/* Follows the mask that `masking` applies, also past nodes that other layers share. Those stay, but the kernel then
 * reads each row just once. */
static bool find_mask(attention *a, const ln_node *masking, ln_tensor *tensor, ln_mask mask) {
    ln_trail trail = {tensor, ln_broadcast_view(&tensor->shape, &masking->out[0]->shape), 1};
    size_t key_count = a->attrs.key_count, length = 0;
    ln_tensor *shared = NULL;
    do {
        if (!shared && !ln_next_on_trail(a->editor, &trail))
            shared = trail.tensor;
        if (trail.tensor->type == (mask.is_bool ? LINNET_BOOL : LINNET_FLOAT32) && !trail.tensor->variable &&
            ln_count(trail.tensor) % key_count == 0 && has_whole_rows(&trail.view, key_count, &mask.rows)) {
            a->inputs[LN_MASK] = trail.tensor;
            a->inputs[LN_MASK_OF_PARTS] = shared;
            a->attrs.mask = mask;
            a->attrs.has_mask = true;
        }
    } while (length++ < LN_LONGEST_TRAIL && step_back_mask(&trail, ln_writer(a->editor, trail.tensor), &mask));
    return a->attrs.has_mask;
}

/* ---- From the softmax back to the first product. All tensors on the way have their elements in one order. ---- */

/* Skips reshapes, and multiplications by constants, which go into `*factor`. Gives the node behind them, or NULL. */
static ln_node *behind_scalings(const ln_editor *editor, ln_tensor *tensor, float *factor) {
    for (size_t length = 0; length < LN_LONGEST_TRAIL; length++) {
        ln_node *node = ln_next_on_trail(editor, &(ln_trail){.tensor = tensor, .reads = 1});
        float next;
        if (node && ln_keeps_bytes(node))
            tensor = node->in[0];
        else if (ln_is_scaling(node, &tensor, &next))
            *factor *= next;
        else
            return node;
    }
    return NULL;
}

static bool read_scores(attention *a, ln_tensor *scores, float factor, product *p) {
    const ln_node *node = behind_scalings(a->editor, scores, &factor);
    a->attrs.cap = 0;
    if (ln_is_plain(node, LN_OP_TANH) && isnormal(factor)) {
        a->attrs.cap = factor;
        factor = 1;
        node = behind_scalings(a->editor, node->in[0], &factor);
    }
    a->attrs.scale = factor;
    return read_product(node, p) && p->columns == a->attrs.key_count;
}

/* `masking` may add the mask to the scores, or choose between them and a constant. They are its first such operand, or
 * the `second`. */
static bool read_masked_scores(attention *a, const ln_node *masking, bool second, product *p) {
    ln_mask mask = {.replaces = !ln_is_plain(masking, LN_OP_ADD)};
    if (mask.replaces && !read_selection(masking, second, &mask))
        return false;
    ln_tensor *scores = masking->in[mask.replaces + second];
    return ln_count(scores) == ln_count(masking->out[0]) && read_scores(a, scores, 1, p) &&
           find_mask(a, masking, masking->in[mask.replaces ? 0 : !second], mask);
}

static bool read_softmax(attention *a, const ln_node *softmax, product *p) {
    float beta = ((const ln_softmax_attrs *)softmax->attrs)->beta, factor = beta;
    if (read_scores(a, softmax->in[0], beta, p))
        return true;
    const ln_node *masking = behind_scalings(a->editor, softmax->in[0], &factor);
    return masking && factor == 1 &&
           (read_masked_scores(a, masking, false, p) || read_masked_scores(a, masking, true, p));
}

/* ---- The whole ---- */

/* The softmax whose output is a product's left factor, row for row; else NULL. */
static const ln_node *softmax_behind(const ln_editor *editor, const product *p) {
    ln_trail trail = p->left;
    const ln_node *node = ln_next_on_trail(editor, &trail);
    for (size_t length = 0; length < LN_LONGEST_TRAIL && ln_step_back(&trail, node); length++)
        node = ln_next_on_trail(editor, &trail);
    bool fits = ln_is_plain(node, LN_OP_SOFTMAX) && ln_view_is_dense(&trail.view) &&
                ln_shape_last(&trail.tensor->shape) == p->depth &&
                ln_count(trail.tensor) / p->depth == p->batches * p->rows;
    return fits ? node : NULL;
}

static linnet_status fuse(ln_editor *editor, ln_node *last) {
    ln_view places;
    product results, scores;
    if (!read_product(ln_behind_reorderings(editor, last, &places), &results))
        return LINNET_OK;
    const ln_node *softmax = softmax_behind(editor, &results);
    if (!softmax && transpose_product(&results, &places))
        softmax = softmax_behind(editor, &results);
    if (!softmax)
        return LINNET_OK;

    attention a = {.editor = editor,
                   .attrs = {.key_count = results.depth, .results = {.starts = places, .depth = results.columns}}};
    if (!ln_take_axis(&a.attrs.results.starts, results.columns, &a.attrs.results.depth_stride) ||
        !read_softmax(&a, softmax, &scores))
        return LINNET_OK;
    find_queries(&a, scores.left, scores.depth);
    find_keys(&a, LN_KEYS, scores.right, scores.depth);
    find_keys(&a, LN_VALUES, results.right, results.columns);
    if (!a.inputs[LN_QUERIES] || !a.inputs[LN_KEYS] || !a.inputs[LN_VALUES] || !isnormal(a.attrs.scale) ||
        !form_groups(&a.attrs, &scores, &results))
        return LINNET_OK;
    return ln_fuse(editor, last, &(ln_fusion){&ln_op_attention, &a.attrs, a.inputs, LN_COUNT(a.inputs)});
}

linnet_status ln_pass_attention(ln_editor *editor) { return ln_rewrite_backwards(editor, fuse); }
