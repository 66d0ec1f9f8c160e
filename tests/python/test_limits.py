"""The promises of docs/limits.md. Nothing is timed: without them, the cases would not end, or not fail."""

import re
import resource
import subprocess

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from command import clean_environment, command_path
from engines import BACKENDS, open_linnet, run
from tflite_file import ModelWriter


def filled(model, shape, constant):
    """A large tensor from a small file."""
    if not constant:
        return model.input(shape, np.float32)
    result = model.tensor(shape, np.float32)
    model.node("FILL", [model.constant(np.int32(shape)), model.constant(np.float32(1))], [result])
    return result


def convolution(model, constant):
    operands = [filled(model, [1, 600, 600, 8], constant), filled(model, [64, 40, 40, 8], constant)]
    return "CONV_2D", operands, "Conv2DOptions", {"strideH": 1, "strideW": 1}


def pool(model, constant):
    window = {"strideH": 1, "strideW": 1, "filterHeight": 900, "filterWidth": 900}
    return "AVERAGE_POOL_2D", [filled(model, [1, 1000, 1000, 1], constant)], "Pool2DOptions", window


def product(model, constant):
    operands = [filled(model, [2, 1, 1, 2000, 1500], constant), filled(model, [1, 1, 1, 1500, 2000], constant)]
    return "BATCH_MATMUL", operands, "BatchMatMulOptions", {}


def response(model, constant):
    options = {"radius": 10**6, "bias": 1}
    return (
        "LOCAL_RESPONSE_NORMALIZATION",
        [filled(model, [1, 1, 1, 10**6], constant)],
        "LocalResponseNormalizationOptions",
        options,
    )


def long_sum(model, constant):
    return "ADD_N", [filled(model, [10**7], constant)] * 10**5, "AddNOptions", {}


def empty_parts(model, constant):
    parts = [filled(model, [10**6, 1], constant), *[filled(model, [10**6, 0], constant)] * 10**5]
    return "CONCATENATION", parts, "ConcatenationOptions", {"axis": 1}


def empty_picture(model, constant):
    size, operands = model.constant(np.int32([1, 1, 10**6, 1])), [[1, 1, 10**6 + 1, 1], [1, 1, 0, 1]]
    options = {"padding": 1, "strideH": 1, "strideW": 1}
    return "TRANSPOSE_CONV", [size, *(filled(model, s, constant) for s in operands)], "TransposeConvOptions", options


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("constant", [False, True], ids=["at the run", "at the load"])
@pytest.mark.parametrize("make", [convolution, pool, product, response, long_sum, empty_parts, empty_picture])
def test_the_timeout_stops_a_single_long_node(make, constant, backend):
    model = ModelWriter()
    op, operands, table, options = make(model, constant)
    result = model.tensor([], np.float32)
    model.node(op, operands, [result], table, **options)
    assert_stopped(model.finish([result]), backend)


def assert_stopped(content, backend="cpu"):
    with pytest.raises(RuntimeError, match="timeout_ms"):
        interpreter = open_linnet(content, backend, timeout_ms=20, threads=1)
        interpreter.allocate_tensors()
        interpreter.invoke()


def counted(model, count):
    numbers = model.tensor([], np.int32)
    model.node("RANGE", [model.constant(np.int32(0)), count, model.constant(np.int32(1))], [numbers])
    return numbers


def greatest_around(model, numbers):
    """It takes quadratic time."""
    floats, row, result = (model.tensor([], np.float32) for _ in range(3))
    model.node("CAST", [numbers], [floats])
    model.node("RESHAPE", [floats, model.constant(np.int32([1, 1, -1, 1]))], [row])
    model.node("MAX_POOL_2D", [row], [result], "Pool2DOptions", strideH=1, strideW=1, filterHeight=1, filterWidth=10**6)
    return result


def test_the_timeout_stops_a_sort():
    model = ModelWriter()
    count = model.constant(np.int32(10**6))
    results = [model.tensor([], np.int32), model.tensor([], np.int32)]
    model.node("TOPK_V2", [model.input([10**6], np.int32), count], results)
    assert_stopped(model.finish(results))


def test_many_distinct_values_are_found_in_linear_time():
    model, values = ModelWriter(), np.random.default_rng(1).permutation(2 * 10**6).astype(np.int32)
    results = [model.tensor([], np.int32), model.tensor([], np.int32)]
    model.node("UNIQUE", [model.input(values.shape, np.int32)], results, "UniqueOptions", idxOutType=2)
    distinct, places = run(open_linnet(model.finish(results)), [values])
    assert np.array_equal(distinct, values) and np.array_equal(places, np.arange(values.size))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_split_into_many_parts_finds_each(backend):
    model, sizes = ModelWriter(), np.arange(5000, dtype=np.int32) % 3
    x, parts = np.arange(sizes.sum(), dtype=np.float32), [model.tensor([], np.float32) for _ in sizes]
    expected = np.split(x, np.cumsum(sizes)[:-1])
    sizes[2000] = -1
    operands = [model.input(x.shape, np.float32), model.constant(sizes), model.constant(np.int32(0))]
    model.node("SPLIT_V", operands, parts, "SplitVOptions", numSplits=len(parts))
    found = run(open_linnet(model.finish(parts[::500]), backend), [x])
    assert [part.tolist() for part in found] == [part.tolist() for part in expected[::500]]


def test_the_timeout_stops_a_walk_over_empty_indices():
    model = ModelWriter()
    result, one = model.tensor([], np.float32), model.input([], np.float32)
    operands = [model.input([2**31 - 1, 0], np.int32), model.constant(np.int32([])), one, one]
    model.node("SPARSE_TO_DENSE", operands, [result])
    assert_stopped(model.finish([result]))


def test_the_timeout_stops_a_projection_of_empty_items():
    model = ModelWriter()
    result, operands = (
        model.tensor([], np.int32),
        [model.input([1000, 32], np.float32), model.input([2**31 - 1, 0], np.float32)],
    )
    model.node("LSH_PROJECTION", operands, [result], "LSHProjectionOptions", type=2)
    assert_stopped(model.finish([result]))


def test_the_timeout_stops_a_search_for_words_among_blanks():
    model = ModelWriter()
    result, sentence = model.tensor([], "string"), model.constant(np.array([b"a " * 30 + b" " * 10**7], object))
    model.node(
        "SKIP_GRAM", [sentence], [result], "SkipGramOptions", ngramSize=30, maxSkipSize=30, includeAllNgrams=True
    )
    assert_stopped(model.finish([result]))


def test_the_timeout_stops_the_measuring_of_strings():
    model = ModelWriter()
    operands = [model.constant(np.int32([5 * 10**8])), model.constant(np.array(b"", object))]
    results = [model.tensor([], "string") for _ in range(2000)]
    for result in results:
        model.node("FILL", operands, [result])
    with pytest.raises(RuntimeError, match="timeout_ms"):
        open_linnet(model.finish(results), timeout_ms=20, memory_limit="64M").allocate_tensors()


def test_many_signatures_of_a_wide_subgraph_are_refused():
    model = ModelWriter()
    model.outputs([model.input([1], np.float32)] * 10**5)
    model.model.signatureDefs = [schema.SignatureDefT()] * 2000
    with pytest.raises(ValueError, match="over and over"):
        open_linnet(model.finish())


def colliding_keys(count):
    """Undoes ln_hash for hashes that all pick the first of 2 * count + 1 buckets."""
    inverse = np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))
    keys = np.arange(count, dtype=np.uint64) * np.uint64(2 * count + 1)
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(32)) * inverse
    return keys.view(np.int64)


def test_the_timeout_stops_a_table_whose_keys_collide():
    model, keys = ModelWriter(), colliding_keys(10**5)
    table, size = model.tensor([1], "resource"), model.tensor([1], np.int64)
    model.node("HASHTABLE", [], [table], "HashtableOptions", keyDtype=4, valueDtype=5)
    model.node("HASHTABLE_IMPORT", [table, model.constant(keys), model.input(keys.shape, "string")], [])
    model.node("HASHTABLE_SIZE", [table], [size])
    with pytest.raises(RuntimeError, match=r"HASHTABLE_IMPORT.*timeout_ms"):
        interpreter = open_linnet(model.finish([size]), timeout_ms=500)
        interpreter.allocate_tensors()
        interpreter.invoke()


def test_a_prepare_that_is_stopped_keeps_the_new_shapes():
    model = ModelWriter()
    x, shape, count = model.input([3], np.int8), model.tensor([], np.int32), model.tensor([], np.int32)
    model.node("SHAPE", [x], [shape], "ShapeOptions", outType=2)
    model.node("RESHAPE", [shape, model.constant(np.int32([]))], [count])
    interpreter = open_linnet(model.finish([greatest_around(model, counted(model, count))]), timeout_ms=500)
    interpreter.allocate_tensors()
    interpreter.resize_tensor_input(x, [10**6])
    with pytest.raises(RuntimeError, match="timeout_ms"):
        interpreter.allocate_tensors()
    assert interpreter.get_input_details()[0]["shape"].tolist() == [10**6]
    assert run(interpreter, [np.zeros(4, np.int8)])[0].ravel().tolist() == [3, 3, 3, 3]


def terabyte():
    model = ModelWriter()
    x, y = model.input([2**14, 2**14, 2**10], np.float32), model.tensor([], np.float32)
    model.node("NEG", [x], [y])
    return model.finish([y])


def nested(depth, last_callee):
    model = ModelWriter()
    for level in range(depth):
        flag, result = model.input([], np.bool_), model.tensor([], np.bool_)
        callee = level + 1 if level + 1 < depth else last_callee
        model.node("IF", [flag, flag], [result], "IfOptions", thenSubgraphIndex=callee, elseSubgraphIndex=callee)
        model.outputs([result])
        model.subgraph()
    return model.finish([model.input([], np.bool_)])


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.heavy  # A sanitizer cannot start under the cap.
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (terabyte, "elements|memory"),
        (lambda: nested(3, 0), "runs itself"),
        (lambda: nested(2000, 2000), "nested more than"),
    ],
)
def test_absurd_files_are_refused_within_a_gigabyte_and_a_second_of_work(make, message, tmp_path):
    (path := tmp_path / "absurd.tflite").write_bytes(make())
    result = subprocess.run(
        [command_path(), "run", path], env=clean_environment(), preexec_fn=capped, capture_output=True, text=True
    )
    assert result.returncode == 1 and re.search(message, result.stderr), result.stderr
