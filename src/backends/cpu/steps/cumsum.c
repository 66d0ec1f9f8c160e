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

/* Sums one line of elements that are `step` apart. */
typedef void line_function(void *out, const void *in, ptrdiff_t step, ptrdiff_t count);

/* Two terms at a time, which halves the chain of additions that wait for each other. */
static inline void sum_floats(void *to, const void *from, ptrdiff_t step, ptrdiff_t count) {
    const float *in = from;
    float *out = to;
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

static inline void sum_words(void *out, const void *in, ptrdiff_t step, ptrdiff_t count) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++)
        ((uint32_t *)out)[i * step] = sum += ((const uint32_t *)in)[i * step];
}

static inline void sum_longs(void *out, const void *in, ptrdiff_t step, ptrdiff_t count) {
    uint64_t sum = 0;
#pragma GCC unroll 2
    for (ptrdiff_t i = 0; i < count; i++)
        ((uint64_t *)out)[i * step] = sum += ((const uint64_t *)in)[i * step];
}

/* Lines may be too short to pay for a call each, so this is expanded for each type. */
static inline __attribute__((always_inline)) void sum_lines(const ln_running_sums *sums, size_t pixels, size_t pitch,
                                                            size_t size, line_function *sum_line) {
    const ln_running_sums s = *sums;
    for (size_t first = 0; first < pixels * pitch; first += pitch)
        for (size_t at = first; at < first + s.columns * size; at += size)
            sum_line(s.out + at, s.in + at, s.step / (ptrdiff_t)size, (ptrdiff_t)s.rows);
}

static void run(const ln_step *step, const ln_tile *tile) {
    const cumsum_step *cumsum = (const cumsum_step *)step;
    const size_t size = step->out.size, row_bytes = cumsum->inner * size, length = step->channels / cumsum->inner;
    const size_t pixels = ln_length(tile->pixels), pitch = length * row_bytes;
    const size_t start = cumsum->attrs.reverse ? pitch - row_bytes : 0;
    ln_running_sums sums = {.in = ln_source_at(tile->in[0], tile->pixels.first) + start,
                            .out = ln_target_from(tile->out, tile->pixels.first).data + start,
                            .step = cumsum->attrs.reverse ? -(ptrdiff_t)row_bytes : (ptrdiff_t)row_bytes,
                            .rows = length,
                            .columns = cumsum->inner,
                            .reals = cumsum->reals};
    if (cumsum->attrs.exclusive) { /* The same sums, one row later. */
        for (size_t i = 0; i < pixels; i++)
            memset(sums.out + i * pitch, 0, row_bytes);
        sums.out += --sums.rows ? sums.step : 0;
    }
    if (size == sizeof(uint64_t))
        sum_lines(&sums, pixels, pitch, sizeof(uint64_t), sum_longs);
    else if (sums.columns >= FEWEST_COLUMNS_FOR_VECTORS)
        for (size_t i = 0; i < pixels; i++) {
            ln_running_sums of_pixel = sums;
            of_pixel.in += i * pitch;
            of_pixel.out += i * pitch;
            step->kernels->lines.running_sums(&of_pixel);
        }
    else if (sums.reals)
        sum_lines(&sums, pixels, pitch, sizeof(float), sum_floats);
    else
        sum_lines(&sums, pixels, pitch, sizeof(uint32_t), sum_words);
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
