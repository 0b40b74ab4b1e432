"""Heatmaps of accuracy by round and size: the picture of one run, and the paper's panels."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from csi_theory.store.results import SOLVED, Results
from csi_theory.tasks import BUILT_IN
from paper_figs import style
from paper_figs.grids import Grid

SCALE = "YlGnBu"  # darker all the way, so it survives grey print and colour blindness
UNITS = {name: spec.unit for name, spec in BUILT_IN.items()}
SOLVED_LINE: dict[str, Any] = {"color": style.ORANGE, "linewidth": 2.4}
TRAINED_LINE: dict[str, Any] = {"color": "k", "gapcolor": "w", "linewidth": 0.8, "dashes": (3, 2)}
SEED_BAR: dict[str, Any] = {"color": style.PURPLE, "linewidth": 3.2, "solid_capstyle": "butt"}
WHOLE_MARK: dict[str, Any] = {"marker": "D", "color": "k", "mfc": "w", "mew": 0.7, "ls": ""}
ESTIMATE_MARK: dict[str, Any] = WHOLE_MARK | {"marker": "v", "mfc": style.VERMILION, "mew": 0}
UNSCORED: dict[str, Any] = {"facecolor": "white", "hatch": "/////", "linewidth": 0}


@style.styled()
def run_figure(runs: Sequence[Results]) -> Figure:
    """One heatmap, of the mean of runs that differ in their seed alone."""
    config, grid = runs[0].config, Grid.of(runs)
    height = min(max(1.2 + 0.25 * (grid.last_round + 1), 1.9), 5.5)
    figure = style.new_figure(height)
    axes = figure.subplots()
    heatmap(axes, grid, config.target, width=style.WIDTH - 1.2, height=height - 1.2)
    if config.strategy == "oracle":
        axes.set_ylabel("round (trained on true labels)")
    if config.teacher:
        teacher = style.plain(config.teacher, 40)
        axes.set_xlabel(f"{axes.get_xlabel()} (the seed's labels are a model's: {teacher})")
    add_key(figure, [axes], [runs])
    return figure


def heatmap(axes: Axes, grid: Grid, target: str, width: float, height: float) -> None:
    """Draw `grid`. The room, in inches, decides how many ticks and numbers there are."""
    columns, rounds = len(grid.columns), grid.last_round + 1
    means = [grid.accuracies(number) for number in range(rounds)]
    values = np.array([[row.get(size, np.nan) for size in grid.columns] for row in means])
    if np.isnan(values).any():
        axes.add_patch(Rectangle((0, 0), columns, rounds, zorder=0, **UNSCORED))
    cells: dict[str, Any] = {"aspect": "auto", "origin": "lower", "interpolation": "nearest"}
    cells["interpolation_stage"] = "rgba"  # colour the few cells, not the many pixels
    axes.imshow(values, SCALE, Normalize(0, 1), extent=(0, columns, 0, rounds), **cells)
    axes.set(xlim=(0, columns), ylim=(0, rounds), ylabel="round")
    axes.set_xlabel("n + m (mean over shapes)" if grid.shapes else UNITS.get(target, "size"))
    axes.spines[:].set_visible(False)

    names = [str(size) for size in grid.columns]
    room = 0.07 * max(map(len, names), default=1) + 0.15
    shown = _spaced(columns, math.ceil(room * columns / width))
    axes.set_xticks([i + 0.5 for i in shown], [names[i] for i in shown])
    shown = range(0, rounds, math.ceil(0.2 * rounds / height))
    axes.set_yticks([i + 0.5 for i in shown], [str(i) if i else "seed" for i in shown])

    if width / columns >= 0.24 and height / rounds >= 0.16:
        for (y, x), value in np.ndenumerate(values):
            if not np.isnan(value):
                ink = "white" if value > 0.55 else style.INK
                place = (x + 0.5, y + 0.48)
                axes.text(*place, _digits(value), color=ink, size=7, ha="center", va="center")

    for marked, y, mark in ((grid.whole, 0, WHOLE_MARK), (grid.estimated, rounds, ESTIMATE_MARK)):
        xs = [i + 0.5 for i, size in enumerate(grid.columns) if size in marked]
        if xs:
            axes.plot(xs, [y] * len(xs), clip_on=False, zorder=5, **mark)
    _staircase(axes, grid, grid.solved_to, SOLVED_LINE)
    _staircase(axes, grid, grid.trained_to, TRAINED_LINE)
    seed = [i for i, size in enumerate(grid.columns) if grid.trained_in.get(size) == 0]
    if seed:
        axes.plot([seed[0], seed[-1] + 1], [0, 0], clip_on=False, zorder=4, **SEED_BAR)


def add_key(figure: Figure, panels: Sequence[Axes], groups: Iterable[Sequence[Results]]) -> None:
    """One colour scale beside all the panels, and what the marks mean beneath them."""
    grids = [Grid.of(runs) for runs in groups if runs]
    if not grids:
        return
    scale = ScalarMappable(Normalize(0, 1), SCALE)
    aspect = 6 * figure.get_figheight()
    estimated = any(grid.estimated for grid in grids)
    label = "accuracy, or its estimate" if estimated else "accuracy"
    bar = figure.colorbar(scale, ax=panels, label=label, pad=0.015, aspect=aspect)
    bar.set_ticks([0, 0.5, SOLVED])
    bar.ax.axhline(SOLVED, **SOLVED_LINE)
    bar.ax.spines[:].set_visible(False)
    marks: list[Artist] = [
        Line2D([], [], label="seed sizes", **SEED_BAR),
        Line2D([], [], label="trained up to", **TRAINED_LINE),
        Line2D([], [], label=f"above {SOLVED} up to", **SOLVED_LINE),
    ]
    if any(len(grid.cells) < len(grid.columns) * (grid.last_round + 1) for grid in grids):
        marks.append(Patch(label="not scored", **UNSCORED))
    if any(grid.whole for grid in grids):
        marks.append(Line2D([], [], label="tests were seen in training", **WHOLE_MARK))
    if estimated:
        marks.append(
            Line2D([], [], label="no true labels: agreement, an estimate", **ESTIMATE_MARK)
        )
    most_in_a_row = 4 if estimated else 5
    columns = len(marks) if len(marks) <= most_in_a_row else 3
    style.legend_below(figure, marks, columns, columnspacing=1.2, handlelength=1.6)


def _staircase(axes: Axes, grid: Grid, reach: Callable[[int], int], line: dict[str, Any]) -> None:
    """The right edge of the size that each round reaches."""
    rounds = range(grid.last_round + 1)
    edges = [bisect_right(grid.columns, reach(number)) for number in rounds]
    xs = [edge for edge in edges for _ in range(2)]
    ys = [number + side for number in rounds for side in range(2)]
    axes.plot(xs, ys, clip_on=False, solid_capstyle="butt", in_layout=False, **line)


def _spaced(count: int, every: int) -> Sequence[int]:
    """Every few positions, always with the first and the last."""
    return [*range(0, count - every, every), count - 1] if count > every else range(count)[-1:]


def _digits(accuracy: float) -> str:
    """Two decimals, and '1' only for a perfect score."""
    return "1" if accuracy == 1 else f"{min(accuracy, 0.99):.2f}"[1:]
