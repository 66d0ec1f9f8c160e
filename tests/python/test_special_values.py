"""NaN, wherever it stands, and floats whose squares leave the range of float32."""

import numpy as np
import pytest

from agreement import Bound, assert_agrees
from every_backend import every_backend, run_on
from operator_cases import case, each_type, fed, fixed

pytestmark = pytest.mark.sampled(one_in=3)

OF_EACH = Bound(of_each=1e-5)


def result_of(subject, backend, may_decline=False):
    return run_on(backend, subject.model(), subject.feed(), may_decline)[0]


def with_nan_on_the_diagonal(size):
    """Each row and each column has its NaN in another place, so in every lane of a vector and in the remainder."""
    values = np.random.default_rng(0).uniform(0.1, 0.9, (size + 1, size + 1)).astype(np.float32)
    values[range(size), range(size)] = np.nan
    return values


def rows_with_nan(length):
    rows = np.random.default_rng(0).integers(-3, 3, (7, length)).astype(np.float32)
    rows[0, 0] = rows[1, -1] = rows[2, ::2] = rows[3, :-1] = rows[4] = np.nan
    rows[5], rows[6] = np.inf, -np.inf
    rows[5:, :2] = np.nan
    return rows


def places_of(op, rows):
    """The first of the extreme numbers, or 0 where there is none."""
    extremes = (np.fmax if op == "ARG_MAX" else np.fmin).reduce(rows, 1, keepdims=True)
    return (rows == extremes).argmax(1)


@every_backend
@pytest.mark.parametrize("op", ["ARG_MAX", "ARG_MIN"])
def test_a_number_beats_nan_wherever_it_stands(op, backend):
    for rows in (with_nan_on_the_diagonal(70), rows_with_nan(3), rows_with_nan(20000)):
        for axis, values in [(1, rows), (0, rows.T)]:
            actual = result_of(case(op, [fed(values), fixed(axis)], ["int32"]), backend)
            np.testing.assert_array_equal(actual, places_of(op, rows))


@each_type("float16 bfloat16 float64")
def test_floats_of_other_widths_treat_nan_alike(dtype):
    rows = rows_with_nan(5)
    for op in ("ARG_MAX", "ARG_MIN"):
        case(op, [fed(rows, dtype), fixed(1)], ["int32"]).gives(places_of(op, rows))
    case("SIGN", [fed(rows, dtype)]).gives(np.sign(rows))


UNARY = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1
    ROUND RSQRT SIGN SIN SQRT SQUARE TANH"""
BINARY = "ADD ATAN2 DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB"


@every_backend
def test_elementwise_operators_keep_nan(backend):
    values = with_nan_on_the_diagonal(35)
    numbers = fed(np.full_like(values, 0.5))
    subjects = [case(op, [fed(values)]) for op in UNARY.split()]
    subjects += [case(op, [fed(values), numbers][::way]) for op in BINARY.split() for way in (1, -1)]
    subjects += [case("PRELU", [fed(values), numbers])]
    subjects += [case("ADD", [fed(values), numbers], None, "AddOptions", fusedActivationFunction=3)]
    for subject in subjects:
        actual = result_of(subject, backend, may_decline=backend == "cpu")
        np.testing.assert_array_equal(np.isnan(actual), np.isnan(values), subject.op)


@every_backend
def test_one_nan_spoils_exactly_the_results_that_take_it_in(backend):
    values = with_nan_on_the_diagonal(70)
    spoiled = np.isnan(values).any(1)
    for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        for axis in (0, 1):
            subject = case(op, [fed(values), fixed([axis])], None, "ReducerOptions")
            actual = result_of(subject, backend, may_decline=(backend, op) == ("cpu", "REDUCE_PROD"))
            np.testing.assert_array_equal(np.isnan(actual), spoiled, op)
    softmax = case("SOFTMAX", [fed(values)], None, "SoftmaxOptions", beta=1)
    for subject in (softmax, case("LOG_SOFTMAX", [fed(values)]), case("L2_NORMALIZATION", [fed(values)])):
        actual = result_of(subject, backend, may_decline=backend == "cpu" and subject is not softmax)
        np.testing.assert_array_equal(np.isnan(actual).T, np.broadcast_to(spoiled, values.shape), subject.op)
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        actual = result_of(pool(op, np.stack([values, values]), activation=3), backend, backend == "cpu")
        np.testing.assert_array_equal(np.isnan(actual).reshape(2, -1), [spoiled, spoiled], op)


def pool(op, image, activation=0):
    """Over each row of pixels."""
    window = {"filterHeight": 1, "filterWidth": image.shape[1], "strideH": 1, "strideW": image.shape[1]}
    return case(op, [fed(image[None])], None, "Pool2DOptions", fusedActivationFunction=activation, **window)


def rows_of_all_magnitudes(length):
    magnitudes = np.array([0, 1e-30, 1e-22, 1e-13, 1e-7, 1, 1e18, 1e19, 1e20, 1e30, 1e37, 1.6e38])[:, None]
    rows = np.random.default_rng(0).uniform(1, 2, (len(magnitudes), length)) * magnitudes
    return np.concatenate([rows, -rows]).astype(np.float32)


@every_backend
@pytest.mark.parametrize("length", [1, 5, 9000])
def test_l2_normalization_holds_at_any_magnitude(backend, length):
    rows = rows_of_all_magnitudes(length)
    norms = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    actual = result_of(case("L2_NORMALIZATION", [fed(rows)]), backend, may_decline=backend == "cpu")
    assert_agrees(actual, (rows / np.maximum(norms, 1e-6)).astype(np.float32), OF_EACH)


@every_backend
def test_l2_pooling_holds_at_any_magnitude(backend):
    rows = rows_of_all_magnitudes(6)
    expected = np.sqrt(np.mean(rows.astype(np.float64) ** 2, 1)).astype(np.float32)
    actual = result_of(pool("L2_POOL_2D", rows.T[None]), backend, may_decline=backend == "cpu")
    assert_agrees(actual.ravel(), expected, OF_EACH)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_sparse_embeddings_are_combined_at_any_magnitude(unit):
    inputs = [fixed([0, 1]), fixed([[0, 0], [0, 1]]), fixed([1, 2]), fed([3 * unit, 4 * unit]), fed([[5], [10]])]
    case("EMBEDDING_LOOKUP_SPARSE", inputs, ["float32"], "EmbeddingLookupSparseOptions", combiner=2).gives(
        [[11]], bound=OF_EACH
    )
