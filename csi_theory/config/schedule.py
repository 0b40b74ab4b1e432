"""Which sizes a config trains in which round, and which it tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

from csi_theory.config.keys import MOST_SIZE, Config
from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size, dimensions, span
from csi_theory.errors import InputError
from csi_theory.numerals import read_range


@dataclass(frozen=True)
class Schedule:
    seed: list[Size]
    rounds: list[list[Size]]
    tested: list[Size]

    @classmethod
    def of(cls, config: Config, task: Task) -> "Schedule":
        def shapes(sizes: list[int]) -> list[Size]:
            return [size for stage in task.stages(sizes) for size in stage]

        seed = read_range(config.seed_sizes, "seed_sizes")
        stages = (stage for sizes in _growth(config, seed[-1]) for stage in task.stages(sizes))
        rounds = list(islice(stages, config.rounds))
        skipped = list(range(seed[-1] + 1, config.start)) if rounds else []
        tested = {*shapes([*seed, *skipped, *config.test.sizes]), *(s for r in rounds for s in r)}
        return cls(shapes(list(seed)), rounds, sorted(tested, key=dimensions))

    def new(self, number: int) -> list[Size]:
        """The sizes that round `number` adds; round 0 is the seed."""
        return self.rounds[number - 1] if number else self.seed

    def trained(self, number: int) -> list[Size]:
        """The sizes trained by the end of round `number`."""
        return [size for t in range(number + 1) for size in self.new(t)]

    @property
    def largest(self) -> int:
        return span(self.tested)[-1]


def _growth(config: Config, largest: int) -> Iterator[list[int]]:
    largest = max(largest, config.start - 1)
    for number in count(1):
        if config.step == "double":
            # A few sizes are enough: the model fills in between them.
            sizes = sorted({largest + math.ceil(largest * k / 4) for k in (1, 2, 3, 4)})
        else:
            sizes = list(range(largest + 1, largest + config.step + 1))
        largest = sizes[-1]
        if largest > MOST_SIZE:
            raise InputError(
                f"round {number} would reach size {largest:,}; the limit is {MOST_SIZE:,}"
            )
        yield sizes


def write_range(sizes: range) -> str:
    return f"{sizes[0]}..{sizes[-1]}"


def quota(config: Config, size: Size) -> int:
    """How many examples a new size keeps."""
    if not config.data.budget:
        return config.data.examples
    return max(1, min(config.data.examples, config.data.budget // max(dimensions(size))))


def scored_fully(config: Config, number: int) -> bool:
    """Whether round `number` scores more than its own new sizes."""
    return number % config.test.every == 0 or number == config.rounds
