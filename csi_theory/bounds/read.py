"""Numbers as people type them, read into exact fractions so that a margin's sign is exact."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Integral

from csi_theory.errors import InputError

Number = int | float | str | Fraction | Decimal

MAX_LENGTH = 120
MAX_EXPONENT = 1000
MAX_PARTS = 10**6
MAX_ROUNDS = 10**5
MAX_LISTED = 200
MAX_SIZE = 10**8
MAX_SCALE = 10**100  # caps ln|H|, 1/alpha and 1/acceptance, and so the digits of a sample size

_DECIMAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?", re.ASCII)
_RATIO = re.compile(r"[+-]?\d+/0*[1-9]\d*", re.ASCII)
_POWER = re.compile(r"([^^]+)\^(.+)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,_ ])\d{3}(?:\1\d{3})*", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?%?", re.ASCII)


@dataclass(frozen=True)
class LogSize:
    """ln|H| = scale * ln(base), or `scale` itself without a base. |H| is never built."""

    scale: Fraction
    base: int | None = None

    def __float__(self) -> float:
        return float(self.scale) * (1 if self.base is None else math.log(self.base))


def number(value: Number, name: str, *, grouped: bool = False) -> Fraction:
    """Read `value` exactly. A float stands for the decimal that it prints as.

    >>> number(0.05, "eps") == number("5%", "eps") == number("1/20", "eps") == Fraction(1, 20)
    True
    """
    if isinstance(value, Fraction):
        return value
    if isinstance(value, Integral):
        return Fraction(int(value))
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) <= MAX_EXPONENT:
        return Fraction(value)
    text = _clean(value, name)
    if grouped and _GROUPED.fullmatch(text):
        return Fraction(re.sub("[,_ ]", "", text))
    if _DECIMAL_COMMA.fullmatch(text):
        raise InputError(f"{name}: {text!r} has a comma; did you mean {text.replace(',', '.')}?")
    if _RATIO.fullmatch(text):
        return Fraction(text)
    too_far = InputError(f"{name}: exponents are limited to ±{MAX_EXPONENT}, got {text!r}")
    if power := _power(text, name):
        base, exponent = power
        if abs(exponent) > 4 * MAX_EXPONENT or abs(exponent) * math.log10(base) > MAX_EXPONENT:
            raise too_far
        return Fraction(base) ** exponent
    digits = text.removesuffix("%").rstrip()
    if not (match := _DECIMAL.fullmatch(digits)):
        raise InputError(f"{name}: {text!r} is not a finite number")
    if abs(int(match[1] or 0)) > MAX_EXPONENT:
        raise too_far
    return Fraction(digits) / (100 if text.endswith("%") else 1)


def rate(value: Number, name: str) -> Fraction:
    x = number(value, name)
    _require(0 <= x <= 1, value, name, "between 0 and 1")
    return x


def risk(value: Number, name: str = "delta") -> Fraction:
    x = number(value, name)
    _require(0 < x < 1, value, name, "above 0 and below 1")
    return x


def target(value: Number, name: str = "alpha") -> Fraction:
    x = risk(value, name)
    _require(x * MAX_SCALE >= 1, value, name, "at least 1e-100")
    return x


def acceptance(value: Number, name: str = "acceptance") -> Fraction:
    x = number(value, name)
    _require(x * MAX_SCALE >= 1 >= x, value, name, "above 0 (at least 1e-100) and at most 1")
    return x


def noise(value: Number, name: str = "noise") -> Fraction:
    """A bound on noise: it may pass 1, and is then vacuous."""
    x = number(value, name)
    _require(x >= 0, value, name, "at least 0")
    return x


def count(value: Number, name: str, most: int = 10**MAX_EXPONENT, least: int = 1) -> int:
    x = number(value, name, grouped=True)
    _require(x.denominator == 1 and x >= least, value, name, f"a whole number of {least} or more")
    limit = f"{most:,}" if most < 10**12 else f"1e{round(math.log10(most))}"
    _require(x <= most, value, name, f"at most {limit}")
    return int(x)


def parts(value: Number, name: str = "m") -> int:
    return count(value, name, MAX_PARTS)


def log_size(value: Number | LogSize, name: str = "log_h") -> LogSize:
    if isinstance(value, LogSize):
        return value
    x = number(value, name)
    _require(0 <= x <= MAX_SCALE, value, name, "between 0 and 1e100")
    return LogSize(x)


def hypotheses(size: Number, name: str = "hypotheses") -> LogSize:
    """The `log_h` of a class of `size` hypotheses, which may be a power too large to build.

    >>> round(float(hypotheses("2^(10^9)")))
    693147181
    """
    if isinstance(size, str) and (power := _power(_clean(size, name), name)):
        base, exponent = power
        _require(0 <= exponent <= MAX_SCALE, size, name, "a power with an exponent from 0 to 1e100")
        return LogSize(Fraction(exponent), base)
    return LogSize(Fraction(1), count(size, name))


def by_round(text: str, name: str, *, whole: bool) -> list[str]:
    """Cut a list such as 2,3,4 at its commas, unless they may be part of one number."""
    text = text.strip()
    if whole and "," in text and _GROUPED.fullmatch(text):
        if ",0" in text:
            return [text]
        raise InputError(
            f"{name}: {text!r} is ambiguous; write {text.replace(',', '')} for one number,"
            f" or '{text.replace(',', ', ')}' for a list"
        )
    values = [text] if not whole and _DECIMAL_COMMA.fullmatch(text) else text.split(",")
    if len(values) > MAX_LISTED:
        raise InputError(f"{name}: a list is limited to {MAX_LISTED} rounds")
    return values


def _clean(value: Number, name: str) -> str:
    text = " ".join(str(value).replace("\ufeff", "").split())
    if len(text) > MAX_LENGTH:
        raise InputError(f"{name}: a number is limited to {MAX_LENGTH} characters")
    return text.replace("−", "-").replace("**", "^")


def _power(text: str, name: str) -> tuple[int, int] | None:
    if not (match := _POWER.fullmatch(text)):
        return None
    above = match[2].strip()
    exponent = number(above[1:-1] if above[0] + above[-1] == "()" else above, name, grouped=True)
    _require(exponent.denominator == 1, text, name, "a power with a whole exponent")
    return count(match[1], name), int(exponent)


def _require(holds: bool, value: Number, name: str, what: str) -> None:
    if not holds:
        long = isinstance(value, int) and abs(value) > MAX_SCALE  # Python may refuse to print it
        raise InputError(f"{name} must be {what}" + ("" if long else f", got {str(value).strip()}"))
