"""The argument `out`: arrays of the caller's that a run writes its outputs into."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# By tensor index: the array to fill, a function like np.empty that makes one, or None for np.empty itself.
Targets: TypeAlias = dict[int, NDArray[Any] | Callable[..., NDArray[Any]] | None]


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
