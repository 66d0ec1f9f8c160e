"""Recurrent operations, with results from NumPy. No state starts at zero."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from agreement import Bound
from nnapi_calls import NONE, RELU, Code, Type, Value, value_of
from nnapi_case import REAL, Case, Catalogue, Numbers, symmetric
from nnapi_tensor_cases import sigmoid

CASES = Catalogue()
BATCHES, STEPS, WIDTH, AUXILIARY_WIDTH, CELLS = 2, 3, 5, 4, 6
TANH, SIGMOID = 4, 6
ACTIVATIONS = {NONE: lambda x: x, RELU: lambda x: np.maximum(x, 0), TANH: np.tanh, SIGMOID: sigmoid}


def real(value):
    return 0 if value is None else value.real()


def product(x, weights):
    return 0 if weights is None else x @ weights.real().T


def small(n, *shape, present=True):
    return n.tensor(*shape, low=-0.6, high=0.6) if present else None


def absent(n, values):
    return [Value(replace(n.tensor(1).type, shape=()), None) if value is None else value for value in values]


class Rnn:
    def __init__(self, n, width=WIDTH, auxiliary=False):
        self.tensors = [small(n, CELLS, width), small(n, CELLS, CELLS), small(n, CELLS)]
        self.states, self.auxiliary = [small(n, BATCHES, CELLS)], [small(n, CELLS, AUXILIARY_WIDTH, present=auxiliary)]

    def step(self, x, extra, states, activation):
        weights, recurrent, bias = self.tensors
        total = product(x, weights) + product(extra, self.auxiliary[0]) + product(states[0], recurrent) + real(bias)
        return [ACTIVATIONS[activation](total)]


@dataclass
class Lstm:
    n: Numbers
    width: int = WIDTH
    has_auxiliary: bool = False
    coupled: bool = False
    full: bool = False  # With peepholes, a projection, normalization and clips.

    def __post_init__(self):
        outputs = 4 if self.full else CELLS

        def gates(*shape, present=True):
            return [small(self.n, *shape, present=present and not (self.coupled and gate == 0)) for gate in range(4)]

        self.weights, self.recurrent, self.biases = gates(CELLS, self.width), gates(CELLS, outputs), gates(CELLS)
        self.peepholes, self.norms = gates(CELLS, present=self.full)[:3], gates(CELLS, present=self.full)
        self.auxiliary = gates(CELLS, AUXILIARY_WIDTH, present=self.has_auxiliary)
        self.projection = [small(self.n, outputs, CELLS, present=self.full), small(self.n, outputs, present=self.full)]
        self.states = [small(self.n, BATCHES, outputs), small(self.n, BATCHES, CELLS)]
        self.clips = [0.25, 0.375] if self.full else [0, 0]

    @property
    def tensors(self):
        return [*self.weights, *self.recurrent, *self.peepholes, *self.biases, *self.projection]

    def step(self, x, extra, states, activation):
        output, cell = states

        def gate(index, peephole=None):
            total = product(x, self.weights[index]) + product(extra, self.auxiliary[index])
            total = total + product(output, self.recurrent[index]) + cell * real(peephole)
            if self.full:
                total = (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True) * real(self.norms[index])
            return total + real(self.biases[index])

        keep = sigmoid(gate(1, self.peepholes[1]))
        admit = 1 - keep if self.coupled else sigmoid(gate(0, self.peepholes[0]))
        cell = cell * keep + admit * ACTIVATIONS[activation](gate(2))
        cell = np.clip(cell, -self.clips[0], self.clips[0]) if self.full else cell
        hidden = sigmoid(gate(3, self.peepholes[2])) * ACTIVATIONS[activation](cell)
        if self.full:
            hidden = np.clip(
                product(hidden, self.projection[0]) + real(self.projection[1]), -self.clips[1], self.clips[1]
            )
        return [hidden, cell]


def sequence(n, width, time_major):
    return n.tensor(*((STEPS, BATCHES) if time_major else (BATCHES, STEPS)), width)


def unrolled(layer, x, extra, time_major, activation, backward=False):
    """The outputs of all steps, and the last states."""
    axis, states, outputs = int(not time_major), [real(state) for state in layer.states], [None] * STEPS
    for time in range(STEPS)[:: -1 if backward else 1]:
        states = layer.step(x.real().take(time, axis), extra and extra.real().take(time, axis), states, activation)
        outputs[time] = states[0]
    return np.stack(outputs, axis), states


@CASES.add(*REAL)
def rnns(n):
    layer, x = Rnn(n), n.tensor(BATCHES, WIDTH)
    for activation in ACTIVATIONS:
        y = n.of(layer.step(x.real(), None, [layer.states[0].real()], activation)[0])
        yield Case("RNN", [x, *layer.tensors, *layer.states, activation], [y, y])
    for time_major, output_count in [(0, 1), (1, 2)]:
        x = sequence(n, WIDTH, time_major)
        y, states = unrolled(layer, x, None, time_major, RELU)
        inputs = [x, *layer.tensors, *layer.states, RELU, time_major]
        yield Case("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [*map(n.of, [y, *states])][:output_count])


@CASES.add(*REAL)
def lstms(n):
    for coupled, full in itertools.product((False, True), repeat=2):
        layer, x = Lstm(n, coupled=coupled, full=full), n.tensor(BATCHES, WIDTH)
        given, norms = absent(n, [*layer.tensors, *layer.states]), absent(n, layer.norms)
        options = [TANH, *map(n.scalar, layer.clips)]
        output, cell = map(n.of, layer.step(x.real(), None, [real(state) for state in layer.states], TANH))
        scratch = replace(x.type, shape=(BATCHES, CELLS * (4 - coupled)))
        yield Case("LSTM", [x, *given, *options, *(norms if full else [])], [scratch, output, cell, output])
        x = sequence(n, WIDTH, coupled)
        y, states = unrolled(layer, x, None, coupled, TANH)
        expected = [*map(n.of, [y, *states])][: 3 if full else 1]
        yield Case("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *given, *options, coupled, *norms], expected)


@CASES.add(*REAL)
def bidirectional_layers(n):
    """An auxiliary input is absent, or has weights of its own, or is what the backward direction reads."""
    for kind, mode, merges in itertools.product((Rnn, Lstm), ("absent", "weighed", "backward"), (False, True)):
        time_major, extra_settings = mode != "weighed", {"full": merges} if kind is Lstm else {}
        x, extra = (
            sequence(n, WIDTH, time_major),
            None if mode == "absent" else sequence(n, AUXILIARY_WIDTH, time_major),
        )
        second_input = extra if mode == "backward" else x
        first = kind(n, WIDTH, mode == "weighed", **extra_settings)
        second = kind(n, second_input.type.shape[2], mode == "weighed", **extra_settings)
        forward, forward_states = unrolled(first, x, extra, time_major, TANH)
        backward, backward_states = unrolled(second, second_input, extra, time_major, TANH, backward=True)
        results = [np.concatenate([forward, backward], 2)] if merges else [forward, backward]
        expected = [*map(n.of, results if mode == "absent" else results + forward_states + backward_states)]
        auxiliary = [extra, *first.auxiliary, *second.auxiliary]
        if kind is Rnn:
            inputs = [x, *first.tensors, *first.states, *second.tensors, *second.states, *auxiliary]
            yield Case("BIDIRECTIONAL_SEQUENCE_RNN", absent(n, [*inputs, TANH, time_major, merges]), expected)
        else:
            inputs = [x, *first.tensors, *second.tensors, *first.states, *second.states, *auxiliary, TANH]
            inputs += [*map(n.scalar, first.clips), merges, time_major, *first.norms, *second.norms]
            yield Case("BIDIRECTIONAL_SEQUENCE_LSTM", absent(n, inputs), expected)


@CASES.add(*REAL)
def svdf(n):
    units, rank, memory = 3, 2, 4
    x, features, time = n.tensor(BATCHES, WIDTH), small(n, units * rank, WIDTH), small(n, units * rank, memory)
    state = small(n, BATCHES, units * rank * memory)
    recent = state.real().reshape(BATCHES, -1, memory)
    recent[..., -1] = product(x.real(), features)
    kept = np.pad(recent[..., 1:], [(0, 0), (0, 0), (0, 1)]).reshape(BATCHES, -1)
    for bias in (None, small(n, units)):
        y = np.maximum((recent * time.real()).reshape(BATCHES, units, -1).sum(2) + real(bias), 0)
        yield Case("SVDF", absent(n, [x, features, time, bias, state, rank, RELU]), [n.of(kept), n.of(y)])


def in_steps(real_values, code, scale, dtype):
    return Value(Type(code, real_values.shape, scale), np.rint(real_values / scale).astype(dtype))


@CASES.add("int8")
def quantized_lstm(n):
    """The formula has no rounding, so results are held to one step of an 8-bit output, or to as much in the cell."""
    hidden_scale, cell_scale = 2**-7, 2**-11
    for coupled, full in [(False, False), (True, True), (False, True)]:
        layer, x = Lstm(Numbers("float32"), coupled=coupled, full=full), n.tensor(BATCHES, WIDTH)

        def each(values, convert):
            return [value and convert(value.real()) for value in values]

        def halves(real_values):
            return in_steps(real_values, Code.QUANT16_SYMM, 2**-15, np.int16)

        def whole(bias, scale):
            return bias and in_steps(bias.real(), Code.TENSOR_INT32, scale, np.int32)

        layer.weights, layer.recurrent = each(layer.weights, symmetric), each(layer.recurrent, symmetric)
        layer.peepholes, layer.norms = each(layer.peepholes, halves), each(layer.norms, halves)
        scales = [2**-25 if full else weights and x.type.scale * weights.type.scale for weights in layer.weights]
        layer.biases = [whole(bias, scale) for bias, scale in zip(layer.biases, scales, strict=True)]
        if full:
            weights = symmetric(layer.projection[0].real())
            layer.projection = [weights, whole(layer.projection[1], hidden_scale * weights.type.scale)]
        like = Type(0, (), hidden_scale, 3)
        states = [
            n.of(layer.states[0].real(), like),
            in_steps(layer.states[1].real(), Code.QUANT16_SYMM, cell_scale, np.int16),
        ]
        output, cell = layer.step(x.real(), None, [state.real() for state in states], TANH)

        codes = [Code.QUANT8_SYMM] * 8 + [Code.QUANT16_SYMM] * 3 + [Code.TENSOR_INT32] * 4
        codes += [Code.QUANT8_SYMM, Code.TENSOR_INT32, None, None] + [Code.QUANT16_SYMM] * 4
        given = zip([*layer.tensors, *states, *layer.norms], codes, strict=True)
        inputs = [x, *(value or Value(Type(code, (), 1), None) for value, code in given)]
        inputs += [*map(float, layer.clips), *[2**-12] * 4, 3, hidden_scale]
        y, cell = n.of(output, like), in_steps(cell, Code.QUANT16_SYMM, cell_scale, np.int16)
        yield Case("QUANTIZED_LSTM", inputs, [y, cell.type, y])
        yield Case("QUANTIZED_LSTM", inputs, [y.type, cell, y.type], Bound(steps=2))


@CASES.add("uint8")
def lstm_with_16_bit_cells(n):
    like, weights_like = Type(0, (), 2**-7, 128), Type(0, (), 2**-8, 100)
    x, previous = (n.of(n.random.uniform(-1, 1, (BATCHES, width)), like) for width in (WIDTH, CELLS))
    direct, recurrent = (
        [n.of(n.random.uniform(-0.3, 0.5, (CELLS, width)), weights_like) for _ in range(4)] for width in (WIDTH, CELLS)
    )
    biases = [n.bias(x, direct[0], CELLS) for _ in range(4)]
    cell = in_steps(n.random.uniform(-2, 2, (BATCHES, CELLS)), Code.QUANT16_SYMM, 2**-11, np.int16)
    # Android joins the vectors in one order, and the matrices in the other.
    joined = np.hstack([x.real(), previous.real()])
    sums = [joined @ np.hstack([recurrent[g].real(), direct[g].real()]).T + biases[g].real() for g in range(4)]
    new_cell = sigmoid(sums[0]) * np.tanh(sums[2]) + sigmoid(sums[1]) * cell.real()
    expected = [
        in_steps(new_cell, Code.QUANT16_SYMM, 2**-11, np.int16),
        n.of(sigmoid(sums[3]) * np.tanh(new_cell), like),
    ]
    yield Case("QUANTIZED_16BIT_LSTM", [x, *direct, *recurrent, *biases, cell, previous], expected)


@CASES.add("float32")
def hybrid_rnn(n):
    layer, x = Rnn(n), n.tensor(BATCHES, WIDTH)
    layer.tensors[:2] = [symmetric(weights.real()) for weights in layer.tensors[:2]]
    y = value_of(layer.step(x.real(), None, [layer.states[0].real()], NONE)[0].astype(np.float32))
    yield Case("RNN", [x, *layer.tensors, *layer.states, NONE], [y, y], Bound(of_largest=3e-2))
