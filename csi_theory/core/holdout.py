"""A hash of the problem keeps a tenth of each size for tests."""

from collections.abc import Callable
from hashlib import blake2s
from random import Random
from typing import Any

from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size
from csi_theory.core.streams import stream

FEWEST_TO_SPLIT = 200


def in_tenth(identity: str) -> bool:
    return int.from_bytes(blake2s(identity.encode(), digest_size=4).digest()) % 10 == 0


class Holdout:
    """The split of one task into training and test problems. It is the same for every seed."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._whole: dict[Size, bool] = {}

    def trained_whole(self, size: Size) -> bool:
        """Whether the size has too few problems to hold any out, so that tests repeat training."""
        if size not in self._whole:
            rng = stream(0, "census", size)
            seen = set()
            for _ in range(10 * FEWEST_TO_SPLIT):
                seen.add(self._task.identity(self._task.sample(size, rng)))
                if len(seen) == FEWEST_TO_SPLIT:
                    break
            self._whole[size] = len(seen) < FEWEST_TO_SPLIT
        return self._whole[size]

    def reserved(self, x: Any, size: Size) -> bool:
        """Whether `x` is kept from training."""
        return in_tenth(self._task.identity(x)) and not self.trained_whole(size)

    def tests(
        self, draw: Callable[[Random], Any], size: Size, count: int, rng: Random
    ) -> list[Any]:
        """`count` distinct test problems, or all that there are."""
        whole = self.trained_whole(size)
        found: dict[str, Any] = {}
        fruitless = 0
        # One last problem would turn up once in 10 * len(found) draws; wait ten times as long.
        while len(found) < count and fruitless < 100 * (len(found) + 3):
            x = draw(rng)
            fruitless += 1
            if whole or self.reserved(x, size):
                text = self._task.write_problem(x)
                if text not in found:
                    found[text] = x
                    fruitless = 0
        return list(found.values())
