/* Finds rotary embedding, in the two ways that it is written for a vector x with a low and a high half:
 *
 *     x * cosines + join(-high, low) * sines
 *     join(low * cosines - high * sines, high * cosines + low * sines) */
#include "ops/quant.h"
#include "ops/transformer.h"
#include "passes/arithmetic.h"
#include "passes/passes.h"
#include "passes/trail.h"

enum { LOW, HIGH };

typedef struct rotation {
    ln_tensor *x, *cosines, *sines;
    size_t reads; /* Of x. */
    bool tables_have_halves;
} rotation;

/* The tensor of which this one is a half along the last axis; NULL if it is none. */
static ln_tensor *whole_of(const ln_editor *editor, const ln_tensor *half, size_t which) {
    const ln_node *node = ln_writer(editor, half);
    const ln_tensor *whole;
    ln_view view;
    size_t length = ln_shape_last(&half->shape), stride;
    if (!node || !(node->op->traits & LN_SELECTS) || !ln_view_of(node, node->out[0] != half, &view, &whole) ||
        node->out_count > 2 || ln_shape_last(&whole->shape) != 2 * length || ln_count(whole) != 2 * ln_count(half))
        return NULL;
    bool rows_in_order = ln_take_axis(&view, length, &stride) && stride == 1 &&
                         (view.rank == 0 || (view.rank == 1 && (size_t)view.strides[0] == 2 * length));
    return rows_in_order && view.offset == which * length ? (ln_tensor *)whole : NULL;
}

static bool joins_two_halves(const ln_node *node) {
    return ln_is_plain(node, LN_OP_CONCATENATION) && node->in_count == 2 &&
           ((const ln_join_attrs *)node->attrs)->activation == LN_ACT_NONE &&
           ln_join_axis(node) == node->out[0]->shape.rank - 1 && ln_count(node->in[0]) == ln_count(node->in[1]);
}

/* If `product` is `factor` times another tensor, and `factor` is not broadcast, that other tensor; else NULL. */
static ln_tensor *other_factor(const ln_editor *editor, const ln_tensor *product, const ln_tensor *factor) {
    const ln_node *mul = ln_writer(editor, product);
    if (!ln_is_plain(mul, LN_OP_MUL) || ln_count(product) != ln_count(factor))
        return NULL;
    return mul->in[0] == factor ? mul->in[1] : mul->in[1] == factor ? mul->in[0] : NULL;
}

/* The x of join(-high, low); NULL for any other tensor. */
static ln_tensor *turned_from(const ln_editor *editor, const ln_tensor *turned) {
    const ln_node *join = ln_writer(editor, turned);
    ln_tensor *high;
    float factor;
    if (!joins_two_halves(join) || !ln_is_scaling(ln_writer(editor, join->in[0]), &high, &factor) || factor != -1)
        return NULL;
    ln_tensor *x = whole_of(editor, high, HIGH);
    return x == whole_of(editor, join->in[1], LOW) ? x : NULL;
}

static bool read_sum(const ln_editor *editor, const ln_node *add, rotation *r) {
    for (size_t i = 0; ln_is_plain(add, LN_OP_ADD) && i < 2; i++) {
        const ln_node *mul = ln_writer(editor, add->in[i]);
        for (size_t j = 0; ln_is_plain(mul, LN_OP_MUL) && j < 2; j++) {
            ln_tensor *x = turned_from(editor, mul->in[j]);
            if (!x)
                continue;
            *r = (rotation){x, other_factor(editor, add->in[1 - i], x), mul->in[1 - j], 3, true};
            return r->cosines;
        }
    }
    return false;
}

/* The factor of a product that is the given half of some tensor; else NULL. */
static ln_tensor *half_in(const ln_editor *editor, const ln_tensor *product, size_t which) {
    const ln_node *mul = ln_writer(editor, product);
    for (size_t i = 0; ln_is_plain(mul, LN_OP_MUL) && i < 2; i++)
        if (whole_of(editor, mul->in[i], which) && ln_count(mul->in[i]) == ln_count(product))
            return mul->in[i];
    return NULL;
}

static bool read_join(const ln_editor *editor, const ln_node *join, rotation *r) {
    if (!joins_two_halves(join))
        return false;
    const ln_node *sub = ln_writer(editor, join->in[0]), *add = ln_writer(editor, join->in[1]);
    if (!ln_is_plain(sub, LN_OP_SUB) || !ln_is_plain(add, LN_OP_ADD))
        return false;
    const ln_tensor *low = half_in(editor, sub->in[0], LOW), *high = half_in(editor, sub->in[1], HIGH);
    if (!low || !high)
        return false;
    *r = (rotation){whole_of(editor, low, LOW), other_factor(editor, sub->in[0], low),
                    other_factor(editor, sub->in[1], high), 2, false};
    for (size_t i = 0; i < 2; i++)
        if (other_factor(editor, add->in[i], high) == r->cosines &&
            other_factor(editor, add->in[1 - i], low) == r->sines)
            return whole_of(editor, high, HIGH) == r->x;
    return false;
}

static bool has_dense_rows(const ln_view *view, size_t length, ln_view *starts) {
    size_t stride;
    ln_view rest = *view;
    if (!ln_take_axis(&rest, length, &stride) || stride != 1)
        return false;
    *starts = rest;
    return true;
}

static bool lay_out_table(const ln_tensor *table, ln_shape shape, size_t length, ln_view *starts) {
    shape.dims[shape.rank - 1] = (int32_t)length;
    ln_view view = ln_broadcast_view(&table->shape, &shape);
    return has_dense_rows(&view, length, starts);
}

/* Gives the furthest tensor from which the vectors can be read. */
static ln_tensor *find_vectors(const ln_editor *editor, const rotation *r, size_t length, ln_view *starts) {
    ln_trail trail = ln_start_trail(r->x, r->reads);
    ln_tensor *found = NULL;
    size_t steps = 0;
    do {
        if (has_dense_rows(&trail.view, length, starts))
            found = trail.tensor;
    } while (steps++ < LN_LONGEST_TRAIL && ln_step_back(&trail, ln_next_on_trail(editor, &trail)));
    return found;
}

static linnet_status fuse(ln_editor *editor, ln_node *last) {
    ln_view places;
    rotation r;
    const ln_node *node = ln_behind_reorderings(editor, last, &places);
    if (!node || !(read_sum(editor, node, &r) || read_join(editor, node, &r)))
        return LINNET_OK;
    const ln_shape *shape = &node->out[0]->shape;
    if (!ln_shape_equal(shape, &r.x->shape))
        return LINNET_OK;
    size_t length = ln_shape_last(shape), table_length = r.tables_have_halves ? length : length / 2;
    ln_rotary_attrs attrs = {ln_count(r.x) / length, length / 2, r.tables_have_halves, {{0}}};
    ln_tensor *inputs[] = {find_vectors(editor, &r, length, &attrs.starts[LN_ROTATED]), r.cosines, r.sines};
    if (!lay_out_table(r.cosines, *shape, table_length, &attrs.starts[LN_COSINES]) ||
        !lay_out_table(r.sines, *shape, table_length, &attrs.starts[LN_SINES]) ||
        !has_dense_rows(&places, length, &attrs.starts[LN_ROTARY_RESULT]))
        return LINNET_OK;
    return ln_fuse(editor, last, &(ln_fusion){&ln_op_rotary, &attrs, inputs, LN_COUNT(inputs)});
}

linnet_status ln_pass_rotary(ln_editor *editor) { return ln_rewrite_backwards(editor, fuse); }
