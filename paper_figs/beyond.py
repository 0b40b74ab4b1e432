"""The pictures that go past the paper. `arms` chooses the runs of each."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, ScalarFormatter

from csi_theory.store.results import Results, Row
from paper_figs import arms, style
from paper_figs.arms import Arms
from paper_figs.compare import middle_size
from paper_figs.comparison import WHOLE, Method, compare_methods
from paper_figs.estimates import fresh_scores, label_noise, last_scores
from paper_figs.grids import Grid, frontier
from paper_figs.heatmaps import UNITS, add_key
from paper_figs.panels import accuracy_axes, band, band_key, heatmap_panel, over_seeds, spread
from paper_figs.slices import by_excess
from paper_figs.style import Drawing

MOST_PANELS = 3
STOPPED: dict[str, Any] = {"marker": "x", "markersize": 5, "linestyle": ""}
LINES: dict[str, dict[str, Any]] = {
    name: {"color": colour, "linestyle": dashes}
    for names, colours in (
        (arms.AGREEMENT, (style.BLUE, style.VERMILION, style.SKY, style.INK)),
        (arms.LONG_RUNS, (style.BLUE, style.SKY, style.VERMILION, style.PURPLE, style.INK)),
        (arms.RIVALS, (style.GREEN, style.PURPLE, style.BLUE, style.INK)),
        (arms.CUT, (style.VERMILION, style.INK)),
    )
    # Lines often coincide, so each has its own dashes too.
    for name, colour, dashes in zip(names, colours, ("-", "--", "-.", ":", "-"), strict=False)
}


def agreement(tasks: dict[str, Arms]) -> Drawing:
    lines = math.ceil(len(tasks) / MOST_PANELS)
    figure, rows = style.new_figure(0.7 + 2 * lines), []
    for place, (target, found) in enumerate(tasks.items(), start=1):
        axes = figure.add_subplot(lines, min(len(tasks), MOST_PANELS), place)
        rows += _bands(axes, found, _last_round, "size", {"task": target})
        accuracy_axes(axes, UNITS.get(target, "size"), style.plain(target, 24))
    names = [name for name in arms.AGREEMENT if any(name in found for found in tasks.values())]
    _finish(figure, "Agreement between two cuts, in place of a filter: the last round", names)
    return Drawing(figure, rows)


def long_runs(found: Arms) -> Drawing:
    figure, rows = style.new_figure(2.8), []
    fresh, last, uniform = figure.subplots(1, 3)
    for axes, select, title in (
        (fresh, fresh_scores, "New sizes, mean of rounds"),
        (last, last_scores, "All sizes, last round"),
    ):
        rows += _bands(axes, found, partial(by_excess, select=select), "excess", {"panel": title})
        accuracy_axes(axes, "run's excess over ⌈n/2⌉", title)
    rows += _bands(uniform, found, _last_round, "size", {"panel": "Uniform strings"})
    accuracy_axes(uniform, "string length", "Uniform strings, last round")
    _finish(figure, "Runs that are longer than a part", found)
    return Drawing(figure, rows)


def rival(penalties: dict[float, Arms]) -> Drawing:
    figure, rows = style.new_figure(3.0, max(style.WIDTH, 2.4 * len(penalties))), []
    panels = figure.subplots(1, len(penalties), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (penalty, found) in zip(panels, penalties.items(), strict=True):
        for name, run in ((name, run) for name, runs in found.items() for run in runs):
            keys = {"distance_penalty": penalty, "runs": name, "seed": run.config.seed}
            points = frontier(run)
            rows += [keys | {"round": t, "flops": f, "solved_to": size} for t, f, size in points]
            _, flops, sizes = zip(*points, strict=True)
            shown = [max(size, 1) for size in sizes]  # the scale is logarithmic
            axes.plot(flops, shown, marker="o", markersize=2, linewidth=1, **LINES[name])
            if not run.finished:
                axes.plot(flops[-1], shown[-1], color=LINES[name]["color"], **STOPPED)
        title = f"Distance penalty {penalty:g}" if penalty else "No distance penalty"
        axes.set(xscale="log", yscale="log", xlabel="training FLOPs", title=title)
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.grid(axis="y")
    panels[0].set_ylabel("digits solved (1: none)")
    names = [name for name in arms.RIVALS if any(name in found for found in penalties.values())]
    title = "Composition against direct labelling, on addition: a line for each seed"
    stopped = Line2D([], [], color=style.GREY, label="stopped early", **STOPPED)
    _finish(figure, title, names, stopped)
    return Drawing(figure, rows)


def cut(found: Arms) -> Drawing:
    figure, rows = style.new_figure(4.2), []
    layout: Any = [list(found), ["noise"] * 2]
    panels = figure.subplot_mosaic(layout, height_ratios=(5, 3))
    for name, runs in found.items():
        rows += heatmap_panel(panels[name], runs, name, {"panel": "accuracy", "runs": name})
    noise = panels["noise"]
    rows += _bands(noise, found, _noise_by_round, "round", {"panel": "wrong labels"})
    noise.set(xlabel="round", ylabel="share", title="Wrong pseudo-labels", ylim=(0, 1))
    noise.legend(handles=_key(found), loc="lower right", ncols=2)
    noise.grid(axis="y")
    add_key(figure, [panels[name] for name in found], [Grid.of(runs) for runs in found.values()])
    title = "Unfiltered addition, with a model that can and one that cannot locate the cut"
    style.add_title(figure, title)
    return Drawing(figure, rows)


def retraining(found: dict[tuple[float, str], list[Method]]) -> Drawing:
    noises, targets = sorted({noise for noise, _ in found}), sorted({target for _, target in found})
    figure, rows = style.new_figure(0.7 + 1.9 * len(noises)), []
    panels = figure.subplots(len(noises), len(targets), squeeze=False, sharey=True)
    for (noise, target), methods in found.items():
        axes = panels[noises.index(noise), targets.index(target)]
        compared = compare_methods(methods)
        for method in methods:
            own = [r for r in compared if r["method"] == method.name and r["size"] != WHOLE]
            axes.plot([*map(middle_size, own)], [row["mean"] for row in own], label=method.label)
        title = f"{style.plain(target, 16)}, {100 * noise:g}% wrong labels"
        axes.set(title=title, xlabel=UNITS.get(target, "size"), ylabel="accuracy")
        axes.locator_params(axis="x", integer=True)
        axes.grid(axis="y")
        rows += [{"task": target, "noise": noise} | row for row in compared]
    style.legend_below(figure, axes.get_lines(), columns=3)
    style.add_title(figure, "Retraining against composing at inference (bands: 95% intervals)")
    return Drawing(figure, rows)


def _last_round(run: Results) -> dict[int, float]:
    return Grid.of([run]).accuracies(run.config.rounds)


def _noise_by_round(run: Results) -> dict[int, float]:
    return {number: label_noise(run, number) for number in range(1, run.config.rounds + 1)}


def _bands(
    axes: Axes, found: Arms, series: Callable[[Results], Mapping[int, float]], x: str, keys: Row
) -> list[Row]:
    rows = []
    for name, runs in found.items():
        values = over_seeds(map(series, runs))
        band(axes, values, LINES[name]["color"], linestyle=LINES[name]["linestyle"])
        rows += [keys | {"runs": name, x: at} | spread(values[at]) for at in sorted(values)]
    return rows


def _key(names: Iterable[str]) -> list[Line2D]:
    return [Line2D([], [], label=name, **LINES[name]) for name in names]


def _finish(figure: Figure, title: str, names: Iterable[str], mark: Line2D | None = None) -> None:
    style.legend_below(figure, [*_key(names), mark or band_key()], columns=3)
    style.add_title(figure, title)
