"""A data file as rows of text: this finds its encoding, its format and its columns."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import BinaryIO, NamedTuple

from csi_theory.datasets import formats
from csi_theory.datasets.formats import Records, cells_of, lines_of, positions
from csi_theory.errors import InputError
from csi_theory.text import UTF8, decode, find_encoding

COLUMNS = ("problem", "label")
USUAL_COLUMNS = (COLUMNS, ("input", "target"), ("input", "output"), ("question", "answer"))
MOST_BYTES = 500_000_000
TOP_LINES = 20  # a header must stand within these
TABLES, JSON = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")
SUFFIXES = (*TABLES, *JSON, ".parquet", ".txt")
DELIMITERS = ",;\t"

Columns = tuple[str, str]  # of the problem and the label, in lower case
TableShape = tuple[int, list[str], str]  # the header's line (0 for none), columns and delimiter


class TextRow(NamedTuple):
    line: int  # in a JSON list or a Parquet file, the row's number
    problem: str
    label: str | None


class TextRows(list[TextRow]):
    """A file's rows, with its columns and what the user should know of how it was read."""

    header: Sequence[str] = ()  # empty for plain lines
    remarks: Sequence[str] = ()


class FileFormat(NamedTuple):
    """What the user said of the data files."""

    columns: Sequence[Columns] = ()
    encoding: str | None = None


def read_format(columns: str | Sequence[str] | None, encoding: str | None = None) -> FileFormat:
    """`columns` is the text IN,OUT, several such texts, or the two names themselves."""
    texts = [columns] if isinstance(columns, str) else list(columns or ())
    if not any("," in text for text in texts):
        texts = [",".join(texts)]
    try:
        "".encode(encoding or UTF8)
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {encoding!r}; use a name such as cp1251") from None
    return FileFormat([_read_pair(text) for text in texts if text], encoding)


def _read_pair(text: str) -> Columns:
    names = [name.strip().lower() for name in text.split(",")]
    if len(names) > 2 or not all(names) or len(set(names)) < len(names):
        raise InputError(
            f"--columns takes two names or positions, as in question,answer or 1,2, not {text!r}"
        )
    return names[0], names[1] if len(names) == 2 else COLUMNS[1]


def read_rows(file: Path, format: FileFormat | None = None, labelled: bool = False) -> TextRows:
    """An empty cell is the empty label in a `labelled` file, and no label in any other."""
    with file.open("rb") as stream:
        reader = RowReader(str(file), format or FileFormat(), labelled, empty_labels=labelled)
        rows = reader.read(stream)
    if not rows:
        raise InputError(f"{file} holds no problem")
    if empty := [row.line for row in rows if row.label == ""]:
        if len(empty) == len(rows):
            raise InputError(f"{file}: every label is empty; is --columns right?")
        reader.warn(
            f"an empty label counts as the empty text, on line {empty[0]} ({len(empty):,} in all);"
            " take out any row whose label is unknown"
        )
    if not rows.header:
        rows[:] = [TextRow(row.line, row.problem.strip(), None) for row in rows]
    return rows


@dataclass
class RowReader:
    """Reads one file. Cells stay text and lose the white space around them; plain lines keep it."""

    name: str
    format: FileFormat
    labelled: bool = False  # every row must have a label
    empty_labels: bool = False  # an empty cell is a label
    always_by_position: bool = False  # even where the lines could be problems that hold commas
    verbatim: bool = False  # cells keep the white space around them
    rows: TextRows = field(default_factory=TextRows)

    def read(self, stream: BinaryIO) -> TextRows:
        try:
            for row in self._parse(stream.read(MOST_BYTES + 1)):
                self.rows.append(row)
                formats.require_within_limit(len(self.rows))
        except ValueError as error:
            raise InputError(f"{self.name}: {error}") from None
        return self.rows

    def warn(self, message: str) -> None:
        self.rows.remarks = [*self.rows.remarks, f"warning: {self.name}: {message}"]

    def _parse(self, data: bytes) -> Iterable[TextRow]:
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is larger than the limit of {MOST_BYTES // 10**6} MB")
        suffix = Path(self.name).suffix.lower()
        if suffix == ".parquet" or data[:4] == data[-4:] == b"PAR1":
            return self._rows(formats.parquet_records(data))
        text = self._decode(data)
        if not text or text.isspace():
            return []
        top = [line[:10_000] for line in islice(lines_of(text), TOP_LINES)]
        filled = [line for line in top if line.strip()]
        names = "|".join(map(re.escape, self._problem_columns()))
        like_json = re.match(rf'(?is)[\s\[]*{{.*"({names})"\s*:', "".join(top))
        if suffix in JSON or (like_json and suffix not in TABLES):
            return self._rows(
                formats.json_records(text, self._problem_columns(), suffix == ".json")
            )
        # This refuses a huge file without parsing it, and allows ten lines for each row.
        formats.require_within_limit(text.count("\n") // 10)
        if filled and all(map(formats.SCAN_LINE.fullmatch, filled)):
            return self._rows(formats.scan_records(text))
        is_table = self.labelled or suffix in TABLES
        if layout := self._find_header(top, is_table) or self._by_position(filled, is_table):
            return self._rows(self._table(text, *layout))
        if is_table:
            splits = [cells_of(line, d) for line in top for d in DELIMITERS]
            likely = [cells for cells in splits if set(cells) & set(self._problem_columns())]
            raise ValueError(self._missing(max(likely or splits, key=len)))
        numbered = enumerate(lines_of(text), start=1)
        return (TextRow(n, line.rstrip("\n"), None) for n, line in numbered if line.strip())

    def _decode(self, data: bytes) -> str:
        encoding = self.format.encoding or find_encoding(data)
        try:
            text = decode(data, encoding)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise ValueError(f"line {line} is not in the encoding {encoding}") from None
        if "\0" in text:
            raise ValueError("it is not text; save it as CSV in UTF-8")
        if not codecs.lookup(encoding).name.startswith(UTF8):
            sample = re.search(r"[^\0-\x7f].{0,20}", text)
            shown = f", which gives text such as {sample[0]!r}" if sample else ""
            self.warn(f"it was read as {encoding}{shown}; --encoding chooses another encoding")
        return text

    def _problem_columns(self) -> list[str]:
        return [problem for problem, _ in (*self.format.columns, *USUAL_COLUMNS)]

    def _choose(self, names: Sequence[str]) -> Columns | None:
        """The user's columns if the header has them, or else the usual ones."""
        found = [pair for pair in (*self.format.columns, *USUAL_COLUMNS) if pair[0] in names]
        whole = [pair for pair in found if pair[1] in names]
        if not self.labelled:
            whole = [pair for pair in whole if pair[0] == found[0][0]] or found
        return whole[0] if whole else None

    def _missing(self, names: Sequence[str]) -> str:
        asked = self.format.columns[0] if self.format.columns else COLUMNS
        needed = asked if self.labelled else asked[:1]
        lacking = " and ".join(repr(name) for name in needed if name not in names)
        shown = ", ".join(repr(name[:30]) for name in names[:12])
        return (
            f"no column {lacking} among {shown}; name yours with --columns IN,OUT, or give"
            " positions such as --columns 1,2 if there is no header"
        )

    def _find_header(self, top: list[str], is_table: bool) -> TableShape | None:
        by_rank: dict[tuple[int, int, int], TableShape] = {}
        for number, line in enumerate(top, start=1):
            is_first = not "".join(top[: number - 1]).strip()
            for delimiter in DELIMITERS:
                names = cells_of(line, delimiter)
                if not (columns := self._choose(names)):
                    continue
                # A row of numbers, or one word among plain lines, is more likely to be data.
                if columns[0].isdigit():
                    is_header = is_first and is_table
                else:
                    is_header = is_first or is_table or columns[1] in names
                if is_header:
                    rank = (self._problem_columns().index(columns[0]), number, -len(names))
                    by_rank.setdefault(rank, (number, names, delimiter))
        return by_rank[min(by_rank)] if by_rank else None

    def _by_position(self, lines: list[str], is_table: bool) -> TableShape | None:
        """For a file with no header, if the user gave positions."""
        if not lines or not any(map(str.isdigit, self._problem_columns())):
            return None
        if (tabs := mode(line.count("\t") for line in lines)) > 0:
            return 0, positions(tabs + 1), "\t"
        if not (is_table or self.always_by_position):
            return None
        commas, semicolons = (mode(len(cells_of(line, d)) for line in lines) for d in ",;")
        if commas > 1 and semicolons > 1:
            raise ValueError("both commas and semicolons could separate its cells; add a header")
        return 0, positions(max(commas, semicolons)), ";" if semicolons > 1 else ","

    def _table(self, text: str, skipped: int, names: list[str], delimiter: str) -> Records:
        self.rows.header = names
        if twice := [name for name in self._choose(names) or () if names.count(name) > 1]:
            raise ValueError(f"line {skipped}: two columns are called {twice[0]!r}")
        if skipped and all(map(str.isdigit, names)):
            self.warn(f"line {skipped} was read as the header")
        is_tsv = delimiter == "\t" or (len(names) == 1 and self.name.lower().endswith(".tsv"))
        cells = re.findall(r'(?m)(?:^|\t) *("[^\t\n]*)', text) if is_tsv else []
        quoted = True
        if cells:
            lines = islice(lines_of(text), max(skipped - 1, 0), formats.MOST_ROWS)
            quoted = formats.is_quoted_tsv([line for line in lines if line.strip()], cells)
            reading = "enclosing cells, as Excel writes them" if quoted else "ordinary characters"
            self.warn(
                f"quotes such as those of {cells[0][:30]!r} were read as {reading}; if that is"
                " wrong, save the file as CSV or JSON"
            )
        return formats.table_records(text, skipped, names, delimiter, quoted, self.verbatim)

    def _rows(self, records: Records) -> Iterator[TextRow]:
        columns = None
        for line, record in records:
            columns = columns or self._use(self.rows.header or list(record))
            problem, label = record.get(columns[0]), record.get(columns[1])
            clean = str if self.verbatim else str.strip
            problem = "" if problem is None else clean(str(problem))
            label = None if label is None else clean(str(label))
            if not problem:
                raise ValueError(f"line {line}: the problem is empty")
            if self.labelled and label is None:
                raise ValueError(f"line {line}: the label is missing")
            yield TextRow(line, problem, label if label or self.empty_labels else None)

    def _use(self, names: Sequence[str]) -> Columns:
        if not (columns := self._choose(names)):
            raise ValueError(self._missing(names))
        if self.format.columns and columns not in self.format.columns:
            asked = ",".join(self.format.columns[0])
            self.warn(f"it has no columns {asked}, so {','.join(columns)} were read")
        self.rows.header = names
        return columns
