"""What a run would cost, worked out without training."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from csi_theory.datasets.sampled import TYPICAL
from csi_theory.learners.protocol import Cost
from csi_theory.runs.experiment import Experiment


def estimate_cost(experiment: Experiment) -> Cost:
    """Of the rounds that are known in advance. A few examples give the sequence lengths."""
    config, dataset = experiment.config, experiment.dataset
    train = replace(config.train, replay=math.ceil(config.train.replay / TYPICAL))
    with experiment.blaming():
        rounds = dataset.typical_rounds()
        if not rounds:
            return Cost(0, [])
        fits = [dataset.source.current(rounds[: number + 1]) for number in range(len(rounds))]
        return experiment.learner.cost(replace(config, train=train), dataset.formatter, fits)


def count_requests(experiment: Experiment, out: Path | None) -> int:
    """How many a teacher will get, beyond those whose replies `out` already holds."""
    with experiment.blaming(), TemporaryDirectory() as empty:
        seed = experiment.dataset.teacher_seed
        if seed is None:
            return 0
        teacher = experiment.open_teacher(out or Path(empty))
        return len(teacher.requests(seed.problems))
