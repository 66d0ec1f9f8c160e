"""The folder of models, pictures and conformance cases that LINNET_TEST_DATA names."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("LINNET_TEST_DATA") or ROOT.parent / "shared").resolve()


def missing(what):
    """Skips the test, except in CI, where nothing may be missing."""
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        pytest.fail(what)
    pytest.skip(what)


def shared(relative):
    """The path of a file in the test data."""
    path = SHARED / relative
    if not path.exists():
        missing(f"{path} does not exist; set LINNET_TEST_DATA to the test data")
    return path


def or_placeholder(cases):
    """An empty parameter list would skip a test even in CI, so give it one case, which calls `shared`."""
    return cases or ["no-test-data"]
