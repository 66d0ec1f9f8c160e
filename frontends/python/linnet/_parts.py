"""The parts of a .litertlm or .task file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from linnet._native import Session


@dataclass(frozen=True)
class Part:
    """A model, a tokenizer or another piece of a .litertlm or .task file. It keeps the file open."""

    kind: str
    """One of model, weights, sentencepiece, hf_tokenizer, llm_metadata, executor_metadata, llm_parameters and data."""
    name: str
    """For a model, what the option `part` takes. Other kinds may have an empty one."""
    size: int
    _read: Callable[[], bytes] = field(repr=False, compare=False)

    def read(self) -> bytes:
        """Gives its bytes as they are stored. Raises OSError if the file has changed since it was opened."""
        return self._read()


def list_parts(session: Session) -> list[Part]:
    return [Part(*shown, partial(session.read_part, index)) for index, shown in enumerate(session.parts())]
