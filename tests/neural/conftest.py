from random import Random

import pytest
import torch

from csi_theory.runs.build import build
from csi_theory.runs.spec import RunSpec
from neural.hardware import Hardware, choose_hardware
from neural.learner import Transformer

SIZES = {"addition": [3, 5], "run-length": [6, 9], "multiplication": [(2, 1), (2, 3)]}


@pytest.fixture
def untrained():
    """Makes a learner, and a few examples for it."""

    def make(target, settings, device="cpu", count=30, sizes=None, **hardware):
        experiment, rng = build(RunSpec(target, settings=settings)), Random(0)
        task = experiment.dataset.task
        sizes = sizes or SIZES.get(target, [4, 6])
        problems = [task.sample(size, rng) for size in sizes for _ in range(count)]
        examples = [(x, task.solve(x)) for x in problems]
        if device == "cuda":
            choose_hardware(device)  # which chooses the kernels of attention, as in a run
        where, text = Hardware(torch.device(device), **hardware), experiment.dataset.formatter
        return Transformer.new(experiment.config, text, examples, where), examples

    return make
