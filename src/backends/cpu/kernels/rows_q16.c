/* Element-wise operations on int16, and the conversions to and from floats. All of them compute in float32, with the
 * roundings of docs/numerics.md. */
#include "backends/cpu/kernels/shortwise.h"

LN_INLINE ln_vf load_steps(const char *row, size_t at, size_t count, int32_t zero) {
    return ln_vfloat(ln_load_shorts_as_words(row + 2 * at, count) - zero);
}

/* NaN becomes the lowest value. */
LN_INLINE void store_steps(char *row, size_t at, size_t count, ln_vf steps, ln_rounding rounding, bool even) {
    steps = ln_vmin(ln_vsplat(rounding.steps.high), ln_vat_least(steps, ln_vsplat(rounding.steps.low)));
    ln_vi whole = even ? ln_vround(steps) : ln_vtruncate(ln_vadd(steps, ln_vwith_sign(ln_vsplat(0.5f), steps)));
    ln_store_words_as_shorts(row + 2 * at, whole + rounding.zero, count);
}

/* Computes `count` elements of one row, from column `at` on. */
typedef void piece_fn(const ln_rows *row, size_t at, size_t count);

LN_INLINE void each_piece(const ln_rows *block, piece_fn *piece) {
    const ln_row_params params = *block->params; /* Private copies, which no store can change. */
    ln_rows r = *block;
    r.params = &params;
    const size_t tail = r.columns % LN_LANES, whole = r.columns - tail;
    for (size_t i = 0; i < r.rows; i++) {
        ln_rows row = r;
        row.a.data = ln_source_at(r.a, i);
        row.b.data = ln_source_at(r.b, i);
        row.out = ln_target_from(r.out, i);
        for (size_t at = 0; at < whole; at += LN_LANES)
            piece(&row, at, LN_LANES);
        if (tail)
            piece(&row, whole, tail);
    }
}

/* Most tensors have no zero points and are not broadcast along rows. Their loop knows that, and is a fifth shorter. */
LN_INLINE void each_pair(const ln_rows *block, piece_fn *piece) {
    const ln_row_params *p = block->params;
    if (block->a_uniform || block->b_uniform || p->zero_a || p->zero_b || p->rounding.zero) {
        each_piece(block, piece);
        return;
    }
    const ln_row_params symmetric = {.alpha = p->alpha, .scale_b = p->scale_b, .rounding.steps = p->rounding.steps};
    each_piece(&(ln_rows){.a = block->a,
                          .b = block->b,
                          .out = block->out,
                          .rows = block->rows,
                          .columns = block->columns,
                          .params = &symmetric},
               piece);
}

LN_INLINE ln_vf load_operand(const char *row, bool uniform, size_t at, size_t count, int32_t zero) {
    return uniform ? ln_vfloat(ln_vsplati(*(const int16_t *)row - zero)) : load_steps(row, at, count, zero);
}

LN_INLINE ln_vf scaled(ln_vf a, float factor) { return ln_vmul(a, ln_vsplat(factor)); }

LN_INLINE void requantize(const ln_rows *r, size_t at, size_t count) {
    ln_vf steps = scaled(load_steps(r->a.data, at, count, r->params->zero_a), r->params->alpha);
    store_steps(r->out.data, at, count, steps, r->params->rounding, false);
}

LN_INLINE void quantize(const ln_rows *r, size_t at, size_t count) {
    ln_vf steps = scaled(ln_vload_some(r->a.data + 4 * at, count), r->params->alpha);
    store_steps(r->out.data, at, count, steps, r->params->rounding, false);
}

LN_INLINE void quantize_even(const ln_rows *r, size_t at, size_t count) {
    store_steps(r->out.data, at, count, ln_vload_some(r->a.data + 4 * at, count), r->params->rounding, true);
}

LN_INLINE void dequantize(const ln_rows *r, size_t at, size_t count) {
    ln_vf reals = scaled(load_steps(r->a.data, at, count, r->params->zero_a), r->params->alpha);
    ln_vstore_some(r->out.data + 4 * at, reals, count);
}

/* The operands are stored values less their zero points, and the result is in steps of the output. */
#define BINARY_OPERATIONS(X)                                                                                           \
    X(ADD, ln_vadd(scaled(a, p->alpha), scaled(b, p->scale_b)))                                                        \
    X(MUL, scaled(ln_vmul(a, b), p->alpha))                                                                            \
    X(DIV, scaled(a / b, p->alpha))                                                                                    \
    X(PRELU, ln_vselect(ln_vis_negative(a), scaled(ln_vmul(a, b), p->scale_b), scaled(a, p->alpha)))

#define DEFINE(name, value)                                                                                            \
    LN_INLINE void piece_##name(const ln_rows *r, size_t at, size_t count) {                                           \
        const ln_row_params *p = r->params;                                                                            \
        const ln_vf a = load_operand(r->a.data, r->a_uniform, at, count, p->zero_a);                                   \
        const ln_vf b = load_operand(r->b.data, r->b_uniform, at, count, p->zero_b);                                   \
        store_steps(r->out.data, at, count, value, p->rounding, false);                                                \
    }                                                                                                                  \
    static void rows_##name(const ln_rows *block) { each_pair(block, piece_##name); }
BINARY_OPERATIONS(DEFINE)

static void rows_requantize(const ln_rows *block) { each_piece(block, requantize); }
static void rows_quantize(const ln_rows *block) { each_piece(block, quantize); }
static void rows_quantize_even(const ln_rows *block) { each_piece(block, quantize_even); }
static void rows_dequantize(const ln_rows *block) { each_piece(block, dequantize); }

#define ENTER(name, value) kernels->rows[LN_ROW_##name##_Q16] = rows_##name;
LN_INSTALL(rows_q16) {
    BINARY_OPERATIONS(ENTER)
    kernels->rows[LN_ROW_REQUANTIZE_Q16] = rows_requantize;
    kernels->rows[LN_ROW_QUANTIZE_Q16] = rows_quantize;
    kernels->rows[LN_ROW_QUANTIZE_EVEN_Q16] = rows_quantize_even;
    kernels->rows[LN_ROW_DEQUANTIZE_Q16] = rows_dequantize;
}
