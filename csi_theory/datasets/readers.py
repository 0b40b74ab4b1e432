"""Rows of text from a data file: CSV, TSV, JSON Lines or plain lines."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from csi_theory.errors import InputError
from csi_theory.text import decode

COLUMNS = ("problem", "label")
MOST_ROWS, MOST_BYTES = 2_000_000, 500_000_000
MOST_TITLE_LINES = 20  # above a table's header
TABLES, JSON = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")


class Row(NamedTuple):
    line: int
    problem: str
    label: str | None  # None if the file has no such column, or the cell is empty


def read_columns(text: str | None) -> tuple[str, str]:
    """The value of --columns."""
    names = [name.strip() for name in text.split(",")] if text else [*COLUMNS]
    if len(names) > 2 or not all(names) or len({*map(str.lower, names)}) < len(names):
        raise InputError(f"--columns takes two names, as in question,answer, not {text!r}")
    return names[0], [*names, COLUMNS[1]][1]


def read_rows(file: Path, columns: Sequence[str] = COLUMNS, labelled: bool = False) -> list[Row]:
    """Cells stay text, less the white space around them. Blank rows are skipped."""
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"{file} is larger than the limit of {MOST_BYTES // 10**6} MB")
    text = decode(file.read_bytes())
    if (rows := parse_rows(str(file), text, columns, labelled)) is None:
        lines = enumerate(map(str.strip, text.rstrip("\x1a").split("\n")), start=1)
        rows = list(islice((Row(n, line, None) for n, line in lines if line), MOST_ROWS + 1))
    if not rows:
        raise InputError(f"{file} holds no problem")
    if len(rows) > MOST_ROWS:
        raise InputError(f"{file} has more rows than the limit of {MOST_ROWS:,}")
    return rows


def parse_rows(
    name: str, text: str, columns: Sequence[str] = COLUMNS, labelled: bool = False
) -> list[Row] | None:
    """The rows of a table or of JSON Lines; None if the text is plain lines."""
    if "\0" in text:
        raise InputError(f"{name} is not text; save it as CSV in UTF-8")
    try:
        if (
            found := _rows(text.rstrip("\x1a"), Path(name).suffix.lower(), columns, labelled)
        ) is None:
            return None
        rows = list(islice(found, MOST_ROWS + 1))
        for row in rows:
            if not row.problem or (labelled and row.label is None):
                raise ValueError(f"line {row.line}: the {columns[bool(row.problem)]} is empty")
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    return rows


def _rows(text: str, suffix: str, columns: Sequence[str], labelled: bool) -> Iterator[Row] | None:
    needed = [name.lower() for name in columns[: 1 + labelled]]
    field = rf'\s*{{.*"{re.escape(needed[0])}"\s*:'
    if suffix in JSON or (suffix not in TABLES and re.match(field, text, re.IGNORECASE)):
        return _json_rows(text, columns, needed)
    top = text.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES]
    headers = [(i, d, _names(line, d)) for i, line in enumerate(top) for d in ",;\t"]
    if fitting := [header for header in headers if {*needed} <= {*header[2]}]:
        skipped, delimiter, names = max(fitting, key=lambda h: (-h[0], len(h[2])))
        # Among plain lines, the word "problem" further down is a problem and no header.
        if labelled or suffix in TABLES or not any(map(str.strip, top[:skipped])):
            return _table_rows(text, skipped, delimiter, names, columns)
    if text.strip() and (labelled or suffix in TABLES):
        raise ValueError(_missing(needed, max((h[2] for h in headers), key=len)))
    return None


def _names(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in cells]


def _missing(needed: Sequence[str], found: Sequence[str]) -> str:
    lacking = " and ".join(repr(name) for name in needed if name not in found)
    shown = ", ".join(repr(name[:30]) for name in found[:12])
    return f"no column {lacking} among {shown}; add a header, or name yours with --columns IN,OUT"


def _table_rows(
    text: str, skipped: int, delimiter: str, names: list[str], columns: Sequence[str]
) -> Iterator[Row]:
    wanted = [name.lower() for name in columns]
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise ValueError(f"line {skipped + 1}: two columns are called {twice[0]!r}")
    places = [names.index(name) if name in names else len(names) for name in wanted]
    # A lone column has no delimiter, so a comma in it is text.
    reader = csv.reader(
        islice(io.StringIO(text), skipped + 1, None),
        delimiter=delimiter if len(names) > 1 else "\x1f",
        skipinitialspace=True,
        strict=True,
    )
    line = skipped + 2
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells[len(names) :]):
                raise ValueError(
                    f"line {line}: {len(cells)} cells under {len(names)} columns;"
                    f" put quotes around a cell that holds {delimiter!r}"
                )
            # Files that were joined repeat their header.
            if any(cells) and (cells[0].lower() != names[0] or [*map(str.lower, cells)] != names):
                problem, label = (cells[i] if i < len(cells) else "" for i in places)
                yield Row(line, problem, label or None)
            line = skipped + 2 + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}; check its quotes") from None


class _Number(str):
    """A number as it was typed, also inside a list."""

    __repr__ = str.__str__


def _json_rows(text: str, columns: Sequence[str], needed: Sequence[str]) -> Iterator[Row]:
    parse = json.JSONDecoder(parse_int=_Number, parse_float=_Number).decode
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            fields = {key.strip().lower(): value for key, value in parse(line).items()}
        except (ValueError, AttributeError, RecursionError):
            raise ValueError(f"line {number}: expected one JSON object a line") from None
        if not {*needed} <= fields.keys():
            raise ValueError(f"line {number}: {_missing(needed, list(fields))}")
        values = (fields.get(name.lower()) for name in columns)
        problem, label = ("" if value is None else str(value).strip() for value in values)
        yield Row(number, problem, label or None)
