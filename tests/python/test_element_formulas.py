"""The CPU backend's element-wise formulas against the reference, on the values at which they are most likely to err."""

import itertools

import numpy as np
import pytest

from engines import open_linnet, run
from operator_cases import Port, case, fed, fixed

pytestmark = [pytest.mark.sampled(one_in=3), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
COMPARISONS = ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"]


def edges(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if "float" in dtype:
        small = [0, 1e-30, 1e-4, 0.1, 0.49999997, 0.5, 1, 1.5, 2, 2.5, 3, 7, 127.5, 255.9, 32768, 65520]
        magnitudes = np.array([*small, 2**23 - 0.5, 2**24, 2**31, 2**32, 2**63, 1e30, np.inf, np.nan])
        return np.concatenate([magnitudes, -magnitudes]).astype(dtype)
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -64, -7, -2, -1, 0, 1, 2, 3, 7, 8, 31, 32, 63, 64, limits.max - 1, limits.max]
    return np.array([value for value in values if value >= limits.min], dtype)


def results(subject):
    """The reference's, and those of the CPU backend with its plainest and its best kernels."""
    content, feed = subject.model(), subject.feed()
    expected = run(open_linnet(content, "reference"), feed)[0]
    for options in ({"isa": "portable"}, {}):
        interpreter = open_linnet(content, **options)
        actual = run(interpreter, feed)[0]
        assert {step.backend for step in interpreter.get_steps()} == {"cpu"}
        yield actual, expected


def assert_same(subject):
    for actual, expected in results(subject):
        np.testing.assert_array_equal(actual, expected, f"{subject.op} of {subject.inputs[0].dtype}")


def assert_close(subject, rtol, atol=0.0):
    for actual, expected in results(subject):
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=subject.op)


def every_pair(op, a, b, outputs=None, **fields):
    return case(op, [fed(a[:, None], a.dtype.name), fed(b, b.dtype.name)], outputs, **fields)


def test_casts_wrap_and_saturate():
    for source, target in itertools.product([*INTEGERS, "float32", "float16", "bool"], repeat=2):
        assert_same(case("CAST", [fed(edges(source), source)], [target]))


def test_quantizing_to_int32_rounds_and_saturates():
    for dtype, scale in itertools.product(["int8", "int16"], [1e-8, 0.003, 1.0]):
        assert_same(case("QUANTIZE", [fed(edges(dtype), dtype, scale=0.5)], [Port("int32", scale=scale, zero_point=5)]))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_integer_arithmetic_wraps(dtype):
    values = edges(dtype)
    for op in ["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "BITWISE_XOR", "RIGHT_SHIFT"]:
        assert_same(every_pair(op, values, values))
    for op in ["STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT"]:
        assert_same(every_pair(op, values, values))
    for op in ["DIV", "FLOOR_DIV", "FLOOR_MOD"]:
        assert_same(every_pair(op, values, values[values != 0]))
    for op in ["ABS", "NEG", "SIGN", "SQUARE"]:
        assert_same(case(op, [fed(values, dtype)]))
    for activation in (1, 2, 3):
        assert_same(every_pair("MUL", values, values, options="MulOptions", fusedActivationFunction=activation))
    if values.itemsize >= 4:
        assert_same(every_pair("POW", values, values[values >= 0]))


@pytest.mark.parametrize("second", [fed, fixed])
def test_the_cpu_backend_finds_a_bad_divisor_or_exponent(second):
    operand = np.ones((3, 50))
    operand[2, 7] = 0
    case("FLOOR_MOD", [fed(operand, "int8"), second(operand, "int8")]).is_refused("element 107 of the divisor is 0")
    case("POW", [fed(operand, "int64"), second(5 * operand - 5, "int64")]).is_refused("negative power -5")


@pytest.mark.parametrize("op", COMPARISONS)
def test_comparisons_are_exact(op):
    for dtype in ["float32", "float16", "int8", "int32", "int64"]:
        assert_same(every_pair(op, edges(dtype), edges(dtype), ["bool"]))
    steps = np.arange(-128, 128)
    for dtype, scales in itertools.product(["int8", "int16"], [(2**-9, 2**-10), (0.003, 0.0007), (3.0, 1.5)]):
        a, b = fed(steps[:, None], dtype, scale=scales[0]), fed(steps, dtype, scale=scales[1], zero_point=3)
        assert_same(case(op, [a, b], ["bool"]))


def test_rounding_and_rests_of_floats_are_exact():
    values = np.concatenate([edges("float32"), np.arange(-30, 30, dtype=np.float32) / 10])
    for op in ["FLOOR", "CEIL", "ROUND", "SIGN"]:
        assert_same(case(op, [fed(values)]))
    for op in ["FLOOR_DIV", "FLOOR_MOD"]:
        assert_same(every_pair(op, values, values))
    assert_same(case("FAKE_QUANT", [fed(values)], options="FakeQuantOptions", min=-1.0, max=2.0, numBits=4))


def test_functions_are_good_to_a_few_units_in_the_last_place():
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [edges("float32"), rng.normal(0, 1, 3000) * 10 ** rng.uniform(-3, 2, 3000)], dtype="float32"
    )
    for op in ["ELU", "TANH", "EXP", "LOG", "LOGISTIC", "SQRT", "RSQRT"]:
        assert_close(case(op, [fed(values)]), 6e-7, 2e-38)
    for op in ["SIN", "COS"]:
        assert_close(case(op, [fed(values)]), 0, 2e-7)
    for op in ["POW", "ATAN2"]:
        assert_close(every_pair(op, values[:200], values[:200]), 6e-7, 2e-38)
    for exponent in (2, 3, 4):
        assert_close(case("POW", [fed(values), fixed(exponent, "float32")]), 6e-7)


def test_exact_results_of_functions_stay_exact():
    for op, x, y in [("COS", 0, 1), ("EXP", 0, 1), ("LOG", 1, 0), ("TANH", 20, 1), ("RSQRT", 4, 0.5)]:
        for actual, _ in results(case(op, [fed([x])])):
            assert actual == y, op
    assert_same(case("SQRT", [fed(np.arange(4096) ** 2)]))
    bases, exponents = np.arange(-10, 11, dtype=np.float32), np.arange(6, dtype=np.float32)
    assert_same(every_pair("POW", bases, exponents))


def test_sums_of_many_and_selections_by_row_stay_on_the_cpu():
    rng = np.random.default_rng(0)
    for dtype, count in itertools.product(["float32", "float16", "int64"], [1, 2, 7]):
        assert_same(case("ADD_N", [fed(rng.normal(0, 99, (5, 37)), dtype) for _ in range(count)]))
    for dtype in ["int8", "int64"]:
        a, b = (fed(rng.integers(-99, 99, (20, 2, 3)), dtype) for _ in range(2))
        assert_same(case("SELECT", [fed(rng.random(20) < 0.5, "bool"), a, b], [dtype]))
