"""Bounds on a model's accuracy that need no true label above the seed sizes.

Resolve a problem down to leaves, and compose their true labels. If the rule is exact, the result
is the problem's true label, so it proves or refutes the model's answer. See docs/theory.md.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from csi_theory.checks.measure import lower_bound
from csi_theory.core.composing import Oracle, ask, is_atom
from csi_theory.core.contract import Example, Predictor, Rule, Task, defines
from csi_theory.core.members import smallest
from csi_theory.core.recursion import Leaves, resolve_all
from csi_theory.core.sizes import Size, covered, dimensions
from csi_theory.core.streams import stream
from csi_theory.datasets.contradictions import compose_each
from csi_theory.datasets.labels import Answer, matches, same_label
from csi_theory.datasets.truth import Truth
from csi_theory.errors import InputError


class Finding(NamedTuple):
    problem: Any
    answer: Any  # the model's
    composed: Any  # None if no cut resolves the problem
    missing: frozenset[str]  # the leaves whose labels are only guessed
    agrees: bool

    @property
    def reached(self) -> bool:
        return self.composed is not None and not self.missing


@dataclass(frozen=True)
class _LabelledLeaves(Leaves):
    true_label: Callable[[Any], Any] = field(kw_only=True)

    def should_split(self, x: Any) -> bool:
        return super().should_split(x) and not self.can_ask(x, 1)

    def can_ask(self, x: Any, least: int) -> bool:
        return self.true_label(x) is not None and super().can_ask(x, least)


@dataclass
class Prover:
    """Composes true labels. A guess at a leaf's label serves only to find the leaves to label."""

    truth: Truth
    seed_sizes: Sequence[Size]
    rules: Sequence[Rule]
    model: Predictor
    given: Mapping[str, Any] = field(default_factory=dict)  # true labels from a person
    guesses: Mapping[str, Any] = field(default_factory=dict)  # the model guesses the others
    seed: int = 0
    unguessed: list[str] = field(default_factory=list)  # leaves at which a search had to stop

    def true_label(self, x: Any) -> Any:
        task = self.truth.task
        if self.given and task.write_problem(x) in self.given:
            return self.given[task.write_problem(x)]
        return self.truth.solve(x) if covered(task.size(x), self.seed_sizes) else None

    def compose(self, problems: Sequence[Any]) -> list[Any]:
        """Each problem's label from true labels alone, or None."""
        size, true_label = self.truth.task.size, self.true_label
        leaves = _LabelledLeaves(size, self.seed_sizes, self._can_split, true_label=true_label)
        resolutions = resolve_all(problems, self.rules, leaves, Oracle(true_label), self.seed)
        return [found and found.label for found in resolutions]

    def _can_split(self, x: Any) -> bool:
        return max(dimensions(self.truth.task.size(x))) >= smallest(self.truth.task)

    def predict(self, leaves: Sequence[Any]) -> list[Any]:
        """The true label of each leaf, or else a guess."""
        labels = [self.true_label(x) for x in leaves]
        unknown = [i for i, label in enumerate(labels) if label is None]
        for i, answer in zip(unknown, ask(self.model, [leaves[i] for i in unknown]), strict=True):
            text = self.truth.task.write_problem(leaves[i])
            labels[i] = self.guesses.get(text, answer)
            if labels[i] is None:
                self.unguessed.append(text)
        return labels

    def examine(self, problems: Sequence[Any]) -> list[Finding]:
        task = self.truth.task

        # This ignores the given labels, so the next call asks for the leaves that this one lists.
        def can_go_further(x: Any) -> bool:
            return self.truth.lacks_label(x) and self._can_split(x)

        leaves = Leaves(task.size, self.seed_sizes, can_go_further)
        labels, missing = [], []
        for found in resolve_all(problems, self.rules, leaves, self, self.seed):
            guessed = [x for x, _ in found.leaves if self.true_label(x) is None] if found else []
            labels.append(found and found.label)
            missing.append(frozenset(map(task.write_problem, guessed)))
        # Other cuts may lead to leaves that do have labels.
        unreached = [i for i, label in enumerate(labels) if label is None or missing[i]]
        for i, label in zip(unreached, self.compose([problems[i] for i in unreached]), strict=True):
            if label is not None:
                labels[i], missing[i] = label, frozenset()
        rows = zip(problems, ask(self.model, problems), labels, missing, strict=True)
        return [
            Finding(x, answer, label, lacking, label is not None and matches(task, answer, label))
            for x, answer, label, lacking in rows
        ]

    def test_assumptions(
        self, known: Sequence[Any], tests: Sequence[Example], findings: Iterable[Finding]
    ) -> int:
        """Compare composed labels with true ones wherever there are any, and say how often.

        Only this reads labels above the seed sizes, so they can withdraw a bound but not raise it.
        """
        task, rng = self.truth.task, stream(self.seed, "assumptions")
        cases = []
        for step in compose_each(task, self.rules[0], known, self.true_label, rng):
            if not is_atom(step.problem, step.parts):
                cases.append((step.problem, step.label, self.true_label(step.problem)))
        for (x, truth), label in zip(tests, self.compose([x for x, _ in tests]), strict=True):
            cases.append((x, label, truth))
        for each in findings:
            if each.reached and self.true_label(each.problem) is None:
                with suppress(Exception):  # a solver need not cope with large problems
                    cases.append((each.problem, each.composed, self.truth.solve(each.problem)))
        cases = [case for case in cases if case[1] is not None and case[2] is not None]
        wrong = [(x, label, truth) for x, label, truth in cases if not _fits(task, label, truth)]
        if wrong:
            x, label, truth = wrong[0]
            raise InputError(
                f"nothing is certified: composed labels contradict {len(wrong):,} of {len(cases):,}"
                f" true ones ({len(wrong) / len(cases):.2%}), so the rule is not exact or a label"
                f" is wrong. For example, {task.write_problem(x)!r:.80} is composed as"
                f" {label!r:.80}, but is labelled {truth!r:.80}"
            )
        return len(cases)


def _fits(task: Task, label: Any, truth: Any) -> bool:
    """On the whole label, unless `truth` is only an answer."""
    if isinstance(truth, Answer):
        return matches(task, label, truth)
    if defines(task, "write_answer") and task.write_label(truth) == task.write_answer(label):
        return True
    return same_label(task, label, truth)


def summarise(findings: Sequence[Finding], delta: float) -> dict[str, Any]:
    """Shares of the problems, and two bounds that each fail with a chance of `delta`."""
    total = len(findings)
    reached = [each for each in findings if each.reached]
    proved = sum(each.agrees for each in reached)
    refuted = len(reached) - proved
    return {
        "problems": total,
        "reached": len(reached) / total,
        "agreement": sum(each.agrees for each in findings) / total,
        "proved": proved / total,
        "refuted": refuted / total,
        "certified": pooled_bound(proved, total, delta),
        "upper": 1 - pooled_bound(refuted, total, delta),
    }


def pooled_bound(hits: int, total: int, delta: float) -> float:
    """A lower bound on a rate, also from several sizes or from draws without replacement.

    Such counts have thinner tails than a binomial one, but only from one above their mean.
    """
    return min(lower_bound(hits, total, delta), max(hits - 1, 0) / total)


def order_leaves(findings: Iterable[Finding]) -> list[str]:
    """Those that settle most first: a problem that lacks k labels gives each of its leaves 1/k."""
    worth: dict[str, float] = defaultdict(float)
    for each in findings:
        for leaf in sorted(each.missing):
            worth[leaf] += 1 / len(each.missing)
    return sorted(worth, key=lambda leaf: -worth[leaf])
