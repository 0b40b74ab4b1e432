"""Rows as CSV, and as aligned text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def csv_bytes(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = (), floats: str = ""
) -> bytes:
    """`columns` defaults to every key of the rows; `floats` is a format, such as '.6g'."""
    if not columns:
        rows = list(rows)
        columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        cells = (row.get(key) for key in columns)
        writer.writerow(format(c, floats) if isinstance(c, float) else c for c in cells)
    return text.getvalue().encode()


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has '<' or '>' for each column.

    >>> aligned([["size", "n"], ["7", "100"]], "<>")
    ['size    n', '7     100']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width or ''}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]
