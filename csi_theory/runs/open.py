"""A stored run, opened at one of its rounds."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from csi_theory.core.composing import ask
from csi_theory.core.contract import Example, Formatter, Rule, Task
from csi_theory.core.recursion import ComposedModel
from csi_theory.core.sizes import Size
from csi_theory.datasets.dataset import Dataset
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory, Machine, Trainable
from csi_theory.runs.copies import kept_dataset, kept_learner, kept_target
from csi_theory.runs.helpers import load_helper
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results
from csi_theory.text import normalise


class StoredRun:
    """Its code is run, and its model is loaded, when they are first needed.

    Attributes:
        path: the run's directory.
        config: every setting, as in `run.config.train.steps`.
        record: what the run found, such as the commit of its base model.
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
        self.directory = RunDirectory(path)
        self.config, _, self.record = self.directory.manifest()
        rounds = self.directory.rounds()
        if not rounds:
            raise InputError(f"{path} has no finished round yet; its csi run command resumes it")
        if type(round) is not int or not -rounds <= round < rounds:
            raise InputError(f"{path} has finished rounds 0 to {rounds - 1}, not {round!r}")
        self.round = round % rounds
        self.finished = self.directory.is_finished()
        self._machine = machine
        self._objects = objects
        self._learner = learner

    def __repr__(self) -> str:
        return f"<run of {self.config.target} in {self.path}, round {self.round}>"

    def predict(self, problems: Iterable[Any], compose: bool = False) -> list[Any]:
        """Ask the model.

        Args:
            problems: one that is not a string may be given as its text.
            compose: apply the rule down to the sizes that the model was trained on. Where the
                rule rejects, the model's own answer stands in.

        Returns:
            A label, or None, for each problem.

        Raises:
            InputError: `problems` is one string, or the model cannot be loaded.
        """
        if isinstance(problems, str):
            raise InputError(f"predict takes a list of problems, as in [{problems!r:.40}]")
        problems = [self._read(x) if isinstance(x, str) else x for x in problems]
        return list(ask(self._composed_model if compose else self.model, problems))

    def _read(self, text: str) -> Any:
        if "data" in self.record.hashes:  # as the data files were read
            return self.formatter.read_problem(normalise(text))
        is_problem = isinstance(vars(self.formatter)["_type_example"][0], str)
        return text if is_problem else self.formatter.read_problem(text)

    def accuracy(self) -> dict[Size, float]:
        """By size, on test problems as they were drawn. A size without true labels is left out."""
        return self.results.accuracy(self.round)

    def agreement(self) -> dict[Size, float]:
        """At sizes without true labels: how often the model's answer is its own composition."""
        return self.results.estimate(self.round)

    def examples(self, round: int | None = None) -> list[Example]:
        """The (problem, label) pairs that one `round` added, or else those of all rounds so far."""
        numbers = range(self.round + 1)
        if round is not None and not -len(numbers) <= round < len(numbers):
            raise InputError(f"there is no round {round}; the last is {self.round}")
        chosen = numbers if round is None else [numbers[round]]
        return [e for number in chosen for e in self.directory.examples(number, self.formatter)]

    def trained_sizes(self) -> list[Size]:
        rows = self.results.sizes
        return [r["size"] for r in rows if r["round"] is not None and r["round"] <= self.round]

    @cached_property
    def results(self) -> Results:
        return Results.read(self.path, self.round)

    @cached_property
    def dataset(self) -> Dataset:
        return kept_dataset(self.directory, kept_target(self.directory, self._objects))

    @cached_property
    def factory(self) -> LearnerFactory:
        return kept_learner(self.directory, self._machine, self._learner)

    @property
    def formatter(self) -> Formatter:
        return self.dataset.formatter

    @cached_property
    def model(self) -> Trainable:
        model = self.factory.load(self.config, self.formatter, self.directory.model(self.round))
        model.use_float64()
        return model

    @cached_property
    def _composed_model(self) -> ComposedModel:
        dataset = self.dataset
        rules = dataset.target.rules(
            self.config, load_helper(dataset, self.directory, self._machine)
        )
        rounds = [self.examples(number) for number in range(self.round + 1)]
        return ComposedModel(self.model, rules, dataset.source.leaves(rounds), falls_back=True)
