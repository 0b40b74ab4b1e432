"""Does a run's cost grow faster than its work, or beside another run? python benchmarks/scaling.py

Work is counted in symbols: those trained on, proposed and scored for time, and those of the
examples and test problems for memory. The cost of starting up is taken off both.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from timing import Cost, python, spread

from csi_theory.store.results import Results

BASE = {
    "step": 1,
    "rounds": 3,
    "data.seed_examples": 2000,
    "data.examples": 2000,
    "train.steps": 60,
    "test.problems": 200,
    "test.slice_problems": 0,
}
IDLE = {"rounds": 0, "data.seed_examples": 1, "train.seed_steps": 1, "test.problems": 1}
LARGER = {
    "ten times the examples": {"data.seed_examples": 20_000, "data.examples": 20_000},
    "ten times the rounds": {"rounds": 30},
}


def run(changes: dict[str, int]) -> tuple[Cost, Results]:
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--set={key}={value}" for key, value in (BASE | changes).items()]
        cost = python("-m", "csi_theory", "run", "addition", "--device=cpu", "--out", out, *flags)
        return cost, Results.read(Path(out))


def symbols(results: Results) -> tuple[int, int]:
    """How many the run works through, and how many it holds."""

    def total(rows: list[dict], count: str) -> int:
        return sum(row[count] * (3 * row["size"] + 2) for row in rows)

    each = results.config.data.seed_examples
    seed = total([{**row, "n": each} for row in results.sizes if row["round"] == 0], "n")
    tests = total([row for row in results.metrics if row["round"] == 0], "total")
    trained = sum(row["tokens"] for row in results.rounds)
    worked = seed + trained + total(results.counts, "proposed") + total(results.metrics, "total")
    return worked, seed + tests + total(results.counts, "accepted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = range(parser.parse_args().repeats)

    def measure(changes: dict[str, int]) -> tuple[list[Cost], tuple[int, int]]:
        costs, results = zip(*(run(changes) for _ in repeats), strict=True)
        return list(costs), symbols(results[0])

    idle, _ = measure(IDLE)
    start = Cost(*map(median, zip(*idle, strict=True)))
    print(f"starting up: {start.wall:.1f} s, {start.megabytes:.0f} MB")
    base, (worked, held) = measure({})
    seconds = median(cost.wall for cost in base) - start.wall
    megabytes = median(cost.megabytes for cost in base) - start.megabytes
    print(f"the base run: {spread(cost.wall for cost in base)} s, {megabytes:.0f} MB more")

    with ThreadPoolExecutor(2) as pool:
        pairs = [cost.wall for _ in repeats for cost, _ in pool.map(run, [{}, {}])]
    print(f"two of it side by side: {spread(pairs)} s each", flush=True)

    for name, changes in LARGER.items():
        costs, (more_worked, more_held) = measure(changes)
        time = spread((cost.wall - start.wall) / seconds for cost in costs)
        memory = spread((cost.megabytes - start.megabytes) / megabytes for cost in costs)
        print(f"{name}\n  time ×{time} for ×{more_worked / worked:.1f} the symbols worked")
        print(f"  memory ×{memory} for ×{more_held / held:.1f} the symbols held", flush=True)


if __name__ == "__main__":
    main()
