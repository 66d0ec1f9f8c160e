import contextlib

import pytest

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
