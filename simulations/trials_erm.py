"""Empirical risk minimisation over small finite classes, many trials at once.

Inputs are uniform on `POINTS` points and the target labels each of them 0. So a class is a table,
hypotheses by points, that holds 1 wherever a hypothesis is wrong.
"""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from csi_theory.bounds.arrays import Floats

POINTS = 1000
HYPOTHESES = 1000

Table = NDArray[np.float32]


def rivals(alpha: Fraction, rng: np.random.Generator, shared: int = 0) -> Table:
    """A hard class: the target, and rivals that each err on a random set just heavier than alpha.

    As far as its size allows, each set begins with the first `shared` points.
    """
    order = rng.random((HYPOTHESES, POINTS))
    order[:, :shared] -= 1
    rank = int(alpha * POINTS)
    cutoff = np.partition(order, rank, axis=1)[:, [rank]]
    table: Table = (order <= cutoff).astype(np.float32)
    table[0] = 0
    return table


def thresholds() -> Table:
    """An easy class: every threshold on a line, with the target in the middle."""
    labels = np.arange(POINTS) >= np.arange(HYPOTHESES)[:, None]
    return np.asarray(labels != labels[HYPOTHESES // 2], dtype=np.float32)


def erm_errors(table: Table, noise: Floats, n: int, rng: np.random.Generator) -> Floats:
    """The true error of ERM in each trial. `noise[trial, point]` is the chance of a wrong label.

    Ties go to the worst hypothesis, since the bounds claim to cover every ERM.
    """
    seen = rng.multinomial(n, np.full(POINTS, 1 / POINTS), size=len(noise))
    wrong = rng.binomial(seen, noise)
    # Beyond the target's own, a hypothesis gains a mistake for each right label that it
    # contradicts and loses one for each wrong label that it follows. float32 counts to 2^24.
    mistakes = (seen - 2 * wrong).astype(np.float32) @ table.T
    errors = table.sum(axis=1).astype(np.float64) / POINTS
    best = mistakes == mistakes.min(axis=1, keepdims=True)
    return np.asarray(np.where(best, errors, 0).max(axis=1))


def parity_error(part_error: Floats, m: int) -> Floats:
    """How often the parity of m answers is wrong, when each is wrong independently."""
    return (1 - (1 - 2 * part_error) ** m) / 2
