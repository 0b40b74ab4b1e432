"""The rows of a data file as problems and labels."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import MOST_SIZE
from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size, dimensions, require_size, write_size
from csi_theory.datasets.labels import Answer, matches
from csi_theory.datasets.readers import TextRow
from csi_theory.errors import InputError


class Item(NamedTuple):
    problem: Any
    label: Any  # None if it is unknown
    size: Size
    line: int  # of its first row
    file: Path = Path()
    rows: int = 1  # how many hold it


Items = dict[str, Item]  # by the problem as the task writes it


def read_items(
    file: Path,
    rows: Iterable[TextRow],
    task: Task,
    labelled: bool = True,
    read_label: Callable[[str], Any] | None = None,
) -> Items:
    """`read_label` stands in for the task's own."""
    items: Items = {}
    read_label = read_label or task.read_label
    for row in rows:
        item = read_item(file, row, task, read_label if labelled else None)
        add_item(items, task.write_problem(item.problem), item, task)
    return items


def read_item(
    file: Path, row: TextRow, task: Task, read_label: Callable[[str], Any] | None = None
) -> Item:
    try:
        x = task.read_problem(row.problem)
        label = read_label(row.label) if read_label and row.label is not None else None
        size = require_size(task.size(x))
    except ValueError as error:
        raise InputError(f"{file}: line {row.line}: {error}") from None
    if not 1 <= min(dimensions(size)) <= max(dimensions(size)) <= MOST_SIZE:
        limits = f"size {write_size(size)} is outside the limits, 1 to {MOST_SIZE:,}"
        raise InputError(f"{file}: line {row.line}: {limits}")
    return Item(x, label, size, row.line, file)


def add_item(items: Items, text: str, item: Item, task: Task) -> None:
    first = items.setdefault(text, item)
    if first is not item:
        require_same_label(text, first, item, task)
        items[text] = first._replace(rows=first.rows + item.rows)


def merge_items(groups: Iterable[Items], task: Task) -> Items:
    merged: Items = {}
    for items in groups:
        for text, item in items.items():
            add_item(merged, text, item, task)
    return merged


def require_same_label(text: str, first: Item, second: Item, task: Task) -> None:
    whole, other = sorted([first.label, second.label], key=lambda label: isinstance(label, Answer))
    if whole is None or other is None:
        return
    if whole == other if isinstance(whole, Answer) else matches(task, whole, other):
        return
    lines = f"{first.file}: lines {first.line} and {second.line}"
    if first.file != second.file:
        lines = f"{first.file}: line {first.line} and {second.file}: line {second.line}"
    raise InputError(f"{lines} give {text[:40]!r} two labels")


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
