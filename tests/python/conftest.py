import contextlib
import functools

import numpy as np
import pytest
from PIL import Image

from command import linnet_command
from delegate_hosts import Host
from emulation import CORES, Puppet, built
from sampling import sample_of_tests

pytest.register_assert_rewrite("agreement")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Tests that were asked for by name all run."""
    if not config.option.keyword and not any("::" in argument for argument in config.args):
        items[:] = sample_of_tests(items)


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


@pytest.fixture
def save(tmp_path):
    """Writes bytes, an array or a picture to a file, and gives its path."""

    def write(name, content, **settings):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, Image.Image):
            content.save(path, **settings)
        else:
            np.save(path, content)
        return path

    return write


@pytest.fixture
def output_of(save, tmp_path):
    """Runs a model's bytes through the command, and gives its first output."""

    def run(model, *words):
        linnet_command("run", save("model.tflite", model), *words, "--output-dir", tmp_path / "new/folder")
        return np.load(tmp_path / "new/folder/out0.npy")

    return run
