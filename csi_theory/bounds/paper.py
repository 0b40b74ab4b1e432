"""One round of the paper's Appendix B. `noise` bounds the chance that a pseudo-label is wrong."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import formulas, precise, read
from csi_theory.bounds.precise import HALF, at_samples, ceiling
from csi_theory.bounds.read import LogSize
from csi_theory.numerals import Number


def noise_bound(m: Number, eps: Number, xi: Number = 0) -> Fraction:
    """Proposition B.1: a pseudo-label is wrong with chance at most m eps + xi.

    `m` parts each err with chance `eps`, and the rule errs on true labels with chance `xi`. Both
    are measured after filtering.

    >>> noise_bound(m=3, eps=0.15, xi=0.05)
    Fraction(1, 2)
    """
    return read.parts(m) * read.rate(eps, "eps") + read.rate(xi, "xi")


def margin(noise: Number) -> Fraction:
    """gamma = 1/2 - `noise`, the chance of a wrong label. Theorem B.4 needs it to be positive.

    >>> margin(0.1)
    Fraction(2, 5)
    """
    return HALF - read.noise(noise)


def deviation(n: Number, delta: Number, log_h: Number | LogSize) -> Decimal:
    """Lemma B.2: on `n` examples, every empirical risk is this near its mean.

    `log_h` is ln|H|, and `delta` is the chance that the guarantee fails.

    >>> round(deviation(n=5000, delta=0.05, log_h=14), 4)
    Decimal('0.0421')
    """
    count, risk, size = read.count(n, "n"), read.risk(delta), read.log_size(log_h)
    return at_samples(lambda: formulas.error(precise, 0, count, risk, size) / 2, count)


def excess_risk(noise: Number, true_error: Number) -> Fraction:
    """Lemma B.3: a hypothesis with `true_error` has at least this excess pseudo-label risk.

    `noise` bounds the chance of a wrong label at every input. The result is vacuous unless
    positive.

    >>> excess_risk(noise=0.1, true_error=0.25)
    Fraction(1, 5)
    """
    return 2 * margin(noise) * read.rate(true_error, "true_error")


def error(noise: Number, n: Number, delta: Number, log_h: Number | LogSize) -> Decimal | None:
    """Theorem B.4: ERM's error after `n` accepted examples, unclamped, if H holds the target.

    `noise` must hold at every input, `delta` is the chance of failure, and `log_h` is ln|H|.

    >>> round(error(noise=0.1, n=5000, delta=0.05, log_h=14), 4)
    Decimal('0.1051')
    """
    return exact_error(formulas.error, noise, n, delta, log_h)


def samples(noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize) -> int | None:
    """Equation (1) and B.5: the fewest accepted examples for which B.4 gives error `alpha`.

    `noise` must hold at every input, `delta` is the chance of failure, and `log_h` is ln|H|.

    >>> samples(noise=0.1, alpha=0.05, delta=0.05, log_h=read.hypotheses("1e6"))
    21881
    """
    return exact_samples(formulas.samples, noise, alpha, delta, log_h)


def exact_error(
    formula: Callable[..., Decimal],
    noise: Number,
    n: Number,
    delta: Number,
    log_h: Number | LogSize,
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
    log_h: Number | LogSize,
) -> int | None:
    """The same for a number of examples."""
    rho = read.noise(noise)
    rest = read.target(alpha), read.risk(delta), read.log_size(log_h)
    return max(1, ceiling(lambda: formula(precise, rho, *rest))) if rho < HALF else None
