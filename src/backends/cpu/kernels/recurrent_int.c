/* The kernels of integer recurrent layers. To give the bytes of ops/lstm_cell.c, the cells of an LSTM do its float64
 * operations in its order. */
#include "backends/cpu/simd/simd.h"
#include "ops/elementary.h"

enum { LANES = LN_BYTES / sizeof(double) };
typedef double reals __attribute__((vector_size(LN_BYTES)));
typedef int64_t bits __attribute__((vector_size(LN_BYTES)));
typedef int32_t words __attribute__((vector_size(LANES * sizeof(int32_t))));
typedef int16_t shorts __attribute__((vector_size(LANES * sizeof(int16_t))));
typedef int8_t bytes __attribute__((vector_size(LANES)));

#define EACH_VECTOR(at, row) for (size_t at = (row)->first; (at) < (row)->end; (at) += LANES)

LN_INLINE reals splat(double x) { return x - (reals){0}; }
LN_INLINE reals choose(bits mask, reals yes, reals no) { return (reals)((mask & (bits)yes) | (~mask & (bits)no)); }
LN_INLINE reals with_sign(reals x, reals of) { return choose((bits){0} + INT64_MAX, x, of); }

/* NaN becomes `low`. */
LN_INLINE reals clamp(reals x, double low, double high) {
    x = choose((bits)(x > low), x, splat(low));
    return choose((bits)(x < high), x, splat(high));
}

/* As ln_grid_steps. With the last number below a half, no sum is rounded up to the next whole one. */
LN_INLINE words steps_on(reals x, ln_grid grid) {
    reals steps = clamp(x / grid.step, grid.low, grid.high);
    return __builtin_convertvector(steps + with_sign(splat(0x1.fffffffffffffp-2), steps), words);
}

LN_INLINE reals snap(reals x, ln_grid grid) { return __builtin_convertvector(steps_on(x, grid), reals) * grid.step; }

/* As ln_exp, or as ln_expm1. From 80 on, no gate changes any more. */
LN_INLINE reals exponential(reals x, bool less_one) {
    x = clamp(x, -80, 80);
    const bits near_zero = less_one ? (bits)(with_sign(x, splat(1)) < LN_EXPM1_SERIES_REACH) : (bits){0};
    reals unrounded = x * M_LOG2E + 0.5;
    reals halvings = __builtin_convertvector(__builtin_convertvector(unrounded, words), reals);
    halvings = choose(near_zero, splat(0), choose((bits)(halvings > unrounded), halvings - 1, halvings));
    reals rest = x - halvings * LN_LN2_HIGH - halvings * LN_LN2_LOW, series = {0};
    for (size_t i = LN_EXPM1_TERMS; i-- > 0;)
        series = (series + ln_inverse_factorials[i]) * rest;
    /* Adding 2^52 leaves the biased exponent in the low bits. */
    reals power = (1 + series) * (reals)(((bits)(halvings + (0x1p52 + 1023)) & 0x7ff) << 52);
    return less_one ? choose(near_zero, series, power - 1) : power;
}

LN_INLINE reals load(const void *from, size_t at, size_t end) {
    return (reals)ln_vload_some((const double *)from + at, 2 * ln_min(LANES, end - at));
}

/* A gate's values have room for a whole last vector. */
LN_INLINE reals get(const ln_cell_row *row, size_t gate, size_t at) {
    return (reals)ln_vload((const double *)row->from_state[gate] + at);
}

LN_INLINE void set(const ln_cell_row *row, size_t gate, size_t at, reals values) {
    ln_vstore((double *)row->from_state[gate] + at, (ln_vf)values);
}

LN_INLINE reals load_cell_state(const ln_cells *cells, const ln_cell_row *row, size_t at) {
    const ln_vi loaded = ln_vload_bytes((const int16_t *)row->cell_state + at, 2 * ln_min(LANES, row->end - at));
    shorts steps;
    memcpy(&steps, &loaded, sizeof steps);
    return __builtin_convertvector(__builtin_convertvector(steps, words), reals) * cells->grids.cell.step;
}

static __attribute__((noinline)) void store_integers(void *out, size_t size, size_t at, size_t end, words values) {
    const shorts pairs = __builtin_convertvector(values, shorts);
    const bytes singles = __builtin_convertvector(values, bytes);
    if (end - at < LANES)
        memcpy((char *)out + at * size, size == 1 ? (const void *)&singles : &pairs, (end - at) * size);
    else if (size == 1)
        memcpy((int8_t *)out + at, &singles, sizeof singles);
    else
        memcpy((int16_t *)out + at, &pairs, sizeof pairs);
}

LN_INLINE reals scaled(const void *sums, ln_sum_scaling scaling, size_t at, size_t end) {
    reals product = load(sums, at, end) * load(scaling.scales, at, end);
    return scaling.biases ? product + load(scaling.biases, at, end) : product;
}

static void sum_terms(const ln_cells *cells, const ln_cell_row *row, size_t g) {
    const ln_cell_gate *gate = &cells->gates[g];
    const ln_lstm_grids *on = &cells->grids;
    EACH_VECTOR(at, row) {
        reals input = snap(scaled(row->from_input[g], gate->input, at, row->end), on->input_term[g]);
        reals recurrent = snap(scaled(row->from_state[g], gate->recurrent, at, row->end), on->recurrent_term[g]);
        reals sum = snap(input + recurrent, on->sum[g]);
        if (gate->peephole)
            sum = snap(sum + load(gate->peephole, at, row->end) * load_cell_state(cells, row, at), on->sum[g]);
        set(row, g, at, sum);
    }
}

static void normalize(const ln_cells *cells, const ln_cell_row *row, size_t g) {
    const ln_cell_gate *gate = &cells->gates[g];
    const ln_moments moments = ln_gate_moments(row->from_state[g], row->end);
    EACH_VECTOR(at, row) {
        reals normal = (get(row, g, at) - moments.mean) / moments.deviation;
        set(row, g, at,
            snap(normal * load(gate->norm, at, row->end) + load(gate->bias, at, row->end), LN_LSTM_ARGUMENT_GRID));
    }
}

static void apply_tanh(const ln_cell_row *row, size_t g) {
    EACH_VECTOR(at, row) {
        reals x = get(row, g, at), t = exponential(-2 * with_sign(x, splat(1)), true);
        set(row, g, at, snap(with_sign(t / (t + 2), x), LN_LSTM_UNIT_GRID));
    }
}

static void open_gate(const ln_cells *cells, const ln_cell_row *row, size_t g) {
    sum_terms(cells, row, g);
    if (cells->gates[g].norm)
        normalize(cells, row, g);
    if (g == LN_GATE_CELL)
        apply_tanh(row, g);
    else
        EACH_VECTOR(at, row)
            set(row, g, at, snap(1 / (1 + exponential(-get(row, g, at), false)), LN_LSTM_UNIT_GRID));
}

static void advance_integers(const ln_cells *cells, const ln_cell_row *row) {
    const ln_grid grid = cells->grids.cell;
    const bool coupled = !row->from_input[LN_GATE_INPUT];
    for (size_t g = coupled ? LN_GATE_FORGET : LN_GATE_INPUT; g < LN_GATE_OUTPUT; g++)
        open_gate(cells, row, g);
    EACH_VECTOR(at, row) {
        reals forget = get(row, LN_GATE_FORGET, at), input = coupled ? 1 - forget : get(row, LN_GATE_INPUT, at);
        reals state =
            snap(forget * load_cell_state(cells, row, at), grid) + snap(input * get(row, LN_GATE_CELL, at), grid);
        words steps = steps_on(clamp(state, cells->state_range.low, cells->state_range.high), grid);
        store_integers(row->cell_state, sizeof(int16_t), at, row->end, steps);
        set(row, LN_GATE_CELL, at, __builtin_convertvector(steps, reals) * grid.step);
    }
    apply_tanh(row, LN_GATE_CELL);
    open_gate(cells, row, LN_GATE_OUTPUT);
    EACH_VECTOR(at, row) {
        words steps = steps_on(get(row, LN_GATE_OUTPUT, at) * get(row, LN_GATE_CELL, at), cells->grids.hidden);
        store_integers(row->out, cells->hidden_size, at, row->end, steps + cells->hidden_zero);
    }
}

static void store_projected(const ln_projected *p, const double *sums, size_t count, void *out) {
    for (size_t at = 0; at < count; at += LANES)
        store_integers(out, p->size, at, count, steps_on(scaled(sums, p->scaling, at, count), p->grid) + p->zero);
}

static void add_sums(double *totals, const int32_t *sums, size_t count, bool is_first) {
    for (size_t at = 0; at < count; at += LANES) {
        words some;
        memcpy(&some, sums + at, sizeof some);
        reals total = __builtin_convertvector(some, reals) + (is_first ? splat(0) : load(totals, at, count));
        ln_vstore_some(totals + at, (ln_vf)total, 2 * ln_min(LANES, count - at));
    }
}

/* ---- SVDF ---- */

LN_INLINE ln_vi round_even(ln_vf steps, ln_rounding rounding) {
    return ln_vround(ln_vmin(ln_vsplat(rounding.steps.high), ln_vat_least(steps, ln_vsplat(rounding.steps.low))));
}

static void requantize_sums(int32_t *out, const double *sums, const float *multipliers, size_t count,
                            ln_rounding rounding) {
    typedef double two_vectors __attribute__((vector_size(2 * LN_BYTES)));
    for (size_t at = 0; at < count; at += LN_LANES) {
        size_t some = ln_min(LN_LANES, count - at);
        const reals halves[2] = {load(sums, at, count), some > LANES ? load(sums, at + LANES, count) : splat(0)};
        two_vectors both;
        memcpy(&both, halves, sizeof both);
        ln_vf steps = ln_vmul(__builtin_convertvector(both, ln_vf), ln_vload_some(multipliers + at, some));
        ln_vstore_some(out + at, (ln_vf)(round_even(steps, rounding) + rounding.zero), some);
    }
}

static void requantize_dots(ln_q8 *out, const int32_t *dots, const int32_t *biases, size_t count, float multiplier,
                            ln_rounding rounding) {
    for (size_t at = 0; at < count; at += LN_LANES) {
        size_t some = ln_min(LN_LANES, count - at);
        ln_vi sums = ln_vaddi((ln_vi)ln_vload_some(dots + at, some), (ln_vi)ln_vload_some(biases + at, some));
        ln_vi steps = round_even(ln_vmul(ln_vfloat(sums), ln_vsplat(multiplier)), rounding);
        ln_vi joined = ln_vjoin((const ln_vi[]){steps, steps, steps, steps}, rounding);
        ln_vstore_quarters(out + at, ln_vgather_words(joined), 0, 1, some);
    }
}

/* Rows are mostly shorter than a wide vector. A loop of a fixed length lets the compiler choose narrow ones. */
static void dots_i16(uint32_t *dots, const int16_t *a, const int16_t *b, size_t count, size_t length) {
    enum { CHUNK = 8 };
    for (size_t i = 0; i < count; i++, a += length, b += length) {
        uint32_t sum = 0;
        size_t at = 0;
        for (; at + CHUNK <= length; at += CHUNK)
            for (size_t j = 0; j < CHUNK; j++)
                sum += (uint32_t)(a[at + j] * b[at + j]);
        for (; at < length; at++)
            sum += (uint32_t)(a[at] * b[at]);
        dots[i] = sum;
    }
}

LN_INSTALL(recurrent_int) {
    kernels->recurrent.advance_integers = advance_integers;
    kernels->recurrent.store_projected = store_projected;
    kernels->recurrent.add_sums = add_sums;
    kernels->recurrent.requantize_sums = requantize_sums;
    kernels->recurrent.requantize_dots = requantize_dots;
    kernels->recurrent.dots_i16 = dots_i16;
}
