"""Our bounds. docs/theory.md proves them. `noise` bounds the chance of a wrong pseudo-label."""

from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import formulas, precise, read
from csi_theory.bounds.paper import exact_error, exact_samples, margin, noise_bound, samples
from csi_theory.bounds.precise import HALF, ceiling, decay, ln, real
from csi_theory.bounds.read import LogSize
from csi_theory.numerals import Number


def noise_independent(m: Number, eps: Number, xi: Number = 0) -> Fraction:
    """The noise is at most 1 - (1 - eps)^m (1 - xi) if all errors are independent.

    `m` parts each err with chance `eps`, and the rule errs on true labels with chance `xi`.

    >>> float(noise_independent(m=2, eps=0.05))
    0.0975
    """
    count, part, rule = read.parts(m), read.rate(eps, "eps"), read.rate(xi, "xi")
    value = precise.evaluate(
        lambda: precise.undecay(count * decay(real(part)) + decay(real(rule))), precise.GUARD
    )
    return min(Fraction(value), noise_bound(m, eps, xi))


def samples_fast(
    noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> int | None:
    """The fast-rate bound: accepted examples for error below `alpha`, assuming what B.4 does.

    `noise` must hold at every input, `delta` is the chance of failure, and `log_h` is ln|H|.

    >>> samples_fast(noise=0.1, alpha=0.05, delta=0.05, log_h=read.hypotheses("1e6"))
    833
    """
    return exact_samples(formulas.samples_fast, noise, alpha, delta, log_h)


def error_fast(noise: Number, n: Number, delta: Number, log_h: Number | LogSize) -> Decimal | None:
    """The fast-rate bound on the error after `n` accepted examples, unclamped.

    `noise` must hold at every input, `delta` is the chance of failure, and `log_h` is ln|H|.

    >>> round(error_fast(noise=0.1, n=5000, delta=0.05, log_h=14), 4)
    Decimal('0.0085')
    """
    return exact_error(formulas.error_fast, noise, n, delta, log_h)


def samples_average(
    noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> int | None:
    """The average-noise bound: accepted examples for an error `alpha` above twice the noise.

    `noise` need only hold on average, `delta` is the chance of failure, and `log_h` is ln|H|.

    >>> samples_average(noise=0.1, alpha=0.25, delta=0.05, log_h=read.hypotheses("1e6"))
    3320
    """
    if read.target(alpha) <= 2 * read.noise(noise):
        return None
    return exact_samples(formulas.samples_average, noise, alpha, delta, log_h)


def error_average(
    noise: Number, n: Number, delta: Number, log_h: Number | LogSize
) -> Decimal | None:
    """The average-noise bound on the error after `n` accepted examples: above twice the noise.

    `noise` need only hold on average, `delta` is the chance of failure, and `log_h` is ln|H|.

    >>> round(error_average(noise=0.1, n=5000, delta=0.05, log_h=14), 2)
    Decimal('0.24')
    """
    return exact_error(formulas.error_average, noise, n, delta, log_h)


def samples_lower(
    noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> int | None:
    """On some class of log size `log_h`, no learner reaches error `alpha` with fewer examples.

    Labels are flipped with chance `noise`, and the learner may fail with chance `delta`. It is the
    larger of Fano's and Le Cam's bounds, and None where neither says anything.

    >>> samples_lower(noise=0.1, alpha=0.05, delta=0.05, log_h=read.hypotheses("1e6"))
    155
    """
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
    """The error on all inputs, counting every rejected input as wrong.

    The rule accepts a share `acceptance` of inputs, and the error on those is `accepted_error`.

    >>> float(full_error(accepted_error=0, acceptance=0.55))
    0.45
    """
    return 1 - read.acceptance(acceptance) * (1 - read.rate(accepted_error, "accepted_error"))


def accepted_target(alpha: Number, acceptance: Number) -> Fraction | None:
    """The error to reach on the accepted share, `acceptance`, for error `alpha` on all inputs.

    >>> accepted_target(alpha=0.1, acceptance=0.95)
    Fraction(1, 19)
    """
    goal = 1 - (1 - read.target(alpha)) / read.acceptance(acceptance)
    return goal if goal > 0 else None


def proposals(n: Number, acceptance: Number, delta: Number) -> int:
    """Proposals that yield `n` examples except with chance `delta`, at this `acceptance` rate.

    >>> proposals(n=833, acceptance=0.55, delta=0.05)
    1649
    """
    count, rate, risk = read.count(n, "n"), read.acceptance(acceptance), read.risk(delta)

    def chernoff() -> Decimal:
        log = ln(1 / risk)
        return (count + log + (log**2 + 2 * count * log).sqrt()) / real(rate)

    return count if rate == 1 else ceiling(chernoff)


SAMPLE_BOUNDS = {"paper": samples, "fast": samples_fast, "average": samples_average}
