"""Seed models, to label the parts that a labelled file lacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.presets import preset
from csi_theory.config.settings import build_config
from csi_theory.core.contract import Example, Predictor, Task, fitting, formatter_of
from csi_theory.discovery.expressions import attempt
from csi_theory.learners.custom import factory_of
from csi_theory.learners.protocol import LearnerFactory, Machine
from csi_theory.learners.registry import make_factory
from csi_theory.runs.open import StoredRun
from csi_theory.store.trust import require_trust


def factory_for(learner: Any, machine: Machine) -> LearnerFactory:
    return make_factory(learner, machine) if isinstance(learner, str) else factory_of(learner)


def train(
    factory: LearnerFactory | None, task: Task, examples: Sequence[Example], words: bool, seed: int
) -> Predictor:
    """As `csi run` trains its seed model by default."""
    factory = factory or factory_for(Config.learner, Machine())
    defaults = preset(Config.preset, "file") | dict(factory.defaults())
    defaults["data.words"] = words
    config = factory.resolve(build_config(defaults, {"seed": seed}))
    model = factory.new(config, formatter_of(task, examples[0]), examples)
    for _ in fitting(model, [examples]):
        pass
    return model


class BorrowedModel:
    """A run's seed model. It is asked in text, since its task may be another than ours."""

    def __init__(self, folder: Path, task: Task, machine: Machine) -> None:
        on_cpu = Machine("cpu", trust_remote_code=machine.trust_remote_code)
        self.run, self.task = StoredRun(folder, 0, on_cpu), task
        require_trust(folder, machine.trust_code)

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        theirs = self.run.formatter
        read = [attempt(theirs.read_problem, self.task.write_problem(x)) for x in problems]
        answers = iter(self.run.predict([x for x in read if x is not None]))
        labels = [None if x is None else next(answers) for x in read]
        return [
            None if label is None else attempt(self.task.read_label, theirs.write_answer(label))
            for label in labels
        ]
