"""Times each kernel of the CPU backend alone, on a typical layer that fits in the cache, on one thread."""

import argparse
import re
import statistics
from collections.abc import Callable, Iterator

import numpy as np

import linnet
from layers import KINDS, Network, Value, random_inputs
from peers import InterpreterEngine

Builder = Callable[[Network], Value]
FLOAT, PLAIN, POOLED = ("float32",), ("float32", "int8"), ("float32", "int8", "int16")
MAP = (1, 28, 28, 96)
RUNS = 200


def unary(op: str, options: str | None = None) -> Builder:
    return lambda n: n.node(op, [n.input(*MAP)], MAP, options)


def binary(op: str) -> Builder:
    return lambda n: n.node(op, [n.input(*MAP), n.input(*MAP)], MAP)


def reduction(op: str, axes: tuple[int, ...]) -> Builder:
    return lambda n: n.node(op, [n.input(*MAP), n.ints(*axes)], ())


def depthwise(size: int) -> Builder:
    return lambda n: n.depthwise(n.input(*MAP), size)


def resize(op: str) -> Builder:
    return lambda n: n.node(op, [n.input(1, 14, 14, 96), n.ints(28, 28)], MAP)


def lstm(n: Network) -> Value:
    cells, absent = 128, Value(-1, ())
    matrices = [n.weights(cells, cells, depth=cells) for _ in range(8)]
    biases = [n.bias(cells, cells) for _ in range(4)]
    states = [Value(n.writer.tensor((1, cells), np.float32, isVariable=True), ()) for _ in range(2)]
    inputs = [n.input(1, 20, cells), *matrices, *[absent] * 3, *biases, *[absent] * 2, *states]
    options = "UnidirectionalSequenceLSTMOptions"
    return n.node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (1, 20, cells), options, fusedActivationFunction=4)


def cases() -> Iterator[tuple[str, tuple[str, ...], Builder]]:
    every = tuple(KINDS)
    yield "matrix by matrix", every, lambda n: n.dense(n.input(192, 256), 256)
    yield "matrix by vector", every, lambda n: n.dense(n.input(1, 384), 384)
    yield "first layer", every, lambda n: n.conv(n.input(1, 112, 112, 3), 32, 3, stride=2)
    yield "3x3 convolution", every, lambda n: n.conv(n.input(1, 28, 28, 64), 64, 3)
    yield "1x7 convolution", FLOAT, lambda n: n.conv(n.input(1, 17, 17, 128), 128, 1, 7)
    yield "24 columns", PLAIN, lambda n: n.conv(n.input(*MAP), 24)
    yield "8 columns", PLAIN, lambda n: n.conv(n.input(1, 64, 64, 3), 8, 9)
    yield "1 column", PLAIN, lambda n: n.conv(n.input(1, 48, 48, 32), 1, 3)
    yield "depthwise 3x3", every, lambda n: n.depthwise(n.input(*MAP))
    yield "depthwise 3x3 by 2", PLAIN, lambda n: n.depthwise(n.input(*MAP), stride=2)
    for size in (4, 5, 7):
        yield f"depthwise {size}x{size}", PLAIN, depthwise(size)
    yield "LSTM", FLOAT, lstm
    yield "MAX_POOL_2D", POOLED, lambda n: n.pool("MAX_POOL_2D", n.input(*MAP))
    yield "AVERAGE_POOL_2D", POOLED, lambda n: n.pool("AVERAGE_POOL_2D", n.input(*MAP))
    for op in ("MEAN", "REDUCE_MAX", "REDUCE_MIN"):
        yield f"{op} of pixels", POOLED, reduction(op, (1, 2))
        yield f"{op} of rows", FLOAT, reduction(op, (3,))
    for op in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "PRELU"):
        yield op, PLAIN, binary(op)
    for op in ("DIV", "SQUARED_DIFFERENCE"):
        yield op, FLOAT, binary(op)
    yield "MUL and ADD", FLOAT, lambda n: n.node("ADD", [n.input(*MAP), binary("MUL")(n)], MAP)
    yield "LOGISTIC", PLAIN, unary("LOGISTIC")
    for op in (
        "RELU",
        "LEAKY_RELU",
        "HARD_SWISH",
        "TANH",
        "GELU",
        "EXP",
        "LOG",
        "SQRT",
        "RSQRT",
        "SQUARE",
        "NEG",
        "ABS",
    ):
        yield op, FLOAT, unary(op)
    yield "SOFTMAX", PLAIN, lambda n: n.node("SOFTMAX", [n.input(*MAP)], MAP, "SoftmaxOptions", beta=1.0)
    yield "ARG_MAX", PLAIN, lambda n: n.node("ARG_MAX", [n.input(*MAP), n.ints(3)], (), dtype=np.int32)
    yield "QUANTIZE", ("int8",), lambda n: n.node("QUANTIZE", [n.input(*MAP, dtype=np.float32)], MAP)
    yield "DEQUANTIZE", ("int8",), lambda n: n.node("DEQUANTIZE", [n.input(*MAP)], MAP, dtype=np.float32)
    for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield op, PLAIN, resize(op)
    yield "PAD", PLAIN, lambda n: n.node("PAD", [n.input(*MAP), n.ints([0, 0], [1, 1], [1, 1], [0, 0])], ())
    yield "TRANSPOSE", PLAIN, lambda n: n.node("TRANSPOSE", [n.input(*MAP), n.ints(0, 3, 1, 2)], ())
    yield "COMPLEX_ABS", FLOAT, lambda n: n.node("COMPLEX_ABS", [n.input(*MAP, dtype=np.complex64)], MAP)
    yield "RFFT2D", FLOAT, lambda n: n.node("RFFT2D", [n.input(96, 1, 512), n.ints(1, 512)], (), dtype=np.complex64)


def measure(name: str, kind: str, build: Builder, peaks: dict[bool, float]) -> None:
    network = Network(kind)
    interpreter = linnet.Interpreter(
        model_content=network.finish(build(network)), num_threads=1, options={"profile": "true"}
    )
    InterpreterEngine(interpreter).run(random_inputs(interpreter))
    if not peaks:
        peaks.update({integer: interpreter.measure_peak(integer) for integer in (False, True)})
    samples = []
    for _ in range(RUNS):
        interpreter.invoke()
        samples.append([step.nanoseconds for step in interpreter.get_steps()])
    for step, times in zip(interpreter.get_steps(), zip(*samples, strict=True), strict=True):
        nanoseconds = max(statistics.median(times), 1)
        share = f"{step.multiply_adds / peaks[step.integer] / nanoseconds * 1e9:.0%}" if step.multiply_adds else "-"
        print(f"{name:24}{kind:9}{step.kernel:34}{nanoseconds / 1e3:9.1f}{share:>9}{step.bytes / nanoseconds:8.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{__doc__} LINNET_ISA chooses the instruction set.")
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose names match")
    pattern = parser.parse_args().pattern
    print(f"{'case':24}{'type':9}{'kernel':34}{'time, us':>9}{'of peak':>9}{'GB/s':>8}")
    peaks: dict[bool, float] = {}
    for name, kinds, build in cases():
        for kind in kinds if re.search(pattern, name, re.IGNORECASE) else ():
            measure(name, kind, build, peaks)


if __name__ == "__main__":
    main()
