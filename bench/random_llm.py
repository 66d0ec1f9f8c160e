"""Writes a Llama of any size with random int4 weights, with the nodes that litert-torch's `export_hf` would."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tflite_file import ModelWriter

BLOCK = 32
EPSILON = 1e-5
ROPE_BASE = 500_000
RMS_OF_WEIGHTS = 4.2  # Of the integers from -7 to 7, with 0 twice.


class Sizes(NamedTuple):
    layers: int
    width: int
    feed_forward: int
    heads: int
    cache_heads: int
    depth: int = 64
    vocabulary: int = 49152
    cache_length: int = 1280
    chunk: int = 128


BILLION = Sizes(layers=16, width=2048, feed_forward=8192, heads=32, cache_heads=8)  # The layers of Llama 3.2 1B.


class Weights:
    """The buffers, by name, which both signatures share."""

    def __init__(self, writer: ModelWriter) -> None:
        self._writer, self._random = writer, np.random.default_rng(0)
        self.buffers = functools.cache(self._make_buffers)
        # -8 becomes 0. Weights with a mean would give every token the same logits.
        nibbles = np.uint8(np.where(np.arange(16) == 8, 0, np.arange(16)))
        self._centred = np.add.outer(nibbles << 4, nibbles).tobytes()

    def _make_buffers(self, name: str, rows: int, columns: int) -> tuple[int, int]:
        values = self._random.bytes(rows * columns // 2).translate(self._centred)
        scales = self._random.uniform(0.5, 1.5, (rows, columns // BLOCK)) / RMS_OF_WEIGHTS / math.sqrt(columns)
        return self._writer.buffer(values), self._writer.buffer(scales.astype(np.float16).tobytes())

    def tensor(self, name: str, rows: int, columns: int) -> int:
        """In the current subgraph."""
        values, scales = self.buffers(name, rows, columns)
        blocks = schema.BlockwiseQuantizationT()
        blocks.scales = self._writer.tensor([rows, columns // BLOCK], np.float16, buffer=scales)
        blocks.zeroPoints, blocks.blockSize = -1, BLOCK
        quantization = schema.QuantizationParametersT()
        quantization.detailsType, quantization.details = schema.QuantizationDetails.BlockwiseQuantization, blocks
        index: int = self._writer.tensor([rows, columns], "int4", name=name, buffer=values, quantization=quantization)
        return index


class Graph:
    """Adds nodes to the writer's current subgraph, and works out their shapes."""

    def __init__(self, writer: ModelWriter) -> None:
        self.writer = writer

    def shape(self, tensor: int) -> list[int]:
        return list(self.writer.graph.tensors[tensor].shape)

    def node(
        self, op: str, inputs: Sequence[int], shape: Sequence[int], dtype: Any = np.float32, **options: Any
    ) -> int:
        output: int = self.writer.tensor(shape, dtype)
        self.writer.node(op, inputs, [output], **options)
        return output

    def constant(self, values: Any, dtype: Any = np.int32) -> int:
        index: int = self.writer.constant(np.asarray(values, dtype))
        return index

    def each(self, op: str, *inputs: int) -> int:
        options = {"options": f"{op.title()}Options"} if len(inputs) == 2 else {}
        return self.node(op, inputs, np.broadcast_shapes(*map(self.shape, inputs)), **options)

    def reshape(self, x: int, shape: Sequence[int], dtype: Any = np.float32) -> int:
        return self.node("RESHAPE", [x, self.constant(shape)], shape, dtype)

    def transpose(self, x: int, order: Sequence[int]) -> int:
        return self.node("TRANSPOSE", [x, self.constant(order)], [self.shape(x)[axis] for axis in order])

    def slice(self, x: int, start: Sequence[int], shape: Sequence[int], dtype: Any = np.float32) -> int:
        return self.node("SLICE", [x, self.constant(start), self.constant(shape)], shape, dtype)

    def join(self, parts: Sequence[int], axis: int) -> int:
        shape = self.shape(parts[0])
        shape[axis] *= len(parts)
        return self.node("CONCATENATION", parts, shape, options="ConcatenationOptions", axis=axis)

    def times_transposed(self, x: int, y: int) -> int:
        shape = [*self.shape(x)[:-1], self.shape(y)[-2]]
        return self.node("BATCH_MATMUL", [x, y], shape, options="BatchMatMulOptions", adjY=True)


class Signature(Graph):
    """`count` tokens through all layers. Only `decode` has logits, so prefill ends with the last layer's cache."""

    def __init__(self, writer: ModelWriter, weights: Weights, sizes: Sizes, count: int, norms: list[int]) -> None:
        """`norms` gathers the number of tokens of each decomposition that the model is to have."""
        super().__init__(writer)
        self._weights, self._sizes, self._count, self._norms = weights, sizes, count, norms
        self._inputs = {
            "tokens": writer.input([1, count], np.int32),
            "input_pos": writer.input([count], np.int32),
            "mask": writer.input([1, 1, count, sizes.cache_length], np.float32),
        }
        self._outputs: dict[str, int] = {}

    def write(self, key: str) -> None:
        sizes = self._sizes
        table = self._weights.tensor("embedding", sizes.vocabulary, sizes.width)
        tokens = self.reshape(self._inputs["tokens"], [self._count], np.int32)
        rows = self.node("EMBEDDING_LOOKUP", [tokens, table], [self._count, sizes.width])
        x = self.reshape(rows, [1, self._count, sizes.width])
        self._find_positions()
        for layer in range(sizes.layers):
            normed = self._norm(x)
            keys, values = self._update_cache(normed, layer)
            if key == "decode" or layer < sizes.layers - 1:
                x = self.each("ADD", x, self._attend(normed, keys, values, layer))
                x = self.each("ADD", x, self._feed_forward(self._norm(x), layer))
        if key == "decode":
            self._outputs["logits"] = self._multiply(self._norm(x), table)
        self.writer.signature(key, self._inputs, self._outputs)

    def _find_positions(self) -> None:
        count, depth, positions = self._count, self._sizes.depth, self._inputs["input_pos"]
        frequencies = self.constant([[ROPE_BASE ** -(np.arange(0, depth, 2) / depth)]], np.float32)
        column = self.node("CAST", [self.reshape(positions, [1, count, 1], np.int32)], [1, count, 1])
        angles = self.join([self.each("MUL", column, frequencies)] * 2, axis=2)
        self._cos, self._sin = self.each("COS", angles), self.each("SIN", angles)
        first = self.reshape(positions if count == 1 else self.slice(positions, [0], [1], np.int32), [], np.int32)
        zero, packing = self.constant(0), {"options": "PackOptions", "valuesCount": 4}
        self._key_start = self.node("PACK", [zero, zero, first, zero], [4], np.int32, **packing)
        self._value_start = self.node("PACK", [zero, zero, zero, first], [4], np.int32, **packing)
        self._mask = self.join([self._inputs["mask"]] * (self._sizes.heads // self._sizes.cache_heads), axis=2)

    def _multiply(self, x: int, weights: int) -> int:
        shape = [*self.shape(x)[:-1], self.shape(weights)[0]]
        options = {"options": "FullyConnectedOptions", "version": 5, "keepNumDims": True}
        return self.node("FULLY_CONNECTED", [x, weights, -1], shape, **options)

    def _project(self, x: int, name: str, channels: int) -> int:
        return self._multiply(x, self._weights.tensor(name, channels, self.shape(x)[-1]))

    def _norm(self, x: int) -> int:
        self._norms.append(self._count)
        return self.node(
            "STABLEHLO_COMPOSITE",
            [x, self.constant(np.ones(self._sizes.width), np.float32)],
            self.shape(x),
            options="StableHLOCompositeOptions",
            name="odml.rms_norm",
            decompositionSubgraphIndex=1 + len(self._norms),  # They follow the two signatures.
            compositeAttributes=np.frombuffer(flexbuffers.Dumps({"epsilon": EPSILON}), np.uint8),
        )

    def _heads(self, x: int, name: str, heads: int, order: Sequence[int]) -> int:
        shape = [1, self._count, heads, self._sizes.depth]
        projected = self._project(x, name, heads * self._sizes.depth)
        if self._count == 1:
            return self.reshape(projected, [shape[axis] for axis in order])
        return self.transpose(self.reshape(projected, shape), order)

    def _rotate(self, x: int) -> int:
        half = [*self.shape(x)[:-1], self._sizes.depth // 2]
        straight = self.each("MUL", x, self._cos)
        front, back = self.slice(x, [0, 0, 0, 0], half), self.slice(x, [0, 0, 0, half[-1]], half)
        turned = self.join([self.each("MUL", back, self.constant(-1, np.float32)), front], axis=3)
        return self.each("ADD", straight, self.each("MUL", turned, self._sin))

    def _update(self, name: str, shape: Sequence[int], update: int, start: int) -> int:
        self._inputs[name] = self.writer.input(shape, np.float32)
        self._outputs[name] = self.node("DYNAMIC_UPDATE_SLICE", [self._inputs[name], update, start], shape)
        return self._outputs[name]

    def _update_cache(self, x: int, layer: int) -> tuple[int, int]:
        heads, length, depth = self._sizes.cache_heads, self._sizes.cache_length, self._sizes.depth
        keys = self._rotate(self._heads(x, f"{layer}.key", heads, [0, 2, 1, 3]))
        values = self._heads(x, f"{layer}.value", heads, [0, 2, 3, 1])
        return (
            self._update(f"kv_cache_k_{layer}", [1, heads, length, depth], keys, self._key_start),
            self._update(f"kv_cache_v_{layer}", [1, heads, depth, length], values, self._value_start),
        )

    def _attend(self, x: int, keys: int, values: int, layer: int) -> int:
        sizes, count = self._sizes, self._count
        queries = self._rotate(self._heads(x, f"{layer}.query", sizes.heads, [0, 2, 1, 3]))
        scaled = self.each("MUL", queries, self.constant(sizes.depth**-0.5, np.float32))
        grouped = self.reshape(scaled, [1, sizes.cache_heads, sizes.heads // sizes.cache_heads * count, sizes.depth])
        scores = self.each("ADD", self.times_transposed(grouped, keys), self._mask)
        shares = self.node("SOFTMAX", [scores], self.shape(scores), options="SoftmaxOptions", beta=1.0)
        mixed = self.times_transposed(shares, values)
        if count == 1:
            joined = self.reshape(mixed, [1, sizes.heads * sizes.depth])
        else:
            by_token = self.transpose(self.reshape(mixed, self.shape(queries)), [0, 2, 1, 3])
            joined = self.reshape(by_token, [1, count, sizes.heads * sizes.depth])
        return self._project(joined, f"{layer}.output", sizes.width)

    def _feed_forward(self, x: int, layer: int) -> int:
        gate = self._project(x, f"{layer}.gate", self._sizes.feed_forward)
        swished = self.each("MUL", gate, self.each("LOGISTIC", gate))
        gated = self.each("MUL", swished, self._project(x, f"{layer}.up", self._sizes.feed_forward))
        return self._project(gated, f"{layer}.down", self._sizes.width)


def _write_rms_norm(writer: ModelWriter, count: int, width: int) -> None:
    graph = Graph(writer)
    x = writer.input([1, count, width], np.float32, name="odml.rms_norm.impl_arg0")
    gain = writer.input([width], np.float32, name="odml.rms_norm.impl_arg1")
    squares = [graph.each("MUL", x, x), graph.constant([2])]
    if count == 1:
        mean = graph.node("MEAN", squares, [1, 1, 1], options="ReducerOptions", keepDims=True)
        shifted = graph.each("ADD", mean, graph.constant([[[EPSILON]]], np.float32))
    else:
        mean = graph.node("MEAN", squares, [1, count], options="ReducerOptions")
        shifted = graph.reshape(graph.each("ADD", mean, graph.constant(EPSILON, np.float32)), [1, count, 1])
    writer.outputs([graph.each("MUL", graph.each("MUL", x, graph.each("RSQRT", shifted)), gain)])


def random_llm(sizes: Sizes = BILLION) -> bytes:
    writer = ModelWriter()
    weights = Weights(writer)
    norms: list[int] = []
    Signature(writer, weights, sizes, sizes.chunk, norms).write(f"prefill_{sizes.chunk}")
    writer.subgraph()
    Signature(writer, weights, sizes, 1, norms).write("decode")
    for count in norms:
        writer.subgraph()
        _write_rms_norm(writer, count, sizes.width)
    content: bytes = writer.finish()
    return content
