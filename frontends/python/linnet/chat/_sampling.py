"""Chooses the next token from the logits."""

import math
import operator
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

# A sort or a running sum over a whole vocabulary takes a tenth of a small model's step. Going by groups avoids both.
_GROUP = 256
_FLOAT32 = np.finfo(np.float32)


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
        self._temperature = min(max(settings.temperature or 0, float(_FLOAT32.tiny)), float(_FLOAT32.max))
        self._random = np.random.default_rng(settings.seed)

    def choose(self, logits: NDArray[np.float32]) -> int:
        best = int(logits.argmax())  # A NaN counts as the largest.
        if not math.isfinite(logits[best]):
            raise RuntimeError(f"the model's logits hold {logits[best]}, so it cannot choose a token")
        if not self._settings.temperature:
            return best
        if not self._settings.top_k:
            return self._choose_among(logits, logits[best])
        tokens = _largest(logits, self._settings.top_k)
        return int(tokens[self._choose_among(logits[tokens], logits[best])])

    def _choose_among(self, logits: NDArray[np.float32], largest: np.float32) -> int:
        with np.errstate(over="ignore", under="ignore"):  # Either gives a weight of 0, which is right.
            weights = np.exp((logits - largest) / self._temperature)
        if self._settings.top_p is None or self._settings.top_p == 1:
            start = _GROUP * self._draw(np.add.reduceat(weights, np.arange(0, len(weights), _GROUP)))
            return start + self._draw(weights[start : start + _GROUP])
        kept = _nucleus(weights, self._settings.top_p)
        return int(kept[self._draw(weights[kept])])

    def _draw(self, weights: NDArray[np.float32]) -> int:
        bounds = weights.cumsum(dtype=np.float64)
        return int(bounds.searchsorted(self._random.random() * bounds[-1], side="right"))


def _ranked(values: NDArray[np.float32], least: float) -> NDArray[np.intp]:
    """The places of the values from `least` up, with the largest first."""
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")]


def _largest(logits: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    groups = max(count, _GROUP)
    if len(logits) < groups:
        return _ranked(logits, -math.inf)[:count]
    # The `count` largest of the groups' maxima are that many logits, so none below them is needed.
    maxima = logits[: len(logits) // groups * groups].reshape(-1, groups).max(axis=0)
    return _ranked(logits, np.sort(maxima)[-count])[:count]


def _nucleus(weights: NDArray[np.float32], share: float) -> NDArray[np.intp]:
    """The fewest weights that make up the share of the total."""
    total = float(weights.sum())
    ranked = _ranked(weights, (1 - share) * total / len(weights))  # Smaller ones cannot add up to the rest.
    return ranked[: weights[ranked].cumsum(dtype=np.float64).searchsorted(share * total) + 1]
