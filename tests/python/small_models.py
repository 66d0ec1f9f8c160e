"""Models for the tests of the command and of the Python interface."""

import numpy as np

from tflite_file import ModelWriter


def passthrough(shape, dtype, **details):
    """Its output is its input."""
    model = ModelWriter()
    return model.finish([model.input(shape, dtype, **details)])


def double_then_add_one():
    """Tensors: 0 the input 'x', of shape [-1, 3]; 1 a constant; 2 the intermediate; 3 the output 'y'."""
    model = ModelWriter()
    x = model.input([1, 3], np.float32, name="x", shapeSignature=[-1, 3])
    ones = model.constant(np.ones(3, np.float32), name="ones")
    doubled, y = (model.tensor([1, 3], np.float32, name=name, shapeSignature=[-1, 3]) for name in ("doubled", "y"))
    model.node("ADD", [x, x], [doubled], "AddOptions")
    model.node("ADD", [doubled, ones], [y], "AddOptions")
    return model.finish([y])


def subtract_or_negate():
    """Two signatures: subtract(a, b) -> difference, and negate(x) -> negated."""
    model = ModelWriter()
    a, b = (model.input([2], np.float32, name=f"subtract_{name}:0", shapeSignature=[-1]) for name in "ab")
    difference = model.tensor([2], np.float32, shapeSignature=[-1])
    model.node("SUB", [a, b], [difference], "SubOptions")
    model.signature("subtract", {"a": a, "b": b}, {"difference": difference})
    model.subgraph()
    x, negated = model.input([2], np.int32), model.tensor([2], np.int32)
    model.node("NEG", [x], [negated])
    model.signature("negate", {"x": x}, {"negated": negated})
    return model.finish()


def with_unknown_operators():
    model = ModelWriter()
    x, middle, y = model.input([1], np.float32), model.tensor([1], np.float32), model.tensor([1], np.float32)
    model.node("FirstMystery", [x], [middle])
    model.node("SecondMystery", [middle], [y])
    return model.finish([y])


def running_sum():
    """Adds its input to its state, tensor 4, and gives the sum."""
    model = ModelWriter()
    x = model.input([1, 1], np.float32)
    one, zero = np.ones((1, 1), np.float32), np.zeros(1, np.float32)
    operands = [x, model.constant(one), model.constant(one), model.constant(zero)]
    state, y = model.tensor([1, 1], np.float32, isVariable=True), model.tensor([1, 1], np.float32)
    model.node("RNN", [*operands, state], [y], "RNNOptions")
    return model.finish([y])


def running_sum_of_a_sequence():
    """Takes [1, length, 1], and gives the sum of all values so far at each step."""
    model = ModelWriter()
    x = model.input([1, 1, 1], np.float32, shapeSignature=[1, -1, 1])
    one, zero = model.constant(np.ones((1, 1), np.float32)), model.constant(np.zeros(1, np.float32))
    state, y = model.tensor([1, 1], np.float32, isVariable=True), model.tensor([1, 1, 1], np.float32)
    model.node("UNIDIRECTIONAL_SEQUENCE_RNN", [x, one, one, zero, state], [y], "SequenceRNNOptions")
    model.signature("sum", {"x": x}, {"y": y})
    return model.finish()


def loop_while_true():
    """Never ends if its input is true."""
    model = ModelWriter()
    flag, result = model.input([], np.bool_), model.tensor([], np.bool_)
    model.node("WHILE", [flag], [result], "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    model.outputs([result])
    for _ in range(2):
        model.subgraph()
        flag, same = model.input([], np.bool_), model.tensor([], np.bool_)
        model.node("LOGICAL_OR", [flag, flag], [same])
        model.outputs([same])
    return model.finish()


def double_three_times(factor=2):
    """A loop whose body, subgraph 2, multiplies the input in node 1, giving 'doubled'."""
    model = ModelWriter()
    x, results = model.input([2], np.float32), [model.tensor([], np.int32), model.tensor([2], np.float32)]
    model.node(
        "WHILE", [model.constant(np.int32(0)), x], results, "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2
    )
    model.outputs(results[1:])
    model.subgraph()
    turn, _, goes_on = model.input([], np.int32), model.input([2], np.float32), model.tensor([], np.bool_)
    model.node("LESS", [turn, model.constant(np.int32(3))], [goes_on])
    model.outputs([goes_on])
    model.subgraph()
    turn, value = model.input([], np.int32), model.input([2], np.float32)
    next_turn, doubled = model.tensor([], np.int32), model.tensor([2], np.float32, name="doubled")
    model.node("ADD", [turn, model.constant(np.int32(1))], [next_turn], "AddOptions")
    model.node("MUL", [value, model.constant(np.float32([factor, factor]))], [doubled], "MulOptions")
    return model.finish([next_turn, doubled])


def column_means(shape):
    model = ModelWriter()
    means = model.tensor(shape[1:], np.float32)
    model.node("MEAN", [model.input(shape, np.float32), model.constant(np.int32([0]))], [means], "ReducerOptions")
    return model.finish([means])


def cache_of_rows(length, width=4):
    """Two signatures that put `rows` into `cache` at `position`: 'prefill' takes two rows, and 'decode' one.

    Their output `first` is the updated cache's first row.
    """
    model = ModelWriter()
    for key, count in (("prefill", 2), ("decode", 1)):
        if key == "decode":
            model.subgraph()
        rows, cache = model.input([count, width], np.float32), model.input([length, width], np.float32)
        position, updated = model.input([2], np.int32), model.tensor([length, width], np.float32)
        model.node("DYNAMIC_UPDATE_SLICE", [cache, rows, position], [updated])
        first = model.tensor([1, width], np.float32)
        model.node("SLICE", [updated, model.constant(np.int32([0, 0])), model.constant(np.int32([1, width]))], [first])
        model.signature(key, {"cache": cache, "position": position, "rows": rows}, {"cache": updated, "first": first})
    return model.finish()
