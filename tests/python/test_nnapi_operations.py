"""Every NNAPI operation, through NNAPI's own calls, against a result that Linnet had no part in."""

import numpy as np
import pytest

import nnapi_image_cases
import nnapi_recurrent_cases
import nnapi_tensor_cases
from engines import open_litert, run
from nnapi_calls import Code, Compilation, Model, NnapiError, Operation, Type, Value, floats
from nnapi_case import WIRINGS, Case, Catalogue, Numbers, check_all
from tflite_file import ModelWriter

CASES = Catalogue(nnapi_tensor_cases.CASES + nnapi_image_cases.CASES + nnapi_recurrent_cases.CASES)
UNSUPPORTED = ["AXIS_ALIGNED_BBOX_TRANSFORM", "BOX_WITH_NMS_LIMIT", "GENERATE_PROPOSALS", "HEATMAP_MAX_KEYPOINT"]
UNSUPPORTED += ["ROI_ALIGN", "ROI_POOLING"]
TESTED_ON_THEIR_OWN = {"LSH_PROJECTION", "RANDOM_MULTINOMIAL", "IF", "WHILE"}


@pytest.mark.parametrize("wiring", WIRINGS)
@pytest.mark.parametrize(("function", "dtype"), CASES, ids=CASES.ids())
def test_agrees_with_numpy(function, dtype, wiring):
    check_all(function, dtype, wiring)


def test_no_operation_is_left_out():
    covered = {case.operation for function, dtype in CASES for case in function(Numbers(dtype))}
    assert covered | TESTED_ON_THEIR_OWN | set(UNSUPPORTED) == set(Operation.__members__)


@pytest.mark.parametrize("wiring", WIRINGS)
def test_lsh_projection_agrees_with_litert(wiring):
    n = Numbers("float32")
    seeds, items, weights = n.tensor(4, 3).array, np.arange(12, dtype=np.int32).reshape(6, 2), n.tensor(6).array
    writer = ModelWriter()
    inputs, result = [writer.input(a.shape, a.dtype) for a in (seeds, items, weights)], writer.tensor([12], np.int32)
    writer.node("LSH_PROJECTION", inputs, [result], "LSHProjectionOptions", type=2)
    (dense,) = run(open_litert(writer.finish([result])), [seeds, items, weights])
    assert set(dense) == {0, 1}
    sparse = dense.reshape(4, 3) @ np.array([4, 2, 1], np.int32)
    for kind, expected in [(1, sparse), (2, dense), (3, sparse + np.arange(4, dtype=np.int32) * 8)]:
        Case("LSH_PROJECTION", [seeds, items, weights, kind], [expected]).check(wiring)


def quantized(values, scale):
    return Value(Type(Code.QUANT8_ASYMM, (len(values),), scale), np.uint8(values))


def test_quantized_values_one_small_step_apart_are_in_order():
    Case("LESS", [quantized([0, 1, 2], 1e-3), quantized([1, 2, 3], 1e-3)], [np.ones(3, bool)]).check("inputs")


def test_picked_values_take_the_outputs_scale():
    x, y = quantized([10, 20], 1), quantized([10], 2)
    Case("REDUCE_MAX", [x, [0], True], [y]).check("inputs")
    Case("TOPK_V2", [x, 1], [y, np.int32([1])]).check("inputs")


def test_multinomial_follows_its_odds_and_its_seeds():
    odds = np.array([[0.1, 0.6, 0.3], [0.5, 0.05, 0.45]], np.float32)
    case = Case("RANDOM_MULTINOMIAL", [np.log(odds), 4000, [3, 4]], [Type(Code.TENSOR_INT32, (2, 4000))])
    compilation, inputs = case.compile("inputs")
    (samples,) = compilation.run(*inputs)
    np.testing.assert_allclose([np.bincount(row) / 4000 for row in samples], odds, atol=0.03)
    np.testing.assert_array_equal(compilation.run(*inputs)[0], samples)
    assert (compilation.run(*inputs[:2], [3, 5])[0] != samples).any()


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_operation_without_counterpart_is_unsupported(name, capfd):
    model = Model()
    x, middle, y = (model.operand(floats(4)) for _ in range(3))
    model.link(name, [middle], [y])
    model.link("ABS", [x], [middle])
    assert model.finish([x], [y]).supported() == [False, True], "the answers are not in the order of adding"
    with pytest.raises(NnapiError, match="BAD_DATA"):
        Compilation(model)
    assert f"operation 0 ({name})" in capfd.readouterr().err
