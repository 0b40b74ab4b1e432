"""Time the theory commands from a cold start: python benchmarks/theory.py"""

import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

REPEATS = 7
CASES = [  # arguments of python, and the target in seconds
    ("-c pass", None),
    ("-m csi_theory.bounds --m 2 --eps 0.05", 0.2),
    ("-m csi_theory.bounds --eps 0.249999999999", 1),
    ("-m csi_theory.bounds --hypotheses 2^(10^9) --delta 1e-400", 1),
    ("-m csi_theory.bounds --m 3 --rounds 10000 --n 1000", 1),
    ("-m csi_theory plan --size 1000000", 2),
]


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(arguments: str) -> tuple[float, float]:
    cpu, wall = cpu_of_children(), time.perf_counter()
    command = [sys.executable, *arguments.split()]
    subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, check=True)
    return cpu_of_children() - cpu, time.perf_counter() - wall


def spread(times: tuple[float, ...]) -> str:
    return f"{statistics.median(times):.3f} s ({min(times):.3f} to {max(times):.3f})"


if __name__ == "__main__":
    for arguments, target in CASES:
        run(arguments)  # fills the file cache
        cpu, wall = zip(*(run(arguments) for _ in range(REPEATS)), strict=True)
        goal = f", target {target} s" if target else ""
        print(f"python {arguments}\n  CPU {spread(cpu)}, wall {spread(wall)}{goal}")
