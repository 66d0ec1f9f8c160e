"""Operations on images, in both layouts and with both forms of padding, with results from NumPy."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agreement import EQUAL, Bound
from nnapi_calls import NONE, RELU, RELU6, SAME, VALID, Code, Type, Value
from nnapi_case import BYTES, REAL, Case, Catalogue, symmetric
from nnapi_tensor_cases import fused, moved

CASES = Catalogue()
# A code, or left, right, top and bottom. The last is what SAME gives a 3 by 2 window on 7 by 6 pixels.
PADDINGS = [[SAME], [VALID], [0, 0, 0, 0], [1, 0, 2, 1], [0, 1, 1, 1]]
STRIDE_X, STRIDE_Y = 1, 2


def channels_first(value):
    array = np.ascontiguousarray(value.array.transpose(0, 3, 1, 2))
    return Value(replace(value.type, shape=array.shape), array)


def in_both_layouts(name, inputs, expected, behind=(), optional=True, bound=None):
    """The layout's flag comes between `inputs` and `behind`."""
    if optional and not behind:
        yield Case(name, inputs, [expected], bound)
    else:
        yield Case(name, [*inputs, False, *behind], [expected], bound)
    yield Case(name, [channels_first(inputs[0]), *inputs[1:], True, *behind], [channels_first(expected)], bound)


def windows(x, padding, size, dilation=(1, 1), filler=0):
    """By batch, row, column, channel, and the window's row and column."""
    spans = [(length - 1) * step + 1 for length, step in zip(size, dilation, strict=True)]
    pads = [padding[2:], padding[:2]] if len(padding) == 4 else [(0, 0), (0, 0)]
    if padding == [SAME]:
        axes = zip(x.shape[1:3], spans, (STRIDE_Y, STRIDE_X), strict=True)
        totals = [max((length - 1) // stride * stride + span - length, 0) for length, span, stride in axes]
        pads = [(total // 2, total - total // 2) for total in totals]
    views = sliding_window_view(np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=filler), spans, (1, 2))
    return views[:, ::STRIDE_Y, ::STRIDE_X, :, :: dilation[0], :: dilation[1]]


def filters_and_biases(n, x, shape, axis):
    """For a quantized type, also with a scale for each channel. Gives each filter, its bias, and the real bias."""
    weights = n.tensor(*shape, low=-1, high=1)
    bias = n.bias(x, weights, shape[axis])
    yield weights, bias, bias.real()
    if n.is_quantized:
        spread = np.arange(1, shape[axis] + 1).reshape([-1] + [1] * (3 - axis))
        weights = symmetric(weights.real() / spread, axis)
        unscaled = Value(Type(Code.TENSOR_INT32, bias.array.shape), bias.array)
        yield weights, unscaled, bias.array * x.type.scale * np.array(weights.type.channel_scales)


@CASES.add(*REAL, *BYTES)
def convolutions(n):
    x = n.tensor(2, 7, 6, 4)
    for padding, dilation in [*itertools.product(PADDINGS, [(1, 1)]), ([SAME], (2, 3)), ([1, 0, 2, 1], (1, 2))]:
        views, geometry = windows(x.real(), padding, (3, 2), dilation), [*padding, STRIDE_X, STRIDE_Y]
        behind = [] if dilation == (1, 1) else dilation[::-1]
        for weights, bias, offsets in filters_and_biases(n, x, (5, 3, 2, 4), 0):
            y = n.of(fused(np.einsum("byxcij,oijc->byxo", views, weights.real()) + offsets, RELU6))
            yield from in_both_layouts("CONV_2D", [x, weights, bias, *geometry, RELU6], y, behind)
        for weights, bias, offsets in filters_and_biases(n, x, (1, 3, 2, 8), 3):
            y = n.of(np.einsum("byxoij,ijo->byxo", views.repeat(2, 3), weights.real()[0]) + offsets)
            yield from in_both_layouts("DEPTHWISE_CONV_2D", [x, weights, bias, *geometry, 2, NONE], y, behind)
        for weights, bias, offsets in () if behind else filters_and_biases(n, x, (6, 3, 2, 2), 0):
            pairs = zip(np.split(views, 2, 3), np.split(weights.real(), 2), strict=True)
            y = n.of(
                fused(np.concatenate([np.einsum("byxcij,oijc->byxo", *pair) for pair in pairs], 3) + offsets, RELU)
            )
            yield from in_both_layouts("GROUPED_CONV_2D", [x, weights, bias, *geometry, 2, RELU], y, optional=False)


@CASES.add(*REAL, *BYTES)
def transposed_convolutions(n):
    x = n.tensor(2, 3, 4, 2)
    for weights, bias, offsets in filters_and_biases(n, x, (5, 4, 3, 2), 0):
        whole = np.zeros((2, 10, 9, 5)) + offsets
        for row, column in np.ndindex(3, 4):
            patch = np.einsum("bc,oijc->bijo", x.real()[:, row, column], weights.real())
            whole[:, 3 * row : 3 * row + 4, 2 * column : 2 * column + 3] += patch
        whole, tail = fused(whole, RELU), [2, 3, RELU]
        explicit = [x, weights, bias, 1, 2, 3, 0, *tail]
        yield from in_both_layouts("TRANSPOSE_CONV_2D", explicit, n.of(whole[:, 3:, 1:-2]), optional=False)
        for code, y in [(VALID, n.of(whole)), (SAME, n.of(whole[:, :9, :8]))]:
            for flag, layout in [(False, lambda value: value), (True, channels_first)]:
                inputs = [layout(x), weights, bias, list(layout(y).array.shape), code, *tail, flag]
                yield Case("TRANSPOSE_CONV_2D", inputs, [layout(y)])


@CASES.add(*REAL, *BYTES)
def pools(n):
    """Padding counts in none of them. The input is mostly negative, so that a maximum would show it."""
    x = n.tensor(2, 7, 6, 3, low=-8, high=2)
    formulas = {"AVERAGE_POOL_2D": np.nanmean, "MAX_POOL_2D": np.nanmax}
    if not n.is_quantized:
        formulas["L2_POOL_2D"] = lambda views, axes: np.sqrt(np.nanmean(views**2, axes))
    for (name, formula), padding, activation in itertools.product(formulas.items(), PADDINGS, (NONE, RELU6)):
        y = n.of(fused(formula(windows(x.real(), padding, (3, 2), filler=np.nan), (4, 5)), activation), x.type)
        yield from in_both_layouts(name, [x, *padding, STRIDE_X, STRIDE_Y, 2, 3, activation], y)


def resized(real, sizes, bilinear, corners=False, centres=False):
    for axis, size in zip((1, 2), sizes, strict=True):
        length, steps = real.shape[axis], np.arange(size)
        places = steps * (length - 1) / (size - 1) if corners else (steps + 0.5 * centres) * length / size
        if bilinear:
            places = np.clip(places - 0.5 * centres, 0, length - 1)
            weights = np.maximum(1 - abs(places[:, None] - np.arange(length)), 0)
        else:
            weights = np.eye(length)[np.floor(places + 0.5 * corners).astype(int)]
        real = np.moveaxis(np.tensordot(weights, real, (1, axis)), 0, axis)
    return real


@CASES.add(*REAL, *BYTES)
def resizing(n):
    x = n.tensor(2, 3, 5, 2)
    for name, flags in itertools.product(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], [(), (True,), (False, True)]):
        bilinear = name == "RESIZE_BILINEAR"
        y = n.of(resized(x.real(), (8, 4), bilinear, *flags), x.type)
        yield from in_both_layouts(name, [x, 4, 8], y, flags, bilinear)
        yield from in_both_layouts(name, [x, n.scalar(0.875), n.scalar(2.75)], y, flags, bilinear)


@CASES.add(*REAL, *BYTES)
def blocks(n):
    x = n.tensor(1, 4, 6, 2)
    deep = moved(x, x.array.reshape(1, 2, 2, 3, 2, 2).transpose(0, 1, 3, 2, 4, 5).reshape(1, 2, 3, 8))
    yield from in_both_layouts("SPACE_TO_DEPTH", [x, 2], deep, bound=EQUAL)
    yield from in_both_layouts("DEPTH_TO_SPACE", [deep, 2], x, bound=EQUAL)
    pads = [[1, 1], [3, 0]]
    padded = moved(x, np.pad(x.array, [(0, 0), *pads, (0, 0)], constant_values=x.type.zero))
    batches = moved(x, np.concatenate([padded.array[:, i::2, j::3] for i, j in np.ndindex(2, 3)]))
    yield from in_both_layouts("SPACE_TO_BATCH_ND", [x, [2, 3], pads], batches, bound=EQUAL)
    yield from in_both_layouts("BATCH_TO_SPACE_ND", [batches, [2, 3]], padded, bound=EQUAL)


@CASES.add(*REAL)
def instance_normalization(n):
    x = n.tensor(2, 3, 4, 5)
    centred = x.real() - x.real().mean((1, 2), keepdims=True)
    y = n.of(1.5 * centred / np.sqrt(x.real().var((1, 2), keepdims=True) + 0.25) - 2)
    yield from in_both_layouts("INSTANCE_NORMALIZATION", [x, *map(n.scalar, (1.5, -2, 0.25))], y, optional=False)


@CASES.add(*REAL)
def detections(n):
    """Anchors 0 and 1 nearly coincide, and anchor 2 lies apart. Class 0 is the background."""
    anchors = np.array([[1, 1, 2, 2], [1, 1.125, 2, 2], [9, 9, 2, 4]])
    deltas = np.zeros((2, 3, 4))
    deltas[:, 2] = [10, 2.5, 0, 5]  # Down by a height, right by half a width, and e times as wide.
    boxes = np.array([[0, 0, 2, 2], [0, 0.125, 2, 2.125], [10, 11 - 2 * np.e, 12, 11 + 2 * np.e], [0, 0, 0, 0]])
    scores = np.array([[[1, 0.875, 0], [1, 0, 0.75], [1, 0.125, 0.5]], [[1, 0, 0], [0, 0, 0], [0, 0.625, 0]]])
    tensors, scales = map(n.of, (scores, deltas, anchors)), map(n.scalar, (10, 5, 4, 5))
    given = [*tensors, *scales]
    # The anchor and class of each detection in the first image.
    for regular, found in [(False, [(0, 1), (2, 2)]), (True, [(0, 1), (1, 2), (2, 2)])]:
        for background in (False, True):
            best, labels, chosen = np.zeros((2, 4)), np.zeros((2, 4), np.int32), np.full((2, 4), -1)
            for image, image_found in enumerate([found, [(2, 1)]]):
                for place, (anchor, label) in enumerate(image_found):
                    best[image, place], chosen[image, place] = scores[image, anchor, label], anchor
                    labels[image, place] = label - (not background)
            inputs = [*given, regular, 4, 1, 2, n.scalar(0.25), n.scalar(0.5), background]
            yield Case("DETECTION_POSTPROCESSING", inputs, [n.of(best), n.of(boxes[chosen]), labels, [len(found), 1]])


@CASES.add("float32")
def hybrid_convolution(n):
    x, bias = n.tensor(1, 7, 6, 4), n.tensor(5)
    for axis in (None, 0):
        weights = symmetric(n.tensor(5, 3, 2, 4).real(), axis)
        y = n.of(np.einsum("byxcij,oijc->byxo", windows(x.real(), [SAME], (3, 2)), weights.real()) + bias.real())
        yield Case("CONV_2D", [x, weights, bias, SAME, STRIDE_X, STRIDE_Y, NONE], [y], Bound(of_largest=3e-2))
