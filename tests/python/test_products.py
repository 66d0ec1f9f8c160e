from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agreement import Bound
from engines import BACKENDS, open_linnet, open_litert
from layer_case import (
    FORMS,
    TANH,
    Layer,
    activations,
    assert_gives,
    assert_matches,
    assert_matches_litert,
    assert_refused,
    clamps,
    constant,
    generators,
    product_operands,
    quick,
    result,
    run_each,
    weights,
)
from test_convolutions import conv, depthwise

leading_dims = st.lists(st.integers(1, 4), max_size=3)


def dense(rng, form="float32", leading=(3,), depth=32, channels=12, **fields):
    *operands, y = product_operands(rng, form, [*leading, depth], [channels, depth], 0)
    return Layer("FULLY_CONNECTED", operands, [y], "FullyConnectedOptions", fields)


def exact(layer):
    x, w, b = (operand.real() for operand in layer.inputs)
    return x @ w.T + b


@pytest.mark.parametrize("form", [form for form in FORMS if form != "16x16"])
@quick
@given(
    generators,
    leading_dims,
    st.integers(1, 70),
    st.integers(1, 40),
    clamps,
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_fully_connected_matches_litert(form, rng, leading, depth, channels, clamp, keep, asymmetric, biased):
    fields = {"fusedActivationFunction": clamp, "keepNumDims": keep, "asymmetricQuantizeInputs": asymmetric}
    layer = dense(rng, form, leading, depth, channels, **fields)
    assert_matches_litert(layer if biased else layer.with_input(2, None), kernels="BUILTIN_REF")


def test_rows_may_span_the_inputs_dims():
    rng = np.random.default_rng(0)
    assert_matches_litert(dense(rng).with_input(0, activations(rng, [2, 4, 4, 6])))


def test_int16_weights_sum_in_64_bits():
    layer = dense(np.random.default_rng(0), "16x16", depth=300)
    assert abs(exact(layer) / layer.inputs[2].scale).max() > 2**32
    assert_matches(layer, exact(layer))


@pytest.mark.parametrize("bias", [2**31 - 1 - 32 * 2**22, 2**31 - 32 * 2**22, 2**31 - 1, -(2**33)])
@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "DEPTHWISE_CONV_2D"])
def test_the_largest_int16_sums_do_not_wrap_around_with_their_bias(op, bias):
    """32 terms of 2^22 each. The first bias is the largest with which the kernels may stay in 32 bits."""
    shapes = ([2, 32], [19, 32]) if op == "FULLY_CONNECTED" else ([2, 4, 8, 19], [1, 4, 8, 19])
    x = replace(constant(np.full(shapes[0], -(2**15)), "int16"), scale=1).fed()
    w = replace(constant(np.full(shapes[1], -128), "int8"), scale=1)
    b = replace(constant([bias] * 19, "int64"), scale=1)
    window = {"padding": 1, "strideH": 1, "strideW": 1, "depthMultiplier": 1}
    options = () if op == "FULLY_CONNECTED" else ("DepthwiseConv2DOptions", window)
    layer = Layer(op, [x, w, b], [result("int16", 2**20)], *options)
    expected = np.full([2, *[1] * (len(shapes[0]) - 2), 19], 32 * 2**22 + bias)
    assert_matches(layer, expected, bound=Bound())


def test_int16_input_takes_an_int32_bias():
    layer = dense(np.random.default_rng(0), "16x8")
    b = layer.inputs[2]
    assert_matches(layer.with_input(2, replace(b, values=b.values.astype(np.int32), dtype="int32")), exact(layer))


@pytest.mark.parametrize("shuffled", [False, True])
def test_uint8_gives_int16(shuffled):
    layer = dense(np.random.default_rng(0), "uint8", leading=[4])
    x, w = (replace(operand, zero_point=128) for operand in layer.inputs[:2])
    layer = replace(layer, inputs=[x, w, layer.inputs[2]], outputs=[result("int16", 2**-12)])
    expected = run_each(open_litert(layer.content()), [layer.feeds()])
    if shuffled:
        tiles = (w.values ^ 0x80).reshape(3, 4, 2, 16).transpose(0, 2, 1, 3).reshape(12, 32)
        layer = layer.with_input(1, replace(w, values=tiles)).with_fields(weightsFormat=1)
        layer = replace(layer, outputs=[*layer.outputs, result("uint8", 1, shape=(4, 32))])
    writer = layer.writer()
    content = writer.finish(writer.graph.outputs[:1])
    assert_gives(content, [layer.feeds()], expected)
    assert_gives(content, [layer.feeds()], run_each(open_litert(content), [layer.feeds()]))


@pytest.mark.parametrize("asymmetric", [False, True])
def test_hybrid_inputs_are_quantized_asymmetrically_whatever_the_flag_says(asymmetric):
    """The usual bound would also pass unquantized inputs. One row is all zeros, and one has no negative value."""
    layer = dense(np.random.default_rng(0), "hybrid_per_channel", asymmetricQuantizeInputs=asymmetric)
    rows = layer.inputs[0].values
    rows[0], rows[1] = 0, abs(rows[1])
    assert_matches_litert(layer, bound=Bound(of_largest=1e-5), oracle=layer.with_fields(asymmetricQuantizeInputs=True))


def test_hybrid_weights_of_old_files_are_signed_whatever_their_label():
    layer = dense(np.random.default_rng(0), "hybrid")
    w = layer.inputs[1]
    assert_matches_litert(layer.with_input(1, replace(w, values=w.values.view(np.uint8), dtype="uint8")))


def test_hybrid_layer_applies_tanh():
    assert_matches_litert(dense(np.random.default_rng(0), "hybrid", fusedActivationFunction=TANH))


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_hybrid_row(poison):
    layer = dense(np.random.default_rng(0), "hybrid")
    layer.inputs[0].values[1, 5] = poison
    ((y,),) = run_each(open_linnet(layer.content(), "reference"), [layer.feeds()])
    assert np.isnan(y[1]).all()
    assert np.isfinite(y[::2]).all()


@quick
@given(generators, st.integers(1, 5), st.integers(1, 3), st.sampled_from([32, 64]), st.integers(4, 20))
def test_blockwise_weights_match_litert(rng, rows, blocks, block_size, channels):
    layer = dense(rng, "hybrid_int4", [rows], blocks * block_size, channels)
    scales = rng.uniform(0.01, 0.1, (channels, blocks)).astype(np.float16)
    layer = layer.with_input(1, replace(layer.inputs[1], scale=scales, block_size=block_size))
    assert_matches_litert(layer)
    assert_matches(layer, exact(layer))


@pytest.mark.parametrize("types", [("float32", "float16", "float32"), ("float16",) * 3])
def test_float16_operands(types):
    layer = dense(np.random.default_rng(0))
    operands = [replace(old, values=old.values.astype(t), dtype=t) for old, t in zip(layer.inputs, types, strict=True)]
    layer = replace(layer, inputs=operands, outputs=[result(types[0])])
    assert_matches(layer, exact(layer))


@pytest.mark.parametrize("form", ["float32", "int8", "hybrid"])
@pytest.mark.parametrize(("rows", "depth"), [(3, 0), (0, 8)])
def test_empty_products(form, rows, depth):
    layer = dense(np.random.default_rng(0), form, [rows], depth)
    layer = layer.with_input(1, layer.inputs[1].fed())
    assert_matches(layer, exact(layer))


def test_a_quantized_sum_is_rounded_half_to_even():
    x = replace(constant(np.arange(-8, 9).reshape(-1, 1), "int8"), scale=1).fed()
    layer = Layer("FULLY_CONNECTED", [x, replace(constant([[1]], "int8"), scale=1)], [result("int8", 2)])
    assert_matches(layer, x.real(), bound=Bound())


@pytest.mark.parametrize("fed", [(1,), (2,), (1, 2)], ids=["weights", "bias", "both"])
@pytest.mark.parametrize("form", ["float32", "uint8", "int8_per_channel", "16x8", "hybrid_per_channel"])
@pytest.mark.parametrize("make", [dense, conv, depthwise])
def test_weights_and_biases_given_as_inputs_take_effect_on_every_run(make, form, fed):
    layer = fixed = make(np.random.default_rng(0), form)
    for position in fed:
        layer = layer.with_input(position, layer.inputs[position].fed())
    feeds = [[layer.inputs[0].values, *arrays[1:]] for arrays in layer.shuffled_feeds(4)]
    expected = []
    for arrays in feeds:  # As constants, since LiteRT itself remembers the first weights in places.
        for position, values in zip(fed, arrays[1:], strict=True):
            fixed = fixed.with_input(position, replace(fixed.inputs[position], values=values))
        expected += run_each(open_litert(fixed.content()), [arrays[:1]])
    assert_gives(layer.content(), feeds, expected)
    with pytest.raises(AssertionError):
        assert_gives(layer.content(), feeds[:1] * 4, expected)


@st.composite
def matmuls(draw, form):
    rng, adj_x, adj_y = draw(generators), draw(st.booleans()), draw(st.booleans())
    rows, depth, columns = (draw(st.integers(1, 20)) for _ in range(3))
    batch = draw(leading_dims)

    def broadcast():
        return [draw(st.sampled_from([size, 1])) for size in batch[draw(st.integers(0, len(batch))) :]]

    left = broadcast() + ([depth, rows] if adj_x else [rows, depth])
    right = broadcast() + ([columns, depth] if adj_y else [depth, columns])
    input_type, weight_type, per_channel = FORMS[form]
    x = activations(rng, left, input_type)
    w = weights(rng, right, weight_type, 2 / depth**0.5, len(right) - 1 - adj_y if per_channel else None)
    if form == "int8":
        w = replace(w, zero_point=draw(st.integers(-20, 20)))
    y = replace(activations(rng, [1], input_type, 2), role="output")
    fields = {"adjX": adj_x, "adjY": adj_y, "asymmetricQuantizeInputs": draw(st.booleans())}
    return Layer("BATCH_MATMUL", [x, w.fed() if draw(st.booleans()) else w], [y], "BatchMatMulOptions", fields)


@pytest.mark.parametrize("form", ["float32", "int8", "16x16"])
@quick
@given(st.data())
def test_batch_matmul_matches_litert(form, data):
    assert_matches_litert(data.draw(matmuls(form)))


@pytest.mark.parametrize("form", ["int8_per_channel", "16x8", "hybrid", "hybrid_per_channel"])
@quick
@given(st.data())
def test_batch_matmul_matches_numpy(form, data):
    """LiteRT lacks some of these forms, and takes the wrong hybrid scales when there are several batch dims."""
    layer = data.draw(matmuls(form))
    x, w = (operand.real() for operand in layer.inputs)
    x, w = x.swapaxes(-1, -2) if layer.fields["adjX"] else x, w.swapaxes(-1, -2) if layer.fields["adjY"] else w
    # Each input may be off by half a step, whatever the size of the result.
    hybrid = Bound(absolute=abs(w).sum(-2).max() / 254 + 1e-6) if form.startswith("hybrid") else None
    assert_matches(layer, x @ w, bound=hybrid)


@quick
@given(matmuls("int8"))
def test_batch_matmul_sums_stored_values_into_int32(layer):
    assert_matches_litert(replace(layer, outputs=[result("int32")]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_batch_matmul_broadcasts_over_an_empty_batch(backend):
    layer = Layer("BATCH_MATMUL", [constant(np.ones((0, 2, 3))).fed(), constant(np.ones((1, 3, 4)))], [result()])
    ((y,),) = run_each(open_linnet(layer.content(), backend), [layer.feeds()])
    assert y.shape == (0, 2, 4)


def test_inconsistent_layers_are_refused():
    rng = np.random.default_rng(0)
    layer = dense(rng)
    assert_refused(layer.with_input(0, activations(rng, [3, 31])), "does not make rows")
    assert_refused(layer.with_input(0, activations(rng, [4, 16])).with_fields(keepNumDims=True), "does not make rows")
    assert_refused(layer.with_input(1, weights(rng, [12, 32, 1])), "must have rank 2")
    assert_refused(layer.with_input(2, weights(rng, [11])), "must have 12 elements")
    assert_refused(layer.with_fields(weightsFormat=1), "shuffled weights is float32")
    assert_refused(layer.with_fields(weightsFormat=2), "format 2 is unknown")
    assert_refused(dense(rng, "uint8", depth=24, weightsFormat=1), "tiles of 4 by 16")
    for left, right in [([2, 3], [4, 5]), ([2, 2, 3], [3, 3, 5])]:
        product = Layer("BATCH_MATMUL", [activations(rng, left), activations(rng, right)], [result()])
        assert_refused(product, "cannot be multiplied")
    assert_refused(product.with_input(1, activations(rng, [3])), "must have rank 2")
