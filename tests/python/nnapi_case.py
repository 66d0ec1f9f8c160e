"""One NNAPI operation with its expected results, and the ways in which a program may give its operands."""

from dataclasses import dataclass, replace

import numpy as np

from agreement import EQUAL, FLOAT, Bound, assert_agrees
from nnapi_calls import SCALAR_CODES, TENSOR_CODES, Code, Compilation, Model, Type, Value, value_of

REAL, BYTES = ["float32", "float16"], ["uint8", "int8"]
# constants: all but the first tensor are constants, and every shape is declared.
# inputs:    everything is an input, parameters too, and no rank is declared.
# computed:  the same, but each tensor is the result of an earlier operation.
WIRINGS = ["constants", "inputs", "computed"]


class Numbers:
    """Makes operands of one type. Quantized ones get the scale and zero point that fit their values."""

    def __init__(self, dtype, seed=0):
        self.dtype, self.random = np.dtype(dtype), np.random.default_rng(seed)
        self.is_quantized = dtype in BYTES

    def of(self, real, like=None):
        real = np.atleast_1d(real)
        if not self.is_quantized:
            return value_of(real.astype(self.dtype))
        limits, low, high = np.iinfo(self.dtype), min(real.min(), 0), max(real.max(), 1e-3)
        scale = like.scale if like else float(np.float32((high - low) / 255))
        zero = like.zero if like else round(float(limits.min - low / scale))
        stored = np.clip(np.rint(real / scale) + zero, limits.min, limits.max).astype(self.dtype, order="C")
        return Value(Type(TENSOR_CODES[self.dtype.name], real.shape, scale, zero), stored)

    def tensor(self, *shape, low=-2, high=3):
        if self.dtype == bool:
            return value_of(self.random.random(shape) < 0.5)
        spread = 10 if self.dtype == np.int32 else 1
        return self.of(self.random.uniform(low, high, shape) * spread)

    def scalar(self, number):
        return np.float16(number) if self.dtype == np.float16 else float(number)

    def bias(self, x, weights, count):
        if not self.is_quantized:
            return self.tensor(count)
        stored = self.random.integers(-3000, 3000, count, np.int32)
        return Value(Type(Code.TENSOR_INT32, (count,), x.type.scale * weights.type.scale), stored)

    def fixed(self, scale, unsigned_zero):
        """The quantization that NNAPI prescribes for some outputs."""
        return Type(0, (), scale, unsigned_zero - 128 * (self.dtype == np.int8))


def symmetric(real, axis=None):
    """int8 weights, with a scale for each index of `axis` or one for all."""
    others = tuple(i for i in range(real.ndim) if i != axis)
    scales = (abs(real).max(axis=others, keepdims=True) / 127).astype(np.float32)
    stored = np.rint(real / scales).astype(np.int8)
    if axis is None:
        return Value(Type(Code.QUANT8_SYMM, real.shape, scales.item()), stored)
    return Value(Type(Code.QUANT8_PER_CHANNEL, real.shape, 0, 0, axis, tuple(scales.ravel().tolist())), stored)


def bound_for(kind):
    if kind.scale and kind.code != Code.TENSOR_INT32:
        return Bound(steps=1)
    return {Code.TENSOR_FLOAT32: FLOAT, Code.TENSOR_FLOAT16: Bound(of_largest=2e-3)}.get(kind.code, EQUAL)


@dataclass
class Case:
    """An expected value that is only a Type is not compared."""

    operation: str
    inputs: list
    expected: list
    bound: Bound | None = None

    def compile(self, wiring, relaxed=False, asks_for_support=True):
        """Gives the compilation and its inputs."""
        model, operands, inputs, fed = Model(), [], [], []
        for value in map(value_of, self.inputs):
            is_tensor = value.type.code not in SCALAR_CODES.values()
            if wiring == "constants" and (fed or not is_tensor):
                operands.append(model.constant(value))
                continue
            kind = value.type if wiring == "constants" else value.type.unshaped()
            inputs.append(model.operand(kind))
            fed.append(value)
            if wiring == "computed" and is_tensor and value.array is not None and not kind.channel_scales:
                operands.append(model.apply("CAST", [inputs[-1]], kind))
            else:
                operands.append(inputs[-1])
        kinds = [thing if isinstance(thing, Type) else value_of(thing).type for thing in self.expected]
        outputs = [model.operand(kind if wiring == "constants" else replace(kind, shape=())) for kind in kinds]
        model.link(self.operation, operands, outputs)
        model.finish(inputs, outputs, relaxed)
        assert not asks_for_support or all(model.supported())
        return Compilation(model), fed

    def compare(self, results):
        for result, wanted in zip(results, self.expected, strict=True):
            if isinstance(wanted, Type):
                assert result.shape == wanted.shape
            else:
                assert_agrees(result, value_of(wanted).array, self.bound or bound_for(value_of(wanted).type))

    def check(self, wiring="constants", relaxed=False):
        compilation, inputs = self.compile(wiring, relaxed)
        self.compare(compilation.run(*inputs))


class Catalogue(list):
    """Functions that yield cases, each with the types that it is for."""

    def add(self, *dtypes):
        def register(function):
            self.extend((function, dtype) for dtype in dtypes)
            return function

        return register

    def ids(self):
        return [f"{function.__name__}-{dtype}" for function, dtype in self]


def check_all(function, dtype, wiring):
    cases = list(function(Numbers(dtype)))
    assert cases
    for number, case in enumerate(cases):
        try:
            case.check(wiring)
        except Exception as error:
            error.add_note(f"in case {number}, {case.operation}")
            raise
