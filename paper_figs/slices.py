"""Figures 4 and 7: accuracy on the cases that a filter keeps out of training."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from csi_theory.store.results import Results, Row
from paper_figs import style
from paper_figs.estimates import fresh_scores, last_scores
from paper_figs.grids import scores
from paper_figs.panels import COLOURS, accuracy_axes, band, band_key, headline, over_seeds, spread
from paper_figs.study import Runs, Study
from paper_figs.style import Drawing

COMPOSING = ("unfiltered", "filtered")
CARRIES = {"no-carry": "-", "carry": (0, (3, 1.5))}
BOUNDARIES = ("no-boundary", "critical-boundary")
EXCESSES = range(11)
BY_RUN = ("excess", "run")  # slices named by a run's excess over the longer half, or its length


def carries(study: Study) -> Drawing:
    """Figure 4. A round is tested at its own largest size, so each has its own stretch of line."""
    figure, rows, missing = style.new_figure(3.0), [], []
    axes, sizes, used = figure.subplots(), dict[int, int](), []
    for strategy in COMPOSING:
        runs = [run for run in study.runs("addition", strategy) if run.curve]
        used.append(runs)
        if not runs:
            missing.append(f"{strategy} addition with test.curve_points above 0")
        sizes |= {row["round"]: row["size"] for run in runs for row in run.curve if row["round"]}
        for name, number in product(sorted(CARRIES), sizes):
            line = over_seeds(_within_round(run, name, number) for run in runs)
            if line:
                points = {number - 0.5 + share: values for share, values in line.items()}
                band(axes, points, COLOURS[strategy], linestyle=CARRIES[name])
            keys = {"strategy": strategy, "slice": name, "round": number, "size": sizes[number]}
            rows += [keys | {"share_of_round": x} | spread(line[x]) for x in sorted(line)]
    accuracy_axes(axes, "training steps, by round; a round is tested at its largest size")
    axes.set_xticks(list(sizes), [f"round {t}\n{size} digits" for t, size in sizes.items()])
    axes.tick_params(axis="x", length=0)
    axes.set_xlim(0.48, max(sizes, default=1) + 0.52)
    for number in sizes:
        axes.axvline(number + 0.5, color=style.PALE, linewidth=0.6, zorder=0)
    kinds = [Line2D([], [], color=style.INK, ls=ls, label=name) for name, ls in CARRIES.items()]
    _legend(figure, used, kinds)
    headline(figure, "Addition with and without a carry across the middle", study, used)
    return Drawing(figure, rows, missing)


def _within_round(run: Results, slice_: str, number: int) -> dict[float, float]:
    """A slice's accuracy by the share of the round's steps that had been taken."""
    rows = [row for row in run.curve if (row["round"], row["slice"]) == (number, slice_)]
    return {r["step"] / run.rounds[number]["steps"]: r["correct"] / r["total"] for r in rows}


def boundaries(study: Study) -> Drawing:
    """Figure 7."""
    figure, rows, missing = style.new_figure(2.7), [], []
    required = (*BOUNDARIES, "excess")
    short = any(_series(run, "run") for name in COMPOSING for run in study.runs("run-length", name))
    names = (*required, "run") if short else required
    panels, used = figure.subplots(1, len(names)), []
    for strategy in COMPOSING:
        runs = study.runs("run-length", strategy)
        used.append([run for run in runs if all(_series(run, name) for name in required)])
        if not used[-1]:
            missing.append(f"{strategy} run-length with test.slice_problems above 0")
        for axes, name in zip(panels, names, strict=True):
            values = over_seeds(_series(run, name) for run in used[-1])
            marker, width = ("o", 1.1) if strategy == "filtered" else ("s", 1.6)
            marks = {"marker": marker} if name in BY_RUN else {}
            band(axes, values, COLOURS[strategy], lw=width, **marks)
            key = name if name in BY_RUN else "size"
            keys: Row = {"strategy": strategy, "slice": name, "size": None, "excess": None}
            rows += [keys | {key: x} | spread(values[x]) for x in sorted(values)]
    accuracy_axes(panels[0], "string length, last round", "a  No-boundary")
    accuracy_axes(panels[1], "string length, last round", "a  Critical-boundary")
    accuracy_axes(panels[2], "run's excess over ⌈n/2⌉", "b  Long runs")
    if short:
        accuracy_axes(panels[3], "run's length", "b  Shorter runs")
    # The strategies differ by little, so panel a shows only the part of the scale in use.
    lowest = min((row["min"] for row in rows if row["slice"] in BOUNDARIES), default=0)
    floor = min(int(10 * lowest), 8)
    if floor >= 3:
        for axes in panels[:2]:
            axes.set_yticks([tenth / 10 for tenth in range(floor, 11)])
            axes.set_ylim(floor / 10, 1 + 0.003 * (10 - floor))
    for axes in panels[1:]:
        axes.set_ylabel("")
    _legend(figure, used, [])
    headline(figure, "Run-length by what happens at the cut", study, used)
    return Drawing(figure, rows, missing)


def _series(run: Results, name: str) -> dict[int, float]:
    """A slice by size after the last round; or by run, the mean over rounds' new sizes."""
    if name not in BY_RUN:
        return {size: value for (_, size), value in scores(last_scores(run, name), name).items()}
    return by_excess(run, fresh_scores, name)


def by_excess(
    run: Results, select: Callable[[Results, str], list[Row]], kind: str = "excess"
) -> dict[int, float]:
    """The mean over rounds, of each round's mean over the selected sizes."""
    series = {}
    for excess in EXCESSES:
        by_round, name = defaultdict(list), f"{kind}-{excess}"
        for (number, _), value in scores(select(run, name), name).items():
            by_round[number].append(value)
        if by_round:
            series[excess] = fmean(map(fmean, by_round.values()))
    return series


def _legend(figure: Figure, used: list[Runs], more: list[Line2D]) -> None:
    key = [
        Line2D([], [], color=COLOURS[name], lw=2.5, label=name if runs else f"{name}: not run")
        for name, runs in zip(COMPOSING, used, strict=True)
    ]
    key += [*more, band_key()]
    style.legend_below(figure, key, len(key))
