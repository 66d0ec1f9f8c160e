/* Finds RMS, layer and group normalization over a tensor's last axes. With r for 1 / sqrt(variance + epsilon), they are
 * written in these ways, and the first three may be followed by a gain and a bias:
 *
 *     x * r                                            RMS
 *     (x - mean) * r                                   the textbook's
 *     x * r + (0 - r * mean)                           PyTorch's exporter
 *     x * (r * gain) + (bias - mean * (r * gain))      Keras
 *
 * The mean and r are statistics: they have one value for each run of x. Converters put reshapes anywhere, so a tensor
 * counts as what is in front of its reshapes, and shapes matter only where a node broadcasts. */
#include "ops/reduce.h"
#include "ops/transformer.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"
#include "passes/trail.h"

typedef struct norm {
    const ln_editor *editor;
    ln_tensor *x, *gain, *bias;
    ln_tensor *mean; /* NULL for RMS. */
    ln_normalization_attrs attrs;
} norm;

static ln_tensor *before_reshapes(const norm *n, ln_tensor *tensor) {
    const ln_node *node;
    for (size_t i = 0; i < LN_LONGEST_TRAIL && (node = ln_writer(n->editor, tensor)) && ln_keeps_bytes(node); i++)
        tensor = node->in[0];
    return tensor;
}

static const ln_node *source_of(const norm *n, ln_tensor *tensor) {
    return ln_writer(n->editor, before_reshapes(n, tensor));
}

static bool are_alike(const norm *n, ln_tensor *a, ln_tensor *b) {
    return before_reshapes(n, a) == before_reshapes(n, b);
}

/* If x is read in several shapes, the fused node starts in front of them all. */
static bool is_x(norm *n, ln_tensor *tensor) {
    if (!are_alike(n, tensor, n->x))
        return false;
    n->x = tensor == n->x ? tensor : before_reshapes(n, tensor);
    return true;
}

/* ---- How an input of a binary node is broadcast ---- */

/* Whether each run of the output meets an element of its own. */
static bool is_by_run(const norm *n, const ln_node *node, size_t input) {
    ln_view view = ln_broadcast_view(&node->in[input]->shape, &node->out[0]->shape);
    size_t stride;
    return ln_take_axis(&view, n->attrs.length, &stride) && (stride == 0 || n->attrs.length == 1) &&
           ln_view_is_dense(&view);
}

/* Whether every run of the output meets all of it. */
static bool is_by_place_in_run(const norm *n, const ln_node *node, size_t input) {
    ln_view view = ln_broadcast_view(&node->in[input]->shape, &node->out[0]->shape);
    size_t stride;
    return ln_count(node->in[input]) == n->attrs.length && ln_take_axis(&view, n->attrs.length, &stride) && stride == 1;
}

/* ---- Statistics ---- */

/* The length of the runs that a reduction combines; 0 if it does not combine runs. */
static size_t reduced_run(const ln_node *reduction) {
    const ln_shape *shape = &reduction->in[0]->shape;
    uint32_t axes = ln_reduced_axes(reduction);
    size_t length = 1;
    for (int d = shape->rank - 1; d >= 0 && (axes >> d & 1 || shape->dims[d] == 1); d--)
        length *= (size_t)shape->dims[d];
    return length * ln_count(reduction->out[0]) == ln_count(reduction->in[0]) ? length : 0;
}

/* The tensor whose means over runs a statistic has, as a MEAN or as a scaled SUM; NULL if it has none. */
static ln_tensor *averaged_by(const norm *n, ln_tensor *statistic, size_t *length) {
    const ln_node *node = source_of(n, statistic);
    ln_tensor *sum;
    float factor;
    bool scaled = ln_is_scaling(node, &sum, &factor);
    if (scaled)
        node = source_of(n, sum);
    if (!ln_is_plain(node, scaled ? LN_OP_SUM : LN_OP_MEAN) || !(*length = reduced_run(node)))
        return NULL;
    return !scaled || factor == 1 / (float)*length ? node->in[0] : NULL;
}

/* If a binary node's input number `input` is the mean of its other input, this takes those as the norm's. */
static bool read_mean(norm *n, const ln_node *node, size_t input) {
    size_t length;
    ln_tensor *x = averaged_by(n, node->in[input], &length);
    if (!x || length != n->attrs.length || !are_alike(n, x, node->in[1 - input]) || !is_by_run(n, node, input))
        return false;
    n->x = x;
    n->mean = node->in[input];
    return is_x(n, node->in[1 - input]);
}

/* If a node squares a tensor, this takes that as x. */
static bool read_square(norm *n, const ln_node *node) {
    float exponent;
    if (ln_has_scalar_operand(node, LN_OP_POW, &n->x, &exponent))
        return exponent == 2;
    if (!ln_is_plain(node, LN_OP_SQUARE) && !ln_is_plain(node, LN_OP_MUL))
        return false;
    n->x = node->in[0];
    return ln_count(n->x) == ln_count(node->out[0]) && is_x(n, node->in[node->in_count - 1]);
}

/* From variance + epsilon, finds x, and its mean if that is taken off. */
static bool read_variance(norm *n, ln_tensor *sum) {
    ln_tensor *variance, *squares;
    n->mean = n->gain = n->bias = NULL;
    if (!ln_has_scalar_operand(source_of(n, sum), LN_OP_ADD, &variance, &n->attrs.epsilon) ||
        !(squares = averaged_by(n, variance, &n->attrs.length)))
        return false;
    const ln_node *squaring = source_of(n, squares);
    if (ln_is_plain(squaring, LN_OP_SQUARED_DIFFERENCE))
        return read_mean(n, squaring, 1) || read_mean(n, squaring, 0);
    if (!read_square(n, squaring))
        return false;
    const ln_node *centering = source_of(n, n->x);
    if (ln_is_plain(centering, LN_OP_SUB))
        read_mean(n, centering, 1);
    return true;
}

/* Whether a binary node's input number `input` is r. */
static bool read_factor(norm *n, const ln_node *node, size_t input) {
    const ln_node *root = source_of(n, node->in[input]);
    ln_tensor *sum = NULL;
    float exponent;
    if (ln_is_plain(root, LN_OP_RSQRT))
        sum = root->in[0];
    else if (!ln_has_scalar_operand(root, LN_OP_POW, &sum, &exponent) || exponent != -0.5f)
        return false;
    return read_variance(n, sum) && is_by_run(n, node, input);
}

/* ---- The ways to write it ---- */

/* Whether a tensor is x, less its mean if the variance has that taken off. */
static bool is_centered(norm *n, ln_tensor *tensor) {
    if (!n->mean)
        return is_x(n, tensor);
    const ln_node *sub = source_of(n, tensor);
    norm again = *n;
    return ln_is_plain(sub, LN_OP_SUB) && read_mean(&again, sub, 1) && is_x(n, again.x);
}

/* x * r or (x - mean) * r, also as a quotient. */
static bool read_product(norm *n, const ln_node *node) {
    if (ln_is_plain(node, LN_OP_DIV)) {
        const ln_node *root = source_of(n, node->in[1]);
        return ln_is_plain(root, LN_OP_SQRT) && read_variance(n, root->in[0]) && is_by_run(n, node, 1) &&
               is_centered(n, node->in[0]);
    }
    for (size_t i = 0; ln_is_plain(node, LN_OP_MUL) && i < 2; i++)
        if (read_factor(n, node, i) && is_centered(n, node->in[1 - i]))
            return true;
    return false;
}

/* Whether a product's input number `input` is r, or r * gain with an element for each of x's. */
static bool read_multiplier(norm *n, const ln_node *product, size_t input) {
    if (read_factor(n, product, input))
        return true;
    const ln_node *mul = source_of(n, product->in[input]);
    for (size_t i = 0; ln_is_plain(mul, LN_OP_MUL) && i < 2; i++)
        if (read_factor(n, mul, i) && is_by_place_in_run(n, mul, 1 - i)) {
            n->gain = mul->in[1 - i];
            return true;
        }
    return false;
}

/* Whether a tensor is mean * multiplier. Without a gain, that is a statistic. */
static bool is_scaled_mean(const norm *n, ln_tensor *tensor, ln_tensor *multiplier) {
    const ln_node *mul = source_of(n, tensor);
    for (size_t i = 0; n->mean && ln_is_plain(mul, LN_OP_MUL) && i < 2; i++)
        if (are_alike(n, mul->in[i], n->mean) && are_alike(n, mul->in[1 - i], multiplier))
            return ln_count(tensor) == ln_count(multiplier) && (!n->gain || is_by_run(n, mul, i));
    return false;
}

/* Whether a sum's input number `input` is 0 - mean * multiplier, or the same with a bias. */
static bool read_shift(norm *n, const ln_node *add, size_t input, ln_tensor *multiplier) {
    const ln_node *sub = source_of(n, add->in[input]);
    float zero;
    if (!ln_is_plain(sub, LN_OP_SUB) || !is_scaled_mean(n, sub->in[1], multiplier))
        return false;
    if (ln_read_scalar(sub->in[0], &zero) && zero == 0)
        return n->gain || is_by_run(n, add, input);
    n->bias = sub->in[0];
    return is_by_place_in_run(n, sub, 0) && (n->gain || is_by_run(n, sub, 1));
}

/* x * multiplier + shift. */
static bool read_sum(norm *n, const ln_node *add) {
    for (size_t i = 0; ln_is_plain(add, LN_OP_ADD) && i < 2; i++) {
        const ln_node *mul = source_of(n, add->in[i]);
        for (size_t j = 0; ln_is_plain(mul, LN_OP_MUL) && j < 2; j++)
            if (read_multiplier(n, mul, j) && is_x(n, mul->in[1 - j]) && read_shift(n, add, 1 - i, mul->in[j]))
                return true;
    }
    return false;
}

static bool read_bare_norm(norm *n, const ln_node *node) { return read_product(n, node) || read_sum(n, node); }

static bool read_norm_with_gain(norm *n, const ln_node *node) {
    for (size_t i = 0; ln_is_plain(node, LN_OP_MUL) && i < 2; i++)
        if (read_bare_norm(n, source_of(n, node->in[i])) && !n->gain && !n->bias &&
            is_by_place_in_run(n, node, 1 - i)) {
            n->gain = node->in[1 - i];
            return true;
        }
    return read_bare_norm(n, node);
}

/* With one run, a residual has the shape of a bias, and is taken for one. */
static bool read_norm(norm *n, const ln_node *node) {
    for (size_t i = 0; ln_is_plain(node, LN_OP_ADD) && i < 2; i++)
        if (read_norm_with_gain(n, source_of(n, node->in[i])) && !n->bias && is_by_place_in_run(n, node, 1 - i)) {
            n->bias = node->in[1 - i];
            return true;
        }
    return read_norm_with_gain(n, node);
}

/* Broadcasting only adds elements. So if the result has as many as x, no node on the way has repeated x. */
static linnet_status fuse(ln_editor *editor, ln_node *last) {
    norm n = {.editor = editor};
    if (last->out_count != 1 || !ln_count(last->out[0]) || !read_norm(&n, last) ||
        ln_count(n.x) != ln_count(last->out[0]))
        return LINNET_OK;
    n.attrs.centers = n.mean;
    ln_tensor *inputs[] = {n.x, n.gain, n.bias};
    return ln_fuse(editor, last, &(ln_fusion){&ln_op_normalization, &n.attrs, inputs, LN_COUNT(inputs)});
}

linnet_status ln_pass_normalizations(ln_editor *editor) { return ln_rewrite_backwards(editor, fuse); }
