"""Describes a model of one layer by its operands, and compares the engines on it."""

import math
import os
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from agreement import assert_agrees, assert_outputs_agree, is_quantized
from engines import BACKENDS, open_linnet, open_litert, read
from tflite_file import ModelWriter, unpack

EXAMPLES = int(os.environ.get("LINNET_TEST_EXAMPLES", "15"))
quick = settings(
    phases=[Phase.generate, Phase.shrink],
    max_examples=EXAMPLES,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
clamps = st.integers(0, 3)

PACKED_BITS = {"int4": 4, "int2": 2}
SAME, VALID = 0, 1
RELU, TANH = 1, 4


@dataclass(frozen=True)
class Operand:
    """A tensor with its values. Those of an output or a variable only give its shape."""

    values: np.ndarray
    dtype: str
    role: str = "constant"
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    block_size: int = 0

    def fed(self):
        return replace(self, role="input")

    def variable(self):
        return replace(self, role="variable")

    def real(self):
        if self.scale is None:
            return self.values.astype(np.float64)
        scale = np.asarray(self.scale, np.float32).astype(np.float64)
        if self.block_size:
            scale = np.repeat(scale, self.block_size, -1)
        elif scale.ndim:
            scale = np.expand_dims(scale, [i for i in range(self.values.ndim) if i != self.axis])
        return (self.values.astype(np.float64) - self.zero_point) * scale


def constant(values, dtype="float32"):
    return Operand(np.array(values, object if dtype == "string" else dtype), dtype)


def result(dtype="float32", scale=None, zero_point=0, shape=(1,)):
    return Operand(np.zeros(shape), dtype, "output", scale, zero_point)


def limits(dtype):
    bits = PACKED_BITS.get(dtype) or np.iinfo(dtype).bits
    return (0, 2**bits - 1) if dtype.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def activations(rng, shape, dtype="float32", reach=1.0):
    """An input that spans about -reach to reach."""
    if dtype.startswith("float"):
        return Operand(rng.uniform(-reach, reach, shape).astype(dtype), dtype, "input")
    low, high = limits(dtype)
    zero_point = 0 if dtype == "int16" else int((low + high) // 2 + rng.integers(-40, 40))
    scale = 2 * reach / (high - low) * rng.uniform(0.8, 1.2)
    return Operand(rng.integers(low, high, shape, dtype, endpoint=True), dtype, "input", scale, zero_point)


def weights(rng, shape, dtype="float32", reach=1.0, axis=None):
    """A constant that is symmetric, except in uint8. With `axis`, each channel has its own scale."""
    if dtype.startswith("float") or dtype == "uint8":
        return replace(activations(rng, shape, dtype, reach), role="constant")
    low, high = limits(dtype)
    scale = reach / high * rng.uniform(0.5, 1, None if axis is None else shape[axis])
    packed = dtype in PACKED_BITS
    values = rng.integers(low if packed else -high, high, shape, "int8" if packed else dtype, endpoint=True)
    return Operand(values, dtype, scale=scale, axis=axis or 0)


def bias(rng, count, scale=None, dtype="int32"):
    """In float32, or in steps of `scale`."""
    values = rng.uniform(-0.5, 0.5, count)
    if scale is None:
        return constant(values)
    return Operand(np.rint(values / scale).astype(dtype), dtype, scale=scale)


def _add(writer, operand):
    if operand is None:
        return -1
    values = operand.values
    details = {"isVariable": operand.role == "variable"}
    if not operand.block_size:
        details.update(scale=operand.scale, zero_point=operand.zero_point, axis=operand.axis)
    if operand.role == "input":
        return writer.input(values.shape, operand.dtype, **details)
    if operand.role != "constant":
        return writer.tensor(values.shape, operand.dtype, **details)
    if operand.dtype not in PACKED_BITS:
        return writer.constant(values, **details)
    if operand.block_size:
        blocks = schema.BlockwiseQuantizationT()
        blocks.scales, blocks.zeroPoints, blocks.blockSize = writer.constant(operand.scale), -1, operand.block_size
        details["quantization"] = table = schema.QuantizationParametersT()
        table.detailsType, table.details = schema.QuantizationDetails.BlockwiseQuantization, blocks
    bits = np.unpackbits(values.reshape(-1, 1).view(np.uint8), 1, PACKED_BITS[operand.dtype], "little")
    return writer.tensor(
        values.shape, operand.dtype, buffer=writer.buffer(np.packbits(bits, None, "little")), **details
    )


@dataclass(frozen=True)
class Layer:
    op: str
    inputs: list
    outputs: list
    options: str | None = None
    fields: dict = field(default_factory=dict)
    intermediates: tuple = ()

    def with_input(self, position, operand):
        return replace(self, inputs=[operand if i == position else old for i, old in enumerate(self.inputs)])

    def with_fields(self, **fields):
        return replace(self, fields=self.fields | fields)

    def writer(self):
        writer = ModelWriter()
        inputs, outputs = ([_add(writer, operand) for operand in group] for group in (self.inputs, self.outputs))
        node = writer.node(self.op, inputs, outputs, self.options, **self.fields)
        node.intermediates = [_add(writer, operand) for operand in self.intermediates]
        writer.outputs(outputs)
        return writer

    def content(self):
        return self.writer().finish()

    def feeds(self):
        return [operand.values for operand in self.inputs if operand is not None and operand.role == "input"]

    def shuffled_feeds(self, runs):
        """The layer's own inputs, then other ones for the later runs."""
        rng = np.random.default_rng(0)
        later = [[rng.permutation(x.ravel()).reshape(x.shape) for x in self.feeds()] for _ in range(runs - 1)]
        return [self.feeds(), *later]


def run_each(interpreter, feeds):
    """The outputs of consecutive runs, with no reset between them."""
    interpreter.allocate_tensors()
    results = []
    for arrays in feeds:
        for port, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        results.append([read(interpreter, port) for port in interpreter.get_output_details()])
    return results


def assert_gives(content, feeds, expected, bound=None):
    """Both backends agree with `expected` on each run, and quantized results are the same bytes on both."""
    model = unpack(content)
    graph = model.subgraphs[0]
    results = [run_each(open_linnet(content, backend), feeds) for backend in BACKENDS]
    for runs in results:
        for actual, wanted in zip(runs, expected, strict=True):
            if bound is None:
                assert_outputs_agree(model, actual, wanted)
            else:
                for pair in zip(actual, wanted, strict=True):
                    assert_agrees(*pair, bound)
    if all(is_quantized(graph.tensors[index]) for index in graph.outputs):
        np.testing.assert_equal(*results)


def assert_matches_litert(layer, runs=1, bound=None, oracle=None, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
    """`oracle` is an equivalent layer, for one that LiteRT does not run."""
    feeds = layer.shuffled_feeds(runs)
    assert_gives(layer.content(), feeds, run_each(open_litert((oracle or layer).content(), kernels), feeds), bound)


def assert_matches(layer, *exact, bound=None):
    """`exact` are the outputs as real numbers."""

    def stored(output, real):
        if output.scale is not None:
            real = np.clip(np.rint(real / np.float32(output.scale)) + output.zero_point, *limits(output.dtype))
        return np.asarray(real).astype(output.dtype)

    expected = [stored(*pair) for pair in zip(layer.outputs, exact, strict=True)]
    assert_gives(layer.content(), [layer.feeds()], [expected], bound)


def assert_refused(layer, message):
    for backend in BACKENDS:
        with pytest.raises(RuntimeError, match=message):
            run_each(open_linnet(layer.content(), backend), [layer.feeds()])


# The types of input and weights, and whether each channel has a scale.
FORMS = {
    "float32": ("float32", "float32", False),
    "uint8": ("uint8", "uint8", False),
    "int8": ("int8", "int8", False),
    "int8_per_channel": ("int8", "int8", True),
    "int8_by_int4": ("int8", "int4", True),
    "int8_by_int2": ("int8", "int2", True),
    "16x8": ("int16", "int8", True),
    "16x4": ("int16", "int4", True),
    "16x16": ("int16", "int16", False),
    "hybrid": ("float32", "int8", False),
    "hybrid_per_channel": ("float32", "int8", True),
    "hybrid_int4": ("float32", "int4", True),
    "hybrid_int2": ("float32", "int2", True),
}


def product_operands(rng, form, input_shape, weight_shape, axis):
    """The input, weights, bias and output of a product whose results fill the output's range."""
    input_type, weight_type, per_channel = FORMS[form]
    channels = weight_shape[axis]
    reach = 2 / math.sqrt(max(math.prod(weight_shape) // channels, 1))
    x, w = (
        activations(rng, input_shape, input_type),
        weights(rng, weight_shape, weight_type, reach, axis if per_channel else None),
    )
    if input_type == "float32":
        return x, w, bias(rng, channels), result()
    b = bias(rng, channels, np.float32(x.scale) * np.float32(w.scale), "int64" if input_type == "int16" else "int32")
    return x, w, b, replace(activations(rng, [1], input_type, 2), role="output")
