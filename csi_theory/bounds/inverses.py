"""The bounds solved for the largest noise, part error and number of parts at which they hold."""

import math
from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import formulas, precise, read
from csi_theory.bounds.paper import deviation
from csi_theory.bounds.precise import HALF, at_samples, ceiling, decay, ln, real
from csi_theory.bounds.read import LogH
from csi_theory.numerals import Number


def eps_limit(m: Number, xi: Number = 0, noise: Number = HALF) -> Fraction | None:
    """Proposition B.1 inverted: its bound is below `noise` just when eps is below this."""
    limit = (read.noise(noise) - read.rate(xi, "xi")) / read.parts(m)
    return limit if limit > 0 else None


def largest_m(
    eps: Number, xi: Number = 0, noise: Number = HALF, *, independent: bool = False
) -> int | None:
    """The most parts that keep the noise below `noise`: 0 if none does, and None if all do."""
    part, rule, rho = read.rate(eps, "eps"), read.rate(xi, "xi"), read.rate(noise, "noise")
    if rule >= rho or part == 1:
        return 0
    if part == 0 or (independent and rho == 1):
        return None
    if independent:
        return max(0, ceiling(lambda: ln((1 - rule) / (1 - rho)) / decay(real(part))) - 1)
    return math.ceil((rho - rule) / part) - 1


def largest_noise(n: Number, alpha: Number, delta: Number, log_h: LogH) -> Decimal | None:
    """Equation (1) inverted: the largest noise at which n examples give error alpha."""
    nu, goal = deviation(n, delta, log_h), read.target(alpha)
    rho = at_samples(lambda: real(HALF) - nu / real(goal), read.count(n, "n"))
    return rho if rho >= 0 else None


def largest_noise_fast(n: Number, alpha: Number, delta: Number, log_h: LogH) -> Decimal | None:
    """The largest noise at which n examples give error alpha by the fast-rate bound."""
    count, goal = read.count(n, "n"), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    b = at_samples(lambda: formulas.resolution(precise, count, risk, size) / real(goal), count)
    return at_samples(lambda: (1 - (b * (2 - b)).sqrt()) / 2, count) if b <= 1 else None
