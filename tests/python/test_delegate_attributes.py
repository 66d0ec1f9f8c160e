"""Each attribute reaches Linnet from its place in the host's struct, for operators that the conformance suite lacks."""

from dataclasses import replace

import numpy as np
import pytest

from engines import open_linnet, run
from layer_case import RELU, TANH, Layer, activations, constant, result, weights
from test_lookups import projection, skip_gram, sparse_lookup
from test_random import bits, fill, multinomial
from test_recurrent import direction, lstm, rnn, rnn_direction, state, svdf

rng = np.random.default_rng(0)
PICTURE = activations(rng, [1, 6, 7, 1], reach=9)
MATRIX = activations(rng, [4, 5])
SEQUENCE = activations(rng, [2, 2, 6])
RECURRENT = {"fusedActivationFunction": RELU, "asymmetricQuantizeInputs": True}
CLIPS = {"cellClip": 0.1, "projClip": 0.01}
TWO_WAY = {"timeMajor": True, "mergeOutputs": True}
SEEDS = {"seed": 3, "seed2": 4}


def simple(op, inputs, options, dtype="float32", **fields):
    return Layer(op, inputs, [result(dtype)], options, fields)


def two_way(cell, operands):
    layer = Layer(f"BIDIRECTIONAL_SEQUENCE_{cell}", [SEQUENCE, *operands], [result()] * 2)
    fields = {"fusedActivationFunction": TANH, "timeMajor": False}
    return replace(layer, options=f"BidirectionalSequence{cell}Options", fields=fields)


def two_way_lstm():
    cells = [operand for _ in range(2) for operand in direction(rng, {"projection"}, "int8", 6, 9, 5)]
    return two_way("LSTM", [*cells, *[state(2, 5), state(2, 9)] * 2, *[None] * 9])


# A layer, and values for its attributes, each of which changes its result.
LAYERS = [
    (lstm(rng, {"projection"}, "int8", sequence=False), RECURRENT | CLIPS),
    (lstm(rng, {"projection"}, "int8").with_input(0, SEQUENCE), RECURRENT | CLIPS | {"timeMajor": True}),
    (two_way_lstm(), RECURRENT | CLIPS | TWO_WAY),
    (rnn(rng, "int8"), RECURRENT),
    (rnn(rng, "int8", (2, 2)), RECURRENT | {"timeMajor": True}),
    (two_way("RNN", [*rnn_direction(rng, "int8", 6, 9) * 2, None, None, None]), RECURRENT | TWO_WAY),
    (svdf(rng, "hybrid").with_input(3, None), RECURRENT | {"rank": 4}),
    (sparse_lookup(rng), {"combiner": 2}),
    (projection(rng), {"type": 2}),
    (skip_gram(b"one two three four five"), {"ngramSize": 3, "maxSkipSize": 1, "includeAllNgrams": True}),
    (fill("RANDOM_UNIFORM", [9], seed=1, seed2=2), SEEDS),
    (fill("RANDOM_STANDARD_NORMAL", [9], seed=1, seed2=2), SEEDS),
    (multinomial(MATRIX, 9, seed=1, seed2=2), SEEDS),
    (bits([1, 2], 1, result("int32", shape=[4])), {"algorithm": 2}),
    # The file gives version 1, and this attribute came with version 8. A current host heeds it all the same.
    (
        simple("STRIDED_SLICE", [MATRIX, *(constant([n, n], "int32") for n in (1, 2, 1))], "StridedSliceOptions"),
        {"offset": True},
    ),
    (simple("SQUEEZE", [PICTURE], "SqueezeOptions"), {"squeezeDims": [3]}),
    (simple("BUCKETIZE", [MATRIX], "BucketizeOptions", "int32", boundaries=[0.0]), {"boundaries": [-0.5, 0.25]}),
    (
        simple("FAKE_QUANT", [MATRIX], "FakeQuantOptions", min=-1, max=1, numBits=3),
        {"min": -0.5, "max": 0.5, "numBits": 5, "narrowRange": True},
    ),
    (
        simple("L2_POOL_2D", [PICTURE], "Pool2DOptions", strideW=1, strideH=1, filterWidth=2, filterHeight=2),
        {"padding": 1, "strideW": 2, "strideH": 3, "filterWidth": 3, "filterHeight": 4, "fusedActivationFunction": 3},
    ),
    (
        simple(
            "REDUCE_WINDOW",
            [MATRIX, constant(0), *(constant([size, 1], "int64") for size in (2, 1, 1))],
            "ReduceWindowOptions",
            reduceFunction=1,
        ),
        {"reduceFunction": 4},
    ),
    (
        simple("STABLEHLO_PAD", [MATRIX, constant(7)], "StablehloPadOptions").with_fields(
            edgePaddingLow=[0, 0], edgePaddingHigh=[0, 0], interiorPadding=[0, 0]
        ),
        {"edgePaddingLow": [1, 2], "edgePaddingHigh": [2, -1], "interiorPadding": [0, 1]},
    ),
    (
        simple(
            "STABLEHLO_GATHER",
            [weights(rng, [4, 5]).fed(), constant([[0, 2], [1, 3]], "int32")],
            "StablehloGatherOptions",
        ).with_fields(
            offsetDims=[1], collapsedSliceDims=[0], startIndexMap=[0, 1], indexVectorDim=1, sliceSizes=[1, 2]
        ),
        {"offsetDims": [0], "startIndexMap": [1, 0], "indexVectorDim": 0, "sliceSizes": [1, 3]},
    ),
]


@pytest.mark.parametrize(("layer", "changes"), LAYERS, ids=[layer.op for layer, _ in LAYERS])
def test_each_attribute_arrives(host_named, layer, changes):
    inputs = [operand.values for operand in layer.inputs if operand and operand.role == "input"]
    results = {}
    for name in [None, *changes]:
        changed = layer.with_fields(**{name: changes[name]}) if name else layer
        content = replace(changed, outputs=layer.outputs[name == "mergeOutputs" :]).content()
        hosted = host_named("litert").run(content, [inputs], {"disable-tflite-runtime-fallback": 1})
        results[name] = run(open_linnet(content), inputs)
        np.testing.assert_equal(hosted.runs[0], results[name], name)
    for name in changes:
        assert not np.array_equal(results[name][0], results[None][0]), f"{name} makes no difference"
