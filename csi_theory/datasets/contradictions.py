"""Test a rule on the rows of a labelled file whose parts are labelled too. It needs no solver."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from csi_theory.core.composing import Composition, compose_one, is_atom
from csi_theory.core.contract import Rule, Task
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.sizes import dimensions
from csi_theory.core.streams import stream
from csi_theory.datasets.items import Item, Items


@dataclass
class RowCheck:
    rows: int
    atoms: int = 0  # problems that are their own only part
    tested: int = 0  # rows whose parts are all labelled
    accepted: int = 0
    wrong: list[tuple[Item, Composition]] = field(default_factory=list)  # smallest first

    def __str__(self) -> str:
        found = f"{self.tested:,} of {self.rows:,} labelled rows have parts that are labelled too"
        if not self.tested:
            return f"{found}, so the rule could not be tested on them"
        return f"{found}; the rule accepted {self.accepted:,}, and got {len(self.wrong):,} wrong"

    def counterexample(self, task: Task) -> str:
        item, (x, parts, _, label) = self.wrong[0]
        return (
            f"line {item.line}: the rule labels {task.write_problem(x)!r:.80} as {label!r:.80} from"
            f" the parts {list(parts)!r:.160}, where the file says {item.label!r:.80}"
        )


def check_rows(
    task: Task, rule: Rule, items: Items, seed: int = 0, most: int | None = None
) -> RowCheck:
    """Try every row, or `most` that are spread evenly over the file."""

    def look_up(part: Any) -> Any:
        item = items.get(task.write_problem(part))
        return item and item.label

    chosen = list(islice(items.values(), 0, None, -(-len(items) // (most or len(items)))))
    found, rng = RowCheck(len(chosen)), stream(seed, "rows")
    for item in sorted(chosen, key=lambda item: dimensions(item.size)):
        if (size := max(dimensions(item.size))) < smallest(task):
            continue
        composition = compose_one(as_in_training(task, rule, size), item.problem, rng, look_up)
        if is_atom(item.problem, composition.parts):
            found.atoms += 1
        elif not composition.unreadable:
            found.tested += 1
            found.accepted += composition.label is not None
            if composition.label is not None and not task.correct(composition.label, item.label):
                found.wrong.append((item, composition))
    return found
