"""All that a run needs of its data: problems, sampled or listed, and labels for the seed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule
from csi_theory.config.schema import settings_of
from csi_theory.core.contract import Example, Formatter, Rule, Task
from csi_theory.core.proposals import Rounds, Source
from csi_theory.core.sizes import write_size
from csi_theory.core.strategies import STRATEGIES, offers_several_cuts
from csi_theory.datasets.data_files import FileData
from csi_theory.datasets.evaluation import Evaluation
from csi_theory.datasets.teacher import TeacherSeed
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.targets.load import Target

TRIALS = 20  # examples that `check` tries; `csi check` is the thorough test


@dataclass
class Dataset(ABC):
    """Its members are worked out when they are first asked for, so opening one is quick."""

    target: Target
    config: Config

    @cached_property
    def task(self) -> Task:
        return self.target.spec.task(self.config)

    @cached_property
    def rule(self) -> Rule:
        """For checks alone: where it calls a helper model, a solver stands in for that."""
        return self.target.spec.rule(self.config, self.target.exact_helper())

    @property
    def data(self) -> FileData:
        """The rows of the user's files."""
        return FileData({}, {}, {})

    @property
    @abstractmethod
    def formatter(self) -> Formatter:
        """Size, reading and writing: all that a learner sees."""

    @property
    @abstractmethod
    def schedule(self) -> Schedule: ...

    @property
    @abstractmethod
    def source(self) -> Source:
        """The unlabelled problems."""

    @property
    @abstractmethod
    def evaluation(self) -> Evaluation:
        """For the observers and the certificate alone."""

    @cached_property
    def teacher_seed(self) -> TeacherSeed | None:
        """Where a teacher labels the seed: what it is asked, and then what it has answered."""
        if not self.config.teacher:
            return None
        sizes, candidates = self.schedule.seed, self._candidates()
        return TeacherSeed(
            self.task, self.formatter, self.rule, self.config, sizes, candidates, self.is_tested
        )

    def seed_examples(self) -> list[Example]:
        return self.teacher_seed.examples if self.teacher_seed else self._true_seed_examples()

    def is_tested(self, x: Any) -> bool:
        """Whether the user's test file holds `x`, which then stays out of training."""
        return False

    def apply_strategy(self, rule: Rule) -> Rule:
        return STRATEGIES[self.config.strategy](rule)

    def check(self, learner: LearnerFactory) -> None:
        """Try the task, the rule and the learner before any training, and raise on a fault."""
        seed = self.teacher_seed
        if seed is None:
            self._check_with_true_labels(learner)
        elif seed.examples:
            unlabelled = [(x, None) for x in seed.candidates]
            learner.check_examples(self.config, self.formatter, seed.examples + unlabelled)

    @abstractmethod
    def check_settings(self) -> None:
        """Refuse settings that are valid alone, but do not suit the task or pass a limit."""

    @abstractmethod
    def typical_rounds(self) -> Rounds:
        """A few examples like those of each round that is known in advance, for a cost estimate."""

    @abstractmethod
    def some_problems(self, count: int) -> list[Any]:
        """Of the seed sizes and the next ones, the same whatever the seed and the rounds."""

    @abstractmethod
    def _candidates(self) -> list[Any]:
        """The problems that a teacher's seed comes from, by way of their parts."""

    @abstractmethod
    def _true_seed_examples(self) -> list[Example]: ...

    @abstractmethod
    def _check_with_true_labels(self, learner: LearnerFactory) -> None: ...

    def _require_several_cuts(self, trained: range, problems: Sequence[Any]) -> None:
        if offers_several_cuts(self.rule.within(trained), problems, Random(0)):
            return
        cut = settings_of(self.config).get("rule.cut")
        remedies = {None: "it must choose the cut with rng", "random": "widen seed_sizes"}
        size = write_size(self.task.size(problems[0]))
        raise InputError(
            f"agreement compares different cuts, but at size {size} {type(self.rule).__name__}"
            f" always cuts a problem the same way; {remedies.get(cut, 'set rule.cut = random')}"
        )
