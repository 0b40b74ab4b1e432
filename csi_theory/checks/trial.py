"""One problem taken through a rule on true labels."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import cycle, islice
from random import Random
from typing import Any, TypeVar

from csi_theory.checks import tape
from csi_theory.checks.faults import Endless, Untestable
from csi_theory.config.keys import MOST_SIZE
from csi_theory.core.composing import (
    MOST_WAVES,
    Composition,
    Cut,
    compose_all,
    cut_into,
    draw_cut,
    require_parts,
)
from csi_theory.core.contract import Parts, Rule, Task, asks_in_turn
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.sizes import Size, dimensions, require_size

T = TypeVar("T")
Answer = Callable[[Any], Any]  # a problem's label, or None if it is unknown

CUT_BITS = 16


def size_of(task: Task, x: Any) -> int:
    """For a shape, its longest side."""
    return max(dimensions(require_size(task.size(x))))


def sample_shape(task: Task, size: int, rng: Random) -> Size:
    stages = task.stages([size])
    return stages[0][0] if len(stages) == len(stages[0]) == 1 else rng.choice(rng.choice(stages))


def compose(task: Task, rule: Rule, plans: Sequence[Cut], answer: Answer) -> list[Composition]:
    """`compose_all`, but a rule that never stops asking raises `Endless`."""
    model = _Patient(task, answer, len(plans))
    return compose_all(rule, [None] * len(plans), plans, model, MOST_WAVES + 1)


class Trial(ABC):
    """Each step runs when it is first asked for, so a check meets only the code that it needs."""

    problem: Any
    other: Any  # a second problem
    may_be_atom = False

    def __init__(self, task: Task, rule: Rule, solve: Answer, size: int, cut: int) -> None:
        """Every problem of one trial is cut with the random numbers of the seed `cut`."""
        self.task, self.solve, self.size, self.cut = task, solve, size, cut
        self.rule = as_in_training(task, rule, size)
        self.shown: dict[str, str] = {}

    @abstractmethod
    def again(self) -> "Trial":
        """The same trial, with no step taken."""

    def show(self, name: str, value: T) -> T:
        """Write `value` down at once, since a faulty rule may go on to change it."""
        self.shown[name] = repr(value)
        return value

    def rule_for(self, x: Any) -> Rule:
        size = size_of(self.task, x)
        return self.rule if size == self.size else as_in_training(self.task, self.rule, size)

    def compose(self, plans: Sequence[Cut], answer: Answer) -> list[Composition]:
        return compose(self.task, self.rule, plans, answer)

    @cached_property
    def truth(self) -> Any:
        """None if it is unknown."""
        truth = self.solve(self.problem)
        return truth if truth is None else self.show("true label", truth)

    @cached_property
    def parts(self) -> Parts:
        """Of a rule that asks in turn, all that it asks, as far as the answers are known."""
        if asks_in_turn(self.rule):
            return self.composition.parts
        parts = self.rule.split(self.problem, Random(self.cut))
        return self.show("parts", require_parts(self.rule, parts))

    @cached_property
    def plan(self) -> Cut:
        if asks_in_turn(self.rule):
            return draw_cut(self.rule, self.problem, Random(self.cut))
        return cut_into(self.rule, self.parts)

    @cached_property
    def composition(self) -> Composition:
        parts: list[str] = []
        labels: list[str] = []

        def answer(part: Any) -> Any:
            parts.append(repr(part) if in_turn else "")
            labels.append(repr(label := self.solve(part)))
            return label

        in_turn = asks_in_turn(self.rule)
        try:
            (composition,) = self.compose([self.plan], answer)
        finally:  # what led up to an exception is shown too
            if parts and in_turn:
                self.shown["parts"] = _listed(parts)
            if labels:
                self.shown["their labels"] = _listed(labels)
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
        count, rule = len(self.parts), self.rule_for(self.other)
        (other,) = self.compose([draw_cut(rule, self.other, Random(self.cut))], self.solve)
        if other.unreadable:
            raise Untestable
        return self.show("labels swapped in", list(islice(cycle(other.part_labels), count)))

    @cached_property
    def misled(self) -> Any:
        """What the rule makes of the foreign labels; None if it rejects them."""
        replies = cycle(self.foreign_labels)
        return self.compose([self.plan], lambda part: next(replies, None))[0].label

    def is_true(self, label: Any) -> bool:
        if self.truth is None:
            raise Untestable
        return bool(self.task.correct(label, self.truth))


class Sampled(Trial):
    """On a problem of the task's own drawing."""

    def __init__(self, task: Task, rule: Rule, size: int, rng: Random) -> None:
        super().__init__(task, rule, task.solve, size, rng.getrandbits(CUT_BITS))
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

    def rule_for(self, x: Any) -> Rule:
        return self.rule

    @property
    def draws(self) -> tape.Draws:
        assert isinstance(self.rng, tape.Tape)
        return self.rng.draws

    def again(self) -> Trial:
        return Sampled(self.task, self.rule, self.size, tape.replayed(self.draws))


class Given(Trial):
    """On a copy of a user's problem, which comes from a strategy, a list or a file."""

    def __init__(
        self, task: Task, rule: Rule, solve: Answer, x: Any, cut: int, other: Callable[[], Any]
    ) -> None:
        super().__init__(task, rule, solve, size_of(task, x), cut)
        self._original, self._other = x, other
        self.problem = self.show("problem", copy.deepcopy(x))

    @cached_property
    def other(self) -> Any:
        x = self._other()
        return copy.deepcopy(self._original if size_of(self.task, x) < smallest(self.task) else x)

    def again(self) -> Trial:
        return Given(self.task, self.rule, self.solve, self._original, self.cut, self._other)


class _Patient:
    """Answers a rule's questions, until it is plain that they will not end."""

    def __init__(self, task: Task, answer: Answer, plans: int) -> None:
        self._task, self._answer, self._plans, self._waves = task, answer, plans, 0

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        self._waves += 1
        if self._waves > MOST_WAVES:
            raise Endless(
                f"the rule was still asking after {MOST_WAVES:,} waves of questions;"
                " compose must come to a return"
            )
        # Questions that double would fill the memory long before the last wave.
        if self._waves > 8 and (
            len(problems) > 10 * MOST_SIZE * self._plans
            or size_of(self._task, problems[-1]) > 2 * MOST_SIZE
        ):
            raise Endless("the rule's questions keep growing; compose must come to a return")
        return [self._answer(x) for x in problems]


def _listed(items: Sequence[str], most: int = 12) -> str:
    more = [f"and {len(items) - most:,} more"] * (len(items) > most)
    return f"[{', '.join([*items[:most], *more])}]"
