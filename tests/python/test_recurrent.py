"""Each comparison makes several runs, so that it also covers the state that they pass on."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import BACKENDS, open_linnet, open_litert
from layer_case import (
    RELU,
    TANH,
    Layer,
    Operand,
    activations,
    assert_gives,
    assert_matches_litert,
    assert_refused,
    bias,
    constant,
    generators,
    quick,
    result,
    run_each,
    weights,
)

WEIGHT_TYPES = ["float32", "int8"]
sizes = st.integers(1, 40)
flags = st.booleans()
curves = st.sampled_from([TANH, RELU, 0, 3])
CELL_FEATURES = ["coupled", "peepholes", "projection", "projection_bias", "norms"]
features = st.sets(st.sampled_from(CELL_FEATURES))


def state(*shape, dtype="float32", scale=None, zero_point=0):
    return Operand(np.zeros(shape), dtype, "variable", scale, zero_point)


def matrix(rng, rows, columns, dtype):
    return weights(rng, [rows, columns], dtype, 1.5 / columns**0.5)


def four_gates(has, make):
    return [None if "coupled" in has else make(), make(), make(), make()]


def direction(rng, has, dtype, inputs, cells, outputs, peephole_type=None):
    """Inputs 1 to 17 of an LSTM."""
    peepholes = four_gates(has, lambda: weights(rng, [cells], peephole_type or dtype))[:3]
    projected = "projection" in has
    return [
        *four_gates(has, lambda: matrix(rng, cells, inputs, dtype)),
        *four_gates(has, lambda: matrix(rng, cells, outputs, dtype)),
        *(peepholes if "peepholes" in has else [None] * 3),
        *four_gates(has, lambda: bias(rng, cells)),
        matrix(rng, outputs, cells, dtype) if projected else None,
        bias(rng, outputs) if projected and "projection_bias" in has else None,
    ]


def lstm(rng, has=(), dtype="float32", sequence=True, inputs=6, cells=9, **fields):
    outputs = cells // 2 + 1 if "projection" in has else cells
    leading = ([4, 2] if fields.get("timeMajor") else [2, 4]) if sequence else [2]
    operands = [activations(rng, [*leading, inputs]), *direction(rng, has, dtype, inputs, cells, outputs)]
    operands += [state(2, outputs), state(2, cells)]
    if "norms" in has:
        operands += four_gates(has, lambda: weights(rng, [cells]))
    fields = {"fusedActivationFunction": TANH} | fields
    if sequence:
        return Layer("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [result()], "UnidirectionalSequenceLSTMOptions", fields)
    return Layer("LSTM", operands, [result()], "LSTMOptions", fields)


@pytest.mark.parametrize("sequence", [False, True])
@pytest.mark.parametrize("dtype", WEIGHT_TYPES)
@quick
@given(generators, features, sizes, st.integers(4, 40), st.sampled_from([TANH, RELU, 3]), flags, flags, flags)
def test_lstm_matches_litert(sequence, dtype, rng, has, inputs, cells, curve, clipped, time_major, asymmetric):
    fields = {"fusedActivationFunction": curve, "asymmetricQuantizeInputs": asymmetric}
    fields |= {"cellClip": 0.7, "projClip": 0.3} if clipped else {}
    fields |= {"timeMajor": time_major} if sequence else {}
    assert_matches_litert(lstm(rng, has, dtype, sequence, inputs, cells, **fields), runs=3)


@pytest.mark.parametrize("dtype", WEIGHT_TYPES)
def test_lstm_with_diagonal_recurrence(dtype):
    rng = np.random.default_rng(0)
    layer = lstm(rng, dtype=dtype, diagonalRecurrentTensors=True)
    for position in range(5, 9):
        layer = layer.with_input(position, weights(rng, [9]))
    assert_matches_litert(layer, runs=3)


def in_steps(operand, scale):
    return operand and Operand(np.rint(operand.values / scale).astype(np.int32), "int32", scale=scale)


def integer_lstm(rng, has, sequence=True, inputs=6, cells=16, narrow=False, **fields):
    layer = lstm(rng, has, "int8", sequence, inputs, cells, **fields)
    operands, outputs = list(layer.inputs), layer.inputs[18].values.shape[1]
    x = operands[0] = activations(rng, operands[0].values.shape, "int8")
    y = result("int8", 1 / 128, int(rng.integers(-5, 5)))
    hidden = result("int8", 1 / 200, 3) if "projection" in has else y
    operands[9:12] = [operand and weights(rng, [cells], "int16") for operand in operands[9:12]]
    operands[20:] = [operand and weights(rng, [cells], "int16") for operand in operands[20:]]
    for gate in range("coupled" in has, 4):
        step = operands[20 + gate].scale / 1024 if "norms" in has else x.scale * operands[1 + gate].scale
        operands[12 + gate] = in_steps(operands[12 + gate], step)
    if "projection" in has:
        operands[17] = in_steps(operands[17], (2**-15 if narrow else hidden.scale) * operands[16].scale)
    operands[18] = state(2, outputs, dtype="int8", scale=y.scale, zero_point=y.zero_point)
    operands[19] = state(2, cells, dtype="int16", scale=2**-15 if narrow else 2**-11)
    sums = [result("int16", 2**-12), result("int8", 1 / 50, 4), result("int8", 1 / 70, -6)]
    return replace(layer, inputs=operands, outputs=[y], intermediates=sums * 4 if narrow else [*sums[:1] * 4, hidden])


@pytest.mark.parametrize("sequence", [False, True])
@quick
@given(generators, features, sizes, st.sampled_from([8, 16, 32]), flags)
def test_integer_lstm_matches_litert(sequence, rng, has, inputs, cells, clipped):
    if "projection" in has:
        has -= {"peepholes"}  # LiteRT would apply only as many of them as there are outputs.
    fields = {"cellClip": 0.7, "projClip": 0.3} if clipped else {}
    assert_matches_litert(integer_lstm(rng, has, sequence, inputs, cells, **fields), runs=2)


def test_integer_lstm_with_8_bit_terms_matches_litert():
    has = {"coupled", "projection", "projection_bias", "norms"}
    layer = integer_lstm(np.random.default_rng(0), has, sequence=False, narrow=True)
    layer.inputs[8].values[:] = 0  # LiteRT takes the wrong scale for the output gate's recurrent term.
    assert_matches_litert(layer, runs=4)


def basic_lstm(rng, quantized):
    if not quantized:
        x, h, c = (activations(rng, [2, width]) for width in (5, 8, 8))
        inputs, outputs = [x, h, matrix(rng, 32, 13, "float32"), bias(rng, 32), c], [result()] * 4
    else:
        unit, cell = result("uint8", 1 / 128, 128), result("int16", 2**-11)
        x, h = (replace(activations(rng, [2, width], "uint8"), scale=1 / 128, zero_point=128) for width in (5, 8))
        w, c = matrix(rng, 32, 13, "uint8"), replace(activations(rng, [2, 8], "int16"), scale=cell.scale)
        inputs, outputs = [x, h, w, bias(rng, 32, w.scale / 128), c], [unit, cell, unit, result("int16", 2**-12)]
    return Layer("LSTM", inputs, outputs, "LSTMOptions", {"kernelType": 1, "fusedActivationFunction": TANH})


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("variable", [False, True])
def test_basic_lstm_matches_litert(quantized, variable):
    layer = basic_lstm(np.random.default_rng(0), quantized)
    for position in (1, 4) if variable else ():
        # LiteRT starts a uint8 variable at 0, and Linnet at its zero point.
        layer = layer.with_input(position, replace(layer.inputs[position], zero_point=0).variable())
    writer, feeds = layer.writer(), layer.shuffled_feeds(3)
    content = writer.finish(writer.graph.outputs[:2])
    expected = run_each(open_litert(content), feeds)
    assert_gives(content, feeds, expected)


auxiliaries = st.sampled_from(["none", "weighted", "backward"])


def assert_two_way_matches(layer, merged, time_major, oracle=None):
    """`layer` is time-major with two outputs. LiteRT is asked only in that form: in the others it misplaces the LSTM's
    merged outputs and ignores the RNN's backward input."""

    def arrange(x):
        return x if time_major else np.ascontiguousarray(x.swapaxes(0, 1))

    feeds = layer.shuffled_feeds(3)
    expected = run_each(open_litert((oracle or layer).content()), feeds)
    expected = [[np.concatenate(pair, -1)] for pair in expected] if merged else expected
    inputs = [replace(x, values=arrange(x.values)) if x and x.role == "input" else x for x in layer.inputs]
    layer = replace(layer, inputs=inputs, outputs=layer.outputs[merged:])
    content = layer.with_fields(mergeOutputs=merged, timeMajor=time_major).content()
    assert_gives(content, *([list(map(arrange, arrays)) for arrays in runs] for runs in (feeds, expected)))


@pytest.mark.parametrize("dtype", WEIGHT_TYPES)
@quick
@given(generators, features, auxiliaries, flags, flags, flags)
def test_bidirectional_lstm_matches_litert(dtype, rng, has, auxiliary, merged, time_major, asymmetric):
    outputs = 5 if "projection" in has else 9
    operands = [activations(rng, [4, 2, 6])]
    for _ in range(2):
        operands += direction(rng, has, dtype, 6, 9, outputs)
    operands += [state(2, outputs), state(2, 9)] * 2
    operands.append(None if auxiliary == "none" else activations(rng, [4, 2, 6]))
    for _ in range(2):
        operands += four_gates(has, lambda: matrix(rng, 9, 6, dtype) if auxiliary == "weighted" else None)
    fields = {"fusedActivationFunction": TANH, "timeMajor": True, "asymmetricQuantizeInputs": asymmetric}
    layer = Layer("BIDIRECTIONAL_SEQUENCE_LSTM", operands, [result()] * 2, "BidirectionalSequenceLSTMOptions", fields)
    assert_two_way_matches(layer, merged, time_major)


def rnn_direction(rng, dtype, inputs, units):
    return [matrix(rng, units, inputs, dtype), matrix(rng, units, units, dtype), bias(rng, units), state(2, units)]


def rnn(rng, dtype="float32", leading=(2,), inputs=6, units=9, **fields):
    op, options = ("RNN", "RNNOptions") if len(leading) == 1 else ("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions")
    operands = [activations(rng, [*leading, inputs]), *rnn_direction(rng, dtype, inputs, units)]
    return Layer(op, operands, [result()], options, fields)


@pytest.mark.parametrize("leading", [(2,), (2, 4), (4, 2)], ids=["step", "batch_major", "time_major"])
@pytest.mark.parametrize("dtype", WEIGHT_TYPES)
@quick
@given(generators, sizes, sizes, curves, flags)
def test_rnn_matches_litert(leading, dtype, rng, inputs, units, curve, asymmetric):
    fields = {"fusedActivationFunction": curve, "asymmetricQuantizeInputs": asymmetric}
    fields |= {"timeMajor": True} if leading[0] == 4 else {}
    assert_matches_litert(rnn(rng, dtype, leading, inputs, units, **fields), runs=3)


@pytest.mark.parametrize("dtype", WEIGHT_TYPES)
@quick
@given(generators, auxiliaries, curves, flags, flags, flags)
def test_bidirectional_rnn_matches_litert(dtype, rng, auxiliary, curve, merged, time_major, asymmetric):
    operands = [activations(rng, [4, 2, 6]), *rnn_direction(rng, dtype, 6, 9), *rnn_direction(rng, dtype, 6, 7)]
    operands.append(None if auxiliary == "none" else activations(rng, [4, 2, 6]))
    operands += [matrix(rng, units, 6, dtype) if auxiliary == "weighted" else None for units in (9, 7)]
    fields = {"fusedActivationFunction": curve, "timeMajor": True, "asymmetricQuantizeInputs": asymmetric}
    layer = Layer("BIDIRECTIONAL_SEQUENCE_RNN", operands, [result()] * 2, "BidirectionalSequenceRNNOptions", fields)
    # LiteRT's hybrid kernel repeats a time-major sequence, and crashes on an auxiliary input without weights.
    widened = [constant(x.real()) if x and x.dtype == "int8" else x for x in operands]
    assert_two_way_matches(layer, merged, time_major, oracle=replace(layer, inputs=widened))


def svdf(rng, form="float32", inputs=6, units=4, rank=2, memory=3, **fields):
    filters = units * rank
    x, y, past, b = activations(rng, [2, inputs]), result(), state(2, filters * memory), bias(rng, units)
    feature, time = (
        matrix(rng, filters, size, "float32" if form == "float32" else "int8") for size in (inputs, memory)
    )
    if form == "int8":
        x, y, time = (
            activations(rng, [2, inputs], "int8"),
            result("int8", 1 / 80, 7),
            matrix(rng, filters, memory, "int16"),
        )
        past, b = state(2, filters * memory, dtype="int16", scale=2**-11), bias(rng, units, 2**-11 * time.scale)
        fields["fusedActivationFunction"] = RELU
    return Layer("SVDF", [x, feature, time, b, past], [y], "SVDFOptions", fields | {"rank": rank})


@pytest.mark.parametrize("form", ["float32", "hybrid", "int8"])
@quick
@given(generators, sizes, sizes, st.integers(1, 3), st.integers(1, 6), curves, flags, flags)
def test_svdf_matches_litert(form, rng, inputs, units, rank, memory, curve, asymmetric, biased):
    layer = svdf(
        rng, form, inputs, units, rank, memory, fusedActivationFunction=curve, asymmetricQuantizeInputs=asymmetric
    )
    assert_matches_litert(layer if biased else layer.with_input(3, None), runs=8)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("make", [lstm, rnn, svdf, lambda rng: integer_lstm(rng, ())])
def test_a_reset_gives_the_first_result_again(make, backend):
    layer = make(np.random.default_rng(0))
    interpreter = open_linnet(layer.content(), backend)
    first, second = run_each(interpreter, [layer.feeds()] * 2)
    assert not np.array_equal(first, second)
    interpreter.reset_all_variables()
    np.testing.assert_equal(run_each(interpreter, [layer.feeds()]), [first])


@pytest.mark.parametrize(("make", "position"), [(lstm, 18), (lstm, 19), (rnn, 4), (svdf, 4)])
def test_state_must_be_a_variable_of_the_right_size(make, position):
    layer = make(np.random.default_rng(0))
    zeros = constant(layer.inputs[position].values)
    assert_refused(layer.with_input(position, zeros), "is not a variable")
    assert_refused(layer.with_input(position, zeros.fed()), "is not a variable")
    assert_refused(layer.with_input(position, state(1, 3)), "state has the shape")


@pytest.mark.parametrize("position", range(24))
def test_no_input_of_an_lstm_may_have_another_size(position):
    layer = lstm(np.random.default_rng(0), CELL_FEATURES[1:])
    old = layer.inputs[position]
    grown = np.concatenate([old.values, old.values[..., :1]], -1)
    assert_refused(layer.with_input(position, replace(old, values=grown)), "has the shape")


@pytest.mark.parametrize("position", [*range(2, 17), *range(18, 24)])
def test_an_lstm_needs_all_of_a_group_of_inputs(position):
    assert_refused(lstm(np.random.default_rng(0), CELL_FEATURES[1:]).with_input(position, None), "is omitted")


def test_inconsistent_layers_are_refused():
    rng = np.random.default_rng(0)
    assert_refused(lstm(rng, cellClip=-1), "its clips are")
    assert_refused(lstm(rng, sequence=False, kernelType=2), "kernel type 2")
    assert_refused(lstm(rng, sequence=False, kernelType=1), "needs 5 inputs")
    assert_refused(lstm(rng).with_input(3, matrix(rng, 9, 6, "int8")), "is int8 but must be float32")
    assert_refused(lstm(rng, dtype="int8").with_input(6, matrix(rng, 9, 9, "float32")), "is float32 but must be int8")
    assert_refused(replace(integer_lstm(rng, ()), intermediates=()), "needs 5 or 12 intermediates")
    assert_refused(replace(integer_lstm(rng, ()), intermediates=[result()] * 5), "intermediate 4")
    assert_refused(basic_lstm(rng, False).with_input(2, matrix(rng, 32, 12, "float32")), r"must have \[32, 13\]")
    assert_refused(rnn(rng).with_input(2, matrix(rng, 9, 8, "float32")), r"must have \[9, 9\]")
    assert_refused(rnn(rng, fusedActivationFunction=7), "activation 7")
    assert_refused(svdf(rng).with_fields(rank=0), "its rank is 0")
    assert_refused(svdf(rng).with_fields(rank=3), "does not suit rank 3")
