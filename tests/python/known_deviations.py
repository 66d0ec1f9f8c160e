"""Conformance cases whose expected output is further from the exact result than Linnet's is.

Each has its reason, and is tested against a float64 evaluation.
"""

import numpy as np

from tflite_file import TYPE_NAMES, is_constant, op_name, scales_of


def _real(tensor, stored):
    scales = scales_of(tensor).astype(np.float64)
    if len(scales) == 0:
        return stored
    shape = [1] * stored.ndim
    if len(scales) > 1:
        shape[tensor.quantization.quantizedDimension] = -1
    return (stored.astype(np.float64) - np.reshape(tensor.quantization.zeroPoint, shape)) * scales.reshape(shape)


def _transpose_conv(options, shape, filters, x, bias=0):
    assert options.fusedActivationFunction == 0
    _, height, width, _ = x.shape
    _, rows, columns, _ = filters.shape
    step_y, step_x = options.strideH, options.strideW
    reach = np.array([(height - 1) * step_y + rows, (width - 1) * step_x + columns])
    top, left = np.maximum(reach - shape[1:3], 0) // 2 if options.padding == 0 else (0, 0)
    full = np.zeros((shape[0], *np.maximum(reach, shape[1:3]), shape[3]))
    for i, j in np.ndindex(rows, columns):
        full[:, i::step_y, j::step_x][:, :height, :width] += x @ filters[:, i, j].T
    return full[:, top : top + shape[1], left : left + shape[2]] + bias


def _resize_bilinear(options, x, size):
    if not options.halfPixelCenters:
        raise ValueError("only a resize with half-pixel centres has an exact form here")
    for axis, count in zip((1, 2), size, strict=True):
        places = (np.arange(count) + 0.5) * x.shape[axis] / count - 0.5
        x = np.apply_along_axis(lambda line, at=places: np.interp(at, np.arange(len(line)), line), axis, x)
    return x


def _log(options, x):
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0))


EXACT_OPS = {
    "LOG": _log,
    "RESHAPE": lambda options, x, shape: x.reshape(shape),
    "RESIZE_BILINEAR": _resize_bilinear,
    "TRANSPOSE_CONV": _transpose_conv,
}

KNOWN_DEVIATIONS = {
    "conv2d_transpose/int8_0b93b904": "LiteRT ignores the filter's zero point",
    "conv2d_transpose/int8_2fd30666": "LiteRT ignores the filter's zero point",
    "log/16x8_58475dc4": "LiteRT interpolates a table, which is too coarse near zero",
    "resize_bilinear/16x8_ac314fd3": "LiteRT keeps only ten bits of each weight",
}


def exact_outputs(model, inputs):
    """Evaluates a model in float64. A quantized output comes in its steps, clamped but not rounded."""
    graph = model.subgraphs[0]
    stored = dict(zip(graph.inputs, inputs, strict=True))
    for index, tensor in enumerate(graph.tensors):
        if is_constant(model, tensor):
            data = model.buffers[tensor.buffer].data
            stored[index] = data.view(TYPE_NAMES[tensor.type]).reshape([] if tensor.shape is None else tensor.shape)
    values = {index: _real(graph.tensors[index], array) for index, array in stored.items()}
    for node in graph.operators:
        operands = [values[index] for index in node.inputs if index >= 0]
        values[node.outputs[0]] = EXACT_OPS[op_name(model, node)](node.builtinOptions, *operands)

    def in_steps(tensor, real):
        if len(scales_of(tensor)) == 0:
            return real
        limits = np.iinfo(TYPE_NAMES[tensor.type])
        return np.clip(real / float(scales_of(tensor)[0]) + tensor.quantization.zeroPoint[0], limits.min, limits.max)

    return [in_steps(graph.tensors[index], values[index]) for index in graph.outputs]
