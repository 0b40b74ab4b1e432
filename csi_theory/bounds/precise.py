"""Logs and roots to as many digits as a ceiling needs, with the standard library alone."""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal, getcontext, localcontext
from fractions import Fraction
from functools import lru_cache

from csi_theory.bounds.read import LogSize

HALF = Fraction(1, 2)
GUARD = 200  # digits: a typed number can cancel 120, and 50 must be left after the point
_SMALL = Decimal("1e-15")
_SNAP = Fraction(1, 10**40)


def evaluate(formula: Callable[[], Decimal], keep: int) -> Decimal:
    """The value of `formula` to `keep` significant digits."""
    with localcontext(Context(prec=keep + GUARD)):
        return Context(prec=keep).plus(formula())


def at_samples(formula: Callable[[], Decimal], n: int) -> Decimal:
    """The value of `formula`, finely enough to tell n examples from n - 1."""
    return evaluate(formula, digits(n) + 45)


def ceiling(formula: Callable[[], Decimal], keep: int = 70) -> int:
    """The ceiling of `formula`; a value within 1e-40 of an integer is that integer."""
    value = evaluate(formula, keep)
    if value.adjusted() + 52 > keep:
        value = evaluate(formula, keep + value.adjusted())
    return math.ceil(Fraction(value) - _SNAP)


def rounded(x: Fraction | Decimal, keep: int, rounding: str = ROUND_HALF_EVEN) -> Fraction:
    x = Fraction(x)
    return Fraction(Context(prec=keep, rounding=rounding).divide(x.numerator, x.denominator))


def digits(n: int) -> int:
    return math.ceil(n.bit_length() * math.log10(2))


def real(x: Fraction) -> Decimal:
    return Decimal(x.numerator) / x.denominator


def sqrt(x: Fraction) -> Decimal:
    return real(x).sqrt()


def ln(x: Fraction) -> Decimal:
    return _ln(x, getcontext().prec)


@lru_cache(maxsize=1024)
def _ln(x: Fraction, precision: int) -> Decimal:
    return -decay(real(1 - x)) if abs(1 - x) < _SMALL else real(x).ln()


def decay(x: Decimal) -> Decimal:
    """-ln(1 - x), also where 1 - x would round to 1."""
    if abs(x) >= _SMALL:
        return -(1 - x).ln()
    return sum((x**k / k for k in _terms(x)), Decimal(0))


def undecay(x: Decimal) -> Decimal:
    """1 - exp(-x), the inverse of `decay`."""
    if x >= _SMALL:
        return 1 - (-x).exp()
    return -sum(((-x) ** k / math.factorial(k) for k in _terms(x)), Decimal(0))


def _terms(x: Decimal) -> range:
    return range(1, 3 + getcontext().prec // (-x.adjusted() - 1)) if x else range(0)


def log_class(size: LogSize) -> Decimal:
    return real(size.scale) * (1 if size.base is None else ln(Fraction(size.base)))


def complexity(size: LogSize, delta: Fraction) -> Decimal:
    """ln|H| + ln(1/delta): what a union bound over the class costs."""
    return log_class(size) + ln(1 / delta)
