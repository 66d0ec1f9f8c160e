/* INSTANCE_NORM and RMS_NORM, as reductions and element-wise steps. */
#include "backends/cpu/lower.h"
#include "ops/circle.h"

static const char *declines(const ln_node *node) {
    return ln_is(node, LN_OP_RMS_NORM) || node->in[0]->shape.rank == 4
               ? NULL
               : "there is no CPU kernel for channels that come first";
}

static const ln_row_params unbounded = {.range = {-INFINITY, INFINITY}};

/* Replaces the first operand with the result, which has the shape of `like`. */
static linnet_status apply(ln_lowering *l, ln_row_op op, ln_value *value, const ln_value *other, const ln_value *like) {
    const ln_value in[] = {*value, other ? *other : *value};
    LN_TRY(ln_new_value(l, like->pixels, like->channels, sizeof(float), value));
    return ln_add_broadcast(l, op, &unbounded, in, other ? 2 : 1, value);
}

/* Of each row for RMS_NORM, else of each picture's columns. */
static linnet_status take_mean(ln_lowering *l, const ln_node *node, ln_value *value) {
    const ln_value in = *value;
    if (ln_is(node, LN_OP_INSTANCE_NORM)) {
        LN_TRY(ln_new_value(l, (size_t)node->in[0]->shape.dims[0], in.channels, in.size, value));
        return ln_add_column_reduction(l, node, LN_COMBINE_SUM, true, LN_ACT_NONE, in, value);
    }
    LN_TRY(ln_new_value(l, in.pixels, 1, in.size, value));
    return ln_add_row_step(l, "reduce rows f32", l->kernels->rows[LN_ROW_SUM],
                           &(ln_row_params){.alpha = 1 / (float)in.channels}, &in, value, 2);
}

static linnet_status read_row(ln_lowering *l, const ln_tensor *tensor, ln_value *row) {
    LN_TRY(ln_read_dense(l, tensor, row));
    *row = ln_with_channels(*row, ln_count(tensor));
    return LINNET_OK;
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_norm_attrs *attrs = node->attrs;
    ln_value x, factor, operand, out;
    LN_TRY(ln_read_value(l, node->in[0], &x));
    const ln_value whole = x;
    if (ln_is(node, LN_OP_INSTANCE_NORM)) {
        operand = x;
        LN_TRY(take_mean(l, node, &operand));
        LN_TRY(apply(l, LN_ROW_SUB, &x, &operand, &whole));
    }
    factor = x;
    LN_TRY(apply(l, LN_ROW_SQUARE, &factor, NULL, &whole));
    LN_TRY(take_mean(l, node, &factor));
    const ln_value reduced = factor;
    LN_TRY(ln_fixed_value(l, &attrs->epsilon, sizeof attrs->epsilon, &operand));
    operand.size = sizeof attrs->epsilon;
    operand.channels = 1;
    LN_TRY(apply(l, LN_ROW_ADD, &factor, &operand, &reduced));
    LN_TRY(apply(l, LN_ROW_RSQRT, &factor, NULL, &reduced));
    LN_TRY(apply(l, LN_ROW_MUL, &x, &factor, &whole));

    const ln_tensor *beta = ln_input(node, 2);
    LN_TRY(read_row(l, node->in[1], &operand));
    if (beta) {
        LN_TRY(apply(l, LN_ROW_MUL, &x, &operand, &whole));
        LN_TRY(read_row(l, beta, &operand));
    }
    LN_TRY(ln_write_value(l, node->out[0], &out));
    return ln_add_broadcast(l, beta ? LN_ROW_ADD : LN_ROW_MUL,
                            &(ln_row_params){.range = ln_activation_range(attrs->activation)},
                            (const ln_value[]){x, operand}, 2, &out);
}

const ln_rule ln_norm_rule = {declines, lower, NULL};
