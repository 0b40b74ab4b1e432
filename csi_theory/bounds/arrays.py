"""The bounds in floating point, for plots and searches: arrays broadcast, nothing is rounded up.

Args:
    Those of `bounds`, as numbers or arrays; `log_h` too. Their ranges are not checked.

Returns:
    An array, with NaN where nothing is certified. Near a zero margin, trust the exact functions.
"""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csi_theory.bounds import formulas

__all__ = [
    "direct_bound",
    "error",
    "error_average",
    "error_fast",
    "samples",
    "samples_average",
    "samples_fast",
    "samples_lower",
    "worst_erm_failure",
]

Floats = NDArray[np.float64]
_NUMPY = SimpleNamespace(
    real=np.asarray,
    log_class=np.asarray,
    sqrt=np.sqrt,
    ln=np.log,
    decay=lambda x: -np.log1p(-x),
    undecay=lambda x: -np.expm1(-x),
    entropy=lambda p: np.where(p == 0, 0, -p * np.log(p) - (1 - p) * np.log1p(-p)),
)


def samples(noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.samples` for arrays."""
    return _apply(formulas.samples, noise, alpha, delta, log_h)


def error(noise: ArrayLike, n: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.error` for arrays."""
    return _apply(formulas.error, noise, n, delta, log_h)


def samples_fast(noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.samples_fast` for arrays."""
    return _apply(formulas.samples_fast, noise, alpha, delta, log_h)


def error_fast(noise: ArrayLike, n: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.error_fast` for arrays."""
    return _apply(formulas.error_fast, noise, n, delta, log_h)


def samples_average(
    noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike
) -> Floats:
    """`bounds.samples_average` for arrays."""
    n = _apply(formulas.samples_average, noise, alpha, delta, log_h)
    return np.where(_floats(alpha) > 2 * _floats(noise), n, np.nan)


def error_average(noise: ArrayLike, n: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.error_average` for arrays."""
    return _apply(formulas.error_average, noise, n, delta, log_h)


def samples_lower(noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.samples_lower` for arrays."""
    fano = np.where(_floats(alpha) < 0.25, _apply(formulas.fano, noise, alpha, delta, log_h), 0)
    bound = np.maximum(fano, _apply(formulas.le_cam, noise, alpha, delta))
    applies = (bound > 0) & (_floats(delta) <= 0.5) & (_floats(log_h) >= np.log(2))
    return np.where(applies, bound, np.nan)


def direct_bound(m: ArrayLike, eps: ArrayLike, xi: ArrayLike, rounds: ArrayLike) -> Floats:
    """`bounds.direct_bound` for arrays."""
    with np.errstate(all="ignore"):
        parts = _floats(m)
        primitives = parts ** _floats(rounds)
        nodes = np.where(parts == 1, rounds, (primitives - 1) / (parts - 1))
        leaves = np.where(_floats(eps) > 0, primitives * _floats(eps), 0)  # not inf * 0
        return _floats(leaves + np.where(_floats(xi) > 0, nodes * _floats(xi), 0))


def worst_erm_failure(noise: float, n: int, alpha: float, hypotheses: float) -> float:
    """How often ERM with unfavourable ties fails on `n` labels, flipped with chance `noise`.

    The class has `hypotheses` members, and each rival errs independently on a share `alpha`. No
    bound that covers every ERM can accept an n at which this exceeds delta.
    """
    from scipy.stats import binom

    spread = 10 * np.sqrt(n * noise) + 30  # the flips lie this near their mean, all but 1e-20
    flips = np.arange(max(0, int(n * noise - spread)), min(n, int(n * noise + spread)) + 1)
    ties = []
    for w in flips:
        followed = np.arange(w + 1)  # the flipped labels on which a rival errs too
        ties.append(binom.pmf(followed, w, alpha) @ binom.cdf(followed, n - w, alpha))
    log_survival = (hypotheses - 1) * np.log1p(-np.minimum(ties, np.nextafter(1, 0)))
    return float(binom.pmf(flips, n, noise) @ -np.expm1(log_survival))


def _floats(x: ArrayLike) -> Floats:
    return np.asarray(x, dtype=np.float64)


def _apply(formula: Callable[..., Floats], noise: ArrayLike, *rest: ArrayLike) -> Floats:
    rho = np.where(_floats(noise) < 0.5, _floats(noise), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _floats(formula(_NUMPY, rho, *map(_floats, rest)))
