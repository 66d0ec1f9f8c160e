"""Opening a model, for both of the package's interfaces."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linnet import _options, _tensors
from linnet._native import Session


class Entry(NamedTuple):
    """A way into a model. Its inputs and outputs are names with tensor indices."""

    key: str
    subgraph: int
    inputs: list[tuple[str, int]]
    outputs: list[tuple[str, int]]


def open_session(source: str | bytes | bytearray | memoryview, options: Mapping[str, _options.OptionValue]) -> Session:
    """Opens a path, or a model's content. Content that is not `bytes` is copied, since its owner could change it."""
    given = os.fsencode(source) if isinstance(source, str | bytes) else bytes(memoryview(source))
    settings = _options.as_settings(options)
    return Session(given, isinstance(source, str), settings, _options.log, np.empty, _tensors.PLAIN_DTYPES)


def entries(session: Session) -> list[Entry]:
    """The main entry, then the file's signatures."""
    return [Entry(*entry) for entry in session.signatures()]
