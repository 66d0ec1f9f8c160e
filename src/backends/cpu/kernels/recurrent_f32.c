/* The cells of float and hybrid recurrent layers. Each part of a formula is done for the whole row before the next, so
 * that the vectors of the row do not wait for each other. */
#include "backends/cpu/simd/functions.h"

#define EACH_VECTOR(at, count, row)                                                                                    \
    for (size_t at = (row)->first, count; (count) = ln_min(LN_LANES, (row)->end - (at)), (at) < (row)->end;            \
         (at) += (count))

LN_INLINE ln_vf load(const void *floats, size_t at, size_t count) {
    return ln_vload_some((const float *)floats + at, count);
}

/* A gate's values have room for a whole last vector. */
LN_INLINE ln_vf get(const ln_cell_row *row, size_t gate, size_t at) {
    return ln_vload((const float *)row->from_state[gate] + at);
}

LN_INLINE void set(const ln_cell_row *row, size_t gate, size_t at, ln_vf values) {
    ln_vstore((float *)row->from_state[gate] + at, values);
}

static void sum_terms(const ln_cells *cells, const ln_cell_row *row, size_t gate) {
    const float *peephole = cells->gates[gate].peephole;
    EACH_VECTOR(at, count, row) {
        ln_vf sum = ln_vadd(load(row->from_input[gate], at, count), load(row->from_state[gate], at, count));
        set(row, gate, at, peephole ? ln_vfma(sum, load(peephole, at, count), load(row->cell_state, at, count)) : sum);
    }
}

static void normalize(const ln_cells *cells, const ln_cell_row *row, size_t gate) {
    ln_vf sums = {0}, squares = {0};
    EACH_VECTOR(at, count, row)
        sums = ln_vadd(sums, get(row, gate, at));
    const float mean = ln_vtotal(sums) / (float)row->end;
    EACH_VECTOR(at, count, row) {
        ln_vf centred =
            ln_vsub(ln_vload_filled((const float *)row->from_state[gate] + at, count, mean), ln_vsplat(mean));
        squares = ln_vfma(squares, centred, centred);
    }
    const ln_vf inverse = ln_vsplat(1 / sqrtf(ln_vtotal(squares) / (float)row->end + (float)LN_LSTM_NORM_EPSILON));
    EACH_VECTOR(at, count, row) {
        ln_vf normal = ln_vmul(ln_vsub(get(row, gate, at), ln_vsplat(mean)), inverse);
        set(row, gate, at,
            ln_vfma(load(cells->gates[gate].bias, at, count), normal, load(cells->gates[gate].norm, at, count)));
    }
}

static void apply_logistic(const ln_cell_row *row, size_t gate) {
    EACH_VECTOR(at, count, row)
        set(row, gate, at, ln_vlogistic(get(row, gate, at)));
}

static void apply_activation(const ln_cells *cells, const ln_cell_row *row, size_t gate) {
    EACH_VECTOR(at, count, row)
        set(row, gate, at, cells->is_tanh ? ln_vtanh(get(row, gate, at)) : ln_vclamp(get(row, gate, at), cells->range));
}

static void open_gate(const ln_cells *cells, const ln_cell_row *row, size_t gate) {
    sum_terms(cells, row, gate);
    if (cells->gates[gate].norm)
        normalize(cells, row, gate);
    if (gate == LN_GATE_CELL)
        apply_activation(cells, row, gate);
    else
        apply_logistic(row, gate);
}

static void advance_lstm(const ln_cells *cells, const ln_cell_row *row) {
    const bool coupled = !row->from_input[LN_GATE_INPUT];
    for (size_t gate = coupled ? LN_GATE_FORGET : LN_GATE_INPUT; gate < LN_GATE_OUTPUT; gate++)
        open_gate(cells, row, gate);
    EACH_VECTOR(at, count, row) {
        ln_vf forget = get(row, LN_GATE_FORGET, at);
        ln_vf input = coupled ? ln_vsub(ln_vsplat(1), forget) : get(row, LN_GATE_INPUT, at);
        ln_vf state = ln_vfma(ln_vmul(input, get(row, LN_GATE_CELL, at)), forget, load(row->cell_state, at, count));
        state = ln_vclamp(state, cells->state_range);
        ln_vstore_some((float *)row->cell_state + at, state, count);
        set(row, LN_GATE_CELL, at, state);
    }
    apply_activation(cells, row, LN_GATE_CELL);
    open_gate(cells, row, LN_GATE_OUTPUT);
    EACH_VECTOR(at, count, row)
        ln_vstore_some((float *)row->out + at, ln_vmul(get(row, LN_GATE_OUTPUT, at), get(row, LN_GATE_CELL, at)),
                       count);
}

static void advance_rnn(const ln_cells *cells, const ln_cell_row *row) {
    sum_terms(cells, row, 0);
    apply_activation(cells, row, 0);
    EACH_VECTOR(at, count, row)
        ln_vstore_some((float *)row->out + at, get(row, 0, at), count);
}

static void advance_gru(const ln_cells *cells, const ln_cell_row *row) {
    open_gate(cells, row, LN_GRU_UPDATE);
    open_gate(cells, row, LN_GRU_RESET);
    EACH_VECTOR(at, count, row)
        set(row, LN_GRU_CANDIDATE, at,
            ln_vfma(load(row->from_input[LN_GRU_CANDIDATE], at, count), get(row, LN_GRU_RESET, at),
                    load(row->from_state[LN_GRU_CANDIDATE], at, count)));
    apply_activation(cells, row, LN_GRU_CANDIDATE);
    EACH_VECTOR(at, count, row) {
        ln_vf update = get(row, LN_GRU_UPDATE, at);
        ln_vf fresh = ln_vmul(ln_vsub(ln_vsplat(1), update), get(row, LN_GRU_CANDIDATE, at));
        ln_vstore_some((float *)row->out + at, ln_vfma(fresh, update, load(row->previous, at, count)), count);
    }
}

static void dots_f32(float *dots, const float *a, const float *b, size_t count, size_t length) {
    const size_t whole = (length - 1) / LN_LANES * LN_LANES;
    for (size_t i = 0; i < count; i++, a += length, b += length) {
        ln_vf sums = ln_vmul(load(a, whole, length - whole), load(b, whole, length - whole));
        for (size_t at = 0; at < whole; at += LN_LANES)
            sums = ln_vfma(sums, ln_vload(a + at), ln_vload(b + at));
        dots[i] = ln_vtotal(sums);
    }
}

LN_INSTALL(recurrent_f32) {
    kernels->recurrent.advance[LN_LSTM_CELL] = advance_lstm;
    kernels->recurrent.advance[LN_RNN_CELL] = advance_rnn;
    kernels->recurrent.advance[LN_GRU_CELL] = advance_gru;
    kernels->recurrent.dots_f32 = dots_f32;
}
