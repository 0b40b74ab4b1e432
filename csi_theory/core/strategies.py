"""Strategies are rules: the loop cannot tell them apart."""

from collections.abc import Callable, Sequence
from itertools import islice
from random import Random
from typing import Any, Self

from csi_theory.core.composing import Cut, Steps, draw_cut, first_question
from csi_theory.core.contract import Parts, Rule, asks_in_turn
from csi_theory.core.values import same
from csi_theory.errors import InputError

TRIES = 20  # to draw a second cut that differs from the first


class _Wrapper(Rule):
    """Uses another rule's cuts, and never its filter."""

    exact = False

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def combine(self, parts: Any, labels: Sequence[Any]) -> Any:
        return self.combine_all([parts], [labels])[0]

    def within(self, trained: range) -> Self:
        return type(self)(self.rule.within(trained))


class Direct(_Wrapper):
    """The model labels the whole problem itself."""

    def split(self, x: Any, rng: Random) -> Parts:
        draw_cut(self.rule, x, rng)  # so that the next problem drawn is the rule's next too
        return (x,)

    def combine_all(self, splits: Sequence[Any], labels: Sequence[Sequence[Any]]) -> list[Any]:
        return [row[0] for row in labels]


class DirectWhenDue(_Wrapper):
    """The same, but a problem waits for the round in which the rule could ask about its parts."""

    def compose(self, x: Any, rng: Random) -> Steps:
        yield from draw_cut(self.rule, x, rng)()
        (label,) = yield [x]
        return label


class Unfiltered(_Wrapper):
    """Composes everything."""

    def __init__(self, rule: Rule) -> None:
        if asks_in_turn(rule):
            raise InputError(
                f"the unfiltered strategy leaves out accept, but {type(rule).__name__} defines"
                " compose, which has no separate filter; use the filtered strategy"
            )
        super().__init__(rule)
        if hasattr(rule, "join"):
            self.join = rule.join

    def split(self, x: Any, rng: Random) -> Parts:
        return self.rule.split(x, rng)

    def combine_all(self, splits: Sequence[Any], labels: Sequence[Sequence[Any]]) -> list[Any]:
        return self.rule.combine_all(splits, labels)


class JoinedParts(tuple[Any, ...]):
    """The parts of several cuts of one problem, in a row."""

    cuts: Sequence[Parts]

    def __new__(cls, cuts: Sequence[Parts]) -> Self:
        parts = super().__new__(cls, (part for cut in cuts for part in cut))
        parts.cuts = cuts
        return parts


class Agreement(_Wrapper):
    """Labels a problem through two different cuts, and keeps it only if they agree."""

    def split(self, x: Any, rng: Random) -> JoinedParts:
        first = self.rule.split(x, rng)
        for _ in range(TRIES):
            second = self.rule.split(x, rng)
            if not same(list(second), list(first)):
                return JoinedParts([first, second])
        return JoinedParts([first])

    def accept(self, parts: JoinedParts, labels: Sequence[Any]) -> bool:
        return len(parts.cuts) > 1

    def combine_all(
        self, splits: Sequence[JoinedParts], labels: Sequence[Sequence[Any]]
    ) -> list[Any]:
        cuts = [cut for parts in splits for cut in parts.cuts]
        in_a_row = (label for row in labels for label in row)
        verdicts = iter(self.rule.combine_all(cuts, [list(islice(in_a_row, len(c))) for c in cuts]))
        by_problem = [list(islice(verdicts, len(parts.cuts))) for parts in splits]
        return [row[0] if all(same(v, row[0]) for v in row) else None for row in by_problem]


class AgreementInTurn(_Wrapper):
    """The same for a rule that asks in turn. Two cuts differ if their first questions do."""

    def compose(self, x: Any, rng: Random) -> Steps:
        cuts = _two_cuts(self.rule, x, rng)
        if not cuts:
            return None
        first = yield from cuts[0]()
        if first is None:
            return None
        second = yield from cuts[1]()
        return first if same(first, second) else None


def _two_cuts(rule: Rule, x: Any, rng: Random) -> list[Cut]:
    by_question = {}
    for _ in range(1 + TRIES):
        cut = draw_cut(rule, x, rng)
        by_question[first_question(cut)] = cut
        if len(by_question) == 2:
            return list(by_question.values())
    return []


STRATEGIES: dict[str, Callable[[Rule], Rule]] = {
    "filtered": lambda rule: rule,
    "unfiltered": Unfiltered,
    "direct": Direct,
    "agreement": lambda rule: AgreementInTurn(rule) if asks_in_turn(rule) else Agreement(rule),
    # These two differ from filtered and direct only in who answers the questions.
    "leaves": lambda rule: rule,
    "oracle": Direct,
}


def offers_several_cuts(rule: Rule, problems: Sequence[Any], rng: Random) -> bool:
    """Whether agreement has anything to compare on any of these problems."""
    return any(_two_cuts(rule, x, rng) for x in problems)
