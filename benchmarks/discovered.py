"""Discover a rule and train on it, beside the hand-written one: discovered.py FOLDER TASK...

For a built-in task, the found rule gets that task's `laptop` settings, and the hand-written rule's
scores are those of the recorded runs after the same round.
"""

import subprocess
import sys
from pathlib import Path
from statistics import fmean

from csi_theory import improve
from csi_theory.config.keys import Config
from csi_theory.config.schema import settings_of
from csi_theory.tasks import BUILT_IN
from paper_figs.records import RECORDED, read_runs

EXAMPLES = Path(__file__).parents[1] / "examples"
CASES = {  # the seed sizes of the search, and the rounds of training
    "addition": ("3..7", 8),
    "run-length": ("3..10", 4),
    "reverse": ("3..10", 2),
    "sort": ("3..10", 2),
}
LEAN = {"test.ahead": False, "test.slice_problems": 0, "test.more_slices": False}


def row(name, seed, folder):
    sizes, rounds = CASES[name]
    target = name if name in BUILT_IN else EXAMPLES / f"{name}.py"
    found = folder / f"{name}-{seed}.py"
    if not found.exists():
        words = ["discover", target, "--seed-sizes", sizes, "--seed", seed, "--out", found]
        command = [sys.executable, "-m", "csi_theory", *map(str, words)]
        subprocess.run(command, check=True, stdout=sys.stderr)
    if name in BUILT_IN:
        recorded = read_runs(RECORDED)[Path(name, f"strategy=filtered,seed={seed}")]
        usual = settings_of(recorded.config).items()
        shared = settings_of(Config()).keys() - {"target"}  # the task's own keys do not apply
        settings = {key: value for key, value in usual if key in shared}
        by_hand = recorded.accuracy(rounds)
    else:
        settings = {"seed": seed, "seed_sizes": sizes, "step": 4, "test.problems": 300}
    settings |= LEAN | {"rounds": rounds}
    if name not in BUILT_IN:
        by_hand = improve(target, out=folder / f"{name}-{seed}-by-hand", config=settings).accuracy()
    scores = improve(found, out=folder / f"{name}-{seed}", config=settings).accuracy()
    cells = [
        f"{fmean(own[n] for n in scores):.3f} ({own[max(scores)]:.3f})" for own in (scores, by_hand)
    ]
    return f"{name} to size {max(scores)}, seed {seed}: found {cells[0]}, by hand {cells[1]}"


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    for task in sys.argv[2:] or CASES:
        for seed in range(3):
            print(row(task, seed, out), flush=True)
