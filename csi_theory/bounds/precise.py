"""Logs and roots to as many digits as a ceiling needs, with the standard library alone."""

import math
from collections.abc import Callable
from decimal import MAX_PREC, ROUND_HALF_EVEN, Context, Decimal, getcontext, localcontext
from fractions import Fraction
from functools import lru_cache

from csi_theory.bounds.read import LogSize

HALF = Fraction(1, 2)
GUARD = 200  # digits: a typed number can cancel 120, and 50 must be left after the point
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


def sqrt(x: Fraction | Decimal) -> Decimal:
    return (x if isinstance(x, Decimal) else real(x)).sqrt()


def ln(x: Fraction) -> Decimal:
    return -decay(real(1 - x)) if HALF < x < 2 else _ln(real(x), getcontext().prec)


def decay(x: Decimal) -> Decimal:
    """-ln(1 - x). The subtraction is exact, so that a tiny x keeps its digits."""
    return -_ln(Context(prec=MAX_PREC).subtract(1, x), getcontext().prec)


@lru_cache(maxsize=1024)
def _ln(x: Decimal, precision: int) -> Decimal:
    return x.ln(Context(prec=precision))


def undecay(x: Decimal) -> Decimal:
    """1 - exp(-x), the inverse of `decay`."""
    cancelled = max(0, -x.adjusted())
    return 1 - _exp(-x, getcontext().prec + cancelled)


@lru_cache(maxsize=1024)
def _exp(x: Decimal, precision: int) -> Decimal:
    return x.exp(Context(prec=precision))


def log_class(size: LogSize) -> Decimal:
    return real(size.scale) * (1 if size.base is None else ln(Fraction(size.base)))


def entropy(p: Decimal) -> Decimal:
    return (1 - p) * decay(p) - p * ln(Fraction(p)) if p else p
