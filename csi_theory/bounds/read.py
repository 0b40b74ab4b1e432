"""The domain of each argument, read into an exact fraction so that a margin's sign is exact."""

import math
from dataclasses import dataclass
from fractions import Fraction

from csi_theory.numerals import MAX_EXPONENT, Number, read_power, read_real, read_whole, require

MAX_PARTS = 10**6
MAX_ROUNDS = 10**5
MAX_LISTED = 200
MAX_SIZE = 10**8
MAX_SCALE = 10**100  # caps ln|H|, 1/alpha and 1/acceptance, and so the digits of a sample size


@dataclass(frozen=True)
class LogSize:
    """ln|H| = scale * ln(base), or `scale` itself without a base. |H| is never built."""

    scale: Fraction
    base: int | None = None

    def __float__(self) -> float:
        return float(self.scale) * (1 if self.base is None else math.log(self.base))


LogH = Number | LogSize


def rate(value: Number, name: str) -> Fraction:
    x = read_real(value, name)
    require(0 <= x <= 1, value, name, "between 0 and 1")
    return x


def risk(value: Number, name: str = "delta") -> Fraction:
    x = read_real(value, name)
    require(0 < x < 1, value, name, "above 0 and below 1")
    return x


def target(value: Number) -> Fraction:
    x = risk(value, "alpha")
    require(x * MAX_SCALE >= 1, value, "alpha", "at least 1e-100")
    return x


def acceptance(value: Number, name: str = "acceptance") -> Fraction:
    x = read_real(value, name)
    require(x * MAX_SCALE >= 1 and x <= 1, value, name, "above 0 (at least 1e-100) and at most 1")
    return x


def noise(value: Number) -> Fraction:
    """A bound on noise: it may pass 1, and is then vacuous."""
    x = read_real(value, "noise")
    require(x >= 0, value, "noise", "at least 0")
    return x


def count(value: Number, name: str, most: int = 10**MAX_EXPONENT, least: int = 1) -> int:
    return read_whole(value, name, least, most)


def parts(value: Number, name: str = "m") -> int:
    return count(value, name, MAX_PARTS)


def primitives(value: Number, name: str = "size") -> int:
    return count(value, name, MAX_SIZE, least=2)


def log_size(value: LogH, name: str = "log_h") -> LogSize:
    if isinstance(value, LogSize):
        return value
    x = read_real(value, name)
    require(0 <= x <= MAX_SCALE, value, name, "between 0 and 1e100")
    return LogSize(x)


def hypotheses(size: Number, name: str = "hypotheses") -> LogSize:
    """The `log_h` of a class of `size` hypotheses, which may be a power too large to build.

    A refusal calls the argument `name`.

    >>> round(float(hypotheses("2^(10^9)")))
    693147181
    """
    power = read_power(size, name) if isinstance(size, str) else None
    if power:
        base, exponent = power
        require(0 <= exponent <= MAX_SCALE, size, name, "a power with an exponent from 0 to 1e100")
        return LogSize(Fraction(exponent), base)
    return LogSize(Fraction(1), count(size, name))
