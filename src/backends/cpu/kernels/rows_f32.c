/* Float operations on each element, or along each row, of a block. */
#include "backends/cpu/simd/functions.h"

typedef ln_vf binary_fn(ln_vf a, ln_vf b, float alpha);
typedef ln_vf unary_fn(ln_vf x, const ln_row_params *params);

LN_INLINE void pair_rows(const ln_rows *block, binary_fn *operation, bool a_uniform, bool b_uniform) {
    const ln_rows r = *block;
    const ln_range range = r.params->range;
    const float alpha = r.params->alpha;
    const size_t whole = r.columns / LN_LANES * LN_BYTES, tail = r.columns % LN_LANES;
    for (size_t i = 0; i < r.rows; i++) {
        const char *a = r.a.data + i * r.a.pitch, *b = r.b.data + i * r.b.pitch;
        char *out = r.out.data + i * r.out.pitch;
        const ln_vf same_a = ln_vsplat(*(const float *)a), same_b = ln_vsplat(*(const float *)b);
        for (size_t at = 0; at < whole; at += LN_BYTES)
            ln_vstore(out + at, ln_vclamp(operation(a_uniform ? same_a : ln_vload(a + at),
                                                    b_uniform ? same_b : ln_vload(b + at), alpha),
                                          range));
        if (tail) {
            ln_vf result = operation(a_uniform ? same_a : ln_vload_some(a + whole, tail),
                                     b_uniform ? same_b : ln_vload_some(b + whole, tail), alpha);
            ln_vstore_some(out + whole, ln_vclamp(result, range), tail);
        }
    }
}

LN_INLINE void each_pair(const ln_rows *block, binary_fn *operation) {
    if (block->a_uniform)
        pair_rows(block, operation, true, block->b_uniform);
    else if (block->b_uniform)
        pair_rows(block, operation, false, true);
    else
        pair_rows(block, operation, false, false);
}

LN_INLINE void multiply_add(const ln_rows *block, bool a_uniform) {
    const ln_rows r = *block;
    const ln_range range = r.params->range;
    const size_t whole = (r.columns - 1) / LN_LANES * LN_BYTES, tail = r.columns - whole / 4;
    for (size_t i = 0; i < r.rows; i++) {
        const char *a = ln_source_at(r.a, i), *b = ln_source_at(r.b, i), *c = ln_source_at(r.c, i);
        char *out = ln_target_from(r.out, i).data;
        const ln_vf same_a = ln_vsplat(*(const float *)a);
        for (size_t at = 0; at < whole; at += LN_BYTES)
            ln_vstore(
                out + at,
                ln_vclamp(ln_vfma(ln_vload(c + at), a_uniform ? same_a : ln_vload(a + at), ln_vload(b + at)), range));
        ln_vf last = ln_vfma(ln_vload_some(c + whole, tail), a_uniform ? same_a : ln_vload_some(a + whole, tail),
                             ln_vload_some(b + whole, tail));
        ln_vstore_some(out + whole, ln_vclamp(last, range), tail);
    }
}

static void rows_multiply_add(const ln_rows *block) {
    ln_rows r = *block;
    if (r.b_uniform) {
        r.a = block->b;
        r.b = block->a;
    }
    if (r.a_uniform || r.b_uniform)
        multiply_add(&r, true);
    else
        multiply_add(&r, false);
}

LN_INLINE void each_value(const ln_rows *block, unary_fn *function) {
    const ln_rows r = *block;
    const ln_row_params params = *r.params;
    const size_t whole = r.columns / LN_LANES * LN_BYTES, tail = r.columns % LN_LANES;
    for (size_t i = 0; i < r.rows; i++) {
        const char *in = r.a.data + i * r.a.pitch;
        char *out = r.out.data + i * r.out.pitch;
        for (size_t at = 0; at < whole; at += LN_BYTES)
            ln_vstore(out + at, function(ln_vload(in + at), &params));
        if (tail)
            ln_vstore_some(out + whole, function(ln_vload_some(in + whole, tail), &params), tail);
    }
}

LN_INLINE ln_vf slope_below_zero(ln_vf x, ln_vf slope) { return ln_vselect(x < 0, ln_vmul(x, slope), x); }

LN_INLINE ln_vf hard_sigmoid(ln_vf x) {
    return ln_vclamp(ln_vfma(ln_vsplat(0.5f), x, ln_vsplat(1.0f / 6)), (ln_range){0, 1});
}

/* (1 + tanh(u)) / 2 is logistic(2u), and here u = sqrt(2 / pi) * (x + 0.044715 x^3). */
LN_INLINE ln_vf approximate_normal(ln_vf x) {
    return ln_vlogistic(ln_vmul(x, ln_vfma(ln_vsplat(1.59576912f), ln_vmul(x, x), ln_vsplat(0.0713548163f))));
}

#define BINARY_OPS(X)                                                                                                  \
    X(ADD, ln_vadd(a, b))                                                                                              \
    X(SUB, ln_vsub(a, b))                                                                                              \
    X(MUL, ln_vmul(a, b))                                                                                              \
    X(DIV, a / b)                                                                                                      \
    X(MAXIMUM, ln_vlarger(a, b))                                                                                       \
    X(MINIMUM, ln_vsmaller(a, b))                                                                                      \
    X(SQUARED_DIFFERENCE, ln_vmul(ln_vsub(a, b), ln_vsub(a, b)))                                                       \
    X(BLEND, ln_vadd(a, ln_vmul(ln_vsub(b, a), ln_vsplat(alpha))))                                                     \
    X(PRELU, slope_below_zero(a, b))

#define UNARY_OPS(X)                                                                                                   \
    X(CLAMP, ln_vclamp(x, params->range))                                                                              \
    X(LEAKY_RELU, slope_below_zero(x, ln_vsplat(params->alpha)))                                                       \
    X(HARD_SWISH, ln_vmul(x, hard_sigmoid(x)))                                                                         \
    X(LOGISTIC, ln_vlogistic(x))                                                                                       \
    X(TANH, ln_vtanh(x))                                                                                               \
    X(GELU, ln_vmul(x, ln_vnormal(x)))                                                                                 \
    X(GELU_TANH, ln_vmul(x, approximate_normal(x)))                                                                    \
    X(EXP, ln_vexp(x))                                                                                                 \
    X(LOG, ln_vlog(x))                                                                                                 \
    X(SQRT, ln_vsqrt(x))                                                                                               \
    X(RSQRT, 1.0f / ln_vsqrt(x))                                                                                       \
    X(SQUARE, ln_vmul(x, x))                                                                                           \
    X(NEG, -x)                                                                                                         \
    X(ABS, ln_vabs(x))

#define DEFINE_BINARY(name, formula)                                                                                   \
    LN_INLINE ln_vf formula_##name(ln_vf a, ln_vf b, float alpha) { return (void)alpha, formula; }                     \
    static void rows_##name(const ln_rows *block) { each_pair(block, formula_##name); }
#define DEFINE_UNARY(name, formula)                                                                                    \
    LN_INLINE ln_vf formula_##name(ln_vf x, const ln_row_params *params) { return (void)params, formula; }             \
    static void rows_##name(const ln_rows *block) { each_value(block, formula_##name); }

BINARY_OPS(DEFINE_BINARY)
UNARY_OPS(DEFINE_UNARY)

/* The larger part is taken out of the root, so that no square overflows. */
LN_INLINE ln_vf magnitudes(const char *pairs) {
    ln_vi a = ln_vload_quads(pairs, 32), b = ln_vload_quads(pairs + 16, 32), low = ln_vzip32(a, b, false),
          high = ln_vzip32(a, b, true);
    ln_vf real = ln_vabs((ln_vf)ln_vzip32(low, high, false)), imaginary = ln_vabs((ln_vf)ln_vzip32(low, high, true));
    ln_vf larger = ln_vlarger(real, imaginary), ratio = ln_vsmaller(real, imaginary) / larger;
    ln_vf result = ln_vselect(larger == 0, larger, ln_vmul(larger, ln_vsqrt(ln_vfma(ln_vsplat(1), ratio, ratio))));
    return ln_vselect((real == INFINITY) | (imaginary == INFINITY), ln_vsplat(INFINITY), result);
}

static void rows_magnitude(const ln_rows *block) {
    const ln_rows r = *block;
    const size_t tail = r.columns % LN_LANES, whole = r.columns - tail;
    for (size_t i = 0; i < r.rows; i++) {
        const char *in = ln_source_at(r.a, i);
        float *out = (float *)ln_target_from(r.out, i).data;
        for (size_t at = 0; at < whole; at += LN_LANES)
            ln_vstore(out + at, magnitudes(in + 8 * at));
        char last[2 * LN_BYTES] = {0};
        memcpy(last, in + 8 * whole, 8 * tail);
        ln_vstore_some(out + whole, magnitudes(last), tail);
    }
}

/* A minimum is the negated maximum of the negated values. */
LN_INLINE ln_vf fold(ln_vf so_far, ln_vf input, ln_combine how) {
    return how == LN_COMBINE_SUM ? ln_vadd(input, so_far) : ln_vlarger(how == LN_COMBINE_MAX ? input : -input, so_far);
}

LN_INLINE float combine_row(const float *row, size_t count, ln_combine how) {
    const float start = how == LN_COMBINE_SUM ? 0 : -INFINITY;
    ln_vf partial[4];
    LN_UNROLLED(j, 4)
        partial[j] = ln_vsplat(start);
    size_t at = 0;
    for (; at + LN_BYTES <= count; at += LN_BYTES)
        LN_UNROLLED(j, 4)
            partial[j] = fold(partial[j], ln_vload(row + at + (size_t)j * LN_LANES), how);
    for (; at < count; at += LN_LANES) {
        ln_vf input = ln_vload_filled(row + at, ln_min(LN_LANES, count - at), how == LN_COMBINE_MIN ? -start : start);
        partial[0] = fold(partial[0], input, how);
    }
    if (how == LN_COMBINE_SUM)
        return ln_vtotal(ln_vadd(ln_vadd(partial[0], partial[1]), ln_vadd(partial[2], partial[3])));
    ln_vf lanes = ln_vlarger(ln_vlarger(partial[0], partial[1]), ln_vlarger(partial[2], partial[3]));
    float greatest = ln_vgreatest(lanes) + ln_vtotal(ln_vclamp(lanes, (ln_range){0, 0})); /* Adds 0, or NaN. */
    return how == LN_COMBINE_MAX ? greatest : -greatest;
}

LN_INLINE void combine_rows(const ln_rows *block, ln_combine how) {
    const ln_rows r = *block;
    for (size_t i = 0; i < r.rows; i++)
        *(float *)(r.out.data + i * r.out.pitch) =
            combine_row((const float *)(r.a.data + i * r.a.pitch), r.columns, how) * r.params->alpha;
}

static void rows_sum(const ln_rows *block) { combine_rows(block, LN_COMBINE_SUM); }
static void rows_max(const ln_rows *block) { combine_rows(block, LN_COMBINE_MAX); }
static void rows_min(const ln_rows *block) { combine_rows(block, LN_COMBINE_MIN); }

LN_INLINE float greatest_in(const float *row, size_t whole, size_t tail) {
    ln_vf greatest = ln_vload_filled(row + whole, tail, -INFINITY);
    for (size_t at = 0; at < whole; at += LN_LANES)
        greatest = ln_vmax(ln_vload(row + at), greatest);
    return ln_vgreatest(greatest);
}

LN_INLINE float exponentiate(float *out, const float *in, size_t whole, size_t tail, float greatest, float factor) {
    ln_vf sum = ln_vexp2_negative(
        ln_vmul(ln_vsub(ln_vload_filled(in + whole, tail, -INFINITY), ln_vsplat(greatest)), ln_vsplat(factor)));
    ln_vstore_some(out + whole, sum, tail);
    for (size_t at = 0; at < whole; at += LN_LANES) {
        ln_vf weight = ln_vexp2_negative(ln_vmul(ln_vsub(ln_vload(in + at), ln_vsplat(greatest)), ln_vsplat(factor)));
        ln_vstore(out + at, weight);
        sum = ln_vadd(sum, weight);
    }
    return ln_vtotal(sum);
}

/* For a positive alpha. Each of the three passes waits for the one before, so they are taken for several rows at once.
 * A NaN spoils its row through the sum. */
static void rows_softmax(const ln_rows *block) {
    enum { TOGETHER = 8 };
    const ln_rows r = *block;
    const float factor = r.params->alpha * 1.44269504f;
    const size_t whole = (r.columns - 1) / LN_LANES * LN_LANES, tail = r.columns - whole;
    for (size_t first = 0; first < r.rows; first += TOGETHER) {
        const char *in = r.a.data + first * r.a.pitch;
        char *out = r.out.data + first * r.out.pitch;
        size_t rows = ln_min(TOGETHER, r.rows - first);
        float found[TOGETHER];
        for (size_t i = 0; i < rows; i++)
            found[i] = greatest_in((const float *)(in + i * r.a.pitch), whole, tail);
        for (size_t i = 0; i < rows; i++)
            found[i] = 1 / exponentiate((float *)(out + i * r.out.pitch), (const float *)(in + i * r.a.pitch), whole,
                                        tail, found[i], factor);
        for (size_t i = 0; i < rows; i++) {
            float *row = (float *)(out + i * r.out.pitch);
            for (size_t at = 0; at < whole; at += LN_LANES)
                ln_vstore(row + at, ln_vmul(ln_vload(row + at), ln_vsplat(found[i])));
            ln_vstore_some(row + whole, ln_vmul(ln_vload_some(row + whole, tail), ln_vsplat(found[i])), tail);
        }
    }
}

static ln_range extremes(const float *values, size_t count) {
    const size_t whole = (count - 1) / LN_LANES * LN_LANES;
    ln_vf least = ln_vload_filled(values + whole, count - whole, values[0]), greatest = least;
    ln_vi poison = (ln_vi)ln_vsub(least, least); /* Zero, unless a value is not finite. */
    for (size_t at = 0; at < whole; at += LN_LANES) {
        ln_vf x = ln_vload(values + at);
        least = ln_vmin(x, least);
        greatest = ln_vmax(x, greatest);
        poison |= (ln_vi)ln_vsub(x, x);
    }
    float spoiled = ln_vtotal((ln_vf)poison);
    return (ln_range){spoiled - ln_vgreatest(-least), spoiled + ln_vgreatest(greatest)};
}

static void lstm_cell(const ln_lstm_cell *cell) {
    const ln_lstm_cell c = *cell;
    for (size_t at = 0; at < c.count; at += LN_LANES) {
        size_t count = ln_min(LN_LANES, c.count - at);
        ln_vf gates[4];
        LN_UNROLLED(g, 4) {
            ln_vf sum = ln_vload_some(c.gates + (size_t)g * c.gate_stride + at, count);
            gates[g] = g == 2 ? ln_vtanh(sum) : ln_vlogistic(sum);
        }
        ln_vf state = ln_vfma(ln_vmul(gates[0], gates[2]), gates[1], ln_vload_some(c.state + at, count));
        state = ln_vclamp(state, c.state_range);
        ln_vstore_some(c.state + at, state, count);
        ln_vstore_some(c.out + at, ln_vmul(gates[3], ln_vtanh(state)), count);
    }
}

LN_INSTALL(rows_f32) {
#define ENTER(name, formula) kernels->rows[LN_ROW_##name] = rows_##name;
    BINARY_OPS(ENTER)
    UNARY_OPS(ENTER)
    kernels->rows[LN_ROW_MULTIPLY_ADD] = rows_multiply_add;
    kernels->rows[LN_ROW_MAGNITUDE] = rows_magnitude;
    kernels->rows[LN_ROW_SUM] = rows_sum;
    kernels->rows[LN_ROW_MAX] = rows_max;
    kernels->rows[LN_ROW_MIN] = rows_min;
    kernels->rows[LN_ROW_SOFTMAX] = rows_softmax;
    kernels->extremes = extremes;
    kernels->lstm_cell = lstm_cell;
}
