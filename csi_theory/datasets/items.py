"""A user's data files as problems and labels, checked against each other."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import MOST_SIZE
from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size, dimensions, require_size, write_size
from csi_theory.core.values import same
from csi_theory.datasets.labels import Answer, read_test_label
from csi_theory.datasets.readers import (
    FileFormat,
    TextRow,
    is_text_file,
    read_format,
    read_rows,
    require_plain_lines,
)
from csi_theory.errors import InputError
from csi_theory.log import logger

ROLES = ("labelled", "unlabelled", "test")
FILES_NEEDED = "a run on data files needs --unlabelled, with either --labelled or --teacher"


class Item(NamedTuple):
    problem: Any
    label: Any  # None if it is unknown
    size: Size
    line: int


Items = dict[str, Item]  # by the problem as the task writes it


def read_items(
    file: Path,
    rows: Iterable[TextRow],
    task: Task,
    labelled: bool = True,
    read_label: Callable[[str], Any] | None = None,
) -> Items:
    """A problem that is repeated counts once. `read_label` stands in for the task's own."""
    items: Items = {}
    read_label = read_label or task.read_label
    for row in rows:
        try:
            x = task.read_problem(row.problem)
            label = read_label(row.label) if labelled and row.label is not None else None
        except ValueError as error:
            raise InputError(f"{file}: line {row.line}: {error}") from None
        size = require_size(task.size(x))
        if not 1 <= min(dimensions(size)) <= max(dimensions(size)) <= MOST_SIZE:
            limits = f"size {write_size(size)} is outside the limits, 1 to {MOST_SIZE:,}"
            raise InputError(f"{file}: line {row.line}: {limits}")
        first = items.setdefault(task.write_problem(x), Item(x, label, size, row.line))
        agree = same if Answer in (type(label), type(first.label)) else task.correct
        if labelled and first.line != row.line and not agree(label, first.label):
            raise InputError(
                f"{file}: lines {first.line} and {row.line} give {row.problem[:40]!r} two labels"
            )
    return items


def is_words(rows: Sequence[TextRow], task: Task | None = None) -> bool:
    """Whether most problems are several words, from a vocabulary that the rows keep repeating.

    They are not if `task` writes them for the learner without their spaces.
    """
    words = [word for row in rows[:10_000] for word in f"{row.problem} {row.label}".split()]
    several = [row.problem for row in rows if " " in row.problem]
    if len(several) <= len(rows) / 2 or len(set(words)) > len(words) / 20:
        return False
    task = task or Task()
    try:
        return any(" " in task.write_problem(task.read_problem(x)) for x in several[:100])
    except ValueError:  # `read_items` will name the line
        return True


class DataFiles(NamedTuple):
    labelled: Path | None  # None where a teacher labels the seed
    unlabelled: Path
    test: Path | None = None
    format: FileFormat = FileFormat()
    copies: Mapping[str, Path] = {}  # by role, a run's own copies, for files that are missing

    @classmethod
    def of(
        cls,
        labelled: Path | None,
        unlabelled: Path | None,
        test: Path | None,
        columns: str | Sequence[str] | None,
        encoding: str | None = None,
    ) -> "DataFiles | None":
        if unlabelled:
            return cls(labelled, unlabelled, test, read_format(columns, encoding))
        if labelled or test or columns or encoding:
            raise InputError(FILES_NEEDED)
        return None

    @classmethod
    def kept_in(cls, folder: Path) -> "DataFiles":
        labelled, unlabelled, test = (folder / f"{role}.jsonl" for role in ROLES)
        return cls(
            labelled if labelled.exists() else None, unlabelled, test if test.exists() else None
        )

    @property
    def paths(self) -> dict[str, Path]:
        return {role: path for role in ROLES if (path := getattr(self, role))}

    def read(self) -> dict[str, list[TextRow]]:
        rows = {}
        for role, path in self.paths.items():
            labelled = role != "unlabelled"
            if role in self.copies and not path.exists():
                rows[role] = read_rows(self.copies[role], None, labelled)
                logger.info(f"{path} is missing, so the run's own copy is used")
            else:
                rows[role] = read_rows(path, self.format, labelled)
        return rows


class FileData(NamedTuple):
    labelled: Items
    unlabelled: Items  # without those that are labelled
    test: Items  # a label may be an `Answer`; score it with `matches`
    tested: Collection[str]  # the identities of the test problems
    remarks: list[str]  # to be shown before training

    @classmethod
    def read(
        cls, files: DataFiles, task: Task, rows: Mapping[str, list[TextRow]] | None = None
    ) -> "FileData":
        """`rows` are those of `files.read()`, if that was called: a pipe can be read only once."""
        rows = rows or files.read()
        remarks = []
        if any(row.label is not None for row in rows["unlabelled"]):
            remarks.append(f"warning: {files.unlabelled}: it holds answers too; they are ignored")
        elif is_text_file(files.unlabelled):
            lines = [row.problem for row in rows["unlabelled"]]
            known = (row.problem for row in rows.get("labelled", []))
            require_plain_lines(files.unlabelled, lines, known)
        labelled = read_items(files.labelled, rows["labelled"], task) if files.labelled else {}
        unlabelled = read_items(files.unlabelled, rows["unlabelled"], task, labelled=False)
        unlabelled = {text: item for text, item in unlabelled.items() if text not in labelled}
        if not unlabelled:
            raise InputError(f"every problem of {files.unlabelled} is in {files.labelled} too")
        if not files.test:
            return cls(labelled, unlabelled, {}, (), remarks)
        example = next((item.label for item in labelled.values()), None)
        reader = partial(read_test_label, task, example=example)
        test = read_items(files.test, rows["test"], task, read_label=reader)
        tested = {task.identity(item.problem) for item in test.values()}
        remarks += _drop_tested(files.labelled, labelled, task, tested)
        remarks += _drop_tested(files.unlabelled, unlabelled, task, tested)
        return cls(labelled, unlabelled, test, tested, remarks)

    def files(self, task: Task) -> dict[str, bytes]:
        """The same bytes for the same data, however the user's files were saved."""

        def line(text: str, label: Any) -> str:
            row = {"problem": text}
            if label is not None:
                row["label"] = label if isinstance(label, Answer) else task.write_label(label)
            return json.dumps(row) + "\n"

        return {
            f"{role}.jsonl": "".join(line(text, i.label) for text, i in items.items()).encode()
            for role in ROLES
            if (items := getattr(self, role))
        }


def _drop_tested(file: Path | None, items: Items, task: Task, tested: Collection[str]) -> list[str]:
    """Take the test problems out of `items`, and say how many there were."""
    both = [text for text, item in items.items() if task.identity(item.problem) in tested]
    if not both:
        return []
    if len(both) == len(items):
        raise InputError(f"every problem of {file} is in the test file too, so none is left")
    for text in both:
        del items[text]
    return [f"{file}: problems left out of training because they are tested: {len(both):,}"]
