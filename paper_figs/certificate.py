"""The picture of a certificate: between which bounds the accuracy lies, by size."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from paper_figs import style

BANDS: dict[bool, dict[str, Any]] = {
    True: {"label": "certified interval", "facecolor": (style.BLUE, 0.3), "linewidth": 0},
    False: {"label": "not proved", "facecolor": "white", "hatch": "/////", "linewidth": 0},
}
MOST_TICKS = 12


@style.styled()
def certificate_figure(rows: Sequence[Mapping[str, Any]]) -> Figure:
    """Draw the certified band by size.

    Args:
        rows: In the order to draw them, dicts with `size` (text such as "8", "9..12" or "3x2"),
            the bounds `certified` and `upper`, and `proved`. A row that is not proved, or lacks
            its lower bound, is hatched and gets no line for that bound.

    Returns:
        A matplotlib figure with a column for each row.
    """
    figure = style.new_figure(2.6, min(style.WIDTH, 3.6 + 0.3 * len(rows)))
    axes = figure.subplots()
    kinds = set()
    for place, row in enumerate(rows):
        proved = bool(row["proved"]) and row["certified"] is not None
        low = row["certified"] or 0
        high = 1 if row["upper"] is None else row["upper"]
        edges = [place - 0.5, place + 0.5]
        axes.fill_between(edges, low, high, **BANDS[proved])
        axes.plot(edges, [high, high], color=style.GREY, linewidth=0.7, solid_capstyle="butt")
        if proved:
            axes.plot(edges, [low, low], color=style.BLUE, solid_capstyle="butt")
        kinds.add(proved)
    shown = range(0, len(rows), math.ceil(len(rows) / MOST_TICKS) or 1)
    axes.set_xticks(shown, [style.plain(str(rows[place]["size"]), 12) for place in shown])
    axes.set(xlabel="size", ylabel="accuracy", ylim=(-0.03, 1.03))
    axes.grid(axis="y")
    bound = [Line2D([], [], color=style.BLUE, label="lower bound")] if True in kinds else []
    bands = [Patch(**BANDS[proved]) for proved in BANDS if proved in kinds]
    style.legend_below(figure, [*bound, *bands], columns=3)
    return figure
