import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import BACKENDS, open_linnet, open_litert
from layer_case import (
    Layer,
    activations,
    assert_gives,
    assert_matches_litert,
    assert_refused,
    constant,
    generators,
    quick,
    result,
    run_each,
)

seeds = st.fixed_dictionaries({"seed": st.integers(1, 2**31 - 1), "seed2": st.integers(-(2**31), 2**31 - 1)})


def fill(op, shape, **fields):
    return Layer(op, [constant(shape, "int32")], [result()], "RandomOptions", fields)


def multinomial(logits, samples, dtype="int64", **fields):
    return Layer("MULTINOMIAL", [logits, constant(samples, "int32")], [result(dtype)], "RandomOptions", fields)


def bits(state, algorithm, y):
    outputs = [result("uint64", shape=np.shape(state)), y]
    options = "StablehloRngBitGeneratorOptions"
    return Layer(
        "STABLEHLO_RNG_BIT_GENERATOR", [constant(state, "uint64").fed()], outputs, options, {"algorithm": algorithm}
    )


@pytest.mark.parametrize("op", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
@quick
@given(seeds, st.integers(1, 9), st.integers(1, 5))
def test_seeded_numbers_are_those_of_litert(op, fields, rows, pairs):
    assert_matches_litert(fill(op, [rows, 2 * pairs], **fields), runs=3)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@quick
@given(generators, seeds, st.integers(1, 9), st.integers(1, 9))
def test_seeded_draws_are_those_of_litert(dtype, rng, fields, classes, samples):
    logits = activations(rng, [3, classes + 1], reach=2)
    logits.values[1, 0] = -np.inf
    assert_matches_litert(multinomial(logits, samples, dtype, **fields), runs=3)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "uint64"])
@pytest.mark.parametrize(("algorithm", "words"), [(0, 2), (1, 2), (1, 3), (2, 2)])
def test_bits_are_those_of_litert(algorithm, words, dtype):
    layer = bits([0x123456789ABCDEF, 2**32 - 2, 77][:words], algorithm, result(dtype, shape=(3, 5)))
    feeds = [layer.feeds()] * 2
    assert_gives(layer.content(), feeds, run_each(open_litert(layer.content()), feeds))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_reset_restarts_a_seeded_stream(backend):
    interpreter = open_linnet(fill("RANDOM_STANDARD_NORMAL", [7], seed=5).content(), backend)
    first, second = run_each(interpreter, [[], []])
    assert not np.array_equal(first, second)
    interpreter.reset_all_variables()
    np.testing.assert_equal(run_each(interpreter, [[]]), [first])


def test_unseeded_runners_draw_different_numbers():
    content = fill("RANDOM_UNIFORM", [10000]).content()
    first, second = (run_each(open_linnet(content), [[]])[0][0] for _ in range(2))
    assert (first == second).mean() < 0.01
    assert 0 <= first.min() < 0.01
    assert 0.99 < first.max() < 1


def test_inconsistent_layers_are_refused():
    rng = np.random.default_rng(0)
    assert_refused(fill("RANDOM_UNIFORM", [2, -1]), "would be -1")
    assert_refused(multinomial(activations(rng, [2, 0]), 3), "no classes")
    assert_refused(multinomial(activations(rng, [2, 3]), -3), "would be -3")
    assert_refused(bits([1, 2, 3], 2, result("uint32")), "must have 2 elements")
    assert_refused(bits([1, 2], 3, result("uint32")), "algorithm 3")
