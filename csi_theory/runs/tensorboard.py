"""An observer that logs the loss and the scores for TensorBoard as the run goes."""

import weakref
from functools import cached_property
from pathlib import Path

from tensorboard.summary import Writer

from csi_theory.core.contract import Progress
from csi_theory.learners.protocol import Trainable
from csi_theory.runs.observers import Observer, TrainedRound
from csi_theory.store.results import Tables


class TensorBoard(Observer):
    """Each round has its own curves by step; scores are by round."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._logged = folder, 0

    def after_step(self, number: int, step: Progress, learner: Trainable, tables: Tables) -> None:
        self._log_training(number, learner)

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        number, log = trained.number, self._writer.add_scalar
        self._log_training(number, trained.learner)
        self._logged = 0
        for row in tables["metrics"]:
            log(f"accuracy/{row['slice']}/{row['size']}", row["correct"] / row["total"], number)
        for row in tables["agreement"]:
            if row["reached"]:
                log(f"agreement/{row['size']}", row["agreed"] / row["reached"], number)
        self._writer.flush()

    def _log_training(self, number: int, learner: Trainable) -> None:
        for row in learner.history[self._logged :]:
            for key in ("loss", "held_out"):
                if row[key] is not None:
                    self._writer.add_scalar(f"{key}/round {number}", row[key], row["step"])
            self._writer.flush()
        self._logged = len(learner.history)

    @cached_property
    def _writer(self) -> Writer:
        """Made at the first value, by when the run has claimed its folder."""
        writer = Writer(str(self._folder))
        weakref.finalize(self, writer.close)
        return writer
