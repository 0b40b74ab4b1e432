"""What a run would cost, worked out without training."""

import math
from dataclasses import replace

from csi_theory.datasets.sampled import TYPICAL
from csi_theory.learners.protocol import Cost
from csi_theory.runs.experiment import Experiment


def estimate_cost(experiment: Experiment) -> Cost:
    """Of the rounds that are known in advance. A few examples give the sequence lengths."""
    config, dataset = experiment.config, experiment.dataset
    train = replace(config.train, replay=math.ceil(config.train.replay / TYPICAL))
    with experiment.blaming():
        rounds = dataset.typical_rounds()
        fits = [dataset.source.current(rounds[: number + 1]) for number in range(len(rounds))]
        return experiment.learner.cost(replace(config, train=train), dataset.text, fits)
