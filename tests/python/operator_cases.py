"""Models of one operator: Hypothesis strategies for their parts, and checks of what they give on every backend."""

from dataclasses import dataclass, field, replace

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from agreement import EQUAL, Bound, assert_agrees, output_bounds
from engines import BACKENDS, open_linnet, open_litert, run
from tflite_file import ModelWriter, unpack

QUANTIZED = ("int8", "uint8", "int16")
ACTIVATIONS = st.integers(0, 3)
# LiteRT's Python module cannot take or give these, so they go in as constants and come out through a CAST.
CAST_ONLY = ("bfloat16", "float8_e4m3fn", "float8_e5m2", "int4", "uint4", "int2")
PACKED_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1)}

quick = settings(max_examples=20, derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck])


@dataclass(frozen=True)
class Port:
    """An input with its values, or an output without."""

    dtype: str
    values: np.ndarray | None = None
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    constant: bool = False
    recorded: tuple = (7,)  # An output's shape in the file. It is only a hint, so a wrong one must do no harm.

    @property
    def shape(self):
        return self.values.shape

    def holding(self, values):
        return replace(self, values=np.asarray(values, numpy_type(self.dtype)))

    @property
    def steps(self):
        return self.values.astype(np.float32) - np.float32(self.zero_point)

    @property
    def real(self):
        return self.steps.astype(np.float64) * float(np.float32(self.scale))


def numpy_type(dtype):
    if dtype in PACKED_RANGES:
        return np.uint8 if dtype == "uint4" else np.int8
    return object if dtype == "string" else np.dtype(getattr(ml_dtypes, dtype, dtype))


def fed(values, dtype="float32", **details):
    return Port(dtype, **details).holding(values)


def fixed(values, dtype="int32", **details):
    return fed(values, dtype, constant=True, **details)


def random_values(rng, shape, dtype, low=None, high=None):
    """Integers span their type unless bounded; floats span -4 to 4."""
    if dtype == "string":
        return np.array([rng.bytes(rng.integers(4)).hex().encode() for _ in np.ndindex(*shape)], object).reshape(shape)
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if dtype.startswith("complex"):
        return rng.uniform(-4, 4, shape) + 1j * rng.uniform(-4, 4, shape)
    if "float" in dtype:
        return rng.uniform(-4 if low is None else low, 4 if high is None else high, shape)
    lowest, highest = PACKED_RANGES.get(dtype) or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = lowest if low is None else max(low, lowest), highest if high is None else min(high, highest)
    return rng.integers(low, high, shape, numpy_type(dtype), endpoint=True)


def shapes(min_rank=0, max_rank=5, empty=False):
    """Hypothesis favours the first choices, so those are the sizes that show a mistake."""
    sizes = st.sampled_from([3, 2, 1, 4, 2, 3, 5, 1, *([0] if empty else [])])
    ranks = st.sampled_from(sorted(range(min_rank, max_rank + 1), key=lambda rank: abs(rank - 3)))
    return ranks.flatmap(lambda rank: st.tuples(*[sizes] * rank)).map(lambda s: (*s[:5], *(min(n, 2) for n in s[5:])))


def broadcasting_to(shape):
    dims = st.tuples(*(st.sampled_from([size, size, 1]) for size in shape))
    return st.builds(lambda kept, dropped: kept[dropped:], dims, st.integers(0, len(shape)))


def axes(rank):
    return st.integers(-rank, rank - 1)


@st.composite
def quantizations(draw, dtype, reach=4.0):
    """A port without values, whose reals span about -reach to reach."""
    limits = np.iinfo(dtype)
    scale = 2 * reach / (limits.max - limits.min) * draw(st.integers(500, 2000)) / 1000
    middle = 128 if dtype == "uint8" else 0
    return Port(dtype, scale=scale, zero_point=0 if dtype == "int16" else middle + draw(st.integers(-60, 60)))


@st.composite
def tensors(draw, kind, shape, low=None, high=None):
    """`kind` is a type's name, or a port whose type and quantization are taken."""
    port = Port(kind) if isinstance(kind, str) else kind
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else tuple(shape)
    rng = np.random.default_rng([draw(st.integers(0, 2**16)), *shape, abs(int(np.sum(port.zero_point)))])
    return port.holding(random_values(rng, shape, port.dtype, low, high))


def parameters(values, dtypes=("int32",)):
    """Axes, sizes and the like, which may be constants or inputs."""
    return st.builds(fed, st.just(values), st.sampled_from(dtypes), constant=st.booleans())


def _stored(port):
    if port.dtype not in PACKED_RANGES:
        return port.values.tobytes()
    bits = np.unpackbits(port.values.reshape(-1, 1).view(np.uint8), 1, int(port.dtype[-1]), bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()


@dataclass
class Case:
    op: str
    inputs: list
    outputs: list | None = None  # By default one, like the first input.
    options: str | None = None
    fields: dict = field(default_factory=dict)
    subgraph_op: str | None = None  # Subgraph 1 combines two scalars by it; "" gives the second.

    def model(self):
        writer = ModelWriter()

        def details(port):
            return {"scale": port.scale, "zero_point": port.zero_point, "axis": port.axis}

        def take(port):
            if port.dtype in CAST_ONLY:
                return writer.tensor(port.shape, port.dtype, buffer=writer.buffer(_stored(port)), **details(port))
            if port.constant:
                return writer.constant(port.values, **details(port))
            return writer.input(port.shape, port.dtype, **details(port))

        def give(index, port):
            if port.dtype not in CAST_ONLY:
                return index
            widened = writer.tensor([7], "float32")
            writer.node("CAST", [index], [widened])
            return widened

        ports = self.outputs or self.inputs[:1]
        inputs = [take(port) for port in self.inputs]
        outputs = [writer.tensor(port.recorded, port.dtype, **details(port)) for port in ports]
        writer.node(self.op, inputs, outputs, self.options, **self.fields)
        writer.outputs([give(index, port) for index, port in zip(outputs, ports, strict=True)])
        if self.subgraph_op is not None:
            writer.subgraph()
            old, new = (writer.input([], ports[0].dtype) for _ in range(2))
            result = writer.tensor([], ports[0].dtype) if self.subgraph_op else new
            if self.subgraph_op:
                writer.node(self.subgraph_op, [old, new], [result])
            writer.outputs([result])
        return writer.finish()

    def feed(self):
        return [port.values for port in self.inputs if not port.constant and port.dtype not in CAST_ONLY]

    def gives(self, *expected, bound=EQUAL):
        """Checks every backend. A bound of None stands for the usual one of the operator and type."""
        __tracebackhide__ = True
        content = self.model()
        bounds = output_bounds(unpack(content)) if bound is None else [bound] * len(expected)
        results = [run(open_linnet(content, backend), self.feed()) for backend in BACKENDS]
        for i, (port, wanted) in enumerate(zip(self.outputs or self.inputs[:1], expected, strict=True)):
            wanted = np.asarray(wanted, np.float32 if port.dtype in CAST_ONLY else numpy_type(port.dtype))
            narrow = bound is None and port.dtype == "bfloat16"
            for outputs in results:
                assert_agrees(outputs[i], wanted, Bound(of_largest=2**-7) if narrow else bounds[i])
                if port.scale is not None:
                    np.testing.assert_array_equal(outputs[i], results[0][i], "the backends give different bytes")

    def agrees(self, bound=None, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
        """Checks every backend against LiteRT."""
        __tracebackhide__ = True
        self.gives(*run(open_litert(self.model(), kernels), self.feed()), bound=bound)

    def is_refused(self, message):
        __tracebackhide__ = True
        for backend in BACKENDS:
            with pytest.raises((ValueError, RuntimeError, MemoryError), match=f"{self.op}.*{message}"):
                run(open_linnet(self.model(), backend), self.feed())


def case(op, inputs, outputs=None, options=None, subgraph_op=None, **fields):
    """An output is a port or a type's name."""
    ports = outputs and [Port(output) if isinstance(output, str) else output for output in outputs]
    return Case(op, list(inputs), ports, options, fields, subgraph_op)


def each(table):
    """Parametrizes a test over `op` and `dtype`, from {"OP OP": "type type"}."""
    pairs = [(op, dtype) for ops, dtypes in table.items() for op in ops.split() for dtype in dtypes.split()]
    return pytest.mark.parametrize(("op", "dtype"), pairs)


def each_type(dtypes):
    return pytest.mark.parametrize("dtype", dtypes.split())


def each_refusal(*pairs):
    """Parametrizes a test over `bad` and `message`."""
    return pytest.mark.parametrize(("bad", "message"), pairs, ids=[f"{bad.op}-{message}" for bad, message in pairs])
