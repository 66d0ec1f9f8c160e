/* Finds RMS, layer and group normalization over runs of a tensor's elements. With r for 1 / sqrt(variance + epsilon),
 * each exporter has its own way to write (x - mean) * r * gain + bias, such as
 *
 *     (x * r + (0 - r * mean)) * gain + bias
 *     x * (r * gain) + (bias - mean * (r * gain))
 *
 * So this finds an r, takes x from its variance, multiplies the expression out, and compares the terms.
 *
 * Converters put reshapes anywhere, so a tensor counts as what is in front of its reshapes. How it is broadcast on its
 * way to the result is a view, whose walk has an element for each of the result's. */
#include "ops/reduce.h"
#include "ops/transformer.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"
#include "passes/trail.h"

enum { MOST_VISITS = 32 }; /* Of each search. It bounds their depth too. */

typedef struct norm {
    const ln_editor *editor;
    size_t visits;
    ln_tensor *x;
    const ln_node *root; /* It computes r, or if it is a SQRT the inverse of r. */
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

/* If x is read in several shapes, the fused node starts in front of them all. */
static bool is_x(norm *n, ln_tensor *tensor) {
    if (before_reshapes(n, tensor) != before_reshapes(n, n->x))
        return false;
    n->x = tensor == n->x ? tensor : before_reshapes(n, tensor);
    return true;
}

static ln_view view_of_input(const ln_node *node, size_t input) {
    return ln_broadcast_view(&node->in[input]->shape, &node->out[0]->shape);
}

/* Whether each run meets an element of its own. */
static bool is_by_run(const norm *n, ln_view view) {
    size_t stride;
    return ln_take_axis(&view, n->attrs.length, &stride) && (stride == 0 || n->attrs.length == 1) &&
           ln_view_is_dense(&view);
}

/* ---- From r back to x ---- */

/* The length of the runs that a reduction combines; 0 if it does not combine runs. */
static size_t reduced_run(const ln_node *reduction) {
    const ln_shape *shape = &reduction->in[0]->shape;
    uint32_t axes = ln_reduced_axes(reduction);
    size_t length = 1;
    for (int d = shape->rank - 1; d >= 0 && (axes >> d & 1 || shape->dims[d] == 1); d--)
        length *= (size_t)shape->dims[d];
    return length * ln_count(reduction->out[0]) == ln_count(reduction->in[0]) ? length : 0;
}

/* The tensor of whose runs `means` has the means, as a MEAN or as a scaled SUM; NULL if there is none. */
static ln_tensor *averaged_by(const norm *n, ln_tensor *means, size_t *length) {
    const ln_node *node = source_of(n, means);
    ln_tensor *sums;
    float factor;
    bool scaled = ln_is_scaling(node, &sums, &factor);
    if (scaled)
        node = source_of(n, sums);
    if (!ln_is_plain(node, scaled ? LN_OP_SUM : LN_OP_MEAN) || !(*length = reduced_run(node)))
        return NULL;
    return !scaled || factor == 1 / (float)*length ? node->in[0] : NULL;
}

static bool is_mean(norm *n, ln_tensor *tensor, const ln_view *view) {
    size_t length;
    ln_tensor *averaged = averaged_by(n, tensor, &length);
    return averaged && length == n->attrs.length && is_by_run(n, *view) && is_x(n, averaged);
}

/* If input number `mean` of a binary node is the mean of the other, this takes that other as x. */
static bool read_centering(norm *n, const ln_node *node, size_t mean) {
    norm centered = *n;
    const ln_view view = view_of_input(node, mean);
    centered.x = node->in[1 - mean];
    centered.attrs.centers = is_mean(&centered, node->in[mean], &view);
    *n = centered.attrs.centers ? centered : *n;
    return centered.attrs.centers;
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

/* From variance + epsilon, finds x and the attributes that concern it. */
static bool read_variance(norm *n, ln_tensor *sum) {
    ln_tensor *variance, *squares;
    n->attrs.centers = false;
    if (!ln_has_scalar_operand(source_of(n, sum), LN_OP_ADD, &variance, &n->attrs.epsilon) ||
        !(squares = averaged_by(n, variance, &n->attrs.length)))
        return false;
    const ln_node *squaring = source_of(n, squares);
    if (ln_is_plain(squaring, LN_OP_SQUARED_DIFFERENCE))
        return read_centering(n, squaring, 1) || read_centering(n, squaring, 0);
    if (!read_square(n, squaring))
        return false;
    const ln_node *difference = source_of(n, n->x);
    if (ln_is_plain(difference, LN_OP_SUB))
        read_centering(n, difference, 1);
    return true;
}

static bool is_arithmetic(const ln_node *node) {
    return ln_is_plain(node, LN_OP_ADD) || ln_is_plain(node, LN_OP_SUB) || ln_is_plain(node, LN_OP_MUL) ||
           ln_is_plain(node, LN_OP_DIV) || ln_is_plain(node, LN_OP_NEG);
}

/* Searches an expression for r. */
static bool find_root(norm *n, const ln_node *node) {
    ln_tensor *base;
    float exponent;
    n->root = node;
    if (ln_is_plain(node, LN_OP_RSQRT) || ln_is_plain(node, LN_OP_SQRT))
        return read_variance(n, node->in[0]);
    if (ln_has_scalar_operand(node, LN_OP_POW, &base, &exponent))
        return exponent == -0.5f && read_variance(n, base);
    if (!is_arithmetic(node) || ++n->visits > MOST_VISITS)
        return false;
    /* The later input first: the earlier one may be x, with the normalizations of other layers in it. */
    const ln_node *first = source_of(n, node->in[0]), *last = source_of(n, node->in[node->in_count - 1]);
    bool swapped = first && (!last || first > last);
    return find_root(n, swapped ? first : last) || find_root(n, swapped ? last : first);
}

/* ---- Multiplying out ---- */

enum { X = 1, MEAN = 2, R = 4, MOST_TERMS = 3 };

/* A number, times some of x, the mean and r, and perhaps times a tensor of weights. */
typedef struct term {
    float number;
    unsigned factors;
    ln_tensor *weights;
    ln_weight_layout layout;
} term;

typedef struct polynomial {
    size_t count;
    term terms[MOST_TERMS];
} polynomial;

static bool append(polynomial *sum, term t) {
    if (t.number == 0 && !t.factors && !t.weights)
        return true;
    if (sum->count == MOST_TERMS)
        return false;
    sum->terms[sum->count++] = t;
    return true;
}

/* Adds a * b to a sum. False if some term would have a factor twice. */
static bool add_product(polynomial *sum, const polynomial *a, const polynomial *b) {
    for (const term *s = a->terms; s < a->terms + a->count; s++)
        for (const term *t = b->terms; t < b->terms + b->count; t++) {
            term product = s->weights ? *s : *t;
            product.number = s->number * t->number;
            product.factors = s->factors | t->factors;
            if (s->factors & t->factors || (s->weights && t->weights) || !append(sum, product))
                return false;
        }
    return true;
}

static polynomial single(float number, unsigned factors) { return (polynomial){1, {{number, factors, NULL, {0}}}}; }

/* Weights must have an element for each place in a run, or one for each of equal pieces of the runs. */
static bool lay_out_weights(const norm *n, ln_view view, size_t count, ln_weight_layout *layout) {
    size_t stride;
    view = ln_simplified_view(&view);
    *layout = (ln_weight_layout){count, view.rank && !view.strides[view.rank - 1] ? ln_inner_extent(&view) : 1};
    return (layout->piece == 1 ? count == n->attrs.length : n->attrs.length % layout->piece == 0) &&
           ln_take_axis(&view, layout->piece, &stride) && ln_take_axis(&view, count, &stride) && stride == 1;
}

static bool expand(norm *n, ln_tensor *tensor, const ln_view *view, polynomial *result);

static bool expand_input(norm *n, const ln_node *node, size_t input, ln_view view, polynomial *result) {
    const ln_view broadcast = view_of_input(node, input);
    if (!ln_compose_views(&view, &broadcast))
        return false;
    bool divides = ln_is(node, LN_OP_DIV) && input == 1, inverts = ln_is(n->root, LN_OP_SQRT);
    if (source_of(n, node->in[input]) != n->root)
        return !divides && expand(n, node->in[input], &view, result);
    *result = single(1, R);
    return divides == inverts && is_by_run(n, view);
}

static bool expand_node(norm *n, const ln_node *node, const ln_view *view, polynomial *result) {
    const polynomial one = single(1, 0), minus_one = single(-1, 0);
    polynomial a, b = minus_one;
    if (!is_arithmetic(node) || ++n->visits > MOST_VISITS || !expand_input(n, node, 0, *view, &a) ||
        (node->in_count == 2 && !expand_input(n, node, 1, *view, &b)))
        return false;
    result->count = 0;
    if (ln_is(node, LN_OP_ADD) || ln_is(node, LN_OP_SUB))
        return add_product(result, &a, &one) && add_product(result, &b, ln_is(node, LN_OP_ADD) ? &one : &minus_one);
    return add_product(result, &a, &b);
}

static bool has_factors(const polynomial *p) {
    unsigned factors = 0;
    for (size_t i = 0; i < p->count; i++)
        factors |= p->terms[i].factors;
    return factors;
}

/* Whatever has nothing to do with x is taken whole, as weights. */
static bool expand(norm *n, ln_tensor *tensor, const ln_view *view, polynomial *result) {
    *result = single(1, 0);
    term *only = result->terms;
    if (ln_read_scalar(tensor, &only->number))
        return true;
    only->factors = ln_view_is_dense(view) && is_x(n, tensor) ? X : is_mean(n, tensor, view) ? MEAN : 0;
    if (only->factors)
        return true;
    polynomial expanded;
    if (expand_node(n, source_of(n, tensor), view, &expanded) && has_factors(&expanded)) {
        *result = expanded;
        return true;
    }
    only->weights = before_reshapes(n, tensor);
    return lay_out_weights(n, *view, ln_count(tensor), &only->layout);
}

/* ---- Comparing ---- */

/* NULL if there is no term with these factors and that number. */
static const term *term_of(const polynomial *p, float number, unsigned factors) {
    for (const term *t = p->terms; t < p->terms + p->count; t++)
        if (t->number == number && t->factors == factors)
            return t;
    return NULL;
}

static bool lie_alike(const term *a, const term *b) {
    return a->layout.count == b->layout.count && a->layout.piece == b->layout.piece;
}

static linnet_status fuse(ln_editor *editor, ln_node *last) {
    norm n = {.editor = editor};
    if (!is_arithmetic(last) || !ln_count(last->out[0]) || !find_root(&n, last))
        return LINNET_OK;
    const ln_view whole = ln_dense_view(&last->out[0]->shape);
    polynomial p;
    n.visits = 0;
    if (!expand_node(&n, last, &whole, &p) || ln_count(n.x) != ln_count(last->out[0]))
        return LINNET_OK;

    const term *scaled = term_of(&p, 1, X | R), *shift = term_of(&p, -1, MEAN | R), *bias = term_of(&p, 1, 0);
    if (!scaled || (shift != NULL) != n.attrs.centers || p.count != 1u + (shift != NULL) + (bias != NULL) ||
        (shift && (shift->weights != scaled->weights || !lie_alike(shift, scaled))) ||
        (bias && (!bias->weights || (scaled->weights && !lie_alike(bias, scaled)))))
        return LINNET_OK;
    n.attrs.weights = bias ? bias->layout : scaled->layout;
    ln_tensor *inputs[] = {n.x, scaled->weights, bias ? bias->weights : NULL};
    return ln_fuse(editor, last, &(ln_fusion){&ln_op_normalization, &n.attrs, inputs, LN_COUNT(inputs)});
}

linnet_status ln_pass_normalizations(ln_editor *editor) { return ln_rewrite_backwards(editor, fuse); }
