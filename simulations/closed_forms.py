"""What the ridge simulation should give: exactly without retraining, and roughly with it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.stats import binom, norm

from csi_theory.bounds.arrays import Floats
from simulations.bitsum import AddSums


def direct_accuracy(size: int, eps: float) -> float:
    """The chance that flipping each of `size` bits with probability `eps` keeps the sum's sign."""
    plus = np.arange(size + 1)[:, None]
    kept = np.arange(size + 1)[None, :]  # of the pluses; enough minuses must then be flipped
    needed = (size + 1) // 2 - kept
    seen_positive = binom.pmf(kept, plus, 1 - eps) * binom.sf(needed - 1, size - plus, eps)
    positive = seen_positive.sum(axis=1, keepdims=True)
    right = np.where(2 * plus >= size, positive, 1 - positive)
    return float((binom.pmf(plus, size, 0.5) * right).sum())


def predicted_accuracies(
    sizes: Sequence[int], eps: float, examples: int, rule: AddSums
) -> Iterator[float | None]:
    """The accuracy after each round that follows the seed's size `sizes[0]`.

    An approximation: it follows the weights' second moment E[w w'] under least squares with
    Gaussian inputs and no penalty. None where that is infinite, at `examples` <= size + 1.
    """
    moment = None
    for old, new in pairwise(sizes):
        if examples <= new + 1:
            yield None
            continue
        if moment is None:
            fitted = np.full((new, new), (1 - 2 * eps) ** 2)
            residual = 4 * eps * (1 - eps) * new
        else:
            offsets = offset_chances(rule, old, new)
            fitted = offsets @ moment @ offsets.T
            residual = (offsets @ moment.diagonal()).sum() - fitted.trace()
        moment = fitted + residual / (examples - new - 1) * np.eye(new)
        yield _sign_accuracy(new, spread=new * moment.trace() / moment.sum() - 1)


def offset_chances(rule: AddSums, old: int, new: int) -> Floats:
    """Entry (i, j) is the chance that position i of a string is position j of its piece."""
    chances = np.zeros((new, old))
    starts = np.eye(1, new + 1)[0]
    for parts in range(rule.parts, 0, -1):
        ends = np.zeros(new + 1)
        for start in np.flatnonzero(starts).tolist():
            lengths = np.array(rule.lengths(new - start, parts, old))
            share = starts[start] / len(lengths)
            ends[start + lengths] += share
            inside = np.arange(lengths[-1])
            longer = len(lengths) - np.searchsorted(lengths, inside, side="right")
            chances[start + inside, inside] += share * longer
        starts = ends
    return chances


def _sign_accuracy(size: int, spread: float) -> float:
    """How often weights whose variance is `spread` times their squared mean get the sign right."""
    plus = np.arange(size + 1)
    sums = 2 * plus - size
    variance = spread * (size**2 - sums**2) / (size - 1)
    right = norm.cdf(abs(sums) / np.sqrt(np.maximum(variance, 1e-12)))
    return float(binom.pmf(plus, size, 0.5) @ right)
