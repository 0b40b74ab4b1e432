"""A rule's acceptance and aggregation error on true labels, with exact binomial intervals."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from csi_theory.checks.scope import Scope
from csi_theory.checks.trial import SampledTrial, size_of
from csi_theory.core.contract import Rule, Task
from csi_theory.core.intervals import interval

BY_CHANCE = 1e-4


class Rate(NamedTuple):
    hits: int
    total: int

    @property
    def interval(self) -> tuple[float, float]:
        """The exact two-sided interval."""
        return interval(self.hits, self.total)

    def to_dict(self) -> dict[str, Any]:
        rate = self.hits / self.total if self.total else None
        return {"count": self.hits, "of": self.total, "rate": rate, "interval": [*self.interval]}


@dataclass
class Measurement:
    """What became of the uniform trials at one size."""

    size: int
    trials: int = 0  # those whose parts have known labels
    accepted: int = 0
    wrong: int = 0
    most_parts: int = 0
    largest_part: int = 0  # of an accepted problem
    missized: bool = False  # whether some problem's size is not the one asked for
    occurred: Counter[str] = field(default_factory=Counter)  # true answers
    let_through: Counter[str] = field(default_factory=Counter)  # those of accepted problems

    @property
    def acceptance(self) -> Rate:
        return Rate(self.accepted, self.trials)

    @property
    def xi(self) -> Rate:
        return Rate(self.wrong, self.let_through.total())

    def to_dict(self) -> dict[str, Any]:
        return {"size": self.size, "acceptance": self.acceptance.to_dict(), "xi": self.xi.to_dict()}

    def blocked(self) -> list[str]:
        """Answers never accepted, though too common for that to be chance; commonest first."""
        rejection = 1 - self.accepted / max(self.trials, 1)
        return [
            answer
            for answer, count in self.occurred.most_common()
            if answer not in self.let_through and len(self.occurred) * rejection**count < BY_CHANCE
        ]


def measure(task: Task, rule: Rule, scope: Scope) -> list[Measurement]:
    return [_measure_size(task, rule, scope, size) for size in scope.measured]


def _measure_size(task: Task, rule: Rule, scope: Scope, size: int) -> Measurement:
    found, rng = Measurement(size), scope.uniform(size)
    for _ in range(scope.trials):
        trial = SampledTrial(task, rule, size, rng)
        if task.size(trial.problem) != trial.shape:
            found.missized = True
        composition = trial.compose([trial.cut], trial.solve)
        if composition.unreadable:
            continue
        found.trials += 1
        found.most_parts = max(found.most_parts, len(composition.parts))
        if composition.label is not None:
            found.accepted += 1
            sizes = [size_of(task, part) for part in composition.parts]
            found.largest_part = max([found.largest_part, *sizes])
        if trial.truth is None:
            continue
        answer = task.write_answer(trial.truth)
        found.occurred[answer] += 1
        if composition.label is not None:
            found.let_through[answer] += 1
            if not trial.is_correct(composition.label):
                found.wrong += 1
    return found
