"""Our bounds, C1 to C5. They are not in the paper; docs/theory.md proves them."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import precise, read
from csi_theory.bounds.paper import margin, noise_bound
from csi_theory.bounds.precise import HALF, at_samples, ceiling, complexity, decay, ln, real, sqrt
from csi_theory.bounds.read import LogSize
from csi_theory.numerals import Number


def noise_independent(m: Number, eps: Number, xi: Number = 0) -> Fraction:
    """C1: the noise is at most 1 - (1 - eps)^m (1 - xi) if the m + 1 faults are independent.

    >>> float(noise_independent(2, 0.05))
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
    """C2: accepted examples that give error below alpha, under the hypotheses of Theorem B.4."""
    rho, goal = read.noise(noise), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    if rho >= HALF:
        return None
    return _samples(lambda: real(goal) * _separation(1 - rho, rho), risk, size)


def error_fast(noise: Number, n: Number, delta: Number, log_h: Number | LogSize) -> Decimal | None:
    """C2 solved for the error that n accepted examples buy, unclamped."""
    rho, count = read.noise(noise), read.count(n, "n")
    risk, size = read.risk(delta), read.log_size(log_h)
    if rho >= HALF:
        return None
    return at_samples(lambda: resolution(count, risk, size) / _separation(1 - rho, rho), count)


def samples_average(
    noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> int | None:
    """C3: needs only the average noise, so the labeller may be deterministic; alpha > 2 noise.

    >>> size = read.hypotheses("1e6")
    >>> samples_average(0.1, 0.25, 0.05, size), samples_average(0.1, 0.2, 0.05, size)
    (3320, None)
    """
    rho, goal = read.noise(noise), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    if goal <= 2 * rho:
        return None
    return _samples(lambda: _separation(goal - rho, rho), risk, size)


def error_average(
    noise: Number, n: Number, delta: Number, log_h: Number | LogSize
) -> Decimal | None:
    """C3 solved for the error, unclamped. However large n is, it stays above 2 noise."""
    rho, count = read.noise(noise), read.count(n, "n")
    risk, size = read.risk(delta), read.log_size(log_h)
    if rho >= HALF:
        return None
    return at_samples(
        lambda: real(rho) + (sqrt(rho) + resolution(count, risk, size).sqrt()) ** 2, count
    )


def samples_lower(
    noise: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> int | None:
    """C4: on some class of this size, with labels flipped at this rate, no learner needs fewer.

    It is the larger of Fano's and Le Cam's bounds, and None where neither says anything.

    >>> samples_lower(0.1, 0.05, 0.05, read.hypotheses("1e6"))
    155
    """
    rho, goal = read.noise(noise), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    if rho >= HALF or risk > HALF or float(size) < float(read.hypotheses(2)):
        return None

    def le_cam() -> Decimal:
        return ln(1 / (4 * risk)) / (2 * decay(real(goal) * _separation(1 - rho, rho)))

    def fano() -> Decimal:
        u = real(2 * goal) / (1 + sqrt(1 - 4 * goal))
        information = _entropy(real(rho) + u * real(1 - 2 * rho)) - _entropy(real(rho))
        return (real(1 - risk) * precise.log_class(size) - _entropy(real(risk))) / information

    cancelled = precise.digits(int(1 / (goal * margin(rho) ** 2)))  # between the two entropies
    bound = max(ceiling(le_cam), ceiling(fano, 70 + cancelled) if 4 * goal < 1 else 0)
    return bound if bound > 0 else None


def full_error(accepted_error: Number, acceptance: Number) -> Fraction:
    """C5: the error on all inputs, counting every rejected input as wrong.

    >>> float(full_error(0, acceptance=0.55))
    0.45
    """
    return 1 - read.acceptance(acceptance) * (1 - read.rate(accepted_error, "accepted_error"))


def accepted_target(alpha: Number, acceptance: Number) -> Fraction | None:
    """C5 inverted: the error to reach on accepted inputs for error alpha on all inputs."""
    goal = 1 - (1 - read.target(alpha)) / read.acceptance(acceptance)
    return goal if goal > 0 else None


def proposals(n: Number, acceptance: Number, delta: Number) -> int:
    """C5: this many proposals yield n accepted examples with probability 1 - delta.

    >>> proposals(833, acceptance=0.55, delta=0.05)
    1649
    """
    count, rate, risk = read.count(n, "n"), read.acceptance(acceptance), read.risk(delta)

    def chernoff() -> Decimal:
        log = ln(1 / risk)
        return (count + log + (log**2 + 2 * count * log).sqrt()) / real(rate)

    return count if rate == 1 else ceiling(chernoff)


def resolution(n: int, delta: Fraction, size: LogSize) -> Decimal:
    """The least separation at which n examples rule out every bad hypothesis."""
    return precise.undecay(complexity(size, delta) / n)


def _samples(separation: Callable[[], Decimal], delta: Fraction, size: LogSize) -> int:
    return max(1, ceiling(lambda: complexity(size, delta) / decay(separation())))


def _separation(p: Fraction, q: Fraction) -> Decimal:
    """(sqrt p - sqrt q)^2, in the form that does not cancel when p is near q."""
    return real((p - q) ** 2) / (real(p + q) + 2 * sqrt(p * q))


def _entropy(p: Decimal) -> Decimal:
    return (1 - p) * decay(p) - p * p.ln() if p else p
