"""Certified beside true accuracy: python benchmarks/certificates.py FOLDER

It trains what FOLDER lacks, certifies each run, and writes certificates.csv and its picture there.
"""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from csi_theory import open_run
from paper_figs import style
from paper_figs.panels import COLOURS

CASES = [  # the task, the rule that certifies, the strategies, and the sizes
    ("addition", "addition:Carry", ["filtered", "unfiltered", "direct"], [8, 11, 15, 19, 23]),
    ("addition", "addition:Blocks", ["filtered"], [23]),
    ("run-length", "run-length", ["filtered"], [83]),
]


def csi(*words):
    command = [sys.executable, "-m", "csi_theory", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cpu_seconds():
    return time.process_time() + sum(getrusage(RUSAGE_CHILDREN)[:2])


def measure(folder):
    for task, rule, strategies, sizes in CASES:
        for strategy in strategies:
            run = folder / f"{task}-{strategy}"
            if not (run / "heatmap.png").exists():
                lean = ["--set=test.ahead=false", "--set=test.slice_problems=0"]
                csi("run", task, "--strategy", strategy, *lean, "--out", run)
            for size in sizes:
                began = cpu_seconds()
                found = json.loads(csi("certify", run, "--rule", rule, "--sizes", size, "--json"))
                took = {"cpu_seconds": round(cpu_seconds() - began, 1)}
                keys = {"task": task, "rule": rule, "strategy": strategy}
                yield keys | found["sizes"][0] | {"accuracy": open_run(run).accuracy()[size]} | took


@style.styled()
def draw(rows, stem):
    figure = style.new_figure(2.6)
    axes = figure.subplots()
    for strategy in CASES[0][2]:
        own = [row for row in rows if (row["rule"], row["strategy"]) == (CASES[0][1], strategy)]
        for key, name, dashes in (("accuracy", "true", "-"), ("certified", "certified", "--")):
            points = zip(*((int(row["size"]), float(row[key])) for row in own), strict=True)
            label = f"{strategy}: {name}"
            axes.plot(*points, dashes, marker="o", color=COLOURS[strategy], label=label)
    axes.set(xlabel="digits", ylabel="accuracy", xticks=CASES[0][3])
    axes.set_title("Addition: the certified lower bound beside the accuracy on true labels")
    figure.legend(loc="outside right center")
    style.save(figure, stem, rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    draw(list(measure(folder)), folder / "certificates")
    with (folder / "certificates.csv").open() as table:
        print(*map("  ".join, csv.reader(table)), sep="\n")
