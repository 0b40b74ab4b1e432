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

from suspects import corrupt, write_scan
from timing import ROOT

from csi_theory import open_run
from csi_theory.store.results import Results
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


def train(run, *arguments):
    if not (run / "heatmap.png").exists():
        csi("run", *arguments, "--out", run)
    return run


def certify(run, *flags):
    began = cpu_seconds()
    found = json.loads(csi("certify", run, *flags, "--json"))["all"]
    return found | {"cpu_seconds": round(cpu_seconds() - began, 1)}


def measure(folder):
    for task, rule, strategies, sizes in CASES:
        for strategy in strategies:
            lean = ["--set=test.ahead=false", "--set=test.slice_problems=0"]
            run = train(folder / f"{task}-{strategy}", task, "--strategy", strategy, *lean)
            for size in sizes:
                keys = {"task": task, "rule": rule, "strategy": strategy}
                found = certify(run, "--rule", rule, "--sizes", size)
                yield keys | found | {"accuracy": open_run(run).accuracy()[size]}
    scan = folder / "scan-data"
    write_scan(scan)
    files = ["--unlabelled", scan / "long.txt", "--test", scan / "test.csv"]
    for task, labelled in (("scan", scan / "short.csv"), ("scan-noisy", corrupt(scan, 0)[0])):
        run = train(folder / task, ROOT / "examples" / "scan.py", "--labelled", labelled, *files)
        results = Results.read(run)
        last = (results.config.rounds, "test")
        rows = [row for row in results.metrics if (row["round"], row["slice"]) == last]
        accuracy = sum(row["correct"] for row in rows) / sum(row["total"] for row in rows)
        assumed = ["--assume-exact"] if task == "scan-noisy" else []
        keys = {"task": task, "rule": "Clauses", "strategy": "filtered"}
        yield keys | certify(run, *assumed) | {"accuracy": accuracy}


@style.styled()
def draw(rows, stem):
    figure = style.new_figure(2.6)
    axes = figure.subplots()
    for strategy in CASES[0][2]:
        own = [row for row in rows if (row["rule"], row["strategy"]) == (CASES[0][1], strategy)]
        sizes, accuracy, low, high = (
            [float(row[key]) for row in own] for key in ("size", "accuracy", "certified", "upper")
        )
        axes.fill_between(sizes, low, high, color=COLOURS[strategy], alpha=0.35)
        axes.plot(sizes, accuracy, "o", color=COLOURS[strategy], label=strategy)
    axes.set(xlabel="digits", ylabel="accuracy", xticks=CASES[0][3])
    figure.legend(loc="outside right center")
    style.save(figure, stem, rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    draw(list(measure(folder)), folder / "certificates")
    with (folder / "certificates.csv").open() as table:
        print(*map("  ".join, csv.reader(table)), sep="\n")
