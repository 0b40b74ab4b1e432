"""Numbers, paragraphs and tables in 80 columns. A bound is rounded to its safe side."""

import math
import textwrap
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from itertools import zip_longest

from csi_theory.bounds.read import LogSize
from csi_theory.numerals import MAX_LENGTH

WIDTH = 80
INFEASIBLE = "infeasible"
GLUE = "\N{NO-BREAK SPACE}"  # a space at which `paragraph` does not end a line


def up(x: Fraction | Decimal | int) -> str:
    if x > 10**300:  # turning an integer of many thousand digits into a Decimal is slow
        power = math.ceil(1000 * log10(Fraction(x)))
        return f"10^{power // 1000}.{power % 1000:03}"
    return _decimal(Fraction(x), 4, ROUND_CEILING)


def down(x: Fraction | Decimal | int) -> str:
    return _decimal(Fraction(x), 4, ROUND_FLOOR)


def exact(x: Fraction | int) -> str:
    """A decimal if there is an exact one, or else a ratio."""
    text = _decimal(Fraction(x), MAX_LENGTH, ROUND_FLOOR)
    return text if Fraction(text) == x else str(x)


def count(n: int | None) -> str:
    if n is None:
        return INFEASIBLE
    return f"{n:,}" if n < 10**15 else str(n) if n < 10**30 else up(n)


def at_most(n: int) -> str:
    """Like `count`, for a number that must not be overstated."""
    return count(n) if n < 10**15 else down(n)


def rounds(n: int) -> str:
    return f"{n:,} round{'s' * (n > 1)}"


def error(x: Fraction | Decimal | None, *, raw: bool = True) -> str:
    if x is None:
        return INFEASIBLE
    return up(x) if x < 1 else f"1 (vacuous: {up(x)})" if raw else "1 (vacuous)"


def log_size(size: LogSize) -> str:
    if size.base is None:
        return exact(size.scale)
    return f"ln({exact(size.base)}" + (")" if size.scale == 1 else f"^{exact(size.scale)})")


def log10(x: Fraction) -> float:
    return math.log10(x.numerator) - math.log10(x.denominator)


def paragraph(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    return [line.replace(GLUE, " ") for line in lines]


def table(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Indented columns, aligned by one of `<>` each. Too wide a table folds between words.

    A row that is a string is a heading, set in the margin.
    """
    columns = list(zip(*(row for row in rows if not isinstance(row, str)), strict=True))
    widths = [max(1, *map(len, column)) for column in columns]
    figures = [
        max((len(word) for cell in column for word in cell.split()), default=1)
        for column in columns
    ]
    fits = sum(figures) + 2 * len(figures) <= WIDTH
    while fits and sum(widths) + 2 * len(widths) > WIDTH:
        widths[max(range(len(widths)), key=lambda i: widths[i] - figures[i])] -= 1
    lines = []
    for row in rows:
        if isinstance(row, str) or not fits:  # give up the columns rather than cut a figure
            lines += [row] if isinstance(row, str) else paragraph(" | ".join(row).strip(), "  ")
            continue
        folded = [
            textwrap.wrap(cell, width, break_on_hyphens=False)
            for cell, width in zip(row, widths, strict=True)
        ]
        for cells in zip_longest(*folded, fillvalue=""):
            line = zip(cells, align, widths, strict=True)
            lines.append("".join(f"  {cell:{side}{width}}" for cell, side, width in line).rstrip())
    return lines


def _decimal(x: Fraction, keep: int, rounding: str) -> str:
    context = Context(prec=keep, rounding=rounding)
    value = context.divide(x.numerator, x.denominator).normalize(context)
    plain = -5 <= value.adjusted() < 12 or len(f"{value:f}") <= len(f"{value:e}")
    return f"{value:f}" if plain else f"{value:e}"
