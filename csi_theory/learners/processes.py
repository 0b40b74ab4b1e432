"""The processes that share a learner's work: one, unless torchrun started `csi run` in several."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class Processes:
    """This process alone. `neural.distributed` has the subclass for several."""

    count = 1
    local_rank = 0  # among those on this machine

    def everywhere(self, function: Callable[[], T]) -> T:
        """Call a module's function in every process."""
        return function()

    def each(self, method: Callable[..., T], *arguments: Any) -> T:
        """Call a learner's method on every process's replica of that learner."""
        return method(*arguments)

    def divide(self, method: Callable[..., list[T]], items: Sequence[Any], *more: Any) -> list[T]:
        """`method(items, *more)`, a result for each item, with a share of them on each replica."""
        return method(items, *more)

    def backward(self, learner: Any, batch: Sequence[Any]) -> Any:
        """`learner.backward(batch)`, with a share of the rows in each process."""
        return learner.backward(batch)


current = Processes()
