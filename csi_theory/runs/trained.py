"""A run's latest model, opened to answer problems."""

from dataclasses import dataclass
from pathlib import Path

from csi_theory import plugins
from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size
from csi_theory.errors import InputError
from csi_theory.runs.config import Config
from csi_theory.runs.directory import RunDirectory
from csi_theory.runs.machine import Machine
from csi_theory.runs.results import read_config
from csi_theory.runs.schedule import Schedule
from csi_theory.runs.trainable import Trainable
from csi_theory.tasks.targets import blaming, load_target, parse_target


@dataclass(frozen=True)
class Trained:
    config: Config
    task: Task
    file: Path | None  # the run's copy of a user's task
    learner: Trainable
    round: int
    sizes: list[Size]

    @classmethod
    def open(cls, folder: Path, machine: Machine) -> "Trained":
        config, directory = read_config(folder), RunDirectory(folder)
        number = directory.rounds() - 1
        if number < 0:
            raise InputError(f"{folder} has no finished round yet; its csi run command goes on")
        target = config.target
        if config.source_hash:
            target = f"{directory.source(config)}:{parse_target(target)[1]}"
        task, _, file = load_target(target)
        weights, hardware = directory.weights(number), machine.hardware()
        with blaming(file):
            learner = plugins.load("load_learner")(config, task, weights, hardware)
            return cls(
                config, task, file, learner, number, Schedule.of(config, task).trained(number)
            )
