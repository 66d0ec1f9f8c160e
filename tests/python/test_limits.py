"""The promises of docs/limits.md. Nothing is timed: without them, the cases would not end, or not fail."""

import re
import resource
import subprocess

import numpy as np
import pytest

from command import clean_environment, command_path
from engines import BACKENDS, open_linnet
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


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("constant", [False, True], ids=["at the run", "at the load"])
@pytest.mark.parametrize("make", [convolution, pool, product, response, long_sum])
def test_the_timeout_stops_a_single_long_node(make, constant, backend):
    model = ModelWriter()
    op, operands, table, options = make(model, constant)
    result = model.tensor([], np.float32)
    model.node(op, operands, [result], table, **options)
    with pytest.raises(RuntimeError, match="timeout_ms"):
        interpreter = open_linnet(model.finish([result]), backend, timeout_ms=20, threads=1)
        interpreter.allocate_tensors()
        interpreter.invoke()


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
