"""Blockwise quantization with a block_shape, against LiteRT and against the formula."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from engines import BACKENDS, open_linnet, open_litert, run
from tflite_file import ModelWriter

BITS = {"int2": 2, "int4": 4, "uint4": 4, "int8": 8}


def spread(parameters, block, shape):
    """The scale or zero point of each element."""
    positions = np.indices(shape)
    return parameters[
        tuple(at // size % count for at, size, count in zip(positions, block, parameters.shape, strict=True))
    ]


def block_weights(model, shape, block, grid, zero_points=None, dtype="int4"):
    """Adds a constant with random scales of the shape `grid`. Returns it and its real values."""
    random, bits = np.random.default_rng(0), BITS[dtype]
    values = random.integers(0, 2**bits, shape) - (0 if dtype == "uint4" else 2 ** (bits - 1))
    scales = random.uniform(0.5, 2, grid).astype(np.float16)
    details = schema.BlockwiseQuantizationT()
    details.scales, details.blockShape = model.constant(scales), block
    details.zeroPoints = -1 if zero_points is None else model.constant(zero_points)
    quantization = schema.QuantizationParametersT()
    quantization.detailsType, quantization.details = schema.QuantizationDetails.BlockwiseQuantization, details
    packed = (values.reshape(-1, 8 // bits) % 2**bits << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8)
    tensor = model.tensor(shape, dtype, buffer=model.buffer(packed.tobytes()), quantization=quantization)
    steps = values - (0 if zero_points is None else spread(zero_points, block, shape))
    return tensor, steps * spread(scales, block, shape).astype(np.float64)


def revealing(op, *weights, **details):
    """A model whose output is the weights' real values, its inputs, and those values."""
    model = ModelWriter()
    tensor, reals = block_weights(model, *weights, **details)
    if op == "FULLY_CONNECTED":
        inputs, reals = [np.eye(reals.shape[1], dtype=np.float32)], reals.T
    else:
        inputs = [np.arange(len(reals), dtype=np.int32)] if op == "EMBEDDING_LOOKUP" else []
    operands = [*(model.input(array.shape, array.dtype) for array in inputs), tensor]
    output = model.tensor(reals.shape, np.float32)
    model.node(op, operands, [output], "FullyConnectedOptions" if op == "FULLY_CONNECTED" else None)
    model.outputs([output])
    return model, inputs, reals


LAYOUTS = {
    "along rows": ((8, 64), [1, 32], (8, 2)),
    "along columns": ((8, 64), [4, 1], (2, 64)),
    "tiles": ((8, 64), [2, 16], (4, 4)),
    "one block": ((8, 64), [8, 64], (1, 1)),
    "cut short": ((8, 64), [3, 24], (3, 3)),
    "longer than a row": ((8, 64), [1, 100], (8, 1)),
    "scales shared by rows": ((8, 64), [2, 16], (1, 4)),
    "scales shared by columns": ((8, 64), [2, 16], (4, 1)),
    "zero points of another shape": ((8, 64), [2, 16], (4, 1), np.int8([[1, 2, 3, -1]])),
    "zero points as floats": ((8, 64), [2, 16], (4, 4), np.float32([[1], [0], [-2], [3]])),
    "centred int2": ((8, 64), [1, 32], (8, 2), np.float32([[-0.5]]), "int2"),
    "centred uint4": ((8, 64), [2, 32], (4, 2), np.float32([[7.5, 8]]), "uint4"),
    "int8": ((8, 64), [2, 32], (4, 2), None, "int8"),
    "three axes": ((4, 6, 8), [2, 3, 4], (2, 2, 2)),
}
CASES = [
    (op, layout)
    for op in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP", "DEQUANTIZE")
    for layout in LAYOUTS
    if (op, layout) != ("FULLY_CONNECTED", "three axes")
]


@pytest.mark.parametrize(("op", "layout"), CASES)
def test_each_weight_gets_the_scale_and_zero_point_of_its_block(op, layout):
    model, inputs, expected = revealing(op, *LAYOUTS[layout])
    content = model.finish()
    for interpreter in [open_litert(content), *(open_linnet(content, backend) for backend in BACKENDS)]:
        np.testing.assert_allclose(run(interpreter, inputs)[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("block", "zero_points", "words"),
    [
        ([16], None, "rank 2, but its block_shape has 1"),
        ([0, 16], None, r"scales of shape \[4, 4\] do not fit"),
        ([4, 8], None, r"do not fit the shape \[8, 64\] with the block_shape \[4, 8\]"),
        ([2, 16], np.int8([[1, 2]]), r"zero points of shape \[1, 2\] do not fit"),
        ([2, 16], np.float32([[0.25]]), "must be whole numbers, or halves"),
        ([2, 16], np.float32([[np.nan]]), "must be whole numbers, or halves"),
    ],
)
def test_blocks_that_do_not_fit_are_refused(block, zero_points, words):
    model, _, _ = revealing("DEQUANTIZE", (8, 64), [2, 16], (4, 4), zero_points)
    model.graph.tensors[-2].quantization.details.blockShape = block
    with pytest.raises(ValueError, match=words):
        open_linnet(model.finish())


def test_tensors_for_the_same_weights_share_their_scales():
    model, _, expected = revealing("DEQUANTIZE", (64, 128), [32, 1], (2, 128))
    model.graph.tensors += [model.graph.tensors[1]] * 40
    # A scale for each weight of each tensor would take 1.3 MB.
    np.testing.assert_allclose(run(open_linnet(model.finish(), memory_limit="400K"), [])[0], expected, rtol=1e-5)


def test_the_same_weights_may_have_other_scales():
    model = ModelWriter()
    (first, a), (second, b) = (block_weights(model, (8, 64), [2, 16], grid) for grid in [(4, 4), (4, 1)])
    model.graph.tensors[second].buffer = model.graph.tensors[first].buffer
    outputs = [model.node("DEQUANTIZE", [w], [model.tensor([], np.float32)]).outputs[0] for w in (first, second)]
    np.testing.assert_allclose(run(open_linnet(model.finish(outputs)), []), [a, b], rtol=1e-5)


def test_a_small_file_cannot_ask_for_a_billion_scales():
    model, _, _ = revealing("DEQUANTIZE", (8, 64), [8, 1], (1, 64))
    weights = model.graph.tensors[1]
    weights.shape, weights.buffer, model.graph.inputs = [2**24, 64], 0, [1]
    with pytest.raises(ValueError, match="same bytes over and over"):
        open_linnet(model.finish())
