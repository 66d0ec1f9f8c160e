"""Parts of a file that Linnet ignores because LiteRT does so both with and without XNNPACK. Where LiteRT does not run
the case, Linnet refuses it."""

from dataclasses import replace

import numpy as np
import pytest

from engines import BACKENDS, open_linnet, open_litert, run
from layer_case import TANH, Layer, activations, assert_matches_litert, assert_refused, constant, product_operands
from test_products import dense
from test_recurrent import basic_lstm

PATHS = ("BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO")
SIGN_BIT = 5
UNIT_STRIDES = {"strideW": 1, "strideH": 1}
each_activation = pytest.mark.parametrize("activation", [TANH, SIGN_BIT])


def results(layer, open_engine, setting):
    writer = layer.writer()
    return run(open_engine(writer.finish(writer.graph.outputs[:2]), setting), layer.feeds())


def assert_all_ignore(changed, plain):
    """XNNPACK leaves such a node to LiteRT's own kernel, so both paths must give that kernel's plain result."""
    for path in PATHS:
        np.testing.assert_equal(results(changed, open_litert, path), results(plain, open_litert, PATHS[0]))
    for backend in BACKENDS:
        np.testing.assert_equal(results(changed, open_linnet, backend), results(plain, open_linnet, backend))


def assert_all_refuse(layer, message):
    for path in PATHS:
        with pytest.raises(RuntimeError):
            results(layer, open_litert, path)
    assert_refused(layer, message)


def like(operand, shape):
    """XNNPACK considers a node only if the file has its output's shape."""
    return replace(operand, role="output", values=np.zeros(shape))


def layers_with_activations(form):
    rng, image = np.random.default_rng(0), [1, 4, 4, 4]
    x, w, b, y = product_operands(rng, form, image, [4, 3, 3, 4], 0)
    y = like(y, image)
    yield Layer("CONV_2D", [x, w, b], [y], "Conv2DOptions", UNIT_STRIDES)
    yield Layer("TRANSPOSE_CONV", [constant(image, "int32"), w, x, b], [y], "TransposeConvOptions", UNIT_STRIDES)
    *operands, _ = product_operands(rng, form, image, [1, 3, 3, 4], 3)
    yield Layer("DEPTHWISE_CONV_2D", operands, [y], "DepthwiseConv2DOptions", UNIT_STRIDES | {"depthMultiplier": 1})
    for op in ("ADD", "SUB", "MUL", "DIV") if form == "float32" else ("ADD", "SUB", "MUL"):
        yield Layer(op, [x, operands[0]], [y], f"{op.title()}Options")
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield Layer(op, [x], [like(x, image)], "Pool2DOptions", UNIT_STRIDES | {"filterWidth": 2, "filterHeight": 2})


@each_activation
@pytest.mark.parametrize("form", ["float32", "int8", "uint8"])
def test_arithmetic_pools_and_convolutions_ignore_a_fused_tanh_or_sign_bit(form, activation):
    for layer in layers_with_activations(form):
        assert_all_ignore(layer.with_fields(fusedActivationFunction=activation), layer)


@each_activation
@pytest.mark.parametrize("form", ["float32", "int8", "uint8", "16x8"])
def test_a_dense_layer_that_is_not_hybrid_refuses_them(form, activation):
    layer = dense(np.random.default_rng(0), form, fusedActivationFunction=activation)
    assert_all_refuse(layer, "a fused TANH" if activation == TANH else "a fused SIGN_BIT")


@each_activation
def test_a_dense_layer_with_blockwise_weights_applies_them(activation):
    rng = np.random.default_rng(0)
    layer = dense(rng, "hybrid_int4", depth=64)
    scales = rng.uniform(0.01, 0.1, (12, 2)).astype(np.float16)
    layer = layer.with_input(1, replace(layer.inputs[1], scale=scales, block_size=32))
    for path in PATHS:
        assert_matches_litert(layer.with_fields(fusedActivationFunction=activation), kernels=path)


def strided_slice(dtype, *lists):
    x = activations(np.random.default_rng(0), [4, 8], dtype)
    inputs = [x, *(constant(entries, "int32") for entries in lists)]
    return Layer("STRIDED_SLICE", inputs, [like(x, [2, 6])], "StridedSliceOptions")


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_strided_slice_ignores_entries_for_axes_that_it_lacks_and_spare_strides(dtype):
    plain = strided_slice(dtype, [1, 1], [3, 7], [1, 1])
    assert_all_ignore(strided_slice(dtype, [1, 1, 2], [3, 7, 5], [1, 1, 2]), plain)
    assert_all_ignore(strided_slice(dtype, [1, 1], [3, 7], [1, 1, 2]), plain)


@pytest.mark.parametrize(("begin", "end"), [([1, 1, 0], [3, 7]), ([1, 1], [3, 7, 1])])
def test_strided_slice_refuses_begins_and_ends_of_different_lengths(begin, end):
    assert_all_refuse(strided_slice("float32", begin, end, [1, 1, 1]), "the list of ends")


@pytest.mark.parametrize("position", [0, 1, 4])
def test_the_basic_lstm_ignores_the_quantization_of_its_input_and_state(position):
    plain = basic_lstm(np.random.default_rng(0), quantized=True)
    operand = plain.inputs[position]
    assert_all_ignore(plain.with_input(position, replace(operand, scale=2 * operand.scale, zero_point=100)), plain)


def test_the_basic_lstm_ignores_its_outputs_scale_its_activation_and_its_clip():
    plain = basic_lstm(np.random.default_rng(0), quantized=True)
    assert_all_ignore(replace(plain, outputs=[replace(plain.outputs[0], scale=1), *plain.outputs[1:]]), plain)
    assert_all_ignore(plain.with_fields(fusedActivationFunction=1, cellClip=0.1), plain)
