"""The pictures in a run's own folder."""

from itertools import accumulate
from pathlib import Path

from matplotlib.figure import Figure

from csi_theory.store import storage
from csi_theory.store.results import Results
from paper_figs import style
from paper_figs.heatmaps import run_figure


@style.styled()
def draw_run(results: Results, folder: Path) -> None:
    figures = {"heatmap.png": run_figure([results])}
    if results.training:
        figures["training.png"] = training_figure(results)
    for name, figure in figures.items():
        style.write_picture(figure, storage.temporary(folder / name))
        storage.temporary(folder / name).replace(folder / name)


def training_figure(results: Results) -> Figure:
    """The loss, and the held-out score where there is one, with the rounds end to end."""
    keys = {"loss": "training loss"}
    if any(row["held_out"] is not None for row in results.training):
        keys["held_out"] = "held-out accuracy\n(seed: true labels;\nlater: pseudo-labels)"
    figure = style.new_figure(0.7 + 1.4 * len(keys))
    panels = figure.subplots(len(keys), sharex=True, squeeze=False)[:, 0]
    starts = list(
        accumulate((row["steps"] / results.config.voters for row in results.rounds), initial=0)
    )
    for axes, (key, name) in zip(panels, keys.items(), strict=True):
        for number, start in enumerate(starts[:-1]):
            rows = [r for r in results.training if r["round"] == number and r[key] is not None]
            xs, ys = [start + row["step"] for row in rows], [row[key] for row in rows]
            axes.plot(xs, ys, marker=".", color=style.BLUE if number else style.PURPLE)
            axes.axvline(start, color=style.PALE, linewidth=0.6, zorder=0)
        axes.set_ylabel(name)
    panels[0].set_yscale("log", nonpositive="mask")
    panels[0].set_title(f"{style.plain(results.config.target, 32)}: the seed, then each round")
    panels[-1].set(xlabel="steps", xlim=(0, max(starts[-1], 1)))
    return figure
