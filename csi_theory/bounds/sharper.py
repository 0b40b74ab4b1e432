"""Our bounds. docs/theory.md proves them."""

from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import formulas, precise, read
from csi_theory.bounds.paper import exact_error, exact_samples, margin, noise_bound, samples
from csi_theory.bounds.precise import HALF, ceiling, decay, ln, real
from csi_theory.bounds.read import LogH
from csi_theory.numerals import Number


def noise_independent(m: Number, eps: Number, xi: Number = 0) -> Fraction:
    """The noise is at most 1 - (1 - eps)^m (1 - xi) if all errors are independent."""
    count, part, rule = read.parts(m), read.rate(eps, "eps"), read.rate(xi, "xi")
    value = precise.evaluate(
        lambda: precise.undecay(count * decay(real(part)) + decay(real(rule))), precise.GUARD
    )
    return min(Fraction(value), noise_bound(m, eps, xi))


def samples_fast(noise: Number, alpha: Number, delta: Number, log_h: LogH) -> int | None:
    """The fast-rate bound: accepted examples for an error below alpha."""
    return exact_samples(formulas.samples_fast, noise, alpha, delta, log_h)


def error_fast(noise: Number, n: Number, delta: Number, log_h: LogH) -> Decimal | None:
    """The fast-rate bound on the error after n accepted examples."""
    return exact_error(formulas.error_fast, noise, n, delta, log_h)


def samples_average(noise: Number, alpha: Number, delta: Number, log_h: LogH) -> int | None:
    """The average-noise bound: accepted examples for an error alpha above twice the noise."""
    if read.target(alpha) <= 2 * read.noise(noise):
        return None
    return exact_samples(formulas.samples_average, noise, alpha, delta, log_h)


def error_average(noise: Number, n: Number, delta: Number, log_h: LogH) -> Decimal | None:
    """The average-noise bound on the error after n accepted examples: above twice the noise."""
    return exact_error(formulas.error_average, noise, n, delta, log_h)


def samples_lower(noise: Number, alpha: Number, delta: Number, log_h: LogH) -> int | None:
    """With fewer labels, flipped with chance `noise`, every learner fails on some class."""
    rho, goal = read.noise(noise), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    if rho >= HALF or risk > HALF or float(size) < float(read.hypotheses(2)):
        return None
    cancelled = precise.digits(int(1 / (goal * margin(rho) ** 2)))  # between the two entropies
    bound = ceiling(lambda: formulas.le_cam(precise, rho, goal, risk))
    if 4 * goal < 1:
        fano = ceiling(lambda: formulas.fano(precise, rho, goal, risk, size), 70 + cancelled)
        bound = max(bound, fano)
    return bound if bound > 0 else None


def full_error(accepted_error: Number, acceptance: Number) -> Fraction:
    """The error on all inputs, counting every rejected input as wrong."""
    return 1 - read.acceptance(acceptance) * (1 - read.rate(accepted_error, "accepted_error"))


def accepted_target(alpha: Number, acceptance: Number) -> Fraction | None:
    """The error to reach on the accepted inputs, for error alpha on all inputs."""
    goal = 1 - (1 - read.target(alpha)) / read.acceptance(acceptance)
    return goal if goal > 0 else None


def proposals(n: Number, acceptance: Number, delta: Number) -> int:
    """The proposals that yield n accepted examples, except with chance delta."""
    count, rate, risk = read.count(n, "n"), read.acceptance(acceptance), read.risk(delta)

    def chernoff() -> Decimal:
        log = ln(1 / risk)
        return (count + log + (log**2 + 2 * count * log).sqrt()) / real(rate)

    return count if rate == 1 else ceiling(chernoff)


SAMPLE_BOUNDS = {"paper": samples, "fast": samples_fast, "average": samples_average}
