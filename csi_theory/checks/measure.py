"""A rule's acceptance and aggregation error on true labels, with exact binomial intervals."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy.special import betaincinv

from csi_theory.checks.scope import Scope
from csi_theory.checks.trial import Sampled
from csi_theory.core.contract import Rule, Task

CONFIDENCE = 0.95
BY_CHANCE = 1e-4


class Rate(NamedTuple):
    hits: int
    total: int

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, two-sided."""
        tail, misses = (1 - CONFIDENCE) / 2, self.total - self.hits
        low = betaincinv(self.hits, misses + 1, tail) if self.hits else 0
        high = betaincinv(self.hits + 1, misses, 1 - tail) if misses else 1
        return float(low), float(high)


@dataclass
class Measurement:
    """What became of the uniform trials at one size."""

    size: int
    trials: int = 0  # those whose parts have known labels
    accepted: int = 0
    unscored: int = 0  # accepted, with no known label to compare
    wrong: int = 0
    most_parts: int = 0
    missized: int = 0  # problems whose size is not the one asked for
    occurred: Counter[str] = field(default_factory=Counter)  # true answers
    let_through: set[str] = field(default_factory=set)

    @property
    def acceptance(self) -> Rate:
        return Rate(self.accepted, self.trials)

    @property
    def xi(self) -> Rate:
        return Rate(self.wrong, self.accepted - self.unscored)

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
        trial = Sampled(task, rule, size, rng)
        truth = trial.truth
        found.missized += task.size(trial.problem) != trial.shape
        if trial.composition.unreadable:
            continue
        accepted = trial.composed is not None
        found.trials += 1
        found.accepted += accepted
        found.most_parts = max(found.most_parts, len(trial.parts))
        if truth is None:
            found.unscored += accepted
            continue
        found.occurred[answer := task.write_answer(truth)] += 1
        if accepted:
            found.wrong += not trial.is_true(trial.composed)
            found.let_through.add(answer)
    return found
