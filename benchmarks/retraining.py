"""Retraining against composing at inference, at equal compute: retraining.py FOLDER [SEEDS]

The seed models are trained to convergence on few labels. It trains what FOLDER lacks, prints a
table, and writes retraining.csv and its picture there.
"""

import sys
from pathlib import Path
from statistics import fmean

from timing import ROOT

from csi_theory import compare
from csi_theory.store.results import share
from paper_figs import style
from paper_figs.comparison import MEANINGS
from paper_figs.lines import LOOKS, line_key

METHODS = ("filtered", "inference", "matched")
BOUND = "the bound on composing"
TASKS = {  # the target, the seed's labels for each size, and the settings
    "sorting": (
        ROOT / "examples" / "sort.py",
        (50, 100, 200),
        {"step": 4, "train.patience": 0, "train.seed_steps": 600},
    ),
    "run-length": (
        "run-length",
        (100, 300, 1000),
        {"train.seed_steps": 800, "train.steps": 400, "data.examples": 1000},
    ),
}


def bound(run):
    """Proposition B.1 for an exact rule: each call of the seed model adds its error."""
    seed_sizes = {row["size"] for row in run.sizes if row["round"] == 0}
    error = 1 - share([row for row in run.scores(0) if row["size"] in seed_sizes])
    return fmean(max(0, 1 - row["calls"] * error) for row in run.inference)


def measure(folder, seeds):
    for task, (target, strengths, settings) in TASKS.items():
        for labels in strengths:
            config = settings | {"rounds": 2, "data.seed_examples": labels, "test.problems": 200}
            out = folder / f"{task}-{labels}"
            table = compare(target, seeds=seeds, methods=METHODS, config=config, out=out, jobs=1)
            keys = {"task": task, "labels": labels}
            yield from (keys | row for row in table.rows() if row["size"] == "all")
            (filtered,) = (method for method in table.methods if method.name == "filtered")
            yield keys | {"method": BOUND, "mean": fmean(map(bound, filtered.runs))}


@style.styled()
def draw(rows, stem):
    figure, panels = style.new_panels(len(TASKS), 2.3)
    for axes, (task, (_, strengths, _)) in zip(panels, TASKS.items(), strict=True):
        own = [row for row in rows if row["task"] == task]
        for shift, method, look in zip((0.96, 1, 1.04), METHODS, LOOKS, strict=False):
            points = [row for row in own if row["method"] == method]
            labels = [shift * row["labels"] for row in points]  # so that no line hides another
            means, lows, highs = ([row[key] for row in points] for key in ("mean", "low", "high"))
            (line,) = axes.plot(labels, means, label=f"{method} ({MEANINGS[method]})", **look)
            axes.vlines(labels, lows, highs, color=line.get_color())
        least = [row["mean"] for row in own if row["method"] == BOUND]
        axes.plot(strengths, least, ":", color="black", label=BOUND)
        axes.set(xscale="log", xlabel=f"labels for each seed size, {task}", ylabel="accuracy")
        axes.set_xticks(strengths, map(str, strengths))
        axes.minorticks_off()
    style.legend_below(figure, line_key(panels, band=False), columns=2)
    style.save(figure, stem, rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    rows = list(measure(folder, sys.argv[2] if sys.argv[2:] else "0..2"))
    draw(rows, folder / "retraining")
    print((folder / "retraining.csv").read_text())
