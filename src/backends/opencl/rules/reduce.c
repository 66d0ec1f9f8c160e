/* Reductions, and the operators that normalize rows by one. */
#include "ops/reduce.h"
#include "backends/opencl/lower.h"
#include "ops/softmax.h"

enum { MOST_PARTS = 64, ITEMS_TO_FILL_A_DEVICE = 8192, TERMS_FOR_A_PART = 8 };

/* How many items share an output. Along rows that is what makes neighbours read neighbouring memory; across them it is
 * needed only where the outputs are too few. A core that runs a group item by item gains nothing by either. */
static size_t parts_for(const ln_cl_lowering *l, size_t outputs, size_t terms, bool along_rows) {
    bool serial = ln_cl_has_wide_vectors(l->cl);
    size_t parts = 1, least_terms = serial ? 4096 : TERMS_FOR_A_PART;
    while (parts < MOST_PARTS && terms / (2 * parts) >= least_terms &&
           (along_rows || outputs * parts < ITEMS_TO_FILL_A_DEVICE))
        parts *= 2;
    return parts;
}

void ln_cl_add_reduction(ln_cl_lowering *l, ln_cl_work *work, const ln_shape *shape, uint32_t axes) {
    ln_walk walks[2]; /* Over the kept axes, and over the reduced ones. */
    size_t counts[2] = {1, 1};
    ln_walk_start(&walks[0], 0, 0, 0);
    ln_walk_start(&walks[1], 0, 0, 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        size_t size = (size_t)shape->dims[axis];
        ln_walk_add_dim(&walks[axes >> axis & 1], size, ln_shape_product(shape, axis + 1, shape->rank), 0, 0);
        counts[axes >> axis & 1] *= size;
    }
    ln_cl_reduce *p = &work->params.reduce;
    p->kept = ln_cl_walk_of(l, &walks[0], 1);
    p->reduced = ln_cl_walk_of(l, &walks[1], 1);
    p->outputs = (int)counts[0];
    p->terms = (int)counts[1];
    p->along_rows = walks[1].row.step[0] == 1;
    p->parts = (int)parts_for(l, counts[0], counts[1], p->along_rows);
    work->kernel = &ln_cl_reduce_kernel;
    work->extents[0] = counts[0];
    work->extents[1] = (size_t)p->parts;
    ln_cl_add(l, work);
}

static int operation_of(const ln_node *node) {
    switch (node->op->code) {
    case LN_OP_MEAN:
    case LN_OP_SUM: return LN_CL_SUM;
    case LN_OP_REDUCE_PROD: return LN_CL_PRODUCT;
    case LN_OP_REDUCE_MAX:
    case LN_OP_REDUCE_ANY:
    case LN_OP_ARG_MAX: return LN_CL_GREATEST;
    default: return LN_CL_LEAST;
    }
}

static const char *declines_reduction(const ln_node *node) {
    const ln_tensor *x = node->in[0];
    int operation = operation_of(node);
    bool bytes = operation == LN_CL_SUM
                     ? ln_cl_is_number(x) && ln_count(x) / ln_count(node->out[0]) <= LN_CL_MOST_BYTES_IN_A_SUM
                     : operation != LN_CL_PRODUCT && (ln_cl_is_bytes(x) || x->type == LINNET_BOOL);
    return x->type == LINNET_FLOAT32 || bytes ? NULL : "there is no OpenCL kernel for this reduction on this type";
}

static void lower_reduction(ln_cl_lowering *l, const ln_node *node) {
    const ln_tensor *x = node->in[0], *y = node->out[0];
    ln_cl_work work = {
        .a = ln_cl_read(l, x),
        .y = ln_cl_write(l, y, false),
        .params.reduce = {
            .operation = operation_of(node), .multiplier = 1, .x = ln_cl_stored_steps(x), .clamp = ln_cl_no_clamp(x)}};
    ln_cl_reduce *p = &work.params.reduce;
    if (p->operation == LN_CL_SUM) {
        size_t divisor = ln_is(node, LN_OP_MEAN) ? ln_count(x) / ln_count(y) : 1;
        bool scaled = ln_cl_is_bytes(x);
        p->multiplier =
            ln_multiplier(scaled ? ln_scale(x) : 1, 1, (scaled ? (double)ln_scale(y) : 1) * (double)divisor);
        p->x = ln_cl_steps_of(x);
        p->clamp = ln_cl_clamp_of(y, LN_ACT_NONE);
    }
    if (ln_is(node, LN_OP_ARG_MAX) || ln_is(node, LN_OP_ARG_MIN)) {
        int axis = 0;
        ln_cl_check(l, ln_read_axis(node->in[1], x->shape.rank, &axis, l->err));
        p->index_words = work.y.size / (int)sizeof(int32_t);
        work.y.storage = ln_cl_native(x).storage; /* It plays no part, and so shares the extreme's program. */
        ln_cl_add_reduction(l, &work, &x->shape, UINT32_C(1) << axis);
    } else {
        ln_cl_add_reduction(l, &work, &x->shape, ln_reduced_axes(node));
    }
}

static const char *declines_normalization(const ln_node *node) {
    const ln_tensor *x = node->in[0], *y = node->out[0];
    int exponent;
    /* With a power of two as the scale, as converters give it, one exact reciprocal makes the CPU's multiplier. */
    bool exact = ln_is(node, LN_OP_SOFTMAX) && ln_cl_is_bytes(x) && ln_cl_is_bytes(y) &&
                 frexpf(ln_scale(y), &exponent) == 0.5f && exponent > -32 && exponent < 32;
    return x->type == LINNET_FLOAT32 || exact ? NULL : "its result needs float64, which OpenCL kernels do not use";
}

static void lower_normalization(ln_cl_lowering *l, const ln_node *node) {
    const ln_tensor *x = node->in[0], *y = node->out[0];
    size_t length = ln_shape_last(&x->shape), rows = ln_count(x) / length, parts = parts_for(l, rows, length, true);
    ln_cl_work work = {&ln_cl_normalize_kernel, .a = ln_cl_read(l, x), .y = ln_cl_write(l, y, false),
                       .extents = {rows, parts},
                       .params.normalize = {(int)rows, (int)length, (int)parts, LN_CL_L2_NORMALIZE, 1,
                                            ln_cl_steps_of(x), ln_cl_clamp_of(y, LN_ACT_NONE)}};
    ln_cl_normalize *p = &work.params.normalize;
    if (ln_is(node, LN_OP_LOG_SOFTMAX))
        p->operation = LN_CL_LOG_SOFTMAX;
    if (ln_is(node, LN_OP_SOFTMAX)) {
        p->operation = LN_CL_SOFTMAX;
        p->factor = ln_cl_is_bytes(x) ? 1 / ln_scale(y) : ((const ln_softmax_attrs *)node->attrs)->beta;
    }
    if (ln_cl_is_bytes(x)) {
        int32_t weights[256];
        for (int32_t distance = 0; distance < 256; distance++)
            weights[distance] = ln_softmax_weight(node, distance);
        work.tables = ln_cl_table(l, weights, sizeof weights);
    }
    ln_cl_add(l, &work);
}

const ln_cl_rule ln_cl_reduce_rule = {declines_reduction, lower_reduction};
const ln_cl_rule ln_cl_normalize_rule = {declines_normalization, lower_normalization};
