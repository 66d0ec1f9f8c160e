"""linnet.Model, the short way to run a model."""

import copy
import logging
import multiprocessing
import pickle
import shutil
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import linnet
import small_models
from command import SHAPES
from engines import open_linnet, run
from model_zoo import input_ports, make_inputs, model_bytes
from tflite_file import ModelWriter, unpack

ROW = np.float32([[1, 2, 3]])
PICTURE = np.random.default_rng(0).uniform(-1, 1, (1, 32, 32, 3)).astype(np.float32)


@pytest.fixture
def model():
    return linnet.Model(small_models.double_then_add_one())


def test_each_call_gives_a_new_array_and_follows_the_shape(model):
    first, second = model(ROW), model(np.zeros((4, 3), np.float32))
    assert (first.tolist(), second.tolist()) == ([[3, 5, 7]], [[1, 1, 1]] * 4)
    assert first.flags.owndata and first.flags.writeable
    assert model(x=ROW).tolist() == model.run({"x": ROW})["y"].tolist() == [[3, 5, 7]]
    assert model(ROW[:0]).shape == (0, 3)
    assert (model.inputs["x"]["dtype"], model.outputs["y"]["shape_signature"].tolist()) == (np.float32, [-1, 3])


def test_nothing_is_copied():
    """Neither by NumPy, nor through the runner's own memory for the input and the output."""
    writer = ModelWriter()
    x, y = writer.input([2**24], np.float32), writer.tensor([2**24], np.float32)
    writer.node("NEG", [x], [y])
    model, values = linnet.Model(writer.finish([y])), np.ones(2**24, np.float32)
    values.flags.writeable = False
    tracemalloc.start()
    result = model(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.max() == -1
    assert peak < 1.1 * values.nbytes
    assert not np.any(model._session.read_array(0, x))
    assert np.any(model._session.read_array(0, y) != -1)


@pytest.mark.parametrize(
    "value",
    [
        [[1, 2, 3]],
        ROW.astype(">f4"),
        np.float32([[1, 0, 2, 0, 3]])[:, ::2],
        np.frombuffer(b"x" + ROW.tobytes(), np.float32, offset=1)[None],
        pickle.loads(pickle.dumps(ROW)),
        memoryview(ROW),
    ],
    ids=["list", "big-endian", "strided", "misaligned", "unpickled", "buffer"],
)
def test_any_layout_will_do(model, value):
    assert model(value).tolist() == [[3, 5, 7]]


def test_mistakes_are_named_and_leave_it_usable(model):
    for value in (ROW.astype(np.float64), None, "abc", [["a", "b", "c"]]):
        with pytest.raises(ValueError, match="expected type FLOAT32"):
            model(value)
    with pytest.raises(RuntimeError, match="ADD"):
        model(np.zeros((1, 4), np.float32))
    for call in (model, lambda: model(ROW, ROW), lambda: model(z=ROW), lambda: model(ROW, x=ROW)):
        with pytest.raises(TypeError, match=r"inputs are \['x'\]"):
            call()
    with pytest.raises(ValueError, match=r"inputs are \['x'\]"):
        model.run({})
    assert model(ROW).tolist() == [[3, 5, 7]]


@pytest.mark.parametrize("value", [[1.5], [300], [float("nan")]])
def test_python_numbers_must_fit_an_integer_input(value):
    model = linnet.Model(small_models.passthrough([1], np.int8))
    np.testing.assert_array_equal(model([-7]), np.int8([-7]), strict=True)
    with pytest.raises(ValueError, match="expected type INT8"):
        model(value)


def test_a_bad_model_is_refused_at_once(tmp_path):
    for source in (tmp_path / "missing.tflite", b"", b"not a model at all", ""):
        with pytest.raises(ValueError):
            linnet.Model(source)
    with pytest.raises(RuntimeError, match="FirstMystery"):
        linnet.Model(small_models.with_unknown_operators())
    with pytest.raises(ValueError, match="no_such_option"):
        linnet.Model(SHAPES / "shapes.tflite", no_such_option=1)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("string", np.array([b"a", b""], object)), ("int4", np.int8([-8, 7, 1])), ("float32", np.float32(2))],
)
def test_strings_packed_integers_and_scalars(dtype, value):
    result = linnet.Model(small_models.passthrough(value.shape, dtype))(value)
    np.testing.assert_array_equal(result, value, strict=True)


def test_nameless_repeated_and_data_dependent_outputs():
    writer = ModelWriter()
    mask, places = writer.input([4], np.bool_, name=""), writer.tensor([1, 1], np.int64)
    writer.node("WHERE", [mask], [places])
    model = linnet.Model(writer.finish([places, mask, mask]))
    assert (list(model.inputs), list(model.outputs)) == (["0"], ["0", "1", "2"])
    for count in (1, 4, 0):
        value = np.arange(4) < count
        np.testing.assert_equal(model(value), (np.arange(count)[:, None], value, value))


@pytest.mark.parametrize("name", ["ssd_mobilenet_v1_300_uint8", "wake_word_okay_nabu_int8", "dtln_stage1_float32"])
def test_it_gives_what_the_interpreter_gives(name):
    content = model_bytes(name)
    model, interpreter = linnet.Model(content), open_linnet(content)
    for sample in range(3):
        inputs = make_inputs(name, input_ports(name, unpack(content)), sample)
        outputs = model.run(dict(zip(model.inputs, inputs, strict=True)))
        np.testing.assert_equal(list(outputs.values()), run(interpreter, inputs))


def test_signatures():
    model = linnet.Model(small_models.subtract_or_negate())
    assert model.signatures == ["subtract", "negate"]
    negate = model.signature("negate")
    assert negate([1, -2]).tolist() == pickle.loads(pickle.dumps(negate))(x=[1, -2]).tolist() == [-1, 2]
    assert model([5, 5], b=[1, 2]).tolist() == [4, 3]
    with pytest.raises(ValueError, match="no signature 'add'"):
        model.signature("add")


def test_state_lasts_until_a_reset_and_is_not_pickled():
    model = linnet.Model(small_models.running_sum_of_a_sequence())
    assert [model(np.ones((1, length, 1), np.float32)).max() for length in (2, 3)] == [2, 5]
    assert copy.deepcopy(model)([[[1]]]).item() == 1
    model.reset()
    assert model([[[1]]]).item() == 1


def test_a_pickle_carries_the_file_and_the_options_to_another_process(tmp_path):
    model = linnet.Model(shutil.copy(SHAPES / "shapes.tflite", tmp_path), backends=["reference"])
    (tmp_path / "shapes.tflite").unlink()
    assert not np.array_equal(model(PICTURE), linnet.Model(SHAPES / "shapes.tflite")(PICTURE))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_equal(pool.submit(model, PICTURE).result(), model(PICTURE))


def test_a_log_level_may_have_another_name():
    logging.addLevelName(logging.WARNING, "WARN")
    try:
        assert linnet.Model(SHAPES / "shapes.tflite")(PICTURE).size
    finally:
        logging.addLevelName(logging.WARNING, "WARNING")


def test_a_shape_that_fails_is_set_beside_the_declared_one():
    with pytest.raises(RuntimeError, match=r"declares \[1, 32, 32, 3\]"):
        linnet.Model(SHAPES / "shapes.tflite")(PICTURE[0])


def test_a_model_holds_no_descriptor():
    before = set(Path("/proc/self/fd").iterdir())
    model = linnet.Model(SHAPES / "shapes.tflite")
    assert len(set(Path("/proc/self/fd").iterdir())) <= len(before)
    assert model.__getstate__()["content"] == (SHAPES / "shapes.tflite").read_bytes()


def test_threads_may_share_a_model(model):
    inputs = [np.full((1 + i % 5, 3), i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(model, inputs)), [2 * x + 1 for x in inputs])
