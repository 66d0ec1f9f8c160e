"""The inputs of a language model's signatures, other than the cache, and how each follows from a chunk of tokens."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet._model import Model
from linnet._options import OptionValue
from linnet._parts import Part

POSITIONS = ("input_pos", "positions")
TOKENS = ("tokens", "token_ids")
GLOBAL_MASKS = ("mask", "attn_mask", "mask_global", "global_mask")
LOCAL_MASKS = ("local_mask", "mask_local")
_EMBEDDERS = {"embeddings": "tf_lite_embedder", "per_layer_embeddings": "tf_lite_per_layer_embedder"}

_HIDDEN = -0.7  # Of a float mask's largest value, as in LiteRT-LM.


class Chunk(NamedTuple):
    tokens: NDArray[np.int32]
    positions: NDArray[np.int32]


Filler: TypeAlias = Callable[[Chunk], ArrayLike]


class Embedder:
    """A model of its own that looks up one token's embedding."""

    def __init__(self, model: Model) -> None:
        entries = [model.signature(key) for key in model.signatures] or [model]
        fitting = [entry for entry in entries if len(entry.inputs) == len(entry.outputs) == 1]
        if not fitting:
            raise ValueError("the file's embedder has no signature from tokens to embeddings")
        self._lookup = min(fitting, key=lambda entry: sum(port["shape"].prod() for port in entry.inputs.values()))
        (tokens,) = self._lookup.inputs.values()
        self._tokens = np.zeros(tokens["shape"], tokens["dtype"])

    def __call__(self, chunk: Chunk) -> ArrayLike:
        rows = []
        for token in chunk.tokens:
            self._tokens.fill(token)
            rows.append(self._lookup(self._tokens).reshape(self._tokens.size, -1)[0])
        return rows


def open_embedders(
    source: str | os.PathLike[str] | bytes, parts: Iterable[Part], options: Mapping[str, OptionValue]
) -> dict[str, Embedder]:
    """Gives those that the file has, by the inputs that they fill."""
    models = {part.name.lower() for part in parts if part.kind == "model"}
    return {
        name: Embedder(Model(source, strict_shapes=False, **{**options, "part": part, "threads": 1}))
        for name, part in _EMBEDDERS.items()
        if part in models
    }


@dataclass(frozen=True)
class Context:
    """What the inputs depend on besides the chunk."""

    embedders: Mapping[str, Embedder]
    sliding_window: int | None
    cache_dimensions: Collection[int]


def filler(name: str, array: NDArray[Any], length: int, context: Context) -> Filler:
    """Gives the function from a chunk of `length` tokens to the input's elements."""
    if name in TOKENS and array.size == length:
        return lambda chunk: chunk.tokens
    if name in POSITIONS:
        return lambda chunk: chunk.positions
    if name == "param_tensor" and array.size >= 3:
        return lambda chunk: [chunk.positions[0], *[chunk.positions[-1] + 1] * 2, *[0] * (array.size - 3)]
    if name in context.embedders and array.dtype.kind == "f":
        return context.embedders[name]
    if name in GLOBAL_MASKS + LOCAL_MASKS and array.dtype.kind in "bf" and array.shape[-1:] == (array.size // length,):
        width = array.shape[-1]
        visible = _causal(width) if name in GLOBAL_MASKS else _sliding(width, length, context)
        if array.dtype == bool:
            return visible
        shown, hidden = array.dtype.type(0), array.dtype.type(_HIDDEN * np.finfo(array.dtype).max)
        return lambda chunk: np.where(visible(chunk), shown, hidden)
    raise ValueError(f"a chat cannot fill the model's input {name!r}, of {array.dtype} and shape {list(array.shape)}")


def _causal(width: int) -> Filler:
    keys = np.arange(width, dtype=np.int32)
    return lambda chunk: keys <= chunk.positions[:, None]


def _sliding(width: int, length: int, context: Context) -> Filler:
    """A sliding window's cache is a ring: position p lies in slot p modulo its size, which may be the whole cache's.

    The mask covers either the ring with the chunk written into it, or the ring as it was and then the chunk.
    """
    window = context.sliding_window
    if not window:
        raise ValueError("the model has a mask for a sliding window, but the file does not give the window's size")
    chunk_is_in_ring = width in context.cache_dimensions
    slots = np.arange(width if chunk_is_in_ring else width - length, dtype=np.int32)

    def in_slots(newest: int) -> NDArray[Any]:
        """The position that each slot holds, which is negative if it is still empty."""
        return newest - (newest - slots) % len(slots)

    def visible(chunk: Chunk) -> ArrayLike:
        if chunk_is_in_ring:
            keys = in_slots(chunk.positions[-1])
        else:
            keys = np.concatenate([in_slots(chunk.positions[0] - 1), chunk.positions])
        age = chunk.positions[:, None] - keys
        return np.asarray((keys >= 0) & (age >= 0) & (age < window))

    return visible
