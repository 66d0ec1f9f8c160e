import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agreement import Bound
from engines import open_linnet
from layer_case import (
    SAME,
    VALID,
    Layer,
    activations,
    assert_matches,
    assert_matches_litert,
    assert_refused,
    clamps,
    constant,
    generators,
    product_operands,
    quick,
    result,
)

COMMON_FORMS = ["float32", "uint8", "int8", "int8_per_channel", "16x8", "hybrid_per_channel"]


@st.composite
def windows(draw, axes="HW", dilated=True):
    """The sizes of an input and a filter, and the options that go with them."""
    sizes, taps, fields = (
        [],
        [],
        {"padding": draw(st.sampled_from([SAME, VALID])), "fusedActivationFunction": draw(clamps)},
    )
    for axis in axes:
        taps.append(draw(st.integers(1, 4)))
        fields[f"stride{axis}"] = draw(st.integers(1, 3))
        dilation = draw(st.integers(1, 3)) if dilated else 1
        if dilated:
            fields[f"dilation{axis}Factor"] = dilation
        least = (taps[-1] - 1) * dilation + 1 if fields["padding"] == VALID else 1
        sizes.append(least + draw(st.integers(0, 7)))
    return sizes, taps, fields


PLAIN = [6, 5], [3, 2], {"padding": SAME, "strideH": 1, "strideW": 1}


def conv(rng, form="float32", window=PLAIN, batches=2, inputs=5, outputs=7, groups=1):
    sizes, taps, fields = window
    *operands, y = product_operands(rng, form, [batches, *sizes, inputs * groups], [outputs * groups, *taps, inputs], 0)
    return Layer("CONV_2D", operands, [y], "Conv2DOptions", fields)


def depthwise(rng, form="float32", window=PLAIN, batches=2, channels=5, multiplier=1):
    sizes, taps, fields = window
    *operands, y = product_operands(rng, form, [batches, *sizes, channels], [1, *taps, channels * multiplier], 3)
    return Layer("DEPTHWISE_CONV_2D", operands, [y], "DepthwiseConv2DOptions", fields | {"depthMultiplier": multiplier})


def forward_sizes(sizes, taps, fields, axes):
    """Of the convolution whose gradient a transposed one is."""
    spans = [(tap - 1) * fields.get(f"dilation{axis}Factor", 1) + 1 for tap, axis in zip(taps, axes, strict=True)]
    spans = spans if fields["padding"] == VALID else [1] * len(axes)
    return [(size - span) // fields[f"stride{axis}"] + 1 for size, span, axis in zip(sizes, spans, axes, strict=True)]


def transposed(rng, form="float32", window=PLAIN, batches=2, inputs=5, outputs=7):
    sizes, taps, fields = window
    x, w, b, y = product_operands(
        rng, form, [batches, *forward_sizes(*window, "HW"), inputs], [outputs, *taps, inputs], 0
    )
    shape = constant([batches, *sizes, outputs], "int32")
    return Layer("TRANSPOSE_CONV", [shape, w, x, b], [y], "TransposeConvOptions", fields)


@pytest.mark.parametrize("form", [*COMMON_FORMS, "int8_by_int4", "16x4", "hybrid", "hybrid_int4"])
@quick
@given(generators, windows(), st.integers(1, 2), st.integers(1, 20), st.integers(1, 40))
def test_conv_matches_litert(form, rng, window, batches, inputs, outputs):
    assert_matches_litert(conv(rng, form, window, batches, inputs, outputs))


@pytest.mark.parametrize("form", COMMON_FORMS)
@quick
@given(generators, windows(), st.integers(1, 6), st.integers(1, 6), st.integers(2, 4))
def test_grouped_conv_matches_litert(form, rng, window, inputs, outputs, groups):
    assert_matches_litert(conv(rng, form, window, 2, inputs, outputs, groups))


@pytest.mark.parametrize("form", COMMON_FORMS)
def test_the_groups_are_listed_as_one_step_that_has_their_work(form):
    interpreter = open_linnet(conv(np.random.default_rng(0), form, groups=3).content())
    interpreter.allocate_tensors()
    (step,) = [step for step in interpreter.get_steps() if step.kernel.startswith("conv")]
    assert (step.nodes, step.multiply_adds) == ((0,), (2 * 6 * 5) * (3 * 7) * (3 * 2 * 5))


@pytest.mark.parametrize("form", [*COMMON_FORMS, "int8_by_int4"])
@quick
@given(generators, windows(), st.integers(1, 2), st.integers(1, 36), st.integers(1, 3))
def test_depthwise_matches_litert(form, rng, window, batches, channels, multiplier):
    assert_matches_litert(depthwise(rng, form, window, batches, channels, multiplier), kernels="BUILTIN_REF")


@pytest.mark.parametrize("form", [*COMMON_FORMS, "hybrid"])
@quick
@given(generators, windows(dilated=False), st.integers(1, 20), st.integers(1, 20), st.booleans())
def test_transposed_conv_matches_litert(form, rng, window, inputs, outputs, biased):
    layer = transposed(rng, form, window, 2, inputs, outputs)
    assert_matches_litert(layer if biased else replace(layer, inputs=layer.inputs[:3]), kernels="BUILTIN_REF")


def test_transposed_conv_takes_its_shape_from_an_input():
    layer = transposed(np.random.default_rng(0))
    assert_matches_litert(layer.with_input(0, layer.inputs[0].fed()))


@quick
@given(generators, windows("DHW"), st.integers(1, 5), st.integers(1, 5))
def test_conv_3d_matches_litert(rng, window, inputs, outputs):
    sizes, taps, fields = window
    *operands, y = product_operands(rng, "float32", [2, *sizes, inputs], [*taps, inputs, outputs], 4)
    assert_matches_litert(Layer("CONV_3D", operands, [y], "Conv3DOptions", fields), kernels="BUILTIN_REF")


@quick
@given(generators, windows("DHW"), st.integers(1, 5), st.integers(1, 5))
def test_transposed_conv_3d_matches_litert(rng, window, inputs, outputs):
    sizes, taps, fields = window
    x, w, b, y = product_operands(
        rng, "float32", [2, *forward_sizes(*window, "DHW"), inputs], [*taps, outputs, inputs], 3
    )
    layer = Layer("CONV_3D_TRANSPOSE", [constant([2, *sizes, outputs], "int32"), w, x, b], [y], "Conv3DOptions", fields)
    assert_matches_litert(layer, kernels="BUILTIN_REF")


@quick
@given(generators, windows(dilated=False))
def test_mediapipe_transposed_conv_spreads_each_pixel(rng, window):
    sizes, taps, fields = window
    strides = np.array([fields["strideH"], fields["strideW"]])
    x, w, b, y = product_operands(rng, "float32", [2, *sizes, 3], [4, *taps, 3], 0)
    full = np.zeros((2, *((np.array(sizes) - 1) * strides + taps), 4))
    for i, j in np.ndindex(*taps):
        full[:, i :: strides[0], j :: strides[1]][:, : sizes[0], : sizes[1]] += x.real() @ w.real()[:, i, j].T
    cut = np.maximum(np.array(taps) - 1 - (np.array(sizes) - 1) % strides, 0) * (fields["padding"] == SAME)
    (top, left), (height, width) = cut // 2, full.shape[1:3] - cut
    options = {"custom_options": struct.pack("<3i", fields["padding"] + 1, *strides[::-1])}
    layer = Layer("Convolution2DTransposeBias", [x, w, b], [y], None, options)
    assert_matches(layer, full[:, top : top + height, left : left + width] + b.real())


@pytest.mark.parametrize("make", [conv, depthwise, transposed])
def test_float16_weights_are_widened(make):
    layer = make(np.random.default_rng(1))
    halves = constant(layer.inputs[1].values, "float16")
    assert_matches_litert(layer.with_input(1, halves), oracle=layer.with_input(1, constant(halves.values)))


@pytest.mark.parametrize("form", ["float32", "int8_per_channel"])
@pytest.mark.parametrize("make", [conv, depthwise])
def test_an_omitted_bias_is_zero(make, form):
    layer = make(np.random.default_rng(2), form)
    zeros = replace(layer.inputs[2], values=np.zeros_like(layer.inputs[2].values))
    assert_matches_litert(layer.with_input(2, None), oracle=layer.with_input(2, zeros))


@pytest.mark.parametrize("form", ["hybrid", "hybrid_per_channel"])
def test_hybrid_inputs_are_quantized_as_in_litert(form):
    """The usual bound would also pass unquantized inputs."""
    assert_matches_litert(conv(np.random.default_rng(3), form), bound=Bound(of_largest=1e-5))


@pytest.mark.parametrize(
    ("make", "change", "message"),
    [
        (conv, {"strideW": 0}, "strides must be positive"),
        (conv, {"dilationHFactor": 0}, "dilations must be positive"),
        (conv, {"padding": 2}, "neither SAME nor VALID"),
        (conv, {"fusedActivationFunction": 9}, "activation 9"),
        (conv, {"padding": VALID, "dilationHFactor": 9}, "window of 19 does not fit"),
        (conv, {"dilationHFactor": 2**31 - 1}, "reaches beyond"),
        (depthwise, {"strideH": -1}, "strides must be positive"),
        (transposed, {"strideH": 2**31 - 1}, "cannot be spread"),
    ],
)
def test_bad_options_are_refused(make, change, message):
    assert_refused(make(np.random.default_rng(0)).with_fields(**change), message)


@pytest.mark.parametrize(
    ("make", "position", "operand", "message"),
    [
        (conv, 0, constant(np.ones((6, 5, 5))).fed(), "must have rank 4"),
        (conv, 0, constant(np.ones((1, 6, 5, 4))).fed(), "does not suit the channels"),
        (conv, 0, constant(np.ones((1, 6, 5, 10))).fed(), "does not suit the channels"),
        (conv, 1, constant(np.ones((7, 0, 2, 5))).fed(), "does not suit the channels"),
        (conv, 1, constant(np.ones((7, 3, 2, 5)), "int8"), "have no scale"),
        (conv, 1, constant(np.ones((7, 3, 2, 5)), "int32"), "weight tensor is int32"),
        (conv, 2, constant(np.ones(6)), "must have 7 elements"),
        (conv, 2, constant(np.ones(7), "int32"), "bias is int32"),
        (depthwise, 1, constant(np.ones((2, 3, 2, 5))), "does not suit the channels"),
        (depthwise, 0, constant(np.ones((1, 6, 5, 3))).fed(), "does not suit the channels"),
        (transposed, 0, constant([2, 6, 5], "int32"), "must have 4 elements"),
        (transposed, 0, constant([2, 6, 5, 8], "int32"), "8 channels"),
        (transposed, 0, constant([2, -6, 5, 7], "int32"), "would be -6"),
        (transposed, 0, constant([2, 9, 5, 7], "int32"), "cannot be spread over 9"),
    ],
)
def test_inconsistent_operands_are_refused(make, position, operand, message):
    assert_refused(make(np.random.default_rng(0)).with_input(position, operand), message)


def test_inconsistent_quantization_is_refused():
    rng = np.random.default_rng(0)
    layer = conv(rng, "int8_per_channel")
    assert_refused(layer.with_input(1, replace(layer.inputs[1], scale=np.ones(5), axis=3)), "5 scales on axis 3")
    assert_refused(layer.with_input(0, constant(layer.inputs[0].values, "int8").fed()), "needs one scale")
    assert_refused(replace(layer, outputs=[result()]), "output is float32")
    wide = replace(activations(rng, [1, 6, 5, 5], "int16"), zero_point=3)
    assert_refused(conv(rng, "16x8").with_input(0, wide), "zero point 3")
