"""One problem taken through a rule on true labels, and which problems a check tries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from random import Random
from typing import Any, TypeVar

from csi_theory.checks import tape
from csi_theory.checks.faults import Broken
from csi_theory.config.keys import MOST_SIZE
from csi_theory.core.contract import Parts, Rule, Task
from csi_theory.core.streams import stream
from csi_theory.errors import InputError

T = TypeVar("T")

LARGEST = 64
TRIALS = 1000
MOST_TRIALS = 1_000_000


@dataclass(frozen=True)
class Scope:
    """How much is tried. A size's trials depend on the seed alone, so one size can be replayed."""

    sizes: Sequence[int]
    trials: int = TRIALS
    seed: int = 0

    @classmethod
    def of(
        cls, task: Task, sizes: Sequence[int] | None = None, trials: int = TRIALS, seed: int = 0
    ) -> "Scope":
        least = smallest(task)
        if sizes is None:
            sizes = range(least, min(max(LARGEST, 2 * least), MOST_SIZE) + 1)
        if not sizes or not all(isinstance(n, int) and least <= n <= MOST_SIZE for n in sizes):
            raise InputError(f"sizes must be whole numbers from {least} to {MOST_SIZE}")
        if not 1 <= trials <= MOST_TRIALS:
            raise InputError(f"trials must be from 1 to {MOST_TRIALS:,}, not {trials}")
        return cls(sorted(set(sizes)), trials, seed)

    @property
    def measured(self) -> list[int]:
        """The two ends, and the powers of two between them."""
        return [n for n in self.sizes if n in (self.sizes[0], self.sizes[-1]) or n.bit_count() == 1]

    def uniform(self, size: int) -> Iterator[tape.Tape]:
        source = stream(self.seed, "check", size)
        while True:
            yield tape.uniform(source)

    def mixed(self, size: int) -> Iterator[tape.Tape]:
        """The uniform trials, with a skewed one after every second."""
        uniform, source = self.uniform(size), stream(self.seed, "skew", size)
        while True:
            yield from islice(uniform, 2)
            yield tape.skewed(source)

    def walk(self, thorough: bool) -> Iterator[tuple[int, tape.Tape]]:
        """From the smallest size up. A thorough walk includes every trial that is measured."""
        measured = self.measured
        for size in self.sizes:
            count = self.trials // min(size, 16)
            if thorough:
                count = self.trials * 3 // 2 if size in measured else 2 * count
            else:
                count //= 4
            yield from ((size, rng) for rng in islice(self.mixed(size), max(count, 3)))


def smallest(task: Task) -> int:
    if not isinstance(task.smallest, int):
        raise InputError(f"{type(task).__name__}.smallest must be a whole number")
    return max(task.smallest, 2)


def as_in_training(task: Task, rule: Rule, size: int) -> Rule:
    """The rule once every smaller size is trained, down to those that its parts must have."""
    least = smallest(task)
    return rule.within(range(least if size >= 2 * least else 1, size))


def compose(rule: Rule, splits: Sequence[Parts], labels: Sequence[Sequence[Any]]) -> list[Any]:
    """The pseudo-label of each split, or None where it is rejected."""
    passed = [
        i
        for i, parts in enumerate(splits)
        if all(label is not None for label in labels[i]) and rule.accept(parts, labels[i])
    ]
    combined = rule.combine_all([splits[i] for i in passed], [labels[i] for i in passed])
    by_index = dict(zip(passed, combined, strict=True))
    return [by_index.get(i) for i in range(len(splits))]


class Trial:
    """Each step runs when it is first asked for, so a check meets only the code that it needs."""

    def __init__(self, task: Task, rule: Rule, size: int, rng: tape.Tape) -> None:
        self.task, self.size, self.rng = task, size, rng
        self.rule = as_in_training(task, rule, size)
        self.shown: dict[str, str] = {}
        self._cut = rng.getrandbits(16)

    def show(self, name: str, value: T) -> T:
        """Write `value` down at once, since a faulty rule may go on to change it."""
        self.shown[name] = repr(value)
        return value

    @cached_property
    def shape(self) -> Any:
        stages = self.task.stages([self.size])
        if len(stages) == len(stages[0]) == 1:
            return stages[0][0]
        return self.rng.choice(self.rng.choice(stages))

    def sample(self) -> Any:
        return self.task.sample(self.shape, self.rng)

    def split(self, x: Any) -> Parts:
        """Every problem of one trial is cut with the same random numbers."""
        parts = self.rule.split(x, Random(self._cut))
        if not (hasattr(parts, "__getitem__") and hasattr(parts, "__len__") and len(parts)):
            kind = "nothing" if hasattr(parts, "__len__") else f"a {type(parts).__name__}"
            raise Broken(f"split must return a tuple or list of parts, but returned {kind}")
        return parts

    def solve_all(self, parts: Parts) -> list[Any]:
        return [self.task.solve(part) for part in parts]

    @cached_property
    def problem(self) -> Any:
        return self.show("problem", self.sample())

    @cached_property
    def truth(self) -> Any:
        return self.show("true label", self.task.solve(self.problem))

    @cached_property
    def parts(self) -> Parts:
        return self.show("parts", self.split(self.problem))

    @cached_property
    def labels(self) -> list[Any]:
        return self.show("their labels", self.solve_all(self.parts))

    @cached_property
    def composed(self) -> Any:
        """None if the rule rejects the problem."""
        return self.show("composed label", compose(self.rule, [self.parts], [self.labels])[0])

    @cached_property
    def foreign_labels(self) -> list[Any]:
        """The labels of another problem's parts, one for each part of this problem."""
        count = len(self.parts)
        labels = list(islice(cycle(self.solve_all(self.split(self.sample()))), count))
        return self.show("labels swapped in", labels)

    def is_true(self, label: Any) -> bool:
        return bool(self.task.correct(label, self.truth))
