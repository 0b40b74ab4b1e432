"""The criteria that turn an interval into a verdict."""

from collections.abc import Callable
from typing import NamedTuple

from paper_figs.estimates import Interval

REPRODUCED, EXCEEDED, DIFFERS, NOT_RUN = "reproduced", "exceeded", "differs", "not run"
NOT_JUDGED = "not judged"  # it passes, but only on a premise that does not hold
_ROUNDING = 1e-9


class Criterion(NamedTuple):
    statement: str
    passes: Callable[[Interval], bool]
    exceeds: Callable[[Interval], bool] = lambda ours: False

    def verdict(self, ours: Interval) -> str:
        if self.exceeds(ours):
            return EXCEEDED
        return REPRODUCED if self.passes(ours) else DIFFERS


def reaches(paper: float, slack: float = 0) -> Criterion:
    """For a result of the method, where higher is better."""
    return Criterion(
        f"mean ≥ {paper - slack:.3g}; exceeded if interval > {paper:g}",
        passes=lambda ours: ours.value >= paper - slack - _ROUNDING,
        exceeds=lambda ours: ours.low > paper,
    )


def matches(paper: float, slack: float) -> Criterion:
    """For a baseline, where a higher score is a difference too."""
    limit = slack + _ROUNDING
    return Criterion(f"mean within {slack:.2g}", lambda ours: abs(ours.value - paper) <= limit)


def covers(paper: float) -> Criterion:
    """For a baseline whose interval already allows for the paper's own uncertainty."""
    return Criterion(f"interval holds {paper:g}", lambda ours: ours.low <= paper <= ours.high)


def above(threshold: float) -> Criterion:
    return Criterion(f"interval > {threshold:g}", lambda ours: ours.low > threshold)


def below(threshold: float) -> Criterion:
    return Criterion(f"interval < {threshold:g}", lambda ours: ours.high < threshold)
