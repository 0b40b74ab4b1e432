"""Seed examples that a teacher labels. Those labels are a model's, and never count as truth."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.composing import Memo, Steps, compose_all, require_parts, start
from csi_theory.core.contract import Example, Formatter, Rule, Task, asks_in_turn
from csi_theory.core.members import require_example
from csi_theory.core.recursion import Leaves, resolve_all
from csi_theory.core.sizes import Size, covered, dimensions, part_sizes, require_size, span
from csi_theory.core.streams import stream
from csi_theory.datasets.contradictions import Evidence, explain
from csi_theory.datasets.labels import same_label
from csi_theory.errors import InputError
from csi_theory.learners.replies import Reply
from csi_theory.learners.teachers import LANGUAGE_MODELS, Teacher
from csi_theory.log import logger
from csi_theory.store.results import COLUMNS, Row

NON_ANSWER = "I'm sorry, but I can't help with that."
# A sample is checked before the rest is paid for. Chance must not stop a run, so its bar is higher.
SAMPLE, MOST_CONTRADICTED_IN_SAMPLE = 50, 0.8
MOST_CONTRADICTED = 0.5


@dataclass
class TeacherSeed:
    """Up to `data.seed_examples` problems of each seed size, each followed by its own parts.

    They are chosen before the teacher is asked, so that the cost is known.
    """

    task: Task
    formatter: Formatter
    rule: Rule
    config: Config
    sizes: Sequence[Size]
    candidates: Sequence[Any]  # of any size: the seed is made of these and of their parts
    is_held_out: Callable[[Any], bool]

    def __post_init__(self) -> None:
        self.chosen: dict[str, Any] = {}  # by the problem as it is written
        self.larger: dict[str, Any] = {}  # those above the seed sizes that were met on the way
        self.examples: list[Example] = []  # `label` fills in these two
        self.report: Row = {}  # a row of the table `teacher`
        self._divisible: list[Any] = []  # seed problems whose parts are within the seed sizes too
        self._counts: Counter[Size] = Counter()
        self._choose(self.candidates)
        if not self.chosen:
            raise InputError(
                f"the rule leads to no problem within the seed sizes {self.config.seed_sizes}, so"
                " the teacher has nothing to label; choose larger --seed-sizes"
            )

    @property
    def problems(self) -> list[Any]:
        """What the teacher is to be asked. A run that has its seed resumes without this check."""
        problems = list(self.chosen.values())
        if self.config.teacher.partition(":")[0] in LANGUAGE_MODELS:
            _require_rejection(self.task, problems[0])
        return problems

    def label(self, teacher: Teacher) -> None:
        """Ask the teacher, and keep the labels that its own compositions do not contradict."""
        self._teacher = Memo(teacher)
        problems = self.problems
        if self.rule.exact and len(self._divisible) > SAMPLE:
            sample = stream(self.config.seed, "teacher").sample(self._divisible, SAMPLE)
            evidence = self._compare_with_compositions(sample)
            if len(evidence) >= SAMPLE / 2:
                self._require_consistency(evidence, MOST_CONTRADICTED_IN_SAMPLE)
        self.predict(problems)
        if asks_in_turn(self.rule):  # its later parts show only once the earlier have answers
            leaves = Leaves(self.task.size, self.sizes)
            resolve_all(self.candidates, [self.rule], leaves, self, self.config.seed)
        evidence = self._compare_with_compositions(list(self._divisible) if self.rule.exact else [])
        self._require_consistency(evidence, MOST_CONTRADICTED)
        contradicted = {each.whole for each in evidence if not each.confirms}
        left_out = contradicted | explain(set(evidence))
        labels = self.predict(self.problems)
        answers = zip(self.chosen.items(), labels, strict=True)
        self.examples = [
            (x, label) for (text, x), label in answers if label is not None and text not in left_out
        ]
        if not self.examples:
            raise InputError(
                f"the teacher gave no usable label for {len(self.chosen):,} problems"
                f" ({teacher.describe_failures()}; {len(left_out):,} contradict each other)"
            )
        if unanswered := sum(label is None for label in labels):
            logger.warning(
                f"the teacher gave no label for {unanswered:,} of {len(labels):,} problems"
                f" ({teacher.describe_failures()})"
            )
        counts = teacher.counts + Counter(checked=len(evidence), contradicted=len(contradicted))
        counts.update(problems=len(self.chosen), labels=len(self.examples))
        self.report = {name: counts[name] for name in COLUMNS["teacher"]}

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        """The teacher's labels, with None for each problem that cannot join the seed."""
        self._choose(problems)
        written = [self.task.write_problem(x) for x in problems]
        asked = {text: self.chosen[text] for text in written if text in self.chosen}
        labels = dict(zip(asked, self._teacher.predict(list(asked.values())), strict=True))
        first = next(iter(asked), "")
        if labels.get(first) is not None:
            require_example(self.formatter, asked[first], labels[first])
        return [labels.get(text) for text in written]

    def _choose(self, problems: Iterable[Any]) -> None:
        waiting = list(problems)[::-1]
        while waiting:
            x = waiting.pop()
            text, size = self.task.write_problem(x), require_size(self.task.size(x))
            if text in self.chosen or text in self.larger:
                continue
            if not covered(size, self.sizes):
                self.larger[text] = x
                waiting += self._first_parts(x)
            elif self._counts[size] < self.config.data.seed_examples and not self.is_held_out(x):
                self.chosen[text] = x
                self._counts[size] += 1
                parts = self._first_parts(x)
                if parts and span(map(self.task.size, parts))[0] >= span(self.sizes)[0]:
                    self._divisible.append(x)
                    waiting += parts

    def _require_consistency(self, evidence: Sequence[Evidence], most: float) -> None:
        contradicted = [each.whole for each in evidence if not each.confirms]
        if len(contradicted) > most * len(evidence):
            example = min(contradicted, key=len)
            raise InputError(
                "the teacher contradicts the composition of its own labels on"
                f" {len(contradicted):,} of {len(evidence):,} problems, such as {example!r:.60};"
                f" choose smaller --seed-sizes than {self.config.seed_sizes}, or check the prompt"
                " and the rule"
            )

    def _compare_with_compositions(self, wholes: Sequence[Any]) -> list[Evidence]:
        """Whether the teacher's label for a problem is what its labels for the parts compose."""
        evidence = []
        cuts = [partial(self._start, x) for x in wholes]
        compositions = compose_all(self.rule, wholes, cuts, self)
        for (x, parts, _, composed), label in zip(compositions, self.predict(wholes), strict=True):
            if composed is not None and label is not None:
                rows = frozenset(map(self.task.write_problem, [x, *parts]))
                confirms = same_label(self.task, composed, label)
                evidence.append(Evidence(self.task.write_problem(x), rows, confirms))
        return evidence

    def _start(self, x: Any) -> Steps:
        """The same cut each time, so the parts that were labelled are those that are checked."""
        sizes = part_sizes(self._total_size(x), span(self.sizes)[0])
        rng = stream(self.config.seed, "teacher", self.task.write_problem(x))
        return start(self.rule.within(sizes), x, rng)

    def _first_parts(self, x: Any) -> list[Any]:
        """Those that the rule asks for before it has any answer."""
        if max(dimensions(self.task.size(x))) <= max(span(self.sizes)[0], self.task.smallest - 1):
            return []
        parts = require_parts(self.rule, next(self._start(x), [x]))
        shrinks = all(self._total_size(part) < self._total_size(x) for part in parts)
        return list(parts) if shrinks else []

    def _total_size(self, x: Any) -> int:
        return sum(dimensions(self.task.size(x)))


def _require_rejection(task: Task, x: Any) -> None:
    """Any text is a valid string, so only the task can tell a label from a refusal."""
    label = Reply(NON_ANSWER).label(partial(task.read_reply, x))
    if label is not None:
        raise InputError(
            f"the task would read the reply {NON_ANSWER!r} as the label {label!r:.60}; with a"
            " language model as the teacher, it needs a read_reply(self, x, reply) that returns"
            " None for a reply that holds no label"
        )
