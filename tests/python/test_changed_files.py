"""A model that is loaded gives right results or a clear error, whatever happens to its file."""

import os
import shutil

import numpy as np
import pytest

import linnet
from engines import BACKENDS, open_linnet, run
from layer_case import SAME
from model_zoo import input_ports, make_inputs, model_bytes
from tflite_file import ModelWriter, unpack

CHANGED = "file has changed since it was opened"


def overwrite(path, content):
    """As `cp -p` does: the same file, the same size and the same time."""
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGES = {
    "truncated": lambda path: os.truncate(path, 0),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "overwritten": lambda path: overwrite(path, bytes(byte ^ 1 for byte in range(256)) * (path.stat().st_size // 256)),
}


def two_signatures(seed):
    """`lookup` reads a table and adds a matrix. `convolve` packs weights in a way that depends on its input's shape."""
    rng, writer = np.random.default_rng(seed), ModelWriter()

    def weights(*shape):
        return writer.constant(rng.uniform(-1, 1, shape).astype(np.float32))

    ids, rows, y = writer.input([64], np.int32), writer.tensor([], np.float32), writer.tensor([], np.float32)
    writer.node("GATHER", [weights(1000, 128), ids], [rows], "GatherOptions")
    writer.node("ADD", [rows, weights(64, 128)], [y], "AddOptions")
    writer.signature("lookup", {"ids": ids}, {"y": y})
    writer.subgraph()
    x, y = writer.input([1, 1, 1, 64], np.float32, shapeSignature=[1, -1, -1, 64]), writer.tensor([], np.float32)
    operands = [x, weights(64, 3, 3, 64), weights(64)]
    writer.node("CONV_2D", operands, [y], "Conv2DOptions", padding=SAME, strideH=1, strideW=1)
    writer.signature("convolve", {"x": x}, {"y": y})
    return writer.finish()


IDS = np.arange(0, 960, 15, dtype=np.int32)
PIXEL, PICTURE = (np.random.default_rng(0).uniform(-1, 1, (1, n, n, 64)).astype(np.float32) for n in (1, 40))


@pytest.fixture
def path(save):
    return save("model.tflite", two_signatures(0))


def results_of(interpreter, key, **inputs):
    return interpreter.get_signature_runner(key)(**inputs)["y"]


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["mobilenet_v2_224_int8", "face_landmark_192_fp16", "recommendation_lstm_float32"])
def test_a_published_model_keeps_its_answers(name, damage, save):
    content = model_bytes(name)
    inputs = make_inputs(name, input_ports(name, unpack(content)), 0)
    path = save("model.tflite", content)
    interpreter, twin = linnet.Interpreter(str(path)), open_linnet(content)
    np.testing.assert_equal(run(interpreter, inputs), run(twin, inputs))
    DAMAGES[damage](path)
    np.testing.assert_equal(run(interpreter, inputs), run(twin, inputs))
    assert [d["name"] for d in interpreter.get_tensor_details()] == [d["name"] for d in twin.get_tensor_details()]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("damage", DAMAGES)
def test_tables_and_other_constants_are_safe_before_the_first_run(path, damage, backend):
    interpreter = linnet.Interpreter(str(path), backends=[backend])
    interpreter.allocate_tensors()
    DAMAGES[damage](path)
    expected = results_of(open_linnet(two_signatures(0)), "lookup", ids=IDS)
    np.testing.assert_equal(results_of(interpreter, "lookup", ids=IDS), expected)


def test_weights_that_must_be_read_again_give_an_error_until_the_file_is_back(path):
    interpreter, sound = linnet.Interpreter(str(path)), open_linnet(two_signatures(0))
    expected = results_of(interpreter, "convolve", x=PIXEL)
    overwrite(path, two_signatures(1))
    with pytest.raises((RuntimeError, OSError), match=CHANGED):
        results_of(interpreter, "convolve", x=PICTURE)
    np.testing.assert_equal(results_of(interpreter, "convolve", x=PIXEL), expected)
    overwrite(path, two_signatures(0))
    np.testing.assert_equal(results_of(interpreter, "convolve", x=PICTURE), results_of(sound, "convolve", x=PICTURE))


@pytest.mark.parametrize(
    "action",
    [
        lambda path, other: other.replace(path),
        lambda path, other: path.unlink(),
        lambda path, other: (path.touch(), path.chmod(0o400)),
        lambda path, other: shutil.move(path, other),
    ],
    ids=["replaced", "deleted", "touched", "moved"],
)
def test_what_leaves_the_bytes_alone_does_no_harm(path, save, action):
    interpreter = linnet.Interpreter(str(path))
    action(path, save("other.tflite", two_signatures(1)))
    expected = results_of(open_linnet(two_signatures(0)), "convolve", x=PICTURE)
    np.testing.assert_equal(results_of(interpreter, "convolve", x=PICTURE), expected)


@pytest.mark.parametrize("mapped", [False, True])
def test_the_file_is_mapped_only_on_request(path, mapped):
    interpreter = linnet.Interpreter(str(path), options={"map_file": mapped})
    with open("/proc/self/maps") as maps:
        assert (str(path) in maps.read()) == mapped
    for key, inputs in (("lookup", {"ids": IDS}), ("convolve", {"x": PICTURE})):
        expected = results_of(open_linnet(two_signatures(0)), key, **inputs)
        np.testing.assert_equal(results_of(interpreter, key, **inputs), expected)


def test_a_changed_file_is_not_pickled(path):
    model = linnet.Model(path)
    overwrite(path, two_signatures(1))
    with pytest.raises(OSError, match=CHANGED):
        model.__getstate__()
