"""Each wrong use of NNAPI gets its own result code, and a line that names the cause."""

import contextlib
import mmap
import re
from ctypes import byref, c_bool, c_float, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest

from nnapi_calls import (
    NONE,
    VALID,
    ChannelScales,
    Code,
    Compilation,
    Execution,
    Handle,
    Model,
    NnapiError,
    Result,
    Type,
    Value,
    attempt,
    call,
    device,
    floats,
    library,
)
from nnapi_case import WIRINGS, Case, Numbers
from sampling import FULL
from shared_data import ROOT
from test_nnapi_executions import X, mapped, negation, one_operation
from test_nnapi_operations import CASES

SIZE = c_size_t(X.nbytes)


@pytest.fixture
def refused(capfd):
    @contextlib.contextmanager
    def expect(result, words):
        capfd.readouterr()
        with pytest.raises(NnapiError, match=result):
            yield
        assert words in capfd.readouterr().err

    return expect


def test_every_function_survives_null():
    declarations = re.findall(r"(\w+) ANeuralNetworks(\w+)\(([^)]*)\)", (ROOT / "frontends/nnapi/nnapi.h").read_text())
    for gives, name, parameters in declarations:
        nothing = [None] * len(parameters.split(","))
        if gives == "int":
            assert attempt(name, *nothing) == Result.UNEXPECTED_NULL, name
        elif gives == "void":
            getattr(library(), f"ANeuralNetworks{name}")(None)
    assert len(declarations) > 50


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (Type(99), "no operand type 99"),
        (Type(Code.INT32, (1,)), "cannot have rank 1"),
        (Type(Code.TENSOR_FLOAT32, (1,), 0.5), "the scale 0.5"),
        (Type(Code.QUANT8_ASYMM, (1,), 0), "the scale 0"),
        (Type(Code.QUANT8_ASYMM, (1,), 1, 256), "zero point 256"),
        (Type(Code.QUANT8_SIGNED, (1,), 1, -129), "zero point -129"),
        (Type(Code.QUANT8_SYMM, (1,), 1, 1), "zero point 1"),
        (floats(*[1] * 9), "rank 9"),
        (floats(2**31), "too large"),
        (floats(*[2**30] * 4), "larger than 4 GB"),
        (Type(Code.QUANT8_PER_CHANNEL, (2, 3), 0, 0, 1, (1, 1)), "2 scales along dimension 1"),
        (Type(Code.QUANT8_PER_CHANNEL, (2, 3), 0, 0, 0, (1, -1)), "scale 1"),
    ],
)
def test_a_wrong_operand_type(kind, words, refused):
    with refused("BAD_DATA", words):
        Model().operand(kind)


def test_wrong_calls_on_a_model_leave_it_usable(refused):
    model = Model()
    x, y, whole, unknown = map(model.operand, [floats(4), floats(4), Type(Code.TENSOR_INT32, (4,)), floats(0)])
    fuse, lists = model.constant(NONE), [1, byref(c_uint32(x)), 1, byref(c_uint32(y))]
    for words, mistake in {
        "no operand 9": lambda: call("Model_setOperandValue", model, 9, X, SIZE),
        "no operand -1": lambda: call("Model_setOperandValue", model, -1, X, SIZE),
        "from 12 bytes": lambda: call("Model_setOperandValue", model, x, X, c_size_t(12)),
        "[0], and cannot be set": lambda: call("Model_setOperandValue", model, unknown, X, SIZE),
        "not MODEL": lambda: call("Model_setOperandValueFromModel", model, x, negation(4).model),
        "cannot have 1 scales": lambda: call(
            "Model_setOperandSymmPerChannelQuantParams", model, x, byref(ChannelScales(0, 1, X.ctypes.data))
        ),
        "the code 50000": lambda: call("Model_addOperation", model, 50000, *lists),
        "the code -1": lambda: call("Model_addOperation", model, -1, *lists),
        "no operand 7": lambda: model.link("NEG", [7], [y]),
        "cannot have 2 inputs": lambda: model.link("ADD", [x, x], [y]),
        "cannot have 0 outputs": lambda: model.link("NEG", [x], []),
        "input 1 (right) of ADD cannot be TENSOR_INT32": lambda: model.link("ADD", [x, whole, fuse], [y]),
        "input 2 (input) of CONCATENATION": lambda: model.link("CONCATENATION", [x, x, whole, fuse], [y]),
        "input 3 (axis) of CONCATENATION": lambda: model.link("CONCATENATION", [x, x, x, whole], [y]),
        "output 0 (output) of NEG cannot be TENSOR_INT32": lambda: model.link("NEG", [x], [whole]),
        "does not work on TENSOR_INT32": lambda: model.link("TANH", [whole], [whole]),
        "listed twice": lambda: model.identify([x], [x]),
        "is a constant": lambda: model.identify([fuse], [y]),
    }.items():
        with refused("BAD_DATA", words):
            mistake()
    for mistake in (model.supported, lambda: Compilation(model), lambda: Model().constant(model)):
        with refused("BAD_STATE", "not finished"):
            mistake()
    model.link("NEG", [x], [y])
    np.testing.assert_array_equal(Compilation(model.finish([x], [y])).run(X)[0], -X)
    for mistake in (
        lambda: model.operand(floats(1)),
        lambda: model.link("NEG", [x], [y]),
        lambda: model.identify([x], [y]),
        lambda: call("Model_setOperandValue", model, x, X, SIZE),
        lambda: call("Model_relaxComputationFloat32toFloat16", model, c_bool(True)),
        lambda: call("Model_finish", model),
    ):
        with refused("BAD_STATE", "already been finished"):
            mistake()


@pytest.mark.parametrize(
    ("links", "outputs", "words"),
    [
        ([(0, 1)], [], "no output"),
        ([(0, 1)], [2], "no operation writes"),
        ([(2, 1)], [1], "never gets a value"),
        ([(0, 1), (0, 1)], [1], "already has a value"),
        ([(0, 1), (1, 0)], [1], "already has a value"),
        ([(2, 1), (1, 2)], [1], "its own result"),
    ],
)
def test_a_wrong_graph(links, outputs, words, refused):
    model = Model()
    operands = [model.operand(floats(4)) for _ in range(3)]
    for source, target in links:
        model.link("NEG", [source], [target])
    with refused("BAD_DATA", words):
        model.finish(operands[:1], outputs)
    with refused("BAD_STATE", "not finished"):
        Compilation(model)


IMAGE, BYTES = floats(1, 4, 4, 2), Type(Code.QUANT8_ASYMM, (1, 1), 0.5)
FILTER, BIAS = np.ones((1, 1, 1, 2), np.float32), np.ones(2, np.float32)


@pytest.mark.parametrize(
    ("name", "kind", "constants", "words"),
    [
        ("ADD", floats(4), [X, 4], "no fuse code 4"),
        ("ADD", floats(4), [X[:3], NONE], "[3]"),
        ("RESHAPE", floats(4), [[]], "input 1 (shape) is omitted"),
        ("SOFTMAX", floats(4), [-1.0], "beta"),
        ("SOFTMAX", floats(4), [1.0, 1], "no axis 1"),
        ("MAX_POOL_2D", IMAGE, [3, 1, 1, 1, 1, NONE], "no padding code 3"),
        ("MAX_POOL_2D", IMAGE, [VALID, 0, 1, 1, 1, NONE], "strides"),
        ("MAX_POOL_2D", IMAGE, [-1, 0, 0, 0, 1, 1, 1, 1, NONE], "negative"),
        ("MAX_POOL_2D", IMAGE, [2, 0, 0, 0, 1, 1, 2, 2, NONE], "as large as its window"),
        ("CONV_2D", floats(1, 2, 2, 4), [np.ones((4, 1, 1, 2), np.float32), X, VALID, 1, 1, NONE], "does not suit"),
        ("AVERAGE_POOL_2D", IMAGE, [2**20, 2**20, 0, 0, 1, 1, 2**20 + 1, 1, NONE], "padding is too large"),
        ("INSTANCE_NORMALIZATION", floats(1, 2, 2), [1.0, 0.0, 0.001, False], "rank 4"),
        (
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            floats(2, 1, 4),
            [*[FILTER[0, 0, :, :1]] * 2, BIAS[:1], FILTER[0, 0, :, :1], NONE, 1],
            "does not make rows",
        ),
        ("DEPTHWISE_CONV_2D", IMAGE, [FILTER, BIAS, VALID, 1, 1, 2, NONE], "multiplier"),
        (
            "FULLY_CONNECTED",
            BYTES,
            [Value(BYTES, np.ones(1, np.uint8)), Value(Type(Code.TENSOR_INT32, (1,), 1), np.ones(1, np.int32)), NONE],
            "the bias has the scale 1",
        ),
    ],
)
def test_wrong_parameters_are_unsupported_and_do_not_compile(name, kind, constants, words, refused):
    model = one_operation(name, kind, kind, *constants)
    assert model.supported() == [False]
    with refused("BAD_DATA", words):
        Compilation(model)


def test_wrong_calls_on_a_compilation(refused):
    compilation, twice = negation(4, for_device=False, finish=False), (c_void_p * 2)(device(), device())
    with refused("BAD_DATA", "no device 1"):
        call("_getDevice", 1, byref(c_void_p()))
    for count, words in [(0, "empty"), (2, "twice")]:
        with refused("BAD_DATA", words):
            call("Compilation_createForDevices", compilation.model, twice, count, byref(c_void_p()))
    for setter, value, words in [("Preference", 3, "3"), ("Priority", 0, "0"), ("Timeout", c_uint64(1), "one device")]:
        with refused("BAD_DATA", words):
            call(f"Compilation_set{setter}", compilation, value)
    for kind in ("Execution", "Burst"):
        with refused("BAD_STATE", "not finished"):
            Handle(kind, f"{kind}_create", compilation)
    call("Compilation_finish", compilation)
    for function, arguments in [("finish", []), ("setPreference", [1]), ("setCaching", [b".", bytes(32)])]:
        with refused("BAD_STATE", "already been finished"):
            call(f"Compilation_{function}", compilation, *arguments)
    for function in ("setMeasureTiming", "setTimeout"):
        with refused("BAD_DATA", "one device"):
            call(f"Execution_{function}", Execution(compilation), c_uint64(1))


def test_wrong_calls_on_an_execution_leave_it_usable(refused):
    execution, y, number = Execution(negation(0, 2)), np.zeros(4, np.float32), byref(c_uint64())
    for words, (position, kind, length) in {
        "no input 1": (1, floats(2, 2), 16),
        "no input -1": (-1, floats(2, 2), 16),
        "unknown dimensions": (0, None, 16),
        "not 12 bytes": (0, floats(2, 2), 12),
        "given as TENSOR_FLOAT32 [1, 4]": (0, floats(1, 4), 16),
        "given as TENSOR_FLOAT32 [4]": (0, floats(4), 16),
        "given as TENSOR_INT32": (0, Type(Code.TENSOR_INT32, (2, 2)), 16),
    }.items():
        with refused("BAD_DATA", words):
            call("Execution_setInput", execution, position, kind and kind.pointer(), X, c_size_t(length))
    with refused("UNEXPECTED_NULL", "setInput"):
        call("Execution_setInput", execution, 0, None, None, SIZE)
    call("Execution_setInput", execution, 0, floats(2, 2).pointer(), X, SIZE)
    with refused("BAD_STATE", "already been set"):
        call("Execution_setInput", execution, 0, floats(2, 2).pointer(), X, SIZE)
    with refused("BAD_DATA", "output 0 has not been set"):
        call("Execution_compute", execution)
    for question in ("getOutputOperandRank", "getOutputOperandDimensions", "getDuration"):
        with refused("BAD_STATE", "not completed"):
            call(f"Execution_{question}", execution, 0, number)
    call("Execution_setOutput", execution, 0, None, y, SIZE)
    with refused("BAD_DATA", "must have known dimensions"):
        call("Execution_startComputeWithDependencies", execution, None, 0, c_uint64(0), byref(c_void_p()))
    call("Execution_compute", execution)
    np.testing.assert_array_equal(y, -X)
    for question in ("getOutputOperandRank", "getDuration"):
        with refused("BAD_DATA", "4"):
            call(f"Execution_{question}", execution, 4, number)
    for function, arguments in [("compute", []), ("startCompute", [number]), ("setOutput", [0, None, y, SIZE])]:
        with refused("BAD_STATE", "only once"):
            call(f"Execution_{function}", execution, *arguments)


@pytest.mark.parametrize("declared", [(5,), (0, 0)])
def test_a_result_that_contradicts_its_declaration_fails(declared, refused):
    execution = Execution(Compilation(one_operation("NEG", floats(4), floats(*declared))), [X])
    with refused("OP_FAILED", "computes [4]"):
        call("Execution_compute", execution)
    with refused("BAD_STATE", "has failed"):
        call("Execution_getOutputOperandRank", execution, 0, byref(c_uint32()))


def test_wrong_memory(tmp_path, refused):
    (tmp_path / "file").write_bytes(bytes(32))
    with (tmp_path / "file").open("rb") as file:
        for size, offset in [(0, 0), (33, 0), (16, 17), (1, 2**63)]:
            with refused("BAD_DATA", f"no {size} bytes"):
                mapped(file, size, offset, mmap.PROT_READ)
        with refused("BAD_DATA", "cannot be mapped"):
            mapped(file, 32)
        memory, execution = mapped(file, 32, 0, mmap.PROT_READ), Execution(negation(4))
    with refused("BAD_DATA", "descriptor -1"):
        call("Memory_createFromFd", SIZE, mmap.PROT_READ, -1, c_size_t(0), byref(c_void_p()))
    with refused("BAD_DATA", "descriptor -1"):
        call("Event_createFromSyncFenceFd", -1, byref(c_void_p()))
    with refused("UNMAPPABLE", "unsupported"):
        call("Memory_createFromAHardwareBuffer", X, byref(c_void_p()))
    for offset in (17, 2**64 - 8):
        with refused("BAD_DATA", "has no 16"):
            call("Execution_setInputFromMemory", execution, 0, None, memory, c_size_t(offset), SIZE)
    with refused("BAD_DATA", "PROT_WRITE"):
        call("Execution_setOutputFromMemory", execution, 0, None, memory, c_size_t(0), SIZE)


def test_a_wrong_memory_description(refused):
    description, compilation, other = Handle("MemoryDesc", "MemoryDesc_create"), negation(0, 2), negation(4)
    with refused("BAD_DATA", "no role"):
        call("MemoryDesc_finish", description)
    with refused("BAD_STATE", "not finished"):
        Handle("Memory", "Memory_createFromDesc", description)
    call("MemoryDesc_addInputRole", description, compilation, 0, c_float(1))
    for words, (side, owner, position, frequency) in {
        "already a role": ("Input", compilation, 0, 1),
        "does not exist": ("Output", compilation, 1, 1),
        "frequency": ("Output", compilation, 0, 0),
        "differs": ("Output", other, 0, 1),
    }.items():
        with refused("BAD_DATA", words):
            call(f"MemoryDesc_add{side}Role", description, owner, position, c_float(frequency))
    with refused("BAD_DATA", "contradict"):
        call("MemoryDesc_setDimensions", description, 2, (c_uint32 * 2)(2, 3))
    call("MemoryDesc_finish", description)
    with refused("OP_FAILED", "unknown dimensions"):
        Handle("Memory", "Memory_createFromDesc", description)


def damaged(case, random):
    """The case with one input omitted, or a number or a shape in it changed."""
    inputs, position = list(case.inputs), random.integers(len(case.inputs))
    old, odd = inputs[position], int(random.choice([0, -1, 1, 7, -(2**31), 2**31 - 1]))
    if isinstance(old, Value) and old.array is not None and not old.type.channel_scales:
        array = [None, old.array[:1], old.array.ravel(), old.array[None]][random.integers(4)]
        inputs[position] = Value(Type(old.type.code, np.shape(array), old.type.scale, old.type.zero), array)
    elif isinstance(old, list):
        inputs[position] = np.where(random.random(np.shape(old)) < 0.5, odd, old).astype(int).tolist()
    elif type(old) in (int, float):
        inputs[position] = type(old)(odd)
    return Case(case.operation, inputs, case.expected)


@pytest.mark.parametrize(("function", "dtype"), CASES, ids=CASES.ids())
def test_a_damaged_operation_gives_a_result_or_a_message(function, dtype, monkeypatch, capfd):
    monkeypatch.setenv("LINNET_OPTIONS", "memory_limit=16M,threads=1")
    random, cases = np.random.default_rng(1), list(function(Numbers(dtype)))
    for _ in range(150 if FULL else 12):
        case = damaged(cases[random.integers(len(cases))], random)
        try:
            compilation, inputs = case.compile(random.choice(WIRINGS), asks_for_support=False)
            compilation.run(*inputs)
        except NnapiError as error:
            assert error.result == Result.OUTPUT_INSUFFICIENT_SIZE or "linnet: error: " in capfd.readouterr().err
