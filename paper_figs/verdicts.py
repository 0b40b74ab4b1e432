"""The tests that turn an interval into a verdict. Each prints as its own statement."""

from dataclasses import dataclass

from paper_figs.estimates import Interval

REPRODUCED, EXCEEDED, DIFFERS, NOT_RUN = "reproduced", "exceeded", "differs", "not run"
NOT_JUDGED = "not judged"  # it passes, but only on a premise that does not hold
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Reaches:
    """For a result of the method, where higher is better."""

    paper: float
    slack: float = 0

    def __call__(self, ours: Interval) -> str:
        if ours.low > self.paper:
            return EXCEEDED
        return REPRODUCED if ours.value >= self.paper - self.slack - _ROUNDING else DIFFERS

    def __str__(self) -> str:
        return f"mean ≥ {self.paper - self.slack:.3g}; exceeded if interval > {self.paper:g}"


@dataclass(frozen=True)
class Matches:
    """For a baseline, where a higher score is a difference too."""

    paper: float
    slack: float

    def __call__(self, ours: Interval) -> str:
        return REPRODUCED if abs(ours.value - self.paper) <= self.slack + _ROUNDING else DIFFERS

    def __str__(self) -> str:
        return f"mean within {self.slack:.2g}"


@dataclass(frozen=True)
class Covers:
    """For a baseline whose interval already allows for the paper's own uncertainty."""

    paper: float

    def __call__(self, ours: Interval) -> str:
        return REPRODUCED if ours.low <= self.paper <= ours.high else DIFFERS

    def __str__(self) -> str:
        return f"interval holds {self.paper:g}"


@dataclass(frozen=True)
class Above:
    threshold: float

    def __call__(self, ours: Interval) -> str:
        return REPRODUCED if ours.low > self.threshold else DIFFERS

    def __str__(self) -> str:
        return f"interval > {self.threshold:g}"


@dataclass(frozen=True)
class Below:
    threshold: float

    def __call__(self, ours: Interval) -> str:
        return REPRODUCED if ours.high < self.threshold else DIFFERS

    def __str__(self) -> str:
        return f"interval < {self.threshold:g}"


Test = Reaches | Matches | Covers | Above | Below
