"""Large layers whose weights have 2, 4 or 8 bits: they stay that small, and give the right values from a file."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import linnet
from engines import BACKENDS, open_linnet, run
from sampler_model import blockwise_weights
from test_block_shapes import revealing
from tflite_file import ModelWriter

CHANNELS, DEPTH, BLOCK = 2048, 2048, 32


def by_channel(model, rng, bits):
    values = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (CHANNELS, DEPTH))
    scales = rng.uniform(0.01, 0.02, CHANNELS).astype(np.float32)
    packed = (values.reshape(-1, 8 // bits) % 2**bits << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8)
    quantization = schema.QuantizationParametersT()
    quantization.scale, quantization.zeroPoint = scales, np.zeros(CHANNELS, np.int64)
    tensor = model.tensor(values.shape, f"int{bits}", buffer=model.buffer(packed.tobytes()), quantization=quantization)
    return tensor, values * scales[:, None]


def by_block(model, rng, shape=(CHANNELS, DEPTH)):
    values = rng.integers(-8, 8, shape)
    scales = rng.uniform(0.01, 0.02, (shape[0], shape[1] // BLOCK)).astype(np.float16)
    return blockwise_weights(model, values, scales), values * np.repeat(scales, BLOCK, axis=1).astype(np.float64)


FORMS = {
    "int2": lambda model, rng: by_channel(model, rng, 2),
    "int4": lambda model, rng: by_channel(model, rng, 4),
    "int4 blocks": by_block,
}


def dense_layer(form, dequantized, rows):
    """The model's bytes, its input and the exact result."""
    model, rng = ModelWriter(), np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, DEPTH)).astype(np.float32)
    fed = model.input(x.shape, np.float32)
    weights, reals = FORMS[form](model, rng)
    if dequantized:
        model.node("DEQUANTIZE", [weights], [weights := model.tensor(reals.shape, np.float32)])
    model.node("FULLY_CONNECTED", [fed, weights], [y := model.tensor([], np.float32)], "FullyConnectedOptions")
    return model.finish([y]), x, x.astype(np.float64) @ reals.T


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("dequantized", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_layer_holds_little_more_than_its_file(form, dequantized, rows, save):
    content, x, exact = dense_layer(form, dequantized, rows)
    interpreter = linnet.Interpreter(str(save("model.tflite", content)), num_threads=1)
    (y,) = run(interpreter, [x])
    # Behind a DEQUANTIZE the inputs are not rounded to 8 bits.
    assert abs(y - exact).max() < (1e-5 if dequantized else 1e-2) * abs(exact).max()
    assert any(step.kernel.endswith("narrow weights") for step in interpreter.get_steps())
    if rows == 1:
        assert interpreter.get_program_info().memory_used < 1.15 * len(content)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("op", ["DEQUANTIZE", "EMBEDDING_LOOKUP", "FULLY_CONNECTED"])
def test_scales_that_wait_in_the_file_reach_every_reader(op, backend, save):
    model = ModelWriter()
    inputs = {"DEQUANTIZE": [], "EMBEDDING_LOOKUP": [np.int32([4095, 0, 77])]}.get(op, [np.eye(256, dtype=np.float32)])
    fed = [model.input(array.shape, array.dtype) for array in inputs]
    weights, reals = by_block(model, np.random.default_rng(0), (4096, 256))
    options = "FullyConnectedOptions" if op == "FULLY_CONNECTED" else None
    model.node(op, [*fed, weights], [y := model.tensor([], np.float32)], options)
    interpreter = linnet.Interpreter(str(save("model.tflite", model.finish([y]))), backends=[backend])
    expected = reals.T if options else reals[inputs[0]] if inputs else reals
    np.testing.assert_allclose(run(interpreter, inputs)[0], expected, rtol=1e-5, atol=1e-6)
    scales = interpreter.get_tensor_details()[weights]["quantization_parameters"]["scales"]
    assert np.isin(np.round(reals.reshape(-1, BLOCK) / np.reshape(scales, (-1, 1)), 4), range(-8, 8)).all()


def test_a_zero_point_outside_the_type_still_counts_behind_a_dequantize():
    model, values = ModelWriter(), np.arange(-64, 64, dtype=np.int8).reshape(2, 64)
    x, stored = model.input([1, 64], np.float32), model.constant(values, scale=0.5, zero_point=40000)
    model.node("DEQUANTIZE", [stored], [weights := model.tensor(values.shape, np.float32)])
    model.node("FULLY_CONNECTED", [x, weights], [y := model.tensor([], np.float32)], "FullyConnectedOptions")
    (result,) = run(open_linnet(model.finish([y])), [np.ones((1, 64), np.float32)])
    np.testing.assert_allclose(result[0], (values - 40000.0).sum(axis=1) / 2, rtol=1e-6)


def test_a_scale_that_is_not_finite_is_named_however_large_the_layer():
    model = ModelWriter()
    scales = np.ones((256, 8), np.float16)
    scales[200, 3] = np.inf
    operands = [model.input([1, 256], np.float32), blockwise_weights(model, np.ones((256, 256), int), scales)]
    model.node("FULLY_CONNECTED", operands, [y := model.tensor([], np.float32)], "FullyConnectedOptions")
    with pytest.raises((RuntimeError, ValueError), match="cannot have the scale inf"):
        open_linnet(model.finish([y])).allocate_tensors()


def test_large_centred_weights_are_read_from_their_file(save):
    model, inputs, expected = revealing(
        "FULLY_CONNECTED", (8192, 256), [1, 32], (8192, 8), np.float32([[-0.5]]), "int2"
    )
    interpreter = linnet.Interpreter(str(save("model.tflite", model.finish())))
    np.testing.assert_allclose(run(interpreter, inputs)[0], expected, rtol=1e-5)
