"""A lower bound on a model's accuracy that needs no true label above the seed sizes.

Resolve a problem down to leaves of the seed sizes, which the model answers. If the result is the
model's own answer to the problem, every leaf's answer is confirmed by a true label, and the rule is
exact, then the model is right on that problem, by induction. docs/theory.md has the bound.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scipy.special import betaincinv

from csi_theory.core import recursion
from csi_theory.core.contract import Predictor, Rule
from csi_theory.core.recursion import Resolution
from csi_theory.core.sizes import Size
from csi_theory.datasets.truth import Truth


class Resolved(NamedTuple):
    problem: Any
    answer: Any  # the model's own
    resolution: Resolution | None  # None if the problem is not reached
    agreed: bool


def resolve_all(
    problems: Sequence[Any],
    rules: Sequence[Rule],
    truth: Truth,
    seed_sizes: Sequence[Size],
    model: Predictor,
    seed: int = 0,
) -> list[Resolved]:
    """Each of `rules` is tried in turn. No answer is compared with a true label here."""
    task = truth.task
    leaves = recursion.Leaves(task.size, seed_sizes, truth.lacks_label)
    found = recursion.resolve_all(problems, rules, leaves, model, seed)
    resolved = []
    for x, answer, resolution in zip(problems, model.predict(problems), found, strict=True):
        agreed = resolution and answer is not None and task.correct(answer, resolution.label)
        resolved.append(Resolved(x, answer, resolution, bool(agreed)))
    return resolved


def lower_bound(proved: int, problems: int, delta: float) -> float:
    """Clopper and Pearson's, one-sided.

    >>> round(lower_bound(1000, 1000, 0.05), 4), lower_bound(0, 1000, 0.05)
    (0.997, 0.0)
    """
    return float(betaincinv(proved, problems - proved + 1, delta)) if proved else 0.0


@dataclass
class Tally:
    """What became of some problems."""

    problems: int = 0
    reached: int = 0
    agreed: int = 0
    proved: int = 0
    contradictions: list[Resolved] = field(default_factory=list)
    unlabelled: list[Any] = field(default_factory=list)  # leaves whose labels could prove more

    def add(
        self, found: Resolved, solve: Callable[[Any], Any], correct: Callable[[Any, Any], bool]
    ) -> None:
        self.problems += 1
        if found.resolution is None:
            return
        self.reached += 1
        if not found.agreed:
            self.contradictions.append(found)
            return
        self.agreed += 1
        leaves = [(x, answer, solve(x)) for x, answer in found.resolution.leaves]
        if all(label is None or correct(answer, label) for _, answer, label in leaves):
            missing = [x for x, _, label in leaves if label is None]
            self.unlabelled += missing
            self.proved += not missing
