import contextlib
import functools

import pytest

from delegate_hosts import Host
from emulation import CORES, Puppet, built

pytest.register_assert_rewrite("agreement")


@pytest.fixture(scope="session")
def puppet_of():
    """Gives the emulated process for a core's name, and starts each once."""
    with contextlib.ExitStack() as stack:
        started = {}

        def find(name):
            if name not in started:
                built(CORES[name].preset, "linnet_puppet")
                started[name] = stack.enter_context(Puppet(CORES[name]))
            return started[name]

        yield find


@pytest.fixture(scope="session")
def host_named():
    """Gives the process of a TFLite host, and starts each once."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda name: stack.enter_context(Host(name)))


@pytest.fixture(params=["litert", pytest.param("tflite-runtime", marks=pytest.mark.outside)])
def host(request, host_named):
    return host_named(request.param)
