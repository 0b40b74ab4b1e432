"""Strategies are rules: the loop cannot tell them apart."""

from collections.abc import Callable, Sequence
from itertools import islice
from random import Random
from typing import Any, Self

from csi_theory.core.contract import Parts, Rule


class Direct(Rule):
    """The model labels the whole problem itself."""

    def split(self, x: Any, rng: Random) -> Parts:
        return (x,)

    def combine(self, parts: Parts, labels: Sequence[Any]) -> Any:
        return labels[0]


class _Wrapper(Rule):
    """Uses another rule's `split` and `combine`, and never its filter."""

    exact = False

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def combine(self, parts: Any, labels: Sequence[Any]) -> Any:
        return self.combine_all([parts], [labels])[0]

    def within(self, trained: range) -> Self:
        return type(self)(self.rule.within(trained))


class Unfiltered(_Wrapper):
    """Composes everything."""

    def __init__(self, rule: Rule) -> None:
        super().__init__(rule)
        if hasattr(rule, "join"):
            self.join = rule.join

    def split(self, x: Any, rng: Random) -> Parts:
        return self.rule.split(x, rng)

    def combine_all(self, splits: Sequence[Any], labels: Sequence[Sequence[Any]]) -> list[Any]:
        return self.rule.combine_all(splits, labels)


class Cuts(tuple[Any, ...]):
    """The parts of several cuts of one problem, in a row."""

    cuts: Sequence[Parts]

    def __new__(cls, cuts: Sequence[Parts]) -> Self:
        parts = super().__new__(cls, (part for cut in cuts for part in cut))
        parts.cuts = cuts
        return parts


class Agreement(_Wrapper):
    """Labels a problem through two different cuts, and keeps it only if they agree."""

    TRIES = 20

    def split(self, x: Any, rng: Random) -> Cuts:
        first = self.rule.split(x, rng)
        for _ in range(self.TRIES):
            if list(second := self.rule.split(x, rng)) != list(first):
                return Cuts([first, second])
        return Cuts([first])

    def accept(self, parts: Cuts, labels: Sequence[Any]) -> bool:
        return len(parts.cuts) > 1

    def combine_all(self, splits: Sequence[Cuts], labels: Sequence[Sequence[Any]]) -> list[Any]:
        cuts = [cut for parts in splits for cut in parts.cuts]
        in_a_row = (label for row in labels for label in row)
        verdicts = iter(self.rule.combine_all(cuts, [list(islice(in_a_row, len(c))) for c in cuts]))
        by_problem = [list(islice(verdicts, len(parts.cuts))) for parts in splits]
        return [row[0] if all(v == row[0] for v in row) else None for row in by_problem]


STRATEGIES: dict[str, Callable[[Rule], Rule]] = {
    "filtered": lambda rule: rule,
    "unfiltered": Unfiltered,
    "direct": lambda rule: Direct(),
    "agreement": Agreement,
}


def offers_several_cuts(rule: Rule, problems: Sequence[Any], rng: Random) -> bool:
    """Whether `Agreement` has anything to compare on any of these problems."""
    return any(len(Agreement(rule).split(x, rng).cuts) > 1 for x in problems)
