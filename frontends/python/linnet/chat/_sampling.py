"""Chooses the next token from the logits."""

import math
import operator
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Sampling:
    """None is a setting that has not been made."""

    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None and not 0 <= self.temperature < math.inf:
            raise ValueError(f"the temperature must be 0 or more, and finite, but is {self.temperature}")
        if self.top_k is not None and operator.index(self.top_k) < 1:
            raise ValueError(f"top_k must be 1 or more, but is {self.top_k}")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must be above 0 and at most 1, but is {self.top_p}")
        if self.seed is not None and operator.index(self.seed) < 0:
            raise ValueError(f"the seed must be 0 or more, but is {self.seed}")

    def over(self, defaults: "Sampling") -> "Sampling":
        """Fills in what is not set. To ask for top-k or top-p is to ask for sampling, even if the default is greedy."""
        if self.top_k or self.top_p:
            defaults = replace(defaults, temperature=defaults.temperature or 1)
        return replace(defaults, **{name: value for name, value in asdict(self).items() if value is not None})


class Sampler:
    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._random = np.random.default_rng(settings.seed)

    def choose(self, logits: NDArray[np.float32]) -> int:
        temperature, top_k, top_p = self._settings.temperature, self._settings.top_k, self._settings.top_p
        best = int(logits.argmax())  # A NaN counts as the largest.
        if not math.isfinite(logits[best]):
            raise RuntimeError(f"the model's logits hold {logits[best]}, so it cannot choose a token")
        if not temperature:
            return best

        tokens = _largest(logits, top_k) if top_k and top_k < len(logits) else np.arange(len(logits))
        with np.errstate(over="ignore"):  # A tiny temperature gives -inf, which is right.
            weights = np.exp((logits[tokens] - logits[best]).astype(np.float64) / temperature)
        if top_p and top_p < 1:
            kept = _nucleus(weights, top_p)
            tokens, weights = tokens[kept], weights[kept]
        bounds = weights.cumsum()
        return int(tokens[bounds.searchsorted(self._random.random() * bounds[-1], side="right")])


def _largest(logits: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """In an order that, unlike a partition's, is the same on every processor."""
    candidates = np.flatnonzero(logits >= np.partition(logits, -count)[-count])
    return candidates[np.argsort(-logits[candidates], kind="stable")[:count]]


def _nucleus(weights: NDArray[np.float64], share: float) -> NDArray[np.intp]:
    """The fewest weights that make up the share of the total."""
    total = weights.sum()
    # Smaller weights cannot add up to the rest, so they need no sorting. That is most of a vocabulary.
    candidates = np.flatnonzero(weights >= (1 - share) * total / len(weights))
    ranked = candidates[np.argsort(-weights[candidates], kind="stable")]
    return ranked[: weights[ranked].cumsum().searchsorted(share * total) + 1]
