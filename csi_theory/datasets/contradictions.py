"""Test a rule on the rows of a labelled file, and tell wrong rows from a wrong rule.

A row whose parts are labelled too either confirms the rule or contradicts it. If the rule is exact,
every contradiction involves a wrong row: the row itself, or one of its parts.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from csi_theory.core.composing import Composition, compose_one, is_atom
from csi_theory.core.contract import Rule, Task
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.sizes import dimensions
from csi_theory.datasets.items import Item, Items
from csi_theory.datasets.labels import same_label

CUTS = 4  # of each row, once a contradiction has been seen
PASSES = 3
CONFIRMATION = 0.25  # what a confirmation counts in a row's favour, if a contradiction counts 1
MOST_SUSPECTS = 0.25  # for each confirmed row; with more, the rule is blamed
FEWEST_OF_A_SIZE = 3  # rows, before most of them being suspects counts against the rule
LINES_SHOWN = 20


@dataclass
class RowCheck:
    rows: int
    atoms: int = 0  # problems that are their own only part
    tested: int = 0  # rows whose parts are all labelled
    accepted: int = 0
    wrong: list[tuple[Item, Composition]] = field(default_factory=list)  # smallest first
    suspects: Items = field(default_factory=dict)  # a few rows that explain the contradictions

    def __str__(self) -> str:
        found = f"{self.tested:,} of {self.rows:,} labelled rows have parts that are labelled too"
        if not self.tested:
            return f"{found}, so the rule could not be tested on them"
        return f"{found}; the rule accepted {self.accepted:,}, and contradicts {len(self.wrong):,}"

    def suspect_lines(self) -> str:
        lines = sorted(item.line for item in self.suspects.values())
        listed = ", ".join(map(str, lines[:LINES_SHOWN]))
        if len(lines) > LINES_SHOWN:
            listed += f" and {len(lines) - LINES_SHOWN:,} more"
        files = " and ".join(sorted({str(item.file) for item in self.suspects.values()}))
        return f"{'lines' if len(lines) > 1 else 'line'} {listed} of {files}"

    def counterexample(self, task: Task) -> str:
        item, (x, parts, _, label) = self.wrong[0]
        return (
            f"{item.file}: line {item.line}: the rule labels {task.write_problem(x)!r:.80} as"
            f" {label!r:.80} from the parts {list(parts)!r:.160}, where the file says"
            f" {item.label!r:.80}"
        )


def check_rows(task: Task, rule: Rule, items: Items) -> RowCheck:
    """Try every row. The result depends on no seed, so all runs on a file agree on its suspects."""
    found = RowCheck(len(items))
    labels = {text: item.label for text, item in items.items()}
    for text, composition in _compose_rows(task, rule, items, labels, Random(0)):
        if is_atom(composition.problem, composition.parts):
            found.atoms += 1
        elif not composition.unreadable:
            found.tested += 1
            if composition.label is not None:
                found.accepted += 1
                if not same_label(task, composition.label, labels[text]):
                    found.wrong.append((items[text], composition))
    if found.wrong and rule.exact:
        found.suspects = _find_suspects(task, rule, items)
    return found


def compose_each(
    task: Task, rule: Rule, problems: Iterable[Any], solve: Callable[[Any], Any], rng: Random
) -> Iterator[Composition]:
    """Each problem that is large enough to split, smallest first, from its parts' labels."""
    for x in sorted(problems, key=lambda x: dimensions(task.size(x))):
        size = max(dimensions(task.size(x)))
        if size >= smallest(task):
            yield compose_one(as_in_training(task, rule, size), x, rng, solve)


def _compose_rows(
    task: Task, rule: Rule, items: Items, labels: Mapping[str, Any], rng: Random
) -> Iterator[tuple[str, Composition]]:
    problems = [item.problem for item in items.values()]
    steps = compose_each(task, rule, problems, lambda x: labels.get(task.write_problem(x)), rng)
    return ((task.write_problem(step.problem), step) for step in steps)


class Evidence(NamedTuple):
    """A row with its parts, and whether their labels fit the rule."""

    whole: str
    rows: frozenset[str]  # the whole and its parts
    confirms: bool


def _find_suspects(task: Task, rule: Rule, items: Items) -> Items:
    """The rows that explain the contradictions, or none if that would take too many.

    A suspect hides the mistakes of the rows that it is a part of. So the next pass gives it the
    label that its own parts compose, if they are sound, and tests those rows again. Where the
    suspect was right and the rule wrong, this spreads the contradictions, and the rule is blamed.
    """
    labels = {text: item.label for text, item in items.items()}
    suspects: set[str] = set()
    rng = Random(0)
    for _ in range(PASSES):
        evidence: set[Evidence] = set()
        for _ in range(CUTS):
            for text, composition in _compose_rows(task, rule, items, labels, rng):
                if composition.label is None or is_atom(composition.problem, composition.parts):
                    continue
                if text in suspects:
                    labels[text] = composition.label
                else:
                    rows = frozenset([text, *map(task.write_problem, composition.parts)])
                    confirms = same_label(task, composition.label, labels[text])
                    evidence.add(Evidence(text, rows - suspects, confirms))
        accused = explain(evidence)
        if not accused:
            break
        suspects |= accused
        labels |= dict.fromkeys(suspects)
    confirmed = {text for each in evidence if each.confirms for text in each.rows} - suspects
    if _too_many(suspects, confirmed, items):
        return {}
    return {text: item for text, item in items.items() if text in suspects}


def explain(evidence: set[Evidence]) -> set[str]:
    """Accuse rows until each contradiction involves one, those with most against them first."""
    confirmations = Counter[str]()
    contradictions: dict[str, set[Evidence]] = defaultdict(set)
    for each in evidence:
        for text in each.rows:
            if each.confirms:
                confirmations[text] += 1
            else:
                contradictions[text].add(each)

    def credit(text: str) -> float:
        return CONFIRMATION * confirmations[text] - len(contradictions[text])

    accused = set()
    queue = sorted((credit(text), text) for text in contradictions)
    while queue and queue[0][0] < 0:
        earlier_credit, text = heapq.heappop(queue)
        if not contradictions[text]:
            continue
        if credit(text) > earlier_credit:
            heapq.heappush(queue, (credit(text), text))
            continue
        explained = list(contradictions[text])
        # Nothing tells apart two rows with the same evidence, so both are accused.
        in_all = frozenset.intersection(*(each.rows for each in explained))
        accused |= {other for other in in_all if credit(other) == credit(text)}
        for each in explained:
            for other in each.rows:
                contradictions[other].discard(each)
    # Where every row of a contradiction has more in its favour, the next pass can test the whole.
    return accused | {each.whole for left in contradictions.values() for each in left}


def _too_many(suspects: set[str], confirmed: set[str], items: Items) -> bool:
    """Mistakes in labels are few, and do not fill a whole size."""
    if len(suspects) > MOST_SUSPECTS * len(confirmed):
        return True
    sound = Counter(items[text].size for text in confirmed)
    unsound = Counter(items[text].size for text in suspects)
    return any(count >= FEWEST_OF_A_SIZE and count > sound[size] for size, count in unsound.items())
