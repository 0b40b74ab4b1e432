"""The bounds in floating point, for plots and searches: arrays broadcast, nothing is rounded up.

`log_h` is a float, and NaN marks where nothing is certified. Near a zero margin, trust the exact
functions instead.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
quiet = np.errstate(divide="ignore", invalid="ignore")


@quiet
def samples(noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.samples` for arrays of `noise`, `alpha`, `delta` and `log_h`.

    >>> samples([0.1, 0.5], alpha=0.05, delta=0.05, log_h=14).round()
    array([22111.,    nan])
    """
    gap = _margin(noise) * _floats(alpha)
    return _floats(_complexity(log_h, _floats(delta) / 2) / (2 * gap**2))


@quiet
def error(noise: ArrayLike, n: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.error` for arrays of `noise`, `n`, `delta` and `log_h`.

    >>> error(0.1, n=[100, 5000], delta=0.05, log_h=14).round(3)
    array([0.743, 0.105])
    """
    return _floats(np.sqrt(samples(noise, 1, delta, log_h) / _floats(n)))


@quiet
def samples_fast(noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.samples_fast` for arrays of `noise`, `alpha`, `delta` and `log_h`.

    >>> samples_fast(0.1, alpha=[0.05, 0.1], delta=0.05, log_h=14).round()
    array([841., 416.])
    """
    return _floats(_complexity(log_h, delta) / -np.log1p(-_b(noise) * _floats(alpha)))


@quiet
def error_fast(noise: ArrayLike, n: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.error_fast` for arrays of `noise`, `n`, `delta` and `log_h`.

    >>> error_fast(0.1, n=[100, 5000], delta=0.05, log_h=14).round(3)
    array([0.391, 0.008])
    """
    return _floats(-np.expm1(-_complexity(log_h, delta) / _floats(n)) / _b(noise))


@quiet
def samples_average(
    noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike
) -> Floats:
    """`bounds.samples_average` for arrays of `noise`, `alpha`, `delta` and `log_h`.

    >>> samples_average(0.1, alpha=[0.2, 0.25], delta=0.05, log_h=14).round()
    array([  nan, 3356.])
    """
    rho, goal = _floats(noise), _floats(alpha)
    gap = (goal - 2 * rho) / (np.sqrt(goal - rho) + np.sqrt(rho))
    return np.where(gap > 0, _complexity(log_h, delta) / -np.log1p(-(gap**2)), np.nan)


@quiet
def error_average(noise: ArrayLike, n: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.error_average` for arrays of `noise`, `n`, `delta` and `log_h`.

    >>> error_average([0, 0.1], n=5000, delta=0.05, log_h=14).round(3)
    array([0.003, 0.24 ])
    """
    rho = np.where(_margin(noise) > 0, noise, np.nan)
    return _floats(rho + (np.sqrt(rho) + np.sqrt(error_fast(0, n, delta, log_h))) ** 2)


@quiet
def samples_lower(noise: ArrayLike, alpha: ArrayLike, delta: ArrayLike, log_h: ArrayLike) -> Floats:
    """`bounds.samples_lower` for arrays of `noise`, `alpha`, `delta` and `log_h`.

    >>> samples_lower([0.1, 0.5], alpha=0.05, delta=0.05, log_h=14).round()
    array([156.,  nan])
    """
    rho, goal, risk = _floats(noise), _floats(alpha), _floats(delta)
    u = np.where(goal < 0.25, 2 * goal / (1 + np.sqrt(1 - 4 * goal)), np.nan)
    information = _entropy(rho + 2 * u * _margin(rho)) - _entropy(rho)
    fano = ((1 - risk) * _floats(log_h) - _entropy(risk)) / information
    bound = np.fmax(fano, np.log(4 * risk) / (2 * np.log1p(-goal * _b(rho))))
    applies = (bound > 0) & (risk <= 0.5) & (_floats(log_h) >= np.log(2))
    return np.where(applies, bound, np.nan)


def direct_bound(m: ArrayLike, eps: ArrayLike, xi: ArrayLike, rounds: ArrayLike) -> Floats:
    """`bounds.direct_bound` for arrays of `m`, `eps`, `xi` and `rounds`.

    >>> direct_bound(m=2, eps=0.05, xi=0, rounds=[1, 8])
    array([ 0.1, 12.8])
    """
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

    >>> round(worst_erm_failure(0.1, 725, 0.05, 1e6), 4)
    0.0504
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


def _margin(noise: ArrayLike) -> Floats:
    return np.where(_floats(noise) < 0.5, 0.5 - _floats(noise), np.nan)


def _b(noise: ArrayLike) -> Floats:
    rho = _floats(noise)
    return _floats(4 * _margin(rho) ** 2 / (1 + 2 * np.sqrt(rho * (1 - rho))))


def _complexity(log_h: ArrayLike, delta: ArrayLike) -> Floats:
    return _floats(_floats(log_h) - np.log(_floats(delta)))


def _entropy(p: Floats) -> Floats:
    return np.where(p == 0, 0, -p * np.log(p) - (1 - p) * np.log1p(-p))
