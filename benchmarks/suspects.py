"""How well wrong rows are found: python benchmarks/suspects.py FOLDER

It writes SCAN's length split to FOLDER. For each of three seeds it gives 5% of the short commands
the label of another, writes them to noisy-SEED.csv, and counts the suspects.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path
from random import Random

from timing import ROOT

NOISE = 0.05


def write_scan(folder):
    subprocess.run([sys.executable, ROOT / "examples" / "data" / "scan.py", folder], check=True)


def corrupt(folder, seed):
    """The noisy file, and the lines on which its labels are wrong."""
    with (folder / "short.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    rng, labels = Random(seed), [label for _, label in rows]
    wrong = rng.sample(range(len(rows)), round(NOISE * len(rows)))
    for i in wrong:
        while rows[i][1] == labels[i]:
            rows[i][1] = rng.choice(labels)
    noisy = folder / f"noisy-{seed}.csv"
    with noisy.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return noisy, {i + 2 for i in wrong}


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    write_scan(folder)
    for seed in range(3):
        noisy, wrong = corrupt(folder, seed)
        flags = ["--labelled", noisy, "--only=exact", "--json"]
        command = [sys.executable, "-m", "csi_theory", "check", "examples/scan.py", *flags]
        report = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE).stdout)
        suspects = set(report["rules"][0]["labelled"]["suspects"])
        found, accused = len(suspects & wrong), len(suspects - wrong)
        print(f"seed {seed}: found {found} of {len(wrong)}, accused {accused} sound rows")
