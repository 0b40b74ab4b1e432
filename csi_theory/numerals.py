"""Numbers as people type them, read exactly. What could mean two numbers is refused."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeVar

from csi_theory.errors import InputError

T = TypeVar("T")
Number = int | float | str | Fraction | Decimal

MAX_LENGTH = 120
MAX_EXPONENT = 1000
MOST_SIZE = 2000  # of a problem

_GROUPED = (
    r"[1-9]\d{0,2}([,_'’ .])\d{3}(\1\d{3})*"  # 1,234,567
    r"|[1-9]\d?(,\d\d)+,\d{3}"  # 12,34,567
)
_DECIMAL_COMMA = r"[+-]?\d*,\d+([eE][+-]?\d+)? ?%?"
_LIST_OR_NUMBER = (
    r"[1-9]\d{0,2}(,\d{3})+([^,\d][^,]*)?"  # 2,500
    r"|.*[*^/(]\d{1,3},\d{3}(\D.*)?"  # 2^1,500
    r"|[1-9],\d+[eE]\+?\d+"  # 2,5e6
)


def read_real(value: Number, name: str) -> Fraction:
    """`value`, exactly; `name` starts any refusal. A float is the decimal that it prints as.

    >>> {read_real(value, "eps") for value in (0.05, "5%", "1/20", "5e-2", "20^-1")}
    {Fraction(1, 20)}
    """
    if isinstance(value, Fraction):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return Fraction(int(value))
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) <= MAX_EXPONENT:
        return Fraction(value)
    text = _clean(value, name)
    if _match(_DECIMAL_COMMA, text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        if _match(r"[+-]?[1-9]\d{0,2},\d{3}(\D.*)?", text):
            raise InputError(f"{name}: {text!r} is ambiguous; write {whole} or {decimal}")
        raise InputError(f"{name}: {text!r} has a comma; did you mean {decimal}?")
    if _match(r"[+-]?\d+/0*[1-9]\d*", text):
        return Fraction(text)
    too_far = InputError(f"{name}: exponents are limited to ±{MAX_EXPONENT}, got {text!r}")
    if power := read_power(text, name):
        base, exponent = power
        if abs(exponent) > 4 * MAX_EXPONENT or abs(exponent) * math.log10(base) > MAX_EXPONENT:
            raise too_far
        return Fraction(base) ** exponent
    whole, point, decimals = text.removesuffix("%").rstrip().partition(".")
    digits = ungroup(whole) + point + decimals
    match = _match(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?", digits)
    if not match:
        raise InputError(f"{name}: {text!r} is not a finite number")
    if abs(int(match[1] or 0)) > MAX_EXPONENT:
        raise too_far
    return Fraction(digits) / (100 if text.endswith("%") else 1)


def read_whole(value: Number, name: str, least: int | None = 0, most: int | None = None) -> int:
    """A whole number from `least` to `most`, where None is no limit; otherwise as `read_real`.

    >>> {read_whole(value, "n") for value in (1000.0, "1,000", "1 000", "1e3", "10^3")}
    {1000}
    """
    x = read_real(ungroup(_clean(value, name), name) if isinstance(value, str) else value, name)
    floor = "" if least is None else f" of {least} or more"
    large_enough = least is None or x >= least
    require(x.denominator == 1 and large_enough, value, name, f"a whole number{floor}")
    if most is not None:
        limit = f"{most:,}" if most < 10**20 else f"1e{round(math.log10(most))}"
        require(x <= most, value, name, f"at most {limit}")
    return int(x)


def read_power(value: str, name: str) -> tuple[int, int] | None:
    """The base and exponent of a power such as 2^(10^9), which may be too large to work out."""
    match = _match(r"([^^]+)\^ ?(?:\((.*)\)|(.+))", _clean(value, name))
    if not match:
        return None
    return read_whole(match[1], name, 1), read_whole(match[3] or match[2], name, None)


def read_range(value: str | int | range, name: str) -> range:
    """Consecutive sizes of problems.

    >>> {read_range(value, "sizes") for value in ("4..8", " 4 - 8 ", range(4, 9))}
    {range(4, 9)}
    """
    if isinstance(value, range) and value and value.step == 1:
        value = f"{value[0]}..{value[-1]}"
    ends = re.split(r"\.{2,3}|(?<=.)[-–…]", str(value).strip(), maxsplit=1)
    what = f"a rising range within 1..{MOST_SIZE}, as in 4..8"
    try:
        first, last = read_whole(ends[0], name), read_whole(ends[-1], name)
    except InputError:
        first = last = 0
    require(1 <= first <= last <= MOST_SIZE, str(value), name, what)
    return range(first, last + 1)


def read_each(reader: Callable[[Any, str], T], value: Any, name: str, *, whole: bool) -> list[T]:
    """One number, several, or a list of them as text."""
    if isinstance(value, str):
        value = split_list(value, name, whole=whole)
    return [reader(item, name) for item in (value if isinstance(value, Iterable) else [value])]


def split_list(text: str, name: str, *, whole: bool) -> list[str]:
    """Cut a list of whole or real numbers at those commas that cannot be inside a number.

    >>> split_list("4,2,2", "m", whole=True), split_list("500, 1,000", "n", whole=True)
    (['4', '2', '2'], ['500', '1,000'])
    """
    items = []
    for piece in re.split(r",\s+", ascii_digits(text.strip())):
        padded = re.search(r",0\d", piece)  # no item of a list starts so
        if padded or (not whole and _match(_DECIMAL_COMMA, piece)):
            items.append(piece)
        elif _match(_LIST_OR_NUMBER, piece):
            raise InputError(
                f"{name}: {piece[:40]!r} is ambiguous; write a number without commas, and put a"
                " space after each comma of a list"
            )
        else:
            items += piece.split(",")
    return items


def ungroup(text: str, name: str = "") -> str:
    """The digits of a whole number that is written in groups. Other text comes back as it is.

    >>> ungroup("-1,234,567"), ungroup("007")
    ('-1234567', '007')
    """
    if _match(r"[+-]?[1-9]\d{0,2}\.\d{3}", text):
        advice = f"write {text.replace('.', '')} if the point marks thousands"
        raise InputError(f"{name}: {text!r} is ambiguous; {advice}".removeprefix(": "))
    return re.sub(r"[^\d+-]", "", text) if _match(f"[+-]?(?:{_GROUPED})", text) else text


def ascii_digits(text: str) -> str:
    """Fold decimal digits, such as full-width ones, and no more: NFKC would read 2² as 22."""
    return text if text.isascii() else "".join(str(unicodedata.decimal(c, c)) for c in text)


def require(holds: bool, value: Number, name: str, what: str) -> None:
    """Unless it `holds`, refuse `value`: `name` must be `what`."""
    if not holds:
        long = isinstance(value, int) and abs(value) > 10**MAX_LENGTH  # Python may not print it
        raise InputError(f"{name} must be {what}" + ("" if long else f", got {str(value).strip()}"))


def _clean(value: Number, name: str) -> str:
    text = " ".join(str(value).replace("\ufeff", "").split())
    if len(text) > MAX_LENGTH:
        raise InputError(f"{name}: a number is limited to {MAX_LENGTH} characters")
    text = ascii_digits(text).replace("−", "-").replace("**", "^")
    return re.sub(r"(?<=\d)_(?=\d)", "", text)  # as in Python and TOML


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.ASCII)
