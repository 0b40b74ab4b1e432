"""A data file as rows of text. Its suffix gives its format, and what is ambiguous is refused."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from csi_theory.datasets import formats
from csi_theory.datasets.columns import Columns
from csi_theory.datasets.formats import Rows
from csi_theory.datasets.formats import TextRow as TextRow
from csi_theory.errors import InputError
from csi_theory.text import decode, normalise

MOST_BYTES = 500_000_000
TABLES = (".csv", ".tsv")
JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*TABLES, *JSON, ".parquet")  # any other file is a text file
SEPARATORS = "\t,;=|:>"
FENCE = re.compile(r"\s*```\w*\s*")

# How pandas, spreadsheets and databases write a missing value in a table.
MISSING_MARKS = {
    "NaN",
    "<NA>",
    "N/A",
    "n/a",
    r"\N",
    "#N/A",
    "#VALUE!",
    "#REF!",
    "#DIV/0!",
    "#NAME?",
}
MISSING_WORDS = {"nan", "NA", "null", "NULL", "None"}  # each can also be a real label


class FileFormat(NamedTuple):
    """What the user said of the data files."""

    columns: Sequence[tuple[str, ...]] = ()  # the problem's, and perhaps the label's
    encoding: str | None = None


def read_format(columns: str | Sequence[str] | None, encoding: str | None = None) -> FileFormat:
    """`columns` is the text IN,OUT, several such texts, or the two names themselves."""
    texts = [columns] if isinstance(columns, str) else list(columns or ())
    if not any("," in text for text in texts):
        texts = [",".join(texts)]
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {encoding!r}; use a name such as cp1251") from None
    return FileFormat([_read_names(text) for text in texts if text], encoding)


def _read_names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for name in text.split(","))
    if len(names) > 2 or not all(names) or len(set(names)) < len(names):
        raise InputError(
            f"--columns takes two names or positions, as in question,answer or 1,2, not {text!r}"
        )
    return names


def read_rows(
    file: Path,
    format: FileFormat | None = None,
    labelled: bool = False,
    *,
    label_column: str = "label",
    verbatim: bool = False,
) -> list[TextRow]:
    """Every row of a data file, in order. A label is None where it is unknown.

    Args:
        file: its suffix gives its format.
        format: the columns and the encoding that the user named.
        labelled: refuse a row without a label.
        label_column: any other name replaces the usual ones, and the file must have it.
        verbatim: for files that csi wrote. Cells keep their white space and Unicode spelling,
            and there may be no row.

    Raises:
        InputError: the file is faulty, or can be read in two ways.
    """
    format = format or FileFormat()
    columns = Columns.of(format.columns, label_column, labelled)
    suffix = file.suffix.lower()
    with _naming(file), file.open("rb") as stream:
        if suffix == ".parquet":
            parsed = formats.parquet_rows(_read_bytes(stream), columns)
        else:
            parsed = _parse(_read_text(stream, format.encoding), suffix, columns, verbatim)
        rows = _collect(parsed, verbatim)
        if suffix not in (*JSON, ".parquet"):
            rows = _without_missing(rows, words=label_column == "label")
            if not verbatim:
                _refuse_fence(rows)
        if not rows and not verbatim:
            raise ValueError("it holds no problem")
        if labelled:
            _require_labels(rows)
    return rows


def read_lines(stream: BinaryIO, name: str, encoding: str | None = None) -> list[TextRow]:
    """Each line that is not blank as a problem, with its white space."""
    with _naming(name):
        text = _read_text(stream, encoding)
        rows = _collect(_plain_rows(text, Columns.of((), "label", False)), verbatim=True)
        _refuse_fence(rows)
    return rows


def is_text_file(file: Path) -> bool:
    return file.suffix.lower() not in SUFFIXES


def require_plain_lines(name: object, problems: Collection[str], known: Iterable[str]) -> None:
    """Refuse the lines of a text file if they seem to be a table, or to hold answers.

    The sign is a separator that most of them have and the `known` problems lack.
    """
    usual = "".join(known)
    for mark in SEPARATORS if usual else "\t":
        if mark not in usual and sum(mark in x for x in problems) > len(problems) / 2:
            raise InputError(
                f"{name}: most lines hold {mark!r}, which no labelled problem does, so they could"
                " be columns; save them as a .csv file with a header, which is just the word"
                " problem if each whole line is one"
            )


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _read_bytes(stream: BinaryIO) -> bytes:
    data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES // 10**6} MB")
    return data


def _read_text(stream: BinaryIO, encoding: str | None) -> str:
    data = _read_bytes(stream)
    not_text = "it is not text; save it as CSV, or give a Parquet file the suffix .parquet"
    try:
        text = decode(data, encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        wrong_encoding = (
            f"line {line} is not in the encoding {encoding or error.encoding}; save every file as"
            " UTF-8, or name their encoding, as in --encoding cp1252"
        )
        raise ValueError(not_text if b"\0" in data else wrong_encoding) from None
    if "\0" in text:
        raise ValueError(not_text)
    # The flag applies to all the files of a command, and would garble one that is in UTF-8.
    if encoding and _is_utf8(data) and decode(data) != text:
        raise ValueError(
            f"it can be read as UTF-8 as well as {encoding}; save every file as UTF-8, and leave"
            " out --encoding"
        )
    return _without_fence(text)


def _is_utf8(data: bytes) -> bool:
    return b"\0" not in data and data.decode(errors="ignore").encode() == data


def _without_fence(text: str) -> str:
    """Text that was copied with its Markdown fence. Its lines keep their numbers."""
    fenced = re.fullmatch(r"(?s)(\s*)```\w* *(\n.*\n) *```\s*", text)
    return fenced[1] + fenced[2] if fenced else text


def _refuse_fence(rows: Sequence[TextRow]) -> None:
    for row in rows:
        if row.label is None and FENCE.fullmatch(row.problem):
            raise ValueError(f"line {row.line} is a Markdown fence; keep only what it encloses")


def _parse(text: str, suffix: str, columns: Columns, verbatim: bool) -> Rows:
    if not text.strip():
        return iter(())
    if suffix in JSON:
        return formats.json_rows(text, columns, is_document=suffix == ".json")
    # This refuses a huge file without parsing it, and allows ten lines for each row.
    formats.require_within_limit(text.count("\n") // 10)
    top = formats.top_lines(text)
    if not top:
        raise ValueError(f"its first {formats.TOP_LINES} lines are blank")
    header = formats.find_header(top, columns)
    if suffix in TABLES:
        is_csv = suffix == ".csv"
        layout = header or formats.headless_layout(top, columns, ",;\t" if is_csv else "\t")
        return formats.table_rows(text, layout, columns, is_csv, verbatim)
    if formats.SCAN_LINE.fullmatch(top[min(top)]) and columns.label_column == "label":
        return formats.scan_rows(text)
    # A text file is a table only if it has tabs, as spreadsheets save it, or names both columns.
    has_tabs = sum("\t" in line.strip() for line in top.values()) > len(top) / 2
    names_both = header and set(columns.find(header.names) or ()) <= set(header.names)
    if not has_tabs and not names_both:
        return _plain_rows(text, columns)
    layout = header or formats.headless_layout(top, columns, "\t")
    return formats.table_rows(text, layout, columns, False, verbatim)


def _plain_rows(text: str, columns: Columns) -> Rows:
    if _is_json(text, columns):
        raise ValueError("it looks like JSON, which is read from a file with the suffix .json")
    first = dict(islice(formats.top_lines(text).items(), 1))
    for number, names, _ in formats.possible_headers(first):
        if any(name in columns.problems and not name.isdigit() for name in names):
            raise ValueError(
                f"line {number} could be a header or a problem; save the lines as a .csv file with"
                " a header, which is just the word problem if each whole line is one"
            )
    if columns.needs_label:
        raise ValueError(
            "its lines have no labels; give a table the suffix .csv, and join a file of problems"
            " to one of labels with `paste train.src train.tgt > train.tsv` and --columns 1,2"
        )
    for number, line in enumerate(formats.lines_of(text), start=1):
        if line.strip():
            yield TextRow(number, line.rstrip("\n"), None)


def _is_json(text: str, columns: Columns) -> bool:
    names = "|".join(map(re.escape, columns.problems))
    return bool(re.match(rf'(?is)[\s\[]*{{.*"({names})"\s*:', text[:10_000]))


def _collect(parsed: Rows, verbatim: bool) -> list[TextRow]:
    rows = []
    for line, problem, label in parsed:
        if not verbatim:
            problem = normalise(problem.strip())
            if label:
                label = normalise(label.strip()) or None
        if not problem:
            raise ValueError(f"line {line}: the problem is empty")
        rows.append(TextRow(line, problem, label))
        formats.require_within_limit(len(rows))
    return rows


def _without_missing(rows: list[TextRow], words: bool) -> list[TextRow]:
    """With `words`, NA and the like are missing too, unless the task could well spell them.

    It could if the other labels, or the row's problem, hold their letters.
    """
    labels = {row.label for row in rows if row.label}
    letters = set("".join(labels - MISSING_WORDS - MISSING_MARKS))
    foreign = {word for word in MISSING_WORDS if words and not set(word) <= letters}

    def is_missing(row: TextRow) -> bool:
        if row.label in foreign:
            return not set(row.label.lower()) <= set(row.problem.lower())
        return row.label in MISSING_MARKS

    return [row._replace(label=None) if is_missing(row) else row for row in rows]


def _require_labels(rows: Sequence[TextRow]) -> None:
    if unknown := [row.line for row in rows if row.label is None]:
        count = f" ({len(unknown):,} rows in all)" if len(unknown) > 1 else ""
        raise ValueError(
            f"line {unknown[0]}: the label is missing{count}; fill it in or take out the row, or"
            ' use JSON if the label really is "" or a word such as "NaN"'
        )
    if rows and not any(row.label for row in rows):
        raise ValueError("every label is empty; is --columns right?")
