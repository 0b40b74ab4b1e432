"""Datasets whose seed a teacher labels. Those labels are a model's, and never reach `truth`."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from csi_theory.config.schedule import Schedule
from csi_theory.core.composing import Memo, compose_all, require_parts, start
from csi_theory.core.contract import Example, asks_in_turn
from csi_theory.core.holdout import Holdout
from csi_theory.core.listed import ListSource
from csi_theory.core.members import require_example
from csi_theory.core.proposals import Problems, Rounds
from csi_theory.core.recursion import Leaves, resolve_all
from csi_theory.core.sizes import Size, covered, dimensions, part_sizes, require_size, span
from csi_theory.core.streams import stream
from csi_theory.datasets.contradictions import Evidence, explain, same_label
from csi_theory.datasets.files import FileDataset
from csi_theory.datasets.protocol import Dataset
from csi_theory.datasets.sampled import SampledDataset, require_sampled_size
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.learners.teachers import Teacher
from csi_theory.store.results import COLUMNS


class TeacherDataset(Dataset):
    """It chooses the seed problems before any is asked, so that their cost is known."""

    _examples: Sequence[Example] = ()  # none until `label_seed`

    @abstractmethod
    def first_problems(self) -> list[Any]:
        """The problems that the seed comes from, by way of their parts."""

    @abstractmethod
    def is_held_out(self, x: Any) -> bool: ...

    @cached_property
    def selection(self) -> "Selection":
        selection = Selection(self)
        selection.add(self.first_problems())
        if not selection.seed:
            raise InputError(
                f"the rule leads to no problem within the seed sizes {self.config.seed_sizes}, so"
                " the teacher has nothing to label; choose larger --seed-sizes"
            )
        return selection

    def seed_problems(self) -> list[Any]:
        return list(self.selection.seed.values())

    def label_seed(self, teacher: Teacher) -> None:
        task, selection = self.task, self.selection
        selection.teacher = Memo(teacher)
        selection.predict(self.seed_problems())
        if asks_in_turn(self.rule):  # its later parts show only once the earlier have answers
            leaves = Leaves(task.size, selection.sizes)
            resolve_all(self.first_problems(), [self.rule], leaves, selection, self.config.seed)
        evidence = selection.compare_with_compositions() if self.rule.exact else []
        contradicted = {each.whole for each in evidence if not each.confirms}
        left_out = contradicted | explain(set(evidence))
        answers = zip(selection.seed.items(), selection.predict(self.seed_problems()), strict=True)
        self._examples = [
            (x, label) for (text, x), label in answers if label is not None and text not in left_out
        ]
        if not self._examples:
            raise InputError(
                f"the teacher gave no usable label for {len(selection.seed):,} problems"
                f" ({teacher.describe_failures()}; {len(left_out):,} contradict each other)"
            )
        counts = teacher.counts + Counter(checked=len(evidence), contradicted=len(contradicted))
        counts.update(problems=len(selection.seed), labels=len(self._examples))
        self.seed_report = {name: counts[name] for name in COLUMNS["teacher"][1:]}

    def seed_examples(self) -> list[Example]:
        return list(self._examples)

    def typical_rounds(self) -> Rounds:
        """The length of the labels is not known until the teacher has been asked."""
        return []

    def check(self, learner: LearnerFactory) -> list[str]:
        if not self._examples:
            return []
        large = [(x, None) for x in self.first_problems()]
        return learner.check_examples(self.config, self.text, [*self._examples, *large])


class Selection:
    """The seed problems: up to `data.seed_examples` of a size, each followed by its own parts."""

    def __init__(self, dataset: TeacherDataset) -> None:
        self.dataset, self.task = dataset, dataset.task
        self.sizes = Schedule.of(replace(dataset.config, rounds=0), self.task).seed
        self.seed: dict[str, Any] = {}  # by the problem as it is written
        self.larger: dict[str, Any] = {}  # those above the seed sizes that were met on the way
        self._divisible: list[Any] = []  # seed problems whose parts are within the seed sizes too
        self._counts: Counter[Size] = Counter()
        self.teacher: Memo

    def add(self, problems: Iterable[Any]) -> None:
        waiting = list(problems)[::-1]
        while waiting:
            x = waiting.pop()
            text, size = self.task.write_problem(x), require_size(self.task.size(x))
            if text in self.seed or text in self.larger:
                continue
            if not covered(size, self.sizes):
                self.larger[text] = x
                waiting += self._first_parts(x)
            elif self._counts[size] < self.dataset.config.data.seed_examples:
                if self.dataset.is_held_out(x):
                    continue
                self.seed[text] = x
                self._counts[size] += 1
                parts = self._first_parts(x)
                if parts and span(map(self.task.size, parts))[0] >= span(self.sizes)[0]:
                    self._divisible.append(x)
                    waiting += parts

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        """The teacher's labels, with None for each problem that cannot join the seed."""
        self.add(problems)
        written = [self.task.write_problem(x) for x in problems]
        asked = {text: self.seed[text] for text in written if text in self.seed}
        labels = dict(zip(asked, self.teacher.predict(list(asked.values())), strict=True))
        for text, label in list(labels.items())[:1]:
            if label is not None:
                require_example(self.dataset.text, asked[text], label)
        return [labels.get(text) for text in written]

    def compare_with_compositions(self) -> list[Evidence]:
        """Whether the teacher's label for a problem is what its labels for the parts compose."""
        wholes, evidence = list(self._divisible), []
        cuts = [partial(self._start, x) for x in wholes]
        compositions = compose_all(self.dataset.rule, wholes, cuts, self)
        for (x, parts, _, composed), label in zip(compositions, self.predict(wholes), strict=True):
            if composed is not None and label is not None:
                rows = frozenset(map(self.task.write_problem, [x, *parts]))
                confirms = same_label(self.task, composed, label)
                evidence.append(Evidence(self.task.write_problem(x), rows, confirms))
        return evidence

    def _start(self, x: Any) -> Any:
        """The same cut each time, so the parts that were labelled are those that are checked."""
        sizes = part_sizes(sum(dimensions(self.task.size(x))), span(self.sizes)[0])
        rng = stream(self.dataset.config.seed, "teacher", self.task.write_problem(x))
        return start(self.dataset.rule.within(sizes), x, rng)

    def _first_parts(self, x: Any) -> list[Any]:
        """Those that the rule asks for before it has any answer."""
        size = sum(dimensions(self.task.size(x)))
        if max(dimensions(self.task.size(x))) <= max(span(self.sizes)[0], self.task.smallest - 1):
            return []
        parts = require_parts(self.dataset.rule, next(self._start(x), [x]))
        shrinks = all(sum(dimensions(self.task.size(part))) < size for part in parts)
        return list(parts) if shrinks else []


class TaughtSampler(TeacherDataset, SampledDataset):
    required = ("sample",)

    def first_problems(self) -> list[Any]:
        """The largest come first, so that their parts are labelled too and can check them."""
        problems, count = Problems.of(self.task), self.config.data.seed_examples
        drawn = []
        for size in reversed(self.schedule.seed):
            rng = stream(self.config.seed, "seed", size)
            drawn += [problems.draw(size, rng) for _ in range(count)]
            require_sampled_size(self.task, drawn[-1], size)
        return drawn

    def is_held_out(self, x: Any) -> bool:
        size = self.task.size(x)
        return size in self.schedule.seed and self._holdout.reserved(x, size)

    @cached_property
    def _holdout(self) -> Holdout:
        return Holdout(self.task)


class TaughtFiles(TeacherDataset, FileDataset):
    def first_problems(self) -> list[Any]:
        """Shuffled, so that a limit on the seed examples does not favour the top of the file."""
        problems = [x for x, _ in self.truth.unlabelled.training]
        stream(self.config.seed, "seed").shuffle(problems)
        return problems

    def is_held_out(self, x: Any) -> bool:
        return self.task.identity(x) in self._tested

    @cached_property
    def _tested(self) -> set[str]:
        return {self.task.identity(item.problem) for item in self.read().test.values()}

    @cached_property
    def schedule(self) -> Schedule:
        seed = Schedule.of(replace(self.config, rounds=0), self.task).seed
        return Schedule(seed, [], sorted({*seed, *self.truth.sizes}, key=dimensions))

    @cached_property
    def source(self) -> ListSource:
        """The file's large rows. Where it lacks a size, their parts of that size fill the gap."""
        size, in_file = self.text.size, self.truth.unlabelled.by_size
        rows = [x for x, _ in self.truth.unlabelled.training]
        problems = [x for x in rows if not covered(size(x), self.schedule.seed)]
        parts = (x for x in self.selection.larger.values() if size(x) not in in_file)
        problems += [x for x in parts if not self.is_held_out(x)]
        return ListSource(problems, size, self.config.rounds, self.config.seed, overlap=False)

    def check(self, learner: LearnerFactory) -> list[str]:
        return [*self.read().remarks, *super().check(learner)]
