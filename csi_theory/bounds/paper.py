"""One round of the paper's Appendix B. `noise` bounds the chance that a pseudo-label is wrong."""

from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import read
from csi_theory.bounds.precise import HALF, at_samples, ceiling, complexity, real
from csi_theory.bounds.read import LogSize
from csi_theory.numerals import Number


def noise_bound(m: Number, eps: Number, xi: Number = 0) -> Fraction:
    """Proposition B.1: the average noise is at most m eps + xi, both measured after filtering.

    >>> noise_bound(m=3, eps=0.15, xi=0.05)
    Fraction(1, 2)
    """
    return read.parts(m) * read.rate(eps, "eps") + read.rate(xi, "xi")


def margin(noise: Number) -> Fraction:
    """gamma = 1/2 - noise. Theorem B.4 needs it to be positive."""
    return HALF - read.noise(noise)


def deviation(n: Number, delta: Number, log_h: Number | LogSize) -> Decimal:
    """Lemma B.2: with probability 1 - delta, every empirical risk is this near its mean."""
    count, risk, size = read.count(n, "n"), read.risk(delta), read.log_size(log_h)
    return at_samples(lambda: (complexity(size, risk / 2) / (2 * count)).sqrt(), count)


def excess_risk(noise: Number, true_error: Number) -> Fraction:
    """Lemma B.3: a hypothesis with this true error has at least this excess pseudo-label risk.

    It needs the noise bound at every input, and is vacuous unless positive.
    """
    return 2 * margin(noise) * read.rate(true_error, "true_error")


def error(noise: Number, n: Number, delta: Number, log_h: Number | LogSize) -> Decimal | None:
    """Theorem B.4: ERM's error after n accepted examples, unclamped.

    It needs the noise bound at every input, and the target in the class.

    >>> size = read.hypotheses("1e6")
    >>> error(0.1, 21881, 0.05, size) <= Fraction(1, 20) < error(0.1, 21880, 0.05, size)
    True
    """
    gamma, nu = margin(noise), deviation(n, delta, log_h)
    return at_samples(lambda: nu / real(gamma), read.count(n, "n")) if gamma > 0 else None


def samples(noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize) -> int | None:
    """Equation (1) and B.5: the fewest accepted examples for which Theorem B.4 gives alpha."""
    gamma, goal = margin(noise), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    if gamma <= 0:
        return None
    return ceiling(lambda: complexity(size, risk / 2) / real(2 * gamma**2 * goal**2))
