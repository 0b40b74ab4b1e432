"""What the numbered figures share, and those made of heatmaps: Figures 2, 3, 6, 8 and 9."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from csi_theory.store.results import SOLVED, Results, Row
from paper_figs import style
from paper_figs.estimates import final_accuracy, solved_size
from paper_figs.grids import Grid
from paper_figs.heatmaps import UNITS, add_key, heatmap
from paper_figs.study import PAPER_STRATEGIES, Runs, Study
from paper_figs.style import Drawing

COLOURS = {
    **{"filtered": style.BLUE, "unfiltered": style.VERMILION, "direct": style.GREEN},
    **{"seed": style.GREY, "leaves": style.SKY, "inference": style.PURPLE, "oracle": style.INK},
}


def three_tasks(study: Study) -> Drawing:
    targets = ("run-length", "addition", "multiplication")
    figure, rows = style.new_figure(2.9), []
    panels = figure.subplots(1, 3)
    for axes, target in zip(panels, targets, strict=True):
        rows += heatmap_panel(axes, study.runs(target), target, {"task": target})
    groups = [study.runs(target) for target in targets]
    _finish(figure, panels, "Filtered composition on three tasks", study, groups)
    return Drawing(figure, rows, [f"filtered {t}" for t in targets if not study.runs(t)])


def three_strategies(study: Study, target: str) -> Drawing:
    figure, rows = style.new_figure(4.8), []
    layout = [list(PAPER_STRATEGIES), ["last"] * 3]
    panels = figure.subplot_mosaic(layout, height_ratios=(4, 3))  # type: ignore[arg-type]
    groups = [study.runs(target, strategy) for strategy in PAPER_STRATEGIES]
    last = panels["last"]
    for strategy, runs in zip(PAPER_STRATEGIES, groups, strict=True):
        rows += heatmap_panel(panels[strategy], runs, strategy, {"strategy": strategy})
        if runs:
            grid = Grid.of(runs)
            final = {size: v for (t, size), v in grid.cells.items() if t == grid.last_round}
            band(last, final, COLOURS[strategy], label=strategy)
    if rows:
        grid = Grid.of(next(filter(None, groups)))
        seed = [size for size, number in grid.trained_in.items() if number == 0]
        last.axvspan(min(seed) - 0.5, max(seed) + 0.5, color=style.PURPLE, alpha=0.15, lw=0)
        accuracy_axes(last, UNITS[target], "After the last round (bands: range over seeds)")
        last.set_xlim(grid.columns[0] - 0.5, grid.columns[-1] + 0.5)
        last.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, columnspacing=1
        )
    title = f"{target.capitalize()} under three strategies"
    _finish(figure, [panels[strategy] for strategy in PAPER_STRATEGIES], title, study, groups)
    missing = [f"{s} {target}" for s in PAPER_STRATEGIES if not study.runs(target, s)]
    return Drawing(figure, rows, missing)


def ablation(study: Study, target: str) -> Drawing:
    cells, (strengths, amounts) = study.ablations.get(target, {}), study.ablation_axes(target)
    figure = style.new_figure(0.9 + 1.75 * len(strengths), max(style.WIDTH, 2.4 * len(amounts)))
    panels = figure.subplots(len(strengths), len(amounts), squeeze=False)
    rows, missing = [], []
    for row, strength in zip(panels, strengths, strict=True):
        for axes, amount in zip(row, amounts, strict=True):
            runs = cells.get((strength, amount), [])
            reached = [r["seed_accuracy"] for run in runs for r in run.rounds if r["round"] == 0]
            mean = fmean(reached) if reached and None not in reached else None
            title = f"seed {strength:g}" + ("" if mean is None else f" (reached {mean:.3f})")
            keys = {"seed_asked": strength, "seed_reached": mean, "examples": amount}
            keys["steps"] = runs[0].config.train.steps if runs else None
            steps = f", {keys['steps']:,} steps" if runs else ""
            rows += heatmap_panel(axes, runs, f"{amount:,} examples{steps}\n{title}", keys)
            if strength != strengths[-1]:
                axes.set_xlabel("")
        absent = ", ".join(str(n) for n in amounts if (strength, n) not in cells)
        if absent:
            missing.append(f"{target} at seed_accuracy {strength:g} with data.examples {absent}")
    title = f"{target.capitalize()} by seed strength and examples kept a size"
    _finish(figure, list(panels.flat), title, study, list(cells.values()))
    return Drawing(figure, rows, missing)


def headline(figure: Figure, title: str, study: Study, groups: Iterable[Runs]) -> None:
    counts = sorted({len(runs) for runs in groups if runs}) or [0]
    seeds = " to ".join(map(str, sorted({counts[0], counts[-1]})))
    mean = "1 seed" if seeds == "1" else f"mean of {seeds} seeds"
    style.add_title(figure, f"{title} ({study.preset} preset, {mean})")


def over_seeds(series: Iterable[Mapping[Any, float]]) -> dict[Any, list[float]]:
    """Every seed's value at each x."""
    values = defaultdict(list)
    for points in series:
        for x, value in points.items():
            values[x].append(value)
    return values


def band_key() -> Line2D:
    return Line2D([], [], color=style.GREY, alpha=0.25, lw=6, label="range over seeds")


def band(axes: Axes, values: Mapping[Any, list[float]], colour: str, **line: Any) -> None:
    """The mean over seeds at each x, and their range."""
    xs = sorted(values)
    style.shade(axes, xs, [min(values[x]) for x in xs], [max(values[x]) for x in xs], colour)
    if len(xs) == 1:  # a line through one point would not show
        line.setdefault("marker", "o")
    axes.plot(xs, [fmean(values[x]) for x in xs], color=colour, **line)


def spread(values: Sequence[float]) -> Row:
    """The columns that every figure's data gives for an accuracy."""
    return {"mean": fmean(values), "min": min(values), "max": max(values), "seeds": len(values)}


def accuracy_axes(axes: Axes, xlabel: str, title: str = "") -> None:
    axes.axhline(SOLVED, color=style.ORANGE, linewidth=0.8, zorder=1)
    axes.set(xlabel=xlabel, ylabel="accuracy", title=title, ylim=(-0.03, 1.03))
    axes.set_yticks([0, 0.3, 0.6, SOLVED, 1])
    axes.locator_params(axis="x", integer=True)
    axes.grid(axis="y")


def heatmap_rows(runs: Sequence[Results]) -> list[Row]:
    cells = Grid.of(runs).cells
    return [{"round": t, "size": size} | spread(cells[t, size]) for t, size in sorted(cells)]


def heatmap_panel(axes: Axes, runs: Runs, title: str, keys: Row) -> list[Row]:
    axes.set_title(title, pad=13)
    if not runs:
        axes.set(xticks=[], yticks=[], facecolor="#F4F4F4")
        axes.spines[:].set_visible(False)
        axes.text(0.5, 0.5, "not run", color=style.GREY, ha="center", transform=axes.transAxes)
        return []
    heatmap(axes, Grid.of(runs), runs[0].config.target, width=1.7, height=1.2)
    axes.annotate(
        _summary(runs), (0, 1), (0, 4), "axes fraction", "offset points", color=style.GREY, size=6.5
    )
    place = axes.get_subplotspec()
    if place and not place.is_first_col():
        axes.set_ylabel("")
    return [keys | row for row in heatmap_rows(runs)]


def _summary(runs: Runs) -> str:
    """Final accuracy and the size solved, with their ranges over seeds."""
    finals = [interval.value for interval in final_accuracy(runs).by_seed.values()]
    final = "–".join(dict.fromkeys(f"{value:.3f}" for value in (min(finals), max(finals))))
    _, least, most = solved_size(runs).overall
    solved = "–".join(dict.fromkeys(f"{size:g}" for size in (least, most)))
    return f"final {final}, " + (f"solved to {solved}" if most else "not solved")


def _finish(
    figure: Figure, panels: Sequence[Axes], title: str, study: Study, groups: Sequence[Runs]
) -> None:
    add_key(figure, panels, [Grid.of(runs) for runs in groups if runs])
    headline(figure, title, study, groups)
