"""The pictures of the bounds on trial, from the folder that `csi trials` writes."""

import csv
import json
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from csi_theory.bounds import arrays
from csi_theory.store.results import Row
from paper_figs.style import BLUE, GREEN, GREY, INK, VERMILION, Drawing, new_figure, styled

TRIALS = ("sample-sizes", "roundwise")


@styled()
def read_trial(name: str, folder: Path) -> Drawing:
    table = folder / ("many_rounds.csv" if name == "roundwise" else "one_round.csv")
    rows = list(csv.DictReader(table.read_text("utf-8").splitlines()))
    if name == "roundwise":
        return roundwise(rows)
    return sample_sizes(json.loads((folder / "settings.json").read_bytes()), rows)


def sample_sizes(settings: dict[str, Any], rows: list[Row]) -> Drawing:
    """The paper's sample size, ours, the lower bound and the measured need, against alpha."""
    noise, delta = float(Fraction(settings["noise"])), float(Fraction(settings["delta"]))
    tried = sorted({float(row["alpha"]) for row in rows})
    alphas = np.geomspace(tried[0], tried[-1], 200)
    curves = [
        ("the paper's eq. (1): pointwise noise", arrays.samples, VERMILION, "-"),
        ("our fast-rate bound", arrays.samples_fast, BLUE, "-"),
        ("our average-noise bound", arrays.samples_average, GREEN, "-"),
        ("our lower bound, for the worst class", arrays.samples_lower, GREY, "--"),
    ]
    cases = [
        ("rivals", "measured: hard class, random flips", BLUE, "o"),
        ("thresholds", "measured: thresholds, random flips", INK, "x"),
        ("deterministic", "measured: hard class, deterministic labeller", GREEN, "s"),
    ]
    figure = new_figure(3.5)
    axes = figure.subplots()
    plotted = []
    for label, bound, colour, dashes in curves:
        n = bound(noise, alphas, delta, np.log(settings["hypotheses"]))
        axes.plot(alphas, n, dashes, color=colour, label=label)
        plotted += [(label, a, y) for a, y in zip(alphas, n, strict=True) if np.isfinite(y)]
    for case, label, colour, marker in cases:
        needs = {float(r["alpha"]): int(r["need"]) for r in rows if r["case"] == case and r["need"]}
        axes.plot(list(needs), list(needs.values()), marker, color=colour, ms=4.5, label=label)
        plotted += [(label, *point) for point in needs.items()]
    axes.axvline(2 * noise, color=GREEN, linewidth=0.7, linestyle=":")
    axes.set(xscale="log", yscale="log", xlabel="target error α", ylabel="accepted examples n")
    axes.set_ylim(1, 1e6)
    axes.set_xticks(tried, [f"{alpha:g}" for alpha in tried])
    axes.minorticks_off()  # hundreds of them take long to draw, and say nothing
    axes.text(2 * noise * 0.97, 6e5, "α = 2 × noise", color=GREEN, ha="right", va="top", size=7)
    axes.grid(True)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), labelspacing=1)
    return Drawing(figure, [{"series": label, "alpha": a, "n": n} for label, a, n in plotted])


def roundwise(rows: list[Row]) -> Drawing:
    """Retraining each round against composing without it: bounds and measured errors."""
    series = [
        ("direct_bound", "no retraining: bound Kε, clamped to 1", VERMILION, "--"),
        ("direct_error", "no retraining: measured", VERMILION, "o-"),
        ("roundwise_bound", "retraining: bound α (pointwise noise)", BLUE, "--"),
        ("roundwise_error", "retraining: measured mean", BLUE, "o-"),
    ]
    seeds = list(dict.fromkeys(row["eps"] for row in rows))
    figure = new_figure(3.0)
    panels = figure.subplots(1, len(seeds), sharey=True, squeeze=False)[0]
    for axes, eps in zip(panels, seeds, strict=True):
        own = [row for row in rows if row["eps"] == eps]
        rounds = [int(row["round"]) for row in own]
        for key, label, colour, dashes in series:
            axes.plot(rounds, [float(row[key]) for row in own], dashes, color=colour, label=label)
        axes.set_xticks(rounds, [f"{row['round']}\n{row['primitives']}" for row in own])
        axes.set(yscale="log", xlabel="round, and primitives K", title=f"seed error ε = {eps}")
        axes.minorticks_off()
        axes.grid(True)
    panels[0].set_ylabel("error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return Drawing(figure, rows)
