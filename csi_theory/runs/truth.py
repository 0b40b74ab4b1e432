"""Where true labels come from: a solver, or files. Only the seed and the observers get them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Task, defines
from csi_theory.core.holdout import FEWEST_TO_SPLIT, Holdout, in_tenth
from csi_theory.core.proposals import Problems
from csi_theory.core.sizes import Size, dimensions, write_size
from csi_theory.core.streams import stream
from csi_theory.datasets.items import Data, Items
from csi_theory.errors import InputError

ALL, LABELLED, TEST = "all", "labelled", "test"


class Truth(Protocol):
    task: Task
    seed_slice: str  # the slice that judges the seed model

    def seed_examples(self) -> list[Example]: ...

    def solve(self, x: Any) -> Any:
        """None if the label is unknown."""

    def lacks_label(self, x: Any) -> bool:
        """Whether a problem within the seed sizes is known to have none."""
        return False

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        """Held-out problems of one slice that have true labels."""

    def slices(self, size: Size) -> dict[str, int]:
        """Those to score beside `ALL`, with how many problems each."""

    def held_out(self, size: Size, count: int, seed: int) -> list[Any]:
        """Problems that no training saw, drawn independently of each other; no label is read."""

    def is_scored(self, size: Size) -> bool:
        """Whether tests with true labels stand for the unlabelled problems of this size."""

    def trained_whole(self, size: Size) -> bool: ...


class Solver(Truth):
    seed_slice = ALL

    def __init__(self, task: Task, config: Config, seed_sizes: Sequence[Size]) -> None:
        self.task, self._config, self._seed_sizes = task, config, seed_sizes
        self._holdout = Holdout(task)
        self._drawn: dict[tuple[Size, str, str], list[Example]] = {}

    def seed_examples(self) -> list[Example]:
        config = self._config
        return seed_examples(self.task, self._seed_sizes, config.data.seed_examples, config.seed)

    def solve(self, x: Any) -> Any:
        return self.task.solve(x)

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        if (size, name, purpose) not in self._drawn:
            task = self.task
            draw = partial(task.sample_test, size) if name == ALL else task.slices(size)[name]
            rng = stream(self._config.seed, purpose, sorted(dimensions(size)), name)
            problems = self._holdout.tests(draw, size, count, rng)
            self._drawn[size, name, purpose] = _known(problems, task)
        return self._drawn[size, name, purpose]

    def slices(self, size: Size) -> dict[str, int]:
        count = self._config.test.slice_problems
        return dict.fromkeys(self.task.slices(size), count) if count else {}

    def held_out(self, size: Size, count: int, seed: int) -> list[Any]:
        rng, whole = stream(seed, "held out", size), self.trained_whole(size)
        drawn = (self.task.sample_test(size, rng) for _ in range(1000 * count))
        spared = (x for x in drawn if whole or self._holdout.reserved(x, size))
        return [x for _, x in zip(range(count), spared, strict=False)]

    def is_scored(self, size: Size) -> bool:
        return bool(self.tests(size, ALL, self._config.test.problems))

    def trained_whole(self, size: Size) -> bool:
        return self._holdout.trained_whole(size)


def seed_examples(task: Task, sizes: Sequence[Size], count: int, seed: int) -> list[Example]:
    """`count` problems of each seed size, less those whose labels are unknown."""
    problems, examples = Problems.of(task), []
    for size in sizes:
        rng = stream(seed, "seed", size)
        if not (known := _known([problems.draw(size, rng) for _ in range(count)], task)):
            raise InputError(
                f"solve gave None as a label throughout the seed size {write_size(size)};"
                " is a return missing?"
            )
        examples += known
    return examples


def _known(problems: Sequence[Any], task: Task) -> list[Example]:
    return [(x, label) for x in problems if (label := task.solve(x)) is not None]


class Split:
    """A file's examples by size. A hash holds out a tenth of each size that can spare it."""

    def __init__(self, items: Items, task: Task) -> None:
        by_size = defaultdict(list)
        for item in items.values():
            by_size[item.size].append((item.problem, item.label))
        fewest = min(FEWEST_TO_SPLIT, len(items) // 50)
        self.training: list[Example] = []
        self.held_out: dict[Size, list[Example]] = defaultdict(list)
        for size, examples in by_size.items():
            spared = [len(examples) >= fewest and in_tenth(task.identity(x)) for x, _ in examples]
            spared = [False] * len(examples) if all(spared) else spared
            for example, spare in zip(examples, spared, strict=True):
                (self.held_out[size] if spare else self.training).append(example)
        self.by_size: dict[Size, list[Example]] = dict(by_size)


class Files(Truth):
    seed_slice = LABELLED

    def __init__(self, task: Task, config: Config, data: Data) -> None:
        self.task, self._config, self._data = task, config, data
        self.labelled, self.unlabelled = Split(data.labelled, task), Split(data.unlabelled, task)
        self._test = Split(data.test, task).by_size
        every = {*self.labelled.by_size, *self.unlabelled.by_size, *self._test}
        self.sizes = sorted(every, key=dimensions)

    def seed_examples(self) -> list[Example]:
        return self.labelled.training

    def solve(self, x: Any) -> Any:
        """The test file is left out: it serves the scores alone."""
        if item := self._data.labelled.get(self.task.write_problem(x)):
            return item.label
        return self.task.solve(x) if defines(self.task, "solve") else None

    def lacks_label(self, x: Any) -> bool:
        return self.solve(x) is None

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        if name == LABELLED:
            return (self.labelled.held_out[size] or self.labelled.by_size.get(size, []))[:count]
        if name == TEST or size in self._test:
            return self._test.get(size, [])
        return self._solved(size, count) or self.tests(size, LABELLED, count)

    def slices(self, size: Size) -> dict[str, int]:
        return dict.fromkeys((LABELLED, TEST), self._config.test.problems)

    def held_out(self, size: Size, count: int, seed: int) -> list[Any]:
        problems = [x for x, _ in (*self.unlabelled.held_out[size], *self._test.get(size, []))]
        return stream(seed, "held out", size).sample(problems, min(count, len(problems)))

    def is_scored(self, size: Size) -> bool:
        return size in self._test or bool(self._solved(size, self._config.test.problems))

    def trained_whole(self, size: Size) -> bool:
        spared = self.labelled.held_out[size] or self.is_scored(size)
        return size in self.labelled.by_size and not spared

    def _solved(self, size: Size, count: int) -> list[Example]:
        problems = [x for x, _ in self.unlabelled.held_out[size][:count]]
        return _known(problems, self.task) if defines(self.task, "solve") else []
