"""A vote is a learner that wraps several."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, Generic, TypeVar

from csi_theory.core.contract import Example, Learner, Progress
from csi_theory.errors import InputError

L = TypeVar("L", bound=Learner)


class Vote(Generic[L]):
    """Gives a label only if `quorum` of the voters give it. All train on the same examples."""

    def __init__(self, voters: Sequence[L], quorum: int) -> None:
        if not len(voters) / 2 < quorum <= len(voters):
            raise InputError(
                f"a quorum must be a majority of the {len(voters)} voters, not {quorum}"
            )
        self.voters, self.quorum = voters, quorum

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        ballots = zip(*(voter.predict(problems) for voter in self.voters), strict=True)
        # Labels need not be hashable, so they are counted by equality.
        return [next((a for a in row if row.count(a) >= self.quorum), None) for row in ballots]

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        """The voters take turns, so that all are at the step that is yielded."""
        for turn in zip_longest(*(voter.fit(rounds) for voter in self.voters)):
            yield next(filter(None, turn))
