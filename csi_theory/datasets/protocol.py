"""All that a run needs of its problems and labels, wherever they come from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, ClassVar, Self

from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule
from csi_theory.config.settings import Settings, build_config
from csi_theory.core.contract import Example, Formatter, Rule, Task
from csi_theory.core.proposals import Rounds, Source
from csi_theory.core.sizes import write_size
from csi_theory.core.strategies import STRATEGIES, offers_several_cuts
from csi_theory.datasets.items import DataFiles
from csi_theory.datasets.teacher import TeacherSeed
from csi_theory.datasets.truth import Truth
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.store.storage import Files
from csi_theory.targets.load import Target

TRIALS = 20  # examples that `check` tries; `csi check` is the thorough test


@dataclass
class Dataset(ABC):
    """Its members are worked out when they are first asked for, so opening one is quick."""

    target: Target
    config: Config
    files: DataFiles | None = None

    decided_keys: ClassVar[tuple[str, ...]] = ()  # config keys that the data decide as a run goes

    @classmethod
    def create(
        cls, target: Target, preset: Settings, settings: Mapping[str, Any], files: DataFiles | None
    ) -> Self:
        """Of a new run, whose config is `settings` over whatever the data say, over `preset`."""
        return cls(target, build_config(preset, settings), files)

    def with_config(self, config: Config) -> Self:
        return replace(self, config=config)

    @cached_property
    def task(self) -> Task:
        return self.target.spec.task(self.config)

    @cached_property
    def rule(self) -> Rule:
        """For checks alone: where it calls a helper model, a solver stands in for that."""
        return self.target.spec.rule(self.config, self.target.exact_helper())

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
    def truth(self) -> Truth:
        """For the observers and the certificate alone."""

    @cached_property
    def teacher_seed(self) -> TeacherSeed | None:
        """Where a teacher labels the seed: what it is asked, and then what it has answered."""
        return None

    @abstractmethod
    def seed_examples(self) -> list[Example]: ...

    @abstractmethod
    def typical_rounds(self) -> Rounds:
        """A few examples like those of each round that is known in advance, for a cost estimate."""

    @abstractmethod
    def check_settings(self) -> None:
        """Refuse settings that are valid alone, but do not suit the task or pass a limit."""

    @abstractmethod
    def check(self, learner: LearnerFactory) -> list[str]:
        """Try the task, rule and learner before any training. Raise on a fault; return remarks."""

    def files_to_keep(self) -> Files:
        return {}

    def apply_strategy(self, rule: Rule) -> Rule:
        return STRATEGIES[self.config.strategy](rule)

    def _require_several_cuts(self, trained: range, problems: Sequence[Any]) -> None:
        if offers_several_cuts(self.rule.within(trained), problems, Random(0)):
            return
        if "rule.cut" not in self.target.spec.keys:
            remedy = "it must choose the cut with rng"
        elif self.config.rule.cut == "random":
            remedy = "widen seed_sizes"
        else:
            remedy = "set rule.cut = random"
        size = write_size(self.task.size(problems[0]))
        raise InputError(
            f"agreement compares different cuts, but at size {size} {type(self.rule).__name__}"
            f" always cuts a problem the same way; {remedy}"
        )
