"""What a run would cost, worked out without training."""

from typing import NamedTuple

from csi_theory import plugins
from csi_theory.core.contract import Example
from csi_theory.runs.config import Config
from csi_theory.runs.evaluation import seed_examples
from csi_theory.runs.machine import Machine
from csi_theory.runs.schedule import Schedule, quota
from csi_theory.runs.trainable import Trainable, Work
from csi_theory.tasks.targets import blaming, load_target

SPECIMENS = 1000  # examples of a size that one specimen stands for


class Cost(NamedTuple):
    parameters: int
    rounds: list[Work]  # the seed's first; training alone, without labelling and scoring

    @property
    def total(self) -> Work:
        return sum(self.rounds, Work())


def estimate_cost(target: str, config: Config) -> Cost:
    """A few solved specimens of each size give the sequence lengths."""
    loaded = load_target(target)
    task, schedule = loaded.task, Schedule.of(config, loaded.task)
    with blaming(loaded.file):
        rounds: list[list[Example]] = [[] for _ in range(config.rounds + 1)]
        for number, specimens in enumerate(rounds):
            for size in schedule.new(number):
                count = quota(config, size) if number else config.data.seed_examples
                specimens += seed_examples(task, [size], -(-count // SPECIMENS), config.seed)
        hardware = Machine("cpu").hardware()
        learner: Trainable = plugins.load("new_learner")(config, task, rounds[0], hardware)
        work = [learner.estimate(rounds[: number + 1]) for number in range(len(rounds))]
    return Cost(learner.parameters, work)
