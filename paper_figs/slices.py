"""Figures 4 and 7: accuracy on the cases that a filter keeps out of training."""

import math
from collections import defaultdict
from functools import partial
from statistics import fmean

from csi_theory.store.results import Results
from paper_figs import style
from paper_figs.estimates import last_scores
from paper_figs.grids import final_by_size
from paper_figs.lines import accuracy_axes, draw_lines, line_key, zoom
from paper_figs.study import Study
from paper_figs.style import Drawing

COMPOSING = ("filtered", "unfiltered")
CARRIES = {"no-carry": "no carry across the middle", "carry": "a carry across the middle"}
BOUNDARIES = ("no-boundary", "critical-boundary")
AUTHORS_BOUNDARY = "two-and-two"
EXCESSES = range(11)
LONGEST_DRAWN = 14
SYMBOLS = 10


def carries(study: Study) -> Drawing:
    """Figure 4. A round is tested at its own largest size, so each has its own stretch of line."""
    methods = {s: [run for run in study.runs("addition", s) if run.curve] for s in COMPOSING}
    missing = [f"{s} addition with test.curve_points above 0" for s in COMPOSING if not methods[s]]
    curves = [row for runs in methods.values() for run in runs for row in run.curve]
    sizes = {row["round"]: row["size"] for row in curves if row["round"]}
    figure, panels = style.new_panels(2, 1.8, columns=1)
    rows = []
    for axes, (name, title) in zip(panels, CARRIES.items(), strict=True):
        for number, size in sizes.items():
            points = draw_lines(axes, methods, partial(_within_round, name, number), "rounds")
            rows += [{"slice": name, "round": number, "size": size} | point for point in points]
            axes.axvline(number, color=style.PALE, linewidth=0.6, zorder=0)
        accuracy_axes(axes, "", title)
        axes.set(xticks=[], xlim=(0, max(sizes, default=1) + 0.08))
    ticks = {number - 0.5: f"round {number}\n{size} digits" for number, size in sizes.items()}
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.tick_params(axis="x", length=0)
    axes.set_xlabel("training steps, by round; a round is tested at its largest size")
    style.legend_below(figure, line_key(panels), columns=3)
    return Drawing(figure, rows, missing)


def _within_round(slice_: str, number: int, run: Results) -> dict[float, float]:
    """A slice's accuracy by the rounds done, counting the share of this round's steps."""
    rows = [row for row in run.curve if (row["round"], row["slice"]) == (number, slice_)]
    steps = run.rounds[number]["steps"]
    return {number - 1 + row["step"] / steps: row["correct"] / row["total"] for row in rows}


def boundaries(study: Study) -> Drawing:
    """Figure 7."""
    methods = {s: [r for r in study.runs("run-length", s) if by_run_length(r)] for s in COMPOSING}
    missing = [
        f"{s} run-length with test.slice_problems above 0" for s in methods if not methods[s]
    ]
    runs = [run for own in methods.values() for run in own]
    names = [n for n in (*BOUNDARIES, AUTHORS_BOUNDARY) if any(last_scores(r, n) for r in runs)]
    figure, panels = style.new_panels(len(names) + 1, 2.2, columns=2 if len(names) == 3 else 3)
    if not runs:
        return Drawing(figure, [], missing)
    rows = []
    for axes, name in zip(panels, names, strict=False):
        points = draw_lines(axes, methods, partial(final_by_size, slice_=name), "size")
        rows += [{"slice": name} | point for point in points]
        accuracy_axes(axes, "string length", f"(a) {name} strings")
        zoom(axes, points)
    points = draw_lines(panels[-1], methods, by_run_length, "run_length")
    rows += [{"slice": "long-run"} | point for point in points]
    accuracy_axes(panels[-1], "length of the run", "(b) a run across the cut")
    label = "longest run expected in the seed's strings"
    panels[-1].axvline(longest_in_seed(runs[0]), color=style.GREY, ls=":", lw=1, label=label)
    panels[-1].set_xticks(range(2, LONGEST_DRAWN + 1, 2))
    style.legend_below(figure, line_key(panels), columns=4)
    return Drawing(figure, rows, missing)


def by_run_length(run: Results) -> dict[int, float]:
    """The last round's accuracy by the length of a planted run, as a mean over string lengths."""
    found = defaultdict(list)
    for row in run.metrics:
        kind, _, number = row["slice"].partition("-")
        if row["round"] == run.last_round and kind in ("run", "excess"):
            length = int(number) + (math.ceil(row["size"] / 2) if kind == "excess" else 0)
            found[length].append(row["correct"] / row["total"])
    return {length: fmean(found[length]) for length in found if length <= LONGEST_DRAWN}


def longest_in_seed(run: Results) -> int:
    """The longest run that the seed's uniform strings are expected to hold at least once."""
    sizes = [row["size"] for row in run.sizes if row["round"] == 0]
    strings = run.rounds[0]["examples"] / len(sizes)

    def expected(length: int) -> float:
        # A run begins at the start of a string, or after another symbol.
        starts = sum(1 + (size - length) * (1 - 1 / SYMBOLS) for size in sizes if size >= length)
        return float(strings * starts / SYMBOLS ** (length - 1))

    return max((n for n in range(1, max(sizes) + 1) if expected(n) >= 1), default=0)


def by_excess(run: Results, fresh: bool = True) -> dict[int, float]:
    """By a run's excess over the longer half: the mean over rounds, of the mean over the round's
    new sizes, or else the last round's mean over all sizes."""
    new = {(row["round"], row["size"]) for row in run.sizes if row["round"]}
    found: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in run.metrics:
        counts = (row["round"], row["size"]) in new if fresh else row["round"] == run.last_round
        if counts and row["slice"].startswith("excess-"):
            excess = int(row["slice"].removeprefix("excess-"))
            found[excess][row["round"]].append(row["correct"] / row["total"])
    return {excess: fmean(map(fmean, by_round.values())) for excess, by_round in found.items()}
