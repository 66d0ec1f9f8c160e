"""Where a run writes its outputs: into the arrays of the argument `out`, or into recycled or new ones."""

import collections
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linnet._shapes import Shape


class _Loan:
    """The base of an array, which hands the memory back once the array and all its views are gone."""

    def __init__(self, memory: NDArray[Any], give_back: Callable[[NDArray[Any]], None]) -> None:
        self.__array_interface__ = memory.__array_interface__
        self._memory, self._give_back = memory, give_back

    def __del__(self) -> None:
        self._give_back(self._memory)


class Recycler:
    """Makes a state's new array in the memory of one that the program has dropped, which has nearly its values."""

    def __init__(self) -> None:
        self._spare: collections.deque[NDArray[Any]] = collections.deque(maxlen=1)

    def __call__(self, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
        memory = self._spare.pop() if self._spare else None
        if memory is None or (memory.shape, memory.dtype) != (shape, dtype):
            memory = np.zeros(shape, dtype)
        return np.asarray(_Loan(memory, self._spare.append))


Targets: TypeAlias = dict[int, NDArray[Any] | Recycler]  # By tensor index.


def new_recyclers() -> dict[str, Recycler]:
    """By the name of a state, which is an input and an output of one name. A model's signatures share them."""
    return collections.defaultdict(Recycler)


def by_tensor(out: Mapping[str, NDArray[Any]], outputs: Mapping[str, int]) -> Targets:
    for name, array in out.items():
        if name not in outputs:
            raise ValueError(f"`out` names {name!r}, but the outputs are {list(outputs)}")
        if not isinstance(array, np.ndarray):
            raise ValueError(f"`out` needs a NumPy array for {name!r}, not {type(array).__name__}")
    return {outputs[name]: array for name, array in out.items()}


def deliver(results: dict[str, NDArray[Any]], out: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Copies what the run could not write in place, such as an output whose size depends on data."""
    for name, array in out.items():
        if (result := results[name]) is not array:
            if (array.dtype, array.shape) != (result.dtype, result.shape):
                raise ValueError(
                    f"output {name!r} is {result.dtype} {list(result.shape)}, "
                    f"but its array in `out` is {array.dtype} {list(array.shape)}"
                )
            array[...] = result
    return results | dict(out)
