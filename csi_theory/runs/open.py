"""A stored run, opened at one of its rounds."""

import pickle
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from csi_theory.core.composing import Memo, ask
from csi_theory.core.contract import Example, Formatter, Rule, Task
from csi_theory.core.recursion import ComposedModel
from csi_theory.core.sizes import Size, read_size
from csi_theory.datasets.registry import dataset_class
from csi_theory.errors import InputError
from csi_theory.learners.custom import factory_of
from csi_theory.learners.protocol import LearnerFactory, Machine, Trainable
from csi_theory.learners.registry import make_factory
from csi_theory.runs.experiment import OBJECTS, Experiment, kept_files, kept_learner
from csi_theory.runs.run import load_helper
from csi_theory.store import storage
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, merge, read_config
from csi_theory.targets.load import Target, load_target
from csi_theory.targets.source import BESIDE, SOURCE
from csi_theory.tasks import BUILT_IN

TARGET_PICKLE, LEARNER_PICKLE = "target.pickle", "learner.pickle"


class Run:
    """What `open_run` and `improve` return. The model is loaded when it is first asked.

    Attributes:
        path: the run's directory.
        config: every setting, as in `run.config.train.steps`.
        round: the round that is open; 0 is the seed.
    """

    def __init__(
        self,
        path: Path,
        round: int = -1,
        machine: Machine = Machine("cpu"),  # noqa: B008
        objects: tuple[Task | None, Rule] | None = None,
        learner: Any = None,
    ) -> None:
        self.path = path
        self.config = read_config(path)
        self.directory = RunDirectory(path)
        rounds = self.directory.rounds()
        if not rounds:
            raise InputError(f"{path} has no finished round yet; its csi run command resumes it")
        if type(round) is not int or not -rounds <= round < rounds:
            raise InputError(f"{path} has finished rounds 0 to {rounds - 1}, not {round!r}")
        self.round = round % rounds
        self.finished = rounds > self.config.rounds
        self._machine = machine
        self._objects = objects
        self._learner = learner

    def __repr__(self) -> str:
        return f"<run of {self.config.target} in {self.path}, round {self.round}>"

    def predict(self, problems: Iterable[Any], compose: bool = False) -> list[Any]:
        """The model's label for each problem, or None.

        A problem that is not a string may be given as its text.
        With `compose`, the rule is applied down to the sizes that the model was trained on.
        """
        if isinstance(problems, str):
            raise InputError(f"predict takes a list of problems, as in [{problems!r:.40}]")
        text = self.formatter
        with self.experiment.blaming():
            if not isinstance(vars(text)["_type_example"][0], str):
                problems = [text.read_problem(x) if isinstance(x, str) else x for x in problems]
            return list(ask(self._composed_model if compose else self.model, list(problems)))

    def accuracy(self) -> dict[Size, float]:
        """On held-out problems, by size. A size that has no true labels is left out."""
        return self._results().accuracy(self.round)

    def agreement(self) -> dict[Size, float]:
        """At sizes without true labels: how often the model's answer is its own composition."""
        return self._results().estimate(self.round)

    def examples(self, round: int | None = None) -> list[Example]:
        """The (problem, label) pairs that one `round` added, or else those of all rounds so far."""
        numbers = range(self.round + 1)
        chosen = numbers if round is None else [numbers[round]]
        with self.experiment.blaming():
            return [e for number in chosen for e in self.directory.examples(number, self.formatter)]

    def trained_sizes(self) -> list[Size]:
        rows = self._results().sizes
        return [r["size"] for r in rows if r["round"] is not None and r["round"] <= self.round]

    @cached_property
    def experiment(self) -> Experiment:
        """From the run's own copies alone."""
        files = kept_files(self.directory)
        dataset = dataset_class(files, self.config.teacher)(self._target(), self.config, files)
        return Experiment(dataset, self._factory(), self._machine)

    @cached_property
    def formatter(self) -> Formatter:
        with self.experiment.blaming():
            return self.experiment.dataset.formatter

    @cached_property
    def model(self) -> Trainable:
        files = self.directory.model(self.round)
        with self.experiment.blaming():
            model = self.experiment.learner.load(self.config, self.formatter, files)
        model.use_float64()
        return model

    @cached_property
    def _composed_model(self) -> ComposedModel:
        experiment = self.experiment
        rules = experiment.target.rules(self.config, load_helper(experiment, self.path))
        rounds = [self.examples(number) for number in range(self.round + 1)]
        return ComposedModel(Memo(self.model), rules, experiment.dataset.source.leaves(rounds))

    def _results(self) -> Results:
        """From the rounds' own files, which have checksums, and not from the CSV files."""
        tables = merge([self.directory.tables(number) for number in range(self.round + 1)])
        for row in (*tables["metrics"], *tables["agreement"], *tables["sizes"]):
            row["size"] = read_size(row["size"])
        return Results(self.config, **tables)

    def _target(self) -> Target:
        config = self.config
        if config.target in BUILT_IN:
            return load_target(config.target)
        file, _, rule_name = config.target.rpartition(":")
        if not file.endswith(".py"):
            task, rule = self._objects or self._unpickle(TARGET_PICKLE, "task and rule")
            return Target.of(config.target, task, rule)
        if config.beside_hash:
            self.directory.kept(BESIDE, config.beside_hash)
        return load_target(f"{self.directory.kept(SOURCE, config.source_hash)}:{rule_name}")

    def _factory(self) -> LearnerFactory:
        if not self.config.learner.startswith("python:"):
            return make_factory(kept_learner(self.directory), self._machine)
        if self._learner is None:
            return factory_of(self._unpickle(LEARNER_PICKLE, "learner")[0])
        return factory_of(self._learner)

    def _unpickle(self, name: str, what: str) -> Any:
        remedy = f"give the {what} to open_run"
        data = storage.read_folder(self.path / OBJECTS, remedy).get(name, b"")
        try:
            return pickle.loads(data)
        except Exception as error:
            raise InputError(
                f"the run's {what} cannot be loaded here ({error}); {remedy}"
            ) from None
