"""One problem taken through a rule on true labels."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import cycle, islice
from random import Random
from typing import Any, TypeVar

from csi_theory.checks.draws import Draws, RecordingRandom, replayed
from csi_theory.checks.faults import Endless, Untestable
from csi_theory.core.composing import MOST_WAVES, Composition, Cut, compose_all, draw_cut
from csi_theory.core.contract import Rule, Task, defines
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.sizes import Size, dimensions, require_size
from csi_theory.numerals import MOST_SIZE

T = TypeVar("T")
Solve = Callable[[Any], Any]  # a problem's label, or None if it is unknown

CUT_BITS = 16
MOST_LISTED = 12  # parts in a counterexample


def size_of(task: Task, x: Any) -> int:
    """For a shape, its longest side."""
    return max(dimensions(require_size(task.size(x))))


def sample_shape(task: Task, size: int, rng: Random) -> Size:
    stages = task.stages([size])
    return stages[0][0] if len(stages) == len(stages[0]) == 1 else rng.choice(rng.choice(stages))


def solver_of(task: Task) -> Solve:
    return task.solve if defines(task, "solve") else lambda x: None


class Trial(ABC):
    """Each step runs when it is first asked for, so a check meets only the code that it needs."""

    problem: Any
    other: Any  # a second problem
    may_be_atom = False

    def __init__(self, task: Task, rule: Rule, solve: Solve, size: int, seed: int) -> None:
        """Every problem of one trial is cut with the random numbers of `seed`."""
        self.task, self.solve, self.size, self.seed = task, solve, size, seed
        self.rule = as_in_training(task, rule, size)
        self.shown: dict[str, str] = {}

    @abstractmethod
    def again(self) -> "Trial":
        """The same trial, with no step taken."""

    def show(self, name: str, value: T) -> T:
        """Write `value` down at once, since a faulty rule may go on to change it."""
        self.shown[name] = repr(value)
        return value

    def cut_other(self, seed: int) -> Cut:
        """By the same rule object, as in a round, unless the other problem's size differs."""
        size = size_of(self.task, self.other)
        rule = self.rule if size == self.size else as_in_training(self.task, self.rule, size)
        return draw_cut(rule, self.other, Random(seed))

    def compose(self, cuts: Sequence[Cut], solve: Solve, rule: Rule | None = None) -> Composition:
        """The result of the first cut. A rule that never stops asking raises `Endless`."""
        model = _BoundedOracle(self.task, solve, len(cuts))
        return compose_all(rule or self.rule, [None] * len(cuts), cuts, model)[0]

    @cached_property
    def truth(self) -> Any:
        """None if it is unknown."""
        truth = self.solve(self.problem)
        return truth if truth is None else self.show("true label", truth)

    @cached_property
    def cut(self) -> Cut:
        return draw_cut(self.rule, self.problem, Random(self.seed))

    @cached_property
    def composition(self) -> Composition:
        parts: list[str] = []
        labels: list[str] = []

        def solve(part: Any) -> Any:
            parts.append(repr(part))
            label = self.solve(part)
            labels.append(repr(label))
            return label

        try:
            composition = self.compose([self.cut], solve)
        finally:  # what led up to an exception is shown too
            if parts:
                self.shown |= {"parts": _listed(parts), "their labels": _listed(labels)}
        if not composition.unreadable:
            self.show("composed label", composition.label)
        return composition

    @property
    def composed(self) -> Any:
        """None if the rule rejects the problem."""
        if self.composition.unreadable:
            raise Untestable
        return self.composition.label

    @cached_property
    def foreign_labels(self) -> list[Any]:
        """The labels of the other problem's parts, one for each part of this problem."""
        count = len(self.composition.parts)
        other = self.compose([self.cut_other(self.seed)], self.solve)
        if other.unreadable:
            raise Untestable
        return self.show("labels swapped in", list(islice(cycle(other.part_labels), count)))

    def compose_foreign(self, rule: Rule) -> Any:
        """What `rule` makes of the foreign labels; None if it rejects them."""
        replies = cycle(self.foreign_labels)
        cut = draw_cut(rule, self.problem, Random(self.seed))
        label = self.compose([cut], lambda part: next(replies, None), rule).label
        return self.show("composed from them", label)

    def is_correct(self, label: Any) -> bool:
        if self.truth is None:
            raise Untestable
        return label is not None and bool(self.task.correct(label, self.truth))


class SampledTrial(Trial):
    """On a problem of the task's own drawing."""

    def __init__(self, task: Task, rule: Rule, size: int, rng: Random) -> None:
        super().__init__(task, rule, solver_of(task), size, rng.getrandbits(CUT_BITS))
        self.rng = rng

    @cached_property
    def shape(self) -> Size:
        return sample_shape(self.task, self.size, self.rng)

    @cached_property
    def problem(self) -> Any:
        return self.show("problem", self.task.sample(self.shape, self.rng))

    @cached_property
    def other(self) -> Any:
        return self.task.sample(self.shape, self.rng)

    @property
    def draws(self) -> Draws:
        assert isinstance(self.rng, RecordingRandom)
        return self.rng.draws

    def again(self) -> Trial:
        return SampledTrial(self.task, self.rule, self.size, replayed(self.draws))


class GivenTrial(Trial):
    """On a copy of a user's problem, which comes from a strategy, a list or a file."""

    def __init__(
        self, task: Task, rule: Rule, solve: Solve, x: Any, seed: int, other: Callable[[], Any]
    ) -> None:
        super().__init__(task, rule, solve, size_of(task, x), seed)
        self._original, self._other = x, other
        self.problem = self.show("problem", copy.deepcopy(x))

    @cached_property
    def other(self) -> Any:
        x = self._other()
        return copy.deepcopy(self._original if size_of(self.task, x) < smallest(self.task) else x)

    def again(self) -> Trial:
        return GivenTrial(self.task, self.rule, self.solve, self._original, self.seed, self._other)


class _BoundedOracle:
    """Answers a rule's questions, until it is plain that they will not end."""

    def __init__(self, task: Task, solve: Solve, cuts: int) -> None:
        self._task, self._solve, self._cuts, self._waves = task, solve, cuts, 0

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        self._waves += 1
        if self._waves > MOST_WAVES:
            raise Endless(
                f"the rule was still asking after {MOST_WAVES:,} waves of questions;"
                " compose must come to a return"
            )
        # Questions that double would fill the memory long before the last wave.
        if self._waves > 8 and (
            len(problems) > 10 * MOST_SIZE * self._cuts
            or size_of(self._task, problems[-1]) > 2 * MOST_SIZE
        ):
            raise Endless("the rule's questions keep growing; compose must come to a return")
        return [self._solve(x) for x in problems]


def _listed(items: Sequence[str]) -> str:
    listed = ", ".join(items[:MOST_LISTED])
    if len(items) > MOST_LISTED:
        listed += f", and {len(items) - MOST_LISTED:,} more"
    return f"[{listed}]"
