"""Runs a test on each backend, the OpenCL one too, and makes sure of who did the work."""

import functools

import pytest

from command import report_of
from engines import open_linnet, run
from shared_data import missing

# A driver's compiler takes long, and all the more under a sanitizer.
OPENCL = pytest.param("opencl", marks=pytest.mark.heavy)
every_backend = pytest.mark.parametrize("backend", ["reference", "cpu", OPENCL])


@functools.cache
def _opencl_problem():
    return report_of("devices")["opencl_problem"]


def require(backend):
    if backend == "opencl" and _opencl_problem():
        missing(_opencl_problem())


def run_on(backend, content, inputs, may_decline=False):
    """The outputs of one run. Unless the backend may decline, it must have computed every node itself."""
    require(backend)
    interpreter = open_linnet(content, backend, cache_dir="none")
    outputs = run(interpreter, inputs)
    assert may_decline or {step.backend for step in interpreter.get_steps()} == {backend}
    return outputs
