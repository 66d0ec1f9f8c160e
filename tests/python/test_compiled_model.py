"""linnet.CompiledModel. Tests that take `either` also run on LiteRT's own, to show that they are alike."""

import importlib
import inspect
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import compiled_model as litert

import linnet
import small_models
from command import SHAPES
from tflite_file import ModelWriter

either = pytest.mark.parametrize("api", [linnet, litert], ids=["linnet", "litert"])


def in_three_orders(has_signature=True):
    """(a - b) * c. The subgraph, the signature and the alphabet each order the ports differently."""
    model = ModelWriter()
    b, a, c = (model.input([1, 4], np.float32, name=f"{name}:0", shapeSignature=[-1, 4]) for name in "bac")
    difference, product = (model.tensor([1, 4], np.float32, shapeSignature=[-1, 4]) for _ in range(2))
    rounded = model.tensor([1, 4], np.int8, scale=0.5, zero_point=1, shapeSignature=[-1, 4])
    model.node("SUB", [a, b], [difference], "SubOptions")
    model.node("MUL", [difference, c], [product], "MulOptions")
    model.node("QUANTIZE", [product], [rounded])
    if has_signature:
        model.signature("go", {"c": c, "a": a, "b": b}, {"product": product, "rounded": rounded})
    return model.finish([rounded, product])


def filled(buffers, *values):
    for buffer, value in zip(buffers, values, strict=True):
        buffer.write(np.full(buffer.get_tensor_details()["shape"], value, np.float32))
    return buffers


def descriptions(model):
    found = [model.get_signature_list(), model.get_signature_index(""), model.get_signature_index("other")]
    for index in range(model.get_num_signatures()):
        signature = model.get_signature_by_index(index)
        key, inputs, outputs = signature["key"], signature["inputs"], signature["outputs"]
        found += [signature, model.get_signature_index(key)]
        found += [list(model.get_input_tensor_details(key).items()), list(model.get_output_tensor_details(key).items())]
        found += [model.get_input_buffer_requirements(position, index) for position in range(len(inputs))]
        found += [model.get_output_buffer_requirements(position, index) for position in range(len(outputs))]
        buffers = [*model.create_input_buffers(index), *model.create_output_buffers(index)]
        buffers += [model.create_input_buffer_by_name(key, name) for name in inputs]
        buffers += [model.create_output_buffer_by_name(key, name) for name in outputs]
        found += [buffer.get_tensor_details() for buffer in buffers]
    return found


@pytest.mark.parametrize("content", [in_three_orders(), in_three_orders(False), small_models.cache_of_rows(5)], ids=len)
def test_it_describes_a_model_as_litert_does(content):
    ours, theirs = (descriptions(api.CompiledModel.from_buffer(content)) for api in (linnet, litert))
    assert ours == theirs


@pytest.mark.parametrize(
    "name",
    ["CompiledModel", "TensorBuffer", "Options", "CpuOptions", "GpuOptions", "Environment", "EnvironmentOptions"],
)
def test_it_has_every_public_name_and_parameter_of_literts(name):
    ours, theirs = getattr(linnet, name), getattr(litert, name)
    examples = {"CompiledModel": lambda: ours.from_buffer(in_three_orders()), "Environment": lambda: ours.create()}
    example = ours if name == "TensorBuffer" else examples.get(name, ours)()
    for member in (member for member in dir(theirs) if not member.startswith("_")):
        assert member in dir(example)
        if callable(getattr(theirs, member)):
            wanted, offered = (list(inspect.signature(getattr(each, member)).parameters) for each in (theirs, ours))
            assert offered == wanted, member


@either
def test_a_file_runs_by_index_and_gives_the_interpreters_results(api):
    path, picture = str(SHAPES / "shapes.tflite"), np.random.default_rng(0).random((1, 32, 32, 3), np.float32)
    options = api.Options.create()
    options.cpu_options.num_threads = 2
    with (
        api.Environment.create() as environment,
        api.CompiledModel.from_file(path, None, environment, options) as model,
    ):
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(np.asfortranarray(picture))
        model.run_by_index(0, inputs, outputs)
        assert model.is_fully_accelerated()
        assert model.environment is environment
    expected = linnet.Model(path)(picture).ravel()
    np.testing.assert_allclose(outputs[0].read(expected.size, np.float32), expected, atol=1e-5)


@either
def test_a_run_by_name_ignores_other_names_and_remembers_an_input_that_is_left_out(api):
    model = api.CompiledModel.from_buffer(in_three_orders(), api.HardwareAccelerator.CPU)
    inputs = dict(zip("bac", filled(model.create_input_buffers(0), 1, 4, 2), strict=True))
    outputs = dict(zip(["rounded", "product"], model.create_output_buffers(0), strict=True))
    model.run_by_name("go", inputs | outputs, outputs)
    np.testing.assert_equal(outputs["rounded"].read(4, np.int8), [13] * 4)
    left_out = inputs.pop("c")
    left_out.write(np.float32([3, 5]))
    model.run_by_name("go", inputs, outputs)
    np.testing.assert_equal(outputs["product"].read(4, np.float32), [9, 15, 6, 6])


@either
def test_one_buffer_is_the_input_and_output_of_two_signatures(api):
    model = api.CompiledModel.from_buffer(small_models.cache_of_rows(4))
    cache = model.create_input_buffer_by_name("decode", "cache")
    cache.write(np.zeros(16, np.float32))
    for index, position in enumerate([0, 3]):
        (rows, _, start), (_, first) = model.create_input_buffers(index), model.create_output_buffers(index)
        start.write(np.int32([position, 0]))
        model.run_by_index(index, [*filled([rows], index + 1), cache, start], [cache, first])
    np.testing.assert_equal(cache.read(16, np.float32)[::4], [1, 1, 0, 2])


@either
def test_shapes_follow_a_resize_or_the_buffers(api):
    model = api.CompiledModel.from_buffer(in_three_orders())
    short = filled(model.create_input_buffers(0), 1, 4, 2)
    for name in "abc":
        model.resize_input_tensor_by_name("go", name, [3, 4])
    long, outputs = filled(model.create_input_buffers(0), 1, 2, 3), model.create_output_buffers(0)
    assert outputs[1].get_tensor_details() == {"dtype": "float32", "shape": [3, 4]}
    for inputs, rows, value in ((long, 3, 3), (short, 1, 6), (long, 3, 3)):
        model.run_by_index(0, inputs, outputs)
        assert model.get_output_tensor_details("go")["product"]["shape"] == [rows, 4]
        np.testing.assert_equal(outputs[1].read(4 * rows, np.float32), value)
    with pytest.raises(RuntimeError):
        model.resize_input_tensor(0, [3, 1])
    model.resize_input_tensor(0, [3, 1], strict=False)
    assert model.get_input_tensor_details("go")["b"]["shape"] == [3, 1]


MISTAKES = {
    "missing file": (RuntimeError, lambda api, *_: api.CompiledModel.from_file(str(SHAPES / "none.tflite"))),
    "no model": (RuntimeError, lambda api, *_: api.CompiledModel.from_buffer(b"x" * 100)),
    "both options": (ValueError, lambda api, *_: api.CompiledModel.from_buffer(b"", 1, None, api.Options())),
    "both environments": (ValueError, lambda api, *_: api.Environment.create("a", runtime_path="b")),
    "signature key": (RuntimeError, lambda _, model, inputs, outputs: model.run_by_name("other", {}, {})),
    "signature index": (RuntimeError, lambda _, model, inputs, outputs: model.run_by_index(1, inputs, outputs)),
    "input name": (RuntimeError, lambda _, model, *__: model.create_input_buffer_by_name("go", "other")),
    "input index": (RuntimeError, lambda _, model, *__: model.get_input_buffer_requirements(3)),
    "resized name": (ValueError, lambda _, model, *__: model.resize_input_tensor_by_name("go", "other", [1, 4])),
    "too few": (RuntimeError, lambda _, model, inputs, outputs: model.run_by_index(0, inputs[:2], outputs)),
    "no output": (RuntimeError, lambda _, model, *__: model.run_by_name("go", {}, {})),
    "long write": (RuntimeError, lambda _, __, inputs, ___: inputs[0].write(np.zeros(5, np.float32))),
    "long read": (RuntimeError, lambda _, __, inputs, ___: inputs[0].read(5, np.float32)),
    "float64": (ValueError, lambda _, __, inputs, ___: inputs[0].write(np.zeros(2))),
    "list": (ValueError, lambda _, __, inputs, ___: inputs[0].write([1.0])),
    "strided": (ValueError, lambda api, *_: api.TensorBuffer.create_from_host_memory(np.zeros(8, np.float32)[::2])),
}


@either
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_the_same_exception(api, mistake):
    exception, commit = MISTAKES[mistake]
    model = api.CompiledModel.from_buffer(in_three_orders())
    with pytest.raises(exception):
        commit(api, model, model.create_input_buffers(0), model.create_output_buffers(0))


def test_a_buffer_that_does_not_suit_its_port_is_refused_by_name():
    model = linnet.CompiledModel.from_buffer(in_three_orders())
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    model.run_by_index(0, inputs, outputs)
    for array, message in ((np.zeros(4, np.int32), "'b' is float32"), (np.zeros(5, np.float32), "'b' has the shape")):
        with pytest.raises(RuntimeError, match=message):
            model.run_by_index(0, [linnet.TensorBuffer.create_from_host_memory(array), *inputs[1:]], outputs)
    with pytest.raises(RuntimeError, match="its buffer holds 12"):
        model.run_by_index(0, inputs, [outputs[0], linnet.TensorBuffer.create_from_host_memory(np.zeros(3, "f"))])
    inputs[0].destroy()
    with pytest.raises(ValueError, match="destroyed"):
        model.run_by_index(0, inputs, outputs)
    model.close()
    with pytest.raises(RuntimeError, match="closed"):
        model.create_input_buffers(0)


def test_the_options_reach_the_library(tmp_path, caplog):
    cpu = linnet.CpuOptions(num_threads=3, xnnpack_weight_cache_path=str(tmp_path / "weights"))
    allowed = linnet.HardwareAccelerator.NPU | linnet.HardwareAccelerator.CPU
    options = linnet.Options(allowed, cpu, linnet_options={"log_level": "info"})
    with caplog.at_level("INFO", "linnet"):
        linnet.CompiledModel.from_file(SHAPES / "shapes.tflite", options=options)
    assert "with 3 threads" in caplog.text
    assert "without the NPU" in caplog.text
    assert list((tmp_path / "weights.linnet").rglob("*"))


@pytest.mark.parametrize(
    "use",
    [
        lambda: linnet.CompiledModel.from_buffer(in_three_orders(), linnet.HardwareAccelerator.NPU),
        lambda: linnet.CompiledModel.from_buffer(b"", options=linnet.Options(1, linnet.CpuOptions(xnnpack_flags=1))),
        lambda: linnet.CompiledModel.from_buffer(small_models.passthrough([1], "string")).create_input_buffers(0),
        lambda: linnet.Options().qualcomm_options,
        lambda: linnet.Options(intel_openvino_options=litert.IntelOpenVinoOptions()),
        lambda: linnet.Environment.create(dispatch_library_path="dispatch"),
        lambda: linnet.Environment.create().capsule,
        lambda: linnet.TensorBuffer.create_from_host_memory(np.zeros(1, np.float32)).capsule,
    ],
)
def test_what_linnet_lacks_says_so(use):
    with pytest.raises(NotImplementedError, match=r"Linnet.* has no"):
        use()


PROGRAM = """
import sys
import numpy as np
from ai_edge_litert import _pywrap_litert_interpreter_wrapper as native
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.cpu_options import CpuOptions
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import Options

model = CompiledModel.from_file(sys.argv[1], options=Options(HardwareAccelerator.CPU, CpuOptions(num_threads=2)))
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
for buffer, value in zip(inputs, (1, 4, 2)):
    buffer.write(np.full(4, value, np.float32))
model.run_by_index(0, inputs, outputs)
print(outputs[1].read(4, np.float32), "LiteRt.so" in open("/proc/self/maps").read(), flush=True)
native.CreateWrapperFromFile
"""


def test_an_unmodified_program_runs_on_linnet_and_cannot_reach_literts_runtime(tmp_path):
    (tmp_path / "model.tflite").write_bytes(in_three_orders())
    words = ["-c", PROGRAM, tmp_path / "model.tflite"]
    theirs, ours = (
        subprocess.run([sys.executable, *launcher, *words], capture_output=True, text=True)
        for launcher in ([], ["-m", "linnet.compat"])
    )
    assert (theirs.returncode, theirs.stdout) == (0, "[6. 6. 6. 6.] True\n"), theirs.stderr
    assert ours.stdout == "[6. 6. 6. 6.] False\n", ours.stderr
    assert "NotImplementedError: Linnet has no ai_edge_litert._pywrap_litert_interpreter_wrapper" in ours.stderr


def test_the_stand_in_heeds_the_options_in_the_environment(monkeypatch):
    stand_in = importlib.import_module("linnet.compat.ai_edge_litert.compiled_model")
    monkeypatch.setenv("LINNET_OPTIONS", "memory_limit=1K")
    with pytest.raises(MemoryError):
        stand_in.CompiledModel.from_file(SHAPES / "shapes.tflite")


def test_an_output_that_outgrows_its_buffer_shows_the_size_that_it_needs():
    writer = ModelWriter()
    flags, found = writer.input([3], np.bool_), writer.tensor([1, 1], np.int64)
    writer.node("WHERE", [flags], [found])
    model = linnet.CompiledModel.from_buffer(writer.finish([found]))
    inputs = [linnet.TensorBuffer.create_from_host_memory(np.array([False, True, True]))]
    with pytest.raises(RuntimeError, match="16 bytes, but its buffer holds 8"):
        model.run_by_index(0, inputs, model.create_output_buffers(0))
    model.run_by_index(0, inputs, outputs := model.create_output_buffers(0))
    np.testing.assert_equal(outputs[0].read(2, np.int64), [1, 2])
