"""One round's learning rate and length: warm up, hold, then decay to zero."""

import math
from collections.abc import Mapping
from typing import Any

from csi_theory.config.keys import Train
from csi_theory.errors import RunError
from csi_theory.store.results import Row

CHECK_EVERY = 100  # steps between looks at the loss, if there is no patience
FITTED = 0.98  # a held-out accuracy that the decay can be trusted to finish
IMPROVEMENT = 0.95  # a held-out loss counts as better if it is below this share of the best


class TrainingSchedule:
    """With `patience`, the decay begins as soon as the held-out examples stop improving."""

    def __init__(self, config: Train, round: int) -> None:
        self.config, self.round = config, round
        self.peak = config.rate if round else config.seed_rate
        self.warmup = config.warmup if round else config.seed_warmup or config.warmup
        self.step, self.steps = 0, config.steps if round else config.seed_steps
        self.best: tuple[float, int] = math.inf, 0  # the held-out loss, and its step
        self.history: list[Row] = []

    @property
    def done(self) -> bool:
        return self.step >= self.steps

    def lr(self, scale: float = 1) -> float:
        left = min(1, (1 - self.step / self.steps) / self.config.decay_share)
        if self.config.decay == "cosine":
            left = (1 - math.cos(math.pi * left)) / 2
        return self.peak * scale * min((self.step + 1) / self.warmup, left)

    def advance(self) -> bool:
        """Count a step, and say whether it is time to `record`."""
        self.step += 1
        every = -(-self.config.patience // 4) or CHECK_EVERY
        return self.step % every == 0 or self.done

    def record(self, loss: float, held_out: tuple[float, float] | None) -> None:
        """`held_out` is the loss and the accuracy on examples that this round does not train on."""
        self.history.append({"step": self.step, "loss": loss, "held_out": held_out and held_out[1]})
        if held_out is None:
            return
        if held_out[0] < IMPROVEMENT * self.best[0]:
            self.best = held_out[0], self.step
        # A model often sits on a plateau before it learns at all, so one that fails gets longer.
        patience = self.config.patience * (1 if held_out[1] > 0.5 else 4)
        if held_out[1] >= FITTED or self.step - self.best[1] >= patience:
            hold = max(1 - self.config.decay_share, 0.1)
            self.steps = min(self.steps, math.ceil(self.step / hold))

    def state(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("step", "steps", "best", "history")}

    def restore(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)

    def diverged(self) -> RunError:
        return RunError(
            f"the loss turned NaN by step {self.step} of round {self.round};"
            f" try a lower train.{'rate' if self.round else 'seed_rate'}"
        )
