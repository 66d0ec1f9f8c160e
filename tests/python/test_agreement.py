"""The comparisons that every other test relies on must be able to fail."""

import numpy as np
import pytest

from agreement import EQUAL, FLOAT, Bound, disagreement, output_bounds
from tflite_file import ModelWriter


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("actual", "expected", "bound", "complaint"),
    [
        (floats(1, 100.005), floats(1, 100), FLOAT, None),
        (floats(1.02, 100), floats(1, 100), FLOAT, "off by"),
        (floats(1.005, 100), floats(1, 100), Bound(of_each=1e-4), "off by"),
        (floats(np.nan, np.inf), floats(np.nan, np.inf), FLOAT, None),
        (floats(np.nan), floats(1), FLOAT, "NaN"),
        (floats(-np.inf), floats(np.inf), FLOAT, "NaN"),
        (floats(5, np.inf), floats(1, np.inf), FLOAT, "off by"),
        (floats(1), np.float32(1), FLOAT, "shape"),
        (np.int8([1]), np.uint8([1]), EQUAL, "type"),
        (np.int64([2**60]), np.int64([2**60 + 1]), EQUAL, "unequal"),
        (np.array([b"a"], object), np.array([b"ab"]), EQUAL, "unequal"),
        (np.uint8([0]), np.uint8([255]), Bound(steps=1), "off by"),
        (floats(0.1), floats(0), Bound(steps=1, step=0.1), None),
        (floats(0.2), floats(0), Bound(steps=1, step=0.1), "off by"),
        (np.int8([1] * 16 + [0] * 48), np.zeros(64, np.int8), Bound(steps=1, mostly_equal=True), None),
        (np.int8([1] * 17 + [0] * 47), np.zeros(64, np.int8), Bound(steps=1, mostly_equal=True), "rounded"),
    ],
)
def test_disagreement(actual, expected, bound, complaint):
    problem = disagreement(actual, expected, bound)
    assert problem is None if complaint is None else complaint in problem


@pytest.mark.parametrize(
    ("op", "dtype", "bound"),
    [
        ("ADD", np.int8, Bound(steps=1, mostly_equal=True)),
        ("ADD", np.int16, Bound(steps=1, mostly_equal=True)),
        ("TANH", np.int16, Bound(steps=64)),
        ("RESIZE_BILINEAR", np.uint8, Bound(steps=2)),
        ("ADD", np.int32, EQUAL),
        ("ADD", np.float32, FLOAT),
    ],
)
def test_the_bound_follows_from_operator_and_type(op, dtype, bound):
    writer = ModelWriter()
    x, y = writer.input([1], dtype, scale=0.5), writer.tensor([1], dtype, scale=0.5)
    writer.node(op, [x], [y])
    writer.outputs([y])
    assert output_bounds(writer.model) == [bound]
