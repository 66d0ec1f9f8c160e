"""ONE's .circle files, against NumPy and, where it has the operator, against ONE's own runtime."""

import importlib.util
import struct
import subprocess
import sys

import numpy as np
import pytest

import linnet
from agreement import FLOAT, assert_agrees
from circle_file import one_node, pack, schema
from command import clean_environment
from engines import BACKENDS, open_linnet, run
from every_backend import run_on
from shared_data import missing, shared

RELU, TANH = 1, 4


def randoms(*shapes):
    generator = np.random.default_rng(len(shapes))
    return [None if shape is None else generator.normal(0.3, 1, shape).astype(np.float32) for shape in shapes]


@pytest.fixture
def onert(tmp_path):
    """In a process of its own, since it cannot find its backends under a sanitizer."""
    if not importlib.util.find_spec("onert"):
        missing("onert has no wheel for this Python")

    def infer(path, inputs):
        np.savez(tmp_path / "in.npz", *inputs)
        script = "import sys, numpy as np, onert\n"
        script += "np.save('out', onert.infer.session(sys.argv[1]).infer(list(np.load('in.npz').values()))[0])"
        subprocess.run([sys.executable, "-c", script, path], cwd=tmp_path, env=clean_environment(), check=True)
        return np.load(tmp_path / "out.npy")

    return infer


def assert_gives(model, inputs, expected):
    for backend in BACKENDS:
        assert_agrees(run(open_linnet(pack(model), backend), inputs)[0], expected.astype(np.float32), FLOAT)


def instance_norm(shape, parameters):
    x, gamma, beta = operands = randoms(shape, parameters, parameters)
    axes, lined_up = ((1, 2), (-1,)) if len(shape) == 4 else (2, (-1, 1))
    normalized = (x - x.mean(axes, np.float64, keepdims=True)) / np.sqrt(x.var(axes, np.float64, keepdims=True) + 0.1)
    model = one_node(
        "INSTANCE_NORM", "InstanceNormOptions", operands, 1, shape, epsilon=0.1, fusedActivationFunction=RELU
    )
    return model, [x], np.maximum(normalized * gamma.reshape(lined_up) + beta.reshape(lined_up), 0)


def rms_norm(shape, *parameters):
    x, gamma, *beta = operands = randoms(shape, *parameters)
    expected = x / np.sqrt(np.mean(x * x, -1, np.float64, keepdims=True) + 0.1) * gamma + sum(beta)
    return one_node("RMS_NORM", "RmsNormOptions", operands, 1, shape, epsilon=0.1), [x], expected


def rope(shape, tables, mode):
    x, sines, cosines = operands = randoms(shape, tables, tables)
    first, second = (x[..., 0::2], x[..., 1::2]) if mode else np.split(x, 2, -1)
    turned = np.stack([-second, first], -1 if mode else -2).reshape(shape)
    return one_node("ROPE", "RoPEOptions", operands, 3, shape, mode=mode), operands, x * cosines + turned * sines


def gru(steps, batches, time_first, biased=True, **options):
    features, cells = 5, 7
    bias = (3 * cells,) if biased else None
    operands = randoms(
        (steps, batches, features), (3 * cells, features), bias, (3 * cells, cells), bias, (batches, cells)
    )
    x, input_weights, input_bias, state_weights, state_bias, state = (0 if a is None else a for a in operands)
    states = []
    for row in x.astype(np.float64):
        a, b = np.split(row @ input_weights.T + input_bias, 3, 1), np.split(state @ state_weights.T + state_bias, 3, 1)
        update, reset = (1 / (1 + np.exp(-a[gate] - b[gate])) for gate in (0, 1))
        state = update * state + (1 - update) * np.tanh(a[2] + reset * b[2])
        states.append(state)
    expected = np.stack(states if options.get("returnSequences") else states[-1:])
    if not time_first:
        operands[0], expected = np.ascontiguousarray(x.swapaxes(0, 1)), expected.swapaxes(0, 1)
    return one_node("GRU", "GRUOptions", operands, 1, expected.shape, **options), operands[:1], expected


ONERT_HAS = {
    "rms_norm": lambda: rms_norm((2, 3, 4, 21), (21,)),
    "rms_norm of rank 3": lambda: rms_norm((2, 3, 40), (1,)),
    "rope": lambda: rope((2, 3, 4, 10), (1, 1, 1, 10), 0),
}
CASES = ONERT_HAS | {
    "instance_norm": lambda: instance_norm((2, 5, 6, 19), (19,)),
    "instance_norm of a large picture": lambda: instance_norm((3, 40, 31, 3), (1,)),
    "instance_norm of one channel": lambda: instance_norm((2, 4, 3, 1), (1,)),
    "instance_norm with channels first": lambda: instance_norm((2, 4, 9), (4,)),
    "rms_norm of one row": lambda: rms_norm((1, 1, 70), (70,)),
    "rms_norm with a beta": lambda: rms_norm((5, 1, 3), (3,), (3,)),
    "rope with a table for each position": lambda: rope((2, 3, 4, 6), (1, 1, 4, 6), 0),
    "rope on neighbours": lambda: rope((2, 3, 4, 6), (4, 6), 1),
    "gru as ONE writes it": lambda: gru(4, 1, time_first=True),
    "gru with time first": lambda: gru(3, 3, time_first=True, timeMajor=True, returnSequences=True),
    "gru with batches first": lambda: gru(4, 3, time_first=False, returnSequences=True),
    "gru whose output shows that time is first": lambda: gru(3, 3, time_first=True),
    "gru whose output shows that batches are first": lambda: gru(3, 3, time_first=False),
    "gru of one step and one batch": lambda: gru(1, 1, time_first=True, returnSequences=True),
    "gru without biases": lambda: gru(4, 2, time_first=False, biased=False),
}


@pytest.mark.parametrize("name", CASES)
def test_circles_own_operators_agree_with_numpy(name):
    assert_gives(*CASES[name]())


@pytest.mark.parametrize(("op", "axes"), [("RMS_NORM", 3), ("INSTANCE_NORM", (1, 2))])
def test_norms_hold_where_squares_leave_the_range_of_float32(op, axes):
    (x,) = randoms((6, 24, 23, 5))
    x *= np.float32([1, 1e19, 1e20, 1e33, 1e-22, 1e-30]).reshape(-1, 1, 1, 1)
    options = "RmsNormOptions" if op == "RMS_NORM" else "InstanceNormOptions"
    model = one_node(op, options, [x, np.ones(5, np.float32), np.zeros(5, np.float32)], 1, x.shape, epsilon=0)
    centred = x.astype(np.float64) - (0 if op == "RMS_NORM" else x.mean(axes, np.float64, keepdims=True))
    for backend in BACKENDS:
        expected = centred / np.sqrt(np.mean(centred**2, axes, keepdims=True))
        assert_agrees(run_on(backend, pack(model), [x])[0], expected.astype(np.float32), FLOAT)


@pytest.mark.parametrize("name", ONERT_HAS)
def test_circles_own_operators_agree_with_onert(name, onert, tmp_path):
    model, inputs, _ = CASES[name]()
    (tmp_path / "model.circle").write_bytes(pack(model))
    assert_gives(model, inputs, onert(tmp_path / "model.circle", inputs))


def test_the_published_sample_agrees_with_onert(onert):
    path, inputs = shared("models/circle_sample_conv_float32.circle"), randoms((1, 3, 224, 224))
    assert_agrees(run(linnet.Interpreter(model_path=str(path)), inputs)[0], onert(path, inputs), FLOAT)


@pytest.mark.parametrize(("old", "new"), [(-2, 0), (127, -2), (0, -2)])
def test_an_operator_is_known_from_either_code_field(old, new):
    model, inputs, expected = CASES["instance_norm"]()
    model.operatorCodes[0].deprecatedBuiltinCode, model.operatorCodes[0].builtinCode = old, new
    assert_gives(model, inputs, expected)


def assert_refused(content, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        open_linnet(content).allocate_tensors()


@pytest.mark.parametrize("time_first", [False, True])
def test_a_gru_whose_time_axis_nothing_shows_is_refused(time_first):
    model, _, _ = gru(3, 3, time_first, returnSequences=True)
    assert_refused(pack(model), "GRU.*as many steps as batches")


def test_an_instance_norm_with_a_fused_tanh_is_refused():
    shape = (1, 2, 2, 3)
    model = one_node(
        "INSTANCE_NORM", "InstanceNormOptions", randoms(shape, (3,), (3,)), 1, shape, fusedActivationFunction=TANH
    )
    assert_refused(pack(model), "INSTANCE_NORM.*a fused TANH")


def test_what_linnet_lacks_is_refused_by_name():
    for change, message in [
        (lambda m: setattr(m.subgraphs[0].tensors[1], "type", schema("TensorType").TensorType.GGML_Q4_0), "GGML_Q4_0"),
        (lambda m: setattr(m.subgraphs[0].tensors[1], "compressionType", 1), "compressed"),
        (lambda m: vars(m.operatorCodes[0]).update(builtinCode=-3, deprecatedBuiltinCode=-3), "BCQ_FULLY_CONNECTED"),
        (lambda m: setattr(m.subgraphs[0].tensors[1], "shape", [3]), "gamma"),
    ]:
        model = CASES["rms_norm"]()[0]
        change(model)
        assert_refused(pack(model), message)


def test_the_old_channels_first_format_is_refused():
    """Today's schema cannot write that field, so the one behind it is moved into its place."""
    model = CASES["rms_norm"]()[0]
    model.subgraphs[0].debugMetadataIndex = 1
    content = bytearray(pack(model))
    place = schema("Model").Model.GetRootAs(content).Subgraphs(0)._tab.Pos
    fields = place - struct.unpack_from("<i", content, place)[0] + 4
    assert run(open_linnet(bytes(content)), CASES["rms_norm"]()[1])
    content[fields + 10 : fields + 12] = content[fields + 12 : fields + 14]
    assert_refused(bytes(content), "CHANNELS_FIRST")


def test_a_tflite_file_does_not_have_circles_operators():
    model = CASES["rms_norm"]()[0]
    model.version = 3
    assert_refused(pack(model).replace(b"CIR0", b"TFL3"), "BUILTIN_-6")
