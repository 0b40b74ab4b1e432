"""The bounds solved for what they can bear: the most noise, part error and parts."""

import math
from decimal import Decimal
from fractions import Fraction

from csi_theory.bounds import read
from csi_theory.bounds.paper import deviation
from csi_theory.bounds.precise import HALF, at_samples, ceiling, decay, ln, real
from csi_theory.bounds.read import LogSize
from csi_theory.bounds.sharper import resolution
from csi_theory.numerals import Number


def eps_limit(m: Number, xi: Number = 0, noise: Number = HALF) -> Fraction | None:
    """Proposition B.1 inverted: its bound stays below `noise` just when eps is below this.

    With the default, that is the condition for a positive margin. From the second round on,
    alpha takes the place of eps and has the same limit.

    >>> eps_limit(m=2)
    Fraction(1, 4)
    """
    limit = (read.noise(noise) - read.rate(xi, "xi")) / read.parts(m)
    return limit if limit > 0 else None


def largest_m(
    eps: Number, xi: Number = 0, noise: Number = HALF, *, independent: bool = False
) -> int | None:
    """The most parts that keep B.1's bound (C1's if `independent`) below `noise`.

    It is 0 if one part is too many, and None if there is no limit.

    >>> largest_m(0.05), largest_m(0.05, independent=True)
    (9, 13)
    """
    part, rule, rho = read.rate(eps, "eps"), read.rate(xi, "xi"), read.rate(noise, "noise")
    if rule >= rho or part == 1:
        return 0
    if part == 0 or (independent and rho == 1):
        return None
    if independent:
        return max(0, ceiling(lambda: ln((1 - rule) / (1 - rho)) / decay(real(part))) - 1)
    return math.ceil((rho - rule) / part) - 1


def largest_noise(
    n: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> Decimal | None:
    """Equation (1) inverted: the most noise at which n examples give error alpha."""
    nu, goal = deviation(n, delta, log_h), read.target(alpha)
    rho = at_samples(lambda: real(HALF) - nu / real(goal), read.count(n, "n"))
    return rho if rho >= 0 else None


def largest_noise_fast(
    n: Number, alpha: Number, delta: Number, log_h: Number | LogSize
) -> Decimal | None:
    """C2 inverted: the most noise at which n examples give error alpha."""
    count, goal = read.count(n, "n"), read.target(alpha)
    risk, size = read.risk(delta), read.log_size(log_h)
    b = at_samples(lambda: resolution(count, risk, size) / real(goal), count)
    return at_samples(lambda: (1 - (b * (2 - b)).sqrt()) / 2, count) if b <= 1 else None
