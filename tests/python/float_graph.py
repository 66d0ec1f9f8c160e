"""Writes float32 graphs as formulas, with random inputs."""

import numpy as np

from engines import open_linnet, run
from tflite_file import ModelWriter


class FloatGraph(ModelWriter):
    """Numbers and arrays among a node's inputs become constants, so a tensor is a `Value`."""

    def __init__(self, seed=0):
        super().__init__()
        self.random, self.feeds = np.random.default_rng(seed), []

    def fed(self, values):
        self.feeds.append(values)
        return Value(self.input(values.shape, values.dtype))

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def op(self, name, *inputs, options=None, dtype=np.float32, **fields):
        tensors = [x if isinstance(x, Value) else self.constant(_as_constant(x)) for x in inputs]
        result = self.tensor([], dtype)
        self.node(name, map(int, tensors), [result], options, **fields)
        return Value(result)

    def reshape(self, x, *shape, dtype=np.float32):
        return self.op("RESHAPE", x, shape, dtype=dtype)

    def transpose(self, x, *order, dtype=np.float32):
        return self.op("TRANSPOSE", x, order, dtype=dtype)

    def join(self, parts, axis, dtype=np.float32):
        return self.op("CONCATENATION", *parts, options="ConcatenationOptions", axis=axis, dtype=dtype)

    def matmul(self, a, b, adj_x=False, adj_y=False):
        return self.op("BATCH_MATMUL", a, b, options="BatchMatMulOptions", adjX=adj_x, adjY=adj_y)

    def softmax(self, x, beta=1.0):
        return self.op("SOFTMAX", x, options="SoftmaxOptions", beta=beta)

    def reduce(self, name, x, axes, keep):
        return self.op(name, x, axes, options="ReducerOptions", keepDims=keep)

    def kernels_if_right(self, outputs, tolerance=1e-5, **options):
        """Compares the CPU backend with the nodes run one by one, and gives the kernels that it used."""
        content = self.finish(map(int, outputs))
        interpreter = open_linnet(content, **options)
        self.results = run(interpreter, self.feeds)
        for got, right in zip(self.results, run(open_linnet(content, "reference"), self.feeds), strict=True):
            largest = np.abs(right[np.isfinite(right)]).max(initial=0)
            np.testing.assert_allclose(got, right, 0, tolerance * largest, strict=True)
        return [step.kernel for step in interpreter.get_steps() if step.kernel != "no work"]


class Value(int):
    """A tensor's index."""


def _as_constant(x):
    array = np.asarray(x)
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))
