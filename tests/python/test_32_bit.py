"""What only a 32-bit machine shows: sizes and offsets beyond size_t, loads that must be aligned, and little memory."""

import os
import random

import numpy as np
import pytest

from agreement import FLOAT, FLOAT_MODEL, assert_agrees
from command import SHAPES
from emulation import CORES, Puppet, RefusedError, built
from engines import BACKENDS, open_linnet, run
from model_zoo import input_ports, make_inputs, model_bytes
from sampling import FULL
from test_random_operands import SIGNATURES, random_case
from tflite_file import ModelWriter, unpack

pytestmark = pytest.mark.emulated

BAD_MODEL, OUT_OF_MEMORY = 2, 6
VALID = 1
MEBIBYTE = 2**20
QUANTIZED = {"scale": 0.5}
X = np.array([1, 2, 3, 4], np.float32)


@pytest.fixture
def armv7(puppet_of):
    return puppet_of("cortex-a7")


def assert_fails(status, words, call, *arguments, **keywords):
    with pytest.raises(RefusedError, match=words) as refusal:
        call(*arguments, **keywords)
    assert refusal.value.status == status


def one_node(op, inputs, output_types, options=None, **fields):
    """An input is a constant's values, or the shape and type of one that is fed. Bytes are quantized."""
    model = ModelWriter()

    def details(dtype):
        return QUANTIZED if dtype in ("int8", "int16") else {}

    def operand(given):
        if isinstance(given, tuple):
            return model.input(*given, **details(given[1]))
        return -1 if given is None else model.constant(np.array(given, np.int32))

    outputs = [model.tensor([1], dtype, **details(dtype)) for dtype in output_types]
    model.node(op, [operand(given) for given in inputs], outputs, options, **fields)
    return model.finish(outputs)


def depthwise(input_shape, channels, stride=1):
    inputs = [(input_shape, "int8"), ([1, 1, 1, channels], "int8"), None]
    return one_node(
        "DEPTHWISE_CONV_2D", inputs, ["int8"], "DepthwiseConv2DOptions", padding=VALID, strideH=stride, strideW=stride
    )


def tensors_alive_together(count):
    model = ModelWriter()
    x = model.input([2**27], np.float32)
    terms = [model.tensor([1], np.float32) for _ in range(count)]
    for number, term in enumerate(terms):
        model.node("MUL", [x, model.constant(np.float32(number + 2))], [term])
    total = model.tensor([1], np.float32)
    model.node("ADD_N", terms, [total])
    return model.finish([total])


# Each needs at least 4 GiB, and so little more that the wrapped size could be allocated. From the fourth on, every
# tensor fits, and what overflows is a sum or a product that the runtime forms.
TOO_LARGE = {
    "an input": (BACKENDS, one_node("ABS", [([2**30 + 1], "float32")], ["float32"])),
    "a broadcast": (BACKENDS, one_node("ADD", [([2**15, 1], "float32"), ([2**15], "float32")], ["float32"])),
    "wider elements": (BACKENDS, one_node("CAST", [([2**29 + 1], "bool")], ["int64"])),
    "the workspace": (BACKENDS, tensors_alive_together(8)),
    "keys to sort": (BACKENDS, one_node("TOPK_V2", [([2**28 - 1], "int8"), 2**28 - 1], ["int8", "int32"])),
    "packed weights": (
        ["cpu"],
        one_node("BATCH_MATMUL", [([1, 1], "float32"), ([2**26 + 1, 1, 2], "int8")], ["float32"], "BatchMatMulOptions"),
    ),
    "packed depthwise weights": (["cpu"], depthwise([1, 1, 1, 2**32 // 12 + 64], 2**32 // 12 + 64)),
    "repeated channels": (["cpu"], depthwise([1, 2**10, 2**10, 2], 2**12, stride=2**10)),
}


@pytest.mark.parametrize(
    ("name", "backend"), [(name, b) for name, (backends, _) in TOO_LARGE.items() for b in backends]
)
def test_a_size_beyond_size_t_is_refused(name, backend, armv7):
    assert_fails(OUT_OF_MEMORY, "this machine can address", armv7.open, TOO_LARGE[name][1], backends=backend)


def test_a_resize_beyond_size_t_is_refused_and_the_runner_recovers(armv7):
    armv7.open(one_node("NEG", [([4], "float32")], ["float32"]))
    assert_fails(OUT_OF_MEMORY, "this machine can address", armv7.prepare, [[2**30 + 4]])
    np.testing.assert_array_equal(armv7.run([X])[0], -X)


def test_a_memory_limit_beyond_size_t_limits_nothing(armv7):
    for limit in ("4G", 2**32 + 1):
        armv7.open(one_node("NEG", [([4], "float32")], ["float32"]), memory_limit=limit)
        np.testing.assert_array_equal(armv7.run([X])[0], -X)


def adder(offset, size=X.nbytes):
    """Adds the constant that lies at `offset`, behind the FlatBuffer. The file has X at 2048."""
    model = ModelWriter()
    x, constant, y = model.input([4], np.float32), model.constant(X), model.tensor([4], np.float32)
    model.node("ADD", [x, constant], [y])
    buffer = model.model.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, offset, size
    return model.finish([y]).ljust(2048, b"\0") + X.tobytes()


def test_offsets_in_a_file_keep_their_upper_half(armv7):
    armv7.open(adder(2048))
    np.testing.assert_array_equal(armv7.run([X])[0], 2 * X)
    for content in (adder(2**32 + 2048), adder(2048, 2**32 + X.nbytes), adder(2**32 - 8)):
        assert_fails(BAD_MODEL, "damaged|cut short", armv7.open, content)


def test_a_model_may_lie_deep_in_a_file_that_is_too_long_to_map(armv7, tmp_path):
    """The offset is beyond a 32-bit off_t. qemu 7 itself cuts offsets beyond 4 GiB short."""
    path, content, offset = tmp_path / "sparse", adder(2048), 2**32 - 4095
    with path.open("wb") as file:
        file.seek(offset)
        file.write(content)
        file.truncate(2**32 + 4096)
    armv7.open_file(path, offset)
    np.testing.assert_array_equal(armv7.run([X])[0], 2 * X)
    assert_fails(OUT_OF_MEMORY, "this machine can address", armv7.open_file, path)


def test_a_file_may_be_dated_after_2038(armv7, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(adder(2048))
    os.utime(path, (2**31 + 1, 2**31 + 1))
    armv7.open_file(path)
    np.testing.assert_array_equal(armv7.run([X])[0], 2 * X)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int16", "int32", "int64"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_constant_is_right_at_every_alignment(dtype, backend, armv7):
    """qemu, like the hardware, faults on a float or a pair of words that is loaded from an odd address."""
    model, values = ModelWriter(), np.arange(-20, 21).astype(dtype)
    widened, y = model.tensor([1], np.float32), model.tensor([1], np.float32)
    model.node("CAST", [model.constant(values)], [widened])
    model.node("MUL", [model.input([1], np.float32), widened], [y])
    for offset in range(16):
        armv7.open(model.finish([y]), offset, backends=backend, disable_passes="all")
        np.testing.assert_array_equal(armv7.run([X[1:2]])[0], 2 * values.real)


@pytest.mark.parametrize("op", SIGNATURES)
def test_random_operands_give_what_they_give_with_64_bits(op, armv7):
    rng = random.Random(f"{op} in 32 bits")
    for _ in range(400 if FULL else 25):
        attempt = random_case(op, rng)
        content, options = attempt.model(), {"memory_limit": 4 * MEBIBYTE}
        try:
            expected = run(open_linnet(content, threads=1, **options), attempt.feed())
        except (ValueError, RuntimeError, MemoryError):
            with pytest.raises(RefusedError):
                armv7.open(content, **options)
                armv7.run(attempt.feed())
            continue
        armv7.open(content, **options)
        for got, wanted in zip(armv7.run(attempt.feed()), expected, strict=True):
            if wanted.dtype.kind == "f":
                assert_agrees(got, wanted, FLOAT)
            else:
                np.testing.assert_array_equal(got, wanted, str(attempt))


def test_inception_v3_needs_under_125_mib():
    """A run allocates nothing, and takes most of a minute, so only the full form waits for it."""
    name, budget, core = "inception_v3_f32", 125 * MEBIBYTE, CORES["cortex-a7"]
    content = model_bytes(name)
    inputs = make_inputs(name, input_ports(name, unpack(content)), 0)
    built(core.preset, "linnet_puppet")
    with Puppet(core) as puppet:
        puppet.open_file(SHAPES / "shapes.tflite")  # Once this is answered, the emulator has started.
        before = puppet.resident_bytes()
        puppet.open(content, threads=2)
        puppet.prepare([array.shape for array in inputs])
        if FULL:
            assert_agrees(puppet.run(inputs)[0], run(open_linnet(content), inputs)[0], FLOAT_MODEL)
        assert len(content) < puppet.memory_used < budget
        assert puppet.resident_bytes("VmHWM") - before < budget
