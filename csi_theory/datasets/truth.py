"""The true labels of a dataset, and its test problems. Nothing here reaches training."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from csi_theory.core.contract import Example, Task, defines
from csi_theory.core.sizes import Size

ALL, LABELLED, TEST = "all", "labelled", "test"  # slices: any problem, and the rows of two files


class Population(NamedTuple):
    """What a certificate speaks for. Each list is a uniform sample, in random order."""

    problems: Sequence[Any]  # chosen independently of the model
    covered: float = 1.0  # the share of the user's problems that they stand for
    unlabelled: Sequence[Any] = ()  # the rows of the unlabelled file, trained on or not


class Truth(Protocol):
    task: Task
    seed_slice: str  # the slice that judges the seed model
    suspects: int = 0  # labelled rows that contradict the rule, and were left out

    def solve(self, x: Any) -> Any:
        """None if the label is unknown."""
        return self.task.solve(x) if defines(self.task, "solve") else None

    def lacks_label(self, x: Any) -> bool:
        """Whether a problem within the seed sizes is known to have none."""
        return False

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        """Held-out problems of one slice that have true labels."""

    def slices(self, size: Size) -> dict[str, int]:
        """The slices to score beside `ALL`, with how many problems each."""

    def held_out(self, size: Size, count: int, seed: int) -> list[Any]:
        """Problems that no training saw, drawn independently of each other; no label is read."""

    def population(self, sizes: range | None, count: int, seed: int) -> Population:
        """Of `sizes`, or all of the run's, with `count` problems a size where there are as many."""

    def is_scored(self, size: Size) -> bool:
        """Whether tests with true labels stand for the unlabelled problems of this size."""

    def trained_whole(self, size: Size) -> bool:
        """Whether the size has too few problems to hold any out."""


def solved(problems: Sequence[Any], task: Task) -> list[Example]:
    """Those of `problems` whose labels the task knows."""
    if not defines(task, "solve"):
        return []
    examples = ((x, task.solve(x)) for x in problems)
    return [(x, label) for x, label in examples if label is not None]
