"""A sampler, or an unlabelled file, whose seed a teacher labels."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

from csi_theory.config.schedule import Schedule
from csi_theory.core.contract import Example
from csi_theory.core.holdout import Holdout
from csi_theory.core.list_source import ListSource
from csi_theory.core.proposals import Rounds
from csi_theory.core.sizes import covered, dimensions
from csi_theory.core.streams import stream
from csi_theory.datasets.files import FileDataset
from csi_theory.datasets.protocol import Dataset
from csi_theory.datasets.sampled import SampledDataset, draw_problems, require_sampled_size
from csi_theory.datasets.teacher import TeacherSeed
from csi_theory.learners.protocol import LearnerFactory


class TaughtDataset(Dataset):
    @abstractmethod
    def candidates(self) -> list[Any]:
        """The problems that the seed comes from, by way of their parts."""

    @abstractmethod
    def is_held_out(self, x: Any) -> bool: ...

    @cached_property
    def teacher_seed(self) -> TeacherSeed:
        sizes = self.schedule.seed
        return TeacherSeed(
            self.task,
            self.formatter,
            self.rule,
            self.config,
            sizes,
            self.candidates(),
            self.is_held_out,
        )

    def seed_examples(self) -> list[Example]:
        return self.teacher_seed.examples

    def typical_rounds(self) -> Rounds:
        """The length of the labels is not known until the teacher has been asked."""
        return []

    def check(self, learner: LearnerFactory) -> list[str]:
        seed = self.teacher_seed
        if not seed.examples:
            return []
        unlabelled = [(x, None) for x in seed.candidates]
        return learner.check_examples(self.config, self.formatter, seed.examples + unlabelled)


class TaughtSampler(TaughtDataset, SampledDataset):
    def candidates(self) -> list[Any]:
        """The largest come first, so that their parts are labelled too and can check them."""
        count, drawn = self.config.data.seed_examples, []
        for size in reversed(self.schedule.seed):
            drawn += draw_problems(self.task, size, count, self.config.seed)
            require_sampled_size(self.task, drawn[-1], size)
        return drawn

    def is_held_out(self, x: Any) -> bool:
        size = self.task.size(x)
        return size in self.schedule.seed and self._holdout.reserved(x, size)

    @cached_property
    def _holdout(self) -> Holdout:
        return Holdout(self.task)


class TaughtFiles(TaughtDataset, FileDataset):
    def candidates(self) -> list[Any]:
        """Shuffled, so that a limit on the seed examples does not favour the top of the file."""
        problems = [x for x, _ in self.truth.unlabelled.training]
        stream(self.config.seed, "seed").shuffle(problems)
        return problems

    def is_held_out(self, x: Any) -> bool:
        return self.task.identity(x) in self.data.tested

    @cached_property
    def schedule(self) -> Schedule:
        seed = Schedule.of(replace(self.config, rounds=0), self.task).seed
        return Schedule(seed, [], sorted({*seed, *self.truth.sizes}, key=dimensions))

    @cached_property
    def source(self) -> ListSource:
        """The file's large rows. Where it lacks a size, their parts of that size fill the gap."""
        size, in_file = self.formatter.size, self.truth.unlabelled.by_size
        rows = [x for x, _ in self.truth.unlabelled.training]
        problems = [x for x in rows if not covered(size(x), self.schedule.seed)]
        parts = (x for x in self.teacher_seed.larger.values() if size(x) not in in_file)
        problems += [x for x in parts if not self.is_held_out(x)]
        return ListSource(problems, size, self.config.rounds, self.config.seed, overlap=False)

    def check(self, learner: LearnerFactory) -> list[str]:
        return [*self.data.remarks, *super().check(learner)]
