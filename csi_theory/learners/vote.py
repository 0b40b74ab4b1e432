"""A vote is a learner that wraps several."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, Generic, TypeVar

from csi_theory.core.contract import Example, Learner, Progress, fitting
from csi_theory.core.values import same
from csi_theory.errors import InputError

L = TypeVar("L", bound=Learner)


class Vote(Generic[L]):
    """Gives a label only if `quorum` of the voters give it. All train on the same examples.

    Args:
        voters: the learners.
        quorum: how many must agree; more than half.

    >>> class Says(str):
    ...     def predict(self, problems):
    ...         return [str(self) for _ in problems]
    >>> Vote([Says("a"), Says("a"), Says("b")], quorum=2).predict(["x"])
    ['a']
    """

    def __init__(self, voters: Sequence[L], quorum: int) -> None:
        if not len(voters) / 2 < quorum <= len(voters):
            raise InputError(
                f"a quorum must be a majority of the {len(voters)} voters, not {quorum}"
            )
        self.voters, self.quorum = voters, quorum

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        ballots = zip(*(voter.predict(problems) for voter in self.voters), strict=True)
        return [self._winner(labels) for labels in ballots]

    def _winner(self, labels: Sequence[Any]) -> Any:
        for label in labels:
            if sum(same(label, other) for other in labels) >= self.quorum:
                return label
        return None

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        """The voters take turns, so that all are at the step that is yielded."""
        for turn in zip_longest(*(fitting(voter, rounds) for voter in self.voters)):
            yield next(filter(None, turn))
