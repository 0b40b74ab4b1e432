"""Each format of data file as rows. A fault in a file is a ValueError."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from statistics import mode
from typing import Any, NamedTuple

from csi_theory.datasets.columns import Columns
from csi_theory.extras import importing

MOST_ROWS = 2_000_000
TOP_LINES = 20  # a header must stand within these
DELIMITERS = ",;\t|"
SCAN_LINE = re.compile(r"\s*IN: (.*) OUT: (.*\S)\s*")


class TextRow(NamedTuple):
    line: int  # in a JSON list or a Parquet file, the row's number
    problem: str
    label: str | None


class Layout(NamedTuple):
    header_line: int  # 0 if there is none
    names: list[str]
    delimiter: str


Rows = Iterator[TextRow]
Records = Iterator[tuple[int, dict[str, Any]]]  # a line, and its cells by column in lower case


def require_within_limit(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(f"it has more rows than the limit of {MOST_ROWS:,}")


def lines_of(text: str) -> Iterator[str]:
    """One at a time, so that a file past the limit is refused before all of it is split."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def top_lines(text: str) -> dict[int, str]:
    """Those that are not blank, by their numbers."""
    numbered = enumerate(islice(lines_of(text), TOP_LINES), start=1)
    return {number: line[:10_000] for number, line in numbered if line.strip()}


def cells_of(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in cells]


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def possible_headers(top: dict[int, str]) -> list[Layout]:
    """Each line with each delimiter: earlier lines first, and then more cells."""
    headers = [Layout(n, cells_of(line, d), d) for n, line in top.items() for d in DELIMITERS]
    return sorted(headers, key=lambda header: (header.header_line, -len(header.names)))


def find_header(top: dict[int, str], columns: Columns) -> Layout | None:
    """The first line that names both columns, or else the first that names the problem's."""
    partial = None
    for header in possible_headers(top):
        pair = columns.find(header.names)
        if pair is None or pair in columns.positions:
            continue
        if pair[1] in header.names:
            return header
        if header.header_line == min(top) or not columns.positions:
            partial = partial or header
    return partial


def headless_layout(top: dict[int, str], columns: Columns, delimiters: str) -> Layout:
    """For a table with no header, whose columns the user must give by position."""
    headers = possible_headers(top)
    if not columns.positions:
        likely = [header for header in headers if columns.problems & set(header.names)]
        widest = max(likely or headers, key=lambda header: len(header.names))
        raise ValueError(columns.missing(widest.names))
    widths = {d: mode(len(cells_of(line, d)) for line in top.values()) for d in delimiters}
    found = [d for d in delimiters if widths[d] > 1] or [delimiters[0]]
    if len(found) > 1:
        raise ValueError(f"{found[0]!r} or {found[1]!r} could separate its cells; add a header")
    first = [cell for cell in cells_of(top[min(top)], found[0]) if cell]
    is_numbered = len(first) > 1 and first == ["0", *positions(len(first) - 1)]
    if is_numbered or any(set(pair) <= set(first) for pair in columns.usual):
        raise ValueError(
            f"line {min(top)} could be a header or a row; if it is a header, give its names to"
            " --columns, and if not, add one"
        )
    return Layout(0, positions(widths[found[0]]), found[0])


def table_rows(text: str, layout: Layout, columns: Columns, is_csv: bool, verbatim: bool) -> Rows:
    """A CSV file has quoted cells. Some programs quote cells between tabs too, and some do not."""
    header = top_lines(text).get(layout.header_line, "")
    is_tsv = not is_csv and (layout.delimiter == "\t" or len(layout.names) == 1)
    quoted = _table_rows(text, layout, columns, csv.QUOTE_MINIMAL, verbatim)
    if not is_tsv or '"' not in text or header.lstrip().startswith('"'):
        return quoted
    literal = _table_rows(text, layout, columns, csv.QUOTE_NONE, verbatim)
    try:
        rows = list(quoted)
    except ValueError:  # no program that quotes cells wrote this
        return literal
    for row, other in zip_longest(rows, _until_fault(literal)):
        if row != other:
            raise ValueError(
                f"line {(row or other).line}: its quotes could enclose a cell or belong to the"
                " text; if they enclose it, give the file the suffix .csv, and if not, save it"
                " as JSON Lines"
            )
    return iter(rows)


def _until_fault(rows: Rows) -> Rows:
    with suppress(ValueError):
        yield from rows


def _table_rows(text: str, layout: Layout, columns: Columns, quoting: Any, verbatim: bool) -> Rows:
    skipped, names, delimiter = layout
    problem_column, label_column = columns.require(names, skipped or 1)
    reader = csv.reader(
        islice(lines_of(text), skipped, None),
        delimiter=delimiter if len(names) > 1 else "\x1f",  # in a lone column, a comma is text
        quoting=quoting,
        skipinitialspace=not verbatim,
        strict=True,
    )
    line = skipped + 1
    try:
        for record in reader:
            cells = record if verbatim else [cell.strip() for cell in record]
            if any(cells[len(names) :]):
                raise ValueError(
                    f"line {line}: {len(cells)} cells under {len(names)} columns;"
                    f" put quotes around a cell that holds {delimiter!r}"
                )
            # Files that were joined repeat their header.
            is_header = skipped > 0 and [cell.lower() for cell in cells] == names
            is_excel_hint = line == 1 and cells[:1] == ["sep="]
            if any(cells) and not (is_header or is_excel_hint):
                row = dict(zip(names, cells, strict=False))
                yield TextRow(line, row.get(problem_column, ""), row.get(label_column) or None)
            line = skipped + 1 + reader.line_num
    except csv.Error as error:
        cause = str(error)
        if "field limit" in cause:
            cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters"
        raise ValueError(f"line {line}: {cause}; is a quote left open?") from None


def scan_rows(text: str) -> Rows:
    for number, line in enumerate(lines_of(text), start=1):
        if match := SCAN_LINE.fullmatch(line):
            yield TextRow(number, match[1], match[2])
        elif line.strip():
            raise ValueError(f"line {number}: expected IN: problem OUT: label, as above")


def parquet_rows(data: bytes, columns: Columns) -> Rows:
    with importing("csi_theory"):
        import pyarrow.parquet
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        require_within_limit(file.metadata.num_rows)
        rows = (row for batch in file.iter_batches() for row in batch.to_pylist())
        yield from _select(enumerate(map(_record, rows), start=1), columns)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"it cannot be read as Parquet: {error}") from None


def _select(records: Records, columns: Columns) -> Rows:
    pair = None
    for line, record in records:
        pair = pair or columns.require(list(record), line)
        problem, label = (_as_text(record.get(name)) for name in pair)
        yield TextRow(line, problem or "", label)


def _as_text(value: Any) -> str | None:
    is_nan = value != value
    return None if value is None or is_nan else str(value)


class _NumberText(str):
    """A number as it was typed, also inside a list."""

    __repr__ = str.__str__


def json_rows(text: str, columns: Columns, is_document: bool) -> Rows:
    """One object a line, or one document of rows. `is_document` is for a name ending in .json."""
    return _select(_json_records(text, columns.problems, is_document), columns)


def _json_records(text: str, problem_columns: set[str], is_document: bool) -> Records:
    decoder = json.JSONDecoder(parse_int=_NumberText, parse_float=_NumberText)
    offset = 0  # of the text that is being parsed, in lines
    try:
        document, end = decoder.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            rows = _rows_of(document, problem_columns, is_document)
            yield from enumerate(map(_record, rows), start=1)
            return
        for offset, line in enumerate(lines_of(text)):
            if line.strip():
                yield offset + 1, _record(decoder.decode(line.rstrip()))
    except json.JSONDecodeError as error:
        raise ValueError(f"line {offset + error.lineno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"line {offset + 1} is nested too deeply") from None


def _rows_of(document: Any, problem_columns: set[str], is_document: bool) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if all(isinstance(value, dict) and "".join(value).isdigit() for value in values):
        # By default, pandas writes each column as an object from a row's index to its cell.
        indices: dict[str, Any] = next(iter(values), {})
        return [{name: column.get(i) for name, column in document.items()} for i in indices]
    lists = [key for key, value in document.items() if isinstance(value, list) and value]
    has_problem = _record(document).keys() & problem_columns
    if has_problem and is_document and len(lists) == len(document):  # a list for each column
        return [dict(zip(lists, cells, strict=True)) for cells in zip_longest(*values)]
    if not has_problem and all(isinstance(value, dict) for value in values):  # rows by their ids
        return values
    if has_problem or not lists:
        return [document]
    keys = [key for key in lists if isinstance(document[key][0], dict)] or lists
    if len(keys) > 1:
        raise ValueError(f"it holds several lists ({', '.join(keys)}); save one as its own file")
    return list(document[keys[0]])


def _record(row: Any) -> dict[str, Any]:
    """A row is an object, a list whose cells go by position, or a problem alone."""
    if isinstance(row, dict):
        return {name.strip().lower(): value for name, value in row.items()}
    if isinstance(row, list):
        return dict(zip(positions(len(row)), row, strict=True))
    return {"problem": row}
