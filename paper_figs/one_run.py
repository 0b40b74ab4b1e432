"""The pictures in a run's own folder."""

from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from matplotlib.figure import Figure

from csi_theory.core.sizes import bins
from csi_theory.store import storage
from csi_theory.store.results import SCORE, Results, Row
from paper_figs import style
from paper_figs.heatmaps import run_figure


@style.styled()
def draw_run(results: Results, folder: Path) -> None:
    for name, figure in run_figures(results).items():
        file = folder / f"{name}.png"
        style.write_picture(figure, storage.temporary(file))
        storage.temporary(file).replace(file)


@style.styled()
def run_figures(results: Results) -> dict[str, Figure]:
    binned = with_binned_sizes(results)
    figures = {"heatmap": run_figure([binned])}
    if len(binned.sizes) < len(results.sizes):
        figures["heatmap"].axes[0].set_xlabel("size (rare sizes join a larger one)")
    if results.training:
        figures["training"] = training_figure(results)
    return figures


def with_binned_sizes(run: Results) -> Results:
    """A data file's sizes that have few test problems, each pooled under its bin's largest."""
    if not run.on_files or isinstance(run.sizes[0]["size"], tuple):
        return run
    seed = {row["size"] for row in run.sizes if row["round"] == 0}
    tested = {row["size"]: row["total"] for row in run.metrics if row["slice"] == "all"}
    estimated = {row["size"]: row["reached"] for row in run.agreement}
    untested = {row["size"] for row in run.sizes} - tested.keys()
    groups = bins({size: tested[size] for size in tested.keys() - seed})
    groups += bins({size: estimated.get(size, 0) for size in untested - seed})
    largest = {size: size for size in seed} | {size: g[-1] for g in groups for size in g}

    def pooled(rows: list[Row], counts: tuple[str, ...]) -> list[Row]:
        cells: dict[tuple[object, ...], Row] = {}
        for row in rows:
            empty = row | {"size": largest[row["size"]]} | dict.fromkeys(counts, 0)
            cell = cells.setdefault((row["round"], row.get("slice"), empty["size"]), empty)
            for key in counts:
                cell[key] += row[key]
        return list(cells.values())

    # A bin counts as trained in the last round that adds one of its sizes.
    by_round = sorted(run.sizes, key=lambda row: row["round"] or 0)
    sizes = {largest[row["size"]]: row | {"size": largest[row["size"]]} for row in by_round}
    metrics = pooled(run.metrics, SCORE)
    agreement = pooled(run.agreement, ("agreed", "reached"))
    return replace(run, metrics=metrics, agreement=agreement, sizes=list(sizes.values()))


def training_figure(results: Results) -> Figure:
    """The loss, and the held-out score where there is one, with the rounds end to end."""
    keys = {"loss": "training loss"}
    if any(row["held_out"] is not None for row in results.training):
        seed = "teacher's" if results.config.teacher else "true labels"
        keys["held_out"] = f"held-out accuracy\n(seed: {seed};\nlater: pseudo-labels)"
    figure = style.new_figure(0.5 + 1.6 * len(keys))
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
    panels[-1].set(xlabel="steps: the seed, then each round", xlim=(0, max(starts[-1], 1)))
    return figure
