"""linnet.Model, the short way to run a model."""

import copy
import logging
import mmap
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


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.parametrize("declared_rows", [2**12, 1], ids=["as-declared", "resized"])
def test_no_memory_is_held_for_an_input(declared_rows):
    writer, quantization = ModelWriter(), {"scale": 1, "zero_point": 128}
    x = writer.input([declared_rows, 2**13], np.uint8, shapeSignature=[-1, 2**13], **quantization)
    corner = writer.tensor([1, 1], np.uint8, **quantization)
    writer.node("SLICE", [x, writer.constant(np.int32([0, 0])), writer.constant(np.int32([1, 1]))], [corner])
    content, values = writer.finish([corner]), np.full((2**12, 2**13), 7, np.uint8)
    before = resident_bytes()
    model = linnet.Model(content)
    assert model(values).item() == model(values).item() == 7
    assert resident_bytes() - before < values.nbytes / 2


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
    with pytest.raises(ValueError, match=r"shape \[1, 4\], but the model declares \[-1, 3\]"):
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


@pytest.mark.parametrize("value", [[np.uint8([1, 2, 3])], (ROW[0].astype(np.float64),), [[1, 2, 1e39]]])
def test_a_list_hides_neither_an_array_of_another_type_nor_an_overflow(model, value):
    assert model([ROW[0]]).tolist() == [[3, 5, 7]]
    assert model([[np.float64(1), 2, np.inf]]).tolist() == [[3, 5, np.inf]]
    with pytest.raises(ValueError, match="expected type FLOAT32"):
        model(value)


def test_strings_in_a_list_stay_as_they_are():
    model = linnet.Model(small_models.passthrough([2], "string"))
    assert model([b"RIFF\0\0", "é\0"]).tolist() == [b"RIFF\0\0", "é\0".encode()]
    with pytest.raises(ValueError, match="not int"):
        model(["a", 1])


def test_none_is_not_the_name_of_a_folder():
    with pytest.raises(ValueError, match="cannot be None"):
        linnet.Model(SHAPES / "shapes.tflite", cache_dir=None)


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


@pytest.mark.parametrize(
    ("declared", "given"),
    [
        ([1, 4, 4, 3], (1, 9, 16, 3)),
        ([1, 4, 4, 3], (1, 3, 4, 4)),
        ([1, 4, 4, 3], (4, 4, 3)),
        ([4, 4, 3], (9, 4, 3)),
        ([1, -1, 3], (1, 5, 1)),
        ([6], (7,)),
        ([], (2,)),
    ],
    ids=["larger", "channels-first", "no-batch", "height", "beside-an-open-one", "length", "scalar"],
)
def test_a_dimension_that_the_file_fixes_changes_only_on_request(declared, given):
    content = small_models.passthrough(np.abs(declared).astype(int).tolist(), np.float32, shapeSignature=declared)
    value = np.ones(given, np.float32)
    with pytest.raises(ValueError, match="strict_shapes=False") as caught:
        linnet.Model(content)(value)
    assert f"{list(given)}, but the model declares {declared}" in str(caught.value)
    lenient = linnet.Model(content, strict_shapes=False)
    assert lenient(value).shape == pickle.loads(pickle.dumps(lenient))(value).shape == given


def test_a_classifier_takes_a_batch_but_no_camera_frame():
    model = linnet.Model(SHAPES / "shapes.tflite")
    singles = np.concatenate([model(PICTURE), model(-PICTURE)])
    np.testing.assert_allclose(model(np.concatenate([PICTURE, -PICTURE])), singles, atol=1e-6)
    with pytest.raises(ValueError, match=r"declares \[1, 32, 32, 3\]"):
        model(np.zeros((1, 72, 128, 3), np.float32))


@pytest.mark.parametrize(("sizes", "declared"), [([1, -1, 2], [1, 2, 2]), ([2, -1], [2, 2]), ([-1], [4])])
def test_a_batch_that_the_graph_mixes_is_refused(sizes, declared):
    writer = ModelWriter()
    x, y = writer.input([1, 4], np.float32), writer.tensor(declared, np.float32)
    writer.node("RESHAPE", [x, writer.constant(np.int32(sizes))], [y])
    model, batch = linnet.Model(writer.finish([y])), np.ones((2, 4), np.float32)
    for _ in range(2):  # The second time, the input has that shape already.
        with pytest.raises(ValueError, match="does not keep a batch of 2 apart"):
            model(batch)
    assert list(model(batch[:1]).shape) == declared


def test_a_shape_that_fails_is_set_beside_the_declared_one():
    with pytest.raises(RuntimeError, match=r"declares \[1, 32, 32, 3\]"):
        linnet.Model(SHAPES / "shapes.tflite", strict_shapes=False)(PICTURE[0])


def test_a_model_holds_no_descriptor():
    before = set(Path("/proc/self/fd").iterdir())
    model = linnet.Model(SHAPES / "shapes.tflite")
    assert len(set(Path("/proc/self/fd").iterdir())) <= len(before)
    assert model.__getstate__()["content"] == (SHAPES / "shapes.tflite").read_bytes()


def test_threads_may_share_a_model(model):
    inputs = [np.full((1 + i % 5, 3), i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(model, inputs)), [2 * x + 1 for x in inputs])
