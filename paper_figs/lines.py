"""Lines by method. They often coincide, so each has its own colour, dashes and hollow marker."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from csi_theory.store.results import Results, Row
from paper_figs import style

LOOKS: list[dict[str, Any]] = [
    {"color": colour, "ls": dashes, "marker": marker, "ms": size, "mfc": "none", "lw": 1.1}
    for colour, dashes, marker, size in (
        (style.BLUE, "-", "o", 3.5),
        (style.VERMILION, "--", "s", 5),
        (style.GREEN, "-.", "^", 5.5),
        (style.INK, ":", "x", 4.5),
        (style.PURPLE, "--", "D", 4.5),
    )
]


def draw_lines(
    axes: Axes,
    methods: Mapping[str, Sequence[Results]],
    series: Callable[[Results], Mapping[Any, float]],
    x: str,
) -> list[Row]:
    """Each method's mean over seeds and their range. A method without runs keeps its look."""
    rows = []
    for place, (name, runs) in enumerate(methods.items()):
        values = defaultdict(list)
        for run in runs:
            for at, value in series(run).items():
                values[at].append(value)
        if not values:
            continue
        points = [{"method": name, x: at} | spread(values[at]) for at in sorted(values)]
        xs, lows, means, highs = ([p[key] for p in points] for key in (x, "min", "mean", "max"))
        every = 1 + len(xs) // 8
        first = place * every // len(methods)  # so that the markers take turns
        style.shade(axes, xs, lows, highs, LOOKS[place]["color"])
        axes.plot(xs, means, label=name, markevery=(first, every), **LOOKS[place])
        rows += points
    return rows


def line_key(panels: Sequence[Axes], band: bool = True) -> list[Artist]:
    """An entry for each label of a line in the panels."""
    labelled: dict[str, Artist] = {}
    for axes in panels:
        lines, labels = axes.get_legend_handles_labels()
        labelled |= dict(zip(labels, lines, strict=True))
    shade = Patch(color=style.GREY, alpha=0.25, linewidth=0, label="range over seeds")
    return [*labelled.values(), *([shade] if band else [])]


def spread(values: Sequence[float]) -> Row:
    """The columns that every figure's data gives for an accuracy."""
    return {"mean": fmean(values), "min": min(values), "max": max(values), "seeds": len(values)}


def accuracy_axes(axes: Axes, xlabel: str, title: str = "") -> None:
    axes.set(xlabel=xlabel, title=title, ylim=(-0.04, 1.04))
    place = axes.get_subplotspec()
    if place and place.is_first_col():
        axes.set_ylabel("accuracy")
    axes.set_yticks([0, 0.5, 1])
    axes.locator_params(axis="x", integer=True, nbins=5)
    axes.grid(axis="y")


def zoom(axes: Axes, rows: Sequence[Row]) -> None:
    """Where all the scores are high, show only the part of the scale that is in use."""
    floor = min(int(10 * min((row["min"] for row in rows), default=0)), 9)
    if floor >= 6:
        axes.set_yticks([floor / 10, (floor + 10) / 20, 1])
        axes.set_ylim(floor / 10, 1 + 0.005 * (10 - floor))
