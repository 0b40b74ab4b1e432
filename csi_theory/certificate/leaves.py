"""The files in which a person gives a certificate its labels. None is ever rewritten."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from csi_theory.core.contract import Task
from csi_theory.datasets.items import Items, merge_items, read_items
from csi_theory.datasets.readers import FileFormat, TextRow, read_rows
from csi_theory.errors import InputError
from csi_theory.store import storage
from csi_theory.tables import cell_text, csv_bytes

# A space before a formula is read as its escape, so a problem that really begins so gets a quote.
ESCAPED = re.compile(r"'* [-+=@]")


def leaf_files(folder: Path | None) -> list[Path]:
    files = folder.glob("leaves*.csv") if folder else []
    return sorted(files, key=lambda file: (len(file.name), file.name))


def read_leaves(
    folder: Path | None, more: Sequence[Path], format: FileFormat, task: Task
) -> tuple[Items, Items, Items]:
    """The problems that `folder` lists, the labels that it gives, and those of `more` files."""
    listed: Items = {}
    labels = []
    own = leaf_files(folder)
    for file in [*own, *more]:
        verbatim = file in own or any(text != text.strip() for text in listed)
        rows = read_rows(file, None if file in own else format, verbatim=verbatim)
        if file not in own and all(row.label is None for row in rows):
            raise InputError(f"{file} holds no label; name its columns with --columns IN,OUT")
        rows = [_unescape(row) for row in rows]
        if file in own:
            listed |= read_items(file, rows, task, labelled=False)
        labels.append(read_items(file, (row for row in rows if row.label is not None), task))
    return listed, merge_items(labels[: len(own)], task), merge_items(labels[len(own) :], task)


def _unescape(row: TextRow) -> TextRow:
    problem = row.problem[1:] if ESCAPED.match(row.problem) else cell_text(row.problem)
    label = row.label and cell_text(row.label)
    if label and problem == problem.strip():
        label = label.strip() or None
    return TextRow(row.line, problem, label)


def write_leaves(folder: Path, problems: Sequence[str], teacher: Mapping[str, str]) -> None:
    """To a new file, with the `teacher`'s answers beside an empty column."""
    file, number = folder / "leaves.csv", 1
    while file.exists():
        number += 1
        file = folder / f"leaves-{number}.csv"
    rows = [
        {"problem": f"'{text}" if ESCAPED.match(text) else text, "teacher": teacher.get(text)}
        for text in problems
    ]
    columns = ["problem", "teacher", "label"] if teacher else ["problem", "label"]
    folder.mkdir(parents=True, exist_ok=True)
    storage.write_file(file, csv_bytes(rows, columns))
