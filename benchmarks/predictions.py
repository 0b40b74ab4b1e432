"""Time and memory of certifying a file of predictions: python benchmarks/predictions.py

The rows reverse strings of 9 to 64 letters, and a tenth of the answers are wrong.
"""

import csv
import tempfile
from pathlib import Path
from random import Random

from timing import python

COUNTS = (10_000, 30_000, 100_000)


def write_predictions(file, count):
    rng = Random(0)
    problems = ["".join(rng.choices("abcdefghij", k=rng.randint(9, 64))) for _ in range(count)]
    rows = [(x, x[::-1] if i % 10 else x) for i, x in enumerate(problems)]
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("problem", "prediction"), *rows])


def main():
    print("| rows | CPU seconds | peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "predictions.csv"
        for count in COUNTS:
            write_predictions(file, count)
            cost = python(
                "-m", "csi_theory", "certify", "examples/reverse.py", "--predictions", file
            )
            print(f"| {count:,} | {cost.cpu:.1f} | {cost.megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
