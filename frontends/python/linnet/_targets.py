"""The argument `out`: arrays of the caller's that a run writes its outputs into."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Targets: TypeAlias = tuple[NDArray[Any] | None, ...]


def run_into(
    out: Mapping[str, NDArray[Any]], outputs: Mapping[str, int], run: Callable[[Targets], Sequence[NDArray[Any]]]
) -> dict[str, NDArray[Any]]:
    """`run` takes an array or None for each distinct tensor among the `outputs`, and gives an array for each name."""
    targets: dict[int, NDArray[Any] | None] = dict.fromkeys(outputs.values())
    for name, array in out.items():
        if name not in outputs:
            raise ValueError(f"`out` names {name!r}, but the outputs are {list(outputs)}")
        if not isinstance(array, np.ndarray):
            raise ValueError(f"`out` needs a NumPy array for {name!r}, not {type(array).__name__}")
        targets[outputs[name]] = array
    results = dict(zip(outputs, run(tuple(targets.values())), strict=True))
    for name, array in out.items():
        if (result := results[name]) is not array:  # The run could not write there, as when its size depends on data.
            if (array.dtype, array.shape) != (result.dtype, result.shape):
                raise ValueError(
                    f"output {name!r} is {result.dtype} {list(result.shape)}, "
                    f"but its array in `out` is {array.dtype} {list(array.shape)}"
                )
            array[...] = result
            results[name] = array
    return results
