"""Time `python -m paper_figs`, on the recorded results. Target: under 20 s.

Arguments, such as `--runs DIR`, are passed on.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TARGET_SECONDS = 20
RUNS = 3


def measure() -> tuple[float, float, int]:
    """Wall and CPU seconds of one run, and the pictures that it drew."""
    with tempfile.TemporaryDirectory() as out:
        started, before = time.perf_counter(), os.times()
        command = [sys.executable, "-m", "paper_figs", "--out", out, *sys.argv[1:]]
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True, capture_output=True)
        wall, after = time.perf_counter() - started, os.times()
        cpu = after.children_user - before.children_user
        cpu += after.children_system - before.children_system
        return wall, cpu, len(list(Path(out).rglob("*.png")))


if __name__ == "__main__":
    wall, cpu, pictures = zip(*(measure() for _ in range(RUNS)), strict=True)
    for name, seconds in (("wall", wall), ("CPU", cpu)):
        print(
            f"{pictures[0]} pictures, {name}: median {median(seconds):.1f} s"
            f" ({min(seconds):.1f} to {max(seconds):.1f}, {RUNS} runs); target {TARGET_SECONDS} s"
        )
