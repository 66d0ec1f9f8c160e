/* CUMSUM. A pixel spans the axis and all later dims. Floats are summed in float64. */
#include "backends/cpu/lower.h"
#include "ops/movement.h"
#include "ops/scan.h"

enum { FEWEST_COLUMNS_FOR_VECTORS = 4 };

typedef struct cumsum_step {
    ln_step step;
    ln_cumsum_attrs attrs;
    size_t inner;
    bool reals;
} cumsum_step;

/* Two terms at a time, which halves the chain of additions that wait for each other. */
static void sum_floats(float *out, const float *in, ptrdiff_t step, ptrdiff_t count) {
    double sum = 0;
    ptrdiff_t i = 0;
    for (; i + 1 < count; i += 2) {
        const double first = in[i * step], both = first + in[(i + 1) * step];
        out[i * step] = (float)(sum + first);
        sum += both;
        out[(i + 1) * step] = (float)sum;
    }
    if (i < count)
        out[i * step] = (float)(sum + in[i * step]);
}

static void sum_words(uint32_t *out, const uint32_t *in, ptrdiff_t step, ptrdiff_t count) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++)
        out[i * step] = sum += in[i * step];
}

static void sum_longs(uint64_t *out, const uint64_t *in, ptrdiff_t step, ptrdiff_t count) {
    uint64_t sum = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        out[i * step] = sum += in[i * step];
}

static void sum_column(const ln_running_sums *s, size_t column, size_t size) {
    const ptrdiff_t step = size == sizeof(uint32_t) ? s->step / 4 : s->step / 8, count = (ptrdiff_t)s->rows;
    const void *in = s->in + column * size;
    void *out = s->out + column * size;
    if (s->reals)
        sum_floats(out, in, step, count);
    else if (size == sizeof(uint32_t))
        sum_words(out, in, step, count);
    else
        sum_longs(out, in, step, count);
}

static void run(const ln_step *step, const ln_tile *tile) {
    const cumsum_step *cumsum = (const cumsum_step *)step;
    const size_t size = step->out.size, pitch = cumsum->inner * size, length = step->channels / cumsum->inner;
    const size_t start = cumsum->attrs.reverse ? (length - 1) * pitch : 0;
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++) {
        ln_running_sums sums = {.in = ln_source_at(tile->in[0], pixel) + start,
                                .out = ln_target_from(tile->out, pixel).data + start,
                                .step = cumsum->attrs.reverse ? -(ptrdiff_t)pitch : (ptrdiff_t)pitch,
                                .rows = length,
                                .columns = cumsum->inner,
                                .reals = cumsum->reals};
        if (cumsum->attrs.exclusive) { /* The same sums, one row later. */
            memset(sums.out, 0, pitch);
            sums.out += --sums.rows ? sums.step : 0;
        }
        if (size == sizeof(float) && sums.columns >= FEWEST_COLUMNS_FOR_VECTORS)
            step->kernels->lines.running_sums(&sums);
        else
            for (size_t column = 0; column < sums.columns; column++)
                sum_column(&sums, column, size);
    }
}

static const char *declines(const ln_node *node) {
    if (!node->in[1]->constant)
        return "the axis is not constant";
    return ln_type_in(node->in[0]->type, LN_TYPE(FLOAT32) | LN_INDEX_TYPES) ? NULL
                                                                            : "there is no CPU kernel for this type";
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_shape *shape = &node->in[0]->shape;
    int axis;
    ln_value in, out;
    LN_TRY(ln_read_axis(node->in[1], shape->rank, &axis, l->err));
    LN_TRY(ln_read_dense(l, node->in[0], &in));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    out = ln_with_channels(out, ln_shape_product(shape, axis, shape->rank));
    cumsum_step *cumsum;
    LN_ADD_STEP(cumsum, l, "running sums", run, &out);
    cumsum->attrs = *(const ln_cumsum_attrs *)node->attrs;
    cumsum->inner = ln_shape_product(shape, axis + 1, shape->rank);
    cumsum->reals = node->in[0]->type == LINNET_FLOAT32;
    cumsum->step.in[0] = (ln_operand){ln_with_channels(in, out.channels), LN_SAME_PIXELS, false};
    cumsum->step.cycles = (double)ln_count(node->in[0]);
    return LINNET_OK;
}

const ln_rule ln_cumsum_rule = {declines, lower, NULL};
