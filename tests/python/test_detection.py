from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given
from hypothesis import strategies as st

from engines import open_linnet, open_litert
from layer_case import (
    Layer,
    Operand,
    activations,
    assert_gives,
    assert_matches,
    assert_matches_litert,
    assert_refused,
    constant,
    generators,
    quick,
    result,
    run_each,
)


def suppression(boxes, scores, limit=5, overlap=0.5, threshold=0.2, sigma=None):
    inputs = [
        constant(boxes).fed(),
        constant(scores).fed(),
        constant(limit, "int32"),
        constant(overlap),
        constant(threshold),
    ]
    if sigma is None:
        return Layer("NON_MAX_SUPPRESSION_V4", inputs, [result("int32")] * 2)
    return Layer("NON_MAX_SUPPRESSION_V5", [*inputs, constant(sigma)], [result("int32"), result(), result("int32")])


@pytest.mark.parametrize("sigma", [None, 0, 0.3])
@quick
@given(generators, st.integers(1, 80), st.integers(0, 30), st.sampled_from([0.1, 0.4, 1]), st.booleans())
def test_suppression_matches_litert(sigma, rng, count, limit, overlap, fed):
    layer = suppression(rng.random((count, 4)), rng.random(count), limit, overlap, 0.2, sigma)
    assert_matches_litert(layer.with_input(2, layer.inputs[2].fed()) if fed else layer, runs=2)


def test_equal_scores_go_to_the_lowest_index_and_no_box_is_chosen_twice():
    boxes = [[0, 0, 1, 1], [0, 0, 1, 1], [5, 5, 5, 5], [2, 2, 3, 3], [7, 7, 8, 8]]
    assert_matches(suppression(boxes, [0.5, 0.5, 0.5, 0.5, np.nan]), [0, 2, 3, 0, 0], 3)


def test_no_boxes_give_no_choice():
    assert_matches(suppression(np.zeros((0, 4)), [], 2), [0, 0], 0)


def detector(rng, dtype="float32", boxes=60, background=1, **changes):
    options = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 4, "nms_score_threshold": 0.3}
    options |= {"nms_iou_threshold": 0.4, "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0} | changes
    anchors = Operand(rng.integers(40, 200, (boxes, 4), np.uint8), "uint8", scale=1 / 256)
    scores = activations(rng, [1, boxes, 4 + background], dtype)
    if dtype == "float32":
        anchors = constant(anchors.real())
    else:  # Which of a box's equal classes LiteRT puts first depends on its C++ library.
        rows = [rng.choice(256, 4 + background, replace=False) for _ in range(boxes)]
        # With a scale that rounds, its vector and scalar code would also break ties between boxes differently.
        scores = replace(scores, values=np.array([rows], dtype), scale=1 / 128)
    inputs = [activations(rng, [1, boxes, 4 + 2 * background], dtype, 3), scores, anchors]
    return Layer(
        "TFLite_Detection_PostProcess", inputs, [result()] * 4, None, {"custom_options": flexbuffers.Dumps(options)}
    )


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@quick
@given(generators, st.integers(1, 80), st.integers(0, 1), st.integers(1, 25), st.integers(1, 4), st.integers(1, 6))
def test_detection_matches_litert(regular, dtype, rng, boxes, background, most, classes, per_class):
    options = {"max_detections": most, "max_classes_per_detection": classes, "detections_per_class": per_class}
    layer = detector(rng, dtype, boxes, background, use_regular_nms=regular, **options)
    (expected,) = run_each(open_litert(layer.content(), num_threads=1), [layer.feeds()])
    used = int(expected[3][0]) * (1 if regular else classes)
    for output in expected[:3]:  # LiteRT leaves the rest as it finds it.
        output[:, used:] = 0
    assert_gives(layer.content(), [layer.feeds()], [expected])


@pytest.mark.parametrize("label", range(4))
def test_a_class_whose_score_is_nan_comes_last(label):
    layer = detector(np.random.default_rng(0), boxes=1, background=0, max_detections=1, max_classes_per_detection=4)
    scores = np.float32([0.5, 0.9, 0.6, 0.7])
    scores[label] = np.nan
    layer = layer.with_input(1, constant([[scores]]).fed())
    ((_, classes, _, _),) = run_each(open_linnet(layer.content()), [layer.feeds()])
    np.testing.assert_array_equal(classes[0], np.argsort(-scores))


def test_inconsistent_layers_are_refused():
    rng = np.random.default_rng(0)
    boxes, scores = rng.random((6, 4)), rng.random(6)
    assert_refused(suppression(boxes[:, :3], scores), r"not \[n, 4\]")
    assert_refused(suppression(boxes, scores[:5]), "must have 6 elements")
    assert_refused(suppression(boxes, scores, limit=-1), "would be -1")
    assert_refused(suppression(boxes, scores, sigma=-1), "sigma is -1")
    assert_refused(detector(rng, num_classes=7), "do not suit 60 boxes of 7 classes")
    assert_refused(detector(rng, nms_iou_threshold=0.0), "nms_iou_threshold is 0")
    assert_refused(detector(rng, max_classes_per_detection=0), "must be positive")
    assert_refused(detector(rng).with_input(2, constant(np.ones((59, 4)))), "must have 240 elements")
    assert_refused(detector(rng).with_input(0, activations(rng, [1, 60, 3])), "4 or more")
