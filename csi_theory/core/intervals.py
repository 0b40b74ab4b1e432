"""Exact bounds on a rate."""

CONFIDENCE = 0.95


def lower_bound(hits: int, total: int, delta: float) -> float:
    """Clopper and Pearson's one-sided bound, which fails with a chance of `delta`.

    >>> round(lower_bound(1000, 1000, 0.05), 4), lower_bound(0, 1000, 0.05)
    (0.997, 0.0)
    """
    from scipy.special import betaincinv  # which takes a while to load

    return float(betaincinv(hits, total - hits + 1, delta)) if hits else 0.0


def interval(hits: int, total: int) -> tuple[float, float]:
    """The two-sided interval, with `CONFIDENCE`."""
    tail = (1 - CONFIDENCE) / 2
    return lower_bound(hits, total, tail), 1 - lower_bound(total - hits, total, tail)
