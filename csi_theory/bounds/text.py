"""Numbers, paragraphs and tables in 80 columns. A bound is rounded to its safe side."""

import json
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import Any

from csi_theory.numerals import MAX_LENGTH
from csi_theory.result import Result
from csi_theory.tables import aligned

GLUE = "\N{NO-BREAK SPACE}"  # a space at which `paragraph` does not end a line
Value = Fraction | Decimal | int
Rounding = Callable[[Value], str]


@dataclass(frozen=True, repr=False)
class Report(Result):
    """What `evaluate` and `plan` return. The numbers of `exact` are fractions and decimals."""

    text: str
    exact: dict[str, Any]
    table: list[dict[str, Any]]

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return dict(_in_floats(self.exact))

    def rows(self) -> list[dict[str, Any]]:
        return list(_in_floats(self.table))


def up(x: Value) -> str:
    if x > 10**300:  # turning an integer of many thousand digits into a Decimal is slow
        power = math.ceil(1000 * log10(Fraction(x)))
        return f"10^{power // 1000}.{power % 1000:03}"
    return _decimal(x, 4, ROUND_CEILING)


def down(x: Value) -> str:
    return _decimal(x, 4, ROUND_FLOOR)


def exact(x: Value) -> str:
    """A decimal if there is an exact one, or else a ratio."""
    text = _decimal(x, MAX_LENGTH, ROUND_FLOOR)
    return text if Fraction(text) == x else str(x)


def show(x: Value | None, rounding: Rounding = up) -> str:
    """An integer is a count, and any other number is a rate."""
    if x is None:
        return "infeasible"
    if not isinstance(x, int):
        return rounding(x) if x < 1 else f"1 (vacuous: {up(x)})"
    if x < 10**15:
        return f"{x:,}"
    return str(x) if x < 10**30 else rounding(x)


def rounds(n: int) -> str:
    return "1 round" if n == 1 else f"{n:,} rounds"


def log10(x: Fraction) -> float:
    return math.log10(x.numerator) - math.log10(x.denominator)


def paragraph(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(text, 80 - len(indent), break_on_hyphens=False)
    return "\n".join(indent + line.replace(GLUE, " ") for line in lines)


def table(rows: Sequence[Sequence[str]], sides: str) -> str:
    return "\n".join(paragraph(line, "  ") for line in aligned(rows, sides))


def join(*blocks: str, gap: str = "\n") -> str:
    return gap.join(block for block in blocks if block)


def _in_floats(answers: Any) -> Any:
    """A raw bound past the range of a float becomes None."""

    def plain(x: Fraction | Decimal) -> float | None:
        return float(x) if -1e300 < x < 1e300 else None

    return json.loads(json.dumps(answers, default=plain))


def _decimal(x: Value, digits: int, rounding: str) -> str:
    context = Context(prec=digits, rounding=rounding)
    value = context.divide(*x.as_integer_ratio()).normalize(context)
    plain = -5 <= value.adjusted() < 12 or len(f"{value:f}") <= len(f"{value:e}")
    return f"{value:f}" if plain else f"{value:e}"
