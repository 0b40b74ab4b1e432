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
        self._log(self._new_rows(number, learner))

    def after_round(self, trained: TrainedRound, tables: Tables) -> None:
        scalars = self._new_rows(trained.number, trained.learner)
        for row in tables["metrics"]:
            name = f"accuracy/{row['slice']}/{row['size']}"
            scalars.append((name, row["correct"] / row["total"], trained.number))
        for row in (row for row in tables["agreement"] if row["reached"]):
            scalars.append(
                (f"agreement/{row['size']}", row["agreed"] / row["reached"], trained.number)
            )
        self._log(scalars)
        self._logged = 0

    def _new_rows(self, number: int, learner: Trainable) -> list[tuple[str, float, int]]:
        rows, self._logged = learner.history[self._logged :], len(learner.history)
        return [
            (f"{key}/round {number}", row[key], row["step"])
            for row in rows
            for key in ("loss", "held_out")
            if row[key] is not None
        ]

    def _log(self, scalars: list[tuple[str, float, int]]) -> None:
        for name, value, step in scalars:
            self._writer.add_scalar(name, value, step=step)
        if scalars:
            self._writer.flush()

    @cached_property
    def _writer(self) -> Writer:
        """Made at the first value, by when the run has claimed its folder."""
        writer = Writer(str(self._folder))
        weakref.finalize(self, writer.close)
        return writer
