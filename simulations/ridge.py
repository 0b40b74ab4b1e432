"""Figure 5's two models of a string's sum: the noisy seed, and ridge regression."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from csi_theory.bounds.arrays import Floats
from csi_theory.core.contract import Progress

Bits = NDArray[np.int8]  # a row of ±1 for each string


def as_bits(strings: Sequence[str]) -> Bits:
    """Shorter strings are padded with zeros."""
    characters = np.array(strings, dtype="S").view(np.int8).reshape(len(strings), -1)
    return np.asarray(np.subtract(characters == ord("+"), characters == ord("-"), dtype=np.int8))


class NoisySeed:
    """Flips each bit with probability `eps`, afresh at every query, and sums what it sees."""

    def __init__(self, eps: float, rng: np.random.Generator) -> None:
        self.eps, self.rng = eps, rng

    def sums(self, bits: Bits) -> Floats:
        seen = np.where(self.rng.random(bits.shape) < self.eps, -bits, bits)
        return np.asarray(seen.sum(axis=1), dtype=np.float64)

    def predict(self, problems: Sequence[str]) -> list[float]:
        return list(self.sums(as_bits(problems)).tolist())


class RidgeLearner:
    """A weight for each position, and no intercept. A shorter string uses the first weights."""

    def __init__(self, penalty: float = 1.0) -> None:
        self.penalty = penalty
        self.weights: Floats = np.zeros(0)

    def sums(self, bits: Bits) -> Floats:
        return bits @ self.weights[: bits.shape[1]]

    def predict(self, problems: Sequence[str]) -> list[float | None]:
        """None for a string longer than those last fitted."""
        known = len(self.weights)
        sums = self.sums(as_bits(problems)[:, :known]).tolist()
        return [total if len(x) <= known else None for x, total in zip(problems, sums, strict=True)]

    def fit(self, rounds: Sequence[Sequence[tuple[str, float]]]) -> Iterator[Progress]:
        """Fit the newest round alone: it is the only one with every position."""
        strings, sums = zip(*rounds[-1], strict=True)
        model = Ridge(self.penalty, fit_intercept=False)
        self.weights = model.fit(as_bits(strings).astype(np.float64), np.array(sums)).coef_
        yield Progress(1, 1)
