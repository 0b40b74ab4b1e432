"""A dataset from a user's files: labelled problems, unlabelled ones, and perhaps a test."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import Any

from csi_theory.config.keys import MOST_ROUNDS
from csi_theory.config.schedule import Schedule, write_range
from csi_theory.config.settings import Settings
from csi_theory.core.contract import Example, Formatter, Rule, Task, formatter_of
from csi_theory.core.list_source import ListSource
from csi_theory.core.members import require_example
from csi_theory.core.proposals import Rounds
from csi_theory.core.sizes import Size, covered, dimensions, span
from csi_theory.core.strategies import Direct, DirectWhenDue
from csi_theory.datasets import split
from csi_theory.datasets.contradictions import RowCheck, check_rows
from csi_theory.datasets.data_files import FILES_NEEDED, FileData, FileRows
from csi_theory.datasets.dataset import TRIALS, Dataset
from csi_theory.datasets.evaluation import ALL, LABELLED, TEST, Evaluation, Sample, all_solved
from csi_theory.datasets.items import Item, Items, is_words
from csi_theory.datasets.labels import matches
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.log import logger
from csi_theory.targets.load import Target

DEFAULTS = {
    "start": 0,
    "propose": "cut",
    "refresh": False,
    "rounds": MOST_ROUNDS,  # the run ends when no problem is left
    "test.curve_points": 0,
}


@dataclass
class FileDataset(Dataset):
    read: Callable[[Task], FileData]

    @classmethod
    def create(
        cls, target: Target, settings: Mapping[str, Any], defaults: Settings, rows: FileRows
    ) -> "FileDataset":
        """Its config is `settings`, over whatever the data say, over `defaults`."""
        if bool(rows["labelled"]) == bool(settings.get("teacher")):
            raise InputError(FILES_NEEDED)
        defaults = defaults | DEFAULTS
        task = target.spec.task(target.config(settings, defaults))
        roles = (list(chain(*rows[role].values())) for role in ("labelled", "unlabelled"))
        defaults["data.words"] = any(is_words(own, task) for own in roles)
        task = target.spec.task(target.config(settings, defaults))
        data = FileData.of(rows, task)
        if data.labelled:
            defaults["seed_sizes"] = write_range(span(i.size for i in data.labelled.values()))
        config = target.config(settings, defaults)
        if data.labelled and config.seed_sizes != defaults["seed_sizes"]:
            raise InputError(f"the seed sizes are those of --labelled, {defaults['seed_sizes']}")
        # A stored run's settings may yet make it another task.
        return cls(
            target, config, lambda t: data if type(t) is type(task) else FileData.of(rows, t)
        )

    @cached_property
    def data(self) -> FileData:
        return self.read(self.task)

    @cached_property
    def formatter(self) -> Formatter:
        return formatter_of(self.task)

    @cached_property
    def schedule(self) -> Schedule:
        seed = {item.size for item in self._sound.values()}
        if self.config.teacher:
            seed = {*Schedule.of(replace(self.config, rounds=0), self.task).seed}
        sizes = seed | {item.size for items in self.data for item in items.values()}
        return Schedule(sorted(seed, key=dimensions), [], sorted(sizes, key=dimensions))

    @cached_property
    def source(self) -> ListSource:
        config, size, seed_sizes = self.config, self.formatter.size, self.schedule.seed
        problems = [item.problem for item in self._unlabelled_training]
        if self.teacher_seed:
            # It labels the small rows. Where the file lacks a size, parts fill the gap.
            in_file = {item.size for item in self.data.unlabelled.values()}
            problems = [x for x in problems if not covered(size(x), seed_sizes)]
            parts = (x for x in self.teacher_seed.larger.values() if size(x) not in in_file)
            problems += [x for x in parts if not self.is_tested(x)]
        overlap = any(covered(each, seed_sizes) for each in set(map(size, problems)))
        return ListSource(problems, size, config.rounds, config.seed, overlap)

    @cached_property
    def evaluation(self) -> "FileEvaluation":
        sizes = {item.size for item in self._kept_from_the_seed.values()}
        return FileEvaluation(self.task, self.data, self._sound, sizes, self.config.test.problems)

    @cached_property
    def row_check(self) -> RowCheck:
        """With the rule as it was written, so every strategy leaves out the same rows."""
        return check_rows(self.task, self.rule, self.data.labelled)

    @cached_property
    def _sound(self) -> Items:
        suspects = self.row_check.suspects
        return {text: item for text, item in self.data.labelled.items() if text not in suspects}

    @cached_property
    def _tested(self) -> set[str]:
        return {self.task.identity(item.problem) for item in self.data.test.values()}

    def is_tested(self, x: Any) -> bool:
        return bool(self._tested) and self.task.identity(x) in self._tested

    def _kept_from_training(self, items: Items, needed: Callable[[str], bool]) -> Items:
        """The problems of the held-out rows, but no atom and none that is frequent."""
        task, kept = self.task, {}
        held_out = Counter(task.write_problem(i.problem) for i in split.held_out_rows(items, task))
        for text, rows in held_out.items():
            item = items[text]
            is_frequent = item.rows > rows or needed(text)
            if not is_frequent and not split.is_atom(task, self.rule, item.problem):
                kept[text] = item
        return kept if len(kept) < len(items) else {}

    @cached_property
    def _kept_from_the_seed(self) -> Items:
        unlabelled = self.data.unlabelled
        parts = split.frequent_parts(self.task, self.rule, self._sound, unlabelled)
        return self._kept_from_training(self._sound, lambda x: x in parts or x in unlabelled)

    @cached_property
    def _unlabelled_training(self) -> list[Item]:
        labelled, unlabelled = self.data.labelled, self.data.unlabelled
        kept = self._kept_from_training(unlabelled, lambda text: False)
        items = (
            unlabelled[text] for text in unlabelled if text not in kept and text not in labelled
        )
        return [item for item in items if not self.is_tested(item.problem)]

    def _true_seed_examples(self) -> list[Example]:
        items = (self._sound[text] for text in self._sound if text not in self._kept_from_the_seed)
        rows = chain(*split.by_size(items).values())
        return [(item.problem, item.label) for item in rows if not self.is_tested(item.problem)]

    def _candidates(self) -> list[Any]:
        """Shuffled, so that a limit on the seed examples does not favour the top of the file."""
        return [
            item.problem for item in split.shuffled(self._unlabelled_training, self.config.seed)
        ]

    def some_problems(self, count: int) -> list[Any]:
        files = (split.shuffled(items.values()) for items in (self._sound, self.data.unlabelled))
        return [item.problem for rows in files for item in rows[: count // 2]]

    def typical_rounds(self) -> Rounds:
        """How many rounds follow the seed's is not known in advance."""
        return [[(item.problem, item.label) for item in self.data.labelled.values()]]

    def apply_strategy(self, rule: Rule) -> Rule:
        """Without a schedule, it is the rule's parts that put each problem in its round."""
        applied = super().apply_strategy(rule)
        return DirectWhenDue(rule) if isinstance(applied, Direct) else applied

    def check_settings(self) -> None:
        if self.config.refresh or self.config.propose != "cut":
            raise InputError("refresh and propose = 'join' need a sampler, not data files")
        self.apply_strategy(self.rule)
        labelled, unlabelled, _ = self.data
        for flag, items in (("--labelled", labelled), ("--unlabelled", unlabelled)):
            if items and all(self.is_tested(item.problem) for item in items.values()):
                raise InputError(f"every problem of {flag} is in --test too, so none is left")

    def check(self, learner: LearnerFactory) -> None:
        labelled, unlabelled, _ = self.data
        if unlabelled.keys() <= labelled.keys():
            raise InputError("every problem of --unlabelled is in --labelled too")
        for flag, items in (("--labelled", labelled), ("--unlabelled", unlabelled)):
            if tested := sum(self.is_tested(item.problem) for item in items.values()):
                logger.info(
                    f"problems of {flag} that are tested, and so not trained on: {tested:,}"
                )
        super().check(learner)

    def _check_with_true_labels(self, learner: LearnerFactory) -> None:
        config, data = self.config, self.data
        examples = [(item.problem, item.label) for item in data.labelled.values()]
        problems = [item.problem for item in data.unlabelled.values()]
        for x, label in examples[:: len(examples) // TRIALS + 1]:
            require_example(self.formatter, x, label)
        if config.strategy == "agreement":
            some = problems[:: len(problems) // 100 + 1]
            self._require_several_cuts(span(self.schedule.tested), some)
        problems += [item.problem for item in data.test.values()]
        learner.check_examples(config, self.formatter, examples + [(x, None) for x in problems])
        self._judge_rows()
        unseen = learner.unseen_tokens(config, self.formatter, examples)
        if strange := [text for text in chain(data.unlabelled, data.test) if unseen(text)]:
            logger.warning(
                f"{len(strange):,} problems, such as {strange[0]!r:.60}, have"
                f" {unseen(strange[0])} that no labelled example has; expect errors on them"
            )

    def _judge_rows(self) -> None:
        found = self.row_check
        blame = ""
        if found.wrong and self.rule.exact and not found.suspects:
            blame = (
                f"{found.counterexample(self.task)}. No few rows explain the"
                f" {len(found.wrong):,} contradictions, so mend the rule, or set its exact = False"
            )
            right = all(matches(self.task, each.label, row.label) for row, each in found.wrong)
            if not right and self.config.strategy != "direct":
                raise InputError(blame)
        logger.info(str(found))
        if found.suspects:
            logger.warning(
                f"the labels on {found.suspect_lines()} explain those contradictions, so training"
                " goes without these suspects; csi check --json lists them all"
            )
        elif blame:
            logger.warning(blame)


class FileEvaluation(Evaluation):
    """The tests are a tenth of the rows of two files, and all the rows of the test file."""

    seed_slice = LABELLED

    def __init__(
        self, task: Task, data: FileData, sound: Items, split_sizes: set[Size], count: int
    ) -> None:
        """A labelled size outside `split_sizes` is trained, and tested, on all its rows."""
        self.task, self._data, self._sound = task, data, sound
        self._labelled = split.by_size(split.shuffled(split.all_rows(data.labelled)))
        held_out = split.by_size(split.held_out_rows(data.labelled, task))
        self._labelled |= {size: held_out[size] for size in split_sizes}
        self._held_out = split.held_out_rows(data.unlabelled, task) or split.all_rows(
            data.unlabelled
        )
        self._unlabelled = split.by_size(split.thinned(self._held_out, count))
        self._test = split.by_size(split.all_rows(data.test))
        self._count = count
        self._solved = cache(lambda size: all_solved(self._problems(size), task))

    def solve(self, x: Any) -> Any:
        """The test file is left out: it is only for the scores."""
        if item := self._sound.get(self.task.write_problem(x)):
            return item.label
        return super().solve(x)

    def lacks_label(self, x: Any) -> bool:
        return self.solve(x) is None

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        if name == LABELLED:
            rows = self._labelled.get(size, [])[:count]
        elif name == TEST or size in self._test:
            rows = self._test.get(size, [])
        else:
            return self._solved(size) or self.tests(size, LABELLED, count)
        return [(item.problem, item.label) for item in rows]

    def slices(self, size: Size) -> dict[str, int]:
        return dict.fromkeys((LABELLED, TEST), self._count)

    def unscored(self, size: Size, count: int) -> list[Any]:
        is_scored = size in self._test or self._solved(size)
        return [] if is_scored else self._problems(size)[:count]

    def samples(self, sizes: range | None, count: int, seed: int) -> dict[str, Sample]:
        samples = {ALL: sample_rows(self._held_out, sizes, count, seed)}
        if self._data.test:
            samples[TEST] = sample_rows(split.all_rows(self._data.test), sizes, count, seed)
        return samples

    def _problems(self, size: Size) -> list[Any]:
        return [item.problem for item in self._unlabelled.get(size, [])]


def sample_rows(rows: list[Item], sizes: range | None, count: int, seed: int) -> Sample:
    chosen = [item for item in rows if not sizes or max(dimensions(item.size)) in sizes]
    drawn = split.thinned(split.shuffled(chosen, seed), count)
    is_short = all(len(own) < count for own in split.by_size(chosen).values())
    return Sample([item.problem for item in drawn], len(chosen) / len(rows), is_short)
