"""Which rows of a data file are tests, and which of their problems training then goes without."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2s
from random import Random
from typing import Any

from csi_theory.core.composing import Oracle, start
from csi_theory.core.contract import Rule, Task
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.recursion import Leaves, resolve_all
from csi_theory.core.sizes import Size, dimensions
from csi_theory.core.streams import stream
from csi_theory.core.values import same
from csi_theory.datasets.items import Item, Items

MOST_RESOLVED = 1000  # unlabelled problems, to see which labelled ones they are made of


def held_out_rows(items: Items, task: Task) -> list[Item]:
    """A tenth of the rows, in random order. A hash chooses them, so all seeds have the same."""
    rows = []
    for item in items.values():
        identity = task.identity(item.problem)
        names = [identity, *(f"{identity}\0{number}" for number in range(1, item.rows))]
        rows += [item for name in names if _in_tenth(name)]
    return shuffled(rows)


def _in_tenth(name: str) -> bool:
    return int.from_bytes(blake2s(name.encode(), digest_size=4).digest()) % 10 == 0


def all_rows(items: Items) -> list[Item]:
    """Each item as often as its file has it."""
    return [item for item in items.values() for _ in range(item.rows)]


def shuffled(rows: Iterable[Item], seed: int = 0) -> list[Item]:
    rows = list(rows)
    stream(seed, "rows").shuffle(rows)
    return rows


def thinned(rows: Sequence[Item], most: int) -> Sequence[Item]:
    """The first of these shuffled rows, so that sizes keep their weights and none has many more."""
    commonest = max(Counter(item.size for item in rows).values(), default=1)
    return rows[: len(rows) * most // commonest]


def by_size(rows: Iterable[Item]) -> dict[Size, list[Item]]:
    groups = defaultdict(list)
    for item in rows:
        groups[item.size].append(item)
    return dict(groups)


def can_split(task: Task, x: Any) -> bool:
    return max(dimensions(task.size(x))) >= smallest(task)


def is_atom(task: Task, rule: Rule, x: Any) -> bool:
    """Whether the rule cannot make its label from other problems' labels."""
    if not can_split(task, x):
        return True
    rule = as_in_training(task, rule, max(dimensions(task.size(x))))
    return any(same(part, x) for part in next(start(rule, x, Random(0)), [x]))


def frequent_parts(task: Task, rule: Rule, labelled: Items, unlabelled: Items) -> set[str]:
    """The labelled problems that several unlabelled rows are made of."""
    if not labelled:
        return set()

    def label_of(x: Any) -> Any:
        item = labelled.get(task.write_problem(x))
        return item.label if item else None

    sizes = {item.size for item in labelled.values()}
    leaves = Leaves(task.size, sizes, lambda x: label_of(x) is None and can_split(task, x))
    rows = shuffled(all_rows(unlabelled))[:MOST_RESOLVED]
    counts: Counter[str] = Counter()
    for found in resolve_all([row.problem for row in rows], [rule], leaves, Oracle(label_of)):
        counts.update({task.write_problem(x) for x, _ in found.questions})
    return {text for text, count in counts.items() if count > 1}
