"""Rows as CSV, aligned text, Markdown and LaTeX. In each of them, a user's text stays text."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

# How a spreadsheet's formula begins, perhaps already quoted. A signed number is no formula.
_FORMULA = re.compile(r"'*(?![-+][\d.]+([eE][-+]?\d+)?\Z)[-+=@\t\r]")
_LATEX = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would be read as options of \\
    "*": "{*}",
    "−": "$-$",
}


def csv_bytes(
    rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = (), floats: str = ""
) -> bytes:
    """`columns` defaults to every key of the rows; `floats` is a format, such as '.6g'."""
    if not columns:
        rows = list(rows)
        columns = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append))
    writer.writerow(columns)
    writer.writerows([_csv_cell(row.get(key), floats) for key in columns] for row in rows)
    # The writer quotes a carriage return in a cell only if its own lines end in one.
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines).encode()


def _csv_cell(value: object, floats: str) -> object:
    if isinstance(value, float):
        return format(value, floats)
    if isinstance(value, str) and _FORMULA.match(value):
        return "'" + value
    return value


def cell_text(cell: str) -> str:
    """The text that `csv_bytes` was given, without the quote that it puts before a formula.

    >>> csv_bytes([{"run": "=1+1"}]), cell_text("'=1+1"), cell_text("'tis")
    (b"run\\n'=1+1\\n", '=1+1', "'tis")
    """
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has '<' or '>' for each column.

    >>> aligned([["size", "n"], ["7", "100"]], "<>")
    ['size    n', '7     100']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width or ''}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def markdown_text(text: str) -> str:
    """Text on one line, with no meaning in Markdown."""
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", " ".join(text.split()))


def markdown_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown, so pass a user's text through `markdown_text`."""
    return "".join(f"| {' | '.join(row)} |\n" for row in (heads, ["---"] * len(heads), *rows))


def latex_text(text: str) -> str:
    """Text on one line, with no meaning in LaTeX."""
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def latex_table(heads: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    """A float for the booktabs package. The cells and the caption are plain text."""
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (heads, *rows))
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{latex_text(caption)}}}",
        r"\providecommand{\resizebox}[3]{#3}% with graphicx, a wide table shrinks to fit",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(heads) - 1)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
