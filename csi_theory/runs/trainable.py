"""What a run directory needs of a learner, beyond `predict` and `fit`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from csi_theory.core.contract import Example, Learner


class Work(NamedTuple):
    """The training done in one round."""

    steps: int = 0
    examples_seen: int = 0
    tokens: int = 0
    flops: int = 0

    def __add__(self, other: "Work") -> "Work":  # type: ignore[override]
        return Work(*(a + b for a, b in zip(self, other, strict=True)))


class Trainable(Learner, Protocol):
    work: Work

    @property
    def parameters(self) -> int: ...

    def weights(self) -> bytes: ...

    def checkpoint(self) -> bytes: ...

    def resume(self, checkpoint: bytes) -> None: ...

    def estimate(self, rounds: Sequence[Sequence[Example]]) -> Work: ...

    def steady(self) -> None: ...

    @property
    def characters(self) -> str:
        """Those of the seed data, if the model reads the task's own text; else empty."""
