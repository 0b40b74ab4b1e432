"""Retraining against composing at inference, at equal compute: retraining.py FOLDER [SEEDS]

The seed models are trained to convergence on few labels. It trains what FOLDER lacks, prints each
comparison, and draws FOLDER/figures/retraining.png.
"""

import sys
from pathlib import Path

from timing import ROOT

from csi_theory import compare
from paper_figs import draw_figures

METHODS = ("filtered", "inference", "matched")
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


def main(folder, seeds="0..2"):
    for task, (target, strengths, settings) in TASKS.items():
        for labels in strengths:
            config = settings | {"rounds": 2, "data.seed_examples": labels, "test.problems": 200}
            out = Path(folder, f"{task}-{labels}")
            print(compare(target, seeds=seeds, methods=METHODS, config=config, out=out, jobs=1))
    draw_figures("retraining", Path(folder, "figures"), runs=folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
