"""Executions through NNAPI's own calls: what changes between them, where their data lies, and how they are started."""

import mmap
import os
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_bool, c_char_p, c_float, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import linnet
from agreement import FLOAT, Bound, assert_agrees, disagreement
from nnapi_calls import (
    NONE,
    RELU,
    SAME,
    Code,
    Compilation,
    Execution,
    Handle,
    Model,
    NnapiError,
    Result,
    Type,
    attempt,
    call,
    device,
    floats,
    library,
    library_path,
)
from nnapi_case import Case, Numbers, symmetric
from nnapi_tensor_cases import softmax
from shared_data import ROOT

X = np.array([1, -2, 3, -4], np.float32)
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE


def one_operation(name, x, y, *constants):
    model = Model()
    source = model.operand(x)
    return model.finish([source], [model.apply(name, [source, *map(model.constant, constants)], y)])


def negation(*shape, **settings):
    return Compilation(one_operation("NEG", floats(*shape), floats(*shape)), **settings)


@pytest.fixture
def log(monkeypatch, capfd):
    """Gives the number of programs compiled, and the operations in each stage run, since it was last called."""
    monkeypatch.setenv("LINNET_OPTIONS", "log_level=debug")

    def read():
        text = capfd.readouterr().err
        return text.count("compiled for"), [int(count) for count in re.findall(r"ran (\d+) operations", text)]

    return read


def test_it_exports_all_of_level_30_and_nothing_else():
    with library_path().open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        exported = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    assert exported == set(re.findall(r"\b(ANeuralNetworks\w+)\(", (ROOT / "frontends/nnapi/nnapi.h").read_text()))
    assert len(exported) == 62
    assert "ANeuralNetworks_getRuntimeFeatureLevel" not in exported, "hosts would then call the rest of level 31"


def test_the_device_describes_itself():
    count, name, version, kind, level = c_uint32(), c_char_p(), c_char_p(), c_int32(), c_int64()
    call("_getDeviceCount", byref(count))
    for question, answer in {"Name": name, "Version": version, "Type": kind, "FeatureLevel": level}.items():
        call(f"Device_get{question}", device(), byref(answer))
    call("Device_wait", device())
    assert (count.value, name.value, kind.value, level.value) == (1, b"linnet", 2, 30)
    assert version.value.decode() == linnet.__version__


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_fully_connected_takes_new_weights_from_the_same_buffer(dtype):
    n, model = Numbers(dtype), Model()
    x, weights = n.tensor(3, 40), n.tensor(24, 40, low=-1, high=1)
    bias, like = n.bias(x, weights, 24), n.of(np.array([-40, 40])).type
    inputs = [model.operand(value.type) for value in (x, weights, bias)]
    y = model.apply("FULLY_CONNECTED", [*inputs, model.constant(NONE)], n.of(np.zeros((3, 24)), like).type)
    compilation, results = Compilation(model.finish(inputs, [y])), []
    bound = Bound(steps=1) if n.is_quantized else FLOAT
    for _ in range(2):
        results += compilation.run(x, weights, bias)
        assert_agrees(results[-1], n.of(x.real() @ weights.real().T + bias.real(), like).array, bound)
        weights.array[...] = weights.array[::-1, ::-1].copy()
    assert disagreement(*results, bound)


def test_hybrid_fully_connected_quantizes_each_row():
    n = Numbers("float32")
    x, weights, bias = n.tensor(3, 2, 12), symmetric(n.tensor(5, 24).real()), n.tensor(5)
    rows = x.real().reshape(3, 24)
    low, high = rows.min(1, keepdims=True), rows.max(1, keepdims=True)
    steps = (high - low) / 255
    zeros = np.rint(-low / steps)
    expected = n.of((np.clip(np.rint(rows / steps) + zeros, 0, 255) - zeros) * steps @ weights.real().T + bias.real())
    for wiring in ("constants", "inputs"):
        Case("FULLY_CONNECTED", [x, weights, bias, NONE], [expected]).check(wiring)


def test_fully_connected_follows_a_changing_batch_without_compiling_again(log):
    n = Numbers("float32")
    weights, bias = n.tensor(5, 8), n.tensor(5)
    compilation = Compilation(one_operation("FULLY_CONNECTED", floats(0, 8), floats(0, 0), weights, bias, RELU))
    for batch in (3, 1, 7, 3):
        x = n.tensor(batch, 8)
        assert_agrees(
            compilation.run(x)[0], n.of(np.maximum(x.real() @ weights.real().T + bias.real(), 0)).array, FLOAT
        )
    assert log() == (1, [1] * 4)


def test_fully_connected_takes_a_shape_that_a_reshape_computes():
    n, model = Numbers("float32"), Model()
    weights, bias = n.tensor(2, 4), n.tensor(2)
    inputs = [model.operand(floats(0)), model.operand(Type(Code.TENSOR_INT32, (0,)))]
    layer = [model.apply("RESHAPE", inputs, floats()), *map(model.constant, (weights, bias, NONE))]
    compilation = Compilation(model.finish(inputs, [model.apply("FULLY_CONNECTED", layer, floats())]))
    for shape in ([3, 4], [5, 2, 2]):
        x = n.tensor(np.prod(shape))
        expected = x.real().reshape(-1, 4) @ weights.real().T + bias.real()
        assert_agrees(compilation.run(x, shape)[0], n.of(expected).array, FLOAT)


@pytest.mark.parametrize("shape", [(3, 1000), (2, 3, 4, 5)])
def test_relaxed_softmax_keeps_to_five_steps_of_float16(shape):
    n = Numbers("float32")
    x = n.tensor(*shape, low=-12, high=12)
    expected = n.of(softmax(0.5 * x.real(), -1))
    Case("SOFTMAX", [x, 0.5], [expected], Bound(of_each=5 / 1024, absolute=1e-5)).check(relaxed=True)


def test_a_parameter_may_change_and_recent_values_are_not_compiled_again(log):
    model, x = Model(), np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    inputs = [model.operand(floats(2, 3, 4)), model.operand(Type(Code.INT32))]
    y = model.apply("SOFTMAX", [inputs[0], model.constant(1.0), inputs[1]], floats(2, 3, 4))
    compilation = Compilation(model.finish(inputs, [y]))
    for axis in (0, 1, 0, 2, 1):
        assert_agrees(compilation.run(x, axis)[0], softmax(x, axis), FLOAT)
    assert log() == (3, [1] * 5)
    with pytest.raises(NnapiError, match="OP_FAILED"):
        compilation.run(x, 3)
    assert_agrees(compilation.run(x, 0)[0], softmax(x, 0), FLOAT)


def test_a_model_is_cut_only_where_a_translation_needs_a_result(log):
    """An average with explicit padding depends on the image's size."""
    for height, stages in [(2, [3]), (0, [1, 2])]:
        model, image = Model(), floats(1, height, 2, 1)
        x = model.operand(image)
        parameters = map(model.constant, [0, 0, 2, 0, 1, 1, 1, 3, NONE])
        pooled = model.apply("AVERAGE_POOL_2D", [model.apply("ABS", [x], image), *parameters], image)
        (y,) = Compilation(model.finish([x], [model.apply("NEG", [pooled], image)])).run(X.reshape(1, 2, 2, 1))
        np.testing.assert_allclose(y.ravel(), [-1, -2, -2, -3], 1e-6)
        assert log() == (len(stages), stages)


def test_an_optional_input_may_be_omitted_in_some_executions():
    model, x = Model(), X.reshape(1, 2, 2)
    inputs = [model.operand(floats(1, 2, 2)), model.operand(Type(Code.TENSOR_INT32, (3,)))]
    compilation = Compilation(model.finish(inputs, [model.apply("TRANSPOSE", inputs, floats())]))
    for order, expected in [([1, 0, 2], x.swapaxes(0, 1)), ([], x.T), ([0, 1, 2], x)]:
        np.testing.assert_array_equal(compilation.run(x, order)[0], expected, strict=True)


def test_operations_may_be_added_in_any_order():
    model = Model()
    chain, one = [model.operand(floats(4)) for _ in range(301)], model.constant(np.ones(1, np.float32))
    for i in np.random.default_rng(0).permutation(300):
        model.link("ADD", [chain[i], one, model.constant(NONE)], [chain[i + 1]])
    np.testing.assert_array_equal(Compilation(model.finish(chain[:1], chain[-1:])).run(X)[0], X + 300)


def test_a_chain_of_channels_first_convolutions_agrees():
    n, model, image = Numbers("float32"), Model(), floats(1, 3, 4, 5)
    x, weights, bias = n.tensor(1, 3, 4, 5), n.tensor(3, 1, 1, 3), n.tensor(3)
    layers, expected = [model.operand(image)], [x.real()]
    for _ in range(3):
        parameters = map(model.constant, [weights, bias, SAME, 1, 1, NONE, True])
        layers.append(model.apply("CONV_2D", [layers[-1], *parameters], image))
        expected.append(np.einsum("bcyx,oc->boyx", expected[-1], weights.real()[:, 0, 0]) + bias.real()[:, None, None])
    results = Compilation(model.finish(layers[:1], layers[2:])).run(x)
    for result, wanted in zip(results, expected[2:], strict=True):
        assert_agrees(result, wanted.astype(np.float32), FLOAT)


def test_an_output_that_does_not_fit_still_tells_its_shape():
    compilation, x = negation(0, 0), np.ones((3, 5), np.float32)
    execution = Execution(compilation, [x], room=59)
    assert attempt("Execution_compute", execution) == Result.OUTPUT_INSUFFICIENT_SIZE
    assert execution.shape(0, Result.OUTPUT_INSUFFICIENT_SIZE) == (3, 5)
    assert (execution.buffers[0] == 0xA5).all()
    execution = Execution(compilation, [x], room=60)
    call("Execution_compute", execution)
    np.testing.assert_array_equal(execution.results()[0], -x)


def test_a_result_may_have_no_elements():
    (y,) = Compilation(one_operation("SLICE", floats(2, 2), floats(), [1, 0], [0, 2])).run(X.reshape(2, 2))
    assert y.shape == (0, 2)


@pytest.mark.parametrize(("source", "target"), [(1, 35), (0, 0), (0, 8)], ids=["misaligned", "in-place", "overlapping"])
def test_buffers_may_lie_anywhere(source, target):
    room, execution = (
        np.zeros(64, np.uint8),
        Execution(Compilation(one_operation("REVERSE", floats(4), floats(4), [0]))),
    )
    room[source : source + 16] = X.view(np.uint8)
    call("Execution_setInput", execution, 0, None, room[source:], c_size_t(16))
    call("Execution_setOutput", execution, 0, None, room[target:], c_size_t(16))
    call("Execution_compute", execution)
    assert room[target : target + 16].tobytes() == X[::-1].tobytes()


def test_an_output_may_be_omitted():
    model, second = Model(), np.zeros(2, np.float32)
    x, halves = model.operand(floats(4)), [model.operand(floats(2)) for _ in range(2)]
    model.link("SPLIT", [x, model.constant(0), model.constant(2)], halves)
    execution = Execution(Compilation(model.finish([x], halves)))
    call("Execution_setInput", execution, 0, None, X, c_size_t(16))
    call("Execution_setOutput", execution, 0, None, None, c_size_t(0))
    call("Execution_setOutput", execution, 1, None, second, c_size_t(8))
    call("Execution_compute", execution)
    np.testing.assert_array_equal(second, X[2:])


def test_short_constants_are_copied():
    addend = np.ones(32, np.float32)
    model = Model()
    x, constant = model.operand(floats(32)), model.operand(floats(32))
    call("Model_setOperandValue", model, constant, addend, c_size_t(128))
    addend[:] = 5
    model.finish([x], [model.apply("ADD", [x, constant, model.constant(NONE)], floats(32))])
    assert (Compilation(model).run(addend)[0] == 6).all()


def mapped(file, size, offset=0, protection=READ_WRITE):
    return Handle("Memory", "Memory_createFromFd", c_size_t(size), protection, file.fileno(), c_size_t(offset))


def test_constants_inputs_and_outputs_may_lie_in_a_file(tmp_path):
    """The memory starts in the middle of a page, and the descriptor is closed."""
    path, start, model = tmp_path / "shared", 5004, Model()
    path.write_bytes(bytes(start) + (X * 10).tobytes() + X.tobytes() + bytes(16))
    with path.open("r+b") as file:
        memory = mapped(file, 48, start)
    x, addend = model.operand(floats(4)), model.operand(floats(4))
    call("Model_setOperandValueFromMemory", model, addend, memory, c_size_t(0), c_size_t(16))
    model.finish([x], [model.apply("ADD", [x, addend, model.constant(NONE)], floats(4))])
    execution = Execution(Compilation(model))
    call("Execution_setInputFromMemory", execution, 0, None, memory, c_size_t(16), c_size_t(16))
    call("Execution_setOutputFromMemory", execution, 0, None, memory, c_size_t(32), c_size_t(16))
    call("Execution_compute", execution)
    assert path.read_bytes()[-16:] == (X * 11).tobytes()


def test_described_memory_carries_a_result_from_one_execution_to_the_next(tmp_path):
    compilation, description, whole = negation(0), Handle("MemoryDesc", "MemoryDesc_create"), [c_size_t(0)] * 2
    call("MemoryDesc_addInputRole", description, compilation, 0, c_float(1))
    call("MemoryDesc_addOutputRole", description, compilation, 0, c_float(1))
    call("MemoryDesc_setDimensions", description, 1, byref(c_uint32(4)))
    call("MemoryDesc_finish", description)
    first, second = (Handle("Memory", "Memory_createFromDesc", description) for _ in range(2))

    def negate(source, target):
        execution = Execution(compilation)
        call("Execution_setInputFromMemory", execution, 0, None, source, *whole)
        call("Execution_setOutputFromMemory", execution, 0, None, target, *whole)
        return attempt("Execution_compute", execution)

    (tmp_path / "shared").write_bytes(X.tobytes())
    with (tmp_path / "shared").open("r+b") as file:
        visible, short = mapped(file, 16), mapped(file, 12)
    assert negate(first, second) == Result.OP_FAILED, "it has not been written"
    assert attempt("Memory_copy", second, visible) == attempt("Memory_copy", short, first) == Result.BAD_DATA
    call("Memory_copy", visible, first)
    assert negate(first, second) == Result.NO_ERROR
    call("Memory_copy", second, visible)
    assert (tmp_path / "shared").read_bytes() == (-X).tobytes()
    assert attempt("Execution_setInputFromMemory", Execution(negation(4)), 0, None, first, *whole) == Result.BAD_DATA


def test_an_execution_may_run_in_the_background_or_in_a_burst():
    compilation = negation(4)
    background, burst = Execution(compilation, [X]), Handle("Burst", "Burst_create", compilation)
    event = Handle("Event", "Execution_startCompute", background)
    for _ in range(2):
        call("Event_wait", event)
        np.testing.assert_array_equal(background.results()[0], -X)
    for factor in (2, 3):
        execution = Execution(compilation, [X * factor])
        call("Execution_burstCompute", execution, burst)
        np.testing.assert_array_equal(execution.results()[0], -X * factor)
    assert attempt("Execution_burstCompute", Execution(negation(4), [X]), burst) == Result.BAD_DATA


def start_after(execution, event):
    dependencies = (c_void_p * 1)(event._as_parameter_)
    return Handle("Event", "Execution_startComputeWithDependencies", execution, dependencies, 1, c_uint64(0))


@pytest.mark.parametrize("signalled", [True, False])
def test_an_execution_waits_for_a_fence(signalled):
    """A pipe is the fence. If it is closed unwritten, the fence has failed."""
    (reading, writing), execution, copy = os.pipe(), Execution(negation(4), [np.zeros(4, np.float32)]), c_int32()
    fence = Handle("Event", "Event_createFromSyncFenceFd", reading)
    call("Event_getSyncFenceFd", fence, byref(copy))
    assert os.path.sameopenfile(copy.value, reading)
    os.close(copy.value)
    os.close(reading)
    done = start_after(execution, fence)
    early = attempt("Execution_getOutputOperandRank", execution, 0, byref(c_uint32()))
    execution.kept[0][:] = X
    os.write(writing, b"!" * signalled)
    os.close(writing)
    assert early == Result.BAD_STATE
    assert attempt("Event_wait", done) == (Result.NO_ERROR if signalled else Result.OP_FAILED)
    assert (execution.buffers[0].tobytes() == (-X).tobytes()) == signalled
    assert (attempt("Event_getSyncFenceFd", done, byref(copy)), copy.value) == (Result.BAD_DATA, -1)


def test_threads_share_a_compilation_through_more_shapes_than_it_keeps():
    compilation = Compilation(one_operation("CHANNEL_SHUFFLE", floats(0), floats(0), 2, 0))

    def shuffles_rightly(turn):
        x = np.arange(2 + 2 * (turn % 13), dtype=np.float32) + turn
        return np.array_equal(compilation.run(x)[0], x.reshape(2, -1).T.ravel())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(shuffles_rightly, range(100)))


@pytest.mark.parametrize("measures", [True, False])
def test_durations_are_given_if_asked_for(measures):
    execution, duration = Execution(negation(4), [X]), c_uint64()
    call("Execution_setMeasureTiming", execution, c_bool(measures))
    call("Execution_compute", execution)
    for code in range(4):
        call("Execution_getDuration", execution, code, byref(duration))
        assert 0 < duration.value < 2**64 - 1 if measures else duration.value == 2**64 - 1


@pytest.mark.parametrize(("preference", "options", "threads"), [(0, "", 1), (0, ",threads=3", 3), (2, ",threads=2", 2)])
def test_the_preference_and_the_environment_choose_the_threads(preference, options, threads, monkeypatch, capfd):
    monkeypatch.setenv("LINNET_OPTIONS", f"log_level=info{options}")
    compilation = negation(4, finish=False)
    call("Compilation_setPreference", compilation, preference)
    call("Compilation_setPriority", compilation, 110)
    call("Compilation_setTimeout", compilation, c_uint64(10**12))
    call("Compilation_setCaching", compilation, b".", bytes(32))
    call("Compilation_finish", compilation)
    assert f"with {threads} thread" in capfd.readouterr().err


def test_the_timeout_stops_a_stage(monkeypatch, capfd):
    monkeypatch.setenv("LINNET_OPTIONS", "backends=reference")
    image, weights = np.ones((1, 512, 512, 8), np.float32), np.ones((8, 101, 101, 8), np.float32)
    same, kind = 1, floats(*image.shape)
    model = one_operation("CONV_2D", kind, kind, weights, np.ones(8, np.float32), same, 1, 1, NONE)
    execution = Execution(Compilation(model), [image])
    call("Execution_setTimeout", execution, c_uint64(2 * 10**8))
    assert attempt("Execution_compute", execution) == Result.MISSED_DEADLINE_TRANSIENT
    assert "passed its timeout" in capfd.readouterr().err


def test_a_wrong_option_is_named(monkeypatch, capfd):
    monkeypatch.setenv("LINNET_OPTIONS", "threads=many")
    with pytest.raises(NnapiError, match="OP_FAILED"):
        negation(4)
    assert re.search("LINNET_OPTIONS: .*many", capfd.readouterr().err)


def test_the_loop_timeouts_are_androids():
    functions = [library().ANeuralNetworks_getDefaultLoopTimeout, library().ANeuralNetworks_getMaximumLoopTimeout]
    for function in functions:
        function.restype = c_uint64
    assert [function() for function in functions] == [2 * 10**9, 15 * 10**9]
