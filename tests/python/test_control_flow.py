"""Branches, loops and calls, and the state that variables and tables keep across runs and signatures."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from engines import BACKENDS, open_linnet, open_litert, run
from tflite_file import ModelWriter

F32, I32 = np.float32, np.int32
X = F32([1, -2, 3])
pytestmark = pytest.mark.parametrize("backend", BACKENDS)


def op(model, name, inputs, dtype=F32, options=None, **fields):
    output = model.tensor([], dtype)
    model.node(name, inputs, [output], options, **fields)
    return output


def subgraph(model, ports, compute):
    """Adds a subgraph with inputs of those shapes and types; `compute` takes them and gives its outputs."""
    model.subgraph()
    model.outputs(compute(*[model.input(*port) for port in ports]))


def expect(interpreter, inputs, *expected):
    for got, wanted in zip(run(interpreter, [np.asarray(value) for value in inputs]), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
        assert got.shape == np.shape(wanted)


def branching(else_ports=(([3], F32),)):
    m = ModelWriter()
    inputs = [m.input([1], np.bool_), m.input([3], F32)]
    chosen = op(m, "IF", inputs, F32, "IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)
    m.outputs([op(m, "NEG", [chosen])])
    subgraph(m, [([3], F32)], lambda x: [op(m, "CONCATENATION", [x, x], F32, "ConcatenationOptions")])
    subgraph(m, else_ports, lambda x, *_: [x])
    return m.finish()


def test_if_takes_the_shape_of_its_branch_on_every_run(backend):
    interpreter = open_linnet(branching(), backend)
    for x in (X, X, X[:1], F32([]), X):
        expect(interpreter, [[True], x], -np.tile(x, 2))
        expect(interpreter, [[False], x], -x)


def test_a_condition_must_be_one_value(backend):
    with pytest.raises(RuntimeError, match=r"IF.*the condition has the shape \[2\]"):
        run(open_linnet(branching(), backend), [np.array([True, True]), X])


@pytest.mark.parametrize(
    ("ports", "message"), [([([3], I32)], "is int32 but must be float32"), ([([3], F32)] * 2, "has 2 inputs")]
)
def test_a_branch_must_suit_its_arguments(backend, ports, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        open_linnet(branching(ports), backend).allocate_tensors()


def test_case_takes_the_last_branch_for_an_index_out_of_range(backend):
    m = ModelWriter()
    inputs = [m.input([], I32), m.input([3], F32)]
    m.outputs([op(m, "STABLEHLO_CASE", inputs, F32, "StablehloCaseOptions", branchSubgraphIndices=[1, 2, 3])])
    for name in ("NEG", "ABS", "SQUARE"):
        subgraph(m, [([3], F32)], lambda x, name=name: [op(m, name, [x])])
    interpreter = open_linnet(m.finish(), backend)
    for index, expected in ((0, -X), (1, abs(X)), (2, X * X), (3, X * X), (-1, X * X)):
        expect(interpreter, [I32(index), X], expected)


@pytest.mark.parametrize("disabled", ["", "inline_composites"])
def test_composites_share_a_decomposition_at_different_shapes(backend, disabled):
    m = ModelWriter()
    call = {"options": "StableHLOCompositeOptions", "name": "test.square", "decompositionSubgraphIndex": 1}
    for size in (3, 2):
        m.node("STABLEHLO_COMPOSITE", [m.input([size], F32)], [output := m.tensor([size], F32)], **call)
        m.graph.outputs.append(output)
    subgraph(m, [([3], F32)], lambda x: [op(m, "SQUARE", [x])])
    expect(open_linnet(m.finish(), backend, disable_passes=disabled), [X, F32([5, 6])], X * X, F32([25, 36]))


def add_loop(m, counter, values, cond, body, kind="WHILE"):
    outputs = [m.tensor([], I32), *[m.tensor([], F32) for _ in values]]
    options = "WhileOptions" if kind == "WHILE" else "StablehloWhileOptions"
    m.node(kind, [counter, *values], outputs, options, condSubgraphIndex=cond, bodySubgraphIndex=body)
    return outputs[1:]


def add_countdown(m, count, turn):
    """Adds the condition and the body of a loop that carries a counter and `count` tensors."""
    ports = [([], I32)] + [([3], F32)] * count
    subgraph(m, ports, lambda n, *_: [op(m, "GREATER", [n, m.constant(I32(0))], np.bool_)])
    subgraph(m, ports, lambda n, *values: [op(m, "SUB", [n, m.constant(I32(1))], I32), *turn(m, *values)])


def twice(value):
    return value, value


# What the body does to two tensors, and the same in NumPy.
BODIES = {
    "computes": (lambda m, a, b: [op(m, "ADD", [a, b]), op(m, "SUB", [a, b])], lambda a, b: (a + b, a - b)),
    "keeps one": (lambda m, a, b: [op(m, "ADD", [a, b]), b], lambda a, b: (a + b, b)),
    "swaps": (lambda m, a, b: [b, a], lambda a, b: (b, a)),
    "shifts": (lambda m, a, b: [op(m, "ADD", [a, b]), a], lambda a, b: (a + b, a)),
    "repeats a result": (lambda m, a, b: twice(op(m, "ADD", [a, b])), lambda a, b: twice(a + b)),
    "gives a constant": (lambda m, a, b: [op(m, "ADD", [a, b]), m.constant(X)], lambda a, b: (a + b, X)),
    "gives what follows from a shape": (
        lambda m, a, b: [op(m, "ADD", [a, b]), op(m, "CAST", [op(m, "SHAPE", [a], I32, "ShapeOptions", outType=2)])],
        lambda a, b: (a + b, F32([3])),
    ),
    "grows": (
        lambda m, a, b: [op(m, "CONCATENATION", [a, b], F32, "ConcatenationOptions"), op(m, "NEG", [b])],
        lambda a, b: (np.concatenate([a, b]), -b),
    ),
}


@pytest.mark.parametrize("kind", ["WHILE", "STABLEHLO_WHILE"])
@pytest.mark.parametrize("body", BODIES)
def test_while_carries_what_its_body_gives(backend, kind, body):
    turn, oracle = BODIES[body]
    m = ModelWriter()
    m.outputs(add_loop(m, m.input([], I32), [m.input([3], F32), m.input([3], F32)], 1, 2, kind))
    add_countdown(m, 2, turn)
    interpreter = open_linnet(m.finish(), backend)
    for turns in (0, 1, 2, 7, 0, 3):
        values = start = (X + turns, 10 * X)
        for _ in range(turns):
            values = oracle(*values)
        expect(interpreter, [I32(turns), *start], *values)


def test_a_join_of_slices_whose_sizes_depend_on_values_is_not_compiled(backend):
    """A write to a list of tensors, as the converter spells it. It has other shapes on every turn of its loop."""
    m = ModelWriter()
    rows, row, at = m.input([4], F32), m.input([1], F32), m.input([1], I32)
    before = op(m, "SLICE", [rows, m.constant(I32([0])), at])
    after = op(m, "SLICE", [rows, op(m, "ADD", [at, m.constant(I32(1))], I32), m.constant(I32([-1]))])
    joined = op(m, "CONCATENATION", [before, row, after], F32, "ConcatenationOptions")
    interpreter = open_linnet(m.finish([op(m, "NEG", [joined])]), backend)
    for place in (1, 0, 3, 2):
        expect(
            interpreter,
            [F32([1, 2, 3, 4]), F32([9]), I32([place])],
            -np.where(np.arange(4) == place, 9, F32([1, 2, 3, 4])),
        )
        backends = {node: step.backend for step in interpreter.get_steps() for node in step.nodes}
        assert (backends[3], backends[4]) == ("reference", backend)


def set_item(m, items, at, item, step=1):
    """`items[at] = item` for a list of vectors, exactly as the converter spells it."""

    def bound(first, rest):
        parts = [op(m, "RESHAPE", [first, m.constant(I32([1]))], I32), m.constant(I32([rest]))]
        return op(m, "CONCATENATION", parts, I32, "ConcatenationOptions")

    following = op(m, "ADD", [at, m.constant(I32(step))], I32)
    before = op(m, "SLICE", [items, m.constant(I32([0, 0])), bound(at, -1)])
    after = op(m, "SLICE", [items, bound(following, 0), m.constant(I32([-1, -1]))])
    row = op(m, "EXPAND_DIMS", [item, m.constant(I32(0))])
    return op(m, "CONCATENATION", [before, row, after], F32, "ConcatenationOptions")


@pytest.mark.parametrize("step", [1, 2])
def test_a_write_to_a_list_is_one_step_unless_it_changes_the_length(backend, step):
    m = ModelWriter()
    result = set_item(m, m.input([5, 3], F32), m.input([], I32), m.input([3], F32), step)
    interpreter, items = open_linnet(m.finish([result]), backend), np.arange(15, dtype=F32).reshape(5, 3)
    for at in (2, 0, 5 - step):
        expect(interpreter, [items, I32(at), X], np.concatenate([items[:at], X[None], items[at + step :]]))
    assert (max(len(each.nodes) for each in interpreter.get_steps()) == 7) == (step == 1)
    with pytest.raises(RuntimeError, match="position 5 is outside a list of 5" if step == 1 else "SLICE"):
        run(interpreter, [items, np.asarray(I32(5)), X])


def test_a_loop_fills_a_list_and_leaves_the_callers_as_it_was(backend):
    m, items = ModelWriter(), np.ones((4, 3), F32)
    ports = [([], I32), ([4, 3], F32), ([3], F32)]
    inputs, outputs = [m.input(*port) for port in ports], [m.tensor([], dtype) for _, dtype in ports]
    m.node("WHILE", inputs, outputs, "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    m.outputs([outputs[1], op(m, "NEG", [inputs[1]])])
    subgraph(m, ports, lambda at, *_: [op(m, "LESS", [at, m.constant(I32(4))], np.bool_)])
    subgraph(
        m,
        ports,
        lambda at, rows, x: [
            op(m, "ADD", [at, m.constant(I32(1))], I32),
            set_item(m, rows, at, x),
            op(m, "ADD", [x, x]),
        ],
    )
    interpreter = open_linnet(m.finish(), backend)
    for first in (0, 2, 1):
        expect(interpreter, [I32(first), items, X], [*items[:first], *(X * 2**i for i in range(4 - first))], -items)


def test_loops_nest(backend):
    m = ModelWriter()
    m.outputs(add_loop(m, m.input([], I32), [m.input([3], F32)], 1, 2))
    add_countdown(m, 1, lambda m, x: add_loop(m, m.constant(I32(3)), [x], 3, 4))
    add_countdown(m, 1, lambda m, x: [op(m, "ADD", [x, m.constant(F32(1))])])
    for interpreter in (open_linnet(m.finish(), backend), open_litert(m.finish())):
        expect(interpreter, [I32(4), X], X + 12)


def handle(m, name):
    return op(m, "VAR_HANDLE", [], "resource", "VarHandleOptions", sharedName=name)


def accumulator():
    """The signature "add" adds to a total that starts at 100, and "peek" reads it and another variable."""
    m = ModelWriter()
    m.node("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=2)
    x, total = m.input([3], F32), handle(m, "total")
    before = op(m, "READ_VARIABLE", [total])
    m.node("ASSIGN_VARIABLE", [total, op(m, "ADD", [before, x])], [])
    m.signature("add", {"x": x}, {"before": before})
    m.subgraph()
    m.node("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=2)
    m.signature("peek", {}, {name: op(m, "READ_VARIABLE", [handle(m, name)]) for name in ("other", "total")})
    m.subgraph()
    for name, value in (("total", 100), ("other", 7)):
        m.node("ASSIGN_VARIABLE", [handle(m, name), m.constant(np.full(3, value, F32))], [])
    return m.finish()


def test_signatures_share_variables(backend):
    for interpreter in (open_linnet(accumulator(), backend), open_litert(accumulator())):
        add, peek = interpreter.get_signature_runner("add"), interpreter.get_signature_runner("peek")
        for runs in range(3):
            np.testing.assert_array_equal(add(x=X)["before"], 100 + runs * X)
            np.testing.assert_array_equal(peek()["total"], 100 + (runs + 1) * X)
            np.testing.assert_array_equal(peek()["other"], [7, 7, 7])


def test_run_run_reset_run_gives_the_first_result_again(backend):
    interpreter = open_linnet(accumulator(), backend)
    for _ in range(2):
        expect(interpreter, [X], 100 + 0 * X)
        expect(interpreter, [X], 100 + X)
        interpreter.reset_all_variables()


def delay_lines(layers):
    """Each layer adds its input to those of the two runs before, which it keeps in a variable."""
    m, scales = ModelWriter(), {"scale": 1.0, "zero_point": 0}
    x = m.input([1, 16], np.int8, **scales)

    def add(name, inputs, options=None, **fields):
        output = m.tensor([], np.int8, **scales)
        m.node(name, inputs, [output], options, **fields)
        return output

    m.node("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=1)
    for layer in range(layers):
        variable = handle(m, str(layer))
        window = add("CONCATENATION", [add("READ_VARIABLE", [variable]), x], "ConcatenationOptions")
        newest = add("SLICE", [window, m.constant(I32([1, 0])), m.constant(I32([2, 16]))])
        m.node("ASSIGN_VARIABLE", [variable, newest], [])
        x = add("SUM", [window, m.constant(I32([0]))], "ReducerOptions", keepDims=True)
    m.outputs([x])
    m.subgraph()
    for layer in range(layers):
        m.node("ASSIGN_VARIABLE", [handle(m, str(layer)), m.constant(np.zeros((2, 16), np.int8), **scales)], [])
    return m.finish()


def test_the_layers_of_a_streaming_model_run_together(backend):
    interpreter, impulse = open_linnet(delay_lines(3), backend), np.arange(-8, 8, dtype=np.int8)[None]
    for turn, response in enumerate([1, 3, 6, 7, 6, 3, 1, 0]):
        expect(interpreter, [impulse * (turn == 0)], impulse * response)
    by_runtime = [step.kernel == "runtime" for step in interpreter.get_steps() if step.subgraph == 0]
    assert [key for key, _ in itertools.groupby(by_runtime)] == [True, False, True]


def test_a_read_stays_behind_an_assignment_and_between_two(backend):
    m = ModelWriter()
    x, reads = m.input([3], F32), []
    for _ in range(3):
        m.node("ASSIGN_VARIABLE", [handle(m, "v"), x := op(m, "ADD", [x, x])], [])
        reads.append(op(m, "READ_VARIABLE", [handle(m, "v")]))
    expect(open_linnet(m.finish(reads), backend), [X], 2 * X, 4 * X, 8 * X)


def test_a_reset_clears_variable_tensors(backend):
    m = ModelWriter()
    identity, state = m.constant(np.eye(3, dtype=F32)), m.tensor([1, 3], F32, isVariable=True)
    inputs = [m.input([1, 3], F32), identity, identity, m.constant(np.zeros(3, F32)), state]
    interpreter = open_linnet(m.finish([op(m, "RNN", inputs, F32, "RNNOptions")]), backend)
    for _ in range(2):
        expect(interpreter, [X[None]], X[None])
        expect(interpreter, [X[None]], 2 * X[None])
        interpreter.reset_all_variables()


def test_old_files_number_their_variables(backend):
    m = ModelWriter()
    x, numbers = m.input([3], F32), [m.constant(I32([number])) for number in range(20)]
    for number in numbers:
        m.node("ASSIGN_VARIABLE", [number, x := op(m, "ADD", [x, m.constant(F32(1))])], [])
    content = m.finish([op(m, "READ_VARIABLE", [number]) for number in numbers])
    expect(open_linnet(content, backend), [X], *[X + 1 + number for number in range(20)])


@pytest.mark.parametrize(
    ("assigned", "message"), [(None, "'v' is read before it has been assigned"), (I32(1), "holds int32")]
)
def test_a_variable_must_hold_what_is_read(backend, assigned, message):
    m = ModelWriter()
    if assigned is not None:
        m.node("ASSIGN_VARIABLE", [handle(m, "v"), m.constant(assigned)], [])
    with pytest.raises(RuntimeError, match=message):
        run(open_linnet(m.finish([op(m, "READ_VARIABLE", [handle(m, "v")])]), backend), [])


def lookup(keys, values, default, filled=True):
    m = ModelWriter()
    types = [schema.TensorType.STRING if a.dtype.kind == "S" else schema.TensorType.INT64 for a in (keys, values)]
    table = m.tensor([1], "resource")
    m.node("HASHTABLE", [], [table], "HashtableOptions", tableId=3, keyDtype=types[0], valueDtype=types[1])
    if filled:
        m.node("HASHTABLE_IMPORT", [table, m.constant(keys), m.constant(values)], [])
    found = op(m, "HASHTABLE_FIND", [table, m.input([2, 3], keys.dtype), m.constant(default)], values.dtype)
    return m.finish([found, op(m, "HASHTABLE_SIZE", [table], np.int64)])


NUMBERS = np.int64([*range(0, 3000, 10), 10])
WORDS = np.array([b"", *[b"word%d" % i for i in range(1, 300)], b"word1"])


@pytest.mark.parametrize(
    ("keys", "values", "default", "missing"),
    [(NUMBERS, WORDS[::-1], [b"?"], 5), (WORDS, NUMBERS[::-1], np.int64([-1]), b"word")],
    ids=["int64 to string", "string to int64"],
)
def test_a_table_finds_the_first_of_equal_keys_or_the_default(backend, keys, values, default, missing):
    content = lookup(keys, values, default)
    queries = np.array([*keys[[0, 1, 2, 150, 299]], missing], keys.dtype).reshape(2, 3)
    expected = np.array([*values[[0, 1, 2, 150, 299]], default[0]]).reshape(2, 3)
    for interpreter in (open_linnet(content, backend), open_litert(content)):
        for _ in range(2):
            found, size = run(interpreter, [queries])
            assert (found.tolist(), size.tolist()) == (expected.tolist(), [300])


def test_a_table_must_be_filled_before_it_is_searched(backend):
    with pytest.raises(RuntimeError, match="table 3 is searched before it has been filled"):
        run(open_linnet(lookup(NUMBERS, WORDS, [b"?"], filled=False), backend), [np.zeros((2, 3), np.int64)])
