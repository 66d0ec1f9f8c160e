"""NNAPI's IF and WHILE."""

from ctypes import c_uint64

import numpy as np
import pytest

from nnapi_calls import NONE, Code, Compilation, Execution, Model, NnapiError, Result, Type, attempt, call, floats

TRUTH, COUNT = Type(Code.TENSOR_BOOL8, (1,)), Type(Code.TENSOR_INT32, (1,))
X = np.array([1, -2], np.float32)


def model_of(kinds, build):
    """`build` takes the model and its inputs, and gives its outputs."""
    model = Model()
    inputs = [model.operand(kind) for kind in kinds]
    return model.finish(inputs, build(model, *inputs))


def branch(name, kind=None):
    return model_of([kind or floats(2)], lambda model, x: [model.apply(name, [x], kind or floats(2))])


def choice(first, second):
    def build(model, condition, x):
        doubled = model.apply("ADD", [x, x, model.constant(NONE)], floats(2))
        chosen = model.apply("IF", [condition, model.constant(first), model.constant(second), doubled], floats(2))
        return [model.apply("ADD", [chosen, x, model.constant(NONE)], floats(2))]

    return model_of([TRUTH, floats(2)], build)


def test_if_takes_either_branch_between_other_operations():
    compilation = Compilation(choice(branch("NEG"), branch("ABS")))
    for condition in (True, False, True):
        np.testing.assert_array_equal(
            compilation.run(np.array([condition]), X)[0], X + 2 * (-X if condition else abs(X))
        )


def test_if_is_unsupported_if_a_branch_is():
    assert choice(branch("NEG"), branch("ROI_ALIGN")).supported() == [True, False, True]


@pytest.mark.parametrize("kind", [floats(3), Type(Code.TENSOR_INT32, (2,))])
def test_a_branch_must_suit_the_operands(kind):
    with pytest.raises(NnapiError, match="BAD_DATA"):
        choice(branch("NEG"), branch("NEG", kind))


def test_nesting_is_limited_and_a_model_used_twice_is_checked_once():
    def around(inner):
        def build(model, x):
            operands = [model.constant(np.array([True])), model.constant(inner), model.constant(inner), x]
            return [model.apply("IF", operands, floats(2))]

        return model_of([floats(2)], build)

    nested = branch("NEG")
    for _ in range(32):
        nested = around(nested)
    np.testing.assert_array_equal(Compilation(nested).run(X)[0], -X)
    with pytest.raises(NnapiError, match="BAD_DATA"):
        around(nested)


def loop(step):
    """Appends its negative to a list, while a counter stays under a limit. The loop gives back only the list."""
    kinds = [floats(0), COUNT, COUNT]

    def body(model, values, counter, _):
        halves = [values, model.apply("NEG", [values], floats(0)), model.constant(0)]
        counted = model.apply("ADD", [counter, model.constant([step]), model.constant(NONE)], COUNT)
        return [model.apply("CONCATENATION", halves, floats(0)) if step else halves[1], counted]

    def whole(model, values, limit):
        condition = model_of(kinds, lambda inner, _, counter, limit: [inner.apply("LESS", [counter, limit], TRUTH)])
        arguments = [*map(model.constant, (condition, model_of(kinds, body))), values, model.constant([0]), limit]
        return [model.apply("WHILE", arguments, floats(0))]

    return Compilation(model_of([floats(0), COUNT], whole))


def test_while_carries_a_growing_value_for_any_number_of_turns():
    compilation = loop(step=1)
    for turns in (3, 0, 1):
        expected = X
        for _ in range(turns):
            expected = np.concatenate([expected, -expected])
        np.testing.assert_array_equal(compilation.run(X, [turns])[0], expected)


@pytest.mark.parametrize("setter", ["setLoopTimeout", "setTimeout"])
def test_an_endless_loop_misses_its_deadline(setter, capfd):
    compilation = loop(step=0)
    execution = Execution(compilation, [X, [1]])
    call(f"Execution_{setter}", execution, c_uint64(10**7))
    assert attempt("Execution_compute", execution) == Result.MISSED_DEADLINE_TRANSIENT
    assert ("timeout of 0.01 s" if setter == "setLoopTimeout" else "passed its timeout") in capfd.readouterr().err
    np.testing.assert_array_equal(compilation.run(X, [0])[0], X)
