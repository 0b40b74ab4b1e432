"""Strategies are rules: the loop cannot tell them apart."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, Self

from csi_theory.core.composing import Cut, Steps, answering, draw_cut, first_question, seeded_cut
from csi_theory.core.contract import Parts, Rule, asks_in_turn
from csi_theory.core.values import same
from csi_theory.errors import InputError

TRIES = 20  # to draw a second cut that differs from the first


class _Wrapper(Rule):
    """Uses another rule's cuts, and never its filter."""

    exact = False

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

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

    takes_missing_labels = True  # the parts' labels do not enter the problem's own

    def compose(self, x: Any, rng: Random) -> Steps:
        yield from answering(draw_cut(self.rule, x, rng)(), _all_or_none)
        (label,) = yield [x]
        return label


def _all_or_none(parts: Parts) -> Steps:
    labels = yield parts
    return None if any(label is None for label in labels) else labels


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


class Agreement(_Wrapper):
    """Labels a problem through two different cuts, and keeps it only if they agree."""

    def compose(self, x: Any, rng: Random) -> Steps:
        rule = self.rule if asks_in_turn(self.rule) else Unfiltered(self.rule)
        cuts = _two_cuts(rule, x, rng)
        if not cuts:
            return None
        first = yield from cuts[0]()
        if first is None:
            return None
        second = yield from cuts[1]()
        return first if same(first, second) else None


def _two_cuts(rule: Rule, x: Any, rng: Random) -> list[Cut]:
    """Two cuts differ if their first questions do. Empty if the rule offers only one."""
    by_question = {}
    for _ in range(1 + TRIES):
        cut = seeded_cut(rule, x, rng.getrandbits(64))
        by_question[first_question(cut)] = cut
        if len(by_question) == 2:
            return list(by_question.values())
    return []


STRATEGIES: dict[str, Callable[[Rule], Rule]] = {
    "filtered": lambda rule: rule,
    "unfiltered": Unfiltered,
    "direct": Direct,
    "agreement": Agreement,
    # These two differ from filtered and direct only in who answers the questions.
    "leaves": lambda rule: rule,
    "oracle": Direct,
}


def offers_several_cuts(rule: Rule, problems: Sequence[Any], rng: Random) -> bool:
    """Whether agreement has anything to compare on any of these problems."""
    return any(_two_cuts(rule, x, rng) for x in problems)
