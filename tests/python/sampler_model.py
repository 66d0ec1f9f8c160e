"""Writes tests/c/data/sampler.tflite, a small model that uses every part of the format. The C tests damage it."""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tflite_file import ModelWriter

PATH = Path(__file__).resolve().parents[1] / "c/data/sampler.tflite"


def sparse_constant(model, dense, order, blocks, compressed, index_type="Int32Vector"):
    """Stores `dense` as a tree. `blocks` maps a dim to its block size; `compressed` lists the levels that are CSR."""
    split = [n for dim, size in enumerate(dense.shape) for n in (size // blocks.get(dim, 1), blocks.get(dim, 1))]
    axes = [2 * dim for dim in range(dense.ndim)] + [2 * dim + 1 for dim in blocks]
    unused = [axis for axis in range(len(split)) if axis not in axes]
    tree = dense.reshape(split).transpose([axes[level] for level in order] + unused)
    tree = tree.reshape(tree.shape[: len(order)])

    def vector(values):
        table = getattr(schema, f"{index_type}T")()
        table.values = [int(value) for value in values]
        return getattr(schema.SparseIndexVector, index_type), table

    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = list(order), list(blocks), []
    nodes = [tree]
    for depth, size in enumerate(tree.shape):
        level = schema.DimensionMetadataT()
        kept = [[i for i in range(size) if depth not in compressed or node[i].any()] for node in nodes]
        if depth in compressed:
            level.format = schema.DimensionType.SPARSE_CSR
            level.arraySegmentsType, level.arraySegments = vector(np.cumsum([0, *map(len, kept)]))
            level.arrayIndicesType, level.arrayIndices = vector(i for children in kept for i in children)
        else:
            level.denseSize = size
        sparsity.dimMetadata.append(level)
        nodes = [node[i] for node, children in zip(nodes, kept, strict=True) for i in children]
    values = model.buffer(np.array(nodes, dense.dtype).tobytes())
    return model.tensor(dense.shape, dense.dtype, buffer=values, sparsity=sparsity)


def blockwise_weights(model, values, scales):
    """An int4 constant with a float16 scale for each block of a row."""
    nibbles = values.astype(np.uint8).reshape(-1, 2) & 15
    details = schema.BlockwiseQuantizationT()
    details.scales, details.zeroPoints = model.constant(scales.astype(np.float16)), -1
    details.blockSize = values.size // scales.size
    quantization = schema.QuantizationParametersT()
    quantization.detailsType, quantization.details = schema.QuantizationDetails.BlockwiseQuantization, details
    packed = model.buffer((nibbles[:, 0] | nibbles[:, 1] << 4).tobytes())
    return model.tensor(values.shape, "int4", buffer=packed, quantization=quantization)


def add_metadata(model, mean, std, labels):
    """Describes input 0's normalization and names the file of output 0's labels."""
    builder = flatbuffers.Builder(256)

    def table(offsets, small=None):
        builder.StartObject(8)
        for field, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, value in (small or {}).items():
            builder.PrependUint8Slot(field, value, 0)
        return builder.EndObject()

    def one(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    numbers = {field: builder.CreateNumpyVector(np.float32(values)) for field, values in enumerate((mean, std))}
    inputs = one(table({4: one(table({1: table(numbers)}, {0: 1}))}))
    outputs = one(table({6: one(table({0: builder.CreateString(labels)}, {2: 2}))}))
    builder.Finish(table({3: one(table({2: inputs, 3: outputs}))}), b"M001")
    entry = schema.MetadataT()
    entry.name, entry.buffer = "TFLITE_METADATA", model.buffer(bytes(builder.Output()))
    model.model.metadata = [entry]


def append_zip(content, files, method=zipfile.ZIP_STORED):
    stream = io.BytesIO(content)
    with zipfile.ZipFile(stream, "a") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return stream.getvalue()


def _layers(model, x):
    """A quantized convolution, then a sparse and a blockwise product."""
    stored = model.tensor([], np.int8, scale=0.1, zero_point=3)
    model.node("QUANTIZE", [x], [stored])
    weights = model.constant(np.arange(-8, 8, dtype=np.int8).reshape(2, 2, 2, 2), scale=[0.1, 0.2])
    bias = model.constant(np.int32([5, -5]), scale=[0.01, 0.02])
    sums = model.tensor([], np.int8, scale=0.2, zero_point=-1)
    model.node("CONV_2D", [stored, weights, bias], [sums], "Conv2DOptions", strideW=1, strideH=1)
    real, dense, mixed, y = (model.tensor([], np.float32) for _ in range(4))
    model.node("DEQUANTIZE", [sums], [real])
    sparse = sparse_constant(model, np.eye(4, 8, dtype=np.float32), [0, 1, 2], {1: 2}, [1], "Uint8Vector")
    model.node("DENSIFY", [sparse], [dense])
    model.node("FULLY_CONNECTED", [real, dense, -1], [mixed])
    blocks = blockwise_weights(model, np.arange(-4, 4).reshape(2, 4), np.array([[1, 2], [3, 4]]))
    model.node("FULLY_CONNECTED", [mixed, blocks, -1], [y])
    return y


def _detection(model):
    boxes, scores = np.zeros((1, 1, 4), np.float32), np.ones((1, 1, 1), np.float32)
    inputs = [model.constant(array) for array in (boxes, scores, np.ones((1, 4), np.float32))]
    outputs = [model.tensor([], np.float32) for _ in range(4)]
    options = {"max_detections": 1, "max_classes_per_detection": 1, "num_classes": 1}
    options |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5} | {f"{axis}_scale": 1.0 for axis in "xywh"}
    model.node("TFLite_Detection_PostProcess", inputs, outputs, custom_options=flexbuffers.Dumps(options))
    return outputs[3]


def build():
    model = ModelWriter()
    model.model.description = "sampler"
    x = model.input([1, 2, 2, 2], np.float32, name="x", shapeSignature=[-1, 2, 2, 2])
    y = _layers(model, x)
    model.node("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=1)
    table_options = {"tableId": 1, "keyDtype": schema.TensorType.INT64, "valueDtype": schema.TensorType.STRING}
    table, variable = model.tensor([1], "resource"), model.tensor([], "resource")
    start, end, word = model.tensor([1], np.int64), model.tensor([1], np.int64), model.tensor([1], "string")
    model.node("HASHTABLE", [], [table], "HashtableOptions", **table_options)
    model.node("VAR_HANDLE", [], [variable], "VarHandleOptions", sharedName="start")
    model.node("READ_VARIABLE", [variable], [start])
    model.node("WHILE", [start], [end], "WhileOptions", condSubgraphIndex=2, bodySubgraphIndex=3)
    model.node("HASHTABLE_FIND", [table, end, model.constant(["?"])], [word])
    model.signature("main", {"picture": x}, {"scores": y, "word": word, "found": _detection(model)})

    model.subgraph()
    table, variable = model.tensor([1], "resource"), model.tensor([], "resource")
    model.node("HASHTABLE", [], [table], "HashtableOptions", **table_options)
    model.node("HASHTABLE_IMPORT", [table, model.constant(np.int64([2, 3])), model.constant(["two", "three"])], [])
    model.node("VAR_HANDLE", [], [variable], "VarHandleOptions", sharedName="start")
    model.node("ASSIGN_VARIABLE", [variable, model.constant(np.int64([0]))], [])
    for op, operand, dtype in (("LESS", 3, np.bool_), ("ADD", 1, np.int64)):
        model.subgraph()
        counter, result = model.input([1], np.int64), model.tensor([1], dtype)
        model.node(op, [counter, model.constant(np.int64([operand]))], [result])
        model.outputs([result])
    add_metadata(model, [1, 2], [4], "labels.txt")
    return append_zip(model.finish(), {"labels.txt": b"left\nright\n"})


if __name__ == "__main__":
    PATH.write_bytes(build())
