"""Figure 5, from the files that `csi simulate` writes."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from csi_theory.errors import InputError
from csi_theory.store.results import Row
from paper_figs import style


@dataclass(frozen=True)
class Simulation:
    rows: list[Row]
    repeats: int
    cut: str

    @classmethod
    def read(cls, folder: Path) -> "Simulation":
        file = folder / "simulation.json"
        try:
            settings = json.loads(file.read_bytes())["settings"]
            repeats, cut, rounds = settings["repeats"], settings["cut"], settings["rounds"]
            curves = len(settings["examples"]) + len(settings["eps"])
            file = folder / "simulation.csv"
            with file.open(encoding="utf-8-sig", newline="") as lines:
                rows = [_read_row(row) for row in csv.DictReader(lines)]
            if len(rows) == curves * (rounds + 1):
                return cls(rows, repeats, cut)
        except (OSError, ValueError, KeyError, TypeError, csv.Error):
            pass
        raise InputError(f"{file} is missing or damaged; csi simulate --out {folder} makes it")

    def curves(self, panel: str) -> list[list[Row]]:
        """The rows of each curve by round, from the fewest examples or the least noise up."""
        curves = defaultdict(list)
        for row in self.rows:
            if row["panel"] == panel:
                curves[row["eps"], row["examples"]].append(row)
        return [curves[key] for key in sorted(curves)]


def _read_row(row: dict[str, str]) -> Row:
    whole = {key: int(row[key]) for key in ("examples", "round", "size")}
    real = {key: float(row[key]) for key in ("eps", "mean", "low", "high", "direct")}
    return row | whole | real | {"predicted": float(row["predicted"]) if row["predicted"] else None}


@style.styled()
def draw_simulation(folder: Path) -> Path:
    """Draw the simulation in `folder` beside its data. Returns the PNG's path."""
    return figure5(Simulation.read(folder)).save(folder / "figure5")


def figure5(simulation: Simulation | None) -> style.Drawing:
    figure = style.new_figure(3.5)
    if simulation is None:
        return style.Drawing(figure, [], ["the ridge simulation"])
    for axes, panel in zip(figure.subplots(1, 2, sharey=True), "ab", strict=True):
        curves = simulation.curves(panel)
        for curve, colour in zip(curves, style.PALETTE, strict=False):
            series = {key: [row[key] for row in curve] for key in curve[0]}
            rounds, first = series["round"], curve[0]
            name = f"{first['examples']:,}" if panel == "a" else f"{first['eps']:g}"
            style.shade(axes, rounds, series["low"], series["high"], colour)
            axes.plot(rounds, series["mean"], "o-", color=colour, markersize=2.6, label=name)
            axes.plot(rounds, series["predicted"], ":", color=style.INK, linewidth=0.9)
            direct = style.GREY if panel == "a" else colour  # panel a's curves share one seed
            axes.plot(rounds, series["direct"], "--", color=direct, linewidth=0.9, zorder=1)
        titles = {
            "a": f"a  By examples a round, at seed noise {first['eps']:g}",
            "b": f"b  By seed noise, at {first['examples']:,} examples a round",
        }
        axes.set_title(titles[panel], pad=19)
        length, gap = (1.4, 1.2) if len(curves) < 5 else (0.5, 0.6)
        spacing = {"handlelength": length, "handletextpad": 0.5, "columnspacing": gap}
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, ncols=6, **spacing)
        axes.set_xlabel(f"round (from {first['size']} to {curve[-1]['size']} bits)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
    figure.axes[0].set_ylabel("accuracy of the sum's sign")
    measured = f"mean of {simulation.repeats} repeats, 95% interval, {simulation.cut} cut"
    key = [
        Line2D([], [], color=style.GREY, marker="o", markersize=2.6, label=measured),
        Line2D([], [], color=style.INK, ls=":", lw=0.9, label="predicted (approximate)"),
        Line2D([], [], color=style.GREY, ls="--", lw=0.9, label="no retraining (exact)"),
    ]
    style.legend_below(figure, key, columns=3, columnspacing=1.2)
    return style.Drawing(figure, simulation.rows)
