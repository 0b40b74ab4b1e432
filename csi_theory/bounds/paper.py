"""One round of the paper's Appendix B."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import formulas, precise, read
from csi_theory.bounds.precise import HALF, at_samples, ceiling
from csi_theory.bounds.read import LogH
from csi_theory.numerals import Number


def noise_bound(m: Number, eps: Number, xi: Number = 0) -> Fraction:
    """Proposition B.1: a pseudo-label is wrong with chance at most m eps + xi."""
    return read.parts(m) * read.rate(eps, "eps") + read.rate(xi, "xi")


def margin(noise: Number) -> Fraction:
    """gamma = 1/2 - noise, which Theorem B.4 needs to be positive."""
    return HALF - read.noise(noise)


def deviation(n: Number, delta: Number, log_h: LogH) -> Decimal:
    """Lemma B.2: on n examples, every empirical risk is this near its mean."""
    count, risk, size = read.count(n, "n"), read.risk(delta), read.log_size(log_h)
    return at_samples(lambda: formulas.error(precise, 0, count, risk, size) / 2, count)


def excess_risk(noise: Number, true_error: Number) -> Fraction:
    """Lemma B.3: the least excess pseudo-label risk of a hypothesis, vacuous unless positive."""
    return 2 * margin(noise) * read.rate(true_error, "true_error")


def error(noise: Number, n: Number, delta: Number, log_h: LogH) -> Decimal | None:
    """Theorem B.4: ERM's error after n accepted examples."""
    return exact_error(formulas.error, noise, n, delta, log_h)


def samples(noise: Number, alpha: Number, delta: Number, log_h: LogH) -> int | None:
    """Equation (1) and B.5: the fewest accepted examples for which B.4 gives error alpha."""
    return exact_samples(formulas.samples, noise, alpha, delta, log_h)


def exact_error(
    formula: Callable[..., Decimal],
    noise: Number,
    n: Number,
    delta: Number,
    log_h: LogH,
) -> Decimal | None:
    """One of `formulas` on a user's numbers; None without a margin."""
    rho, count = read.noise(noise), read.count(n, "n")
    rest = read.risk(delta), read.log_size(log_h)
    return at_samples(lambda: formula(precise, rho, count, *rest), count) if rho < HALF else None


def exact_samples(
    formula: Callable[..., Decimal],
    noise: Number,
    alpha: Number,
    delta: Number,
    log_h: LogH,
) -> int | None:
    """The same for a number of examples."""
    rho = read.noise(noise)
    rest = read.target(alpha), read.risk(delta), read.log_size(log_h)
    return max(1, ceiling(lambda: formula(precise, rho, *rest))) if rho < HALF else None
