"""A rule's acceptance and aggregation error on true labels, with exact binomial intervals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from scipy.special import betaincinv

from csi_theory.checks.scope import Scope
from csi_theory.checks.trial import CUT_BITS, compose, sample_shape
from csi_theory.core.composing import Composition, draw_cut
from csi_theory.core.contract import Rule, Task
from csi_theory.core.members import as_in_training

CONFIDENCE = 0.95
BY_CHANCE = 1e-4
BATCH = 25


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
    found = Measurement(size)
    for missized, truth, composition in _trials(task, rule, scope, size):
        found.missized += missized
        if composition.unreadable:
            continue
        accepted = composition.label is not None
        found.trials += 1
        found.accepted += accepted
        found.most_parts = max(found.most_parts, len(composition.parts))
        if truth is None:
            found.unscored += accepted
            continue
        found.occurred[answer := task.write_answer(truth)] += 1
        if accepted:
            found.wrong += not task.correct(composition.label, truth)
            found.let_through.add(answer)
    return found


def _trials(
    task: Task, rule: Rule, scope: Scope, size: int
) -> Iterator[tuple[bool, Any, Composition]]:
    """The uniform trials of the checks, in batches, as training composes them."""
    rule, rng = as_in_training(task, rule, size), scope.uniform(size)
    for done in range(0, scope.trials, BATCH):
        missized, truths, plans = [], [], []
        for _ in range(min(BATCH, scope.trials - done)):
            cut, shape = rng.getrandbits(CUT_BITS), sample_shape(task, size, rng)
            missized.append(task.size(x := task.sample(shape, rng)) != shape)
            truths.append(task.solve(x))
            plans.append(draw_cut(rule, x, Random(cut)))
        yield from zip(missized, truths, compose(task, rule, plans, task.solve), strict=True)
