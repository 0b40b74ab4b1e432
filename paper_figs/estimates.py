"""Quantities read from runs, each with an interval that covers test sampling and seeds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean, stdev
from typing import NamedTuple

from csi_theory.store.results import SOLVED, Results, Row
from paper_figs.grids import Grid

Z = 1.96  # for 95%
PAPER_PROBLEMS = 100  # the authors' test problems a size


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def minus(self, other: "Interval", correlation: float = 0) -> "Interval":
        """Newcombe's interval for the difference of two scores."""

        def margin(ours: float, theirs: float) -> float:
            return math.sqrt(ours**2 + theirs**2 - 2 * correlation * ours * theirs)

        value = self.value - other.value
        below = margin(self.value - self.low, other.high - other.value)
        above = margin(self.high - self.value, other.value - other.low)
        return Interval(value, value - below, value + above)


@dataclass(frozen=True)
class Estimate:
    """One quantity under each seed. It is false if no seed measured it."""

    by_seed: Mapping[int, Interval]

    def __bool__(self) -> bool:
        return bool(self.by_seed)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Seed by seed, since strategies share their seed model."""
        shared = [seed for seed in self.by_seed if seed in other.by_seed]
        return Estimate({seed: self.by_seed[seed].minus(other.by_seed[seed]) for seed in shared})

    @property
    def overall(self) -> Interval:
        """The mean over seeds, and the least interval that holds every seed's."""
        values, lows, highs = zip(*self.by_seed.values(), strict=True)
        return Interval(fmean(values), min(lows), max(highs))


def mean_score(seeds: Sequence[Row]) -> Interval:
    """The mean of each seed's score, with an interval over seeds and the draw of test problems."""
    scores = [seed["correct"] / seed["total"] for seed in seeds]
    value, low, high = _over_seeds(_over_tests(seeds), scores)
    return Interval(value, max(low, 0.0), min(high, 1.0))


def mean_difference(ours: Sequence[Row], theirs: Sequence[Row]) -> Interval:
    """As `mean_score`, for two methods' counts on the same problems, paired by seed."""
    first, second = _over_tests(ours), _over_tests(theirs)
    # Counts do not say which problems both got right, so take the least correlation they allow.
    both_right = first.value * second.value
    both_wrong = (1 - first.value) * (1 - second.value)
    rarer, commoner = sorted((both_right, both_wrong))
    correlation = -math.sqrt(rarer / commoner) if commoner else 0
    gaps = [(a["correct"] - b["correct"]) / a["total"] for a, b in zip(ours, theirs, strict=True)]
    value, low, high = _over_seeds(first.minus(second, correlation), gaps)
    return Interval(value, max(low, -1.0), min(high, 1.0))


def _over_tests(seeds: Sequence[Row]) -> Interval:
    """Seeds may share their test problems, so together they count as one seed's."""
    mean = fmean(seed["correct"] / seed["total"] for seed in seeds)
    return _wilson(mean, harmonic_mean([seed["total"] for seed in seeds]))


def _over_seeds(interval: Interval, values: Sequence[float]) -> Interval:
    """Widen `interval` by Student's margin for the mean of `values`, adding their squares."""
    from scipy.special import stdtrit

    count = len(values)
    if count == 1:
        return interval
    margin = float(stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count)
    return interval.minus(Interval(0, -margin, margin))


def accuracy(runs: Iterable[Results], select: Callable[[Results], Iterable[Row]]) -> Estimate:
    """The mean accuracy of the selected scores, which weigh the same."""
    rows: dict[int, list[Row]] = {}
    for run in runs:
        rows.setdefault(run.config.seed, []).extend(row for row in select(run) if row["total"])
    return Estimate({seed: wilson(rows[seed]) for seed in sorted(rows) if rows[seed]})


def wilson(rows: Sequence[Row]) -> Interval:
    p = fmean(row["correct"] / row["total"] for row in rows)
    n = len(rows) ** 2 / sum(1 / row["total"] for row in rows)  # the sum, if the totals are equal
    return _wilson(p, n)


def _wilson(p: float, n: float) -> Interval:
    centre = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * math.sqrt(p * (1 - p) / n + (Z / (2 * n)) ** 2) / (1 + Z**2 / n)
    return Interval(p, max(0.0, min(p, centre - margin)), min(1.0, max(p, centre + margin)))


def last_scores(run: Results, slice_: str = "all") -> list[Row]:
    """One slice after the last round, at every size."""
    return run.scores(run.last_round, slice_)


def fresh_scores(run: Results, slice_: str = "all") -> list[Row]:
    """One slice at each round's new sizes, just after that round."""
    new = {(row["round"], row["size"]) for row in run.sizes if row["round"]}
    return [r for r in run.metrics if (r["round"], r["size"]) in new and r["slice"] == slice_]


def final_accuracy(runs: Iterable[Results]) -> Estimate:
    return accuracy(runs, last_scores)


def solved_size(
    runs: Iterable[Results],
    margin: float = 0,
    reach: Callable[[Grid, int, float], int] = Grid.solved_to,
) -> Estimate:
    """A seed's interval comes from moving the threshold up and down by `margin`."""
    thresholds = (SOLVED, SOLVED + margin, SOLVED - margin)
    by_seed = {}
    for run in runs:
        grid = Grid.of([run])
        sizes = (reach(grid, run.last_round, threshold) for threshold in thresholds)
        by_seed[run.config.seed] = Interval(*sizes)
    return Estimate(by_seed)


def tolerance(accuracy: float, sizes: int = 1) -> float:
    """The 95% margin of the paper's own figure, where that is a mean over so many sizes."""
    return Z * math.sqrt(accuracy * (1 - accuracy) / (PAPER_PROBLEMS * sizes))


def label_noise(run: Results, number: int | None = None) -> float:
    """The share of wrong pseudo-labels, in one round or in all."""
    rows = [row for row in run.counts if number in (None, row["round"])]
    return float(sum(r["wrong_labels"] for r in rows) / sum(r["accepted"] for r in rows))
