"""Compose the true labels of small parts, the leaves, into the labels of large problems.

If the rule is exact, these are true too, so they prove or refute a model's answers. See
docs/theory.md.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from csi_theory.core.composing import Oracle, ask
from csi_theory.core.contract import Predictor, Rule, Task, defines
from csi_theory.core.recursion import ComposedModel, Leaves, Resolution
from csi_theory.core.sizes import Size
from csi_theory.datasets.split import can_split

BATCH = 2000  # problems whose trees of parts are in memory at one time


class Composed(NamedTuple):
    label: Any  # None if no cut resolves the problem
    missing: frozenset[str] = frozenset()  # the leaves that need labels; any label is then a guess
    from_parts: bool = False

    @property
    def is_true(self) -> bool:
        return self.label is not None and not self.missing


@dataclass
class Prover:
    task: Task
    rules: Sequence[Rule]
    leaf_sizes: Collection[Size]  # a leaf is no larger than one of these
    labels: Mapping[str, Any]  # true ones from files, by problem
    guesser: Predictor | None = None  # its labels serve only to find the leaves to ask for
    seed: int = 0
    _large: dict[str, Any] = field(default_factory=dict)  # true labels, since a solver may be slow

    def true_label(self, x: Any) -> Any:
        """At any size, so this may test the rule. Only `leaf_label` may raise a bound."""
        if self._leaves.can_ask(x):
            return self.leaf_label(x)
        text = self.task.write_problem(x)
        if text not in self._large:
            self._large[text] = None
            with suppress(Exception):  # a solver need not cope with large problems
                self._large[text] = self._look_up(x)
        return self._large[text]

    def leaf_label(self, x: Any) -> Any:
        return self._look_up(x) if self._leaves.can_ask(x) else None

    def _look_up(self, x: Any) -> Any:
        label = self.labels.get(self.task.write_problem(x)) if self.labels else None
        return self.task.solve(x) if label is None and self._has_solver else label

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        """Each problem's label from true leaves alone, or None."""
        return self._from_true_leaves.predict(problems)

    def compose(self, problems: Sequence[Any]) -> list[Composed]:
        composed = []
        for first in range(0, len(problems), BATCH):
            batch, missing = problems[first : first + BATCH], self.missing_leaves()
            trees = self._from_true_leaves.resolve(batch)
            guessed = iter(self.guess([tree for tree in trees if tree.label is None]))
            for tree in trees:
                if tree.label is None:
                    guess = next(guessed)
                    composed.append(Composed(guess.label, missing(guess)))
                else:
                    composed.append(Composed(tree.label, from_parts=tree.is_composed))
        return composed

    def trees(self, problems: Sequence[Any]) -> list[Resolution]:
        trees = self._from_true_leaves.resolve(problems)
        reached = [tree for tree in trees if tree.label is not None]
        return reached + self.guess([tree for tree in trees if tree.label is None])

    def guess(self, unreached: list[Resolution]) -> list[Resolution]:
        if self.guesser is None:
            return unreached
        return self._with_guesses.resolve([tree.problem for tree in unreached])

    def missing_leaves(self) -> Callable[[Resolution], frozenset[str]]:
        """Gives the smallest parts of a tree whose labels would settle it, or take it further."""
        known: dict[int, tuple[Resolution, frozenset[str]]] = {}

        def missing(node: Resolution) -> frozenset[str]:
            if id(node) not in known:
                known[id(node)] = node, below(node) or own(node)
            return known[id(node)][1]

        def below(node: Resolution) -> frozenset[str]:
            cuts = [node] if node.label is not None else [node, *node.rejected]
            leaves = (frozenset[str]().union(*map(missing, cut.parts)) for cut in cuts)
            return next(filter(None, leaves), frozenset())

        def own(node: Resolution) -> frozenset[str]:
            x = node.problem
            lacks_label = node.is_leaf and self._leaves.can_ask(x) and self.leaf_label(x) is None
            return frozenset([self.task.write_problem(x)] if lacks_label else [])

        return missing

    @cached_property
    def _has_solver(self) -> bool:
        return defines(self.task, "solve")

    @cached_property
    def _leaves(self) -> Leaves:
        def splits_further(x: Any) -> bool:
            return self.leaf_label(x) is None and can_split(self.task, x)

        return Leaves(self.task.size, self.leaf_sizes, splits_further)

    @cached_property
    def _from_true_leaves(self) -> ComposedModel:
        return ComposedModel(Oracle(self.leaf_label), self.rules, self._leaves, self.seed)

    @cached_property
    def _with_guesses(self) -> ComposedModel:
        assert self.guesser is not None
        guesser = WithFallback(self.leaf_label, self.guesser)
        return ComposedModel(guesser, self.rules, self._leaves, self.seed)


class WithFallback(NamedTuple):
    """The label that `look_up` knows, or else the answer of `model`."""

    look_up: Callable[[Any], Any]
    model: Predictor

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        labels = [self.look_up(x) for x in problems]
        unknown = [i for i, label in enumerate(labels) if label is None]
        answers = ask(self.model, [problems[i] for i in unknown])
        for i, answer in zip(unknown, answers, strict=True):
            labels[i] = answer
        return labels
