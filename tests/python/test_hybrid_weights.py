"""How float inputs meet integer weights: the weights' zero points, and the form in which inputs are quantized."""

from dataclasses import replace

import numpy as np
import pytest

from agreement import Bound
from engines import open_litert
from layer_case import SAME, Layer, Operand, assert_gives, constant, result, run_each

HYBRID = Bound(of_largest=3e-2)
WINDOW = {"padding": SAME, "strideH": 1, "strideW": 1}


def layer_of(op, dtype, zero_point, by_channel):
    rng = np.random.default_rng(0)

    def floats(*shape):
        return constant(rng.uniform(-0.2, 1, shape)).fed()

    def weights(*shape, axis=0):
        values = rng.integers(0, 256, shape, np.uint8).view(dtype)
        return Operand(values, dtype, "constant", np.linspace(0.01, 0.02, 8) if by_channel else 0.01, zero_point, axis)

    image, bias, size = floats(1, 5, 5, 8), constant(np.zeros(8)), constant([1, 5, 5, 8], "int32")
    inputs, options, fields = {
        "FULLY_CONNECTED": ([floats(3, 32), weights(8, 32), bias], "FullyConnectedOptions", {}),
        "BATCH_MATMUL": ([floats(1, 3, 32), weights(32, 8, axis=1)], "BatchMatMulOptions", {}),
        "CONV_2D": ([image, weights(8, 3, 3, 8), bias], "Conv2DOptions", WINDOW),
        "DEPTHWISE_CONV_2D": (
            [image, weights(1, 3, 3, 8, axis=3), bias],
            "DepthwiseConv2DOptions",
            WINDOW | {"depthMultiplier": 1},
        ),
        "TRANSPOSE_CONV": ([size, weights(8, 3, 3, 8), image, bias], "TransposeConvOptions", WINDOW),
        "EMBEDDING_LOOKUP": ([constant([1, 5, 2], "int32").fed(), weights(8, 16)], None, {}),
        "RNN": (
            [floats(2, 8), weights(8, 8), weights(8, 8), bias, constant(np.zeros((2, 8))).variable()],
            "RNNOptions",
            {},
        ),
    }[op]
    return Layer(op, inputs, [result()], options, fields)


def in_litert(layer, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
    """None if it is refused."""
    try:
        return run_each(open_litert(layer.content(), kernels), [layer.feeds()])[0][0]
    except RuntimeError:
        return None


def with_float_weights(layer, real):
    return replace(layer, inputs=[x if x.scale is None else constant(real(x)) for x in layer.inputs])


def is_near(a, b):
    return a is not None and abs(a - b).max() <= HYBRID.of_largest * abs(b).max()


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", 20), ("uint8", 100)])
@pytest.mark.parametrize(
    "op",
    ["FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "EMBEDDING_LOOKUP", "RNN"],
)
def test_zero_points_count_unless_both_of_literts_paths_ignore_them(op, dtype, zero_point, by_channel):
    layer = layer_of(op, dtype, zero_point, by_channel)
    meant = in_litert(with_float_weights(layer, Operand.real))
    ignored = in_litert(
        with_float_weights(layer, lambda w: replace(w, values=w.values.view("int8"), zero_point=0).real())
    )
    assert not is_near(ignored, meant)
    litert_ignores = is_near(in_litert(layer), ignored) and is_near(in_litert(layer, "AUTO"), ignored)
    assert_gives(layer.content(), [layer.feeds()], [[ignored if litert_ignores else meant]], HYBRID)


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "BATCH_MATMUL"])
def test_inputs_are_quantized_asymmetrically_whatever_the_flag_says(op, flag):
    """Whole numbers from 0 to 255 are exact in that form alone."""
    layer = layer_of(op, "int8", 0, True).with_fields(asymmetricQuantizeInputs=flag)
    x = np.random.default_rng(1).integers(0, 256, layer.inputs[0].values.shape)
    x[..., 0] = 255
    layer = layer.with_input(0, constant(x).fed())
    exact = in_litert(with_float_weights(layer, Operand.real))
    assert_gives(layer.content(), [layer.feeds()], [[exact]], Bound(of_largest=1e-5))
