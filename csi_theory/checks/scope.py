"""Which problems the checks try, and how many."""

import copy
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import groupby, islice
from random import Random
from typing import Any

from csi_theory.checks.draws import RecordingRandom, skewed
from csi_theory.checks.faults import Untestable
from csi_theory.checks.trial import CUT_BITS, GivenTrial, SampledTrial, Trial, size_of, solver_of
from csi_theory.core.contract import Rule, Task
from csi_theory.core.members import smallest
from csi_theory.core.sizes import span
from csi_theory.core.streams import stream
from csi_theory.datasets.items import Items
from csi_theory.errors import InputError
from csi_theory.numerals import MOST_SIZE, read_range, read_whole

LARGEST = 64
TRIALS = 1000
MOST_TRIALS = 1_000_000

Sizes = Sequence[int] | str | int | None


def read_sizes(task: Task, sizes: Sizes, least: int) -> Sequence[int]:
    """In rising order. The default runs from the task's smallest size to 64, or to twice that."""
    if sizes is None:
        return range(smallest(task), min(max(LARGEST, 2 * smallest(task)), MOST_SIZE) + 1)
    if not isinstance(sizes, Iterable) or isinstance(sizes, str):
        sizes = read_range(sizes, "sizes")
    listed = sorted({read_whole(size, "sizes", least, MOST_SIZE) for size in sizes})
    if not listed:
        raise InputError("sizes must be one or more, or nothing would be tested")
    return listed


class Effort(Enum):
    LIGHT = auto()  # for a check whose one trial cuts a problem many times
    USUAL = auto()
    THOROUGH = auto()  # includes every trial that is measured


@dataclass(frozen=True)
class Scope:
    """The task's own problems, unless `problems` is a list of others or a Hypothesis strategy."""

    sizes: Sequence[int]
    trials: int = TRIALS
    seed: int = 0
    problems: Any = None
    labelled: Items = field(default_factory=dict)  # a file's rows, which come before `solve`
    suspects: Collection[str] = ()  # those of them whose labels are not to be used

    @classmethod
    def of(
        cls,
        task: Task,
        sizes: Sizes = None,
        trials: int = TRIALS,
        seed: int = 0,
        problems: Any = None,
    ) -> "Scope":
        if sizes is None and problems is not None:
            sizes = range(smallest(task), MOST_SIZE + 1)
        trials = read_whole(trials, "trials", 1, MOST_TRIALS)
        return cls(read_sizes(task, sizes, smallest(task)), trials, seed, problems)

    @classmethod
    def of_files(cls, labelled: Items, unlabelled: Items, trials: int, seed: int) -> "Scope":
        """Up to `trials` problems of each file, spread evenly over it."""
        trials = read_whole(trials, "trials", 1, MOST_TRIALS)
        items = [
            item
            for rows in (labelled, unlabelled)
            for item in islice(rows.values(), 0, None, math.ceil(len(rows) / trials) or 1)
        ]
        sizes = span(item.size for rows in (labelled, unlabelled) for item in rows.values())
        return cls(sizes, trials, seed, [item.problem for item in items], labelled)

    def arguments(self, sizes: Sizes) -> dict[str, Any]:
        """The keywords that give these trials again, where `sizes` is what was asked for."""
        first, last = self.sizes[0], self.sizes[-1]
        written = f"{first}..{last}" if len(self.sizes) > last - first else list(self.sizes)
        chosen = {} if sizes is None else {"sizes": written}
        return chosen | {"seed": self.seed, "trials": self.trials}

    @property
    def measured(self) -> list[int]:
        """The two ends, and the powers of two between them."""
        return [n for n in self.sizes if n in (self.sizes[0], self.sizes[-1]) or n.bit_count() == 1]

    def uniform(self, size: int) -> Random:
        """The stream from which a size's uniform trials draw, one after another."""
        return stream(self.seed, "check", size)

    def examples(self, effort: Effort) -> int:
        """How many Hypothesis draws. Its own default is a tenth of ours."""
        alone = self.problems is not None or effort is Effort.THOROUGH
        return max(1, self.trials // (10 if alone else 50))

    def walk(self, task: Task, rule: Rule, effort: Effort) -> Iterator[Callable[[], Trial]]:
        """The trials that Hypothesis does not draw, from the smallest size up."""
        if self.problems is None:
            for size in self.sizes:
                for rng in islice(self._mixed(size), self._count(size, effort)):
                    yield partial(SampledTrial, task, rule, size, rng)
        elif isinstance(self.problems, list):
            yield from self._listed(task, rule, effort)

    def given(self, task: Task, rule: Rule, x: Any, seed: int, other: Callable[[], Any]) -> Trial:
        trial = GivenTrial(task, rule, partial(self._label, task), x, seed, other)
        if trial.size < smallest(task) or trial.size not in self.sizes:
            raise Untestable
        trial.may_be_atom = not self.labelled or task.write_problem(x) in self.labelled
        return trial

    def _label(self, task: Task, x: Any) -> Any:
        if self.labelled:
            text = task.write_problem(x)
            if text in self.labelled and text not in self.suspects:
                return copy.deepcopy(self.labelled[text].label)
        return solver_of(task)(x)

    def _count(self, size: int, effort: Effort) -> int:
        if effort is Effort.LIGHT:
            return math.ceil(self.trials / 16 / size) if size <= 16 or size in self.measured else 0
        count = self.trials // min(size, 16)
        if effort is Effort.USUAL:
            return max(3, count // 8) if size <= 16 else max(1, count // 16)
        if size in self.measured:
            return max(3, self.trials * 3 // 2)
        return max(3, 2 * count if size <= 16 else count)

    def _mixed(self, size: int) -> Iterator[RecordingRandom]:
        """The uniform trials, with a skewed one after every second."""
        uniform, source = self.uniform(size), stream(self.seed, "skew", size)
        while True:
            yield from (RecordingRandom(uniform), RecordingRandom(uniform), skewed(source))

    def _listed(self, task: Task, rule: Rule, effort: Effort) -> Iterator[Callable[[], Trial]]:
        """A short list is cut several times. Light checks try fewer of many long problems."""
        size, rng = partial(size_of, task), stream(self.seed, "list")
        problems = sorted(self.problems, key=size)
        if effort is Effort.LIGHT:
            problems = problems[:: 1 + sum(map(size, problems)) // (20 * self.trials)]
        for _, group in groupby(problems, size):
            alike = list(group)
            for x in alike * math.ceil(self.examples(effort) / len(problems)):
                other = partial(rng.choice, alike if len(alike) > 1 else problems)
                yield partial(self.given, task, rule, x, rng.getrandbits(CUT_BITS), other)
