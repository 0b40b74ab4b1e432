"""Time `python -m simulations` with its defaults, drawing included. Target: at most 30 s."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TARGET_SECONDS = 30
RUNS = 3


def measure() -> tuple[float, float]:
    """Wall and CPU seconds of one run."""
    with tempfile.TemporaryDirectory() as out:
        started, before = time.perf_counter(), os.times()
        command = [sys.executable, "-m", "simulations", "--out", out]
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True, capture_output=True)
        after = os.times()
    user = after.children_user - before.children_user
    return time.perf_counter() - started, user + after.children_system - before.children_system


if __name__ == "__main__":
    runs = [measure() for _ in range(RUNS)]
    for name, seconds in zip(("wall", "CPU"), zip(*runs, strict=True), strict=True):
        print(
            f"Figure 5, {name}: median {median(seconds):.1f} s"
            f" ({min(seconds):.1f} to {max(seconds):.1f}, {RUNS} runs); target {TARGET_SECONDS} s"
        )
