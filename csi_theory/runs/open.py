"""A stored run, opened at one of its rounds."""

import pickle
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.composing import ask
from csi_theory.core.contract import Example, Rule, Task, Text
from csi_theory.core.sizes import Size, read_size
from csi_theory.datasets.items import DataFiles
from csi_theory.errors import InputError
from csi_theory.learners.custom import CustomFactory
from csi_theory.learners.protocol import LearnerFactory, Machine, Trainable
from csi_theory.runs.experiment import text_for
from csi_theory.runs.resolve import DATA, LEARNER, OBJECTS, Setup, make_factory
from csi_theory.store import storage
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, Tables, read_config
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
        self.path, self.config = path, read_config(path)
        self.directory = RunDirectory(path)
        if not (rounds := self.directory.rounds()):
            raise InputError(f"{path} has no finished round yet; its csi run command goes on")
        if type(round) is not int or not -rounds <= round < rounds:
            raise InputError(f"{path} has finished rounds 0 to {rounds - 1}, not {round!r}")
        self.round, self.finished = round % rounds, rounds > self.config.rounds
        self._machine, self._objects, self._learner = machine, objects, learner

    def __repr__(self) -> str:
        return f"<run of {self.config.target} in {self.path}, round {self.round}>"

    def predict(self, problems: Iterable[Any]) -> list[Any]:
        """The model's label for each problem, or None. A problem may be given as its text."""
        if isinstance(problems, str):
            raise InputError(f"predict takes a list of problems, as in [{problems!r:.40}]")
        text = self.text
        with self.setup.blaming():
            written = not isinstance(vars(text)["_specimen"][0], str)
            given = [
                text.read_problem(x) if written and isinstance(x, str) else x for x in problems
            ]
            return list(ask(self.model, given))

    def accuracy(self) -> dict[Size, float]:
        """On held-out problems, by size. A size that has no true labels is left out."""
        return self._results().accuracy(self.round)

    def agreement(self) -> dict[Size, float]:
        """At sizes without true labels: how often the model's answer is its own composition."""
        return self._results().estimate(self.round)

    def examples(self, round: int | None = None) -> list[Example]:
        """The (problem, label) pairs that one `round` added, or else those of all rounds so far."""
        numbers = range(self.round + 1) if round is None else [range(self.round + 1)[round]]
        with self.setup.blaming():
            return [e for number in numbers for e in self.directory.examples(number, self.text)]

    def trained_sizes(self) -> list[Size]:
        rows = self._results().sizes
        return [r["size"] for r in rows if r["round"] is not None and r["round"] <= self.round]

    @cached_property
    def setup(self) -> Setup:
        """From the run's own copies alone."""
        config, kept = self.config, self.directory.kept
        files = DataFiles.kept_in(kept(DATA, config.data_hash)) if config.data_hash else None
        return Setup(self._target(config), config, self._kind(config), files)

    @cached_property
    def text(self) -> Text:
        with self.setup.blaming():
            return text_for(self.setup)

    @cached_property
    def model(self) -> Trainable:
        files = self.directory.model(self.round)
        with self.setup.blaming():
            model = self.setup.learner.load(self.config, self.text, files)
        model.use_float64()
        return model

    def _results(self) -> Results:
        """From the rounds' checked files, not from the CSV files."""
        by_round = [self.directory.tables(number) for number in range(self.round + 1)]
        sizes = next(t["sizes"] for t in reversed(by_round) if "sizes" in t)
        written: Tables = {"curve": [], "counts": [], **by_round[-1], "sizes": sizes}
        tables = {
            name: [row | {"size": read_size(row["size"])} if "size" in row else row for row in rows]
            for name, rows in written.items()
        }
        return Results(self.config, **tables)

    def _target(self, config: Config) -> Target:
        if config.target in BUILT_IN:
            return load_target(config.target)
        file, _, rule = config.target.rpartition(":")
        if not file.endswith(".py"):
            task, own = self._objects or self._unpickle(TARGET_PICKLE, "task and rule")
            return Target.of(config.target, task, own)
        if config.beside_hash:
            self.directory.kept(BESIDE, config.beside_hash)
        return load_target(f"{self.directory.kept(SOURCE, config.source_hash)}:{rule}")

    def _kind(self, config: Config) -> LearnerFactory:
        if config.learner.startswith("python:"):
            own = self._learner
            return factory_of(self._unpickle(LEARNER_PICKLE, "learner")[0] if own is None else own)
        if (file := config.learner.rpartition(":")[0]).endswith(".py"):
            folder = self.directory.kept(LEARNER, config.learner_hash)
            return make_factory(
                str(folder / Path(file).name) + config.learner[len(file) :], self._machine
            )
        return make_factory(config.learner, self._machine)

    def _unpickle(self, name: str, what: str) -> Any:
        remedy = f"give the {what} to open_run"
        data = storage.read_folder(self.path / OBJECTS, remedy).get(name, b"")
        try:
            return pickle.loads(data)
        except Exception as error:
            raise InputError(
                f"the run's {what} cannot be loaded here ({error}); {remedy}"
            ) from None


def factory_of(learner: Any) -> LearnerFactory:
    """Of a user's instance, or of a class that is made without arguments."""
    return CustomFactory(learner if isinstance(learner, type) else lambda: learner)
