"""A user's data files as problems and labels, checked against each other."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import MOST_SIZE
from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size, dimensions, require_size, write_size
from csi_theory.datasets.readers import COLUMNS, Row, read_columns, read_rows
from csi_theory.errors import InputError


class Item(NamedTuple):
    problem: Any
    label: Any  # None if it is unknown
    size: Size
    line: int


Items = dict[str, Item]  # by the problem as the task writes it


def read_items(file: Path, rows: Iterable[Row], task: Task, labelled: bool = True) -> Items:
    """A problem that is repeated counts once."""
    items: Items = {}
    for row in rows:
        try:
            x = task.read_problem(row.problem)
            label = task.read_label(row.label) if labelled and row.label is not None else None
        except ValueError as error:
            raise InputError(f"{file}: line {row.line}: {error}") from None
        size = require_size(task.size(x))
        if not 1 <= min(dimensions(size)) <= max(dimensions(size)) <= MOST_SIZE:
            raise InputError(
                f"{file}: line {row.line}: size {write_size(size)} is outside the limits,"
                f" 1 to {MOST_SIZE:,}"
            )
        first = items.setdefault(task.write_problem(x), Item(x, label, size, row.line))
        if labelled and first.line != row.line and not task.correct(label, first.label):
            raise InputError(
                f"{file}: lines {first.line} and {row.line} give {row.problem[:40]!r} two labels"
            )
    return items


def read_labelled(file: Path, task: Task, columns: Sequence[str] = COLUMNS) -> Items:
    return read_items(file, read_rows(file, columns, labelled=True), task)


def is_words(rows: Sequence[Row]) -> bool:
    """Whether most problems are several words, from a vocabulary that the rows keep repeating."""
    words = [word for row in rows[:10_000] for word in f"{row.problem} {row.label}".split()]
    several = sum(" " in row.problem for row in rows)
    return several > len(rows) / 2 and len(set(words)) <= len(words) / 20


class DataFiles(NamedTuple):
    labelled: Path
    unlabelled: Path
    test: Path | None = None
    columns: Sequence[str] = COLUMNS

    @classmethod
    def of(
        cls,
        labelled: Path | None,
        unlabelled: Path | None,
        test: Path | None,
        columns: str | Sequence[str] | None,
    ) -> "DataFiles | None":
        if labelled and unlabelled:
            named = columns if isinstance(columns, str | None) else ",".join(columns)
            return cls(labelled, unlabelled, test, read_columns(named))
        if labelled or unlabelled or test or columns:
            raise InputError("a run on data files needs both --labelled and --unlabelled")
        return None

    @classmethod
    def kept_in(cls, folder: Path) -> "DataFiles":
        labelled, unlabelled, test = (folder / f"{name}.jsonl" for name in cls._fields[:3])
        return cls(labelled, unlabelled, test if test.exists() else None)


@dataclass(frozen=True)
class Data:
    labelled: Items
    unlabelled: Items  # less those that are labelled
    test: Items

    @classmethod
    def read(cls, files: DataFiles, task: Task, rows: Sequence[Row] = ()) -> "Data":
        """`rows` are those of the labelled file, if they have been read already."""
        rows = rows or read_rows(files.labelled, files.columns, labelled=True)
        labelled = read_items(files.labelled, rows, task)
        rows = read_rows(files.unlabelled, files.columns)
        unlabelled = read_items(files.unlabelled, rows, task, labelled=False)
        test = read_labelled(files.test, task, files.columns) if files.test else {}
        tested = {task.identity(item.problem): item for item in test.values()}
        for file, items in ((files.labelled, labelled), (files.unlabelled, unlabelled)):
            both = [i for i in items.values() if tested and task.identity(i.problem) in tested]
            if both:
                raise InputError(
                    f"{files.test}: line {tested[task.identity(both[0].problem)].line}: this test"
                    f" problem is also on line {both[0].line} of {file} ({len(both):,} in all);"
                    " take them out of one file"
                )
        unlabelled = {text: item for text, item in unlabelled.items() if text not in labelled}
        if not unlabelled:
            raise InputError(f"every problem of {files.unlabelled} is in {files.labelled} too")
        return cls(labelled, unlabelled, test)

    def files(self, task: Task) -> dict[str, bytes]:
        """The same bytes for the same data, however the user's files were saved."""

        def line(text: str, label: Any) -> str:
            known = {} if label is None else {"label": task.write_label(label)}
            return json.dumps({"problem": text, **known}) + "\n"

        return {
            f"{name}.jsonl": "".join(line(text, i.label) for text, i in items.items()).encode()
            for name, items in vars(self).items()
            if items
        }
