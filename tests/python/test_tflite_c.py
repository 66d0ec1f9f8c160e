"""libtensorflowlite_c.so. Tests that take `either` also run on TFLite's own library, to show that they are alike."""

import contextlib
import ctypes as c
import platform
import threading

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import linnet
import small_models
from command import SHAPES
from engines import open_linnet, run
from linnet.compat.tflite_runtime import interpreter as stand_in
from model_zoo import input_ports, make_inputs, model_bytes
from shared_data import shared
from tflite_c import FUNCTIONS, Allocation, Library, Tensor, ints, tflites_library
from tflite_file import ModelWriter, unpack

OK, ERROR, DELEGATE_ERROR, CANCELLED = 0, 1, 2, 8
X, ONES, DOUBLED, Y = range(4)
ROW = np.float32([[1, 2, 3]])


@pytest.fixture
def ours():
    with contextlib.closing(Library(linnet.tflite_c_path())) as library:
        yield library


@pytest.fixture(params=["linnet", pytest.param("tflite", marks=pytest.mark.outside)])
def either(request):
    path = linnet.tflite_c_path() if request.param == "linnet" else tflites_library()
    with contextlib.closing(Library(path)) as library:
        yield library


def test_it_exports_the_api_and_nothing_else():
    with open(linnet.tflite_c_path(), "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        exported = {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}
    assert exported == {"VERS_1.0"} | {f"TfLite{name}" for names in FUNCTIONS for name in names.split()}


def test_versions_and_names(either):
    assert either.Version().startswith(b"2.17.")
    assert either.ExtensionApisVersion() == either.Version()
    assert either.SchemaVersion() == 3
    names = [either.TypeGetName(number) for number in (0, 1, 9, 19, 99)]
    assert names == [b"NOTYPE", b"FLOAT32", b"INT8", b"BFLOAT16", b"Unknown type"]


@pytest.mark.parametrize(
    "name", ["mobilenet_v2_224_uint8", "ssd_mobilenet_v1_300_uint8", "wake_word_okay_nabu_int8", "mnist_lstm_int8"]
)
def test_a_model_gives_what_linnet_gives(ours, name):
    content = model_bytes(name)
    interpreter, alone = ours.open(content), open_linnet(content)
    for sample in range(2):
        inputs = make_inputs(name, input_ports(name, unpack(content)), sample)
        np.testing.assert_equal(ours.run(interpreter, inputs), run(alone, inputs))


def test_a_tensors_fields_can_be_read_directly(either):
    model = ModelWriter()
    x = model.input([1, 3], np.int8, name="x", scale=0.5, zero_point=-3, shapeSignature=[-1, 3])
    interpreter = either.open(model.finish([x]))
    assert either.InterpreterAllocateTensors(interpreter) == OK
    tensor = either.InterpreterGetInputTensor(interpreter, 0)
    fields, scale = Tensor.from_address(tensor), either.TensorQuantizationParams(tensor)
    assert (fields.type, fields.bytes, fields.name, fields.quantization_type) == (9, 3, b"x", 1)
    assert (fields.dims[:3], fields.dims_signature[:3]) == ([2, 1, 3], [2, -1, 3])
    assert (fields.params.scale, fields.params.zero_point) == (scale.scale, scale.zero_point) == (0.5, -3)
    assert (fields.data, fields.name) == (either.TensorData(tensor), either.TensorName(tensor))
    assert fields.data % 64 == 0


def test_tensors_by_index(either):
    interpreter = either.open(small_models.double_then_add_one())
    assert either.InterpreterGetInputTensorCount(interpreter) == 1
    assert either.InterpreterInputTensorIndices(interpreter)[0] == X
    assert either.InterpreterGetInputTensorIndex(interpreter, 0) == X
    assert either.InterpreterOutputTensorIndices(interpreter)[0] == Y
    assert either.InterpreterGetOutputTensorIndex(interpreter, 0) == Y
    assert either.InterpreterGetTensor(interpreter, Y) == either.InterpreterGetOutputTensor(interpreter, 0)
    assert either.read(either.InterpreterGetTensor(interpreter, ONES)).tolist() == [1, 1, 1]
    assert either.InterpreterGetTensor(interpreter, -1) is either.InterpreterGetTensor(interpreter, 999) is None


def test_handles_last_through_resizes_and_sizes_must_be_exact(either):
    interpreter = either.open(small_models.double_then_add_one())
    x, y = either.InterpreterGetInputTensor(interpreter, 0), either.InterpreterGetOutputTensor(interpreter, 0)
    assert either.InterpreterInvoke(interpreter) == ERROR
    for rows in (1, 500, 2):
        assert either.InterpreterResizeInputTensor(interpreter, 0, *ints([rows, 3])) == OK
        assert (either.shape(x), either.TensorByteSize(x)) == ((rows, 3), rows * 12)
        assert either.InterpreterInvoke(interpreter) == ERROR
        assert either.InterpreterAllocateTensors(interpreter) == OK
        assert either.shape(y) == (rows, 3)
        either.write(x, np.tile(ROW, (rows, 1)))
        assert either.InterpreterInvoke(interpreter) == OK
        assert either.read(y).tolist() == [[3, 5, 7]] * rows
    spare = c.create_string_buffer(99)
    for size in (23, 25):
        assert either.TensorCopyFromBuffer(x, spare, size) == either.TensorCopyToBuffer(y, spare, size) == ERROR


def test_the_address_of_an_output_behind_a_variable_is_known_before_the_first_run(either):
    interpreter = either.open(model_bytes("wake_word_okay_nabu_int8"))
    assert either.InterpreterAllocateTensors(interpreter) == OK
    output = either.InterpreterGetOutputTensor(interpreter, 0)
    address = either.TensorData(output)
    assert address
    assert either.TensorByteSize(output) == 1
    for _ in range(3):
        assert either.InterpreterInvoke(interpreter) == OK
        assert either.TensorData(output) == address


def test_an_output_takes_the_size_that_the_data_gives_it(either):
    model = ModelWriter()
    mask, places = model.input([9], np.bool_), model.tensor([1, 1], np.int64)
    model.node("WHERE", [mask], [places])
    interpreter = either.open(model.finish([places]))
    for count in (2, 9, 1):
        assert either.run(interpreter, [np.arange(9) < count])[0].ravel().tolist() == list(range(count))


def test_strings(either):
    model = ModelWriter()
    words, y = model.input([2], "string"), model.tensor([1], "string")
    model.node("GATHER", [words, model.constant(np.int32([1]))], [y], "GatherOptions")
    interpreter = either.open(model.finish([y]))
    assert either.InterpreterAllocateTensors(interpreter) == OK
    x, y = either.InterpreterGetInputTensor(interpreter, 0), either.InterpreterGetOutputTensor(interpreter, 0)
    for word in (b"short", b"long" * 99):
        packed = np.int32([2, 16, 17, 17 + len(word)]).tobytes() + b"a" + word
        either.TensorRealloc(len(packed), x)
        assert either.TensorCopyFromBuffer(x, packed, len(packed)) == OK
        assert either.InterpreterInvoke(interpreter) == OK
        assert c.string_at(either.TensorData(y), either.TensorByteSize(y))[12:] == word


def test_state_can_be_read_set_and_reset(either):
    interpreter = either.open(small_models.running_sum())

    def add(value):
        return either.run(interpreter, [np.float32([[value]])])[0].item()

    assert [add(1), add(2)] == [1, 3]
    assert either.InterpreterGetVariableTensorCount(interpreter) == 1
    state = either.InterpreterGetVariableTensor(interpreter, 0)
    assert either.read(state).item() == 3
    assert either.InterpreterResetVariableTensors(interpreter) == OK
    assert add(1) == 1
    either.write(state, np.float32([[10]]))
    assert add(1) == 11


def test_a_resize_clears_recurrent_state(either):
    interpreter = either.open(small_models.running_sum_of_a_sequence())
    sums = [either.run(interpreter, [np.ones((1, length, 1), np.float32)])[0].max() for length in (2, 2, 3)]
    assert sums == [2, 4, 3]


def test_signature_runners(either):
    interpreter = either.open(small_models.subtract_or_negate())
    keys = [either.InterpreterGetSignatureKey(interpreter, i) for i in range(3)]
    assert (either.InterpreterGetSignatureCount(interpreter), keys) == (2, [b"subtract", b"negate", None])
    assert either.InterpreterGetSignatureRunner(interpreter, b"add") is None
    subtract, negate = (either.InterpreterGetSignatureRunner(interpreter, key) for key in keys[:2])
    assert (either.SignatureRunnerGetInputCount(subtract), either.SignatureRunnerGetOutputCount(subtract)) == (2, 1)
    assert [either.SignatureRunnerGetInputName(subtract, i) for i in range(3)] == [b"a", b"b", None]
    assert either.SignatureRunnerGetOutputName(negate, 0) == b"negated"
    assert either.SignatureRunnerGetInputTensor(negate, b"y") is None
    for name in (b"a", b"b"):
        assert either.SignatureRunnerResizeInputTensor(subtract, name, *ints([3])) == OK
    assert either.SignatureRunnerAllocateTensors(subtract) == either.SignatureRunnerAllocateTensors(negate) == OK
    either.write(either.SignatureRunnerGetInputTensor(subtract, b"a"), 3 * ROW)
    either.write(either.SignatureRunnerGetInputTensor(negate, b"x"), np.int32([1, -2]))
    either.write(either.SignatureRunnerGetInputTensor(subtract, b"b"), ROW)
    assert either.SignatureRunnerInvoke(subtract) == either.SignatureRunnerInvoke(negate) == OK
    assert either.read(either.SignatureRunnerGetOutputTensor(subtract, b"difference")).tolist() == [2, 4, 6]
    assert either.read(either.SignatureRunnerGetOutputTensor(negate, b"negated")).tolist() == [-1, 2]
    either.SignatureRunnerDelete(subtract)
    either.SignatureRunnerDelete(negate)


def test_custom_memory_is_used_in_place_and_must_be_large_enough(either):
    interpreter = either.open(small_models.double_then_add_one())
    x, y = np.zeros(32, np.float32), np.zeros(32, np.float32)
    skip_alignment_check = 1
    for index, array in ((X, x), (Y, y)):
        memory = c.byref(Allocation(array.ctypes.data, 12))
        assert either.InterpreterSetCustomAllocationForTensor(interpreter, index, memory, skip_alignment_check) == OK
    assert either.InterpreterAllocateTensors(interpreter) == OK
    x[:3] = ROW
    assert either.InterpreterInvoke(interpreter) == OK
    assert y[:4].tolist() == [3, 5, 7, 0]
    assert either.InterpreterResizeInputTensor(interpreter, 0, *ints([2, 3])) == OK
    assert either.InterpreterAllocateTensors(interpreter) == ERROR


def test_one_buffer_may_be_a_states_input_and_output(ours):
    interpreter = ours.open(shared("faults/shift_register.tflite").read_bytes())
    state_in, step = (ours.InterpreterGetInputTensor(interpreter, position) for position in (0, 1))
    shape = ours.shape(state_in)
    state = np.repeat(np.float32([1, 2, 3, 4]), np.prod(shape) // 4)
    memory = c.byref(Allocation(state.ctypes.data, state.nbytes))
    for index in (
        ours.InterpreterGetInputTensorIndex(interpreter, 0),
        ours.InterpreterGetOutputTensorIndex(interpreter, 0),
    ):
        assert ours.InterpreterSetCustomAllocationForTensor(interpreter, index, memory, 1) == OK
    assert ours.InterpreterAllocateTensors(interpreter) == OK
    ours.write(step, np.full(ours.shape(step), -9, np.float32))
    for rows in ([9, 1, 2, 3], [9, 9, 1, 2]):
        assert ours.InterpreterInvoke(interpreter) == OK
        np.testing.assert_equal(state, np.repeat(rows, state.size // 4))


def test_an_inputs_data_may_be_pointed_elsewhere(ours):
    interpreter = ours.open(small_models.double_then_add_one())
    assert ours.InterpreterAllocateTensors(interpreter) == OK
    Tensor.from_address(ours.InterpreterGetInputTensor(interpreter, 0)).data = ROW.ctypes.data
    assert ours.InterpreterInvoke(interpreter) == OK
    assert ours.read(ours.InterpreterGetOutputTensor(interpreter, 0)).tolist() == [[3, 5, 7]]


def test_an_outputs_data_may_be_pointed_elsewhere(ours):
    interpreter, result = ours.open(small_models.double_then_add_one()), np.zeros_like(ROW)
    assert ours.InterpreterAllocateTensors(interpreter) == OK
    Tensor.from_address(ours.InterpreterGetOutputTensor(interpreter, 0)).data = result.ctypes.data
    for row in (ROW, -ROW):
        ours.write(ours.InterpreterGetInputTensor(interpreter, 0), row)
        assert ours.InterpreterInvoke(interpreter) == OK
        np.testing.assert_array_equal(result, 2 * row + 1)


def test_cancelling_must_be_enabled(either):
    assert either.InterpreterCancel(either.open(small_models.loop_while_true())) == ERROR


def test_another_thread_can_cancel(ours):
    interpreter = ours.open(
        small_models.loop_while_true(), lambda o: ours.InterpreterOptionsEnableCancellation(o, True)
    )
    assert ours.InterpreterAllocateTensors(interpreter) == OK
    ours.write(ours.InterpreterGetInputTensor(interpreter, 0), np.array(True))
    statuses = []
    worker = threading.Thread(target=lambda: statuses.append(ours.InterpreterInvoke(interpreter)))
    worker.start()
    while worker.is_alive():
        assert ours.InterpreterCancel(interpreter) == OK
        worker.join(0.001)
    assert statuses == [CANCELLED]
    assert not ours.run(interpreter, [np.array(False)])[0]


def test_a_bad_model_is_reported(either, tmp_path):
    assert either.ModelCreateWithErrorReporter(b"not a model at all", 18, either.reporter, None) is None
    assert either.ModelCreateFromFileWithErrorReporter(bytes(tmp_path / "missing"), either.reporter, None) is None
    assert "missing" in "".join(either.messages)


def test_bad_shapes_and_indices_are_reported_and_leave_it_usable(ours):
    interpreter = ours.open(small_models.double_then_add_one())
    for position, dims in ((1, [1, 3]), (-1, [1, 3]), (0, [-1, 3]), (0, [1] * 9), (0, [2**31 - 1] * 3)):
        assert ours.InterpreterResizeInputTensor(interpreter, position, *ints(dims)) == ERROR
    assert ours.InterpreterResizeInputTensor(interpreter, 0, *ints([1, 4])) == OK
    assert ours.InterpreterAllocateTensors(interpreter) == ERROR
    assert len(ours.messages) == 6
    assert "ADD" in ours.messages[-1]
    assert ours.TensorCopyFromBuffer(ours.InterpreterGetTensor(interpreter, ONES), ROW.tobytes(), 12) == ERROR
    assert ours.run(interpreter, [ROW])[0].tolist() == [[3, 5, 7]]


def test_shapes_outlast_a_failed_allocation(either):
    model = ModelWriter()
    result = model.tensor([2], np.float32)
    model.node("ADD", [model.input([2], np.float32), model.input([2], np.float32)], [result], "AddOptions")
    interpreter = either.open(model.finish([result]))
    assert either.InterpreterResizeInputTensor(interpreter, 0, *ints([3])) == OK
    assert either.InterpreterAllocateTensors(interpreter) == ERROR
    assert either.InterpreterResizeInputTensor(interpreter, 1, *ints([3])) == OK
    assert either.InterpreterAllocateTensors(interpreter) == OK
    assert either.TensorByteSize(either.InterpreterGetOutputTensor(interpreter, 0)) == 12


def test_a_foreign_delegate_fails_with_a_message_unless_fallback_is_enabled(ours):
    content, foreign = small_models.double_then_add_one(), c.create_string_buffer(56)

    def add(options, fall_back=False):
        ours.InterpreterOptionsAddDelegate(options, foreign)
        ours.InterpreterOptionsSetEnableDelegateFallback(options, fall_back)

    assert ours.open(content, add) is None
    interpreter = ours.open(content, lambda options: add(options, fall_back=True))
    assert ours.InterpreterModifyGraphWithDelegate(interpreter, foreign) == DELEGATE_ERROR
    assert ["runs no delegate" in message for message in ours.messages] == [True, True]
    assert ours.run(interpreter, [ROW])[0].tolist() == [[3, 5, 7]]


def test_tflite_kernels_fail_with_a_message_where_the_model_would_use_them(ours):
    kernel = c.create_string_buffer(88)

    def add_custom(options):
        ours.InterpreterOptionsAddCustomOp(options, b"FirstMystery", kernel, 1, 1)

    assert ours.open(small_models.with_unknown_operators(), add_custom) is None
    assert "TFLite-style custom operators" in ours.messages[0]
    assert "FirstMystery" in ours.messages[1]
    content = small_models.double_then_add_one()
    assert ours.open(content, add_custom)
    assert ours.open(content, lambda options: ours.InterpreterOptionsAddBuiltinOp(options, 0, kernel, 1, 1)) is None
    assert "cannot replace its builtin operators" in ours.messages[-1]


def test_threads_come_from_the_options_from_xnnpacks_or_from_the_environment(ours, monkeypatch, capfd):
    content = (SHAPES / "shapes.tflite").read_bytes()

    def threads(configure=lambda options: None):
        assert ours.open(content, configure)
        return int(capfd.readouterr().err.split(" threads")[0].split()[-1])

    monkeypatch.setenv("LINNET_OPTIONS", "log_level=info")
    assert threads() == 1
    assert threads(lambda options: ours.InterpreterOptionsSetNumThreads(options, 3)) == 3
    wishes = ours.XNNPackDelegateOptionsDefault()
    wishes.threads = 2
    xnnpack = ours.XNNPackDelegateCreate(c.byref(wishes))
    assert threads(lambda options: ours.InterpreterOptionsAddDelegate(options, xnnpack)) == 2
    ours.XNNPackDelegateDelete(xnnpack)
    monkeypatch.setenv("LINNET_OPTIONS", "log_level=info,threads=4")
    assert threads() == 4
    monkeypatch.setenv("LINNET_OPTIONS", "threads")
    assert ours.open(content) is None
    assert "LINNET_OPTIONS" in ours.messages[-1]


@pytest.mark.parametrize(
    "setting",
    [
        "threads=3",
        " threads = 3 ,",
        "backends=cpu,reference,,threads=3",
        "threads=2,threads=3",
        "device=\udcff,threads=3",
    ],
)
def test_pythons_stand_in_reads_the_environment_alike(ours, monkeypatch, capfd, setting):
    content = (SHAPES / "shapes.tflite").read_bytes()
    monkeypatch.setenv("LINNET_OPTIONS", f"log_level=info,{setting}")
    assert ours.open(content)
    assert " 3 threads" in capfd.readouterr().err
    assert stand_in.Interpreter(model_content=content, num_threads=1).get_program_info().threads == 3


@pytest.mark.parametrize("setting", ["threads", "fast,small", "thread=2", "threads=many,threads=2", "threads=2,fast"])
def test_pythons_stand_in_refuses_a_mistake_in_the_same_words(ours, monkeypatch, setting):
    content = (SHAPES / "shapes.tflite").read_bytes()
    monkeypatch.setenv("LINNET_OPTIONS", setting)
    assert ours.open(content) is None
    with pytest.raises(ValueError, match=r"^LINNET_OPTIONS: ") as refusal:
        stand_in.Interpreter(model_content=content)
    assert str(refusal.value) in ours.messages[-1]


def test_the_environments_options_reach_the_model_too(ours, monkeypatch):
    path = SHAPES / "shapes.tflite"
    content = path.read_bytes()
    monkeypatch.setenv("LINNET_OPTIONS", "memory_limit=100")
    assert ours.ModelCreateFromFileWithErrorReporter(bytes(path), ours.reporter, None) is None
    assert ours.ModelCreateWithErrorReporter(content, len(content), ours.reporter, None) is None
    assert ["memory limit" in message for message in ours.messages] == [True, True]


def test_xnnpacks_default_options_stay_within_the_24_bytes_that_tflite_flutter_has(ours):
    """On x86-64, the place for a large result is passed as a first argument."""
    if platform.machine() != "x86_64":
        pytest.skip("only there can ctypes choose the place for a result")
    place = c.create_string_buffer(b"\xa5" * 64, 64)
    c.CFUNCTYPE(c.c_void_p, c.c_void_p)(c.cast(ours.XNNPackDelegateOptionsDefault, c.c_void_p).value)(place)
    assert (place.raw[:17], place.raw[24:]) == (bytes(17), b"\xa5" * 40)
