"""The records that an interpreter hands out. Later releases may add fields."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray


class QuantizationParameters(TypedDict):
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int32]
    quantized_dimension: int
    block_size: int


class TensorDetails(TypedDict):
    """A tensor, described with LiteRT's keys."""

    name: str
    index: int
    shape: NDArray[np.int32]
    shape_signature: NDArray[np.int32]
    dtype: type[np.generic]
    quantization: tuple[float, int]
    quantization_parameters: QuantizationParameters
    sparsity_parameters: dict[str, Any]


@dataclass(frozen=True)
class Node:
    """An operator in the file, with the indices of its tensors; -1 is an omitted input."""

    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Step:
    """One piece of work in a run, and where it was placed."""

    backend: str
    kernel: str
    fallback: str | None
    """Why the preferred backend did not take it."""
    subgraph: int
    nodes: tuple[int, ...]
    """The file's nodes that it computes."""
    multiply_adds: int
    bytes: int
    nanoseconds: int
    """Its time in the last run, with the `profile` option."""
    integer: bool
    """Whether the multiply-adds are on integers."""


@dataclass(frozen=True)
class ProgramInfo:
    """How a model was compiled, and the bytes that it holds now."""

    isa: str
    threads: int
    memory_used: int
    precision: str


@dataclass(frozen=True)
class Normalization:
    """An input expects `(value - mean) / std`. Each has one element, or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class Option:
    """A row of the library's option table."""

    name: str
    type: str
    default: str
    help: str
