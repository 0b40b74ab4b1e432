"""A dataset from a user's files: labelled problems, unlabelled ones, and perhaps a test."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import not_
from typing import Any, Self

from csi_theory.config.keys import MOST_ROUNDS, Config
from csi_theory.config.schedule import Schedule, read_range, write_range
from csi_theory.config.settings import Settings, build_config
from csi_theory.core.contract import Example, Formatter, Rule, Task, formatter_of
from csi_theory.core.holdout import FEWEST_TO_SPLIT, in_tenth
from csi_theory.core.list_source import ListSource
from csi_theory.core.members import require_example
from csi_theory.core.proposals import Rounds
from csi_theory.core.sizes import Size, covered, dimensions, span
from csi_theory.core.strategies import Direct, DirectWhenDue
from csi_theory.core.streams import stream
from csi_theory.datasets.contradictions import RowCheck, check_rows
from csi_theory.datasets.items import FILES_NEEDED, DataFiles, FileData, Items, is_words
from csi_theory.datasets.labels import matches
from csi_theory.datasets.protocol import TRIALS, Dataset
from csi_theory.datasets.truth import LABELLED, TEST, Population, Truth, solved
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.store.storage import Files
from csi_theory.targets.load import Target

FEWEST_ROWS = 10  # of a smaller file, the hash might hold out every row
DEFAULTS = {
    "start": 0,
    "propose": "cut",
    "refresh": False,
    "rounds": MOST_ROUNDS,  # the run ends when no problem is left
    "test.curve_points": 0,
    "test.rare_sizes": True,
}


@dataclass
class FileDataset(Dataset):
    files: DataFiles
    loaded: FileData | None = None  # the copies of `with_config` share it

    decided_keys = ("rounds",)

    @classmethod
    def create(
        cls, target: Target, preset: Settings, settings: Mapping[str, Any], files: DataFiles | None
    ) -> Self:
        assert files is not None
        if bool(files.labelled) == bool(settings.get("teacher")):
            raise InputError(FILES_NEEDED)
        preset = preset | DEFAULTS
        rows = files.read()
        task = target.spec.task(build_config(preset, settings))
        has_words = is_words(rows.get("labelled") or rows["unlabelled"], task)
        if has_words and preset.get("model.codec", "characters") == "characters":
            preset["model.codec"] = "words"
        config = build_config(preset, settings)
        data = FileData.read(files, target.spec.task(config), rows)
        if files.labelled:
            sizes = span(item.size for item in data.labelled.values())
            preset["seed_sizes"] = write_range(sizes)
            if "seed_sizes" in settings and read_range(config.seed_sizes) != sizes:
                raise InputError(
                    f"the seed sizes are those of {files.labelled}, {write_range(sizes)}"
                )
        return cls(target, build_config(preset, settings), files, data)

    @cached_property
    def data(self) -> FileData:
        return self.loaded or FileData.read(self.files, self.task)

    @cached_property
    def formatter(self) -> Formatter:
        return formatter_of(self.task)

    @cached_property
    def schedule(self) -> Schedule:
        seed_sizes = sorted(self.truth.labelled.by_size, key=dimensions)
        return Schedule(seed_sizes, [], self.truth.sizes)

    @cached_property
    def source(self) -> ListSource:
        unlabelled = self.truth.unlabelled
        problems = [x for x, _ in unlabelled.training]
        overlap = any(covered(size, self.schedule.seed) for size in unlabelled.by_size)
        return ListSource(
            problems, self.formatter.size, self.config.rounds, self.config.seed, overlap
        )

    @cached_property
    def row_check(self) -> RowCheck:
        """With the rule as it was written, so every strategy leaves out the same rows."""
        return check_rows(self.task, self.rule, self.data.labelled)

    @cached_property
    def truth(self) -> "FileTruth":
        return FileTruth(self.task, self.config, self.data, self.row_check.suspects)

    def seed_examples(self) -> list[Example]:
        return self.truth.labelled.training

    def typical_rounds(self) -> Rounds:
        """How many rounds follow the seed's is not known in advance."""
        return [[(item.problem, item.label) for item in self.data.labelled.values()]]

    def files_to_keep(self) -> Files:
        return self.data.files(self.task)

    def apply_strategy(self, rule: Rule) -> Rule:
        """Without a schedule, it is the rule's parts that put each problem in its round."""
        applied = super().apply_strategy(rule)
        return DirectWhenDue(rule) if isinstance(applied, Direct) else applied

    def check_settings(self) -> None:
        if self.config.refresh or self.config.propose != "cut":
            raise InputError("refresh and propose = 'join' need a sampler, not data files")
        self.apply_strategy(self.rule)

    def check(self, learner: LearnerFactory) -> list[str]:
        config, data = self.config, self.data
        examples = [(item.problem, item.label) for item in data.labelled.values()]
        problems = [item.problem for item in data.unlabelled.values()]
        for x, label in examples[:: len(examples) // TRIALS + 1]:
            require_example(self.formatter, x, label)
        if config.strategy == "agreement":
            some = problems[:: len(problems) // 100 + 1]
            self._require_several_cuts(span(self.schedule.tested), some)
        problems += [item.problem for item in data.test.values()]
        unlabelled = [(x, None) for x in problems]
        remarks = learner.check_examples(config, self.formatter, examples + unlabelled)
        return [*data.remarks, *self._judge_rows(), *remarks]

    def _judge_rows(self) -> list[str]:
        found, file = self.row_check, self.files.labelled
        if found.suspects:
            return [
                str(found),
                f"warning: {file}: the labels on {found.suspect_lines()} explain those"
                " contradictions, so these suspects are left out; csi check --json lists them all",
            ]
        if not found.wrong or not self.rule.exact:
            return [str(found)]
        blame = (
            f"{file}: {found.counterexample(self.task)}. No few rows explain the"
            f" {len(found.wrong):,} contradictions, so mend the rule, or set exact = False in it"
        )
        answers_are_right = all(matches(self.task, c.label, row.label) for row, c in found.wrong)
        if answers_are_right or self.config.strategy == "direct":
            return [str(found), f"warning: {blame}"]
        raise InputError(blame)


def _by_size(items: Items) -> dict[Size, list[Example]]:
    groups: dict[Size, list[Example]] = {}
    for item in items.values():
        groups.setdefault(item.size, []).append((item.problem, item.label))
    return groups


class FileSplit:
    """A file's examples by size. A hash holds out a tenth of each size that has enough rows."""

    def __init__(self, items: Items, task: Task, rare_sizes: bool = False) -> None:
        """With `rare_sizes`, it holds out a tenth of the whole file."""
        self.by_size = _by_size(items)
        self.training: list[Example] = []
        self.held_out: dict[Size, list[Example]] = {}  # at the sizes whose rows had that chance
        fewest = min(FEWEST_TO_SPLIT, len(items) // 50)
        whole_file = rare_sizes and len(items) >= FEWEST_ROWS
        for size, examples in self.by_size.items():
            chosen = [in_tenth(task.identity(x)) for x, _ in examples]
            if whole_file or (len(examples) >= fewest and not all(chosen)):
                self.held_out[size] = list(compress(examples, chosen))
                self.training += compress(examples, map(not_, chosen))
            else:
                self.training += examples


class FileTruth(Truth):
    seed_slice = LABELLED

    def __init__(
        self, task: Task, config: Config, data: FileData, suspects: Container[str] = ()
    ) -> None:
        self.task = task
        self._config = config
        self._data = data
        self._sound = {text: item for text, item in data.labelled.items() if text not in suspects}
        self.suspects = len(data.labelled) - len(self._sound)
        self.labelled = FileSplit(self._sound, task)
        self.unlabelled = FileSplit(data.unlabelled, task, config.test.rare_sizes)
        self._test = _by_size(data.test)
        every = {*self.labelled.by_size, *self.unlabelled.by_size, *self._test}
        self.sizes = sorted(every, key=dimensions)

    def solve(self, x: Any) -> Any:
        """The test file is left out: it is only for the scores."""
        if item := self._sound.get(self.task.write_problem(x)):
            return item.label
        return super().solve(x)

    def lacks_label(self, x: Any) -> bool:
        return self.solve(x) is None

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        if name == LABELLED:
            rows = self.labelled.held_out.get(size) or self.labelled.by_size.get(size, [])
            return rows[:count]
        if name == TEST or size in self._test:
            return self._test.get(size, [])
        return self._solved(size, count) or self.tests(size, LABELLED, count)

    def slices(self, size: Size) -> dict[str, int]:
        return dict.fromkeys((LABELLED, TEST), self._config.test.problems)

    def held_out(self, size: Size, count: int, seed: int) -> list[Any]:
        rows = self.unlabelled.held_out.get(size, []) + self._test.get(size, [])
        problems = [x for x, _ in rows]
        return stream(seed, "held out", size).sample(problems, min(count, len(problems)))

    def population(self, sizes: range | None, count: int, seed: int) -> Population:
        def problems_of(groups: Mapping[Size, list[Example]], among: Iterable[Size]) -> list[Any]:
            chosen = [size for size in among if not sizes or max(dimensions(size)) in sizes]
            return [x for size in sorted(chosen, key=dimensions) for x, _ in groups[size]]

        sampled = self.unlabelled.held_out
        tests = problems_of(self._test, self._test)
        problems = problems_of(sampled, sampled) + tests
        unlabelled = problems_of(self.unlabelled.by_size, sampled)
        share = (len(unlabelled) + len(tests)) / (len(self._data.unlabelled) + len(self._data.test))
        rng = stream(seed, "certify")
        rng.shuffle(problems)
        rng.shuffle(unlabelled)
        return Population(problems, share, unlabelled)

    def is_scored(self, size: Size) -> bool:
        return size in self._test or bool(self._solved(size, self._config.test.problems))

    def trained_whole(self, size: Size) -> bool:
        has_tests = self.labelled.held_out.get(size) or self.is_scored(size)
        return size in self.labelled.by_size and not has_tests

    def _solved(self, size: Size, count: int) -> list[Example]:
        return solved([x for x, _ in self.unlabelled.held_out.get(size, [])[:count]], self.task)
