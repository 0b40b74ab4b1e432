"""Each format of data file as numbered records. A fault in a file is a ValueError."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from csi_theory.extras import importing

MOST_ROWS = 2_000_000
SCAN_LINE = re.compile(r"\s*IN: (.*) OUT: (.*\S)\s*")
QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')

Records = Iterator[tuple[int, dict[str, Any]]]  # a line, and its cells by column in lower case


def require_within_limit(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(f"it has more rows than the limit of {MOST_ROWS:,}")


def lines_of(text: str) -> Iterator[str]:
    """One at a time, so that a file past the limit is refused before all of it is split."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def cells_of(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().lower() for cell in cells]


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def table_records(
    text: str, skipped: int, names: Sequence[str], delimiter: str, quoted: bool, verbatim: bool
) -> Records:
    reader = csv.reader(
        islice(lines_of(text), skipped, None),
        delimiter=delimiter if len(names) > 1 else "\x1f",  # in a lone column, a comma is text
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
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
                yield line, dict(zip(names, cells, strict=False))
            line = skipped + 1 + reader.line_num
    except csv.Error as error:
        cause = str(error)
        if "field limit" in cause:
            cause = f"a cell is longer than the limit of {csv.field_size_limit():,} characters"
        raise ValueError(f"line {line}: {cause}; is a quote left open?") from None


def is_quoted_tsv(lines: Sequence[str], quoted_cells: Sequence[str]) -> bool:
    """Whether a spreadsheet could have written these quotes, around all cells or as needed."""
    if all(QUOTED_CELL.fullmatch(cell) for cell in lines[0].strip().split("\t")):
        return True
    if len({line.count("\t") for line in lines}) > 1:  # a cell holds a tab or a line break
        return True
    matches = [QUOTED_CELL.fullmatch(cell.strip()) for cell in quoted_cells]
    return all(match and re.search('[",;]|^$', match[1]) for match in matches)


def scan_records(text: str) -> Records:
    for number, line in enumerate(lines_of(text), start=1):
        if match := SCAN_LINE.fullmatch(line):
            yield number, {"problem": match[1], "label": match[2]}
        elif line.strip():
            raise ValueError(f"line {number}: expected IN: problem OUT: label, as above")


def parquet_records(data: bytes) -> Records:
    with importing("csi_theory"):
        import pyarrow.parquet
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        require_within_limit(file.metadata.num_rows)
        rows = (row for batch in file.iter_batches() for row in batch.to_pylist())
        yield from enumerate(map(_record, rows), start=1)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"it cannot be read as Parquet: {error}") from None


class _NumberText(str):
    """A number as it was typed, also inside a list."""

    __repr__ = str.__str__


def json_records(text: str, problem_columns: Sequence[str], is_document: bool) -> Records:
    """One object a line, or one document of rows. `is_document` is for a name ending in .json."""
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


def _rows_of(document: Any, problem_columns: Sequence[str], is_document: bool) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if all(isinstance(value, dict) and "".join(value).isdigit() for value in values):
        # By default, pandas writes each column as an object from a row's index to its cell.
        indices: dict[str, Any] = next(iter(values), {})
        return [{name: column.get(i) for name, column in document.items()} for i in indices]
    lists = [key for key, value in document.items() if isinstance(value, list) and value]
    has_problem = _record(document).keys() & set(problem_columns)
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
