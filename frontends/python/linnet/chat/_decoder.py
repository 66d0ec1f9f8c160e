"""Tokens in, logits out: runs a language model's `prefill` and `decode` signatures on one cache."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linnet._model import Model
from linnet._records import TensorDetails
from linnet._shapes import OPEN
from linnet._tensor_buffer import zeroed_bytes
from linnet.chat._inputs import GLOBAL_MASKS, POSITIONS, Chunk, Context, Embedder, filler

Cache = Mapping[str, NDArray[Any]]

_KEYS = re.compile(r"(^|_)k_")
_KEYS_OR_VALUES = re.compile(r"(^|_)[kv]_")
_OPEN_PREFILL_LENGTH = 128
_RUN_COST = 8  # Reading the weights takes about as long as computing for this many tokens.


class _Signature:
    """A signature with an array for each input. If the file leaves its length open, it takes `open_length` tokens."""

    def __init__(self, model: Model, open_length: int, cache_length: int, cache: Cache, context: Context) -> None:
        self._model, self._cache = model, cache
        ports = {name: details for name, details in model.inputs.items() if name not in cache}
        self.length = int(np.prod(_shape(_first(ports, POSITIONS), open_length)))
        arrays = {}
        for name, port in ports.items():
            shape = _shape(port, self.length)
            if name in GLOBAL_MASKS:
                shape = (*shape[:-1], _shape(port, cache_length)[-1])
            arrays[name] = np.zeros(shape, port["dtype"])
        self._fillers = [(array, filler(name, array, self.length, context)) for name, array in arrays.items()]
        self._inputs = {**arrays, **cache}

    def run(self, tokens: list[int], start: int) -> dict[str, NDArray[Any]]:
        """Fewer tokens than its length are padded. The cache gets the padding too, where later tokens overwrite it."""
        padded = np.array(tokens + [0] * (self.length - len(tokens)), np.int32)
        chunk = Chunk(padded, np.arange(start, start + self.length, dtype=np.int32))
        for array, fill in self._fillers:
            array[...] = np.reshape(fill(chunk), array.shape)
        return self._model.run(self._inputs, out=self._cache)


class Decoder:
    """Keeps the cache, and the list of the tokens that it stands for."""

    def __init__(
        self,
        model: Model,
        embedders: Mapping[str, Embedder],
        max_tokens: int | None = None,
        sliding_window: int | None = None,
        empty_cache_value: int = 0,
    ) -> None:
        decodes = [model.signature(key) for key in model.signatures if key.startswith("decode")]
        decodes = [each for each in decodes if _cache_ports(each) and "logits" in each.outputs]
        if not decodes:
            raise ValueError(f"the model has no signature 'decode' with a cache and logits: it has {model.signatures}")
        decode = max(decodes, key=lambda each: _cache_length(each, max_tokens))
        cache_length = _cache_length(decode, max_tokens)
        self.capacity = min(cache_length, max_tokens or cache_length)

        shapes = _cache_shapes(decode, cache_length)
        self._cache = {name: _zeros(shapes[name], port["dtype"]) for name, port in _cache_ports(decode).items()}
        self._empty_cache_value = empty_cache_value
        # A ring or a recurrent state forgets as it goes, so it can neither go back nor take padding.
        self._can_rewind = all(_KEYS_OR_VALUES.search(name) and cache_length in shapes[name] for name in shapes)
        self._tokens: list[int] = []
        self._needs_clearing = empty_cache_value != 0

        context = Context(embedders, sliding_window, {size for shape in shapes.values() for size in shape[1:]})
        self._decode = _Signature(decode, 1, cache_length, self._cache, context)
        if self._decode.length != 1 or np.dtype(decode.outputs["logits"]["dtype"]).kind != "f":
            raise ValueError("the model's signature 'decode' must take one token, and give float logits")
        prefills = [model.signature(key) for key in model.signatures if key.startswith("prefill")]
        self._signatures = [self._decode] + [
            _Signature(prefill, _OPEN_PREFILL_LENGTH, cache_length, self._cache, context)
            for prefill in prefills
            if _cache_shapes(prefill, cache_length) == shapes
        ]

    def start(self, tokens: list[int]) -> NDArray[np.float32]:
        """Gives the logits that follow a sequence. What the cache holds of its beginning is not computed again."""
        *context, last = tokens
        kept = _common_length(self._tokens, context)
        if self._needs_clearing or (kept < len(self._tokens) and not self._can_rewind):
            self._clear()
        del self._tokens[kept:]
        while (done := len(self._tokens)) < len(context):
            signature = self._cheapest(len(context) - done)
            self._run(signature, context[done : done + signature.length])
        return self.step(last)

    def step(self, token: int) -> NDArray[np.float32]:
        """Adds a token, and gives the logits of the next."""
        return self._run(self._decode, [token])["logits"].reshape(-1).astype(np.float32, copy=False)

    def _cheapest(self, count: int) -> _Signature:
        """The signature with the least cost for each of the next `count` tokens that it takes."""
        # An update that would pass the cache's end is moved back by the model, over tokens that are still needed.
        room = self.capacity - len(self._tokens) if self._can_rewind else count
        fitting = (signature for signature in self._signatures if signature.length <= room)
        return min(fitting, key=lambda signature: (signature.length + _RUN_COST) / min(signature.length, count))

    def _run(self, signature: _Signature, tokens: list[int]) -> dict[str, NDArray[Any]]:
        # Ctrl-C may come between the run and the note of its tokens. That harms only a cache that cannot go back.
        self._needs_clearing = not self._can_rewind
        outputs = signature.run(tokens, len(self._tokens))
        self._tokens += tokens
        self._needs_clearing = False
        return outputs

    def _clear(self) -> None:
        self._needs_clearing, self._tokens = True, []
        for array in self._cache.values():
            array.fill(self._empty_cache_value)
        self._needs_clearing = False


def _first(ports: Mapping[str, TensorDetails], names: Iterable[str]) -> TensorDetails:
    for name in names:
        if name in ports:
            return ports[name]
    raise ValueError(f"a signature of the model has none of the inputs {list(names)}")


def _shape(port: TensorDetails, open_size: int) -> tuple[int, ...]:
    return tuple(open_size if size == OPEN else int(size) for size in port["shape_signature"])


def _zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    return zeroed_bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)


def _cache_ports(signature: Model) -> dict[str, TensorDetails]:
    """The inputs that are outputs too."""
    outputs = signature.outputs
    return {name: port for name, port in signature.inputs.items() if name in outputs}


def _cache_shapes(signature: Model, cache_length: int) -> dict[str, tuple[int, ...]]:
    return {name: _shape(port, cache_length) for name, port in _cache_ports(signature).items()}


def _cache_length(decode: Model, max_tokens: int | None) -> int:
    """A file that leaves it open gets as many positions as its metadata allows."""
    inputs, open_size = decode.inputs, max_tokens or 0
    if inputs.keys() & GLOBAL_MASKS:
        length = _shape(_first(inputs, GLOBAL_MASKS), open_size)[-1]
    else:
        # Keys are [1, positions, heads, depth] or [1, heads, positions, depth], with more positions than heads.
        keys = [shape for name, shape in _cache_shapes(decode, open_size).items() if _KEYS.search(name)]
        length = max((size for shape in keys for size in shape[1:3]), default=open_size)
    if length < 2:
        raise ValueError("neither the model's shapes nor the file's metadata give the length of the cache")
    return length


def _common_length(first: list[int], second: list[int]) -> int:
    differences = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))
