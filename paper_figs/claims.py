"""The paper's empirical claims: what each says, what we measure for it, and the test."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from csi_theory.store.results import SOLVED, Results, Row
from paper_figs.estimates import (
    Estimate,
    Interval,
    accuracy,
    final_accuracy,
    fresh_scores,
    last_scores,
    solved_size,
    tolerance,
)
from paper_figs.grids import Grid
from paper_figs.simulation import Simulation
from paper_figs.slices import AUTHORS_BOUNDARY, BOUNDARIES, EXCESSES
from paper_figs.study import Runs, Study

ADDITION_SIZES, RUN_LENGTH_SIZES = 21, 78  # in the paper's means
FAILS = 0.5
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


class Claim(NamedTuple):
    figure: int
    statement: str  # and after a colon, what is measured
    criterion: Criterion
    ours: Estimate
    paper: float | None = None  # None where the paper gives words alone
    premise: bool = True  # without it, meeting the criterion would not show what the claim says

    @property
    def verdict(self) -> str:
        if not self.ours:
            return NOT_RUN
        verdict = self.criterion.verdict(self.ours.overall)
        return verdict if self.premise or verdict == DIFFERS else NOT_JUDGED


def claims(study: Study) -> list[Claim]:
    return [
        *_three_tasks(study),
        *_addition(study),
        *_simulation(study.simulation),
        *_run_length(study),
        *_boundaries(study),
        *_ablation(study, 8, "run-length"),
        *_ablation(study, 9, "addition"),
    ]


def _three_tasks(study: Study) -> Iterator[Claim]:
    for target, unit, size in (
        ("run-length", "length", 83),
        ("addition", "digits", 23),
        ("multiplication", "n + m", 12),
    ):
        ours = solved_size(study.runs(target))
        yield Claim(2, f"Filtered {target} is solved: {unit}", reaches(size), ours, size)


def _addition(study: Study) -> Iterator[Claim]:
    filtered, unfiltered = study.runs("addition"), study.runs("addition", "unfiltered")
    final = final_accuracy(filtered)
    criterion = reaches(0.965, tolerance(0.965, ADDITION_SIZES))
    yield Claim(3, "Filtered addition: final accuracy", criterion, final, 0.965)
    ours = accuracy(filtered, lambda run: [r for r in last_scores(run) if r["size"] == 23])
    criterion = reaches(0.93, tolerance(0.93))
    yield Claim(3, "Filtered addition: accuracy at 23 digits", criterion, ours, 0.93)

    ours = accuracy(study.runs("addition", "direct"), _beyond_the_seed)
    yield Claim(3, "Direct fails outside the seed: final accuracy there", below(FAILS), ours)
    ours = final - final_accuracy(unfiltered)
    yield Claim(3, "Filtering helps: final accuracy, filtered − unfiltered", above(0), ours)
    ours = _in_round(unfiltered, "all", first=True) - _in_round(unfiltered, "all")
    text = "Unfiltered errors pile up: accuracy at new sizes, first round − last"
    yield Claim(3, text, above(0), ours)

    where = "accuracy at the last round's new sizes"
    for name in ("carry", "no-carry"):
        ours = _in_round(filtered, name)
        yield Claim(4, f"Filtered is high on {name}: {where}", above(SOLVED), ours)
    for name, verb in (("carry", "fails"), ("no-carry", "later fails")):
        ours = _in_round(unfiltered, name)
        yield Claim(4, f"Unfiltered {verb} on {name}: {where}", below(FAILS), ours)


def _simulation(simulation: Simulation | None) -> Iterator[Claim]:
    by_examples = simulation.curves("a") if simulation else []
    by_noise = simulation.curves("b") if simulation else []
    fewest, most = (by_examples[0][1:], by_examples[-1][1:]) if len(by_examples) > 1 else ([], [])
    distances = [_distance(_mean(row), row["direct"]) for row in fewest]
    gains = [_mean(most[-1]).minus(_mean(most[0]))] if len(most) > 1 else []
    falls = sum(b["mean"] <= a["mean"] for a, b in pairwise(most))
    gaps = [_mean(a[-1]).minus(_mean(b[-1])) for a, b in pairwise(by_noise)]

    def worst(intervals: list[Interval], pick: Callable[..., float]) -> Estimate:
        ends = [pick(values) for values in zip(*intervals, strict=True)]
        return Estimate({0: Interval(*ends)} if ends else {})

    text = "Too few examples stay near composing without retraining: greatest distance in any round"
    yield Claim(5, text, below(0.1), worst(distances, max))
    yield Claim(5, "Enough examples improve: last round − first", above(0), worst(gains, min))
    text = "They improve steadily: rounds in which the mean does not rise"
    yield Claim(5, text, below(1), worst([Interval(falls, falls, falls)] if gains else [], max))
    text = "More noise slows recovery: least final gap between neighbouring noise levels"
    yield Claim(5, text, above(0), worst(gaps, min))


def _run_length(study: Study) -> Iterator[Claim]:
    final, levels = {}, {}
    for strategy, paper, size in (("direct", 0.774, 30), ("unfiltered", 0.972, 82)):
        runs, name = study.runs("run-length", strategy), f"{strategy.capitalize()} run-length"
        final[strategy] = final_accuracy(runs)
        criterion = matches(paper, tolerance(paper, RUN_LENGTH_SIZES))
        levels[strategy] = Claim(6, f"{name}: final accuracy", criterion, final[strategy], paper)
        yield levels[strategy]
        solved = solved_size(runs, margin=tolerance(SOLVED))
        yield Claim(6, f"{name} is solved: length", covers(size), solved, size)
        solved = solved_size(runs, tolerance(SOLVED), Grid.largest_solved)
        text = f"{name} is solved, with gaps allowed as the authors do: length"
        yield Claim(6, text, covers(size), solved, size)
    ours = final_accuracy(study.runs("run-length"))
    criterion = reaches(0.978, tolerance(0.978, RUN_LENGTH_SIZES))
    yield Claim(6, "Filtered run-length: final accuracy", criterion, ours, 0.978)
    text = "Composing helps: final accuracy, unfiltered − direct"
    # A gain over a baseline that is weaker than the paper's does not show the paper's gain.
    direct = levels["direct"]
    fair = not direct.ours or direct.verdict != DIFFERS or direct.ours.overall.value > 0.774
    yield Claim(6, text, above(0), final["unfiltered"] - final["direct"], 0.198, fair)
    text = "Filtering helps: final accuracy, filtered − unfiltered"
    yield Claim(6, text, above(0), ours - final["unfiltered"], 0.006)


def _boundaries(study: Study) -> Iterator[Claim]:
    def gain(target: str, name: str) -> Estimate:
        filtered, unfiltered = (
            accuracy(study.runs(target, strategy), lambda run: _longer_half(last_scores(run, name)))
            for strategy in ("filtered", "unfiltered")
        )
        return filtered - unfiltered

    for name in BOUNDARIES:
        text = f"Filtering helps on {name} strings: filtered − unfiltered, longer half of the sizes"
        helps = Claim(7, text, above(0), gain("run-length", name))
        yield helps
    text = "Filtering helps on the authors' critical strings: the same, on two-and-two"
    yield Claim(7, text, above(0), gain("run-length", AUTHORS_BOUNDARY))
    text = "It helps less than in addition: that gain on carry − that on critical-boundary"
    less = gain("addition", "carry") - helps.ours
    yield Claim(7, text, above(0), less, premise=helps.verdict != DIFFERS)

    def excess(amounts: range) -> Estimate:
        names = [f"excess-{amount}" for amount in amounts]
        runs = study.runs("run-length")
        return accuracy(runs, lambda run: [r for name in names for r in fresh_scores(run, name)])

    text = "A sharp drop once a run outgrows a part: filtered, excess 0 − excess 1 to 10"
    yield Claim(7, text, above(0.25), excess(EXCESSES[:1]) - excess(EXCESSES[1:]))


def _ablation(study: Study, figure: int, target: str) -> Iterator[Claim]:
    grid, (strengths, amounts) = study.ablations.get(target, {}), study.ablation_axes(target)

    def edge(cells: list[tuple[float, int]]) -> Estimate:
        """Only under seeds that ran every cell, so that like is compared with like."""
        runs = [run for cell in cells for run in grid.get(cell, [])]
        seeds = [run.config.seed for run in runs]
        return final_accuracy(run for run in runs if seeds.count(run.config.seed) == len(cells))

    weak, strong = (edge([(s, n) for n in amounts]) for s in (strengths[0], strengths[-1]))
    few, many = (edge([(s, n) for s in strengths]) for n in (amounts[0], amounts[-1]))
    text = f"A stronger seed helps {target}: final accuracy, strongest row − weakest"
    yield Claim(figure, text, above(0), strong - weak if len(strengths) > 1 else Estimate({}))
    text = f"More examples help {target}: final accuracy, column with most − with fewest"
    steps = {run.config.train.steps for runs in grid.values() for run in runs}
    if len(steps) > 1:
        text += f" (our steps a round vary too, from {min(steps):,} to {max(steps):,})"
    gain = many - few if len(amounts) > 1 else Estimate({})
    yield Claim(figure, text, above(0), gain, premise=len(steps) == 1)


def _in_round(runs: Runs, slice_: str, first: bool = False) -> Estimate:
    """Accuracy at the new sizes of the last round, or of the first."""

    def select(run: Results) -> list[Row]:
        number = 1 if first else run.last_round
        return [row for row in fresh_scores(run, slice_) if row["round"] == number]

    return accuracy(runs, select)


def _beyond_the_seed(run: Results) -> list[Row]:
    largest = max(row["size"] for row in run.sizes if row["round"] == 0)
    return [row for row in last_scores(run) if row["size"] > largest]


def _longer_half(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["size"] >= median(other["size"] for other in rows)]


def _mean(row: Row) -> Interval:
    return Interval(row["mean"], row["low"], row["high"])


def _distance(interval: Interval, point: float) -> Interval:
    value, low, high = (x - point for x in interval)
    return Interval(abs(value), max(low, -high, 0), max(high, -low))
