"""Runs the linnet command: the one that LINNET_COMMAND names, or else the one built with the Python package."""

import functools
import importlib.util
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from shared_data import ROOT, missing

SHAPES = ROOT / "examples/shapes"
DEMO_MODEL = SHAPES / "shapes.tflite"
DEMO_ARGUMENTS = [DEMO_MODEL, SHAPES / "star.png", "--labels", SHAPES / "labels.txt"]
DEMO_ARGUMENTS += ["--mean", "127.5", "--std", "127.5"]


def build_folder():
    return Path(importlib.util.find_spec("linnet").origin).parents[2]


@functools.cache
def command_path():
    found = os.environ.get("LINNET_COMMAND") or shutil.which(build_folder() / "linnet") or shutil.which("linnet")
    return found or missing("the linnet command is not built")


def clean_environment():
    """Without what ties a process to this checkout's build."""
    return {
        name: value for name, value in os.environ.items() if name not in ("ASAN_OPTIONS", "LD_PRELOAD", "PYTHONPATH")
    }


def linnet_command(*words, status=0, **keywords):
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
    result = subprocess.run([command_path(), *map(str, words)], text=True, env=clean_environment(), **keywords)
    assert result.returncode == status, result.stderr
    return result


def report_of(*words, **keywords):
    return json.loads(linnet_command(*words, "--json", **keywords).stdout)


def error_of(*words):
    """The one line with which a bad model or input must be refused."""
    result = linnet_command(*words, status=1)
    assert result.stdout == ""
    *remarks, line = result.stderr.splitlines()
    assert line.startswith("linnet: error: ")
    assert all(remark.startswith("linnet: ") and "error" not in remark for remark in remarks)
    return line


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
