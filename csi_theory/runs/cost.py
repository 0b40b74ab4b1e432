"""What a run would cost, worked out without training."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from csi_theory.config.keys import settings_in_use
from csi_theory.core.contract import asks_in_turn
from csi_theory.datasets.sampled import TYPICAL
from csi_theory.learners.protocol import Cost
from csi_theory.result import Result
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.helpers import learned_helper


def estimate_cost(experiment: Experiment) -> Cost:
    """Of the rounds that are known in advance. A few examples give the sequence lengths."""
    config, dataset = experiment.config, experiment.dataset
    if config.teacher:  # the length of its labels is not known until it has been asked
        return Cost(0, [])
    train = replace(config.train, replay=math.ceil(config.train.replay / TYPICAL))
    rounds = dataset.typical_rounds()
    fits = [dataset.source.current(rounds[: number + 1]) for number in range(len(rounds))]
    return experiment.learner.cost(replace(config, train=train), dataset.formatter, fits)


def count_requests(experiment: Experiment, out: Path | None) -> int:
    """How many a teacher will get, beyond those whose replies are already kept."""
    seed = experiment.dataset.teacher_seed
    if seed is None:
        return 0
    with TemporaryDirectory() as empty:
        return len(experiment.open_teacher(out or Path(empty)).requests(seed.problems))


@dataclass(frozen=True)
class DryRun(Result):
    """A run's settings and its estimated cost. It prints as TOML, which `--config` reads."""

    experiment: Experiment
    cost: Cost
    requests: int

    def to_dict(self) -> dict[str, Any]:
        work = {"parameters": self.cost.parameters, **self.cost.total._asdict()}
        return {
            "config": settings_in_use(self.experiment.config),
            **work,
            "requests": self.requests,
        }

    def rows(self) -> list[dict[str, Any]]:
        return [{"key": key, "value": value} for key, value in self.to_dict()["config"].items()]

    def headline(self) -> str:
        return "\n".join(self._notes())

    def __str__(self) -> str:
        settings = self.to_dict()["config"].items()
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings]
        return "\n".join([*lines, "", *(f"# {note}" for note in self._notes())]).rstrip()

    def _notes(self) -> list[str]:
        config, dataset, work = self.experiment.config, self.experiment.dataset, self.cost.total
        notes = []
        if self.cost.parameters:
            about = "at most" if config.train.patience else "about"
            notes.append(f"parameters       {self.cost.parameters:,}")
            notes.append(f"steps            {work.steps:,}")
            notes.append(f"training tokens  {about} {work.tokens:.2e}")
            notes.append(f"training FLOPs   {about} {work.flops:.2e}")
        if config.teacher:
            bound = "at least " if asks_in_turn(dataset.rule) else ""
            notes.append(f"requests         {bound}{self.requests:,} to the teacher")
            notes.append("Training is not counted: its cost depends on the teacher's labels.")
        elif len(self.cost.rounds) <= config.rounds:
            notes.append("Only the seed is counted: the data decide how many rounds follow.")
        if helper := learned_helper(dataset):
            notes.append(f"The {helper.name} is a run of {helper.spec.name}, and is not counted.")
        return notes
