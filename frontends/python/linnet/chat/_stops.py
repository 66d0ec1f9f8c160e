"""Ends a reply at one of the file's stops, which are sequences of tokens or texts."""

from collections.abc import Collection, Iterable, Iterator
from typing import Generic, TypeVar

_Run = TypeVar("_Run", str, tuple[int, ...])


class Stops(Generic[_Run]):
    def __init__(self, stops: Collection[_Run]) -> None:
        self._stops: set[_Run] = {stop for stop in stops if stop}
        self.found = False
        """Whether the stream had a stop."""

    def cut(self, stream: Iterable[_Run]) -> Iterator[_Run]:
        """Gives the stream up to its first stop. What may be the beginning of one waits until that is settled."""
        held: _Run | None = None
        for run in stream:
            held = run if held is None else held + run
            if (start := self._find_whole(held)) is not None:
                self.found, held = True, held[:start]
                break
            start = self._find_beginning(held)
            if start:
                yield held[:start]
            held = held[start:]
        if held:
            yield held

    def _find_whole(self, run: _Run) -> int | None:
        """Finds the shortest of the stops that end first.

        Exporters list each stop again behind a comma, a question mark and so on, and those belong to the reply.
        """
        found = [
            (start + len(stop), len(stop))
            for stop in self._stops
            for start in range(len(run) - len(stop) + 1)
            if run[start : start + len(stop)] == stop
        ]
        if not found:
            return None
        end, length = min(found)
        return end - length

    def _find_beginning(self, run: _Run) -> int:
        for start in range(len(run)):
            tail = run[start:]
            if any(stop[: len(tail)] == tail for stop in self._stops):
                return start
        return len(run)
