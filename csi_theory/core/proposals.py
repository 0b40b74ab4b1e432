"""The two ways to propose a problem with its parts: cut a fresh one, or join old ones."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

from csi_theory.core.contract import Parts, Rule, Task
from csi_theory.core.holdout import Holdout
from csi_theory.core.sizes import Size, write_size
from csi_theory.errors import RunError

PATIENCE = 1000


class Problems(NamedTuple):
    """All that the loop may know of a task. `solve` is not part of it."""

    sample: Callable[[Any, Random], Any]
    size: Callable[[Any], Size] = len
    reserved: Callable[[Any, Size], bool] = lambda x, size: False

    @classmethod
    def of(cls, task: Task) -> "Problems":
        """The task's problems, less the tenth that is kept for tests."""
        return cls(task.sample, task.size, Holdout(task).reserved)

    def draw(self, size: Size, rng: Random) -> Any:
        """A fresh problem that may be trained on."""
        for _ in range(PATIENCE):
            if not self.reserved(x := self.sample(size, rng), size):
                return x
        raise RunError(f"every problem drawn at size {write_size(size)} is reserved for tests")


Pool = Mapping[Size, Sequence[Any]]
Proposer = Callable[[Problems, Rule, Pool, Size, Random], tuple[Any, Parts]]


def cut(problems: Problems, rule: Rule, pool: Pool, size: Size, rng: Random) -> tuple[Any, Parts]:
    """Top-down: draw a problem and split it."""
    x = problems.draw(size, rng)
    return x, rule.split(x, rng)


def join(problems: Problems, rule: Rule, pool: Pool, size: Size, rng: Random) -> tuple[Any, Parts]:
    """Bottom-up, as the paper prints it: draw parts from the pool and join them.

    A cut gives the parts' sizes. A part stays fresh if the pool has nothing of its size.
    """
    for _ in range(PATIENCE):
        _, pattern = cut(problems, rule, pool, size, rng)
        parts = tuple(rng.choice(pool.get(problems.size(part), [part])) for part in pattern)
        x = rule.join(parts)  # type: ignore[attr-defined]
        if not problems.reserved(x, size):
            return x, parts
    raise RunError(f"every problem joined at size {write_size(size)} is reserved for tests")


PROPOSERS: dict[str, Proposer] = {"cut": cut, "join": join}
