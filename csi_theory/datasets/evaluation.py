"""The true labels of a dataset, and its test problems. Nothing here reaches training.

Test problems are those that the user's sampler or file gives, repeats included.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from csi_theory.core.contract import Example, Task, defines
from csi_theory.core.sizes import Size, write_size
from csi_theory.log import logger

ALL, LABELLED, TEST = "all", "labelled", "test"  # slices: any problem, and the rows of two files


class Sample(NamedTuple):
    """Problems that were drawn independently of a model, for its certificate."""

    problems: Sequence[Any]
    covered: float = 1.0  # the share of the user's problems that are of the sizes drawn
    is_short: bool = False  # a file has fewer than were asked for


class Evaluation(Protocol):
    task: Task
    seed_slice: str  # the slice that judges the seed model

    def solve(self, x: Any) -> Any:
        """None if the label is unknown."""
        return self.task.solve(x) if defines(self.task, "solve") else None

    def lacks_label(self, x: Any) -> bool:
        """Whether a problem within the seed sizes is known to have none."""
        return False

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        """The problems of one slice that have true labels."""

    def slices(self, size: Size) -> dict[str, int]:
        """The slices to score beside `ALL`, with how many problems each."""

    def unscored(self, size: Size, count: int) -> list[Any]:
        """Test problems of a size whose unlabelled problems no true label can score."""

    def samples(self, sizes: range | None, count: int, seed: int) -> dict[str, Sample]:
        """By slice, with at most `count` problems for each of `sizes`, or of the run's sizes."""


def solved(problems: Sequence[Any], task: Task) -> list[Example]:
    """Those of `problems` whose labels the task knows."""
    if not defines(task, "solve"):
        return []
    examples = ((x, task.solve(x)) for x in problems)
    return [(x, label) for x, label in examples if label is not None]


def all_solved(problems: Sequence[Any], task: Task) -> list[Example]:
    """Empty unless all have labels: those that a solver gives up on tend to be the hard ones."""
    examples = solved(problems, task)
    if 0 < len(examples) < len(problems):
        logger.warning(
            f"size {write_size(task.size(problems[0]))} has no accuracy, since solve gives None for"
            f" {len(problems) - len(examples):,} of its {len(problems):,} test problems"
        )
        return []
    return examples
