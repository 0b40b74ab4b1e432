"""The one style of every picture, and how a picture is written.

Draw and save inside `styled()`, which also serves as a decorator. It restores matplotlib's
settings afterwards, and nothing here touches pyplot.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from csi_theory.tables import csv_bytes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY = "#CC79A7", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
INK, GREY, PALE = "#1A1A1A", "#666666", "#E4E4E4"
# It ships with matplotlib, matches Times, and goes into a PDF three times as fast as the default.
FONT = "STIXGeneral"
WIDTH = 7.2  # inches, the width of a page's text
FORMATS = (".png", ".pdf", ".svg")

_SETTINGS = {
    "font.family": FONT,
    "font.size": 9.5,
    "mathtext.fontset": "stix",
    "text.color": INK,
    "text.hinting": "no_hinting",
    "axes.titlesize": 10,
    "axes.titley": 1,  # otherwise every drawing measures all the ticks to place the title
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "figure.dpi": 200,
    "grid.color": PALE,
    "grid.linewidth": 0.5,
    "hatch.color": "#B0B0B0",
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    **{f"{axis}tick.labelsize": 8.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "ps.fonttype": 42,
    "svg.hashsalt": "csi",  # otherwise an SVG's ids are random
}
# Our settings over matplotlib's defaults, whatever the user's matplotlibrc says.
styled = partial(style.context, _SETTINGS, after_reset=True)
_UNDATED: dict[str, dict[str, None]] = {
    ".png": {"Software": None},
    ".pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    ".svg": {"Date": None, "Creator": None},
}


class Drawing(NamedTuple):
    """A figure, its data, and the runs that it lacks. With no data there is nothing to save."""

    figure: Figure
    rows: list[dict[str, Any]]
    missing: Sequence[str] = ()

    def save(self, stem: Path) -> Path:
        return save(self.figure, stem, self.rows)


class StyledFigure(Figure):
    """It is saved in our style wherever it goes, and a notebook shows it without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style.context(_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png", dpi=120)
        return picture.getvalue()


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """An empty figure of this many inches, which lays itself out."""
    figure = StyledFigure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def new_panels(count: int, height: float, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """A figure with just `count` panels, in lines of about this height."""
    lines, columns = math.ceil(count / columns) or 1, min(count, columns)
    figure = new_figure(0.5 + lines * (height - 0.3))
    return figure, [figure.add_subplot(lines, columns, place + 1) for place in range(count)]


def legend_below(figure: Figure, key: Sequence[Artist], columns: int, **spacing: Any) -> None:
    figure.legend(handles=key, loc="outside lower center", ncols=columns, **spacing)


def shade(axes: Axes, xs: ArrayLike, lows: ArrayLike, highs: ArrayLike, colour: str) -> None:
    axes.fill_between(xs, lows, highs, color=colour, alpha=0.18, linewidth=0)


def plain(text: str, most: int = 60) -> str:
    """A user's text, made safe to draw: no mathematics, no missing glyph, no more than fits."""
    glyphs = font_manager.get_font(font_manager.findfont(FONT)).get_charmap()
    text = "".join(c if ord(c) in glyphs else ascii(c)[1:-1] for c in text)
    if len(text) > most:
        text = text[: most // 2] + "…" + text[-most // 2 + 1 :]
    return text.replace("$", r"\$")


@styled()
def save(figure: Figure, stem: Path, rows: Sequence[Mapping[str, Any]]) -> Path:
    """Write `stem` as .png, .pdf and .svg, and `rows` as .csv. Returns the PNG's path."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix in FORMATS:
        write_picture(figure, stem.with_name(stem.name + suffix), suffix)
        _pin_labels(figure)
    stem.with_name(stem.name + ".csv").write_bytes(csv_bytes(rows, floats=".6g"))
    return stem.with_name(stem.name + ".png")


@styled()
def write_picture(figure: Figure, file: Path, suffix: str = ".png") -> None:
    """Write one file, with the same bytes each time."""
    engine = figure.get_layout_engine()
    if engine is not None:
        engine.execute(figure)  # once, and then frozen: layout costs more than drawing
        figure.set_layout_engine(None)
    figure.savefig(file, format=suffix[1:], metadata=_UNDATED[suffix])


def _pin_labels(figure: Figure) -> None:
    """Once a figure is drawn, the next format need not measure every tick to place the labels."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            point = axis.label.get_transform().transform(axis.label.get_position())
            axis.set_label_coords(*axes.transAxes.inverted().transform(point))
