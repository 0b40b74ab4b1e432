"""The files in which a person labels the leaves of a certificate. None is ever rewritten."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from csi_theory.core.contract import Task
from csi_theory.datasets.items import read_items
from csi_theory.datasets.labels import same_label
from csi_theory.datasets.readers import FileFormat, TextRow, read_rows
from csi_theory.errors import InputError
from csi_theory.store import storage
from csi_theory.tables import cell_text, csv_bytes

# Earlier releases put a space before a formula, so a leaf that really begins so gets a quote.
ESCAPED = re.compile(r"'* [-+=@]")


def leaf_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("leaves*.csv"), key=lambda file: (len(file.name), file.name))


def read_leaves(
    folder: Path, more: Sequence[Path], format: FileFormat, task: Task
) -> dict[str, Any]:
    """The label of each leaf that the run lists or `more` files give, or None if it is blank."""
    labels: dict[str, Any] = {}
    own = leaf_files(folder)
    for file in [*own, *more]:
        verbatim = file in own or any(text != text.strip() for text in labels)
        cells = read_rows(file, None if file in own else format, verbatim=verbatim)
        if file not in own and all(row.label is None for row in cells):
            raise InputError(f"{file} holds no label; name its columns with --columns IN,OUT")
        rows = [_unescape(row) for row in cells]
        items = read_items(file, rows, task, labelled=False)
        items |= read_items(file, (row for row in rows if row.label is not None), task)
        for text, item in items.items():
            if labels.get(text) is None:
                labels[text] = item.label
            elif item.label is not None and not same_label(task, item.label, labels[text]):
                raise InputError(f"{file}: line {item.line}: an earlier file gives another label")
    return labels


def _unescape(row: TextRow) -> TextRow:
    problem = row.problem[1:] if ESCAPED.match(row.problem) else cell_text(row.problem)
    label = cell_text(row.label or "")
    if problem == problem.strip():
        label = label.strip()
    return TextRow(row.line, problem, label or None)


def write_leaves(folder: Path, leaves: Sequence[str], teacher: Mapping[str, str]) -> None:
    """To a new file, with the `teacher`'s answers beside an empty column."""
    file, number = folder / "leaves.csv", 1
    while file.exists():
        number += 1
        file = folder / f"leaves-{number}.csv"
    rows = [
        {"problem": f"'{text}" if ESCAPED.match(text) else text, "teacher": teacher.get(text)}
        for text in leaves
    ]
    columns = ["problem", "teacher", "label"] if teacher else ["problem", "label"]
    storage.write_file(file, csv_bytes(rows, columns))
