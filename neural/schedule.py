"""One round's learning rate and length: warm up, hold, then decay to zero."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from csi_theory.config.learners import Train
from csi_theory.store.results import Row

FITTED = 0.98  # a held-out accuracy that the decay can be trusted to finish
IMPROVEMENT = 0.95  # a held-out loss counts as better if it is below this share of the best


class Validation(NamedTuple):
    """Scores on the examples that a round holds out from its training."""

    loss: float
    accuracy: float


@dataclass
class TrainingSchedule:
    """With `patience`, the decay begins as soon as the held-out examples stop improving."""

    config: Train
    round: int
    steps: int
    step: int = 0
    best: tuple[float, int] = (math.inf, 0)  # the lowest held-out loss, and its step
    history: list[Row] = field(default_factory=list)

    @classmethod
    def of(cls, config: Train, round: int) -> "TrainingSchedule":
        return cls(config, round, config.steps if round else config.seed_steps)

    @property
    def done(self) -> bool:
        return self.step >= self.steps

    @property
    def decaying(self) -> bool:
        return self.step >= self._hold * self.steps

    @property
    def _hold(self) -> float:
        """The share of a round that comes before its decay."""
        return max(1 - self.config.decay_share, 0.1)

    def lr(self, scale: float = 1) -> float:
        config = self.config
        if self.round:
            peak, warmup = config.rate, config.warmup
        else:
            peak, warmup = config.seed_rate, config.seed_warmup or config.warmup
        left = min(1, (1 - self.step / self.steps) / config.decay_share)
        if config.decay == "cosine":
            left = (1 - math.cos(math.pi * left)) / 2
        return peak * scale * min((self.step + 1) / warmup, left)

    def record(self, loss: float, validation: Validation | None) -> None:
        accuracy = validation.accuracy if validation else None
        self.history.append({"step": self.step, "loss": loss, "held_out": accuracy})
        if validation is None:
            return
        if validation.loss < IMPROVEMENT * self.best[0]:
            self.best = validation.loss, self.step
        # A model often sits on a plateau before it learns at all, so one that fails gets longer.
        patience = self.config.patience * (1 if validation.accuracy > 0.5 else 4)
        if validation.accuracy >= FITTED or self.step - self.best[1] >= patience:
            self.decay_from(self.step)

    def decay_from(self, step: int) -> None:
        self.steps = min(self.steps, math.ceil(step / self._hold))

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "steps": self.steps, "best": self.best, "history": self.history}
